"""Real weights on real clips."""

import re
from contextlib import closing

import numpy as np
import pytest

from anchor_av.core.requests import Fixed, Pick, Picture, Prose, Request, Sound, Weigh
from anchor_av.media.frames import sample_frames
from anchor_av.media.pictures import encode_jpeg
from anchor_av.media.sound import encode_wav, read_sound
from anchor_av.models.base import ModelConfig
from anchor_av.models.local.hub import download_bytes
from anchor_av.models.local.whisper import LocalTranscriber

pytestmark = pytest.mark.real_model


@pytest.fixture(scope="module")
def transcribe():
    config = ModelConfig(model="hf/openai/whisper-base", device="cpu")
    with closing(LocalTranscriber("whisper", config)) as model:
        yield lambda samples: model.generate(Request((Sound(encode_wav(samples)),)))


def test_a_small_video_model_sees_the_bird(local, clips):
    parts = []
    for frame in sample_frames(clips / "cockatoo.mp4", [2.0, 8.0]):
        parts += [f"At {frame.seconds:.1f}s:", Picture(encode_jpeg(frame.pixels), frame.seconds)]
    form = (
        Fixed("It is a"),
        Pick((" dog", " horse", " bird")),
        Fixed(".\nDescription:"),
        Prose(12),
        Fixed("\nTime:"),
        Pick((" 2.0s", " 8.0s")),
    )
    with closing(local("HuggingFaceTB/SmolVLM2-256M-Video-Instruct")) as model:
        reply = model.generate(Request((*parts, "What animal is in this <image> <video>?"), form))
    assert re.fullmatch(r"It is a bird\.\nDescription: .*\w.*\nTime: [28]\.0s", reply.text)
    assert model.profile.inputs == {"text", "image"}
    assert model.profile.identity["processor"] == {"do_image_splitting": False}
    assert reply.usage.input < 200


def test_a_small_text_model_answers_and_weighs(local):
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    form = (Fixed("2 + 2 = "), Weigh(tuple("12345")))
    with closing(local(name, max_tokens=24)) as model:
        free = model.generate(Request(("What is the capital of France?",)))
        weighed = model.generate(Request(("What is 2 + 2?",), form))
    assert (free.status, "Paris" in free.text) == ("answered", True)
    assert weighed.text == "2 + 2 = 4"
    assert 0.5 < weighed.probabilities["4"] < sum(weighed.probabilities.values()) < 1
    assert re.fullmatch("[0-9a-f]{40}", model.profile.identity["version"])
    assert download_bytes(name) == 0


@pytest.mark.parametrize(("clip", "seconds"), [("cockatoo.mp4", 14), ("bunny.mp4", 5.3)])
def test_clips_without_speech_transcribe_to_nothing(clip, seconds, transcribe, clips):
    reply = transcribe(read_sound(clips / clip, 0, seconds))
    assert (reply.status, reply.lines) == ("answered", ())


def test_speech_is_found_and_timed_beyond_thirty_seconds(transcribe, clips):
    sound = read_sound(clips / "dubbed.mp4", 0, 32)
    lines = transcribe(np.concatenate([sound, sound])).lines
    assert len(lines) == 2
    for line, offset in zip(lines, (0, 32), strict=True):
        assert "universal operating system" in line.text.lower()
        assert (line.start - offset, line.end - offset) == pytest.approx((4.7, 8.5), abs=0.4)
