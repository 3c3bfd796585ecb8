"""Cited times and boxes, measured against the reference."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean

from anchor_av.core import geometry, spans
from anchor_av.core.geometry import Size
from anchor_av.core.items import Xyxy
from anchor_av.core.references import MODALITIES, Reference
from anchor_av.core.results import Shown, Unscored
from anchor_av.core.spans import Span
from anchor_av.scoring.evidence import Citation, Cited, CitedBox

BOX_SCORES = ("box_iou", "point_hit", "point_near")
# AnchorReasoning gives its tolerances in pixels of a 2916 x 1079 panorama: a multiple of the
# reference box's diagonal, kept within limits. Here the limits scale with the picture's diagonal.
_PANORAMA_DIAGONAL = math.hypot(2916, 1079)
_TOLERANCES = {"point_hit": (1.5, 60, 300), "point_near": (0.5, 15, 60)}


@dataclass
class Marks:
    """Scores as they are gathered, with the reason for each that applies but has no value."""

    scores: dict[str, float] = field(default_factory=dict)
    unscored: dict[str, Unscored] = field(default_factory=dict)

    def withhold(self, names: Sequence[str], reason: Unscored) -> None:
        self.unscored.update(dict.fromkeys(names, reason))


def temporal_overlap(cited: Sequence[Span], reference: Sequence[Span]) -> dict[str, float]:
    """IoU, precision and recall of the time covered. Citing nothing has no precision."""
    shared = spans.length(spans.intersect(cited, reference))
    claimed, true = spans.length(cited), spans.length(reference)
    overlap = {"iou": shared / (claimed + true - shared), "recall": shared / true}
    return overlap | {"precision": shared / claimed} if claimed else overlap


def ground(cited: Cited, reference: Reference, shown: Shown) -> Marks:
    """Every overlap that the reference allows, and `weakest_iou`, on which "grounded" rests."""
    marks = Marks()
    required = []
    for cue in MODALITIES:
        if true := reference.spans(cue):
            required.append(f"{cue}_iou")
            if cited.unreadable(cue):
                marks.withhold([f"{cue}_iou", f"{cue}_precision", f"{cue}_recall"], "unreadable")
            else:
                overlap = temporal_overlap(cited.spans(cue), true)
                marks.scores |= {f"{cue}_{name}": value for name, value in overlap.items()}
    if shown.boxes and shown.frame_size and reference.key_boxes:
        required.append("box_iou")
        boxes = cited.boxes
        if not any(box.xyxy for box in boxes) and (boxes or cited.unreadable("visual")):
            marks.withhold(BOX_SCORES, "unreadable")
        else:
            each = [_box_scores(box, reference, shown.frame_size) for box in boxes]
            # A mean, so that scattering boxes in hope of a hit does not pay.
            marks.scores |= {name: fmean([b[name] for b in each] or [0]) for name in BOX_SCORES}
    if any(name in marks.unscored for name in required):
        marks.withhold(["weakest_iou"], "unreadable")
    elif required:
        marks.scores["weakest_iou"] = min(marks.scores[name] for name in required)
    return marks


def whole_clip(reference: Reference, shown: Shown) -> Cited:
    """The vaguest reply: all of the clip in both modalities, and all of the frame.

    Its box is placed at the moment most in its favour, so that no vague reply can beat it.
    """
    window = (shown.window,)
    largest = max(reference.key_boxes, key=lambda box: geometry.area(box.xyxy), default=None)
    boxes = (CitedBox(geometry.WHOLE_FRAME, largest.seconds),) if largest else ()
    citations = (Citation("visual", window, window, boxes), Citation("audio", window, window))
    return Cited(citations, garbled=False)


def _box_scores(box: CitedBox, reference: Reference, size: Size) -> dict[str, float]:
    """Against the best of the reference boxes at the cited moment; 0 if there is none then."""
    if box.xyxy is None or box.seconds is None or not (true := reference.boxes_at(box.seconds)):
        return dict.fromkeys(BOX_SCORES, 0.0)
    scores = {"box_iou": max(geometry.box_iou(box.xyxy, target) for target in true)}
    point = geometry.centre(box.xyxy)
    for name in _TOLERANCES:
        hits = (geometry.pixel_distance(point, t, size) <= _tolerance(name, t, size) for t in true)
        scores[name] = float(any(hits))
    return scores


def _tolerance(name: str, box: Xyxy, size: Size) -> float:
    factor, least, most = _TOLERANCES[name]
    scale = math.hypot(*size) / _PANORAMA_DIAGONAL
    diagonal = math.hypot((box[2] - box[0]) * size[0], (box[3] - box[1]) * size[1])
    return min(max(factor * diagonal, least * scale), most * scale)
