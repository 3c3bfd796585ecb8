"""How far the cited times and boxes overlap the reference's, in seconds and in area."""

import math
from collections.abc import Mapping, Sequence
from statistics import fmean

from anchor_av.core import geometry, spans
from anchor_av.core.geometry import Size
from anchor_av.core.items import Step, Xyxy
from anchor_av.core.references import MODALITIES, Modality
from anchor_av.core.results import Shown
from anchor_av.core.spans import Span
from anchor_av.scoring.evidence import Cited, CitedBox
from anchor_av.scoring.faithfulness import Target

BOX_SCORES = ("box_iou", "point_hit", "point_near")
# AnchorReasoning gives its tolerances in pixels of a 2916 x 1079 panorama: a multiple of the
# reference box's diagonal, kept within limits. Here the limits scale with the picture's diagonal.
_PANORAMA_DIAGONAL = math.hypot(2916, 1079)
_TOLERANCES = {"point_hit": (1.5, 60, 300), "point_near": (0.5, 15, 60)}


def temporal_overlap(cited: Sequence[Span], reference: Sequence[Span]) -> dict[str, float]:
    """IoU, precision and recall of the time covered. All are 0 for citing nothing."""
    shared = spans.length(spans.intersect(cited, reference))
    claimed, true = spans.length(cited), spans.length(reference)
    return {
        "iou": shared / (claimed + true - shared),
        "precision": shared / claimed if claimed else 0.0,
        "recall": shared / true,
    }


def extents(cited: Cited, target: Target, shown: Shown) -> dict[str, float]:
    """Every overlap that the reference allows, and `weakest_iou`, the least of the IoUs."""
    times = {cue: [] if cited.unreadable(cue) else cited.spans(cue) for cue in MODALITIES}
    steps = [_best_fit(choice, times) for choice in target.reference.choices]
    scores: dict[str, float] = {}
    for cue in MODALITIES:
        if true := [span for step in steps if step.cue == cue for span in step.spans]:
            overlap = temporal_overlap(times[cue], true)
            scores |= {f"{cue}_{name}": value for name, value in overlap.items()}
    # An alternative that has no boxes asks for none.
    boxed = target.has_boxes and (target.reference.loose_boxes or any(s.boxes for s in steps))
    if boxed and shown.frame_size and (checked := target.checkable(cited.boxes)) is not None:
        each = [_box_scores(box, true, shown.frame_size) for box, true in checked]
        # A mean, so that scattering boxes in hope of a hit does not pay.
        scores |= {name: fmean([box[name] for box in each] or [0]) for name in BOX_SCORES}
    ious = [value for name, value in scores.items() if name.endswith("_iou")]
    return scores | {"weakest_iou": min(ious)} if ious else scores


def _best_fit(choice: Sequence[Step], times: Mapping[Modality, Sequence[Span]]) -> Step:
    """Of a step and its alternatives, the one that the reply overlaps best."""

    def fit(step: Step) -> float:
        if step.cue == "logic" or not step.spans:
            return -1
        return temporal_overlap(times[step.cue], step.spans)["iou"]

    return max(choice, key=fit) if len(choice) > 1 else choice[0]


def _box_scores(box: CitedBox, true: Sequence[Xyxy], size: Size) -> dict[str, float]:
    """Against the best of the reference's boxes."""
    if box.xyxy is None or not true:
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
