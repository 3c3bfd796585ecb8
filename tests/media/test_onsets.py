import numpy as np
import pytest

from anchor_av.media.onsets import sound_events
from support.clips import tone


def noise(seconds, level, seed=0):
    return (level * np.random.default_rng(seed).standard_normal(16000 * seconds)).astype("f4")


@pytest.mark.parametrize("samples", [tone(0), tone(0.001), tone(3, []), noise(3, 1e-4)])
def test_silence_has_no_events(samples):
    assert sound_events(samples) == []


def test_an_event_lasts_from_its_onset_to_silence():
    spans = [(0, 0.4), (1.23, 1.3), (2.5, 4)]
    found = [event[:2] for event in sound_events(tone(4, spans))]
    assert np.array(found) == pytest.approx(np.array(spans), abs=0.011)


@pytest.mark.parametrize("seed", range(10))
def test_onsets_are_found_in_noise_and_the_noise_has_none(seed):
    chance = np.random.default_rng(seed)
    starts = np.arange(1, 20, 4) + chance.uniform(0, 2, 5)
    samples = noise(21, 0.02, seed)
    samples += tone(21, [(start, start + 0.5) for start in starts], chance.uniform(200, 5000))
    assert [event.start for event in sound_events(samples)] == pytest.approx([0, *starts], abs=0.03)


def test_a_new_sound_ends_the_event_before_it():
    events = sound_events(tone(3) + tone(3, [(1.5, 3)], 2000))
    assert [time for e in events for time in e[:2]] == pytest.approx([0, 1.5, 1.5, 3], abs=0.03)
