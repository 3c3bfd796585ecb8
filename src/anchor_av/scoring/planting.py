"""Trials for judges: an item's reference as a reply, untouched and with one change."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from random import Random

from anchor_av.core.choices.extracting import lettered_options
from anchor_av.core.digests import seed_of
from anchor_av.core.items import Item, Step
from anchor_av.core.requests import Reply
from anchor_av.core.results import Facet
from anchor_av.core.traces.parser import parse_trace
from anchor_av.scoring.answers import read_reply
from anchor_av.scoring.cases import RATED_FACETS, Case, cases_for
from anchor_av.scoring.changes import EDITS, Draft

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
class Trial:
    """One change to one item, for one facet. `changed` is None if it could not be made."""

    item: Item
    change: Change
    untouched: Case
    changed: Case | None
    # For a fault with an instruction, the same fault without it.
    plain: Case | None = None


def plant(item: Item, seed: int) -> Iterator[Trial]:
    """Every trial of an item; none if it has no steps. They depend on no other item."""
    steps = item.reference or _parsed_steps(item.trace or "")
    if not steps:
        return
    draft = Draft(item, steps, _own_answer(item))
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
                yield Trial(item, change, untouched[facet], case, plain.get(facet))


def cases_of(trials: Iterable[Trial]) -> list[Case]:
    """Each case once, next to those whose prompts open alike: a local judge reads that once."""
    cases = {case for trial in trials for case in (trial.untouched, trial.changed) if case}

    def opening(case: Case) -> tuple[str, ...]:
        # The prompts for an answer open with their rubric, and the others with the case.
        rubric = case.facet if case.facet in _ANSWER else ""
        return rubric, case.question, case.reference, case.reply, case.facet

    return sorted(cases, key=opening)


def _edited(draft: Draft, edits: Iterable[str], seed: int) -> Draft | None:
    for edit in edits:
        # Seeded by edit and not by change, so a fault is the same with and without an instruction.
        edited = EDITS[edit](draft, Random(seed_of(seed, draft.item.id, edit)))
        if edited is None:
            return None
        draft = edited
    return draft


def _cases(draft: Draft | None) -> dict[Facet, Case]:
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
