"""An item on its way to having evidence, and how much it then needs a person."""

import math
from collections.abc import Iterable
from enum import Enum
from typing import Any

from anchor_av.core.items import Box, Item, Line, Record, Step
from anchor_av.core.results import Response

# No check reads the picture as a person would, so no draft is free of need.
_LEAST_NEED = 0.1
_EVIDENCE = {"reference", "boxes", "pixel_boxes", "trace", "labelled_by"}


class Fault(Enum):
    """Why a person should look, and how much it counts. The weights are our own judgement."""

    SILENCE = "A sound was claimed in silence", 0.6
    UNHEARD = "A quote was not heard", 0.6
    NO_ANSWER = "The answer is not known", 0.5
    OTHER_WORDS = "The draft's answer is not the known one word for word", 0.4
    UNSEEN = "Something was claimed without a picture", 0.6
    OUTSIDE = "A time lay outside the clip", 0.4
    UNTIMED = "A cue without a readable time was left out", 0.3
    DEAF = "A sound is described that the model could not hear", 0.5
    UNCHECKED = "A quote could not be checked", 0.3
    MOVED = "A quote was moved to where it is said", 0.2
    BROAD = "Nearly the whole clip is cited", 0.2
    GUIDED = "A small model filled in a form", 0.4
    NO_BOX = "A visual cue has no box", 0.4
    UNRELATED = "An object is in neither the question nor its cue", 0.3
    NOT_FOUND = "The detector did not find an object", 0.5
    OWN_BOX = "No detector confirms the model's box", 0.3
    ELSEWHERE = "The detector and the model put an object in different places", 0.3
    SEVERAL = "The surest of several such objects was taken", 0.3
    LOST = "The tracker lost an object in part of its span", 0.25


class Doubt(Record):
    fault: str
    weight: float
    detail: str = ""


def doubt(fault: Fault, detail: str = "") -> Doubt:
    return Doubt(fault=fault.value[0], weight=fault.value[1], detail=detail)


class Sighting(Record):
    """An object that a step names, with the drafting model's own boxes for it."""

    step: int
    name: str
    boxes: tuple[Box, ...] = ()


class Draft(Record):
    """`place` is the item's in its data set. Each stage fills in more; times are the file's."""

    item: Item
    place: int
    sounds: tuple[Line, ...] = ()
    response: Response | None = None
    answer: str | None = None
    steps: tuple[Step, ...] = ()
    sightings: tuple[Sighting, ...] = ()
    doubts: tuple[Doubt, ...] = ()

    @property
    def id(self) -> str:
        return self.item.id


def has_evidence(item: Item) -> bool:
    return bool(item.reference or item.boxes or item.pixel_boxes or item.trace)


def keeps_evidence(item: Item) -> bool:
    """Only evidence that is known to be a model's throughout is drafted again."""
    makers = {item.labelled_by, *(step.labelled_by or item.labelled_by for step in item.reference)}
    return has_evidence(item) and makers != {"model"}


def need_of(doubts: Iterable[Doubt]) -> float:
    """As if each kind of fault spoilt the draft by a chance of its own."""
    weights = {each.fault: each.weight for each in doubts}.values()
    return round(1 - (1 - _LEAST_NEED) * math.prod(1 - weight for weight in weights), 3)


def as_item(draft: Draft, makers: dict[str, str]) -> Item:
    """`makers` names the models. Evidence that the draft replaces stays in `extra`."""
    item, doubts = draft.item, sorted(dict.fromkeys(draft.doubts), key=lambda d: -d.weight)
    made: dict[str, Any] = {
        "version": 1,
        **makers,
        "answer": draft.answer,
        "objects": [
            [each.name for each in draft.sightings if each.step == number and each.name]
            for number in range(len(draft.steps))
        ],
    }
    if has_evidence(item):
        made["replaced"] = item.model_dump(mode="json", include=_EVIDENCE, exclude_defaults=True)
    earlier = item.extra.get("review", {})
    review = {
        **(earlier if isinstance(earlier, dict) else {"earlier": earlier}),
        "need": need_of(doubts),
        "reasons": [f"{d.fault}: {d.detail}" if d.detail else d.fault for d in doubts],
    }
    return item.model_copy(
        update={
            "reference": draft.steps,
            "boxes": (),
            "pixel_boxes": (),
            "trace": None,
            "labelled_by": "model",
            "extra": {**item.extra, "draft": made, "review": review},
        }
    )
