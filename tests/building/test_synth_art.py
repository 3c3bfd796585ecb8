"""`anchor synth art` as a user calls it."""

import gc
import hashlib
import tracemalloc
from collections import Counter
from importlib import metadata
from pathlib import Path

import numpy as np
import pytest

from anchor_av import DataError, SetupError, load, synth_art
from anchor_av.benchmarks.art.synth import espeak, generate
from anchor_av.benchmarks.art.tasks import TASKS
from anchor_av.core.requests import Request, Sound
from anchor_av.media.sound import SAMPLE_RATE, decode_wav, encode_wav
from anchor_av.models.base import ModelConfig
from anchor_av.scoring.grounding import quote_match
from support.art_voices import hum


@pytest.fixture
def said(isolated, monkeypatch):
    return hum(monkeypatch)


def contents(folder):
    return {p.name: hashlib.sha256(p.read_bytes()).digest() for p in Path(folder).iterdir()}


def test_the_plain_command_gives_nine_tasks_that_check_and_run(said, anchor, server):
    made = anchor("synth", "art", "-o", "my art", "-n", 18, "--seed", 0)
    assert made.status == 0
    assert "anchor run 'my art/items.jsonl' -m MODEL" in made.err
    items = load("my art/items.jsonl")
    pairs = Counter((item.tags["task"], item.answer) for item in items)
    assert pairs == {(task, answer): 1 for task in TASKS for answer in ("Yes", "No")}
    assert "Problems: 0. Warnings: 0" in anchor("check", "my art/items.jsonl").out

    Path("anchor.toml").write_text('[models.m]\nmodel = "openai/m"\ninputs = ["text", "audio"]\n')
    asked = []
    server.models["m"] = lambda request: asked.append(request.text) or "Yes"
    run = anchor("run", "my art/items.jsonl", "-m", "m", "-o", "run")
    assert run.status == 0
    assert len(asked) == 5 * 18
    assert not any(item.question in text for item in items for text in asked)
    assert all(task in run.out for task in TASKS)


def test_the_count_is_spread_over_the_tasks_that_are_named(said):
    items = load(synth_art("out", 7, tasks=["sr", "Audio Arithmetics", "SR"]))
    assert [item.tags["task"] for item in items] == ["AA", "SR"] * 3 + ["AA"]


def test_a_seed_gives_the_same_bytes_whatever_the_cache_holds(said, monkeypatch):
    synth_art("first", 9, seed=4)
    synth_art("warm", 9, seed=4)
    assert len(said) == len(set(said))
    monkeypatch.setenv("ANCHOR_CACHE", "another")
    synth_art("cold", 9, seed=4)
    assert len(said) == 2 * len(set(said))
    assert contents("first") == contents("warm") == contents("cold")
    synth_art("other", 9, seed=5)
    assert not {*contents("other").values()} & {*contents("first").values()}


def test_a_stopped_run_goes_on_and_a_larger_count_adds(said, monkeypatch):
    written = []

    def encode(samples):
        written.append(len(samples))
        if len(written) == 6:
            raise KeyboardInterrupt
        return encode_wav(samples)

    monkeypatch.setattr(generate, "encode_wav", encode)
    with pytest.raises(KeyboardInterrupt):
        synth_art("out", 9)
    kept = load("out/items.jsonl")
    assert len(kept) == len(contents("out")) - 1 == 5
    Path(kept[1].media).unlink()
    synth_art("out", 12)
    assert len(written) == 6 + 1 + 7
    synth_art("fresh", 12)
    assert contents("out") == contents("fresh")


@pytest.mark.parametrize("change", [{"seed": 1}, {"count": 1}, {"tasks": ["AA"]}])
def test_other_items_in_the_folder_are_never_lost(said, change):
    synth_art("out", 2, tasks=["SR"])
    before = contents("out")
    with pytest.raises(DataError, match="would be lost"):
        synth_art("out", **{"count": 4, "tasks": ["SR"]} | change)
    assert contents("out") == before


def test_memory_is_flat_in_the_count(said):
    def peak(count):
        gc.collect()
        tracemalloc.start()
        try:
            synth_art(str(count), count, tasks=["SR"])
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    # The first fills the cache.
    synth_art("warm", 132, tasks=["SR"])
    few = peak(12)
    assert peak(132) - few < 120 * 2000


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"count": 0}, "at least 1"),
        ({"count": 10**9}, "at most 900,000"),
        ({"tasks": ["AA", "speech"]}, "no task `speech`. Choose from: AA, ATD, "),
    ],
)
def test_a_bad_argument_writes_nothing(arguments, message):
    with pytest.raises(SetupError, match=message):
        synth_art("out", **{"count": 1} | arguments)
    assert not Path("out").exists()


def test_without_piper_the_extra_is_named(monkeypatch):
    def version(name):
        raise metadata.PackageNotFoundError(name)

    monkeypatch.setattr(metadata, "version", version)
    with pytest.raises(SetupError, match="needs the `build` extra"):
        synth_art("out", 1)
    assert not Path("out").exists()


def test_espeak_repeats_itself_and_follows_the_language():
    first, again, other = (espeak.say("Ein Junge.", voice) for voice in ("de+m1", "de+m1", "es+m1"))
    assert first == again != other
    assert 0.4 < len(first) / 2 / espeak.SAMPLE_RATE < 2
    with pytest.raises(SetupError, match=r"no such voice.*leave out the task CRLI"):
        espeak.say("Hallo.", "nonesuch")


@pytest.mark.real_model
def test_whisper_recovers_spoken_questions_from_their_spans():
    from anchor_av.models.local.whisper import LocalTranscriber

    items = load(synth_art("out", 2, tasks=["ATD", "SR"]))
    parts = []
    for item in items:
        start, end = (round(seconds * SAMPLE_RATE) for seconds in item.reference[0].spans[0])
        parts.append(np.pad(decode_wav(Path(item.media).read_bytes())[start:end], 4000))
    whisper = LocalTranscriber("whisper", ModelConfig(model="hf/openai/whisper-base"))
    heard = whisper.generate(Request((Sound(encode_wav(np.concatenate(parts))),))).text
    assert quote_match(" ".join(item.question for item in items), heard) > 0.95
