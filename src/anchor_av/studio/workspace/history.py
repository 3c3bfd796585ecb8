"""Keep every version of a copy of a document. Nothing is ever taken out."""

import json
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from sqlite3 import Connection, Row
from typing import Any, Literal

from pydantic_core import PydanticSerializationError, from_json, to_json

from anchor_av.running.database import now
from anchor_av.studio.workspace.kind import Document, RefusedError, Summary, UnknownError

# A JSON text as its difference from an earlier one, so that moving one box stores one box. Texts
# are cut between the objects of lists. A delta lists runs of the earlier text's pieces, as `[start,
# stop]`, and new pieces. It works on bytes, so what comes back is exactly what went in.

_SEAM = b"},{"


def whole(text: bytes) -> bytes:
    return zlib.compress(text, 1)


def difference(old: bytes, new: bytes) -> bytes:
    pieces = old.split(_SEAM)
    places = dict(zip(pieces, range(len(pieces)), strict=True))
    parts: list[list[int] | str] = []
    run: list[int] = []
    for piece in new.split(_SEAM):
        if run and run[1] < len(pieces) and pieces[run[1]] == piece:
            run[1] += 1
        elif (place := places.get(piece)) is not None:
            parts.append(run := [place, place + 1])
        else:
            run = []
            parts.append(piece.decode())
    return zlib.compress(to_json(parts), 1)


def restore(first: bytes, differences: Iterable[bytes]) -> bytes:
    """Return the text that `differences`, oldest first, make of a whole one."""
    pieces = zlib.decompress(first).split(_SEAM)
    for delta in differences:
        old, pieces = pieces, []
        for part in from_json(zlib.decompress(delta)):
            pieces += [part.encode()] if isinstance(part, str) else old[part[0] : part[1]]
    return _SEAM.join(pieces)


_ABSENT = object()


@dataclass(frozen=True)
class Version:
    document: Document
    text: bytes

    @classmethod
    def read(cls, text: bytes) -> "Version":
        return cls(from_json(text), text)

    @classmethod
    def of(cls, document: Document) -> "Version":
        """Read back from its text, so that it is just what a later start would find."""
        try:
            return cls.read(_encoded(document))
        except (ValueError, RecursionError):
            raise RefusedError(
                "The document is nested too deeply, or holds a number too long to store. "
                "Simplify it."
            ) from None


def _encoded(document: Document) -> bytes:
    try:
        return to_json(document, inf_nan_mode="null")
    except PydanticSerializationError:
        # A script can cut an emoji in half. That must not stop the rest from being saved.
        halves = json.dumps(document, ensure_ascii=False).encode("utf-16", "surrogatepass")
        return to_json(json.loads(halves.decode("utf-16", "replace")), inf_nan_mode="null")


def changed_fields(old: Document, new: Document) -> list[str]:
    return [name for name in new | old if old.get(name, _ABSENT) != new.get(name, _ABSENT)]


# "refused" and "source changed" are kept beside the document, and do not change it.
Action = Literal[
    "imported",
    "created",
    "saved",
    "finished",
    "reverted",
    "reopened",
    "settled",
    "refused",
    "source changed",
]
# The longest chain of differences, which bounds the time to restore a revision.
_MAX_DEPTH = 500
_FACTS = "revision, person, at, action, fields, change, draft, depth"
_OWN = "entry = :entry AND owner = :owner"


@dataclass(frozen=True)
class Revision:
    """`draft` is given where the version does not grow from the current one."""

    action: Action
    by: str | None = None
    name: str | None = None
    draft: int | None = None


@dataclass(frozen=True)
class Head:
    """The current version of a copy."""

    facts: Row
    version: Version
    problems: str

    @property
    def revision(self) -> int:
        return int(self.facts["revision"])


@dataclass(frozen=True)
class Copy:
    """One owner's copy of one entry, within a transaction."""

    db: Connection
    entry: int
    owner: str

    def _ask(self, query: str, **values: object) -> list[Row]:
        own = {"entry": self.entry, "owner": self.owner}
        return self.db.execute(query, own | values).fetchall()

    def exists(self) -> bool:
        return bool(self._ask(f"SELECT 1 FROM copies WHERE {_OWN}"))

    def head(self) -> Head:
        (row,) = self._ask(f"SELECT revision, problems, text FROM copies WHERE {_OWN}")
        return Head(self.facts(row["revision"]), Version.read(row["text"]), row["problems"])

    def facts(self, revision: int) -> Row:
        query = f"SELECT {_FACTS} FROM revisions WHERE {_OWN} AND revision = :revision"
        if not (rows := self._ask(query, revision=revision)):
            raise UnknownError(f"There is no revision {revision}. Choose one from the history.")
        return rows[0]

    def named(self, change: str | None) -> list[Row]:
        """Return the revisions that earlier attempts at this change left."""
        query = f"SELECT {_FACTS} FROM revisions WHERE {_OWN} AND change = :change"
        return self._ask(query, change=change)

    def version(self, revision: int) -> Version:
        self.facts(revision)
        query = f"SELECT parent, body FROM revisions WHERE {_OWN} AND revision = :revision"
        chain = self._ask(query, revision=revision)
        while chain[-1]["parent"] is not None:
            chain += self._ask(query, revision=chain[-1]["parent"])
        first, *rest = (row["body"] for row in reversed(chain))
        return Version.read(restore(first, rest))

    def listed(self) -> list[dict[str, Any]]:
        return [
            {
                "revision": row["revision"],
                "by": row["person"],
                "at": row["at"],
                "action": row["action"],
                "fields": json.loads(row["fields"]),
            }
            for row in self._ask(f"SELECT {_FACTS} FROM revisions WHERE {_OWN} ORDER BY 1 DESC")
        ]

    def keep(self, head: Head | None, version: Version, change: Revision) -> int:
        """Add a revision, and leave the document as it is."""
        ((last,),) = self._ask(f"SELECT max(revision) FROM revisions WHERE {_OWN}")
        revision: int = (last or 0) + 1
        parent = head if head and head.facts["depth"] < _MAX_DEPTH else None
        grown = head and change.action not in ("imported", "source changed")
        self._ask(
            "INSERT INTO revisions VALUES (:entry, :owner, :revision, :by, :at, :action, :fields, "
            ":name, :draft, :parent, :depth, :body)",
            revision=revision,
            by=change.by,
            at=now(),
            action=change.action,
            fields=json.dumps(
                changed_fields(head.version.document, version.document) if head else []
            ),
            name=change.name,
            draft=change.draft or (head.facts["draft"] if head and grown else revision),
            parent=parent.revision if parent else None,
            depth=parent.facts["depth"] + 1 if parent else 0,
            body=difference(parent.version.text, version.text) if parent else whole(version.text),
        )
        return revision

    def advance(
        self, head: Head | None, version: Version, summary: Summary, change: Revision
    ) -> Head:
        """Add a revision, and make it the document."""
        revision, problems = self.keep(head, version, change), json.dumps(summary.problems)
        self._ask(
            "INSERT INTO copies VALUES (:entry, :owner, :revision, :problems, :text) ON CONFLICT "
            "(entry, owner) DO UPDATE SET revision = :revision, problems = :problems, text = :text",
            revision=revision,
            problems=problems,
            text=version.text,
        )
        return Head(self.facts(revision), version, problems)
