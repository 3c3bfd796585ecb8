"""How far two people's versions of an item agree. Each measure is the same either way round."""

import math
from collections.abc import Sequence
from statistics import fmean

from anchor_av.core import spans
from anchor_av.core.geometry import box_iou
from anchor_av.core.items import Item, Xyxy
from anchor_av.core.references import MODALITIES, Reference, reference_of
from anchor_av.core.settings import Rules
from anchor_av.core.spans import Span

MEASURES = {
    "answer": "Same answer",
    "visual_iou": "Visual spans, IoU",
    "audio_iou": "Audio spans, IoU",
    "box_iou": "Boxes, IoU",
}
# Finding the boxes at one moment looks at every key frame, and an item can have thousands.
_MAX_MOMENTS = 100


def compare(first: Item, second: Item) -> dict[str, float | None]:
    """Of the evidence as the scorer reads it, under its default rules."""
    one, other = (
        reference_of(item, item.segment or (0.0, math.inf), Rules()) for item in (first, second)
    )
    answers = [" ".join((item.answer or "").casefold().split()) for item in (first, second)]
    return {
        "answer": float(answers[0] == answers[1]) if any(answers) else None,
        **{f"{cue}_iou": _span_iou(one.spans(cue), other.spans(cue)) for cue in MODALITIES},
        "box_iou": _track_iou(one, other),
    }


def _span_iou(first: Sequence[Span], second: Sequence[Span]) -> float | None:
    either = spans.length([*first, *second])
    return spans.length(spans.intersect(first, second)) / either if either else None


def _track_iou(first: Reference, second: Reference) -> float | None:
    """The mean over the moments at which either person set a key frame."""
    moments = sorted({box.seconds for each in (first, second) for box in each.key_boxes})
    if not moments:
        return None
    sampled = moments[:: math.ceil(len(moments) / _MAX_MOMENTS)]
    return fmean(_matched_iou(first.boxes_at(at), second.boxes_at(at)) for at in sampled)


def _matched_iou(first: Sequence[Xyxy], second: Sequence[Xyxy]) -> float:
    """Under the best pairing. A box without a partner counts 0; one that two steps share, once."""
    from scipy.optimize import linear_sum_assignment

    if not (first and second):
        return 0.0
    overlaps = [[box_iou(a, b) for b in dict.fromkeys(second)] for a in dict.fromkeys(first)]
    rows, columns = linear_sum_assignment(overlaps, maximize=True)
    paired: float = sum(overlaps[row][column] for row, column in zip(rows, columns, strict=True))
    return paired / max(len(overlaps), len(overlaps[0]))
