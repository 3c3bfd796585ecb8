"""Which moments of a clip are shown, and in which parts."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import TypeVar

from anchor_av.core.results import Setup
from anchor_av.core.spans import Span

T = TypeVar("T")

# One or two frames cannot show that anything happened, however short the clip.
_FEWEST_FRAMES = 4
_SHORTEST_CHUNK_SECONDS = 1.0
# Keeps 0.1 + 0.2 seconds at 10 a second from asking for a fourth frame.
_ROUNDING = 1e-6


def frames_wanted(window: Span, fps: float) -> int:
    start, end = window
    return max(_FEWEST_FRAMES, math.ceil((end - start) * fps - _ROUNDING)) if end > start else 1


def frame_count(window: Span, setup: Setup) -> int:
    count = min(frames_wanted(window, setup.fps), setup.max_frames)
    if setup.max_fps:
        count = min(count, max(1, math.ceil((window[1] - window[0]) * setup.max_fps - _ROUNDING)))
    return count


def frames_last(window: Span, setup: Setup) -> float:
    """The seconds that the frames span: more than the window, if the model takes them no faster."""
    return max(window[1] - window[0], frame_count(window, setup) / (setup.max_fps or math.inf))


def frame_moments(window: Span, setup: Setup) -> list[float]:
    """The middles of equal parts of the window, so that none lies on its edge.

    For a video they are the starts, since that is when a model takes each of its frames to be.
    """
    count, seconds = frame_count(window, setup), frames_last(window, setup)
    into = 0 if setup.as_video else 0.5
    return [window[0] + (index + into) * seconds / count for index in range(count)]


def is_chunked(window: Span, setup: Setup) -> bool:
    seconds = window[1] - window[0]
    early = setup.chunk_from is not None and seconds > 0 and seconds >= setup.chunk_from
    return early or seconds > (setup.chunk_seconds or math.inf) + _ROUNDING


def chunk_windows(window: Span, setup: Setup) -> list[Span]:
    """Back-to-back parts from the start of the window; the last is shorter."""
    start, end = window
    if setup.chunk_seconds is None:
        return [window]
    count = max(1, math.ceil((end - start - _ROUNDING) / setup.chunk_seconds))
    edges = [start + index * setup.chunk_seconds for index in range(count)] + [end]
    if count > 1 and end - edges[-2] < _SHORTEST_CHUNK_SECONDS:
        edges[-2] = (edges[-3] + end) / 2
    return list(pairwise(edges))


def spread(values: Sequence[T], count: int) -> list[T]:
    """At most `count` of the values, evenly spaced."""
    if len(values) <= count:
        return list(values)
    return [values[int((index + 0.5) * len(values) / count)] for index in range(count)]
