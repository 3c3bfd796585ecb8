"""What the studio offers a person who labels an element: words, suggestions and masks."""

from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Any

from anchor_av.annotating.assistant import TRACKER, Assistant
from anchor_av.annotating.errors import RefusedError
from anchor_av.building.workshop import FailedError, Workshop
from anchor_av.driving import vocabulary
from anchor_av.driving.data.folders import read_sample
from anchor_av.driving.records import MAX_ELEMENTS, Annotation
from anchor_av.driving.refining.packing import pack
from anchor_av.driving.refining.sheets import Outline, Pick
from anchor_av.driving.tools import frames
from anchor_av.driving.tools.lights import light_colour
from anchor_av.driving.tools.location import DIRECTIONS, direction
from anchor_av.driving.tools.outlines import Masks, Outliner
from anchor_av.driving.tools.pictures import pixels_of
from anchor_av.driving.tools.tasks import Task
from anchor_av.media.footage import LocalFootage
from anchor_av.running.calls import Caller, Pace
from anchor_av.running.prompts import Prompts
from anchor_av.running.store import open_store

# These attributes are free text. The scorer puts each phrase here in a class of its own.
_LANES = (
    "in the same lane", "in the adjacent lane", "in the oncoming lane", "on the cross street",
    "at the roadside",
)  # fmt: skip
_BEHAVIOURS = (
    *vocabulary.COMMON_BEHAVIOURS, "accelerating", "decelerating", "turn left", "turn right",
    "lane change", "backing",
)  # fmt: skip
_CONTENTS = (
    *vocabulary.MAIN_CONTENTS, "yield", "speed limit", "no turn", "keep left", "keep right",
    "lane guiding",
)  # fmt: skip


@dataclass(frozen=True)
class Proposal:
    """A mask, or else why there is none."""

    mask: Outline | None
    doubt: str | None


def words() -> dict[str, Any]:
    return {
        "most": MAX_ELEMENTS,
        "categories": {
            category: (*types, vocabulary.OTHER_TYPE)
            for category, types in vocabulary.CATEGORIES.items()
        },
        "attributes": {name: vocabulary.attributes_of(name) for name in vocabulary.TYPES},
        "context": vocabulary.CONTEXT,
        "events": vocabulary.EVENTS,
        "phrases": {
            "location": [f"{side} {lane}" for side in DIRECTIONS for lane in _LANES],
            "intention": _BEHAVIOURS,
            "state": _BEHAVIOURS,
            "content": _CONTENTS,
            "plan": [
                f"{lateral} and {speed}"
                for lateral in vocabulary.LATERAL_ACTIONS
                for speed in vocabulary.LONGITUDINAL_ACTIONS
            ],
        },
    }


def suggestions(picture: Path, pick: Pick) -> dict[str, str | None]:
    """What the tools would say of an element, by attribute."""
    task = _task(picture, pick)
    found: dict[str, str | None] = {"location": direction(pick.box, task.sheet.size)}
    if vocabulary.fine_type(pick.type) == "Traffic light":
        found["content"] = light_colour(pixels_of(task.sheet), task.element)
    return found


def propose(assistant: Assistant, picture: Path, pick: Pick) -> Proposal:
    """The mask that `anchor drive annotate` would give it. A click also gets that mask's box."""
    task, model = _task(picture, pick), Outliner(TRACKER, assistant.tracker())
    with open_store(None, "create") as store:
        workshop = Workshop(Caller(store, [model], Pace()), LocalFootage(), Prompts(), BytesIO())
        try:
            found = Masks(model).find(task, workshop)
        except FailedError as error:
            raise RefusedError(str(error)) from error
    if "mask" not in found.values:
        return Proposal(None, found.flag)
    box = found.values.get("box", pick.box)
    return Proposal(Outline(box=box, runs=pack(found.values["mask"])), None)


def _task(picture: Path, pick: Pick) -> Task:
    sample = read_sample(picture.parent)
    try:
        alone = Annotation(elements=(pick.element(sample.size),))
    except ValueError as error:
        raise RefusedError("The element is damaged. Delete it, and add it again.") from error
    return Task(frames.Sheet(picture, sample.size, sample.frame, alone, alone), 0, ())
