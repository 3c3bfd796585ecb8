"""The Bedrock adapter, through the real SDK and real sockets."""

import json
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from anchor_av import SetupError
from anchor_av.core.requests import Picture, Request, Sound, Usage
from anchor_av.media.pictures import encode_jpeg
from anchor_av.media.sound import encode_wav
from anchor_av.models.base import CallError
from anchor_av.models.registry import open_model
from support.bedrock_service import (
    ACCESS_KEY,
    BEARER_TOKEN,
    SECRET_KEY,
    SESSION_TOKEN,
    BedrockService,
    conversed,
    error,
)
from support.clips import number_in, numbered, tone
from support.cloud_service import video_part
from support.loopback import HANG
from support.server import Raw

NOVA = "bedrock/us.amazon.nova-pro-v1:0"
CLAUDE = "bedrock/global.anthropic.claude-sonnet-4-6"
HELLO = Request(("Hello",))
PICTURE = Picture(encode_jpeg(numbered(5)), 0)
NO_KEYS = dict.fromkeys(["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"], "")


@pytest.fixture
def bedrock():
    with BedrockService() as service:
        yield service


@pytest.fixture
def nova(bedrock):
    return open_model(NOVA, {})


def failure(model, *parts):
    with pytest.raises(CallError) as raised:
        model.generate(Request(parts) if parts else HELLO)
    return raised.value


def invalid(message):
    return error(400, "ValidationException", message)


def test_pictures_and_video_arrive_whole_and_in_order(bedrock, nova):
    reply = nova.generate(Request((PICTURE, " \n", video_part("v.mp4"), "Wer? 誰")))
    (asked,) = bedrock.requests
    assert (reply.status, reply.text, asked.model) == ("answered", "B", nova.config.model_id)
    assert [kind for kind, _ in asked.parts] == ["image", "video", "text"]
    assert (number_in(asked.pictures[0]), asked.text) == (5, "Wer? 誰")
    assert [number_in(pixels) for _, pixels in asked.frames_seen] == [0, 1, 2, 3]


def test_sound_reaches_a_model_that_takes_it(bedrock):
    model = open_model("bedrock/mistral.voxtral-small-24b-2507", {}, max_sound_seconds=30)
    model.generate(Request((Sound(encode_wav(tone(1))), "What?")))
    np.testing.assert_allclose(bedrock.requests[0].sound, tone(1), atol=1e-4)
    assert model.profile.max_sound_seconds == 30


def test_sound_that_nova_would_ignore_is_refused(bedrock, nova):
    assert "audio" in str(failure(nova, Sound(encode_wav(tone(1))), "What?"))
    assert "sound" in str(failure(nova, video_part("v.mp4", 2, sound=tone(2)), "What?"))
    assert not bedrock.log


def test_a_request_over_a_limit_fails_alone(bedrock, nova):
    video = video_part("v.mp4")
    bedrock.max_request_bytes = 500_000
    for parts in ([PICTURE] * 21, [video] * 2, [Picture(bytes(400_000), 0)]):
        assert failure(nova, *parts).kind == "request"
    assert nova.generate(Request((PICTURE,) * nova.config.max_images)).text == "B"
    video.path.unlink()
    assert "cannot be read" in str(failure(nova, video))


def test_a_cache_point_follows_the_shared_parts_only_where_it_is_of_use(bedrock, nova):
    claude = open_model(CLAUDE, {})
    for model, shared in [(claude, 3), (claude, 0), (claude, 1), (nova, 3)]:
        model.generate(Request(("", "Frame:", PICTURE, "What?"), shared=shared))
    assert [[kind for kind, _ in asked.parts] for asked in bedrock.requests] == [
        ["text", "image", "cachePoint", "text"],
        *[["text", "image", "text"]] * 3,
    ]


def test_outcomes_are_told_apart(bedrock, nova):
    thought = {"reasoningContent": {"reasoningText": {"text": "A?", "signature": "s"}}}
    redacted = {"reasoningContent": {"redactedContent": "c2VjcmV0"}}
    for bedrock.answer, *expected in [
        (conversed("B", before=[thought, redacted, {"inventedLater": {}}]), "answered", "B", "A?"),
        (conversed("<thinking>A?</thinking>B", "stop_sequence"), "answered", "B", "A?"),
        (conversed(None, before=[thought]), "empty", "", "A?"),
        (conversed(None, "max_tokens", before=[thought]), "truncated", "", "A?"),
        (conversed("It is", "model_context_window_exceeded"), "truncated", "It is", ""),
        (conversed("A filter blocked this text.", "content_filtered"), "blocked", "", ""),
        (conversed("Sorry.", "guardrail_intervened"), "blocked", "", ""),
        (invalid("This request has been blocked by our content filters."), "blocked", "", ""),
        (conversed("half \ud83d"), "answered", "half ?", ""),
    ]:
        reply = nova.generate(HELLO)
        assert [reply.status, reply.text, reply.thinking] == expected, bedrock.answer
        assert bedrock.answer.body.get("stopReason", "content filters") in reply.reason
        assert reply.usage is None


def test_usage_keeps_the_cache_apart(bedrock, nova):
    usage = {"inputTokens": 40, "cacheReadInputTokens": 60, "cacheWriteInputTokens": 7}
    bedrock.answer = conversed("B", usage=usage | {"outputTokens": 5, "totalTokens": 112})
    assert nova.generate(HELLO).usage == Usage(input=40, cache_read=60, cache_write=7, output=5)


def test_only_the_settings_that_were_made_are_sent_and_they_identify_the_model(bedrock, nova):
    extra = {"reasoningConfig": {"type": "enabled"}}
    tuned = open_model(NOVA, {}, temperature=0, max_tokens=9, extra_body=extra)
    nova.generate(HELLO)
    tuned.generate(HELLO)
    bare, sent = ({k: v for k, v in r.body.items() if k != "messages"} for r in bedrock.requests)
    assert bare == {}
    assert sent == tuned.profile.identity["parameters"]
    assert sent == {
        "inferenceConfig": {"temperature": 0, "maxTokens": 9},
        "additionalModelRequestFields": extra,
    }


def test_claude_is_given_room_to_think_and_keeps_its_stored_replies(bedrock):
    claude = open_model(CLAUDE, {})
    claude.generate(HELLO)
    claude.generate(Request(("Hello",), max_tokens=7))
    open_model(CLAUDE, {}, max_tokens=9).generate(HELLO)
    open_model("bedrock/anthropic.claude-3-haiku-20240307-v1:0", {}).generate(HELLO)
    caps = [asked.body["inferenceConfig"]["maxTokens"] for asked in bedrock.requests]
    assert (caps, claude.profile.identity["parameters"]) == ([32_000, 7, 9, 4096], {})


def test_each_failure_has_its_kind_after_one_attempt(bedrock, monkeypatch):
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "5")
    model = open_model(NOVA, {})
    for bedrock.answer, kind in [
        (error(429, "ThrottlingException", "Too many tokens, please wait."), "busy"),
        (error(429, "ThrottlingException", "Too many tokens per day, please wait."), "fatal"),
        (error(429, "ModelNotReadyException", "Not ready."), "busy"),
        (error(503, "ServiceUnavailableException", "Too many connections."), "busy"),
        (error(500, "InternalServerException", "Oops."), "retry"),
        (error(408, "ModelTimeoutException", "Too slow."), "retry"),
        (error(424, "ModelErrorException", "Try your request again."), "retry"),
        (error(403, "AccessDeniedException", "You don't have access to the model."), "fatal"),
        (error(403, "ExpiredTokenException", "The security token is expired."), "fatal"),
        (error(404, "ResourceNotFoundException", "Model not found."), "fatal"),
        (invalid("The provided model identifier is invalid."), "fatal"),
        (invalid("Invocation with on-demand throughput isn’t supported."), "fatal"),
        (invalid("This model doesn't support the image content block."), "fatal"),
        (invalid("Malformed input request: extraneous key [top_k] is not permitted"), "fatal"),
        (invalid("`temperature` is deprecated for this model."), "fatal"),
        (invalid("The maximum tokens you requested exceeds the model limit of 8192."), "fatal"),
        (invalid("Input is too long for requested model."), "request"),
        (conversed("B", "malformed_model_output"), "retry"),
        (Raw(None), "unreachable"),
        (Raw(502, b"<html>\xff\xfe"), "retry"),
        (Raw(502, "<html>"), "retry"),
        (Raw(307, "", {"Location": "/moved"}), "fatal"),
        *[(Raw(200, body), "retry") for body in ("", "<html>", "[]", "{}", "[" * 9999)],
        (conversed(7), "retry"),
        (conversed("B", before=[{}]), "retry"),
        (conversed(None, "malformed_tool_use"), "retry"),
    ]:
        bedrock.log.clear()
        assert (failure(model).kind, len(bedrock.log)) == (kind, 1), bedrock.answer
    bedrock.answer = Raw(429, {"message": "Slow down."}, {"Retry-After": "3"})
    assert failure(model).retry_after_seconds == 3


def test_a_server_that_hangs_is_given_up(bedrock):
    bedrock.answer = HANG
    failed = failure(open_model(NOVA, {}, timeout_seconds=0.2))
    assert failed.kind == "unreachable"
    assert "within 0.2 s" in str(failed)


def test_many_requests_are_in_flight_at_once_and_keep_their_connections(bedrock, nova, caplog):
    together = threading.Barrier(70)
    bedrock.answer = lambda asked: str(together.wait(30))
    with ThreadPoolExecutor(70) as pool:
        assert len({reply.text for reply in pool.map(nova.generate, [HELLO] * 70)}) == 70
    assert "pool is full" not in caplog.text


def test_a_closed_model_connects_again(nova):
    for _ in range(2):
        assert nova.generate(HELLO).text == "B"
        nova.close()


def test_an_arn_names_its_own_region_and_keeps_its_slash(bedrock):
    arn = "arn:aws:bedrock:eu-west-1:123456789012:inference-profile/eu.amazon.nova-lite-v1:0"
    bedrock.region = "eu-west-1"
    model = open_model(f"bedrock/{arn}", {})
    model.generate(HELLO)
    assert (bedrock.requests[0].model, model.family) == (arn, "nova")
    assert "video" in model.profile.inputs
    assert "scoped to a valid region" in str(failure(open_model(NOVA, {})))
    assert open_model(NOVA, {}, region="eu-west-1").generate(HELLO).text == "B"


def test_an_unlisted_models_family_is_not_its_region(bedrock):
    assert open_model("bedrock/us-gov.ai21.jamba-1.5-v1:0", {}).family == "jamba"


def test_a_profile_gives_the_region_and_the_credentials(bedrock):
    os.environ.update(NO_KEYS, AWS_REGION="", AWS_PROFILE="lab", AWS_BEARER_TOKEN_BEDROCK="")
    Path(os.environ["AWS_CONFIG_FILE"]).write_text(
        "[profile lab]\nregion = us-east-1\n"
        f"aws_access_key_id = {ACCESS_KEY}\naws_secret_access_key = {SECRET_KEY}\n"
    )
    assert open_model(NOVA, {}).generate(HELLO).text == "B"


def test_credentials_that_cannot_be_renewed_stop_the_model(bedrock):
    os.environ.update(NO_KEYS)
    expired = {"AccessKeyId": ACCESS_KEY, "SecretAccessKey": SECRET_KEY, "Version": 1}
    Path("keys.json").write_text(json.dumps(expired | {"Expiration": "2020-01-01T00:00:00Z"}))
    Path(os.environ["AWS_CONFIG_FILE"]).write_text(
        f"[default]\ncredential_process = {sys.executable} -m json.tool keys.json\n"
    )
    refused = failure(open_model(NOVA, {}))
    assert (refused.kind, bedrock.log) == ("fatal", [])
    assert "cannot be renewed" in str(refused)


def test_a_bearer_token_needs_no_credentials_and_is_hidden(bedrock):
    os.environ.update(NO_KEYS, AWS_BEARER_TOKEN_BEDROCK=BEARER_TOKEN + "\n")
    bedrock.answer = lambda asked: asked.headers["authorization"]
    assert open_model(NOVA, {}).generate(HELLO).text == "Bearer [key]"


def test_secrets_that_the_server_repeats_are_hidden(bedrock, nova):
    both = f"{SECRET_KEY} {SESSION_TOKEN}"
    bedrock.answer = [error(500, "InternalServerException", both), conversed(both, None), both]
    for said in (str(failure(nova)), str(failure(nova)), nova.generate(HELLO).text):
        assert "[key] [key]" in said
    os.environ["AWS_SECRET_ACCESS_KEY"] = "another-secret"
    refused = failure(open_model(NOVA, {}))
    assert refused.kind == "fatal"
    assert "x-amz-security-token:[key]" in str(refused)


@pytest.mark.parametrize(
    ("variables", "config", "message"),
    [
        (NO_KEYS, {}, "needs credentials"),
        ({"AWS_SECRET_ACCESS_KEY": ""}, {}, "AWS_SECRET_ACCESS_KEY"),
        ({"AWS_REGION": ""}, {}, "needs a region"),
        ({"AWS_PROFILE": "absent"}, {}, "absent"),
        ({"AWS_ENDPOINT_URL_BEDROCK_RUNTIME": "nowhere"}, {}, "nowhere"),
        ({}, {"region": "no where"}, "no where"),
        ({}, {"api_key_env": "LAB_KEY"}, "set LAB_KEY"),
        ({}, {"base_url": "nowhere"}, "needs `api_key_env`"),
        ({}, {"guided": True}, "cannot be guided"),
    ],
)
def test_a_bad_setup_is_found_before_any_call(bedrock, variables, config, message):
    os.environ.update(variables)
    with pytest.raises(SetupError, match=message):
        open_model(NOVA, {}, **config)
