"""The audit of one reply: its trials, and what they show about its citations."""

from collections.abc import Sequence
from typing import Literal, get_args

from anchor_av.core.items import Record
from anchor_av.core.references import Modality

TrialKind = Literal[
    "cited hidden", "control hidden", "cited kept", "control kept", "blind", "repeat"
]
Outcome = Literal["same", "changed", "refused", "failed"]
AuditVerdict = Literal[
    "relied on", "redundant", "wrong reasons", "prior-driven", "too wide to test", "inconclusive"
]
TRIAL_KINDS: tuple[TrialKind, ...] = get_args(TrialKind)
AUDIT_VERDICTS: tuple[AuditVerdict, ...] = get_args(AuditVerdict)


class Trial(Record):
    """The question asked once more. `recipe` is the key of its response."""

    kind: TrialKind
    recipe: str
    outcome: Outcome
    # The answer given, or why the trial failed.
    answer: str = ""


class AuditTerms(Record):
    """How an audit was made. `margin` is the share of trials from which something is usual."""

    repeats: int
    seed: int
    margin: float
    judges: tuple[str, ...]


class Audit(Record):
    """`verdict` is None if trials that it needs failed."""

    verdict: AuditVerdict | None
    reason: str
    terms: AuditTerms
    trials: tuple[Trial, ...] = ()
    # The modalities in which the reply cites so much that no control of equal size fits beside it.
    too_wide: tuple[Modality, ...] = ()


def share(trials: Sequence[Trial], kind: TrialKind, *outcomes: Outcome) -> float | None:
    """How often trials of a kind came out in one of these ways. None if none came out at all."""
    seen = [trial.outcome for trial in trials if trial.kind == kind and trial.outcome != "failed"]
    return sum(outcome in outcomes for outcome in seen) / len(seen) if seen else None


def decide(trials: Sequence[Trial], too_wide: Sequence[Modality], terms: AuditTerms) -> Audit:
    verdict, reason = _verdict(trials, bool(too_wide), terms.margin)
    return Audit(
        verdict=verdict, reason=reason, terms=terms, trials=tuple(trials), too_wide=tuple(too_wide)
    )


def _verdict(trials: Sequence[Trial], wide: bool, margin: float) -> tuple[AuditVerdict | None, str]:
    lost: dict[TrialKind, float] = {}
    for kind in dict.fromkeys(trial.kind for trial in trials):
        if (rate := share(trials, kind, "changed", "refused")) is None:
            return None, next(trial.answer for trial in trials if trial.kind == kind)
        lost[kind] = rate
    noise = lost.get("repeat", 0.0)
    if noise >= margin:
        return "inconclusive", "The answer changes even when nothing is masked."
    tested = "cited hidden" in lost
    if tested and lost["cited hidden"] - max(lost["control hidden"], noise) >= margin - 1e-9:
        enough = (
            ", and holds on it alone" if lost["cited kept"] < margin else ", but needs more too"
        )
        return "relied on", f"The answer is lost without the cited evidence{enough}."
    if tested and lost["cited hidden"] >= margin:
        return "inconclusive", "The answer is lost under other masks too."
    if lost["blind"] < margin:
        return "prior-driven", "The same answer comes with nothing shown."
    if tested and lost["cited kept"] >= margin:
        return "wrong reasons", "The answer survives without the cited evidence, not on it alone."
    if wide:
        return "too wide to test", "It cites so much that no control of equal size fits beside it."
    if tested:
        return "redundant", "The cited evidence is enough, but the answer survives without it."
    return "inconclusive", "It cites nothing that can be read."
