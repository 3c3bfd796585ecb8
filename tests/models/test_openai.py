"""The adapter and the retry loop, through the real SDK and real sockets."""

import threading
from pathlib import Path

import pytest

import anchor_av
from anchor_av import SetupError
from anchor_av.core.requests import Reply, Request, Sound, Usage
from anchor_av.media.sound import encode_wav
from anchor_av.models.base import CallError, ModelConfig
from anchor_av.models.registry import open_model
from anchor_av.running.retrying import Retrier, Throttle
from support.clips import tone
from support.runs import item, write_items
from support.server import Raw, completion

KEY = "sk-dummy-0123456789"


@pytest.fixture
def call(server):
    """Calls the model `m`. The waits between attempts are recorded, not waited."""
    stop = threading.Event()
    throttle = Throttle(1, stop)
    # Its pause holds back other requests, by the real clock.
    throttle.busy = lambda *_: None
    retrier = Retrier(throttle, stop)

    def call(script, text="Hello", **config):
        server.models["m"] = script
        model = open_model("m", {"m": ModelConfig(model="openai/m", **config)})
        try:
            return retrier.attempt(model, lambda: model.generate(Request((text,))))
        except CallError as error:
            return Reply(status="failed", reason=str(error))

    call.waits = []
    stop.wait = call.waits.append
    return call


@pytest.mark.parametrize(
    ("sent", "status", "text", "thinking"),
    [
        (completion("Yes."), "answered", "Yes.", ""),
        (completion("It is", "length"), "truncated", "It is", ""),
        (completion(None, "length", reasoning_content="Hm, B"), "truncated", "", "Hm, B"),
        (completion("<think>A?</think>B"), "answered", "B", "A?"),
        (completion("<think>It is B"), "empty", "", "It is B"),
        (completion(None, refusal="I cannot."), "answered", "I cannot.", ""),
        (completion("", "content_filter"), "blocked", "", ""),
        (completion(""), "empty", "", ""),
        (completion([{"type": "text", "text": "B"}]), "answered", "B", ""),
        (completion("half \ud83d"), "answered", "half ?", ""),
    ],
)
def test_outcomes_are_told_apart(call, sent, status, text, thinking):
    reply = call(sent)
    assert (reply.status, reply.text, reply.thinking) == (status, text, thinking)


def test_usage_is_split_into_counts_that_do_not_overlap(call):
    usage = {
        "prompt_tokens": 100,
        "completion_tokens": 50,
        "total_tokens": 150,
        "prompt_tokens_details": {"cached_tokens": 60, "cache_write_tokens": 8, "audio_tokens": 25},
        "completion_tokens_details": {"reasoning_tokens": 45},
    }
    assert call(completion("B", usage=usage)).usage == Usage(
        input=7, sound=25, cache_read=60, cache_write=8, output=5, reasoning=45
    )


def test_sound_that_was_read_from_the_cache_is_not_counted_twice(call):
    details = {"cached_tokens": 90, "audio_tokens": 80}
    usage = {"prompt_tokens": 100, "completion_tokens": 1, "prompt_tokens_details": details}
    assert call(completion("B", usage=usage)).usage.prompt == 100


@pytest.mark.parametrize("usage", [None, {}, {"total_tokens": 9}])
def test_no_usage_is_not_zero_usage(call, usage):
    assert call(completion("B", usage=usage)).usage is None


def test_only_the_parameters_that_were_set_are_sent(call, server):
    call("B")
    call("B", temperature=0, max_tokens=9, extra_body={"reasoning_effort": "low"})
    bare, tuned = ({k: v for k, v in r.body.items() if k != "messages"} for r in server.requests)
    assert bare == {"model": "m"}
    assert tuned == {"model": "m", "temperature": 0, "max_tokens": 9, "reasoning_effort": "low"}


@pytest.mark.parametrize(
    "fault",
    [
        Raw(500),
        Raw(408),
        Raw(None),
        Raw(200, "<html>"),
        Raw(200, {"choices": []}),
        completion("", "abort"),
    ],
)
def test_a_passing_fault_is_retried(call, fault):
    assert call([fault, "B"]).text == "B"


def test_there_is_one_retry_layer_and_its_waits_grow(call, server):
    reply = call(Raw(502, {"error": {"message": "Down."}}), attempts=4)
    assert (reply.status, reply.text, len(server.requests)) == ("failed", "", 4)
    assert "HTTP 502: Down." in reply.reason
    assert all(base <= wait <= base * 1.3 for base, wait in zip((1, 2, 4), call.waits, strict=True))


@pytest.mark.parametrize("headers", [{}, {"retry-after-ms": "1"}])
def test_a_limit_per_minute_is_outlasted_but_not_for_ever(call, headers):
    throttled = Raw(429, {"error": {"message": "Too many requests per minute."}}, headers)
    assert call(lambda request: throttled if sum(call.waits) < 61 else "B").text == "B"
    call.waits.clear()
    assert call(throttled).status == "failed"
    assert 90 <= sum(call.waits) < 150


@pytest.mark.parametrize("headers", [{"Retry-After": "20"}, {"retry-after-ms": "20000"}])
def test_the_servers_delay_is_honoured(call, headers):
    call([Raw(500, headers=headers), "B"])
    assert 20 <= call.waits[0] <= 26


@pytest.mark.parametrize(
    "fault", [Raw(400), Raw(500, {"error": {"message": "audio not supported"}})]
)
def test_a_bad_request_fails_alone_and_at_once(call, server, fault):
    assert (call(fault).status, len(server.requests)) == ("failed", 1)
    assert call("B", "Another").status == "answered"


@pytest.mark.parametrize(
    ("fault", "advice"),
    [
        (Raw(401), "Check OPENAI_API_KEY"),
        (Raw(404), "Check the model's name"),
        (Raw(429, {"error": {"code": "insufficient_quota", "message": "No."}}), "Add credit"),
        (Raw(429, headers={"Retry-After": "86400"}), "wait of 86400 s"),
    ],
)
def test_a_hopeless_error_stops_the_model(call, server, fault, advice):
    call(fault)
    assert advice in call("B", "Another").reason
    assert len(server.requests) == 1


def test_a_server_that_hangs_is_timed_out(call):
    over = threading.Event()
    reply = call(lambda request: over.wait(20) and "late", timeout_seconds=0.1)
    over.set()
    assert "did not answer within 0.1 s" in reply.reason


def test_a_key_that_the_server_echoes_is_stored_and_printed_nowhere(server, clip, anchor):
    server.models["m"] = [Raw(400, {"error": {"message": f"Bad: {KEY}"}}), f"Your key: {KEY}"]
    done = anchor("run", write_items(item("a"), item("b")), "-m", "openai/m", "-o", "run")
    assert server.requests[0].headers["authorization"] == f"Bearer {KEY}"
    assert "Bad: [key]" in done.out
    assert KEY not in done.out + done.err
    assert not any(KEY.encode() in file.read_bytes() for file in Path("run").iterdir())


def test_a_password_in_the_address_is_not_part_of_the_record(server):
    config = ModelConfig(model="openai/m", base_url=server.url.replace("//", "//me:hunter2@"))
    assert open_model("m", {"m": config}).profile.identity["endpoint"] == server.url


@pytest.mark.parametrize(
    ("name", "config", "message"),
    [
        ("gpt-5", {}, "Unknown model 'gpt-5'. Use one of openai/NAME"),
        ("openai/m", {"api_key_env": "UNSET"}, "needs a key: set UNSET"),
        ("openai/m", {"base_url": "localhost:8000"}, "is not a URL"),
        ("openai/m", {"guided": True}, "cannot be guided"),
        ("openai/m", {"extra_body": {"media_io_kwargs": {"video": 8}}}, "must be tables"),
        ("anthropic/m", {}, "needs a key: set ANTHROPIC_API_KEY"),
        ("anthropic/m", {"guided": True}, "cannot be guided"),
        ("anthropic/m", {"inputs": ["text", "audio"]}, "Anthropic takes no audio"),
        ("xai/m", {}, "needs a key: set XAI_API_KEY"),
    ],
)
def test_a_model_that_cannot_work_is_refused_at_the_start(server, name, config, message):
    with pytest.raises(anchor_av.AnchorError, match=message) as raised:
        open_model(name, {name: ModelConfig(model=name, **config)})
    assert isinstance(raised.value, SetupError)


def transcribe(server, body, seconds=1):
    server.models["transcriber"] = Raw(200, body)
    model = open_model("openai/whisper-1", {}, "transcriber")
    return model.generate(Request((Sound(encode_wav(tone(seconds))),)))


def test_words_that_a_hosted_transcriber_doubts_are_left_out(server):
    real = {"start": 0, "end": 1, "text": " Hi.", "no_speech_prob": 0.1, "avg_logprob": -0.2}
    invented = real | {"text": "Thanks for watching", "no_speech_prob": 0.9, "avg_logprob": -1.4}
    reply = transcribe(server, {"text": "...", "segments": [real, invented]})
    assert [line.text for line in reply.lines] == ["Hi."]


def test_a_transcript_without_times_is_a_failure(server):
    with pytest.raises(CallError, match="gives no times"):
        transcribe(server, {"text": "Hi."})


def test_a_transcriber_counts_the_sound_that_it_was_sent_though_nobody_spoke(server):
    assert transcribe(server, {"text": "", "segments": []}, 2.5).usage == Usage(seconds=2.5)


@pytest.mark.parametrize("role", ["chat", "transcriber"])
def test_the_longest_sound_can_be_set(server, role):
    assert open_model("openai/m", {}, role, max_sound_seconds=30).profile.max_sound_seconds == 30


def test_a_placeholder_key_that_is_a_word_stays_in_a_reply(call, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "anything")
    assert call("I cannot hear anything.").text == "I cannot hear anything."
