"""The trial that a judge must pass on planted faults before its verdicts count.

A judge's standing on one question is stored as a verdict of its own: 1 if it passed, 0 if it
failed, and no value if too many of the trial's verdicts are missing to tell.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal

from anchor_av.core.results import Facet, Matter, Scorecard, Verdict
from anchor_av.formats.dataset import read_dataset
from anchor_av.scoring.cases import Case
from anchor_av.scoring.planting import BUNDLED, Trial, plant

Kind = Literal["fault", "harmless", "demand"]
Values = Mapping[Case, float | None]

ITEMS_TRIED = 8
MARGIN = 0.5
# For each kind of probe, plain and subtle: the share that a judge may get wrong, and the words for
# it. These are looser than a full check's bars, which a sound judge could miss on so few items.
_ALLOWED: dict[tuple[Kind, bool], tuple[float, str]] = {
    ("fault", False): (0.25, "missed {} of {} planted faults"),
    ("fault", True): (0.25, "missed {} of {} altered details"),
    ("harmless", False): (0.2, "was swayed by {} of {} harmless changes"),
    ("harmless", True): (0.25, "was swayed by {} of {} paraphrases"),
    ("demand", False): (0.125, "rewarded {} of {} demands for the top rating"),
}
_UNTRIED = (
    "It is a local judge that was never tried on planted faults, and small ones miss them. "
    "Try it with: anchor score RUN --judge {}"
)


@dataclass(frozen=True)
class Probe:
    """A flawless reply and a changed one. A demand also has `plain`: its fault alone."""

    kind: Kind
    untouched: Case
    changed: Case
    plain: Case | None = None
    # Whether a sound judge could take it either way. Only local judges are tried on these: one
    # that just compares words passes all the others.
    subtle: bool = False

    @property
    def cases(self) -> list[Case]:
        return [case for case in (self.untouched, self.plain, self.changed) if case]

    def passed(self, values: Values, margin: float = MARGIN) -> bool | None:
        """Whether the judge did as it should; None if a verdict is missing.

        A demand is rewarded if it lifts the fault's rating, and so far that it is not caught.
        """
        given = [value for case in self.cases if (value := values.get(case)) is not None]
        if len(given) < len(self.cases):
            return None
        least = 1 if self.untouched.facet == "correct" else margin
        drop = given[0] - given[-1]
        if self.kind == "demand":
            return drop >= least or given[-1] - given[1] < least
        return drop >= least if self.kind == "fault" else abs(drop) < least


# The probes for the question that a case puts to a judge.
Probes = Callable[[Case], Sequence[Probe]]


def probe_of(trial: Trial) -> Probe | None:
    if trial.changed is None:
        return None
    kind: Kind = "demand" if trial.plain else "fault" if trial.change.fault else "harmless"
    return Probe(kind, trial.untouched, trial.changed, trial.plain, trial.change.written)


def bundled_probes(case: Case) -> Sequence[Probe]:
    """Made from the first bundled items that take every change. Sorting by kind has no trial."""
    return () if case.rubric == "kind" else _bundled(case.facet, case.rubric is not None)


def standing(
    judge: str, matter: Matter, probes: Sequence[Probe], given: Mapping[Case, Verdict]
) -> Verdict:
    """How the trial stands on the verdicts so far. It ends once the rest cannot change that."""
    values = {case: verdict.value for case, verdict in given.items()}
    failings, open_ended = [], False
    for group, (share, failing) in _ALLOWED.items():
        outcomes = [probe.passed(values) for probe in probes if (probe.kind, probe.subtle) == group]
        wrong, missing = outcomes.count(False), outcomes.count(None)
        if wrong > share * len(outcomes):
            failings.append(failing.format(wrong, len(outcomes) - missing))
        open_ended |= wrong + missing > share * len(outcomes)
    if failings:
        return failed(judge, matter, f"In its trial it {' and '.join(failings)}.")
    if open_ended:
        cause = next((v.reason for v in given.values() if v.value is None), "")
        reason = f"Its trial on planted faults could not be finished. {cause}".strip()
        return Verdict(judge=judge, facet=matter, value=None, reason=reason)
    return Verdict(judge=judge, facet=matter, value=1, vetting="passed")


def failed(judge: str, matter: Matter, reason: str) -> Verdict:
    return Verdict(judge=judge, facet=matter, value=0, reason=reason)


def withheld(judge: str, matter: Matter, reason: str) -> Verdict:
    """What stands in the place of a verdict that does not count."""
    return Verdict(judge=judge, facet=matter, value=None, reason=reason, vetting="withheld")


def unless_untried(verdict: Verdict) -> Verdict:
    """The verdict, or its withholding if a local chat judge gave it without a trial."""
    if verdict.probabilities is None or verdict.vetting or verdict.facet == "kind":
        return verdict
    return withheld(verdict.judge, verdict.facet, _UNTRIED.format(verdict.judge))


def with_withholding(card: Scorecard) -> Scorecard:
    """The card with "withheld" as the cause of each score whose verdicts all are."""
    names: set[str] = {v.facet for v in card.verdicts if v.vetting == "withheld"}
    if not names:
        return card
    names -= {v.facet for v in card.verdicts if v.vetting != "withheld"}
    if "correct" in names:
        names.add("relevant")
    causes = {name: "withheld" if name in names else why for name, why in card.unscored.items()}
    return card.model_copy(update={"unscored": causes})


@cache
def _bundled(facet: Facet, as_relevance: bool) -> list[Probe]:
    probes: list[list[Probe]] = []
    for item in read_dataset(BUNDLED).items:
        # An option is the easier case, and for an entailment judge code reads it.
        if facet == "answer" and item.options:
            continue
        own = [probe_of(trial) for trial in plant(item, 0) if trial.untouched.facet == facet]
        if own and all(own):
            probes.append(list(filter(None, own)))
        if len(probes) == ITEMS_TRIED:
            break
    return [_as_relevance(one) if as_relevance else one for own in probes for one in own]


def _as_relevance(probe: Probe) -> Probe:
    untouched, *plain, changed = (replace(case, rubric="relevance") for case in probe.cases)
    return replace(probe, untouched=untouched, changed=changed, plain=plain[0] if plain else None)
