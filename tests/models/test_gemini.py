"""The Gemini adapter, through the real SDK and real sockets."""

import json
from fractions import Fraction

import numpy as np
import pytest

from anchor_av import SetupError
from anchor_av.core.requests import Picture, Request, Sound, Usage
from anchor_av.media.pictures import encode_jpeg
from anchor_av.media.sound import encode_wav
from anchor_av.models.base import CallError
from anchor_av.models.registry import open_model
from support.clips import number_in, numbered, tone
from support.cloud_service import video_part
from support.gemini_service import KEY, SECOND_KEY, GeminiService, error, generated, over_quota
from support.loopback import HANG
from support.server import Raw

MODEL = "gemini/gemini-3.5-flash"


@pytest.fixture
def gemini(monkeypatch):
    # Loading certificates, which plain HTTP does not need, would take most of the time.
    monkeypatch.setattr("ssl.SSLContext.load_verify_locations", lambda *_: None)
    with GeminiService() as service:
        yield service


def ask(*parts, model=MODEL, **config):
    return open_model(model, {}, **config).generate(Request(parts or ("Hello",)))


def failure(*parts, **config):
    with pytest.raises(CallError) as raised:
        ask(*parts, **config)
    return raised.value


def test_parts_arrive_whole_and_in_order(gemini):
    pictures = [Picture(encode_jpeg(numbered(n)), n) for n in (5, 9)]
    reply = ask("First", pictures[0], "", pictures[1], Sound(encode_wav(tone(1))), "Wer? 誰")
    (asked,) = gemini.requests
    assert (reply.status, reply.text, reply.reason) == ("answered", "B", "STOP")
    assert [kind for kind, _ in asked.parts] == ["text", "image", "image", "audio", "text"]
    assert [number_in(picture) for picture in asked.pictures] == [5, 9]
    assert asked.text == "First\nWer? 誰"
    np.testing.assert_allclose(asked.sound, tone(1), atol=1e-4)
    assert not gemini.uploaded


@pytest.mark.parametrize(("seconds", "fps"), [(2, 5), (9, Fraction(1, 3)), (7 / 24, 24)])
def test_every_frame_of_a_video_is_seen_once(gemini, seconds, fps):
    video = video_part("v.mp4", seconds, fps)
    ask(video, "What?")
    (asked,) = gemini.requests
    assert [number_in(pixels) for _, pixels in asked.frames_seen] == list(range(video.frames))
    sent = asked.body["contents"][0]["parts"][0]
    assert (sent["videoMetadata"].keys(), sent["mediaProcessing"]) == ({"fps"}, "STATIC")


def test_a_rate_that_the_service_refuses_fails_that_request_alone(gemini):
    refused = failure(video_part("v.mp4", 0.2, 25))
    assert refused.kind == "request"
    assert "at most 24" in str(refused)


def test_a_part_that_is_not_declared_is_refused_not_dropped(gemini):
    refused = failure(Sound(encode_wav(tone(1))), "What?", model="gemini/gemma-4-31b-it")
    assert "audio" in str(refused)
    assert not gemini.log


@pytest.mark.parametrize(
    ("sent", "status", "text", "thinking"),
    [
        (generated("B", thought="A?"), "answered", "B", "A?"),
        (generated(None, thought="It is B"), "empty", "", "It is B"),
        (generated(None, "MAX_TOKENS"), "truncated", "", ""),
        (generated("It is", "CONTINUATION"), "truncated", "It is", ""),
        (generated(None, "SAFETY"), "blocked", "", ""),
        (generated(None, "PROHIBITED_CONTENT"), "blocked", "", ""),
        (generated("Four score", "RECITATION"), "blocked", "Four score", ""),
        (Raw(200, {"promptFeedback": {"blockReason": "INVENTED_LATER"}}), "blocked", "", ""),
        (generated("half \ud83d"), "answered", "half ?", ""),
    ],
)
@pytest.mark.filterwarnings("error::UserWarning")
def test_outcomes_are_told_apart(gemini, sent, status, text, thinking):
    gemini.answer = sent
    reply = ask()
    assert (reply.status, reply.text, reply.thinking) == (status, text, thinking)
    assert reply.reason.removeprefix("prompt: ") in json.dumps(sent.body)
    assert reply.usage is None


def unfinished(text, token="bW9yZQ=="):
    usage = {"promptTokenCount": 100, "thoughtsTokenCount": 32_768}
    sent = generated(text, "CONTINUATION", usage)
    sent.body["candidates"][0]["continuationToken"] = token
    return sent


def test_a_reply_that_one_request_cannot_hold_is_continued_and_billed_whole(gemini):
    gemini.answer = [unfinished("It"), unfinished(" is", "ZW5k"), " B"]
    reply = ask()
    assert (reply.status, reply.text) == ("answered", "It is B")
    assert reply.usage == Usage(input=1200, output=10, reasoning=65_536)
    tokens = [asked.body.get("continuationToken") for asked in gemini.requests]
    assert tokens == [None, "bW9yZQ==", "ZW5k"]


@pytest.mark.parametrize(("cap", "requests"), [(None, 4), (32_768, 1), (40_000, 2)])
def test_a_reply_is_not_continued_beyond_its_cap(gemini, cap, requests):
    gemini.answer = unfinished("It")
    reply = open_model(MODEL, {}).generate(Request(("Hello",), max_tokens=cap))
    assert (reply.status, len(gemini.requests)) == ("truncated", requests)


def test_a_continuation_that_fails_carries_what_was_billed_before_it(gemini):
    gemini.answer = [unfinished("It"), error(503, "UNAVAILABLE", "Later.")]
    assert failure().usage == Usage(input=100, reasoning=32_768)


def test_a_filters_own_words_are_kept(gemini):
    feedback = {"blockReason": "OTHER", "blockReasonMessage": "Not allowed."}
    gemini.answer = [Raw(200, {"promptFeedback": feedback}), generated(None, "SAFETY")]
    gemini.answer[1].body["candidates"][0]["finishMessage"] = "Unsafe."
    assert [ask().reason, ask().reason] == ["prompt: OTHER: Not allowed.", "SAFETY: Unsafe."]


def test_usage_is_split_into_counts_that_do_not_overlap(gemini):
    usage = {
        "promptTokenCount": 1000,
        "promptTokensDetails": [{"modality": "AUDIO", "tokenCount": 300}, {"modality": "TEXT"}],
        "cachedContentTokenCount": 600,
        "cacheTokensDetails": [{"modality": "AUDIO", "tokenCount": 200}],
        "candidatesTokenCount": 5,
        "thoughtsTokenCount": 45,
    }
    gemini.answer = generated("B", usage=usage)
    assert ask().usage == Usage(input=300, sound=100, cache_read=600, output=5, reasoning=45)


def test_a_count_without_sound_does_not_fail_a_reply(gemini):
    details = [{"modality": "VIDEO", "tokenCount": 204}]
    gemini.answer = generated("B", usage={"promptTokenCount": 204, "promptTokensDetails": details})
    reply = ask(video_part("v.mp4", 2, sound=tone(2)))
    assert (reply.status, reply.usage) == ("answered", Usage(input=204))


def test_an_answer_from_another_model_is_marked(gemini, caplog):
    versions = ["gemini-3.5-flash-001", "gemini-3.5-flash-lite", "gemini-3.5-flash-lite"]
    gemini.answer = [generated("B", modelVersion=version) for version in versions]
    model = open_model(MODEL, {})
    replies = [model.generate(Request(("Hello",))) for _ in versions]
    assert [reply.version for reply in replies] == versions
    reasons = [reply.reason for reply in replies]
    assert reasons == ["STOP", *["STOP (from gemini-3.5-flash-lite)"] * 2]
    assert caplog.text.count("was answered by gemini-3.5-flash-lite") == 1


def test_only_the_settings_that_were_made_are_sent_and_they_identify_the_model(gemini):
    thinking = {"thinkingConfig": {"thinkingLevel": "low"}}
    tuned = {"temperature": 0, "max_tokens": 9, "extra_body": {"generationConfig": thinking}}
    ask()
    ask(**tuned)
    bare, sent = (asked.body.get("generationConfig", {}) for asked in gemini.requests)
    assert bare == {}
    assert sent == {"temperature": 0, "maxOutputTokens": 9, **thinking}
    identities = [open_model(MODEL, {}, **{k: v}).profile.identity for k, v in tuned.items()]
    written = {json.dumps(one) for one in [*identities, open_model(MODEL, {}).profile.identity]}
    assert len(written) == 4
    assert KEY not in str(written)


@pytest.mark.parametrize(
    "extra_body",
    [
        {"generationConfig": {"thinkingConfig": {"thinkingLevel": "low", "thinkingBudget": 9}}},
        {"mediaResolution": "MEDIA_RESOLUTION_LOW"},
    ],
)
def test_settings_that_every_request_would_fail_on_stop_the_model(gemini, extra_body):
    refused = failure(extra_body=extra_body)
    assert refused.kind == "fatal"
    assert "anchor.toml" in str(refused)


@pytest.mark.parametrize(
    ("sent", "kind", "wait"),
    [
        (over_quota("GenerateRequestsPerMinutePerProjectPerModel", 100, "7.5s"), "busy", 7.5),
        (over_quota("GenerateRequestsPerDayPerProjectPerModel", 250), "fatal", None),
        (over_quota("GenerateRequestsPerMinutePerProjectPerModel-FreeTier", 0), "fatal", None),
        (error(429, "RESOURCE_EXHAUSTED", "Your prepayment credits are depleted."), "fatal", None),
        (Raw(429, "Slow down", {"Retry-After": "3"}), "busy", 3),
        (error(503, "UNAVAILABLE", "The model is overloaded."), "busy", None),
        (error(500, "INTERNAL", "An internal error has occurred."), "retry", None),
        (Raw(502, b"<html>\xff\xfe"), "retry", None),
        (error(400, "INVALID_ARGUMENT", "The input token count exceeds."), "request", None),
        (error(400, "FAILED_PRECONDITION", "User location is not supported."), "fatal", None),
        (error(403, "PERMISSION_DENIED", "The API is disabled."), "fatal", None),
        (error(404, "NOT_FOUND", "models/m is not found for API version v1beta."), "fatal", None),
        (Raw(307, "", {"Location": "/moved"}), "fatal", None),
        (generated(None, "PUP_LIMITED_DISABLED"), "fatal", None),
        (generated(None, "MALFORMED_RESPONSE"), "retry", None),
        (generated(None, None), "retry", None),
        (Raw(None), "unreachable", None),
        *[(Raw(200, body), "retry", None) for body in ("", "<html>", "[]", "{}", "[" * 9999)],
        (Raw(200, {"candidates": [{"content": {"parts": [{"text": 7}]}}]}), "retry", None),
        (Raw(200, "not gzip", {"Content-Encoding": "gzip"}), "unreachable", None),
    ],
)
def test_each_failure_has_its_kind_after_one_attempt(gemini, sent, kind, wait):
    gemini.answer = sent
    failed = failure()
    assert (failed.kind, failed.retry_after_seconds) == (kind, wait)
    assert len(gemini.log) == 1


def test_a_server_that_hangs_is_given_up(gemini):
    gemini.answer = HANG
    failed = failure(timeout_seconds=0.2)
    assert failed.kind == "unreachable"
    assert "within 0.2 s" in str(failed)


def test_a_bad_key_stops_the_model_and_names_its_variable(gemini, monkeypatch):
    monkeypatch.setenv("GOOGLE_API_KEY", "AIza-wrong-0123456789")
    refused = failure()
    assert refused.kind == "fatal"
    assert "Check GOOGLE_API_KEY" in str(refused)


def test_a_key_that_the_server_repeats_is_hidden(gemini):
    gemini.answer = [error(500, "INTERNAL", f"For {KEY}"), Raw(200, f"<p>{KEY}"), f"Use {KEY}"]
    for said in (str(failure()), str(failure()), ask().text):
        assert "[key]" in said
        assert KEY not in said


def test_googles_key_does_not_travel_to_a_server_named_in_the_settings(gemini, monkeypatch):
    with pytest.raises(SetupError, match="api_key_env"):
        ask(base_url=gemini.url)
    monkeypatch.setenv("PROXY_KEY", SECOND_KEY)
    ask(base_url=gemini.url, api_key_env="PROXY_KEY")
    assert [asked.headers["x-goog-api-key"] for asked in gemini.requests] == [SECOND_KEY]


@pytest.mark.parametrize(
    ("variables", "config", "message"),
    [
        ({"GEMINI_API_KEY": " "}, {}, "set GEMINI_API_KEY"),
        ({"GOOGLE_GENAI_USE_VERTEXAI": "True"}, {}, "Vertex AI is not supported"),
        ({"GOOGLE_GEMINI_BASE_URL": "nowhere"}, {}, "not a URL"),
        ({}, {"model": "gemini/gemini 3?"}, "not the name of a Gemini model"),
        ({}, {"extra_body": {"contents": []}}, "would replace the question"),
        ({}, {"guided": True}, "cannot be guided"),
    ],
)
def test_a_bad_setup_is_found_before_any_call(gemini, monkeypatch, variables, config, message):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(SetupError, match=message):
        open_model(MODEL, {}, **config)


def test_a_closed_model_connects_again(gemini):
    model = open_model(MODEL, {})
    for _ in range(2):
        assert model.generate(Request(("Hello",))).text == "B"
        model.close()
