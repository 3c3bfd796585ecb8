"""Which two people's versions of a document are compared."""

from sqlite3 import Connection, Row

from anchor_av.annotating.entries import DONE
from anchor_av.annotating.schema import SHARED


def finished_reviews(db: Connection, row: Row) -> dict[str, int]:
    """Each reviewer's finished revision, oldest first. None until the first person is done."""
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
        db.execute(
            "INSERT OR IGNORE INTO pairs VALUES (?, ?, ?, ?, NULL)",
            (row["number"], row["finished_revision"], reviewer, revision),
        )
