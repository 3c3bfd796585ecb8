"""Building blocks of synthetic sound, and one-second effects that are easy to tell apart."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from anchor_av.media.sound import SAMPLE_RATE, Samples, audible_spans

Wave = NDArray[np.float64]

# A sound that starts or stops at full level clicks.
CLICK_SECONDS = 0.004


EFFECT_SECONDS = 1


def moments(seconds: float) -> Wave:
    """Return the time of each sample of a sound of this length."""
    return np.arange(round(seconds * SAMPLE_RATE)) / SAMPLE_RATE


def tone(hertz: float, seconds: Wave) -> Wave:
    return np.sin(2 * np.pi * hertz * seconds)


def glide(hertz: Wave) -> Wave:
    """Return a tone that has the given frequency at each sample."""
    return np.sin(2 * np.pi * np.cumsum(hertz) / SAMPLE_RATE)


def struck(seconds: Wave, *partials: tuple[float, float, float]) -> Wave:
    """Return the sum of decaying partials, each given as hertz, level and decay per second."""
    waves = [level * tone(hz, seconds) * np.exp(-decay * seconds) for hz, level, decay in partials]
    return np.asarray(np.sum(waves, axis=0))


def faded(samples: Wave | Samples, in_seconds: float, out_seconds: float) -> Samples:
    """Apply a linear fade in and fade out."""
    seconds = np.arange(len(samples)) / SAMPLE_RATE
    gain = np.minimum(np.minimum(seconds / in_seconds, seconds[::-1] / out_seconds), 1)
    return np.asarray(samples * gain, np.float32)


def trimmed(samples: Samples) -> Samples:
    """Cut the silence before and after a sound, since that is not evidence."""
    if not (spans := audible_spans(samples)):
        return samples[:0]
    return samples[round(spans[0][0] * SAMPLE_RATE) : round(spans[-1][1] * SAMPLE_RATE)]


def effect(name: str) -> Samples:
    """Return one of `EFFECTS`. Its level is not normalised."""
    return faded(_WAVES[name](moments(EFFECT_SECONDS)), CLICK_SECONDS, CLICK_SECONDS)


def _beep(seconds: Wave) -> Wave:
    return tone(1000, seconds)


def _bell(seconds: Wave) -> Wave:
    # Overtones that are no multiples of the lowest note are what sounds like metal.
    return struck(seconds, (660, 1, 2.5), (663, 0.4, 2.5), (1822, 0.7, 4), (3564, 0.4, 7))


def _knock(seconds: Wave) -> Wave:
    return struck(seconds % 0.23, (170, 1, 35), (310, 0.7, 50), (740, 0.5, 110), (1500, 0.3, 250))


def _siren(seconds: Wave) -> Wave:
    hertz = 1050 - 400 * np.cos(2 * np.pi * 2 * seconds)
    return glide(hertz) + 0.3 * glide(3 * hertz)


def _buzzer(seconds: Wave) -> Wave:
    return np.asarray(np.sum([tone(110 * n, seconds) / n**0.7 for n in range(1, 40)], axis=0))


def _hiss(seconds: Wave) -> Wave:
    return np.diff(np.random.default_rng(0).uniform(-1, 1, len(seconds) + 1))


def _bird(seconds: Wave) -> Wave:
    chirp = np.minimum(seconds % 0.18 / 0.1, 1)
    return glide(4400 - 1800 * chirp) * np.sqrt(np.abs(np.sin(np.pi * chirp)))


_WAVES: dict[str, Callable[[Wave], Wave]] = {
    "beep": _beep,
    "bell": _bell,
    "knock": _knock,
    "siren": _siren,
    "buzzer": _buzzer,
    "hiss": _hiss,
    "bird": _bird,
}
EFFECTS = tuple(_WAVES)
