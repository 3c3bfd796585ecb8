"""What a reply's citations cover of the frames and the sound that were really sent."""

from dataclasses import dataclass, field

from anchor_av.core import spans
from anchor_av.core.geometry import WHOLE_FRAME, area
from anchor_av.core.items import Xyxy
from anchor_av.core.results import Shown
from anchor_av.core.spans import Span
from anchor_av.scoring.evidence import Citation, Cited

# Boxes by the index of the frame that they lie on.
Patches = dict[int, tuple[Xyxy, ...]]

# A span that ends on a frame's label, rounded to a tenth, means that frame too.
_LABEL_ROUNDING = 0.051
# A cited point stands for a square of this side around it.
_POINT_SIDE = 0.2


@dataclass(frozen=True)
class Footprint:
    patches: Patches = field(default_factory=dict)
    sound: tuple[Span, ...] = ()


def footprint_of(cited: Cited, shown: Shown) -> Footprint | None:
    """None if the reply cites nothing, or if part of what it cites cannot be read.

    Masking only the readable part would blame the model for evidence that was left in place.
    """
    if cited.unreadable("visual") or cited.unreadable("audio"):
        return None
    if not (cited.spans("visual") or cited.spans("audio") or any(b.xyxy for b in cited.boxes)):
        return None
    patches: dict[int, list[Xyxy]] = {}
    for citation in cited.citations:
        for frame, box in _patches(citation, shown):
            patches.setdefault(frame, []).append(box)
    heard = cited.spans("audio") if shown.sound != "none" else []
    if shown.sound == "subtitles":
        # A subtitle goes as a whole, so a control must keep clear of all of it.
        lines = [(line.start, line.end) for line in shown.transcript]
        heard = heard + [line for line in lines if spans.intersect([line], heard)]
    return Footprint(
        {frame: tuple(dict.fromkeys(boxes)) for frame, boxes in sorted(patches.items())},
        tuple(spans.intersect(heard, [shown.window])),
    )


def _patches(citation: Citation, shown: Shown) -> list[tuple[int, Xyxy]]:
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
    for box in citation.boxes:
        if box.xyxy and box.seconds is not None:
            own = [nearest(box.seconds)] if spans.covers([shown.window], box.seconds) else []
            found += [(frame, _with_area(box.xyxy)) for frame in during + own]
    if citation.cue == "visual" and (not found or any(box.xyxy is None for box in citation.boxes)):
        return found + [(frame, WHOLE_FRAME) for frame in during]
    return found


def _with_area(box: Xyxy) -> Xyxy:
    if area(box):
        return box
    left, top = (min(max(value - _POINT_SIDE / 2, 0.0), 1 - _POINT_SIDE) for value in box[:2])
    return left, top, left + _POINT_SIDE, top + _POINT_SIDE
