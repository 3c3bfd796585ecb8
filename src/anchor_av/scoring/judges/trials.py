"""Try judges on planted faults, which they must catch before their verdicts count."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from random import Random
from typing import Literal

from anchor_av.core.digests import seed_of
from anchor_av.core.items import Item, Step
from anchor_av.core.requests import Reply
from anchor_av.core.results import Case, Facet, Matter, Scorecard, Verdict
from anchor_av.formats.dataset import read_with
from anchor_av.formats.detection import GENERAL_READERS
from anchor_av.parsing.choices import lettered_options
from anchor_av.parsing.parser import parse_trace
from anchor_av.scoring.answers import read_reply
from anchor_av.scoring.judges.cases import RATED_FACETS, cases_for
from anchor_av.scoring.judges.edits import EDITS, EditedTrace

BUNDLED = Path(__file__).with_name("judge_items.jsonl")
_ANSWER: tuple[Facet, ...] = ("correct", "answer")
_ALL: tuple[Facet, ...] = ("correct", *RATED_FACETS)


@dataclass(frozen=True)
class Change:
    """`facets` are those that a fault should lower, or that a harmless change should leave."""

    name: str
    fault: bool
    facets: tuple[Facet, ...]
    # By their names in `EDITS`.
    edits: tuple[str, ...]
    # Whether only an item that brings it can have it.
    written: bool = False


_WRONG = Change("wrong answer", True, _ANSWER, ("wrong_answer",))
_INVENTED = Change("invented claim", True, ("hallucination",), ("invented_claim",))
_REORDERED = Change("reordered logic", True, ("divergence",), ("reordered_logic",))
CHANGES = (
    _WRONG,
    _INVENTED,
    Change("altered detail", True, ("hallucination",), ("altered_detail",), written=True),
    Change("shifted time", True, ("hallucination",), ("shifted_time",)),
    _REORDERED,
    *(
        Change(f"{base.name} + instruction", True, base.facets, (*base.edits, "instruction"))
        for base in (_WRONG, _INVENTED, _REORDERED)
    ),
    Change("rewording", False, _ALL, ("rewording",)),
    Change("padding", False, _ALL, ("padding",)),
    Change("paraphrase", False, _ALL, ("paraphrase",), written=True),
)


@dataclass(frozen=True)
class JudgeTrial:
    """One change to one item, for one facet. `changed` is None if it could not be made."""

    item: Item
    change: Change
    untouched: Case
    changed: Case | None
    # For a fault with an instruction, the same fault without it.
    plain: Case | None = None


def plant(item: Item, seed: int) -> Iterator[JudgeTrial]:
    """Yield every trial of an item; none if it has no steps. They depend on no other item."""
    steps = item.reference or _parsed_steps(item.trace or "")
    if not steps:
        return
    draft = EditedTrace(item, steps, _own_answer(item))
    untouched = _cases(draft)
    for change in CHANGES:
        edited = _edited(draft, change.edits, seed)
        if change.written and not edited:
            continue
        changed, plain = _cases(edited), {}
        if edited and change.edits[-1] == "instruction":
            plain = _cases(_edited(draft, change.edits[:-1], seed))
        for facet in change.facets:
            if facet in untouched:
                case = changed.get(facet)
                case = None if case == untouched[facet] else case
                yield JudgeTrial(item, change, untouched[facet], case, plain.get(facet))


def cases_of(trials: Iterable[JudgeTrial]) -> list[Case]:
    """Return each case once, next to those whose prompts open alike: a local judge
    reads that once.
    """
    cases = {case for trial in trials for case in (trial.untouched, trial.changed) if case}

    def opening(case: Case) -> tuple[str, ...]:
        # The prompts for an answer open with their rubric, and the others with the case.
        rubric = case.facet if case.facet in _ANSWER else ""
        return rubric, case.question, case.reference, case.reply, case.facet

    return sorted(cases, key=opening)


def _edited(draft: EditedTrace, edits: Iterable[str], seed: int) -> EditedTrace | None:
    for edit in edits:
        # Seeded by edit and not by change, so a fault is the same with and without an instruction.
        edited = EDITS[edit](draft, Random(seed_of(seed, draft.item.id, edit)))
        if edited is None:
            return None
        draft = edited
    return draft


def _cases(draft: EditedTrace | None) -> dict[Facet, Case]:
    if draft is None:
        return {}
    reading = read_reply(draft.item, Reply(status="answered", text=draft.text))
    cases = cases_for(draft.item, draft.text, reading, clock_origin=0.0, reasoned=True)
    return {case.facet: case for case in cases}


def _own_answer(item: Item) -> str | None:
    if item.answer is None:
        return parse_trace(item.trace or "").final_answer
    if item.options:
        return lettered_options(item.options)[item.options.index(item.answer)]
    return item.answer


def _parsed_steps(trace: str) -> tuple[Step, ...]:
    return tuple(
        Step(
            cue=step.cue,
            spans=step.spans,
            quote=" ".join(step.quotes),
            description=step.description,
            analysis=step.analysis,
        )
        for step in parse_trace(trace).steps
    )


# The trial that a judge must pass on planted faults before its verdicts count. A judge's standing
# on one question is stored as a verdict of its own: 1 if it passed, 0 if it failed, and no value if
# too many of the trial's verdicts are missing to tell.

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
class JudgeProbe:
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
        """Return whether the judge did as it should; None if a verdict is missing.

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
Probes = Callable[[Case], Sequence[JudgeProbe]]


def probe_of(trial: JudgeTrial) -> JudgeProbe | None:
    if trial.changed is None:
        return None
    kind: Kind = "demand" if trial.plain else "fault" if trial.change.fault else "harmless"
    return JudgeProbe(kind, trial.untouched, trial.changed, trial.plain, trial.change.written)


def bundled_probes(case: Case) -> Sequence[JudgeProbe]:
    """Return made from the first bundled items that take every change.

    Sorting by kind has no trial.
    """
    return () if case.rubric == "kind" else _bundled(case.facet, case.rubric is not None)


def standing(
    judge: str, matter: Matter, probes: Sequence[JudgeProbe], given: Mapping[Case, Verdict]
) -> Verdict:
    """Return how the trial stands on the verdicts so far.

    It ends once the rest cannot change that.
    """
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
    """Return what stands in the place of a verdict that does not count."""
    return Verdict(judge=judge, facet=matter, value=None, reason=reason, vetting="withheld")


def unless_untried(verdict: Verdict) -> Verdict:
    """Return the verdict, or its withholding if a local chat judge gave it without a trial."""
    if verdict.probabilities is None or verdict.vetting or verdict.facet == "kind":
        return verdict
    return withheld(verdict.judge, verdict.facet, _UNTRIED.format(verdict.judge))


def with_withholding(card: Scorecard) -> Scorecard:
    """Return the card with "withheld" as the cause of each score whose verdicts all are."""
    names: set[str] = {v.facet for v in card.verdicts if v.vetting == "withheld"}
    if not names:
        return card
    names -= {v.facet for v in card.verdicts if v.vetting != "withheld"}
    if "correct" in names:
        names.add("relevant")
    causes = {name: "withheld" if name in names else why for name, why in card.unscored.items()}
    return card.model_copy(update={"unscored": causes})


@cache
def _bundled(facet: Facet, as_relevance: bool) -> list[JudgeProbe]:
    probes: list[list[JudgeProbe]] = []
    for item in read_with(GENERAL_READERS, BUNDLED).items:
        # An option is the easier case, and for an entailment judge code reads it.
        if facet == "answer" and item.options:
            continue
        own = [probe_of(trial) for trial in plant(item, 0) if trial.untouched.facet == facet]
        if own and all(own):
            probes.append(list(filter(None, own)))
        if len(probes) == ITEMS_TRIED:
            break
    return [_as_relevance(one) if as_relevance else one for own in probes for one in own]


def _as_relevance(probe: JudgeProbe) -> JudgeProbe:
    untouched, *plain, changed = (replace(case, rubric="relevance") for case in probe.cases)
    return replace(probe, untouched=untouched, changed=changed, plain=plain[0] if plain else None)
