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
class Metric:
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


def _error(title: str) -> Metric:
    return Metric(f"{title} (m)", "trajectory", _ANY, "metres")


def _recall(title: str, section: Section) -> Metric:
    return Metric(title, section, fewest_in_part=FEWEST_IN_CLASS)


METRICS: dict[str, Metric] = {
    "ade_1s": _error("ADE 1 s"),
    "ade_3s": _error("ADE 3 s"),
    "ade_5s": _error("ADE 5 s"),
    "fde": _error("FDE"),
    "rfs_frame": Metric("RFS Frame", "trajectory", _ANY, "points"),
    "rfs_cluster": Metric("RFS Cluster", "trajectory", _ANY, "points", fewest_in_part=1),
    "top_rated_ade_3s": _error("To top rated, 3 s"),
    "top_rated_ade_5s": _error("To top rated, 5 s"),
    "element_recall": Metric("Element recall", "grounding"),
    "element_recall_tight": Metric("At half the reach", "grounding"),
    "element_recall_loose": Metric("At twice the reach", "grounding"),
    "rank1_recall": Metric("Rank-1 recall", "grounding"),
    "element_precision": Metric("Precision", "grounding"),
    "category_accuracy": Metric("Category", "grounding"),
    "type_accuracy": Metric("Fine type", "grounding"),
    "point_in_mask": Metric("Point in mask", "grounding"),
    "near_rate": Metric("Near", "grounding"),
    "context_accuracy": Metric("Context", "semantics", _REASONED, fewest_in_part=1),
    "event_f1": Metric("Event F1", "semantics", _REASONED),
    "presence_accuracy": Metric("Presence", "semantics"),
    "presence_precision": Metric("Presence precision", "semantics"),
    "presence_recall": Metric("Presence recall", "semantics"),
    "presence_f1": Metric("Presence F1", "semantics"),
    "plan_lateral_accuracy": Metric("Plan, lateral", "semantics", _REASONED),
    "plan_longitudinal_accuracy": Metric("Plan, speed", "semantics", _REASONED),
    "plan_accuracy": Metric("Plan, both", "semantics", _REASONED),
    **{f"{name}_accuracy": Metric(name.capitalize(), "context", _REASONED) for name in CONTEXT},
    "state_coarse_accuracy": Metric("State", "attributes"),
    "state_coarse_recall": _recall("State recall", "attributes"),
    "intention_coarse_accuracy": Metric("Intention", "attributes"),
    "intention_coarse_recall": _recall("Intention recall", "attributes"),
    "content_main_accuracy": Metric("Content", "attributes"),
    "content_main_recall": _recall("Content recall", "attributes"),
    "red_green_confusion": Metric("Red/green confusion", "attributes"),
    "location_accuracy": Metric("Location", "attributes"),
    "rank_accuracy": Metric("Rank", "attributes"),
    "state_accuracy": Metric("Fine state", "classes"),
    "state_recall": _recall("Fine state recall", "classes"),
    "intention_accuracy": Metric("Fine intention", "classes"),
    "intention_recall": _recall("Fine intention recall", "classes"),
    "content_accuracy": Metric("Fine content", "classes"),
    "content_recall": _recall("Fine content recall", "classes"),
    "attribute_accuracy": Metric("All attributes", "classes"),
    "missing_trajectory": Metric("No trajectory", "coherence", _ANY),
    "missing_text": Metric("No rationale or plan", "coherence", _REASONED),
    "ego_state_accuracy": Metric("Ego state", "coherence", _REASONED),
    "motion_agreement": Metric("Motion fits trajectory", "coherence", _REASONED),
    "start_accuracy": Metric("Starts when it should", "coherence", _ANY),
    "closeness": Metric("Closeness", "coherence", _ANY),
}
