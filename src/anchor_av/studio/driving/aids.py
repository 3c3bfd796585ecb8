"""Offer words, suggestions and masks to a person who labels a driving frame."""

from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from sqlite3 import Connection
from typing import Any

import numpy as np

from anchor_av.building.pipeline import FailedError, Pipeline
from anchor_av.driving import vocabulary
from anchor_av.driving.data.folders import read_frame, read_sample
from anchor_av.driving.data.layout import natural
from anchor_av.driving.data.panorama import project
from anchor_av.driving.motion import motion_of, speeds
from anchor_av.driving.plans import consistency, parse_plan, repaired_plan
from anchor_av.driving.records import MAX_ELEMENTS, Annotation, DrivingFrame
from anchor_av.driving.tools import base
from anchor_av.driving.tools.base import ToolTask, pixels_of
from anchor_av.driving.tools.outlines import Masks, Outliner
from anchor_av.driving.tools.rules import DIRECTIONS, direction, light_colour
from anchor_av.media.reader import LocalMediaReader
from anchor_av.running.calls import Caller, CallOptions
from anchor_av.running.prompts import Prompts
from anchor_av.running.store import open_store
from anchor_av.studio.assistant import TRACKER, Assistant
from anchor_av.studio.driving.sheets import Origin, SheetElement, SheetMask, pack
from anchor_av.studio.workspace.editing import Editor
from anchor_av.studio.workspace.entries import DONE, row_of
from anchor_av.studio.workspace.history import Copy
from anchor_av.studio.workspace.kind import Document, RefusedError, UnknownError
from anchor_av.studio.workspace.store import SHARED, Workspace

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

    mask: SheetMask | None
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


def suggestions(picture: Path, pick: SheetElement) -> dict[str, str | None]:
    """Return what the tools would say of an element, by attribute."""
    task = _task(picture, pick)
    found: dict[str, str | None] = {"location": direction(pick.box, task.sheet.size)}
    if vocabulary.fine_type(pick.type) == "Traffic light":
        found["content"] = light_colour(pixels_of(task.sheet), task.element)
    return found


def propose(assistant: Assistant, picture: Path, pick: SheetElement) -> Proposal:
    """Return the mask that `anchor drive annotate` would give it.

    A click also gets that mask's box.
    """
    task, model = _task(picture, pick), Outliner(TRACKER, assistant.tracker())
    with open_store(None, "create") as store:
        pipeline = Pipeline(
            Caller(store, [model], CallOptions()), LocalMediaReader(), Prompts(), BytesIO()
        )
        try:
            found = Masks(model).find(task, pipeline)
        except FailedError as error:
            raise RefusedError(str(error)) from error
    if "mask" not in found.values:
        return Proposal(None, found.flag)
    box = found.values.get("box", pick.box)
    return Proposal(SheetMask(box=box, runs=pack(found.values["mask"])), None)


def _task(picture: Path, pick: SheetElement) -> ToolTask:
    sample = read_sample(picture.parent)
    try:
        alone = Annotation(elements=(pick.element(sample.size),))
    except ValueError as error:
        raise RefusedError("The element is damaged. Delete it, and add it again.") from error
    return ToolTask(base.OpenFrame(picture, sample.size, sample.frame, alone, alone), 0, ())


def picture_of(workspace: Workspace, id: str) -> Path:
    with workspace.transaction() as db:
        path = workspace.media_path(db, row_of(db, id)["media"])
    if path is None or not path.is_file():
        raise UnknownError(f"The panorama of {id} was not found. Start the studio on its frames.")
    return path


def neighbours(editor: Editor, id: str) -> dict[str, Any]:
    # A reviewer goes only to frames that they can review.
    with editor.workspace.transaction() as db:
        scene = _scene(db, id)
    names = sorted(scene, key=natural)
    at = names.index(id)
    before, after = (
        [name for name in side if not editor.review or scene[name] not in (None, editor.user)]
        for side in (names[:at], names[at + 1 :])
    )
    return {
        "number": at + 1,
        "count": len(names),
        "previous": before[-1] if before else None,
        "next": after[0] if after else None,
    }


def glance(editor: Editor, id: str) -> Document:
    """Return a document as this person would find it, without taking it from the queue."""
    with editor.workspace.transaction() as db:
        number = row_of(db, id)["number"]
        shared, own = Copy(db, number, SHARED), Copy(db, number, editor.user)
        if not editor.review:
            return shared.head().version.document
        if own.exists():
            return own.head().version.document
        return shared.version(shared.head().facts["draft"]).document


def drive(editor: Editor, id: str) -> dict[str, Any]:
    # The path is in metres, and `road` is its future in pixels of the panorama.
    frame = _frame(editor.workspace, id)
    size = Origin.model_validate(glance(editor, id)["origin"]).size
    future = frame.future.positions
    road = project([(x, y, 0) for x, y in ((0, 0), *future)], frame, size)
    return {
        "past": frame.past.positions,
        "future": future,
        "road": road[np.isfinite(road).all(axis=1)].round(1).tolist(),
        "speed": speeds(frame).v0,
        "intent": frame.intent,
        "motion": (motion := motion_of(frame)) and motion._asdict(),
    }


def plan_check(workspace: Workspace, id: str, plan: str) -> dict[str, Any]:
    # `agrees` is None where it is not judged.
    frame = _frame(workspace, id)
    found = consistency(plan, frame)
    return {
        "read": parse_plan(plan, speeds(frame).v0)._asdict(),
        "agrees": found and found._asdict(),
        "repaired": repaired_plan(plan, frame),
    }


def _frame(workspace: Workspace, id: str) -> DrivingFrame:
    return read_frame(picture_of(workspace, id).parent)


def _scene(db: Connection, id: str) -> dict[str, str | None]:
    """Return each frame of the scene, with who finished it."""
    row_of(db, id)
    scene = id.rpartition("-")[0]
    # A range of the index on ids: the full stop is the character after the hyphen.
    rows = db.execute(
        "SELECT id, state, finished_by FROM entries WHERE listed AND id > ? AND id < ?",
        (f"{scene}-", f"{scene}."),
    )
    return {id: None} | {
        row["id"]: row["finished_by"] if row["state"] in DONE else None
        for row in rows
        if row["id"].rpartition("-")[0] == scene
    }
