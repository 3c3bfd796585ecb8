"""Conditions, segments and the clock, for models that are sent a video file."""

from pathlib import Path

import numpy as np
import pytest

import anchor_av
from anchor_av import Settings, SetupError
from anchor_av.media.probe import probe
from anchor_av.media.sound import audible_spans, read_sound
from support.bedrock_service import BedrockService
from support.clips import number_in, tone, write_clip
from support.gemini_service import GeminiService
from support.runs import item, reply, rows, write_items
from support.server import Raw

GEMINI = "gemini/gemini-2.5-flash"
NOVA = "bedrock/us.amazon.nova-pro-v1:0"
HEARD = {"cue": "audio", "spans": [[5, 6]]}
SEEN = {"cue": "visual", "spans": [[6, 8]]}


@pytest.fixture
def gemini():
    """Asks about seconds 4 to 10 of a clip whose frames tell their times."""
    write_clip("clip.mp4", seconds=12, sound=tone(12, [(1, 2), (5, 6), (9, 10)]))
    write_items(item(segment=[4, 10], reference=[SEEN, HEARD]))
    with GeminiService(reply(seen="2s - 4s", box=None, heard="1s - 2s")) as service:

        def ask(condition="full", **settings):
            named = {"conditions": condition, "settings": Settings(**settings)}
            anchor_av.run("items.jsonl", GEMINI, "run", **named)
            return service.requests[-1]

        service.ask = ask
        yield service


def sounds_in(asked):
    """When the video's own track sounds, or None if it has none."""
    path = Path("sent.mp4")
    path.write_bytes(asked.video)
    info = probe(path)
    if info.has_sound:
        spans = audible_spans(read_sound(path, 0, info.duration))
        return [(round(start), round(end)) for start, end in spans]
    return None


def test_the_video_is_the_segment_and_citations_come_back_on_the_file_s_clock(gemini):
    asked = gemini.ask()
    assert [(t, number_in(p)) for t, p in asked.frames_seen] == [(t, 40 + 10 * t) for t in range(6)]
    assert (sounds_in(asked), asked.sound, asked.pictures) == ([(1, 2), (5, 6)], None, [])
    (row,) = rows()
    assert row["shown"]["frame_seconds"] == pytest.approx([4, 5, 6, 7, 8, 9])
    assert (row["shown"]["as_video"], row["shown"]["clock_origin"]) == (True, 4)
    assert (row["scores"]["visual_iou"], row["scores"]["audio_iou"]) == (1, 1)
    assert not Path("run/.scratch").exists()


def test_a_removed_cue_is_gone_from_the_file(gemini):
    silent = gemini.ask("no-audio")
    assert (sounds_in(silent), silent.sound) == (None, None)
    unseen = gemini.ask("audio-only")
    assert (unseen.video, len(unseen.sound)) == (None, 6 * 16_000)
    masked = gemini.ask("evidence-masked")
    assert sounds_in(masked) == [(5, 6)]
    assert [t for t, pixels in masked.frames_seen if np.ptp(pixels) < 30] == [2, 3]


def test_shuffled_frames_and_shifted_sound_reach_the_file(gemini):
    numbers = [number_in(pixels) for _, pixels in gemini.ask("shuffled-frames").frames_seen]
    assert numbers != sorted(numbers) == [40, 50, 60, 70, 80, 90]
    assert sounds_in(gemini.ask("shifted-audio")) == [(2, 3), (4, 5)]


def test_a_later_part_says_where_it_starts(gemini):
    gemini.ask(chunk_seconds=4)
    first, second, last = gemini.requests
    assert [number_in(asked.frames_seen[0][1]) for asked in (first, second)] == [40, 80]
    assert "from 4.0s to 6.0s; its own time counts from zero" in second.text
    assert last.video is None


def test_frames_can_be_sent_in_its_place(gemini):
    asked = gemini.ask(video="frames")
    assert (asked.video, len(asked.pictures), len(asked.sound)) == (None, 12, 6 * 16_000)


def test_a_model_that_is_deaf_to_a_video_s_track_gets_a_transcript_and_no_frame_to_skip(server):
    write_clip("clip.mp4", seconds=2.5, sound=tone(2.5))
    write_items(item())
    lines = [{"start": 0, "end": 1, "text": "apricot"}]
    server.models["transcriber"] = Raw(200, {"text": "", "segments": lines})
    with BedrockService(reply()) as service:
        anchor_av.run("items.jsonl", NOVA, "run", settings=Settings(transcriber="openai/w"))
    (asked,) = service.requests
    assert (sounds_in(asked), "apricot" in asked.text) == (None, True)
    assert {number_in(pixels) for _, pixels in asked.frames_seen} == {0, 10, 20}
    assert rows()[0]["shown"]["frame_seconds"] == pytest.approx([0, 1, 2])


def test_a_model_without_video_is_refused_the_native_route(server, clip):
    with pytest.raises(SetupError, match="does not take video files"):
        anchor_av.run(write_items(item()), "openai/m", "run", settings=Settings(video="native"))
