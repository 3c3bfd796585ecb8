"""The samples of a bank's clips. Each is decoded or spoken once, and then kept in the cache."""

from collections.abc import Callable
from functools import cache, partial
from importlib import metadata
from pathlib import Path

import numpy as np
from scipy.signal import resample_poly

from anchor_av.building.art import espeak
from anchor_av.building.art.bank import ENGLISH, Clip
from anchor_av.building.art.sounds import BUILT_IN
from anchor_av.building.art.speakers import ASKER
from anchor_av.building.voices import piper_voice
from anchor_av.building.waves import trimmed
from anchor_av.core.errors import SetupError
from anchor_av.extras import missing_extra
from anchor_av.media.probe import probe
from anchor_av.media.shelf import Shelf
from anchor_av.media.sound import SAMPLE_RATE, Samples, read_sound
from anchor_av.media.workers import guarded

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
        self._shelf = Shelf("recordings", _MEMORY_BYTES)
        self._voice = cache(piper_voice)
        self._built_in = cache(lambda name: np.asarray(BUILT_IN[name](), np.float32))

    def question(self, text: str) -> Samples:
        return self.of(Clip("speech", ASKER, text=text, language=ENGLISH))

    def of(self, clip: Clip) -> Samples:
        """At any level, without the silence around it. A silent file gives no samples."""
        if clip.path is not None:
            return self._kept(clip.source, partial(_read, clip.path))
        if clip.kind != "speech":
            return self._built_in(clip.source)
        samples = self._kept(f"{clip.source} {clip.text}", partial(self._speak, clip))
        if not len(samples):
            raise SetupError(f'{clip.source} makes no sound for "{clip.text}". Reword it.')
        return samples

    def _speak(self, clip: Clip) -> Samples:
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
    """Trimmed by its own peak, so that a quiet file loses no more than a loud one."""
    peak = np.abs(samples).max(initial=0)
    return trimmed(samples / peak) if peak > _FAINTEST_PEAK else samples[:0]
