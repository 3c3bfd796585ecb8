"""Synthesised sounds that are hard to mistake for each other. Each lasts one second."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from anchor_av.building.probes.scene import FPS
from anchor_av.media.sound import SAMPLE_RATE, Samples

_Wave = NDArray[np.float64]

EFFECT_FRAMES = FPS
# A sound that starts or stops at full level clicks.
_FADE_SECONDS = 0.004


def effect(name: str) -> Samples:
    """One of `EFFECTS`, at any level."""
    seconds = np.arange(EFFECT_FRAMES * SAMPLE_RATE // FPS) / SAMPLE_RATE
    fade = np.minimum(np.minimum(seconds, seconds[::-1]) / _FADE_SECONDS, 1)
    return np.asarray(_WAVES[name](seconds) * fade, np.float32)


def _tone(hertz: float, seconds: _Wave) -> _Wave:
    return np.sin(2 * np.pi * hertz * seconds)


def _glide(hertz: _Wave) -> _Wave:
    return np.sin(2 * np.pi * np.cumsum(hertz) / SAMPLE_RATE)


def _struck(seconds: _Wave, *partials: tuple[float, float, float]) -> _Wave:
    """Partials that die away, each given as hertz, strength and decay per second."""
    waves = [level * _tone(hz, seconds) * np.exp(-decay * seconds) for hz, level, decay in partials]
    return np.asarray(np.sum(waves, axis=0))


def _beep(seconds: _Wave) -> _Wave:
    return _tone(1000, seconds)


def _bell(seconds: _Wave) -> _Wave:
    # Overtones that are no multiples of the lowest note are what sounds like metal.
    return _struck(seconds, (660, 1, 2.5), (663, 0.4, 2.5), (1822, 0.7, 4), (3564, 0.4, 7))


def _knock(seconds: _Wave) -> _Wave:
    return _struck(seconds % 0.23, (170, 1, 35), (310, 0.7, 50), (740, 0.5, 110), (1500, 0.3, 250))


def _siren(seconds: _Wave) -> _Wave:
    hertz = 1050 - 400 * np.cos(2 * np.pi * 2 * seconds)
    return _glide(hertz) + 0.3 * _glide(3 * hertz)


def _buzzer(seconds: _Wave) -> _Wave:
    return np.asarray(np.sum([_tone(110 * n, seconds) / n**0.7 for n in range(1, 40)], axis=0))


def _hiss(seconds: _Wave) -> _Wave:
    return np.diff(np.random.default_rng(0).uniform(-1, 1, len(seconds) + 1))


def _bird(seconds: _Wave) -> _Wave:
    chirp = np.minimum(seconds % 0.18 / 0.1, 1)
    return _glide(4400 - 1800 * chirp) * np.sqrt(np.abs(np.sin(np.pi * chirp)))


_WAVES: dict[str, Callable[[_Wave], _Wave]] = {
    "beep": _beep,
    "bell": _bell,
    "knock": _knock,
    "siren": _siren,
    "buzzer": _buzzer,
    "hiss": _hiss,
    "bird": _bird,
}
EFFECTS = tuple(_WAVES)
