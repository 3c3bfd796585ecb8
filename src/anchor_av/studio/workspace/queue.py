"""The queue: finding documents, dealing them out, and how far the team has come."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import cycle, islice
from sqlite3 import Connection, Row
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, Field

from anchor_av.core import verification
from anchor_av.studio.workspace import entries
from anchor_av.studio.workspace.entries import DONE, STATES, queue_row, row_of
from anchor_av.studio.workspace.history import Copy
from anchor_av.studio.workspace.roster import person_name
from anchor_av.studio.workspace.store import SHARED, Workspace

Order = Literal["need", "id", "updated"]

_NOBODY = "-"
_MAX_WORDS = 30
# A tag with more values than this is a name or a measure, which nobody picks from a list.
_MAX_TAG_VALUES = 200
_LAST = f"(state IN {DONE} OR verdict IS '{verification.DISCARDED}' OR media IS NULL)"
_ORDERS = {
    "need": f"{_LAST}, need DESC, number",
    "id": "id",
    "updated": "updated_at DESC, number",
}
_Text = Annotated[str, Field(max_length=1000)]


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value or []


class Filter(BaseModel):
    """An empty part lets everything through. A dash as `assignee` or `verdict` asks for none."""

    search: _Text | None = None
    state: Literal["open", "started", "finished", "reviewed", ""] | None = None
    assignee: _Text | None = None
    verdict: Literal["accepted", "pending", "discarded", "-", ""] | None = None
    # Each is `key:value`, and all must hold.
    tag: Annotated[list[_Text], BeforeValidator(_listed), Field(max_length=30)] = []

    @property
    def to_review(self) -> bool:
        """Whether it asks for second reviews. With a verdict, it asks for documents to verify."""
        return self.state == "finished" and not self.verdict


def _conditions(wanted: Filter) -> Iterator[tuple[str, str | None]]:
    for word in (wanted.search or "").casefold().split()[:_MAX_WORDS]:
        yield "instr(words, ?)", word
    for name in ("state", "assignee", "verdict"):
        if value := getattr(wanted, name):
            yield f"{name} IS ?", None if value == _NOBODY else value
    for tag in filter(None, wanted.tag):
        # Keys and values may hold colons too.
        yield "number IN (SELECT entry FROM tags WHERE key || ':' || value = ?)", tag


def _where(wanted: Filter, *more: tuple[str, str | None]) -> tuple[str, list[str | None]]:
    conditions = [*_conditions(wanted), *more]
    clause = " AND ".join(["listed", *(condition for condition, _ in conditions)])
    return f"FROM entries WHERE {clause}", [value for _, value in conditions]


def page(
    workspace: Workspace, wanted: Filter, order: Order, offset: int, limit: int, user: str = ""
) -> dict[str, Any]:
    # Whoever is back at the queue has left what they had open.
    workspace.holds.release(user)
    where, values = _where(wanted)
    with workspace.transaction() as db:
        (total,) = db.execute(f"SELECT count(*) {where}", values).fetchone()
        query = f"SELECT * {where} ORDER BY {_ORDERS[order]} LIMIT ? OFFSET ?"
        rows = [
            _as_seen_by(workspace, db, row, user, wanted)
            for row in db.execute(query, [*values, limit, offset]).fetchall()
        ]
    return {"total": total, "rows": rows}


def _as_seen_by(
    workspace: Workspace, db: Connection, row: Row, user: str, wanted: Filter
) -> dict[str, Any]:
    """Return a row.

    A second reviewer gets the draft's question, and nothing of the first's work.
    """
    authors, reviews = entries.authors(db, row), entries.reviews(db, row)
    about_to = wanted.to_review and user not in (*authors, *reviews)
    blind = row["state"] == "finished" and (about_to or reviews.get(user) == "started")
    shown = queue_row(row) | {"authors": authors, "reviews": reviews, "blind": blind}
    if blind and row["source"]:
        shared = Copy(db, row["number"], SHARED)
        draft = shared.version(shared.facts(row["finished_revision"])["draft"])
        shown["title"] = workspace.kind.summarise(draft.document).title
    return shown | {"verdict": None, "reasons": []} if blind else shown


def next_for(workspace: Workspace, user: str, wanted: Filter, after: str | None) -> str | None:
    """Return the neediest that nobody else holds: the person's own first, and what they passed over
    last.

    Among finished documents, it is the next that the person can give a second review.
    """
    where, values = _where(wanted, *_free_for(user, wanted))
    if not wanted.state:
        where += f" AND state NOT IN {DONE}"
    if not wanted.verdict:
        where += f" AND verdict IS NOT '{verification.DISCARDED}'"
    order = "assignee IS NOT ?, need DESC, number"
    query = f"SELECT id, assignee {where} AND media NOT NULL ORDER BY {order}"
    # Within the transaction, so that two people who ask at once get different ones.
    with workspace.transaction() as db:
        taken = workspace.holds.of_others(user)
        passed = {id: place for place, id in enumerate(workspace.holds.pass_over(user, after))}
        rows = db.execute(f"{query} LIMIT ?", [*values, user, len(taken) + len(passed) + 2])
        free: list[str] = [
            id for id, whose in rows if id != after and (whose == user or id not in taken)
        ]
        if chosen := min(free, key=lambda id: passed.get(id, -1), default=None):
            workspace.holds.take(user, chosen)
    return chosen


def _free_for(user: str, wanted: Filter) -> Iterator[tuple[str, str]]:
    if wanted.to_review:
        yield (
            f"NOT EXISTS (SELECT 1 FROM {entries.AUTHORED} AND entry = number AND person = ?)",
            user,
        )
        yield "number NOT IN (SELECT entry FROM pairs WHERE reviewer = ?)", user
        theirs = "SELECT entry FROM revisions WHERE owner NOT IN ('', ?) AND person NOT NULL"
        yield f"number NOT IN ({theirs})", user
    elif wanted.state not in DONE and not wanted.assignee:
        yield "coalesce(assignee, updated_by, '') IN ('', ?)", user


def assign(workspace: Workspace, chosen: Sequence[str] | Filter, people: Sequence[str]) -> int:
    """Deal documents out in turn, neediest first, so that the hard ones are shared too."""
    names = list(dict.fromkeys(map(person_name, people)))
    with workspace.transaction() as db:
        if isinstance(chosen, Filter):
            where, values = _where(chosen)
            rows = db.execute(f"SELECT number, need, state {where}", values).fetchall()
        else:
            rows = [row_of(db, id) for id in dict.fromkeys(chosen)]
        rows.sort(key=lambda row: (row["state"] in DONE, -row["need"], row["number"]))
        dealt = zip(islice(cycle(names or [None]), len(rows)), rows, strict=True)
        query = "UPDATE entries SET assignee = ? WHERE number = ?"
        db.executemany(query, [(name, row["number"]) for name, row in dealt])
    return len(rows)


def progress(workspace: Workspace) -> dict[str, Any]:
    with workspace.transaction() as db:
        states, verdicts = _counts(db, "state"), _counts(db, "verdict")
        assigned, finished = _counts(db, "assignee"), _counts(db, "finished_by")
        reviewed = Counter(row[0] for row in db.execute("SELECT reviewer FROM pairs"))
        done = _counts(db, "assignee", f"state IN {DONE}")
        exportable = _counts(db, "coalesce(verdict, 'unverified')", f"state IN {DONE}")
        marked = db.execute("SELECT entry, person, record, max(number) FROM marks GROUP BY 1, 2")
        verified = Counter(
            row["person"]
            for row in marked
            if verification.VerificationMarks.model_validate_json(row["record"]).counts
        )
        tags: dict[str, list[str]] = {}
        for key, value in db.execute(
            "SELECT DISTINCT key, value FROM tags JOIN entries ON number = entry WHERE listed "
            "ORDER BY key, value"
        ):
            tags.setdefault(key, []).append(value)
    return {
        "total": states.total(),
        "states": {state: states[state] for state in STATES},
        "verdicts": {verdict: verdicts[verdict] for verdict in verification.STATES},
        "exportable": exportable,
        "people": [
            {"name": n, "assigned": assigned[n], "done": done[n], "finished": finished[n]}
            | {"reviewed": reviewed[n], "verified": verified[n]}
            for n in workers(workspace)
        ],
        "tags": {key: values for key, values in tags.items() if len(values) <= _MAX_TAG_VALUES},
    }


def _counts(db: Connection, column: str, among: str = "1") -> Counter[str]:
    query = f"SELECT {column}, count(*) FROM entries WHERE listed AND {among} GROUP BY 1"
    return Counter({row[0]: row[1] for row in db.execute(query)})


def workers(workspace: Workspace) -> list[str]:
    """Return everybody who has been given work, or has done some."""
    with workspace.transaction() as db:
        rows = db.execute(
            "SELECT assignee FROM entries UNION SELECT person FROM marks "
            "UNION SELECT DISTINCT person FROM revisions WHERE person IS NOT NULL"
        )
        return sorted(name for (name,) in rows if name)


def library(workspace: Workspace, search: str, offset: int, limit: int) -> dict[str, Any]:
    """Return the data set's media files, with the number of documents on each."""
    words = search.casefold().split()[:_MAX_WORDS]
    where = "FROM media WHERE " + " AND ".join(["1", *("instr(words, ?)" for _ in words)])
    items = "SELECT count(*) FROM entries WHERE entries.media = key AND listed"
    with workspace.transaction() as db:
        (total,) = db.execute(f"SELECT count(*) {where}", words).fetchone()
        query = f"SELECT key, name, ({items}) AS items {where} ORDER BY words LIMIT ? OFFSET ?"
        rows = db.execute(query, [*words, limit, offset]).fetchall()
    return {"total": total, "rows": [dict(row) for row in rows]}
