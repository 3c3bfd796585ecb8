"""Claude, through the real SDK and a service that refuses what Anthropic would."""

import itertools
import threading

import anthropic
import pytest

from anchor_av.core.requests import Picture, Request, Usage
from anchor_av.media.pictures import encode_jpeg
from anchor_av.models.base import CallError
from anchor_av.models.registry import open_model
from support.anthropic_service import AnthropicService, event, events, message
from support.clips import number_in, numbered
from support.loopback import Chunks
from support.server import Raw

THINKING = {"type": "thinking", "thinking": "Hm, A?", "signature": "c2ln"}
STREAM = events(message("It is B").body)


@pytest.fixture
def service(isolated, monkeypatch):
    with AnthropicService() as service:
        for name, value in service.environment.items():
            monkeypatch.setenv(name, value)
        yield service


@pytest.fixture
def ask(service):
    def ask(answer="B", parts=("What?",), shared=0, **config):
        service.answer = lambda request: answer
        model = open_model("anthropic/m", {}, **config)
        return model.generate(Request(tuple(parts), shared=shared))

    return ask


def picture(number=0, size=(160, 120)):
    return Picture(encode_jpeg(numbered(number, size)), number)


def text(words):
    return {"type": "text", "text": words}


@pytest.mark.parametrize(
    ("content", "stop", "status", "words"),
    [
        ("B", "end_turn", "answered", "B"),
        (
            [THINKING, text("It is "), text("B \u2028 ü")],
            "end_turn",
            "answered",
            "It is B \u2028 ü",
        ),
        ([{"type": "redacted_thinking", "data": "x"}, text("B")], "stop_sequence", "answered", "B"),
        ("<thinking>A?</thinking>B", "end_turn", "answered", "B"),
        ("It is", "max_tokens", "truncated", "It is"),
        ([THINKING], "max_tokens", "truncated", ""),
        ("It is", "model_context_window_exceeded", "truncated", "It is"),
        ([], "refusal", "blocked", ""),
        ([], "end_turn", "empty", ""),
        ([THINKING], "end_turn", "empty", ""),
    ],
)
def test_every_way_of_stopping_is_told_apart(ask, content, stop, status, words):
    reply = ask(message(content, stop))
    assert (reply.status, reply.text, reply.reason) == (status, words, stop)


def test_a_refusal_keeps_its_explanation(ask):
    details = {"type": "refusal", "category": "bio", "explanation": "Lab methods."}
    assert ask(message([], "refusal", stop_details=details)).reason == "refusal: bio: Lab methods."


def test_a_stream_is_read_as_the_sdk_reads_it_and_counts_do_not_overlap(ask, service):
    usage = {
        "input_tokens": 7,
        "cache_read_input_tokens": 600,
        "cache_creation_input_tokens": 80,
        "output_tokens": 50,
        "output_tokens_details": {"thinking_tokens": 45},
    }
    reply = ask(message([THINKING, text("It is B")], usage=usage))
    asked = {"model": "m", "max_tokens": 9, "messages": [{"role": "user", "content": "What?"}]}
    with anthropic.Anthropic() as client, client.messages.stream(**asked) as stream:
        theirs = stream.get_final_message()
    assert (reply.thinking, reply.text) == (theirs.content[0].thinking, theirs.content[1].text)
    assert reply.usage == Usage(input=7, cache_read=600, cache_write=80, output=5, reasoning=45)
    assert reply.usage.output + reply.usage.reasoning == theirs.usage.output_tokens


def test_no_usage_is_not_zero_usage(ask):
    assert ask(message("B", usage=None)).usage is None


def test_pictures_arrive_in_order_between_their_labels(ask, service):
    ask(parts=["First:", picture(3), " \n", "Second:", picture(9), "Half \ud83d?"])
    sent = service.requests[0]
    assert [part["type"] for part in sent.parts] == ["text", "image", "text", "image", "text"]
    assert [number_in(pixels) for pixels in service.pictures(sent)] == [3, 9]


def test_only_the_limit_is_sent_unless_more_was_set(ask, service):
    effort = {"thinking": {"type": "adaptive"}, "output_config": {"effort": "low"}}
    ask()
    ask(max_tokens=128_000, extra_body=effort)
    ask(temperature=0)
    sent = [r.body for r in service.requests]
    assert [{k: b[k] for k in b.keys() - {"model", "messages", "stream"}} for b in sent] == [
        {"max_tokens": 32_000},
        {"max_tokens": 128_000, **effort},
        {"max_tokens": 32_000, "temperature": 0},
    ]


@pytest.mark.parametrize(("shared", "marked"), [(0, []), (2, [1]), (3, [1]), (4, [2])])
def test_the_cache_is_written_only_up_to_the_end_of_a_shared_opening(ask, service, shared, marked):
    ask(parts=["Frame:", picture(), "", "What?"], shared=shared)
    assert [
        n for n, part in enumerate(service.requests[0].parts) if "cache_control" in part
    ] == marked


@pytest.mark.parametrize(
    ("parts", "config", "words"),
    [
        ([picture()] * 101, {}, "Too many images"),
        ([picture(0, (2008, 120))] * 21, {}, "too large"),
    ],
)
def test_what_the_service_refuses_fails_that_request_alone(ask, parts, config, words):
    with pytest.raises(CallError, match=words) as raised:
        ask(parts=parts, **config)
    assert raised.value.kind == "request"


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ({"extra_body": {"reasoning_effort": "low"}}, "Unknown field"),
        ({"temperature": 0, "extra_body": {"thinking": {"type": "adaptive"}}}, "while"),
    ],
)
def test_a_setting_that_the_service_refuses_stops_the_model(ask, config, words):
    with pytest.raises(CallError, match=words) as raised:
        ask(**config)
    assert raised.value.kind == "fatal"


def test_a_prompt_that_a_compatible_server_cut_fails(ask):
    with pytest.raises(CallError, match="cut the prompt"):
        ask(message("B", usage={"input_tokens": 2050, "output_tokens": 1}), ["word " * 9000])


def test_as_much_as_the_catalogue_allows_is_accepted(ask, service):
    config = open_model("anthropic/m", {}).config
    widest = picture(0, (config.max_image_side, 120))
    assert ask(message("B", usage=None), [widest] * config.max_images).text == "B"


@pytest.mark.parametrize(
    ("pieces", "kind"),
    [
        (STREAM[:4], "retry"),
        ([*STREAM[:4], None], "retry"),
        ([*STREAM[:4], STREAM[4][:-9]], "retry"),
        (STREAM[2:], "retry"),
        ([*STREAM[:2], *STREAM[3:]], "retry"),
        ([*STREAM[:4], event("error", error={"type": "overloaded_error"})], "busy"),
        ([*STREAM[:4], event("error", error={"type": "api_error"})], "retry"),
        ([*STREAM[:4], event("error")], "retry"),
    ],
)
def test_part_of_a_stream_is_never_an_answer(ask, pieces, kind):
    with pytest.raises(CallError) as raised:
        ask(Raw(200, Chunks(pieces)))
    assert raised.value.kind == kind


@pytest.mark.parametrize("pause_seconds", [0.01, 20])
def test_a_stream_that_stalls_is_timed_out_with_pings_or_without(ask, pause_seconds):
    over = threading.Event()
    pings = (event("ping") for _ in iter(lambda: over.wait(pause_seconds), True))
    with pytest.raises(CallError, match=r"did not answer within 0\.2 s"):
        ask(Raw(200, Chunks(itertools.chain(STREAM[:4], pings))), timeout_seconds=0.2)
    over.set()


def test_a_token_serves_as_a_key(ask, service, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", service.key)
    assert ask().text == "B"
