"""Describe a document's row in the queue, and what a person gets on opening it."""

import json
from sqlite3 import Connection, Row
from typing import Any

from anchor_av.formats.values import shown
from anchor_av.studio.workspace.history import Head
from anchor_av.studio.workspace.kind import Summary, UnknownError
from anchor_av.studio.workspace.store import SHARED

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
        "deletable": row["source"] is None and owner == SHARED,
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


# Who has had a hand in a shared copy. Choosing a version or reopening one does not count.
AUTHORED = (
    f"revisions WHERE owner = '{SHARED}' AND person NOT NULL "
    "AND action NOT IN ('settled', 'reopened')"
)


def authors(db: Connection, row: Row) -> list[str]:
    # None of them is a second opinion: they would be agreeing with themselves.
    query = f"SELECT DISTINCT person FROM {AUTHORED} AND entry = ? ORDER BY 1"
    return [person for (person,) in db.execute(query, (row["number"],))]


def reviews(db: Connection, row: Row) -> dict[str, str]:
    """Return the state of each second review on which some work was done."""
    found = db.execute(
        "SELECT owner, action FROM copies JOIN revisions USING (entry, owner, revision) "
        "WHERE entry = ? AND owner != ? AND person NOT NULL ORDER BY at",
        (row["number"], SHARED),
    )
    return {owner: state_after(action) for owner, action in found}


def finished_reviews(db: Connection, row: Row) -> dict[str, int]:
    """Return each reviewer's finished revision, oldest first.

    None until the first person is done.
    """
    if row["state"] not in DONE:
        return {}
    found = db.execute(
        "SELECT owner, revision FROM copies JOIN revisions USING (entry, owner, revision) "
        "WHERE entry = ? AND owner NOT IN (?, ?) AND action = 'finished' ORDER BY at",
        (row["number"], SHARED, row["finished_by"]),
    )
    return {owner: revision for owner, revision in found}  # noqa: C416


def note(db: Connection, row: Row) -> None:
    """Keep the first finished pair. After it, either person may have seen the other's version."""
    for reviewer, revision in finished_reviews(db, row).items():
        if reviewer not in authors(db, row):
            db.execute(
                "INSERT OR IGNORE INTO pairs VALUES (?, ?, ?, ?, NULL)",
                (row["number"], row["finished_revision"], reviewer, revision),
            )
