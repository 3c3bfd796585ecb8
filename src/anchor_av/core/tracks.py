"""Where boxes are between the moments that they were given for."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence

from anchor_av.core import spans
from anchor_av.core.items import Box, Xyxy
from anchor_av.core.spans import Span

_ROUNDING = 1e-6


def boxes_at(
    boxes: Iterable[Box], during: Sequence[Span], seconds: float, reach: float, *, held: bool = True
) -> list[Xyxy]:
    """The boxes that hold at a moment.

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
