"""Open, save, revert and verify documents. A version that is refused is still kept."""

import json
import secrets
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from sqlite3 import Connection, Row
from typing import Any

from anchor_av.core.verification import DISCARDED, VerificationMarks, verdict_of
from anchor_av.running.database import now
from anchor_av.studio.workspace import entries
from anchor_av.studio.workspace.entries import DONE, Entry, entry_of, row_of, update
from anchor_av.studio.workspace.history import Copy, Head, Revision, Version
from anchor_av.studio.workspace.kind import (
    ConflictError,
    Document,
    Flaw,
    Kind,
    NotYoursError,
    RefusedError,
    Summary,
    UnknownError,
)
from anchor_av.studio.workspace.store import SHARED, Workspace

_NO_MEDIA: Flaw = {
    "field": "media",
    "message": "The media file was not found. Start the studio again with --media and its folder.",
}

# People's marks for a document, and the verdict that follows from them. Marks count for the wording
# that they were given on. A discarded document stays discarded until its new wording has been
# marked, so that mending a comma cannot bring a wrong answer back.


def verification(workspace: Workspace, id: str, user: str) -> dict[str, Any]:
    with workspace.transaction() as db:
        row = row_of(db, id)
        given = _latest(db, row["number"], row["subject"])
    marks = {each["person"]: _marks(each).model_dump() for each in given}
    given = [each for each in given if _marks(each).counts]
    return {
        "mine": marks.get(user),
        "all": [
            {"by": each["person"], "at": each["at"], **marks[each["person"]]} for each in given
        ],
        "verdict": row["verdict"],
        "subject": row["subject"],
    }


def mark(
    workspace: Workspace, id: str, user: str, marks: VerificationMarks, subject: str | None = None
) -> None:
    # A person's newer marks count in place of their older ones, which are kept.
    # Raises: ConflictError: `subject`, the wording that they read, is no longer the document's.
    with workspace.transaction() as db:
        row = row_of(db, id)
        if subject not in (None, row["subject"]):
            raise ConflictError("This has changed since you read it. Read it, and mark it again.")
        db.execute(
            "INSERT INTO marks VALUES (NULL, ?, ?, ?, ?, ?)",
            (row["number"], user, now(), row["subject"], marks.model_dump_json()),
        )
        refresh(db, row["number"], row["subject"])


def marks_on(db: Connection, number: int, subject: str) -> list[VerificationMarks]:
    """Return the marks that count."""
    return [marks for each in _latest(db, number, subject) if (marks := _marks(each)).counts]


def verdict_on(db: Connection, number: int, subject: str) -> str | None:
    """Return the verdict that a document would have with this wording."""
    if marks := marks_on(db, number, subject):
        return verdict_of(marks)
    query = "SELECT subject FROM marks WHERE entry = ? GROUP BY subject ORDER BY max(number) DESC"
    earlier = (
        marks_on(db, number, row["subject"]) for row in db.execute(query, (number,)).fetchall()
    )
    latest = next(filter(None, earlier), None)
    return DISCARDED if latest and verdict_of(latest) == DISCARDED else None


def refresh(db: Connection, number: int, subject: str) -> None:
    update(db, number, verdict=verdict_on(db, number, subject))


def first_marks(db: Connection) -> list[list[VerificationMarks]]:
    """Return, for each document, everybody's first marks on the wording that most people marked.

    Later marks may have been changed on seeing someone else's.
    """
    wordings: dict[int, dict[str, dict[str, VerificationMarks]]] = {}
    for row in db.execute("SELECT entry, subject, person, record FROM marks ORDER BY number"):
        people = wordings.setdefault(row["entry"], {}).setdefault(row["subject"], {})
        first = people.get(row["person"])
        # Other people's marks come into view once all four are given.
        if (marks := _marks(row)).counts and not (first and first.is_whole):
            people[row["person"]] = marks
    return [list(max(each.values(), key=len).values()) for each in wordings.values()]


def _latest(db: Connection, number: int, subject: str) -> list[Row]:
    return db.execute(
        "SELECT person, at, record, max(number) FROM marks WHERE entry = ? AND subject = ? "
        "GROUP BY person ORDER BY 4",
        (number, subject),
    ).fetchall()


def _marks(row: Row) -> VerificationMarks:
    return VerificationMarks.model_validate_json(row["record"])


@dataclass(frozen=True)
class Editor:
    """One person's way to the shared documents, or with `review`, to their own second copies."""

    workspace: Workspace
    user: str
    review: bool = False

    def open(self, id: str) -> Entry:
        with self.workspace.transaction() as db:
            row, copy = self._copy(db, id)
            return entry_of(row, copy.owner, copy.head())

    def history(self, id: str) -> list[dict[str, Any]]:
        with self.workspace.transaction() as db:
            return self._copy(db, id)[1].listed()

    def revision(self, id: str, revision: int) -> Document:
        with self.workspace.transaction() as db:
            return self._copy(db, id)[1].version(revision).document

    def save(
        self, id: str, base: int, document: Document, change: str, *, finish: bool = False
    ) -> Entry:
        """Store a version made from revision `base`. `change` names it, so a retry is harmless.

        Raises:
            ConflictError: Another version was saved since `base`.
            RefusedError: It is to be finished, but has problems.
        """
        misfits = self._misfits(id, document) if finish else []
        attempt = Revision("finished" if finish else "saved", self.user, change)
        with self.workspace.transaction() as db:
            outcome = self._save(*self._copy(db, id), base, document, attempt, misfits)
        # Only now, so that the refused version has been committed.
        if isinstance(outcome, RefusedError):
            raise outcome
        if finish:
            self.workspace.holds.release(self.user)
        else:
            self.workspace.holds.take(self.user, id)
        return outcome

    def revert(self, id: str, base: int, revision: int) -> Entry:
        """Make an earlier version the newest. It has to be finished again."""
        with self.workspace.transaction() as db:
            row, copy = self._copy(db, id)
            head, version = copy.head(), copy.version(revision)
            if base != head.revision:
                raise conflict(row, copy, head)
            change = Revision("reverted", self.user, draft=copy.facts(revision)["draft"])
            return commit(row, copy, head, version, self._summary(version), change)

    def reopen(self, id: str, base: int) -> Entry:
        """Take back a finish, so that the document can be edited and is not exported."""
        with self.workspace.transaction() as db:
            row, copy = self._copy(db, id)
            if base != (head := copy.head()).revision:
                raise conflict(row, copy, head)
            change = Revision("reopened", self.user)
            return commit(row, copy, head, head.version, self._summary(head.version), change)

    def delete(self, id: str) -> None:
        """Take a document that was written in the studio off the list. Its history is kept."""
        with self.workspace.transaction() as db:
            if (row := row_of(db, id))["source"] is not None:
                raise RefusedError(
                    "This is part of the source. Mark it wrong under Verify instead."
                )
            if row["state"] in DONE:
                raise RefusedError("This is finished. Reopen it first.")
            update(db, row["number"], listed=0)

    def create(self, media: str) -> Entry:
        """Return a blank document on one of the data set's files."""
        with self.workspace.transaction() as db:
            if (path := self.workspace.media_path(db, media)) is None:
                raise UnknownError("The data set has no such file. Choose one from the library.")
            id = f"{path.stem.strip()[:40]}-{secrets.token_hex(4)}"
            db.execute(
                "INSERT INTO entries (id, media, assignee) VALUES (?, ?, ?)", (id, media, self.user)
            )
            row, version = row_of(db, id), Version.of(self.workspace.kind.blank(id, str(path)))
            copy, change = Copy(db, row["number"], SHARED), Revision("created", self.user)
            return commit(row, copy, None, version, self._summary(version), change)

    def _summary(self, version: Version) -> Summary:
        return self.workspace.kind.summarise(version.document)

    def _copy(self, db: Connection, id: str) -> tuple[Row, Copy]:
        row = row_of(db, id)
        copy = Copy(db, row["number"], self.user if self.review else SHARED)
        if self.review and row["finished_by"] == self.user:
            raise NotYoursError("You finished this one, so its second review is for someone else.")
        if self.review and not copy.exists():
            if self.user in entries.authors(db, row):
                raise NotYoursError("You worked on this, so its second review is for someone else.")
            _start_review(row, copy, self.workspace.kind)
        return row, copy

    def _misfits(self, id: str, document: Document) -> list[Flaw]:
        """Open the media, which must not hold up everybody else's saves."""
        with self.workspace.transaction() as db:
            path: Path | None = self.workspace.media_path(db, row_of(db, id)["media"])
        return self.workspace.kind.misfits(document, str(path)) if path else [_NO_MEDIA]

    def _save(
        self,
        row: Row,
        copy: Copy,
        base: int,
        given: Document,
        change: Revision,
        misfits: list[Flaw],
    ) -> Entry | RefusedError:
        head, finish = copy.head(), change.action == "finished"
        current = head.version.document
        fixed = {name: current[name] for name in self.workspace.kind.fixed if name in current}
        version = Version.of(given | fixed)
        summary = self._summary(version)
        earlier = {
            facts["action"]: facts
            for facts in copy.named(change.name)
            if copy.version(facts["revision"]).document == version.document
        }
        if facts := earlier.get(change.action):
            # As it was then: with a later revision as their base, they would overwrite it unseen.
            return entry_of(row, copy.owner, Head(facts, version, json.dumps(summary.problems)))
        same = version.document == current
        if same and (not finish or entries.state_after(head.facts["action"]) in DONE):
            return entry_of(row, copy.owner, head)
        refusal: RefusedError
        if base != head.revision and not same:
            refusal = conflict(row, copy, head)
        elif finish and (problems := summary.problems or misfits):
            message = f"This cannot be finished yet: {problems[0]['message']}"
            refusal = RefusedError(message, problems=problems)
        else:
            return commit(row, copy, head, version, summary, change)
        if not same and "refused" not in earlier:
            copy.keep(head, version, Revision("refused", self.user, change.name))
        return refusal


def commit(
    row: Row, copy: Copy, head: Head | None, version: Version, summary: Summary, change: Revision
) -> Entry:
    """Make a person's version the current one, and bring the queue up to date."""
    db, number = copy.db, row["number"]
    new = copy.advance(head, version, summary, change)
    if copy.owner == SHARED:
        values: dict[str, object] = {
            "state": entries.state_after(change.action),
            "reviewed_by": None,
        }
        if change.action == "finished":
            values |= {"notice": None, **_credit(copy, version)}
        elif change.action != "settled":
            values |= {"finished_by": None, "finished_revision": None}
        entries.update(db, number, updated_by=change.by, updated_at=new.facts["at"], **values)
        entries.describe(db, number, row["id"], summary)
        if summary.subject != row["subject"]:
            refresh(db, number, summary.subject)
    row = row_of(db, row["id"])
    if change.action == "finished":
        entries.note(db, row)
    return entry_of(row, copy.owner, new)


def _credit(copy: Copy, version: Version) -> dict[str, object]:
    """Return who finished the newest version.

    Finishing it again unchanged takes nobody's credit.
    """
    done = [one for one in copy.listed() if entries.state_after(one["action"]) in DONE]
    same = list(
        takewhile(lambda one: copy.version(one["revision"]).document == version.document, done)
    )
    first = next(one for one in done[len(same) - 1 :] if one["action"] == "finished")
    credit = {"finished_by": first["by"], "finished_revision": first["revision"]}
    pair = copy.db.execute("SELECT reviewer FROM pairs WHERE entry = ?", (copy.entry,)).fetchone()
    if pair and any(one["action"] == "settled" for one in same):
        credit |= {"state": "reviewed", "reviewed_by": pair["reviewer"]}
    return credit


def conflict(row: Row, copy: Copy, head: Head) -> ConflictError:
    # The page does the merging, since only it has what was typed while the save was on its way.
    return ConflictError(
        f"{head.facts['person'] or 'The source'} changed this meanwhile. Look it over again.",
        theirs=entry_of(row, copy.owner, head),
    )


def _start_review(row: Row, copy: Copy, kind: Kind) -> None:
    shared = Copy(copy.db, copy.entry, SHARED)
    head = shared.head()
    draft = head.facts["draft"]
    if row["source"] is None:
        version = Version.of(kind.unanswered(head.version.document))
    else:
        version = shared.version(draft)
    copy.advance(None, version, kind.summarise(version.document), Revision("imported", draft=draft))
