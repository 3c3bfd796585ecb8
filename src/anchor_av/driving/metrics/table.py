"""Every metric: its name, title, unit and direction, and which chains can have it."""

from dataclasses import dataclass
from typing import Literal

from anchor_av.driving.vocabulary import CONTEXT

Section = Literal["trajectory", "grounding", "semantics", "coherence"]
ChainKind = Literal["grounded", "ungrounded", "trajectory"]
# A metric's name or `NAME:PART`, then what is added to its numerator and to its denominator.
Count = tuple[str, float, int]

_GROUNDED: tuple[ChainKind, ...] = ("grounded",)
_REASONED: tuple[ChainKind, ...] = (*_GROUNDED, "ungrounded")
_ANY: tuple[ChainKind, ...] = (*_REASONED, "trajectory")
FEWEST_IN_CLASS = 10


@dataclass(frozen=True)
class Metric:
    title: str
    section: Section
    chains: tuple[ChainKind, ...]
    # A share runs from 0 to 1, and points from 0 to 10.
    unit: Literal["share", "metres", "points"] = "share"
    higher_is_better: bool = True
    # None for one pooled ratio. Otherwise the metric is the unweighted mean of the ratios whose
    # tallies are named `NAME:PART`, over the parts with at least this denominator.
    fewest_in_part: int | None = None

    @property
    def bounds(self) -> tuple[float, float] | None:
        return {"share": (0.0, 1.0), "points": (0.0, 10.0)}.get(self.unit)


def _error(title: str) -> Metric:
    return Metric(title, "trajectory", _ANY, "metres", higher_is_better=False)


def _attribute(name: str, title: str) -> dict[str, Metric]:
    return {
        f"{name}_accuracy": Metric(f"{title} accuracy", "semantics", _GROUNDED),
        f"{name}_recall": Metric(
            f"{title} macro recall", "semantics", _GROUNDED, fewest_in_part=FEWEST_IN_CLASS
        ),
    }


METRICS: dict[str, Metric] = {
    "ade_1s": _error("ADE 1 s"),
    "ade_3s": _error("ADE 3 s"),
    "ade_5s": _error("ADE 5 s"),
    "fde": _error("FDE"),
    "top_rated_ade_3s": _error("ADE 3 s to the top-rated trajectory"),
    "top_rated_ade_5s": _error("ADE 5 s to the top-rated trajectory"),
    "rfs_frame": Metric("RFS Frame", "trajectory", _ANY, "points"),
    "rfs_cluster": Metric("RFS Cluster", "trajectory", _ANY, "points", fewest_in_part=1),
    "missing_trajectory": Metric("No trajectory", "trajectory", _ANY, higher_is_better=False),
    "closeness": Metric("Closeness, exp(-ADE/2)", "trajectory", _ANY),
    "start_accuracy": Metric("Start-frame accuracy", "trajectory", _ANY),
    "element_recall": Metric("Element recall", "grounding", _GROUNDED),
    "element_recall_tight": Metric("Element recall, half the reach", "grounding", _GROUNDED),
    "element_recall_loose": Metric("Element recall, twice the reach", "grounding", _GROUNDED),
    "rank1_recall": Metric("Rank-1 recall", "grounding", _GROUNDED),
    "element_precision": Metric("Element precision", "grounding", _GROUNDED),
    "category_accuracy": Metric("Type accuracy, by category", "grounding", _GROUNDED),
    "type_accuracy": Metric("Type accuracy, by fine type", "grounding", _GROUNDED),
    "point_in_mask": Metric("Point in mask", "grounding", _GROUNDED),
    "near_rate": Metric("Near rate", "grounding", _GROUNDED),
    "rank_accuracy": Metric("Rank accuracy", "grounding", _GROUNDED),
    "context_accuracy": Metric("Context accuracy", "semantics", _REASONED, fewest_in_part=1),
    **{
        f"{name}_accuracy": Metric(f"{name.capitalize()} accuracy", "semantics", _REASONED)
        for name in CONTEXT
    },
    "event_f1": Metric("Event F1", "semantics", _REASONED),
    "presence_accuracy": Metric("Presence accuracy", "semantics", _GROUNDED),
    "presence_precision": Metric("Presence precision", "semantics", _GROUNDED),
    "presence_recall": Metric("Presence recall", "semantics", _GROUNDED),
    "presence_f1": Metric("Presence F1", "semantics", _GROUNDED),
    **_attribute("state", "State"),
    **_attribute("state_coarse", "Coarse state"),
    **_attribute("intention", "Intention"),
    **_attribute("intention_coarse", "Coarse intention"),
    **_attribute("content", "Content"),
    **_attribute("content_main", "Main content"),
    "red_green_confusion": Metric(
        "Red/green confusion", "semantics", _GROUNDED, higher_is_better=False
    ),
    "location_accuracy": Metric("Location accuracy", "semantics", _GROUNDED),
    "attribute_accuracy": Metric("Attribute accuracy", "semantics", _GROUNDED),
    "plan_lateral_accuracy": Metric("Plan accuracy, lateral", "semantics", _REASONED),
    "plan_longitudinal_accuracy": Metric("Plan accuracy, longitudinal", "semantics", _REASONED),
    "plan_accuracy": Metric("Plan accuracy, joint", "semantics", _REASONED),
    "ego_state_accuracy": Metric("Ego-state accuracy", "coherence", _REASONED),
    "motion_agreement": Metric("Motion agrees with trajectory", "coherence", _REASONED),
    "missing_text": Metric(
        "No rationale or no plan", "coherence", _REASONED, higher_is_better=False
    ),
}
