"""What the queue shows of an item, and how much it needs a person."""

import math
import re
from collections.abc import Iterator
from typing import Any

from pydantic import ValidationError

from anchor_av.annotating.kind import Document, Flaw, Summary
from anchor_av.core.digests import digest
from anchor_av.core.items import Item
from anchor_av.core.verification import ACCEPTED, DISCARDED, PENDING, STATE_TAG
from anchor_av.formats.explain import explain

# What verifiers judge, and what a test of the senses that a question needs was made on.
ASKED = ("question", "options", "answer", "segment")

_MAX_TITLE = 300
_MAX_PROBLEMS = 100
_PLACE = re.compile(r"`([^`]*)`")
# How much each finding counts. The weights are our own judgement.
_BY_STATE = {PENDING: 0.5, DISCARDED: 0.3, ACCEPTED: 0.1}
_PROBLEMS, _NO_EVIDENCE, _NO_ANSWER, _UNTIMED, _PROPOSALS = 0.9, 0.4, 0.3, 0.3, 0.1


def summarise(document: Document) -> Summary:
    problems: list[Flaw] = []
    try:
        findings = list(_findings(Item.model_validate(document)))
    except ValidationError as error:
        problems = [_flaw(message) for message in explain(error)[:_MAX_PROBLEMS]]
        findings = [(_PROBLEMS, ["It has problems that keep it from being finished"])]
    question = document.get("question")
    searched = (document.get(name) for name in ("question", "options", "answer", "media"))
    return Summary(
        title=" ".join(question.split())[:_MAX_TITLE] if isinstance(question, str) else "",
        words="\n".join(_texts([*searched, _step_texts(document.get("reference"))])),
        tags=list(_tags(document.get("tags"))),
        # As if each finding spoilt the item by a chance of its own.
        need=round(1 - math.prod(1.0 - weight for weight, _ in findings), 3),
        reasons=[reason for _, reasons in findings for reason in reasons],
        problems=problems,
        subject=digest([_whole(document.get(name)) for name in ASKED]),
    )


def _flaw(message: str) -> Flaw:
    place = _PLACE.match(message)
    return {"field": place[1] if place else "", "message": message}


def _findings(item: Item) -> Iterator[tuple[float, list[str]]]:
    review = item.extra.get("review")
    need = review.get("need") if isinstance(review, dict) else None
    if isinstance(review, dict) and isinstance(need, int | float):
        # The draft's own checks have already weighed all that follows.
        yield min(1, max(0, need)), list(_texts(review.get("reasons")))
    else:
        yield from _gaps(item)
    if (state := str(item.tags.get(STATE_TAG))) in _BY_STATE and item.tags.get(
        "state_by"
    ) != "human":
        why = "".join(f": {reason}" for reason in _texts(item.extra.get("state_reason")))
        yield _BY_STATE[state], [f"Proposed as {state}{why}"]


def _gaps(item: Item) -> Iterator[tuple[float, list[str]]]:
    if not (item.reference or item.boxes or item.pixel_boxes):
        yield _NO_EVIDENCE, ["It has no evidence"]
    if item.answer is None:
        yield _NO_ANSWER, ["It has no answer"]
    if any(step.cue != "logic" and not (step.spans or step.boxes) for step in item.reference):
        yield _UNTIMED, ["A step has no time"]
    if any((step.labelled_by or item.labelled_by) == "model" for step in item.reference):
        yield _PROPOSALS, ["It has a model's proposals"]


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for member in value:
            yield from _texts(member)


def _step_texts(steps: Any) -> list[Any]:
    given = [step for step in steps if isinstance(step, dict)] if isinstance(steps, list) else []
    return [step.get(name) for step in given for name in ("quote", "description", "analysis")]


def _tags(tags: Any) -> Iterator[tuple[str, str]]:
    for key, held in tags.items() if isinstance(tags, dict) else ():
        for value in held if isinstance(held, list) else [held]:
            yield key, str(value).lower() if isinstance(value, bool) else str(_whole(value))


def _whole(value: Any) -> Any:
    """A browser sends 8.0 back as 8."""
    if isinstance(value, list):
        return [_whole(member) for member in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value
