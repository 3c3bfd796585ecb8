"""The faithfulness gap: answers that are right, but whose evidence is not."""

from typing import Literal

from anchor_av.core.results import Scorecard

Finding = Literal["grounded", "cites elsewhere", "cites nothing", "unreadable"]
FINDINGS: tuple[Finding, ...] = ("grounded", "cites elsewhere", "cites nothing", "unreadable")
THRESHOLD = 0.5
OTHER_THRESHOLDS = (0.3, 0.7)
# An overlap of exactly one half must not fail for being computed as 0.49999999999999994.
_ROUNDING = 1e-9


def has_reference(card: Scorecard) -> bool:
    return "weakest_iou" in card.scores or "weakest_iou" in card.unscored


def finding(card: Scorecard, threshold: float = THRESHOLD) -> Finding | None:
    """What the reply's evidence comes to. None for a failed call, or with no reference."""
    if card.status == "failed" or not has_reference(card):
        return None
    if card.citing != "cited":
        return "unreadable" if card.citing == "unreadable" else "cites nothing"
    return "grounded" if card.scores["weakest_iou"] >= threshold - _ROUNDING else "cites elsewhere"


def baseline_passes(card: Scorecard, threshold: float = THRESHOLD) -> bool:
    """Whether citing the whole clip and the whole frame would count as grounded here."""
    return card.scores.get("baseline_weakest_iou", 0.0) >= threshold - _ROUNDING
