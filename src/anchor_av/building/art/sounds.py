"""The built-in sounds, tunes and backgrounds, synthesised at any level."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.signal import butter, sosfilt

from anchor_av.building.effects import EFFECT_SECONDS, effect
from anchor_av.building.waves import CLICK_SECONDS, Wave, faded, glide, moments, struck, tone
from anchor_av.media.sound import SAMPLE_RATE, Samples

_BACKGROUND_SECONDS = 12
_BEAT_SECONDS = 0.3
_MIDDLE_C_HERTZ = 261.63
_SEMITONES = dict(zip("gabCDEFGA", (-5, -3, -1, 0, 2, 4, 5, 7, 9), strict=True))
# The openings of traditional tunes. A dash holds a note for another beat.
_TUNES = {
    "twinkle": "CCGGAAG-FFEEDDC-",
    "jacques": "CDECCDECEFG-EFG-",
    "joy": "EEFGGFEDCCDEEDD-",
    "lamb": "EDCDEEE-DDD-EGG-",
    "bridge": "GAGFEFG-DEF-EFG-",
    "farm": "CCCgaag-EEDDC--g",
}


def _horn() -> Wave:
    # Two harsh notes a third apart, as most cars have.
    seconds = moments(EFFECT_SECONDS)
    partials = [
        tone(hertz * n, seconds) * (1 / n + 0.5 * np.exp(-(((hertz * n - 2600) / 700) ** 2)))
        for hertz in (410, 505)
        for n in range(1, 13)
    ]
    return np.asarray(np.sum(partials, axis=0))


def _tune(notes: str) -> Wave:
    """Plucked, so that it is plain when the tune runs backwards."""
    played = []
    for place, note in enumerate(notes):
        if note != "-":
            beats = len(notes[place:]) - len(notes[place + 1 :].lstrip("-"))
            hertz = _MIDDLE_C_HERTZ * 2 ** (_SEMITONES[note] / 12)
            partials = ((hertz * n, 1 / n, 3.0 + 2 * n) for n in range(1, 6))
            wave = struck(moments(beats * _BEAT_SECONDS), *partials)
            played.append(faded(wave, CLICK_SECONDS, CLICK_SECONDS))
    return np.concatenate(played, dtype=np.float64)


def _noise(low_hertz: float, high_hertz: float) -> Wave:
    white = np.random.default_rng(0).uniform(-1, 1, _BACKGROUND_SECONDS * SAMPLE_RATE)
    band = sosfilt(
        butter(2, (low_hertz, high_hertz), "bandpass", fs=SAMPLE_RATE, output="sos"), white
    )
    return np.asarray(band / band.std())


def _rain() -> Wave:
    wash, chance = 0.5 * _noise(700, 6000), np.random.default_rng(1)
    drop = moments(0.02)
    for start in chance.integers(len(wash) - len(drop), size=70 * _BACKGROUND_SECONDS):
        ring = (chance.uniform(1200, 4500), 8 * chance.random() ** 2, 350)
        wash[start : start + len(drop)] += struck(drop, ring)
    return wash


def _wind() -> Wave:
    # A narrow band of noise, which rises in pitch and level with each gust.
    seconds = moments(_BACKGROUND_SECONDS)
    gust = 0.5 + 0.3 * tone(1 / 3, seconds) + 0.2 * tone(3 / 4, seconds)
    howl = _noise(1, 35) * glide(320 + 420 * gust)
    return (howl + 0.4 * _noise(120, 700)) * (0.3 + gust)


def _crickets() -> Wave:
    seconds = moments(_BACKGROUND_SECONDS)
    chirps = [
        level * tone(hertz, seconds) * tone(15, seconds % every) ** 2 * (seconds % every < 4 / 30)
        for hertz, every, level in ((4400, 0.4, 1), (4750, 0.6, 0.4))
    ]
    return np.asarray(np.sum(chirps, axis=0) + 0.01 * _noise(200, 3000))


def _clock() -> Wave:
    seconds = moments(_BACKGROUND_SECONDS)
    tick = struck(seconds % 1, (2300, 1, 70), (3400, 0.6, 110), (5200, 0.4, 200))
    tock = struck((seconds + 0.5) % 1, (1700, 1, 70), (2700, 0.6, 110), (4300, 0.4, 200))
    return tick + tock + 0.015 * _noise(100, 1000)


BUILT_IN: dict[str, Callable[[], Wave | Samples]] = {
    **{name: partial(effect, name) for name in ("beep", "bell", "bird", "knock", "siren")},
    "horn": _horn,
    **{name: partial(_tune, notes) for name, notes in _TUNES.items()},
    "rain": _rain,
    "wind": _wind,
    "crickets": _crickets,
    "clock": _clock,
}
