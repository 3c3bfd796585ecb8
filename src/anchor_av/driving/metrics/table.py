"""Every metric: its name, where the report shows it, its unit, and which chains can have it."""

from dataclasses import dataclass
from typing import Literal

from anchor_av.driving.records import ChainKind
from anchor_av.driving.vocabulary import CONTEXT

# The report's tables.
Section = Literal[
    "trajectory", "grounding", "semantics", "context", "attributes", "classes", "coherence"
]
# A metric's name or `NAME:PART`, then what is added to its numerator and to its denominator.
Count = tuple[str, float, int]

_GROUNDED: tuple[ChainKind, ...] = ("grounded",)
_REASONED: tuple[ChainKind, ...] = (*_GROUNDED, "ungrounded")
_ANY: tuple[ChainKind, ...] = (*_REASONED, "trajectory")
FEWEST_IN_CLASS = 10


@dataclass(frozen=True)
class DrivingMetric:
    # Its heading in its section's table.
    title: str
    section: Section
    chains: tuple[ChainKind, ...] = _GROUNDED
    # A share runs from 0 to 1, and points from 0 to 10.
    unit: Literal["share", "metres", "points"] = "share"
    # None for one pooled ratio. Otherwise the metric is the unweighted mean of the ratios whose
    # tallies are named `NAME:PART`, over the parts with at least this denominator.
    fewest_in_part: int | None = None

    @property
    def bounds(self) -> tuple[float, float] | None:
        return {"share": (0.0, 1.0), "points": (0.0, 10.0)}.get(self.unit)


def _error(title: str) -> DrivingMetric:
    return DrivingMetric(f"{title} (m)", "trajectory", _ANY, "metres")


def _recall(title: str, section: Section) -> DrivingMetric:
    return DrivingMetric(title, section, fewest_in_part=FEWEST_IN_CLASS)


METRICS: dict[str, DrivingMetric] = {
    "ade_1s": _error("ADE 1 s"),
    "ade_3s": _error("ADE 3 s"),
    "ade_5s": _error("ADE 5 s"),
    "fde": _error("FDE"),
    "rfs_frame": DrivingMetric("RFS Frame", "trajectory", _ANY, "points"),
    "rfs_cluster": DrivingMetric("RFS Cluster", "trajectory", _ANY, "points", fewest_in_part=1),
    "top_rated_ade_3s": _error("To top rated, 3 s"),
    "top_rated_ade_5s": _error("To top rated, 5 s"),
    "element_recall": DrivingMetric("Element recall", "grounding"),
    "element_recall_tight": DrivingMetric("At half the reach", "grounding"),
    "element_recall_loose": DrivingMetric("At twice the reach", "grounding"),
    "rank1_recall": DrivingMetric("Rank-1 recall", "grounding"),
    "element_precision": DrivingMetric("Precision", "grounding"),
    "category_accuracy": DrivingMetric("Category", "grounding"),
    "type_accuracy": DrivingMetric("Fine type", "grounding"),
    "point_in_mask": DrivingMetric("Point in mask", "grounding"),
    "near_rate": DrivingMetric("Near", "grounding"),
    "context_accuracy": DrivingMetric("Context", "semantics", _REASONED, fewest_in_part=1),
    "event_f1": DrivingMetric("Event F1", "semantics", _REASONED),
    "presence_accuracy": DrivingMetric("Presence", "semantics"),
    "presence_precision": DrivingMetric("Presence precision", "semantics"),
    "presence_recall": DrivingMetric("Presence recall", "semantics"),
    "presence_f1": DrivingMetric("Presence F1", "semantics"),
    "plan_lateral_accuracy": DrivingMetric("Plan, lateral", "semantics", _REASONED),
    "plan_longitudinal_accuracy": DrivingMetric("Plan, speed", "semantics", _REASONED),
    "plan_accuracy": DrivingMetric("Plan, both", "semantics", _REASONED),
    **{
        f"{name}_accuracy": DrivingMetric(name.capitalize(), "context", _REASONED)
        for name in CONTEXT
    },
    "state_coarse_accuracy": DrivingMetric("State", "attributes"),
    "state_coarse_recall": _recall("State recall", "attributes"),
    "intention_coarse_accuracy": DrivingMetric("Intention", "attributes"),
    "intention_coarse_recall": _recall("Intention recall", "attributes"),
    "content_main_accuracy": DrivingMetric("Content", "attributes"),
    "content_main_recall": _recall("Content recall", "attributes"),
    "red_green_confusion": DrivingMetric("Red/green confusion", "attributes"),
    "location_accuracy": DrivingMetric("Location", "attributes"),
    "rank_accuracy": DrivingMetric("Rank", "attributes"),
    "state_accuracy": DrivingMetric("Fine state", "classes"),
    "state_recall": _recall("Fine state recall", "classes"),
    "intention_accuracy": DrivingMetric("Fine intention", "classes"),
    "intention_recall": _recall("Fine intention recall", "classes"),
    "content_accuracy": DrivingMetric("Fine content", "classes"),
    "content_recall": _recall("Fine content recall", "classes"),
    "attribute_accuracy": DrivingMetric("All attributes", "classes"),
    "missing_trajectory": DrivingMetric("No trajectory", "coherence", _ANY),
    "missing_text": DrivingMetric("No rationale or plan", "coherence", _REASONED),
    "ego_state_accuracy": DrivingMetric("Ego state", "coherence", _REASONED),
    "motion_agreement": DrivingMetric("Motion fits trajectory", "coherence", _REASONED),
    "start_accuracy": DrivingMetric("Starts when it should", "coherence", _ANY),
    "closeness": DrivingMetric("Closeness", "coherence", _ANY),
}
