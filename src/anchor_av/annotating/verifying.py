"""People's marks for a document, and the verdict that follows from them.

Marks count for the wording that they were given on. A discarded document stays discarded until
its new wording has been marked, so that mending a comma cannot bring a wrong answer back.
"""

from sqlite3 import Connection, Row
from typing import Any

from anchor_av.annotating.entries import row_of, update
from anchor_av.annotating.errors import ConflictError
from anchor_av.annotating.history import now
from anchor_av.annotating.workspace import Workspace
from anchor_av.core.verification import DISCARDED, Marks, verdict_of


def verification(workspace: Workspace, id: str, user: str) -> dict[str, Any]:
    with workspace.transaction() as db:
        row = row_of(db, id)
        given = _latest(db, row["number"], row["subject"])
    marks = {each["person"]: _marks(each).model_dump() for each in given}
    return {
        "mine": marks.get(user),
        "all": [
            {"by": each["person"], "at": each["at"], **marks[each["person"]]} for each in given
        ],
        "verdict": row["verdict"],
        "subject": row["subject"],
    }


def mark(
    workspace: Workspace, id: str, user: str, marks: Marks, subject: str | None = None
) -> None:
    """A person's newer marks count in place of their older ones, which are kept.

    Raises:
        ConflictError: `subject`, the wording that they read, is no longer the document's.
    """
    with workspace.transaction() as db:
        row = row_of(db, id)
        if subject not in (None, row["subject"]):
            raise ConflictError("This has changed since you read it. Read it, and mark it again.")
        db.execute(
            "INSERT INTO marks VALUES (NULL, ?, ?, ?, ?, ?)",
            (row["number"], user, now(), row["subject"], marks.model_dump_json()),
        )
        refresh(db, row["number"], row["subject"])


def marks_on(db: Connection, number: int, subject: str) -> list[Marks]:
    return [_marks(each) for each in _latest(db, number, subject)]


def refresh(db: Connection, number: int, subject: str) -> None:
    verdict = None
    last = "SELECT subject FROM marks WHERE entry = ? ORDER BY number DESC LIMIT 1"
    if marks := marks_on(db, number, subject):
        verdict = verdict_of(marks)
    elif row := db.execute(last, (number,)).fetchone():
        earlier = verdict_of(marks_on(db, number, row["subject"]))
        verdict = earlier if earlier == DISCARDED else None
    update(db, number, verdict=verdict)


def first_marks(db: Connection) -> list[list[Marks]]:
    """For each document, everybody's first marks on the wording that most people marked.

    Later marks may have been changed on seeing someone else's.
    """
    wordings: dict[int, dict[str, list[Marks]]] = {}
    query = "SELECT entry, subject, record, min(number) FROM marks GROUP BY entry, subject, person"
    for row in db.execute(query):
        wordings.setdefault(row["entry"], {}).setdefault(row["subject"], []).append(_marks(row))
    return [max(each.values(), key=len) for each in wordings.values()]


def _latest(db: Connection, number: int, subject: str) -> list[Row]:
    return db.execute(
        "SELECT person, at, record, max(number) FROM marks WHERE entry = ? AND subject = ? "
        "GROUP BY person ORDER BY 4",
        (number, subject),
    ).fetchall()


def _marks(row: Row) -> Marks:
    return Marks.model_validate_json(row["record"])
