"""The batch APIs of OpenAI and Anthropic, through their SDKs and real sockets."""

import tracemalloc
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pytest

from anchor_av.core.requests import Picture, Request, Sound, Usage
from anchor_av.media.pictures import encode_jpeg
from anchor_av.models.base import CallError, ModelConfig
from anchor_av.models.registry import open_model
from support.anthropic_service import AnthropicService, message
from support.loopback import Chunks
from support.openai_service import OpenAIService
from support.server import Raw, completion

SERVICES = {"openai": OpenAIService, "anthropic": AnthropicService}
only_openai = pytest.mark.parametrize("provider", ["openai"])
only_anthropic = pytest.mark.parametrize("provider", ["anthropic"])


@pytest.fixture(params=SERVICES)
def provider(request):
    return request.param


@pytest.fixture
def service(provider, isolated, monkeypatch):
    with SERVICES[provider](lambda request: request.text.upper()) as service:
        for name, value in service.environment.items():
            monkeypatch.setenv(name, value)
        yield service


@pytest.fixture
def model(provider, service):
    model = open_model("m", {"m": ModelConfig(model=f"{provider}/m", max_tokens=50, temperature=0)})
    yield model
    model.close()


def key(number):
    return f"{number:032x}"


def write(model, *requests):
    requests = [Request((asked,)) if isinstance(asked, str) else asked for asked in requests]
    path = Path("lines")
    path.write_bytes(b"".join(model.batch_line(key(n), r) for n, r in enumerate(requests)))
    return path


def submit(model, *requests, name="ours"):
    return model.submit(name, write(model, *requests))


def collected(model, batch):
    return [outcome for _, outcome in sorted(model.collect(batch), key=lambda pair: pair[0])]


def tamper_with_results(service, change):
    def tamper(method, path, response):
        return change(response.body) if path.endswith(("/results", "/content")) else response

    service.tamper = tamper


def test_single_and_batched_replies_have_the_reported_version(provider, model, service):
    body = (completion if provider == "openai" else message)("A").body
    service.answer = lambda request: Raw(200, body | {"model": "m-0301"})
    (batched,) = collected(model, submit(model, "one"))
    assert batched.version == model.generate(Request(("one",))).version == "m-0301"


def test_each_reply_comes_back_under_its_key_once_the_batch_has_ended(model, service):
    texts = ["one", 'two,\n"lines"', "drei \u2028 \x85 über"]
    service.hold = True
    batch = submit(model, *texts)
    assert model.collect(batch) is None
    service.release()
    replies = dict(model.collect(batch))
    assert {k: r.text for k, r in replies.items()} == {
        key(n): text.upper() for n, text in enumerate(texts)
    }
    assert {(r.batched, r.usage) for r in replies.values()} == {(True, Usage(input=100, output=10))}
    assert not service.requests


def test_a_batch_asks_what_a_single_call_asks(model, service):
    picture = Picture(encode_jpeg(np.zeros((32, 48, 3), np.uint8)), 0)
    request = Request(("Frame:", picture, "What?"), shared=2, topic="film")
    single = model.generate(request)
    (batched,) = collected(model, submit(model, request))
    sent = {k: v for k, v in service.requests[0].body.items() if k != "stream"}
    assert service.batches[0].requests[key(0)].body == sent
    assert batched == single.model_copy(update={"batched": True})


def test_a_part_that_the_model_does_not_take_never_enters_a_batch(model):
    with pytest.raises(CallError, match="not audio"):
        model.batch_line(key(0), Request((Sound(b"RIFF"), "What?")))


def test_a_request_fails_alone_and_by_its_own_kind(model, service):
    faults = {str(status): service.error(status) for status in (400, 429, 500, 402)}
    faults["rubbish"] = Raw(200, {"choices": 3})
    service.answer = lambda request: faults.get(request.text, "B")
    *errors, reply = collected(model, submit(model, *faults, "fine"))
    assert [error.kind for error in errors] == ["request", "busy", "retry", "fatal", "retry"]
    assert reply.text == "B"


def test_a_filtered_request_is_a_blocked_reply(model, service):
    service.answer = lambda _: service.error(400, "Output blocked by content filtering policy")
    (reply,) = collected(model, submit(model, "a"))
    assert (reply.status, reply.text, reply.batched) == ("blocked", "", True)


@pytest.mark.parametrize("state", ["expired", "cancelled"])
def test_a_batch_that_was_cut_short_gives_what_it_has(model, service, state):
    service.hold = True
    batch = submit(model, "a", "b", "c")
    service.release(state, run=2)
    first, second, unrun = collected(model, batch)
    assert (first.text, second.text, unrun.kind) == ("A", "B", "retry")


@only_openai
def test_a_batch_that_is_refused_as_a_whole_says_why(model, service):
    service.hold = True
    batch = submit(model, "a")
    service.release("failed", run=0)
    with pytest.raises(CallError, match="Enqueued token limit") as raised:
        model.collect(batch)
    assert raised.value.kind == "request"


def test_a_batch_or_results_that_are_gone_do_not_stop_the_model(model, service):
    tamper_with_results(service, lambda _: service.error(404))
    for batch in ("batch_9", submit(model, "a")):
        with pytest.raises(CallError, match="no longer has") as raised:
            collected(model, batch)
        assert raised.value.kind == "request"


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: Raw(200, text[:-20]),
        lambda text: Raw(200, text.splitlines()[0]),
        lambda text: Raw(200, Chunks([text.splitlines(keepends=True)[0], None])),
        lambda text: Raw(200, "<html>"),
        lambda text: Raw(200, "{}\n{}\n"),
        lambda text: Raw(200, ""),
    ],
)
def test_damaged_results_are_never_taken_for_requests_that_were_not_run(model, service, damage):
    service.answer = lambda request: service.error(400) if request.text == "bad" else "B"
    batch = submit(model, "a", "b", "bad")
    tamper_with_results(service, damage)
    with pytest.raises(CallError) as raised:
        collected(model, batch)
    assert raised.value.kind == "retry"


@pytest.mark.parametrize("rubbish", ["<html>", [], {}, {"id": 3, "data": [3], "has_more": False}])
def test_rubbish_is_never_taken_for_an_id_a_state_or_an_empty_list(model, service, rubbish):
    service.tamper = lambda *_: Raw(200, rubbish)
    for call in (
        lambda: submit(model, "a"),
        lambda: model.collect("batch_0"),
        lambda: model.find_batches("ours", 1, datetime.now(UTC)),
    ):
        with pytest.raises(CallError, match="not a reply"):
            call()


@pytest.mark.parametrize("clock_offset", [0, -7200, 7200])
def test_a_batch_whose_id_never_arrived_is_found_again(model, service, clock_offset):
    service.clock_offset, service.page_size, service.hold = clock_offset, 2, True
    submit(model, "a", "b")
    service.batches[0].created -= 86_400
    since = datetime.now(UTC)
    assert model.find_batches("ours", 2, since) == []
    service.tamper = lambda method, path, sent: Raw(None) if path.endswith("batches") else sent
    with pytest.raises(CallError):
        submit(model, "a", "b")
    service.tamper = lambda method, path, sent: sent
    for _ in range(4):
        submit(model, "c", name="another")
    assert model.find_batches("ours", 2, since) == [service.batches[1].id]


def test_a_list_that_goes_round_in_circles_is_an_error(model, service):
    submit(model, "a")
    page = {"data": [service.describe(service.batches[0])], "has_more": True}
    service.tamper = lambda *_: Raw(200, page)
    with pytest.raises(CallError, match="not a reply"):
        model.find_batches("ours", 1, datetime.now(UTC))


def test_a_server_without_a_batch_api_says_what_to_do(model, service):
    service.routes = dict
    with pytest.raises(CallError, match="without --batch") as raised:
        submit(model, "a")
    assert raised.value.kind == "fatal"


@only_anthropic
def test_results_are_fetched_from_our_own_address_whatever_the_batch_says(model, service):
    batch = submit(model, "a")
    with AnthropicService() as other:
        reached = []
        other.tamper = lambda method, path, sent: reached.append(path) or sent
        state = service.describe(service.batches[0]) | {"results_url": f"{other.url}/results"}
        service.tamper = lambda method, path, sent: Raw(200, state) if path.endswith("0") else sent
        assert (collected(model, batch)[0].text, reached) == ("A", [])


def test_a_key_that_is_echoed_in_results_is_hidden(model, service):
    echo = f"Key {service.key}"
    service.answer = lambda request: echo if request.text == "a" else service.error(400, echo)
    reply, error = collected(model, submit(model, "a", "b"))
    assert reply.text == "Key [key]"
    assert str(error).endswith("Key [key]")


def test_a_large_batch_is_streamed_from_its_file(model, service):
    submit(model, "The SDK loads its modules on first use.")
    lines = write(model, *["word " * 200_000] * 16)
    service.routes = lambda: {".*": lambda request: Raw(200, {"id": "made"})}
    tracemalloc.start()
    try:
        assert model.submit("ours", lines) == "made"
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    # The service, which lives in this process, holds one copy.
    assert peak < 1.5 * lines.stat().st_size
