"""What is sent to OpenAI itself, to xAI and to servers like vLLM, which all differ."""

import base64
import copy
from dataclasses import replace
from pathlib import Path

import pytest

from anchor_av.core.requests import Picture, Request, Sound, Usage, Video
from anchor_av.media.pictures import encode_jpeg
from anchor_av.media.sound import encode_wav
from anchor_av.models.base import BatchModel, CallError
from anchor_av.models.catalogue import HOMES
from anchor_av.models.registry import open_model
from support.clips import numbered, tone
from support.openai_service import OpenAIService
from support.server import completion

PICTURE = Picture(encode_jpeg(numbered(0)), 0)
SOUND = Sound(encode_wav(tone(0.5)))
HINTED = Request(("Frame:", PICTURE, "What?"), shared=2, topic="f" * 80)
OMNI = {"inputs": ("text", "audio", "video"), "video_sound": True}


@pytest.fixture
def official(isolated, monkeypatch):
    """A service that the adapters take for OpenAI's own and xAI's own."""
    with OpenAIService() as service:
        for provider in ("openai", "xai"):
            monkeypatch.setitem(HOMES, provider, replace(HOMES[provider], url=service.url))
            monkeypatch.setenv(f"{provider.upper()}_API_KEY", service.key)
        yield service


@pytest.fixture
def send(server):
    def send(*parts, **config):
        server.models["m"] = "B"
        open_model("openai/m", {}, **config).generate(Request(parts))
        return server.requests[-1]

    return send


@pytest.fixture
def video(clip):
    return Video("key", Path("clip.mp4"), 40, 4.0, (160, 120), has_sound=False)


def test_openai_is_told_the_topic_which_is_no_part_of_the_models_identity(official):
    model = open_model("openai/gpt-5.2", {}, max_tokens=9)
    model.generate(HINTED)
    sent = {k: v for k, v in official.requests[0].body.items() if k != "messages"}
    assert sent == {"model": "gpt-5.2", "max_completion_tokens": 9, "prompt_cache_key": "f" * 64}
    assert model.profile.identity["parameters"] == {"max_completion_tokens": 9}


@pytest.mark.parametrize(("shared", "marked"), [(0, []), (2, [1])])
def test_a_model_that_charges_for_writes_caches_only_a_shared_opening(official, shared, marked):
    open_model("openai/gpt-5.6-sol", {}).generate(replace(HINTED, shared=shared))
    (sent,) = official.requests
    assert sent.body["prompt_cache_options"] == {"mode": "explicit"}
    assert [n for n, part in enumerate(sent.parts) if "prompt_cache_breakpoint" in part] == marked


def test_another_server_gets_no_hint_that_it_might_refuse(server):
    server.models["gpt-5.2"] = "B"
    open_model("openai/gpt-5.2", {}).generate(HINTED)
    assert b"prompt_cache" not in server.requests[0].raw


def test_openais_model_behind_a_gateway_gets_its_own_fields_and_keeps_its_stored_replies(server):
    server.models["gpt-5.6-sol"] = "B"
    model = open_model("openai/gpt-5.6-sol", {}, max_tokens=9)
    model.generate(HINTED)
    (sent,) = server.requests
    assert (sent.body["max_completion_tokens"], "max_tokens" in sent.body) == (9, False)
    assert "prompt_cache_breakpoint" in sent.parts[1]
    assert model.profile.identity["parameters"] == {"max_tokens": 9}


def test_azure_gets_its_version_its_header_and_the_newer_name_for_the_cap(server, monkeypatch):
    server.models["mine"] = "B"
    monkeypatch.setenv("OPENAI_BASE_URL", f"{server.origin}/deployments/mine?api-version=2026-01")
    open_model("openai/mine", {}).generate(replace(HINTED, max_tokens=7))
    (sent,) = server.requests
    assert sent.path == "/deployments/mine/chat/completions?api-version=2026-01"
    assert sent.headers["api-key"] == "sk-dummy-0123456789"
    assert (sent.body["max_completion_tokens"], "max_tokens" in sent.body) == (7, False)


@pytest.mark.parametrize("config", [{}, {"max_tokens": 9}, {"extra_body": {"max_tokens": 9}}])
def test_a_requests_own_cap_takes_the_place_of_the_models(server, config):
    server.models["m"] = "B"
    model = open_model("openai/m", {}, **config)
    for cap in (7, None):
        model.generate(replace(HINTED, max_tokens=cap))
    assert [sent.body.get("max_tokens") for sent in server.requests] == [7, 9 if config else None]


def test_an_audio_model_hears_without_being_set_up(official):
    assert open_model("openai/gpt-audio", {}).generate(Request((SOUND, "What?"))).text == "B"
    assert base64.b64decode(official.requests[0].parts[0]["input_audio"]["data"]) == SOUND.wav


def test_xai_is_told_the_topic_in_its_own_way_and_takes_no_batches(official):
    model = open_model("xai/grok-4.7", {})
    model.generate(HINTED)
    (sent,) = official.requests
    assert (sent.headers["x-grok-conv-id"], set(sent.body)) == (HINTED.topic, {"model", "messages"})
    assert not isinstance(model, BatchModel)


@pytest.mark.parametrize(("total", "output"), [(180, 50), (150, 20)])
def test_the_total_tells_whether_reasoning_is_beside_the_completion(official, total, output):
    usage = {
        "prompt_tokens": 100,
        "completion_tokens": 50,
        "total_tokens": total,
        "completion_tokens_details": {"reasoning_tokens": 30},
    }
    official.answer = lambda request: completion("B", usage=usage)
    reply = open_model("xai/grok-4.7", {}).generate(HINTED)
    assert reply.usage == Usage(input=100, output=output, reasoning=30)


def test_sound_can_go_as_a_url(send):
    url = send(SOUND, "What?", audio_part="audio_url", **OMNI).parts[0]["audio_url"]["url"]
    assert base64.b64decode(url.removeprefix("data:audio/wav;base64,")) == SOUND.wav


def test_a_video_goes_whole_and_the_server_is_told_not_to_sample_it(send, video):
    sent = send(video, "What?", **OMNI)
    data = sent.parts[0]["video_url"]["url"].removeprefix("data:video/mp4;base64,")
    assert base64.b64decode(data) == video.path.read_bytes()
    assert sent.body["media_io_kwargs"] == {"video": {"video_backend": "opencv", "num_frames": 40}}
    assert sent.body["mm_processor_kwargs"] == {"do_sample_frames": False, "fps": 10}


def test_the_users_options_are_kept_but_cannot_change_which_frames_are_seen(send, video):
    mine = {
        "media_io_kwargs": {"video": {"fps": 2, "num_frames": 8, "backend": "pyav"}, "image": {}},
        "mm_processor_kwargs": {"max_pixels": 999, "fps": 2},
    }
    before = copy.deepcopy(mine)
    body = send(video, extra_body=mine, **OMNI).body
    decoder = {"num_frames": 40, "video_backend": "opencv", "backend": "pyav"}
    assert body["media_io_kwargs"] == {"video": decoder, "image": {}}
    assert body["mm_processor_kwargs"] == {"max_pixels": 999, "fps": 10, "do_sample_frames": False}
    assert mine == before


@pytest.mark.parametrize("mine", [{}, {"use_audio_in_video": True}, {"use_audio_in_video": False}])
def test_a_videos_sound_is_asked_for_exactly_when_it_has_some(send, video, mine):
    def asked(part):
        body = send(part, extra_body={"mm_processor_kwargs": mine}, **OMNI).body
        return body["mm_processor_kwargs"].get("use_audio_in_video")

    assert [*map(asked, (replace(video, has_sound=True), video, SOUND))] == [True, None, None]


@pytest.mark.parametrize(
    ("changes", "copies", "words"),
    [
        ({"has_sound": True}, 1, "not declared to hear"),
        ({"path": Path("gone.mp4")}, 1, "Cannot read the video gone.mp4"),
        ({}, 2, "one video in a request"),
    ],
)
def test_a_video_that_would_not_arrive_as_it_is_fails(send, server, video, changes, copies, words):
    with pytest.raises(CallError, match=words):
        send(*[replace(video, **changes)] * copies, inputs=("text", "video"))
    assert not server.requests
