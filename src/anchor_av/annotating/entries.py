"""Entries: a document's row in the queue, and what a person gets on opening it."""

import json
from sqlite3 import Connection, Row
from typing import Any

from anchor_av.annotating.errors import UnknownError
from anchor_av.annotating.history import Head
from anchor_av.annotating.kind import Summary
from anchor_av.annotating.schema import SHARED
from anchor_av.formats.values import shown

Entry = dict[str, Any]

STATES = ("open", "started", "finished", "reviewed")
DONE = ("finished", "reviewed")
_STATE_AFTER = {"imported": "open", "finished": "finished", "settled": "reviewed"}
_NO_MEDIA = "The media file was not found"


def state_after(action: str) -> str:
    return _STATE_AFTER.get(action, "started")


def row_of(db: Connection, id: str) -> Row:
    row: Row | None = db.execute("SELECT * FROM entries WHERE id = ? AND listed", (id,)).fetchone()
    if row is None:
        raise UnknownError(f"There is nothing with the id {shown(id)}. Choose from the queue.")
    return row


def update(db: Connection, number: int, **values: object) -> None:
    columns = ", ".join(f"{name} = ?" for name in values)
    db.execute(f"UPDATE entries SET {columns} WHERE number = ?", (*values.values(), number))


def describe(db: Connection, number: int, id: str, summary: Summary) -> None:
    """Make the queue show this of the entry."""
    update(
        db,
        number,
        title=summary.title,
        words=f"{id}\n{summary.words}".casefold(),
        need=summary.need,
        reasons=json.dumps(summary.reasons),
        subject=summary.subject,
    )
    stored = db.execute("SELECT key, value FROM tags WHERE entry = ?", (number,))
    if set(map(tuple, stored)) != (tags := set(summary.tags)):
        db.execute("DELETE FROM tags WHERE entry = ?", (number,))
        db.executemany("INSERT INTO tags VALUES (?, ?, ?)", [(number, *tag) for tag in tags])


def queue_row(row: Row) -> dict[str, Any]:
    same = ("id", "title", "media", "state", "assignee", "need", "verdict", "finished_by")
    notices = filter(None, (None if row["media"] else _NO_MEDIA, row["notice"]))
    return {name: row[name] for name in (*same, "updated_by", "updated_at")} | {
        "reasons": [*notices, *json.loads(row["reasons"])]
    }


def entry_of(row: Row, owner: str, head: Head) -> Entry:
    entry = queue_row(row) | {
        "revision": head.revision,
        "document": head.version.document,
        "problems": json.loads(head.problems),
    }
    if owner == SHARED:
        return entry
    # A reviewer learns nothing of the first person's work.
    state, person = state_after(head.facts["action"]), head.facts["person"]
    return entry | {
        "title": "",
        "state": state,
        "reasons": [],
        "verdict": None,
        "finished_by": person if state in DONE else None,
        "updated_by": person,
        "updated_at": person and head.facts["at"],
    }
