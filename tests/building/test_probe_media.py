"""Decoded pixels and samples, against the items and the plans behind them."""

import tracemalloc
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from scipy.signal import welch

from anchor_av import load
from anchor_av.benchmarks.registry import read_dataset
from anchor_av.building.probes.generate import ProbeSpec, pictures, synth_probe
from anchor_av.building.probes.scene import Mixer, SoundEvent
from anchor_av.building.probes.tasks import TASKS
from anchor_av.building.sounds import EFFECTS, effect
from anchor_av.core.denials import denies_sound
from anchor_av.core.errors import SetupError
from anchor_av.core.requests import Request
from anchor_av.core.requests import Sound as Recording
from anchor_av.formats.dataset import check_media
from anchor_av.media.frames import sample_frames
from anchor_av.media.probe import MediaInfo, probe
from anchor_av.media.sound import SAMPLE_RATE, encode_wav, read_sound
from anchor_av.models.base import ModelConfig
from anchor_av.scoring.grounding import quote_match
from support.clips import tone


def spectrum(samples):
    amplitudes = np.sqrt(welch(samples, nperseg=1024)[1])
    return amplitudes / np.linalg.norm(amplitudes)


def test_the_files_pass_the_media_check(one_of_each):
    dataset = check_media(read_dataset(Path(one_of_each["colour"].media).with_name("items.jsonl")))
    assert dataset.problems == ()
    assert list(dataset.items) == list(one_of_each.values())
    for item in dataset.items:
        assert probe(Path(item.media)) == MediaInfo("video", 6.5, (512, 384), has_sound=True)


@pytest.mark.parametrize("task", TASKS)
def test_boxes_and_spans_are_where_the_pixels_and_samples_are(one_of_each, senses, task):
    item = one_of_each[task]
    cues = {step.cue for step in item.reference}
    assert cues == {"joint": {"visual", "audio"}}.get(
        item.tags["modality"], {item.tags["modality"]}
    )
    senses.check_boxes(item)
    senses.check_sound_spans(item)


@pytest.mark.parametrize("task", TASKS)
def test_the_clip_holds_what_was_planned_and_nothing_else(one_of_each, senses, task):
    """This is what lets a proof about plans stand for the files."""
    media, scene = one_of_each[task].media, ProbeSpec(task, 3, 0, 6.5).plan().scene
    frames = sample_frames(media, [shot.frames[5] / 10 for shot in scene.shots])
    for shot, frame in zip(scene.shots, frames, strict=True):
        seen = sorted(name for name, _ in senses.shapes_in(frame.pixels))
        assert seen == sorted(str(actor.look) for actor in shot.actors)
    known = {name: spectrum(effect(name)) for name in EFFECTS} | {"voice": spectrum(senses.hum(""))}
    samples = read_sound(media, 0, 6.5)
    for sound in scene.sounds:
        slot = samples[sound.frames.start * 1600 : sound.frames.stop * 1600]
        heard = max(known, key=lambda name: known[name] @ spectrum(slot))
        assert heard == ("voice" if sound.spoken else sound.text)
        slot[:] = 0
    # AAC smears the start of a sound a little way back.
    assert samples.std() < 0.002


def test_the_effects_differ_plainly_and_are_equally_loud():
    made = {
        name: Mixer(None).samples(SoundEvent(range(14), name, spoken=False)) for name in EFFECTS
    }
    for first, second in combinations(made.values(), 2):
        assert spectrum(first) @ spectrum(second) < 0.8
        assert first.std() == pytest.approx(second.std(), rel=0.001)
    assert not any(denies_sound(f"A {name} is heard.") for name in EFFECTS)


def test_a_sentence_is_spoken_once_and_loses_its_silence():
    said = []
    mixer = Mixer(lambda text: said.append(text) or tone(2, [(0.5, 1.25)]))
    lengths = [
        len(mixer.samples(SoundEvent(range(n, n + 14), "Hello.", spoken=True))) for n in (0, 20)
    ]
    assert lengths == [0.75 * SAMPLE_RATE] * 2
    assert said == ["Hello."]


@pytest.mark.parametrize(
    ("speech", "message"),
    [(tone(2), "takes 2 s .* room for 1.4 s"), (tone(1, []), "made no sound")],
)
def test_speech_that_would_make_a_span_wrong_is_refused(speech, message):
    with pytest.raises(SetupError, match=message):
        Mixer(lambda _: speech).samples(SoundEvent(range(14), "Hello.", spoken=True))


def test_an_hour_is_never_held_in_memory():
    scene, mixer = ProbeSpec("sound", 0, 0, 3600).plan().scene, Mixer(None)
    tracemalloc.start()
    try:
        next(pictures(scene))
        samples = sum(len(piece) for piece in mixer.track(scene))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert samples == 3600 * SAMPLE_RATE
    assert peak < 20_000_000


@pytest.mark.real_model
def test_whisper_recovers_the_quotes(tmp_path):
    from anchor_av.models.local.whisper import LocalTranscriber

    spoken = [name for name, task in TASKS.items() if task.spoken]
    items = load(synth_probe(tmp_path, len(spoken), tasks=spoken, seconds=6))
    steps = [(item, step) for item in items for step in item.reference if step.quote]
    # Only the cited spans, each at the start of two seconds, so that one pass hears them all.
    parts = [read_sound(item.media, *step.spans[0]) for item, step in steps]
    wav = encode_wav(np.concatenate([np.pad(x, (0, 2 * SAMPLE_RATE - len(x))) for x in parts]))
    whisper = LocalTranscriber("whisper", ModelConfig(model="hf/openai/whisper-base"))
    heard = whisper.generate(Request((Recording(wav),))).text
    assert len(steps) == 5
    assert quote_match(" ".join(step.quote for _, step in steps), heard) == 1
