"""Which two people's versions of a document are compared."""

from sqlite3 import Connection, Row

from anchor_av.annotating.entries import DONE, state_after
from anchor_av.annotating.schema import SHARED

# Who has had a hand in a shared copy. Choosing between two finished versions does not count.
AUTHORED = f"revisions WHERE owner = '{SHARED}' AND person NOT NULL AND action != 'settled'"


def authors(db: Connection, row: Row) -> list[str]:
    """None of them is a second opinion: they would be agreeing with themselves."""
    query = f"SELECT DISTINCT person FROM {AUTHORED} AND entry = ? ORDER BY 1"
    return [person for (person,) in db.execute(query, (row["number"],))]


def reviews(db: Connection, row: Row) -> dict[str, str]:
    """The state of each second review on which some work was done."""
    found = db.execute(
        "SELECT owner, action FROM copies JOIN revisions USING (entry, owner, revision) "
        "WHERE entry = ? AND owner != ? AND person NOT NULL ORDER BY at",
        (row["number"], SHARED),
    )
    return {owner: state_after(action) for owner, action in found}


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
        if reviewer not in authors(db, row):
            db.execute(
                "INSERT OR IGNORE INTO pairs VALUES (?, ?, ?, ?, NULL)",
                (row["number"], row["finished_revision"], reviewer, revision),
            )
