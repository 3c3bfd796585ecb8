"""What a reply's citations cover of the frames and the sound that were really sent."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from heapq import nsmallest
from pathlib import Path

import numpy as np

from anchor_av.core import spans
from anchor_av.core.geometry import WHOLE_FRAME, with_area
from anchor_av.core.items import Xyxy
from anchor_av.core.results import Shown
from anchor_av.core.spans import Span
from anchor_av.media.frames import sample_frames
from anchor_av.media.painting import box_slices
from anchor_av.media.workers import guarded
from anchor_av.scoring.audit import following
from anchor_av.scoring.evidence import Citation, Cited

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
    """None if the reply cites nothing, or if part of what it cites cannot be read.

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
    """Each box throughout its step's spans; whole frames for a visual step with no usable box."""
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
    """Where the contents of the boxes in `keys` have gone in the frames `during` their step."""
    needed = sorted({*keys, *during})
    if not keys or len(needed) < 2:
        return
    frames = guarded(sample_frames, media, [times[index] for index in needed], following.SIDE)
    pixels = {index: frame.pixels for index, frame in zip(needed, frames, strict=True)}
    for frame in dict.fromkeys(during):
        distances = ((abs(times[key] - times[frame]), key) for key in keys if key != frame)
        for _, key in nsmallest(_MOST_KEYS, distances):
            yield from (
                (frame, b) for b in following.escapes(keys[key], pixels[key], pixels[frame])
            )


def _joined(boxes: Sequence[Xyxy]) -> tuple[Xyxy, ...]:
    """The distinct boxes or, if they are many, rectangles of the grid cells that they touch."""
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
