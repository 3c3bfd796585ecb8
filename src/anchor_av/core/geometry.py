"""Boxes and points. A box is `xyxy` in 0..1 of the picture as displayed."""

import math
import random
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Literal

from anchor_av.core import spans
from anchor_av.core.items import Box, Xyxy
from anchor_av.core.spans import Span

Point = tuple[float, float]
Size = tuple[int, int]
BoxConvention = Literal["xyxy-1", "xyxy-1000", "yxyx-1000", "xyxy-pixels"]

WHOLE_FRAME: Xyxy = (0.0, 0.0, 1.0, 1.0)
# Models round, so a corner this far outside the picture is taken to lie on its edge.
_EDGE_SLACK = 0.02
# A cited point stands for a square of this side around it.
_POINT_SIDE = 0.2


def area(box: Xyxy) -> float:
    return max(0.0, box[2] - box[0]) * max(0.0, box[3] - box[1])


def with_area(box: Xyxy) -> Xyxy:
    """Return the box itself or, for a point, a square around it that stays in the picture."""
    if area(box):
        return box
    left, top = (min(max(value - _POINT_SIDE / 2, 0.0), 1 - _POINT_SIDE) for value in box[:2])
    return left, top, left + _POINT_SIDE, top + _POINT_SIDE


def box_iou(a: Xyxy, b: Xyxy) -> float:
    """Return intersection over union.

    >>> box_iou((0, 0, 0.5, 1), (0.25, 0, 1, 1))
    0.25
    """
    shared = area((max(a[0], b[0]), max(a[1], b[1]), min(a[2], b[2]), min(a[3], b[3])))
    return shared / (area(a) + area(b) - shared) if shared else 0.0


def share_inside(box: Xyxy, others: Sequence[Xyxy]) -> float:
    """Return the share of a box that lies in any of the others.

    A point is wholly inside or outside.

    >>> share_inside((0, 0, 1, 1), [(0, 0, 0.5, 0.5), (0.25, 0, 1, 0.5)])
    0.5
    """
    left, top, right, bottom = box
    if not area(box):
        return float(any(x1 <= left <= x2 and y1 <= top <= y2 for x1, y1, x2, y2 in others))
    if len(others) == 1:
        x1, y1, x2, y2 = others[0]
        return area((max(x1, left), max(y1, top), min(x2, right), min(y2, bottom))) / area(box)
    edges = sorted({min(max(x, left), right) for other in others for x in other[::2]})
    inside = 0.0
    for start, end in pairwise(edges):
        across = (other for other in others if other[0] <= start and end <= other[2])
        inside += (end - start) * spans.length((max(o[1], top), min(o[3], bottom)) for o in across)
    return inside / area(box)


def placed_at_random(box: Xyxy, chance: random.Random) -> Xyxy:
    """Return a box of the same size, anywhere in the picture."""
    width, height = box[2] - box[0], box[3] - box[1]
    left, top = chance.random() * (1 - width), chance.random() * (1 - height)
    return left, top, left + width, top + height


def centre(box: Xyxy) -> Point:
    return (box[0] + box[2]) / 2, (box[1] + box[3]) / 2


def pixel_distance(point: Point, box: Xyxy, size: Size) -> float:
    """Return how far a point is from a box in a picture of `size` (width, height); 0 inside it."""
    dx = max(box[0] - point[0], 0.0, point[0] - box[2])
    dy = max(box[1] - point[1], 0.0, point[1] - box[3])
    return math.hypot(dx * size[0], dy * size[1])


def from_convention(numbers: Sequence[float], convention: BoxConvention, size: Size) -> Xyxy | None:
    """Return a model's box, or its point as a box of no size. None if it is impossible.

    A box written on another scale is impossible too: guessing the scale would invent evidence.
    """
    corners = [*numbers, *numbers] if len(numbers) == 2 else list(numbers)
    if len(corners) != 4:
        return None
    if convention != "xyxy-1" and max(corners) <= 1:
        return None
    if convention == "yxyx-1000":
        corners = [corners[1], corners[0], corners[3], corners[2]]
    scale = {"xyxy-1": (1, 1), "xyxy-pixels": size}.get(convention, (1000, 1000))
    scaled = [value / scale[axis % 2] for axis, value in enumerate(corners)]
    if not all(-_EDGE_SLACK <= value <= 1 + _EDGE_SLACK for value in scaled):
        return None
    x1, y1, x2, y2 = (min(1.0, max(0.0, value)) for value in scaled)
    if len(numbers) == 4 and (x2 <= x1 or y2 <= y1):
        return None
    return x1, y1, x2, y2


def to_convention(box: Xyxy, convention: BoxConvention, size: Size) -> list[float]:
    """Return the numbers that a model with this convention would write for a box.

    >>> to_convention((0.1, 0.2, 0.5, 0.6), "yxyx-1000", (64, 48))
    [200, 100, 600, 500]
    """
    if convention == "xyxy-1":
        return [round(corner, 3) for corner in box]
    scale = size if convention == "xyxy-pixels" else (1000, 1000)
    x1, y1, x2, y2 = (round(corner * scale[axis % 2]) for axis, corner in enumerate(box))
    return [y1, x1, y2, x2] if convention == "yxyx-1000" else [x1, y1, x2, y2]


_ROUNDING = 1e-6


def boxes_at(
    boxes: Iterable[Box], during: Sequence[Span], seconds: float, reach: float, *, held: bool = True
) -> list[Xyxy]:
    """Return the boxes that hold at a moment.

    Boxes with the same track, or else the same label, are key frames of one object. Within the
    spans `during`, it moves evenly from key to key and stays put before the first and after the
    last. Elsewhere only the nearest key holds, and only within `reach` seconds of it.

    That it stays put is a guess. Without `held`, such a box is left out beyond `reach`.
    """
    span = next((s for s in during if spans.covers([s], seconds, _ROUNDING)), None)
    if span is None:
        boxes = (box for box in boxes if abs(box.seconds - seconds) <= reach + _ROUNDING)
    tracks: dict[tuple[object, str], list[Box]] = {}
    for box in sorted(boxes, key=lambda box: box.seconds):
        tracks.setdefault((box.track, box.label if box.track is None else ""), []).append(box)
    return [
        xyxy for keys in tracks.values() for xyxy in _track_at(keys, span, seconds, reach, held)
    ]


def _track_at(
    keys: list[Box], span: Span | None, seconds: float, reach: float, held: bool
) -> list[Xyxy]:
    if span:
        # Keys from another span say nothing of where the object is in this one.
        own = [key for key in keys if spans.covers([span], key.seconds, reach)]
        if not (own or held):
            return []
        keys = own or keys
    times = sorted({key.seconds for key in keys})
    after = bisect_left(times, seconds)
    # Several keys at one moment are several objects, which cannot be paired up to interpolate.
    if span and 0 < after < len(times) == len(keys):
        first, second = keys[after - 1], keys[after]
        share = (seconds - first.seconds) / (second.seconds - first.seconds)
        x1, y1, x2, y2 = (a + (b - a) * share for a, b in zip(first.xyxy, second.xyxy, strict=True))
        return [(x1, y1, x2, y2)]
    nearest = min(times[max(0, after - 1) : after + 1], key=lambda t: round(abs(t - seconds), 6))
    if not held and abs(nearest - seconds) > reach + _ROUNDING:
        return []
    return [key.xyxy for key in keys if key.seconds == nearest]
