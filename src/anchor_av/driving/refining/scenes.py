"""A frame among the others of its scene, and what the ego did around it."""

from pathlib import Path
from sqlite3 import Connection
from typing import Any

import numpy as np

from anchor_av.annotating.editing import Editor
from anchor_av.annotating.entries import DONE, row_of
from anchor_av.annotating.errors import UnknownError
from anchor_av.annotating.history import Copy
from anchor_av.annotating.kind import Document
from anchor_av.annotating.schema import SHARED
from anchor_av.annotating.workspace import Workspace
from anchor_av.driving.data.folders import read_frame
from anchor_av.driving.data.layout import natural
from anchor_av.driving.data.panorama import project
from anchor_av.driving.motion import motion_of, speeds
from anchor_av.driving.plans import consistency, parse_plan, repaired_plan
from anchor_av.driving.records import Frame
from anchor_av.driving.refining.sheets import Origin


def picture_of(workspace: Workspace, id: str) -> Path:
    with workspace.transaction() as db:
        path = workspace.media_path(db, row_of(db, id)["media"])
    if path is None or not path.is_file():
        raise UnknownError(f"The panorama of {id} was not found. Start the studio on its frames.")
    return path


def neighbours(editor: Editor, id: str) -> dict[str, Any]:
    """A reviewer goes only to frames that they can review."""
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
    """A document as this person would find it, without taking it from the queue."""
    with editor.workspace.transaction() as db:
        number = row_of(db, id)["number"]
        shared, own = Copy(db, number, SHARED), Copy(db, number, editor.user)
        if not editor.review:
            return shared.head().version.document
        if own.exists():
            return own.head().version.document
        return shared.version(shared.head().facts["draft"]).document


def drive(editor: Editor, id: str) -> dict[str, Any]:
    """The path is in metres, and `road` is its future in pixels of the panorama."""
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
    """`agrees` is None where it is not judged."""
    frame = _frame(workspace, id)
    found = consistency(plan, frame)
    return {
        "read": parse_plan(plan, speeds(frame).v0)._asdict(),
        "agrees": found and found._asdict(),
        "repaired": repaired_plan(plan, frame),
    }


def _frame(workspace: Workspace, id: str) -> Frame:
    return read_frame(picture_of(workspace, id).parent)


def _scene(db: Connection, id: str) -> dict[str, str | None]:
    """Each frame of the scene, with who finished it."""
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
