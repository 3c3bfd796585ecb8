"""What a run records as sent must be what the model got."""

import json
from pathlib import Path

import numpy as np
import pytest

import anchor_av
from anchor_av import Settings
from anchor_av.core.requests import Picture, Request
from anchor_av.media.pictures import encode_jpeg
from anchor_av.media.sound import SAMPLE_RATE
from anchor_av.models.base import CallError, TokenRates
from anchor_av.models.registry import describe_model, open_model
from anchor_av.running.audio import cut_at_pauses
from support.clips import numbered, tone, write_clip
from support.gemini_service import GeminiService
from support.runs import item, reply, rows, write_items
from support.server import Raw, completion

OMNI = '[models."openai/m"]\ninputs = ["text", "image", "audio", "video"]\nvideo_sound = true'


def counted(server, count, frames=0, words=1, size=(512, 288), **config):
    server.models["m"] = completion("B", usage={"prompt_tokens": count, "completion_tokens": 1})
    parts = ("Frame at 12.5s:", Picture(encode_jpeg(numbered(0, size)), 0)) * frames
    return open_model("openai/m", {}, **config).generate(Request((*parts, "word " * words)))


@pytest.mark.parametrize(
    "case",
    [
        {"count": 2050, "frames": 32},
        {"count": 4096, "frames": 24},
        {"count": 1900, "frames": 32},
        {"count": 300, "frames": 16},
        {"count": 2050, "words": 5000},
        {"count": 7000, "frames": 32, "tokens": TokenRates(picture=729, per_tile=0)},
    ],
)
def test_a_prompt_that_the_server_cut_fails_and_is_billed(server, case):
    with pytest.raises(CallError, match="OLLAMA_CONTEXT_LENGTH") as raised:
        counted(server, **case)
    assert (raised.value.kind, raised.value.usage.prompt) == ("request", case["count"])


@pytest.mark.parametrize(
    "case",
    [
        # SmolVLM's 64 tokens a picture, Qwen3-VL's 144 and Gemma's 256, each with its label.
        {"count": 32 * 74, "frames": 32},
        {"count": 32 * 154, "frames": 32},
        {"count": 32 * 266, "frames": 32, "size": (1280, 720)},
        {"count": 5010, "words": 5000},
        {"count": 0, "frames": 32},
    ],
)
def test_a_model_that_is_sparing_with_tokens_is_not_taken_for_one_that_cuts(server, case):
    assert counted(server, **case).text == "B"


def test_a_compatible_server_gets_pictures_which_it_cannot_thin(server):
    write_clip("clip.mp4", seconds=4, sound=tone(4))
    Path("anchor.toml").write_text(OMNI)
    server.models["m"] = reply()
    anchor_av.run(write_items(item()), "openai/m", "run", settings=Settings(fps=6))
    (sent,), (row,) = server.requests, rows()
    assert len(sent.pictures) == len(row["shown"]["frame_seconds"]) == 24
    assert (set(sent.body), sent.sound is None) == ({"model", "messages"}, False)


def test_a_video_that_vllm_is_not_started_for_stops_the_model_with_the_fix(server, clip):
    Path("anchor.toml").write_text(OMNI)
    said = "Per-request mm_processor_kwargs are disabled by default. Use --trust-request-mm-kwargs"
    server.models["m"] = Raw(400, {"error": {"message": said}})
    write_items(item("a"), item("b"))
    anchor_av.run(
        "items.jsonl", "openai/m", "run", settings=Settings(video="native"), concurrency=1
    )
    assert [sent.parts[0]["type"] for sent in server.requests] == ["video_url"]
    assert all("--video frames" in json.dumps(row) for row in rows())


@pytest.mark.parametrize(
    ("name", "boxes"),
    [
        ("openai/Qwen/Qwen2.5-VL-7B-Instruct", "xyxy-pixels"),
        ("openai/qwen2.5vl:7b", "xyxy-pixels"),
        ("openai/google/gemini-3.5-flash", "yxyx-1000"),
        ("openai/Qwen/Qwen3-VL-8B-Instruct", "xyxy-1000"),
    ],
)
def test_boxes_follow_the_model_whoever_serves_it(server, name, boxes):
    assert describe_model(name, {}).config.boxes == boxes
    assert describe_model(name, {}, boxes="xyxy-1").config.boxes == "xyxy-1"


@pytest.mark.parametrize(("name", "ignores"), [("3.6-flash", True), ("3.5-flash", False)])
def test_a_temperature_that_the_model_ignores_is_reported_as_ignored(clip, anchor, name, ignores):
    with GeminiService(reply()):
        options = ("-m", f"gemini/gemini-{name}", "--temperature", "0", "-o", "run")
        done = anchor("run", write_items(item()), *options)
    table = anchor_av.report("run", format="json").tables["setup"]
    assert ("ignores temperature" in str(table.rows)) == ignores
    assert ("ignores temperature" in done.err) == ignores


def test_a_transcriber_without_times_is_timed_by_the_pauses(server):
    def transcribe(request):
        if b"verbose_json" in request.raw or b"timestamp_granularities" in request.raw:
            return Raw(400, {"error": {"message": "verbose_json is not compatible with it."}})
        return Raw(200, {"text": f"{round(len(request.sound) / SAMPLE_RATE)} s of words"})

    write_clip("clip.mp4", seconds=8, sound=tone(8, [(1, 2), (4, 7)]))
    Path("anchor.toml").write_text('[models."openai/gpt-transcribe"]\nlanguage = "de"')
    server.models |= {"m": reply(), "transcriber": transcribe}
    settings = Settings(transcriber="openai/gpt-transcribe")
    assert anchor_av.run(write_items(item()), "openai/m", "run", settings=settings).complete
    lines = rows()[0]["shown"]["transcript"]
    assert [line["text"] for line in lines] == ["1 s of words", "3 s of words"]
    times = [line[edge] for line in lines for edge in ("start", "end")]
    assert times == pytest.approx([1, 2, 4, 7], abs=0.15)
    assert b'name="languages[]"\r\n\r\nde' in server.to("transcriber")[0].raw


def test_sound_without_pauses_is_cut_where_it_is_quietest_and_nothing_is_lost():
    samples = tone(20)
    for second in (5, 12):
        samples[second * SAMPLE_RATE : round((second + 0.2) * SAMPLE_RATE)] *= 0.3
    edges = np.array(cut_at_pauses(samples)) / SAMPLE_RATE
    assert edges.ravel() == pytest.approx([0, 5.1, 5.1, 12.1, 12.1, 20], abs=0.1)
    assert (edges[1:, 0] == edges[:-1, 1]).all()
