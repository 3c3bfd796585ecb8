"""Give the samples of a bank's clips, and synthesise the built-in sounds and voices."""

from collections.abc import Callable
from functools import cache, partial
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.signal import butter, resample_poly, sosfilt

from anchor_av.benchmarks.art.synth import espeak
from anchor_av.benchmarks.art.synth.bank import ENGLISH, Recording
from anchor_av.building.sounds import (
    CLICK_SECONDS,
    EFFECT_SECONDS,
    Wave,
    effect,
    faded,
    glide,
    moments,
    struck,
    tone,
    trimmed,
)
from anchor_av.building.voices import LJSPEECH, piper_voice
from anchor_av.core.errors import SetupError
from anchor_av.extras import missing_extra
from anchor_av.media.decode_cache import DecodeCache
from anchor_av.media.probe import probe
from anchor_av.media.sound import SAMPLE_RATE, Samples, read_sound
from anchor_av.media.workers import guarded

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
    # Plucked, so that it is plain when the tune runs backwards.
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


class Speaker(NamedTuple):
    """`voice` is Piper's name for it, or for another language eSpeak NG's."""

    voice: str
    name: str
    gender: str = ""
    accent: str = ""


# Says every question, and nothing else.
ASKER = LJSPEECH

# Only languages and variants that Whisper recognises: see benchmarks/art_speech.py.
_LANGUAGES = {"German": "de", "Polish": "pl", "Spanish": "es"}
_VARIANTS = ("m1", "m3")

# By language.
SPEAKERS = {
    ENGLISH: (
        Speaker("en_US-john-medium", "piper john", "man", "American"),
        Speaker("en_US-norman-medium", "piper norman", "man", "American"),
        Speaker("en_US-kristin-medium", "piper kristin", "woman", "American"),
        Speaker("en_GB-cori-high", "piper cori", "woman", "British"),
    ),
    **{
        language: tuple(Speaker(f"{code}+{variant}", f"espeak {variant}") for variant in _VARIANTS)
        for language, code in _LANGUAGES.items()
    },
}


# No more of a file is read.
LONGEST_SECONDS = 30

_MEMORY_BYTES = 32 * 2**20
# Raise this when our own code would give other samples.
_FORMAT = 1
# Below this peak a file holds only dither or rounding.
_FAINTEST_PEAK = 0.001


class Recordings:
    """Voices are loaded when first needed, so a second run on a warm cache loads none."""

    def __init__(self) -> None:
        try:
            self._maker = f"{_FORMAT} piper {metadata.version('piper-tts')}"
        except metadata.PackageNotFoundError as error:
            raise missing_extra("Speaking ART's questions", "build") from error
        self._shelf = DecodeCache("recordings", _MEMORY_BYTES)
        self._voice = cache(piper_voice)
        self._built_in = cache(lambda name: np.asarray(BUILT_IN[name](), np.float32))

    def question(self, text: str) -> Samples:
        return self.of(Recording("speech", ASKER, text=text, language=ENGLISH))

    def of(self, clip: Recording) -> Samples:
        """Return at any level, without the silence around it. A silent file gives no samples."""
        if clip.path is not None:
            return self._kept(clip.source, partial(_read, clip.path))
        if clip.kind != "speech":
            return self._built_in(clip.source)
        samples = self._kept(f"{clip.source} {clip.text}", partial(self._speak, clip))
        if not len(samples):
            raise SetupError(f'{clip.source} makes no sound for "{clip.text}". Reword it.')
        return samples

    def _speak(self, clip: Recording) -> Samples:
        if clip.language == ENGLISH:
            return self._voice(clip.source)(clip.text)
        pcm = np.frombuffer(espeak.say(clip.text, clip.source), np.int16)
        return np.asarray(resample_poly(pcm / 2**15, SAMPLE_RATE, espeak.SAMPLE_RATE), np.float32)

    def _kept(self, key: str, make: Callable[[], Samples]) -> Samples:
        kept = self._shelf.fetch(f"{self._maker} {key}", lambda: _tight(make()).tobytes())
        return np.frombuffer(kept, np.float32)


def _read(path: Path) -> Samples:
    samples = guarded(read_sound, path, 0, min(probe(path).duration, LONGEST_SECONDS))
    return samples - samples.mean() if len(samples) else samples


def _tight(samples: Samples) -> Samples:
    """Return trimmed by its own peak, so that a quiet file loses no more than a loud one."""
    peak = np.abs(samples).max(initial=0)
    return trimmed(samples / peak) if peak > _FAINTEST_PEAK else samples[:0]
