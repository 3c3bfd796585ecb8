"""What each part of a target weighs in the loss: gate x base x informativeness."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from statistics import median
from typing import Literal

from anchor_av.core.geometry import Point
from anchor_av.driving.chain.target import Segment
from anchor_av.driving.motion import past_velocities
from anchor_av.driving.records import Sample

Phase = Literal["Ia", "Ib", "II"]
# By (field, value).
Rarities = Mapping[tuple[str, str], float]

_BASE = {
    "struct": 0.2,
    **dict.fromkeys(("ego_state", "context", "events", "presence"), 1.0),
    **dict.fromkeys(("intention", "state", "rank", "implication", "reason", "final_plan"), 1.5),
    **dict.fromkeys(("count", "type", "location", "content", "motion"), 2.0),
    **dict.fromkeys(("obj_open", "point", "traj"), 3.0),
}
_REPAIRED_REASON = 0.5
_SCENE = {"struct", "context", "events", "presence"}
_ELEMENTS = {"count", "obj_open", "type", "point", "rank"}
_ATTRIBUTES = {"location", "intention", "state", "content"}
_OPEN = {"Ia": _SCENE, "Ib": _SCENE | _ELEMENTS | _ATTRIBUTES, "II": set(_BASE)}


def rarities(values: Iterable[tuple[str, str]]) -> Rarities:
    counts = Counter(values)
    by_field = defaultdict(list)
    for (field, _), count in counts.items():
        by_field[field].append(count)
    medians = {field: median(found) for field, found in by_field.items()}
    return {
        (field, value): min(max(math.sqrt(medians[field] / count), 0.5), 3.0)
        for (field, value), count in counts.items()
    }


def weigh(
    segment: Segment, phase: Phase, sample: Sample, waypoints: Sequence[Point], rare: Rarities
) -> float:
    """The weight of each of the segment's tokens."""
    if segment.field not in _OPEN[phase]:
        return 0.0
    if segment.field == "reason" and sample.annotation and sample.annotation.plan_repaired:
        return _REPAIRED_REASON
    if segment.field == "traj" and segment.waypoint is not None:
        seconds = segment.waypoint + 1
        coasting = [speed * seconds for speed in past_velocities(sample.frame)[-1]]
        surprise_metres = math.dist(waypoints[segment.waypoint], coasting)
        return _BASE["traj"] * min(1 + surprise_metres / 2, 3.0)
    return _BASE[segment.field] * rare.get((segment.field, segment.value or ""), 1.0)
