"""How far two people's versions of a frame agree. Each measure is the same either way round."""

import math
from collections.abc import Callable, Iterable
from statistics import fmean

from anchor_av.core.geometry import box_iou, centre, pixel_distance
from anchor_av.core.items import Xyxy
from anchor_av.driving import vocabulary
from anchor_av.driving.records import PANORAMA
from anchor_av.driving.refining.sheets import Pick, Sheet

MEASURES = {
    "elements_matched": "Elements matched",
    "same_type": "Same type",
    "same_rank": "Same rank",
    "same_attributes": "Same attributes",
    "same_context": "Same context",
    "same_events": "Same events",
}
_LEAST_IOU = 0.5
# In pixels of a full panorama: the scorer's least and greatest distance for a point that is near.
_CLICK_TO_BOX, _CLICK_TO_CLICK = 15, 60
_CLASSES: dict[str, Callable[[str], object]] = {
    "location": lambda text: (
        (lane := vocabulary.lane_of(text)) and (vocabulary.direction_of(text), lane)
    ),
    "intention": vocabulary.behaviour_label,
    "state": vocabulary.behaviour_label,
    "content": vocabulary.content_label,
}


def compare(first: Sheet, second: Sheet) -> dict[str, float | None]:
    places = _paired(first, second)
    pairs = [(first.elements[a], second.elements[b]) for a, b in places]
    contexts = [
        [vocabulary.words(sheet.context.get(name, "")) for sheet in (first, second)]
        for name in vocabulary.CONTEXT
    ]
    attributes = [
        [_meaning(name, getattr(pick, name)) for pick in pair]
        for pair in pairs
        for name in vocabulary.ATTRIBUTES
    ]
    events = [set(sheet.events) for sheet in (first, second)]
    return {
        "elements_matched": _dice(len(pairs), len(first.elements) + len(second.elements)),
        "same_type": _share(len({vocabulary.fine_type(p.type) for p in two}) == 1 for two in pairs),
        "same_rank": _share(a == b for a, b in places),
        "same_attributes": _share(a == b for a, b in attributes if a or b),
        "same_context": _share(a == b for a, b in contexts if a or b),
        "same_events": _dice(len(events[0] & events[1]), sum(map(len, events))),
    }


def _paired(first: Sheet, second: Sheet) -> list[tuple[int, int]]:
    """By position alone: as many pairs as can be made, and of those the closest."""
    from scipy.optimize import linear_sum_assignment

    if not (first.elements and second.elements):
        return []
    # Equally good pairings must not be chosen by who came first.
    if _boxes(first) > _boxes(second):
        return [(a, b) for b, a in _paired(second, first)]
    scale = first.origin.size[0] / PANORAMA[0]
    found = [[_closeness(a, b, scale) for b in _boxes(second)] for a in _boxes(first)]
    worth = [[0 if value is None else len(found) + value for value in row] for row in found]
    rows, columns = linear_sum_assignment(worth, maximize=True)
    return [(int(a), int(b)) for a, b in zip(rows, columns, strict=True) if worth[a][b]]


def _boxes(sheet: Sheet) -> list[Xyxy]:
    return [_corners(pick) for pick in sheet.elements]


def _corners(pick: Pick) -> Xyxy:
    x, y, width, height = pick.box
    return x, y, x + width, y + height


def _closeness(one: Xyxy, other: Xyxy, scale: float) -> float | None:
    """From 0 to 1. None if they are not the same element."""
    clicks = [box for box in (one, other) if box[:2] == box[2:]]
    if one == other:
        return 1.0
    if not clicks:
        return overlap if (overlap := box_iou(one, other)) >= _LEAST_IOU else None
    reach = scale * (_CLICK_TO_CLICK if len(clicks) == 2 else _CLICK_TO_BOX)
    if pixel_distance(clicks[0][:2], other if clicks[0] == one else one, (1, 1)) > reach:
        return None
    return 1 / (1 + math.dist(centre(one), centre(other)))


def _meaning(attribute: str, text: str) -> object:
    """Its class, as the scorer reads it. Two texts that fit no class are not thereby the same."""
    found = _CLASSES[attribute](text)
    return vocabulary.words(text) if found in (None, "other") else found


def _dice(shared: int, total: int) -> float | None:
    return 2 * shared / total if total else None


def _share(agreements: Iterable[bool]) -> float | None:
    return fmean(found) if (found := list(agreements)) else None
