"""The checker's verdicts on a question: general, particular to its task, and on its options."""

from collections.abc import Sequence

from anchor_av.building.questions.desk import Desk, script
from anchor_av.building.questions.ordering import put_in_order, relabelled
from anchor_av.building.questions.records import Candidate, Draft
from anchor_av.building.questions.tasks import GENERAL_CHECKS, RULES
from anchor_av.building.workshop import RejectedError
from anchor_av.core.choices.extracting import option_letter


def check_generally(desk: Desk, draft: Draft) -> Draft:
    """From the question, the answer and the explanation alone."""
    _require(desk, draft, GENERAL_CHECKS, with_captions=False)
    return draft


def check_for_task(desk: Desk, draft: Draft) -> Draft:
    if draft.events:
        draft = put_in_order(desk, draft)
    if checks := RULES[draft.task.code].checks:
        _require(desk, draft, checks, with_captions=True)
    return relabelled(desk, draft) if draft.events else draft


def fault_in_options(desk: Desk, candidate: Candidate) -> str | None:
    """The checker is not told the answer, and must find that it alone is true."""
    item, draft = candidate.item, candidate.draft
    if draft.events:
        # Three events in a checked order are in no other.
        return None
    predicted = draft.target[1] if draft.target else 0
    scenes = draft.film.within((draft.run[0], max(draft.run[1], predicted)))
    options = {option_letter(place): option for place, option in enumerate(item.options)}
    prompt = desk.text(
        "options",
        scenes=script(scenes, draft.task.audio),
        synopsis=draft.synopsis,
        last_shown=draft.run[1] if predicted > draft.run[1] else None,
        question=item.question,
        options=options,
    )
    verdicts, reasoning = desk.decide(prompt, [f"Option {letter}" for letter in options])
    true = [option for option, verdict in zip(item.options, verdicts, strict=True) if verdict]
    if item.answer not in true:
        return f"The captions do not bear out the answer: {reasoning}"
    return f"A distractor is true as well: {reasoning}" if len(true) > 1 else None


def _require(desk: Desk, draft: Draft, checks: Sequence[str], *, with_captions: bool) -> None:
    prompt = desk.text(
        "check",
        scenes=script(draft.scenes, draft.task.audio) if with_captions else [],
        question=draft.question,
        answer=draft.answer,
        explanation=draft.explanation,
    )
    verdicts, reasoning = desk.decide(prompt, checks)
    if not all(verdicts):
        raise RejectedError(f"Fails the {checks[verdicts.index(False)].lower()} check: {reasoning}")
