"""A question and its recordings as one track, at ART's levels."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

import numpy as np
from scipy.ndimage import minimum_filter1d, uniform_filter1d
from scipy.signal import resample_poly

from anchor_av.building.art.recordings import Recordings
from anchor_av.building.art.stage import Part
from anchor_av.building.waves import CLICK_SECONDS, faded
from anchor_av.media.sound import SAMPLE_RATE, Samples

# Published, though the paper does not say that the level is RMS.
_LEVEL_DBFS = -20
_BACKGROUND_DB = -20
_LONGEST_SOUND_SECONDS = 5
# Ours: the paper gives no lengths for its fades and silences.
_FADE_OUT_SECONDS = 0.25
_BACKGROUND_FADE_SECONDS = 0.5
_BACKGROUND_ALONE_SECONDS = 1.0
_EDGE_SECONDS = 0.3
_AFTER_QUESTION_SECONDS = 1.0
_GAP_SECONDS = (0.7, 0.9)
# Leaves room for a background's peaks.
_HIGHEST_PEAK = 0.9
_LIMITER_PASSES = 3
# Odd, so that the window is centred on the peak: 10 ms.
_LIMITER_SAMPLES = 161
# Pitch goes with speed, as on a tape.
_SLOW, _FAST = 5, 7


@dataclass(frozen=True)
class Placed:
    """Samples, and the index of the first in the track."""

    start: int
    samples: Samples

    @property
    def end(self) -> int:
        return self.start + len(self.samples)

    @property
    def span(self) -> tuple[float, float]:
        return self.start / SAMPLE_RATE, self.end / SAMPLE_RATE


@dataclass(frozen=True)
class Track:
    """`parts` has each recording, and its background if it has one."""

    question: Placed
    parts: list[tuple[Placed, Placed | None]]

    def samples(self) -> Samples:
        layers = [self.question, *(layer for part in self.parts for layer in part if layer)]
        track = np.zeros(max(layer.end for layer in layers) + _count(_EDGE_SECONDS), np.float32)
        for layer in layers:
            track[layer.start : layer.end] += layer.samples
        return track


def lay_out(
    question: str, twin: str, parts: Sequence[Part], recordings: Recordings, chance: Random
) -> Track:
    """The question gets the room of the longer of it and its twin, so both tracks are as long."""
    asked, other = recordings.question(question), recordings.question(twin)
    position = _count(_EDGE_SECONDS) + max(len(asked), len(other))
    track = Track(Placed(position - len(asked), _levelled(asked)), [])
    position += _count(_AFTER_QUESTION_SECONDS)
    for part, samples in zip(parts, _played(parts, recordings), strict=True):
        if part.behind is None:
            front, back = Placed(position, samples), None
        else:
            alone = _count(_BACKGROUND_ALONE_SECONDS)
            behind = _background(recordings.of(part.behind), samples, len(samples) + 2 * alone)
            front, back = Placed(position + alone, samples), Placed(position, behind)
        track.parts.append((front, back))
        position = (back or front).end + _count(chance.uniform(*_GAP_SECONDS))
    return track


def _played(parts: Sequence[Part], recordings: Recordings) -> list[Samples]:
    sources = [recordings.of(part.clip) for part in parts]
    longest = _count(_LONGEST_SOUND_SECONDS)
    # Tunes are cut to what is left of the shortest if sped up, so that length shows no change.
    tune = min(longest, min(map(len, sources)) * _SLOW // _FAST)
    played = []
    for part, samples in zip(parts, sources, strict=True):
        if part.clip.kind != "speech":
            samples = _changed(part, samples, tune if part.clip.kind == "tune" else longest)
            fade = min(_FADE_OUT_SECONDS, len(samples) / SAMPLE_RATE / 4)
            samples = faded(samples, CLICK_SECONDS, fade)
        played.append(_levelled(samples))
    return played


def _changed(part: Part, samples: Samples, count: int) -> Samples:
    if part.change == "played backwards":
        return samples[:count][::-1]
    if part.change:
        up, down = (_SLOW, _FAST) if part.change == "sped up" else (_FAST, _SLOW)
        samples = np.asarray(resample_poly(samples, up, down), np.float32)
    return samples[:count]


def _background(samples: Samples, speech: Samples, count: int) -> Samples:
    room = 1 - float(np.abs(speech).max())
    lowered = _levelled(np.resize(samples, count), _LEVEL_DBFS + _BACKGROUND_DB, room)
    return faded(lowered, _BACKGROUND_FADE_SECONDS, _BACKGROUND_FADE_SECONDS)


def _levelled(samples: Samples, dbfs: float = _LEVEL_DBFS, peak: float = _HIGHEST_PEAK) -> Samples:
    """At this level. Speech often passes `peak` there, so it is turned down around its peaks."""
    # Limiting lowers the level, and making up for that raises the peaks again.
    for _ in range(_LIMITER_PASSES):
        samples = samples * np.float32(10 ** (dbfs / 20) / samples.std())
        if np.abs(samples).max() <= peak:
            break
        gain = minimum_filter1d(peak / np.maximum(np.abs(samples), peak), _LIMITER_SAMPLES)
        samples = np.asarray(samples * uniform_filter1d(gain, _LIMITER_SAMPLES), np.float32)
    return samples


def _count(seconds: float) -> int:
    return round(seconds * SAMPLE_RATE)
