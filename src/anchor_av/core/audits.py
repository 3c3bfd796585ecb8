"""The audit of one reply: its trials, and what they show about its citations."""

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
    # Where the audited answer stood among this trial's options. Trials that were stored without
    # it all had the run's order, and it matters only that their places are equal.
    place: int = 0


class AuditTerms(Record):
    """How an audit was made. `margin` is the share of trials from which something is usual."""

    # None if each reply is asked until its verdict is sure.
    repeats: int | None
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
    # The probability of the verdict, given the trials. None if the trials do not settle it.
    confidence: float | None = None


def share(audit: Audit, kind: TrialKind, *outcomes: Outcome) -> float | None:
    """Return how often trials of a kind came out in one of these ways. None if all failed.

    Only the trials that were fixed beforehand count. Whether more are asked depends on how those
    came out, so a share of all of them would be biased.
    """
    seen = [t.outcome for t in audit.trials if t.kind == kind and t.outcome != "failed"]
    seen = seen[: audit.terms.repeats or 1]
    return sum(outcome in outcomes for outcome in seen) / len(seen) if seen else None
