"""Make the audit's masks: over what a reply cited, and as controls of the same size.

A model may balk at any grey patch or any gap in the sound. Only the difference from a control shows
that it was the cited evidence that mattered.
"""

import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from heapq import nsmallest
from pathlib import Path
from typing import TypeVar

import numpy as np
import scipy
from numpy.typing import NDArray

from anchor_av.core import spans
from anchor_av.core.geometry import WHOLE_FRAME, with_area
from anchor_av.core.items import Xyxy
from anchor_av.core.results import Shown
from anchor_av.core.spans import Span
from anchor_av.media.frames import sample_frames
from anchor_av.media.pictures import Pixels, box_slices
from anchor_av.media.workers import guarded
from anchor_av.scoring.evidence import Citation, Cited

# Where the contents of a cited box have gone in the other frames of its span. A reply gives a box
# for one moment. Whatever has moved since lies in pixels that have changed, so the mask grows by
# each changed area that could be the object. It errs towards masking too much.

# Frames are compared at this size.
SIDE = 160
# A pixel has changed if a channel differs by more than this, which compression alone rarely does.
_CHANGED = 24
_LEVELS = 8
# An area could be the object if it holds this share of the colours that have left the box.
_LIKENESS = 0.1


def escapes(boxes: Iterable[Xyxy], then: Pixels, now: Pixels) -> Iterator[Xyxy]:
    """Yield the areas of the frame `now` that may hold what `boxes` held in the frame `then`.

    They are the changed areas that reach out of a box, or that have the colours which left it.
    """
    changed = np.abs(now.astype(np.int16) - then).max(axis=2) > _CHANGED
    labels, count = scipy.ndimage.label(scipy.ndimage.maximum_filter(changed, 3))
    before, after = _colours(then), _colours(now)
    held = np.bincount(
        (labels[changed] - 1) * _LEVELS**3 + after[changed], minlength=count * _LEVELS**3
    ).reshape(count, _LEVELS**3)
    sizes = np.bincount(labels.ravel())[1:]
    chosen = np.zeros(count, bool)
    for box in boxes:
        inside = box_slices(box, now.shape)
        if not changed[inside].any():
            continue
        was, has = (
            np.bincount(colours[inside][changed[inside]], minlength=_LEVELS**3)
            for colours in (before, after)
        )
        gone = np.maximum(was - has, 0)
        # A colour near the edge of one level can turn up in the next.
        like = scipy.ndimage.maximum_filter(gone.reshape((_LEVELS,) * 3), 3).ravel()
        resembles = np.minimum(held, like).sum(axis=1) > _LIKENESS * gone.sum()
        within = np.bincount(labels[inside].ravel(), minlength=count + 1)[1:]
        chosen |= (resembles | (within > 0)) & (within < sizes)
    height, width = changed.shape
    for wanted, (rows, columns) in zip(chosen, scipy.ndimage.find_objects(labels), strict=True):
        if wanted:
            yield (
                columns.start / width,
                rows.start / height,
                columns.stop / width,
                rows.stop / height,
            )


def _colours(pixels: Pixels) -> NDArray[np.int_]:
    """Return each pixel's colour as one of `_LEVELS` cubed."""
    return np.asarray((pixels // (256 // _LEVELS)).astype(int) @ (_LEVELS**2, _LEVELS, 1))


# Boxes by the index of the frame that they lie on.
Patches = dict[int, tuple[Xyxy, ...]]

# A span that ends on a frame's label, rounded to a tenth, means that frame too.
_LABEL_ROUNDING = 0.051
# Boxes are followed into a frame from this many of their step's boxed frames, the nearest.
_MOST_KEYS = 8
# More boxes than this on one frame are joined on a grid, which bounds all later work on them.
_MOST_BOXES = 16
_GRID = 32


@dataclass(frozen=True)
class Footprint:
    patches: Patches = field(default_factory=dict)
    sound: tuple[Span, ...] = ()


def footprint_of(cited: Cited, shown: Shown, media: Path) -> Footprint | None:
    """Return None if the reply cites nothing, or if part of what it cites cannot be read.

    Masking only the readable part would blame the model for evidence that was left in place.
    Raises `MediaError` if the frames that a box has to be followed through cannot be decoded.
    """
    if cited.unreadable("visual") or cited.unreadable("audio"):
        return None
    if not (cited.spans("visual") or cited.spans("audio") or any(b.xyxy for b in cited.boxes)):
        return None
    patches: dict[int, list[Xyxy]] = {}
    for citation in cited.citations:
        for frame, box in _patches(citation, shown, media):
            patches.setdefault(frame, []).append(box)
    heard = cited.spans("audio") if shown.sound != "none" else []
    if shown.sound == "subtitles":
        # A subtitle goes as a whole, so a control must keep clear of all of it.
        lines = [(line.start, line.end) for line in shown.transcript]
        heard = heard + [line for line in lines if spans.intersect([line], heard)]
    return Footprint(
        {frame: _joined(boxes) for frame, boxes in sorted(patches.items())},
        tuple(spans.intersect(heard, [shown.window])),
    )


def _patches(citation: Citation, shown: Shown, media: Path) -> list[tuple[int, Xyxy]]:
    """Return each box throughout its step's spans; whole frames for a visual step with no usable
    box.
    """
    times = shown.frame_seconds
    if not times:
        return []

    def nearest(seconds: float) -> int:
        return min(range(len(times)), key=lambda index: abs(times[index] - seconds))

    during = []
    for span in citation.spans:
        inside = [i for i, time in enumerate(times) if spans.covers([span], time, _LABEL_ROUNDING)]
        # A span that falls between two frames can only have been read from the nearer.
        during += inside or [
            nearest(sum(part) / 2) for part in spans.intersect([span], [shown.window])
        ]
    found = []
    keys: dict[int, list[Xyxy]] = {}
    for box in citation.boxes:
        if box.xyxy and box.seconds is not None:
            own = [nearest(box.seconds)] if spans.covers([shown.window], box.seconds) else []
            found += [(frame, with_area(box.xyxy)) for frame in during + own]
            keys.setdefault(nearest(box.seconds), []).append(with_area(box.xyxy))
    if citation.cue == "visual" and (not found or any(box.xyxy is None for box in citation.boxes)):
        return found + [(frame, WHOLE_FRAME) for frame in during]
    return [*found, *_followed(keys, during, times, media)]


def _followed(
    keys: dict[int, list[Xyxy]], during: Sequence[int], times: Sequence[float], media: Path
) -> Iterator[tuple[int, Xyxy]]:
    """Yield where the contents of the boxes in `keys` have gone in the frames `during`
    their step.
    """
    needed = sorted({*keys, *during})
    if not keys or len(needed) < 2:
        return
    frames = guarded(sample_frames, media, [times[index] for index in needed], SIDE)
    pixels = {index: frame.pixels for index, frame in zip(needed, frames, strict=True)}
    for frame in dict.fromkeys(during):
        distances = ((abs(times[key] - times[frame]), key) for key in keys if key != frame)
        for _, key in nsmallest(_MOST_KEYS, distances):
            yield from ((frame, b) for b in escapes(keys[key], pixels[key], pixels[frame]))


def _joined(boxes: Sequence[Xyxy]) -> tuple[Xyxy, ...]:
    """Return the distinct boxes or, if they are many, rectangles of the grid cells that
    they touch.
    """
    distinct = tuple(dict.fromkeys(boxes))
    if len(distinct) <= _MOST_BOXES:
        return distinct
    cells = np.zeros((_GRID, _GRID), bool)
    for box in distinct:
        cells[box_slices(box, cells.shape)] = True
    joined = []
    for top, left in np.argwhere(cells).tolist():
        if cells[top, left]:
            right = left + int(cells[top, left:].cumprod().sum())
            bottom = top + int(cells[top:, left:right].all(axis=1).cumprod().sum())
            cells[top:bottom, left:right] = False
            joined.append((left / _GRID, top / _GRID, right / _GRID, bottom / _GRID))
    return tuple(joined)


T = TypeVar("T")
Motion = NDArray[np.float32]
# Rows of x1, y1, x2, y2.
Corners = NDArray[np.float64]

_CANDIDATES = 120
# Both masks are padded when they are applied, and must still not meet.
_SOUND_MARGIN = 0.06


def motion_of(frames: Sequence[Pixels]) -> Motion:
    """Return, for each frame and pixel, how much it differs from the frames on either side."""
    stack = np.array(frames, dtype=np.float32)
    change = np.abs(np.diff(stack, axis=0)).mean(axis=3)
    motion = np.zeros(stack.shape[:3], dtype=np.float32)
    motion[:-1] += change
    motion[1:] += change
    return motion


def visual_controls(
    cited: Patches, motion: Motion, count: int, chance: random.Random
) -> list[Patches]:
    """Return the cited patches moved as one, in time, in place or in both. Empty if none fits."""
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
    """Return as many seconds elsewhere, matched first in speech and then in sound.

    Empty if none fits.
    """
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
    """Return a random move that keeps all the boxes in the frame."""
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
    """Return `length` seconds of the free time, from `skip` seconds into it, wrapping round."""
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
    # The candidates come in random order, so chance decides among those that match equally.
    ranked = sorted(candidates, key=mismatch)
    return [ranked[index % len(ranked)] for index in range(count)] if ranked else []
