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
from anchor_av.core.geometry import box_iou
from anchor_av.core.results import Shown
from anchor_av.core.spans import Span
from anchor_av.media.painting import box_slices
from anchor_av.media.pictures import Pixels
from anchor_av.scoring.audit.footprints import Patches

T = TypeVar("T")
Motion = NDArray[np.float32]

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
    candidates = []
    for attempt in range(_CANDIDATES):
        moved = _translated(cited, chance)
        if attempt % 2 and len(free) >= len(cited):
            first = chance.randrange(len(free))
            frames = (*free[first:], *free[:first])
            candidates.append(dict(zip(frames, moved.values(), strict=False)))
        elif not any(box_iou(a, b) for f in cited for a in cited[f] for b in moved[f]):
            candidates.append(moved)

    def liveliness(patches: Patches) -> float:
        return sum(
            float(motion[frame][box_slices(box, motion.shape[1:])].sum())
            for frame, boxes in patches.items()
            for box in boxes
        )

    # To the nearest tenth, or one place would win every time and the controls would be copies.
    target = liveliness(cited) + 1
    return _best(
        candidates, lambda patches: (round(abs((liveliness(patches) + 1) / target - 1), 1),), count
    )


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


def _translated(patches: Patches, chance: random.Random) -> Patches:
    corners = np.array([box for boxes in patches.values() for box in boxes])
    lows, highs = -corners[:, :2].min(axis=0), 1 - corners[:, 2:].max(axis=0)
    # A large box clears its own place only at the very edge, which chance alone would never hit.
    dx, dy = (
        float(np.clip(chance.uniform(low - (high - low) / 8, high + (high - low) / 8), low, high))
        for low, high in zip(lows, highs, strict=True)
    )
    return {
        frame: tuple((x1 + dx, y1 + dy, x2 + dx, y2 + dy) for x1, y1, x2, y2 in boxes)
        for frame, boxes in patches.items()
    }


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
