"""Control masks: as large as the cited ones, clear of them, and as lively as can be found.

A model may balk at any grey patch or any gap in the sound. Only the difference from a control shows
that it was the cited evidence that mattered.
"""

import random
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from anchor_av.core import spans
from anchor_av.core.results import Shown
from anchor_av.core.spans import Span
from anchor_av.media.pictures import Pixels
from anchor_av.scoring.audit.footprints import Patches

T = TypeVar("T")
Motion = NDArray[np.float32]
# Rows of x1, y1, x2, y2.
Corners = NDArray[np.float64]

_CANDIDATES = 120
# Both masks are padded when they are applied, and must still not meet.
_SOUND_MARGIN = 0.06


def motion_of(frames: Sequence[Pixels]) -> Motion:
    """For each frame and pixel, how much it differs from the frames on either side."""
    stack = np.array(frames, dtype=np.float32)
    change = np.abs(np.diff(stack, axis=0)).mean(axis=3)
    motion = np.zeros(stack.shape[:3], dtype=np.float32)
    motion[:-1] += change
    motion[1:] += change
    return motion


def visual_controls(
    cited: Patches, motion: Motion, count: int, chance: random.Random
) -> list[Patches]:
    """The cited patches moved as one, in time, in place or in both. Empty if none fits."""
    free = [frame for frame in range(len(motion)) if frame not in cited]
    own = [np.array(boxes, float) for boxes in cited.values()]
    corners = np.concatenate(own)
    # A candidate is the frames that the patches go to, and how far they move within a frame.
    candidates: list[tuple[list[int], Corners]] = []
    for attempt in range(_CANDIDATES):
        shift = _shift(corners, chance)
        if attempt % 2 and len(free) >= len(cited):
            first = chance.randrange(len(free))
            candidates.append(([*free[first:], *free[:first]][: len(cited)], shift))
        elif not any(_overlap(boxes, boxes + shift) for boxes in own):
            candidates.append((list(cited), shift))
    # With running sums, the motion in a box of any size takes four look-ups.
    sums = np.pad(motion.cumsum(axis=1, dtype=float).cumsum(axis=2), ((0, 0), (1, 0), (1, 0)))
    size = np.tile(motion.shape[:0:-1], 2)

    def liveliness(frames: list[int], shift: Corners) -> float:
        at = np.repeat(frames, [len(boxes) for boxes in own])
        edges = ((corners + shift) * size).round(6)
        x1, y1 = np.floor(edges[:, :2]).astype(int).T
        x2, y2 = np.ceil(edges[:, 2:]).astype(int).T
        return float(
            (sums[at, y2, x2] - sums[at, y1, x2] - sums[at, y2, x1] + sums[at, y1, x1]).sum()
        )

    # To the nearest tenth, or one place would win every time and the controls would be copies.
    target = liveliness(list(cited), np.zeros(4)) + 1
    best = _best(candidates, lambda c: (round(abs((liveliness(*c) + 1) / target - 1), 1),), count)
    return [
        {
            frame: tuple(map(tuple, (boxes + shift).tolist()))
            for frame, boxes in zip(frames, own, strict=True)
        }
        for frames, shift in best
    ]


def sound_controls(
    cited: Sequence[Span], shown: Shown, count: int, chance: random.Random
) -> list[tuple[Span, ...]]:
    """As many seconds elsewhere, matched first in speech and then in sound. Empty if none fits."""
    free = spans.without([shown.window], spans.pad(cited, _SOUND_MARGIN))
    if spans.length(free) < spans.length(cited):
        return []
    candidates = []
    for _ in range(_CANDIDATES):
        taken: list[Span] = []
        for start, end in cited:
            left = spans.without(free, taken)
            taken += _stretch(left, chance.uniform(0, spans.length(left)), end - start)
        candidates.append(tuple(spans.merge(taken)))
    kinds = ([(line.start, line.end) for line in shown.transcript], shown.audible)

    def mismatch(control: Sequence[Span]) -> tuple[float, ...]:
        amounts = (
            [spans.length(spans.intersect(s, kind)) for s in (cited, control)] for kind in kinds
        )
        return tuple(round(abs(wanted - found), 1) for wanted, found in amounts)

    return _best(candidates, mismatch, count)


def _shift(corners: Corners, chance: random.Random) -> Corners:
    """A random move that keeps all the boxes in the frame."""
    lows, highs = -corners[:, :2].min(axis=0), 1 - corners[:, 2:].max(axis=0)
    # A large box clears its own place only at the very edge, which chance alone would never hit.
    dx, dy = (
        float(np.clip(chance.uniform(low - (high - low) / 8, high + (high - low) / 8), low, high))
        for low, high in zip(lows, highs, strict=True)
    )
    return np.array([dx, dy, dx, dy])


def _overlap(these: Corners, those: Corners) -> bool:
    starts = np.maximum(these[:, None, :2], those[:, :2])
    return bool((np.minimum(these[:, None, 2:], those[:, 2:]) > starts).all(axis=2).any())


def _stretch(free: Sequence[Span], skip: float, length: float) -> list[Span]:
    """`length` seconds of the free time, from `skip` seconds into it, wrapping round."""
    taken = []
    for start, end in (*free, *free):
        first = min(start + skip, end)
        last = min(first + length, end)
        skip, length = skip - (first - start), length - (last - first)
        taken.append((first, last))
    return spans.merge(span for span in taken if span[1] - span[0] > 1e-6)


def _best(
    candidates: list[T],
    mismatch: Callable[[T], tuple[float, ...]],
    count: int,
) -> list[T]:
    """The candidates come in random order, so chance decides among those that match equally."""
    ranked = sorted(candidates, key=mismatch)
    return [ranked[index % len(ranked)] for index in range(count)] if ranked else []
