"""Check, summarise, compare and export items as documents of a workspace."""

import math
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from pydantic import ValidationError

from anchor_av.core import spans
from anchor_av.core.digests import digest
from anchor_av.core.geometry import box_iou
from anchor_av.core.items import Item, Labeller, Step, Xyxy
from anchor_av.core.modality import NEEDS_TAG, SCREENING_KEY
from anchor_av.core.references import MODALITIES, Reference, reference_of
from anchor_av.core.settings import Rules
from anchor_av.core.spans import Span
from anchor_av.core.verification import (
    ACCEPTED,
    DISCARDED,
    PENDING,
    STATE_TAG,
    in_state,
    mean_ratings,
    verdict_of,
)
from anchor_av.formats.attaching import TIME_SLACK_SECONDS, doubts, inspect, late_start
from anchor_av.formats.keys import explain
from anchor_av.formats.writing import Losses
from anchor_av.studio.items.source import as_document
from anchor_av.studio.workspace.history import changed_fields
from anchor_av.studio.workspace.kind import Document, Finished, Flaw, Rendered, Summary

# How far two people's versions of an item agree. Each measure is the same either way round.

MEASURES = {
    "answer": "Same answer",
    "visual_iou": "Visual spans, IoU",
    "audio_iou": "Audio spans, IoU",
    "box_iou": "Boxes, IoU",
}
# Finding the boxes at one moment looks at every key frame, and an item can have thousands.
_MAX_MOMENTS = 100


def compare(first: Item, second: Item) -> dict[str, float | None]:
    # Of the evidence as the scorer reads it, under its default rules.
    one, other = (
        reference_of(item, item.segment or (0.0, math.inf), Rules()) for item in (first, second)
    )
    answers = [" ".join((item.answer or "").casefold().split()) for item in (first, second)]
    return {
        "answer": float(answers[0] == answers[1]) if any(answers) else None,
        **{f"{cue}_iou": _span_iou(one.spans(cue), other.spans(cue)) for cue in MODALITIES},
        "box_iou": _track_iou(one, other),
    }


def _span_iou(first: Sequence[Span], second: Sequence[Span]) -> float | None:
    either = spans.length([*first, *second])
    return spans.length(spans.intersect(first, second)) / either if either else None


def _track_iou(first: Reference, second: Reference) -> float | None:
    """Return the mean over the moments at which either person set a key frame."""
    moments = sorted({box.seconds for each in (first, second) for box in each.key_boxes})
    if not moments:
        return None
    sampled = moments[:: math.ceil(len(moments) / _MAX_MOMENTS)]
    return fmean(_matched_iou(first.boxes_at(at), second.boxes_at(at)) for at in sampled)


def _matched_iou(first: Sequence[Xyxy], second: Sequence[Xyxy]) -> float:
    # Under the best pairing. A box without a partner counts 0; one that two steps share, once.
    from scipy.optimize import linear_sum_assignment

    if not (first and second):
        return 0.0
    overlaps = [[box_iou(a, b) for b in dict.fromkeys(second)] for a in dict.fromkeys(first)]
    rows, columns = linear_sum_assignment(overlaps, maximize=True)
    paired: float = sum(overlaps[row][column] for row, column in zip(rows, columns, strict=True))
    return paired / max(len(overlaps), len(overlaps[0]))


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
    makers = [step.labelled_by or item.labelled_by for step in item.reference]
    if "model" in makers or (item.boxes and item.labelled_by == "model"):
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
    # A browser sends 8.0 back as 8.
    if isinstance(value, list):
        return [_whole(member) for member in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


_VERSION = 1
# What a trace spells out of each step. Boxes are kept apart from it.
_TOLD = ("cue", "spans", "quote", "description", "analysis")


def refined(finished: Finished) -> Item:
    item = _as_shown(Item.model_validate(finished.document))
    draft = _as_shown(
        Item.model_validate(finished.draft | {"question": "-", "segment": item.segment})
    )
    changed = set(changed_fields(finished.draft, finished.document))
    if _told(finished.draft) == _told(finished.document):
        changed.discard("reference")
    item = _without_stale(item, changed)
    record: dict[str, Any] = {
        "version": _VERSION,
        "finished_by": finished.by,
        "finished_at": finished.at,
        "reviewed_by": finished.reviewed_by,
    }
    if marks := finished.marks:
        record["ratings"] = mean_ratings(marks)
        item = in_state(item, verdict_of(marks), "human", f"People who verified it: {len(marks)}")
    # An item's own label is that of its boxes, and of each step that names no other.
    untouched = not set(item.boxes).isdisjoint(draft.boxes) and item.labelled_by != "human"
    maker: Labeller = (draft.labelled_by or "source") if untouched else "human"
    return item.model_copy(
        update={
            "media": finished.media or item.media,
            "reference": tuple(_credited(step, draft, maker) for step in item.reference),
            "labelled_by": maker,
            "extra": item.extra | {"studio": record},
        }
    )


def _told(document: dict[str, Any]) -> list[list[Any]]:
    steps = map(Step.model_validate, document.get("reference", ()))
    return [[getattr(step, name) for name in _TOLD] for step in steps]


def _credited(step: Step, draft: Item, usual: Labeller) -> Step:
    # A proposal that nobody settled stays the model's, and an untouched step stays its maker's.
    maker = step.labelled_by or draft.labelled_by or "source"
    if maker != "model" and step not in draft.reference:
        maker = "human"
    return step.model_copy(update={"labelled_by": None if maker == usual else maker})


def _as_shown(item: Item) -> Item:
    """Return the item without those of its own boxes that the editor does not put before anyone."""
    start, end = item.segment or (0.0, math.inf)
    near = (box for box in item.boxes if start - TIME_SLACK_SECONDS <= box.seconds <= end)
    # The frame on screen at the start of a segment came up a moment before it.
    boxes = (box.model_copy(update={"seconds": max(start, box.seconds)}) for box in near)
    return item.model_copy(update={"boxes": tuple(boxes), "pixel_boxes": ()})


def _without_stale(item: Item, changed: set[str]) -> Item:
    # Judges read the trace and the source's own wording, so neither may outlive an edit.
    trace, keys, tags = item.trace, set(), set()
    if changed & {"reference", "answer", "options", "segment"}:
        trace = None
        keys |= {"gemini_analysis"}
    if changed & set(ASKED):
        keys |= {"question", "answer", SCREENING_KEY}
        tags |= {NEEDS_TAG} if SCREENING_KEY in item.extra else set()
    if changed & set(ASKED) and "state_by" in item.tags:
        keys |= {"state_reason"}
        tags |= {STATE_TAG, "state_by"}
    extra = {key: value for key, value in item.extra.items() if key not in keys}
    if isinstance(review := extra.get("review"), dict) and "need" in review:
        rest = {key: value for key, value in review.items() if key not in ("need", "reasons")}
        del extra["review"]
        extra |= {"review": rest} if rest else {}
    kept = {key: value for key, value in item.tags.items() if key not in tags}
    return item.model_copy(update={"trace": trace, "tags": kept, "extra": extra})


class ItemKind:
    name = "items"
    # A browser would round the long integers in `extra`, and a trace is the source's own text.
    fixed: tuple[str, ...] = ("version", "id", "media", "trace", "extra")
    measures: Mapping[str, str] = MEASURES
    formats: tuple[str, ...] = ("native", "anchor")
    verified = True

    def summarise(self, document: Document) -> Summary:
        return summarise(document)

    def misfits(self, document: Document, media: str) -> list[Flaw]:
        try:
            item = _as_shown(Item.model_validate(document))
        except ValidationError:
            return []
        if isinstance(info := inspect(media), str):
            return [{"field": "media", "message": info}]
        unanswered = "no option is marked as right. Click the letter of the right one."
        found = [
            ("answer", unanswered if item.options and item.answer is None else None),
            ("segment", late_start(item, info)),
            *(("reference", doubt) for doubt in doubts(item, info)),
        ]
        return [{"field": name, "message": why[0].upper() + why[1:]} for name, why in found if why]

    def blank(self, id: str, media: str) -> Document:
        return as_document(Item(id=id, media=media, question="-")) | {"question": ""}

    def unanswered(self, document: Document) -> Document:
        return document | {"answer": None, "reference": [], "boxes": []}

    def compare(self, first: Document, second: Document) -> dict[str, float | None]:
        return compare(Item.model_validate(first), Item.model_validate(second))

    def render(self, finished: Iterable[Finished], format: str, folder: Path | None) -> Rendered:
        from anchor_av.benchmarks.anchor.writer import anchor_text
        from anchor_av.formats.native import native_text

        items, losses = [], Losses()
        for each in finished:
            items.append(item := refined(each))
            if each.document.get("pixel_boxes") or len(each.document.get("boxes", ())) > len(
                item.boxes
            ):
                losses.note(
                    item, "Boxes that lie outside the segment, or could not be shown, are left out."
                )
        if format == "anchor":
            pieces = list(anchor_text(items, folder, losses))
        else:
            pieces = list(native_text(items, folder))
        for item in items:
            if not (Path(item.media).is_absolute() and os.path.isfile(item.media)):  # noqa: PTH113
                losses.note(item, "The media was not found. Give --media when you use the file.")
        return Rendered(pieces, list(losses.messages()), complete=not losses.left_out)


ITEMS = ItemKind()
