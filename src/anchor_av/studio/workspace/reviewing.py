"""Second review: comparing two people's versions, settling on one, and the team's agreement."""

import json
from collections.abc import Sequence
from itertools import combinations
from sqlite3 import Connection, Row
from statistics import fmean, median
from typing import Any, Literal

from anchor_av.core.verification import SCALE, VerificationMarks
from anchor_av.studio.workspace.editing import commit, conflict, first_marks, verdict_on
from anchor_av.studio.workspace.entries import Entry, finished_reviews, row_of, update
from anchor_av.studio.workspace.history import Copy, Revision
from anchor_av.studio.workspace.kind import ConflictError, UnknownError
from anchor_av.studio.workspace.store import SHARED, Workspace

Table = dict[str, Any]

_CRITERIA = {
    "answer_correct": ("Answer is correct", range(2)),
    "information": ("Information is correct", SCALE),
    "dependency": ("Needs picture and sound", SCALE),
    "difficulty": ("Difficulty", SCALE),
}
_NONE = "–"


def comparison(workspace: Workspace, id: str, user: str) -> dict[str, Any]:
    # `base` is the revision to settle from.
    with workspace.transaction() as db:
        row = row_of(db, id)
        sides: dict[str, dict[str, Any]] = {
            side: {
                "by": copy.facts(at)["person"],
                "revision": at,
                "document": copy.version(at).document,
            }
            for side, (copy, at) in _sides(db, row, user).items()
        }
        for one in sides.values():
            subject = workspace.kind.summarise(one["document"]).subject
            one["verdict"] = verdict_on(db, row["number"], subject)
        base = Copy(db, row["number"], SHARED).head().revision
    measures = workspace.kind.compare(sides["first"]["document"], sides["second"]["document"])
    return {**sides, "measures": measures, "base": base}


def settle(
    workspace: Workspace,
    id: str,
    user: str,
    base: int,
    keep: Literal["first", "second"],
    seen: int | None = None,
) -> Entry:
    """Make one of the two versions the shared one. The other stays in its history.

    `seen` is the revision of the second review that the person compared.
    """
    with workspace.transaction() as db:
        row = row_of(db, id)
        sides = _sides(db, row, user)
        copy, revision = sides[keep]
        shared, version = Copy(db, row["number"], SHARED), copy.version(revision)
        if base != (head := shared.head()).revision:
            raise conflict(row, shared, head)
        if seen not in (None, sides["second"][1]):
            raise ConflictError("The second review has changed meanwhile. Look it over again.")
        change = Revision("settled", user, draft=copy.facts(revision)["draft"])
        summary = workspace.kind.summarise(version.document)
        settled = commit(row, shared, head, version, summary, change)
        update(db, row["number"], reviewed_by=sides["second"][0].owner)
    return settled


def _sides(db: Connection, row: Row, user: str) -> dict[str, tuple[Copy, int]]:
    # Of several reviews, the caller's own or else the earliest.
    if not (reviews := finished_reviews(db, row)):
        raise UnknownError("There is nothing to compare until two people have each finished this.")
    reviewer = user if user in reviews else next(iter(reviews))
    return {
        "first": (Copy(db, row["number"], SHARED), row["finished_revision"]),
        "second": (Copy(db, row["number"], reviewer), reviews[reviewer]),
    }


def team_agreement(workspace: Workspace) -> list[Table]:
    with workspace.transaction() as db:
        pairs, marks = db.execute("SELECT * FROM pairs").fetchall(), first_marks(db)
    measured = [_measured(workspace, pair) for pair in pairs]
    rows = []
    for name, title in workspace.kind.measures.items():
        values = [each[name] for each in measured if each.get(name) is not None]
        middles = [f"{middle(values):.2f}" if values else _NONE for middle in (fmean, median)]
        rows.append([title, str(len(values)), *middles])
    note = (
        "Each item counts once, as it was when two people had first finished it. Both began from "
        "the same draft, so whatever both left alone counts as agreement."
    )
    columns = ["Measure", "Items", "Mean", "Median"]
    evidence = {"title": "Second review", "note": note, "columns": columns, "rows": rows}
    if not workspace.kind.verified:
        return [evidence]
    return [evidence, _ratings_table([each for each in marks if len(each) > 1])]


def _measured(workspace: Workspace, pair: Row) -> dict[str, Any]:
    # Worked out on first use, and outside any transaction, so that no save waits for it.
    if pair["measures"]:
        return dict(json.loads(pair["measures"]))
    with workspace.transaction() as db:
        first = Copy(db, pair["entry"], SHARED).version(pair["first_revision"])
        second = Copy(db, pair["entry"], pair["reviewer"]).version(pair["second_revision"])
    measures = workspace.kind.compare(first.document, second.document)
    with workspace.transaction() as db:
        query = "UPDATE pairs SET measures = ? WHERE entry = ?"
        db.execute(query, (json.dumps(measures), pair["entry"]))
    return measures


def _ratings_table(marked: Sequence[Sequence[VerificationMarks]]) -> Table:
    from anchor_av.scoring.agreement import alpha_band, krippendorff_alpha  # Loads NumPy.

    rows = []
    for name, (title, scale) in _CRITERIA.items():
        values = ([getattr(each, name) for each in marks] for marks in marked)
        given_by = ([int(value) for value in own if value is not None] for own in values)
        ratings = [own for own in given_by if len(own) > 1]
        same = [fmean(a == b for a, b in combinations(given, 2)) for given in ratings]
        alpha = krippendorff_alpha(ratings, scale)
        rows.append(
            [
                title,
                str(len(ratings)),
                f"{fmean(same):.0%}" if same else _NONE,
                _NONE if alpha is None else f"{alpha:.2f} ({alpha_band(alpha)})",
            ]
        )
    note = (
        "Items that two or more people verified, by each person's first marks. Krippendorff's "
        "alpha is ordinal; it has no value below two items, or if only one rating was ever given."
    )
    columns = ["Criterion", "Items", "Same rating", "Alpha"]
    return {"title": "Verification", "note": note, "columns": columns, "rows": rows}
