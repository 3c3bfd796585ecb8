"""What the media routes give, and to whom."""

import time
from base64 import b64decode
from contextlib import ExitStack
from pathlib import Path

import av
import numpy as np
import pytest

from anchor_av import cache_usage, clear_cache, sample_frames
from anchor_av.media.pictures import decode_picture
from anchor_av.media.sound import read_sound
from anchor_av.studio import assistant
from support.clips import number_in, tone, write_clip
from support.playing import BEEP, red_box, write_awkward
from support.server import Raw
from support.studio import Caller, serving, write_records


@pytest.fixture
def serve():
    """`serve(path)` gives a caller of a studio on that file, and the file's key."""
    with ExitStack() as stack:

        def start(path):
            studio = stack.enter_context(serving(write_records([{"media": str(path)}])))
            caller = stack.enter_context(Caller(studio.url))
            return caller, caller.read("document", id="q0")["media"]

        yield start


def playable(caller, key):
    while not caller.post("media/prepare", json={"key": key}).raise_for_status().json()["ready"]:
        time.sleep(0.05)
    Path("served").write_bytes(caller.get("media/file", params={"key": key}).content)
    return Path("served")


def beep_in(path):
    loud = np.flatnonzero(np.abs(read_sound(path, 0, 4)) > 0.1)
    return loud[[0, -1]] / 16_000


def test_only_the_data_sets_files_are_served_and_in_ranges(serve):
    clip, other = write_clip("clip.mp4"), write_clip("other.mp4", seconds=1)
    caller, key = serve(clip)
    part = caller.get("media/file", params={"key": key}, headers={"Range": "bytes=10-99"})
    assert (part.status_code, part.content) == (206, clip.read_bytes()[10:100])
    for name in (other.name, str(other.absolute()), clip.name, ""):
        for route in ("info", "file", "still", "transcript"):
            assert caller.get(f"media/{route}", params={"key": name}).status_code == 404


@pytest.mark.parametrize(
    "query", [{"start": "nan", "end": 1}, {"start": 2, "end": 1}, {"start": 0, "end": 9999}]
)
def test_impossible_windows_are_refused(serve, query):
    caller, key = serve(write_clip("clip.mp4", seconds=1))
    for route in ("frames", "waveform"):
        assert caller.get(f"media/{route}", params={"key": key, **query}).status_code == 400


def test_windows_hold_true_times_pictures_and_loudness(serve):
    caller, key = serve(write_clip("clip.mp4", sound=tone(4, [(1, 2)])))
    assert caller.read("media/frames", key=key, start=1.05, end=1.3) == [1, 1.1, 1.2, 1.3, 1.4]
    jpegs = caller.read("media/thumbnails", key=key, start=2, step=1, count=3)
    assert [number_in(decode_picture(b64decode(jpeg))) for jpeg in jpegs] == [25, 35, 39]
    wave = caller.read("media/waveform", key=key, start=0.5, end=60)
    peaks = np.frombuffer(b64decode(wave["peaks"]), np.uint8)
    loud = 0.5 + np.flatnonzero(peaks > 100)[[0, -1]] / wave["per_second"]
    assert loud == pytest.approx([1, 2], abs=0.01)
    assert caller.read("media/waveform", key=key, start=50, end=60)["peaks"] == ""


@pytest.mark.parametrize(
    ("name", "options", "copied"),
    [
        ("plain.mkv", {}, True),
        ("late.mkv", {"late_ms": 300, "sound": "flac"}, True),
        ("broadcast.ts", {"start_ms": 5000, "sound": "ac3"}, True),
        ("trimmed.mp4", {"start_ms": -500}, False),
        ("old.mov", {"codec": "mpeg4", "sound": "pcm_s16le", "start_ms": 700}, False),
    ],
)
def test_a_proxy_keeps_every_frame_and_sound_at_its_time(serve, name, options, copied):
    path = write_awkward(Path(name), **options)
    proxy = playable(*serve(path))
    with av.open(str(proxy)) as container:
        assert [stream.codec_context.name for stream in container.streams] == ["h264", "aac"]
        assert container.start_time == 0
    times = np.arange(0, 3.4, 0.0071)
    for ours, true in zip(sample_frames(proxy, times), sample_frames(path, times), strict=True):
        assert ours.seconds == pytest.approx(true.seconds, abs=1e-4)
        assert number_in(ours.pixels) == number_in(true.pixels)
    assert np.array_equal(ours.pixels, true.pixels) == copied
    assert beep_in(proxy) == pytest.approx(beep_in(path), abs=0.003)
    assert np.ptp(beep_in(proxy)) == pytest.approx(np.ptp(BEEP), abs=0.01)


def test_a_proxy_is_made_once_and_again_after_the_cache_is_cleared(serve):
    caller, key = serve(write_awkward(Path("clip.mkv")))
    first = playable(caller, key).read_bytes()
    assert playable(caller, key).read_bytes() == first
    assert cache_usage().entries_by_kind["proxies"] == 1
    assert clear_cache().total_bytes == 0
    assert caller.get("media/file", params={"key": key}).status_code == 409
    assert playable(caller, key).read_bytes() == first


def test_without_the_extra_a_click_names_the_command_that_installs_it(serve, monkeypatch):
    monkeypatch.setattr(assistant, "installed", lambda *names: False)
    caller, key = serve(write_clip("clip.mp4", seconds=1, sound=tone(1)))
    assert not caller.read("session")["can_propose"]
    assert not caller.read("media/info", key=key)["can_transcribe"]
    refusal = caller.post("media/propose", json={"key": key, "seconds": 0, "point": [0.5, 0.5]})
    assert "anchor-av[local]" in refusal.json()["error"]


def test_a_transcript_is_made_on_request_and_kept(serve, server):
    Path("anchor.toml").write_text(f'[models."{assistant.TRANSCRIBER}"]\nmodel = "openai/heard"\n')
    line = {"start": 1.0, "end": 2.0, "text": "A beep."}
    server.models["transcriber"] = Raw(200, {"text": line["text"], "segments": [line]})
    caller, key = serve(write_clip("clip.mp4", sound=tone(4, [(1, 2)])))
    assert caller.read("media/transcript", key=key) == {"lines": [], "missing": [[0, 4]]}
    for _ in range(2):
        made = caller.post("media/transcript", json={"key": key, "seconds": 3}).json()
        assert made == {"lines": [line], "missing": []}
    assert caller.read("media/transcript", key=key) == made
    assert len(server.requests) == 1


@pytest.mark.real_model
def test_a_click_proposes_the_box_of_the_object_under_it(serve):
    caller, key = serve(path := write_awkward(Path("clip.mp4"), rotation=90))
    left, top, right, bottom = true = red_box(sample_frames(path, [1.5])[0].pixels)
    click = {"key": key, "seconds": 1.5, "point": [(left + right) / 2, (top + bottom) / 2]}
    found = caller.post("media/propose", json=click, timeout=600).json()
    assert found == {"xyxy": pytest.approx(true, abs=0.03)}
