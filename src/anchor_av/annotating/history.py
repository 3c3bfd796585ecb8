"""Every version of one copy of a document. Nothing is ever taken out of it."""

import json
from dataclasses import dataclass
from datetime import UTC, datetime
from sqlite3 import Connection, Row
from typing import Any, Literal

from anchor_av.annotating import deltas
from anchor_av.annotating.errors import UnknownError
from anchor_av.annotating.kind import Summary
from anchor_av.annotating.versions import Version, changed_fields

# "refused" and "source changed" are kept beside the document, and do not change it.
Action = Literal[
    "imported", "created", "saved", "finished", "reverted", "settled", "refused", "source changed"
]
# The longest chain of differences, which bounds the time to restore a revision.
_MAX_DEPTH = 500
_FACTS = "revision, person, at, action, fields, change, draft, depth"
_OWN = "entry = :entry AND owner = :owner"


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


@dataclass(frozen=True)
class Change:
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
        """The revisions that earlier attempts at this change left."""
        query = f"SELECT {_FACTS} FROM revisions WHERE {_OWN} AND change = :change"
        return self._ask(query, change=change)

    def version(self, revision: int) -> Version:
        self.facts(revision)
        query = f"SELECT parent, body FROM revisions WHERE {_OWN} AND revision = :revision"
        chain = self._ask(query, revision=revision)
        while chain[-1]["parent"] is not None:
            chain += self._ask(query, revision=chain[-1]["parent"])
        first, *rest = (row["body"] for row in reversed(chain))
        return Version.read(deltas.restore(first, rest))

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

    def keep(self, head: Head | None, version: Version, change: Change) -> int:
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
            body=deltas.difference(parent.version.text, version.text)
            if parent
            else deltas.whole(version.text),
        )
        return revision

    def advance(
        self, head: Head | None, version: Version, summary: Summary, change: Change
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
