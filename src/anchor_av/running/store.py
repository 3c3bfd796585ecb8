"""The store: everything that a run has bought, and the table of rows that points into it.

Calls, responses and verdicts are keyed on content and never deleted. A command only changes which
of them the rows point to, so no change of data or settings can lose a reply.
"""

import sqlite3
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from anchor_av.core.audits import Audit
from anchor_av.core.errors import StoreError
from anchor_av.core.items import Item, Record
from anchor_av.core.requests import Reply, Status
from anchor_av.core.results import Response, RunInfo, Scorecard, Verdict
from anchor_av.running.database import Access, connect

_ROW = "item = ? AND model = ? AND condition = ? AND repeat = ?"
_NOT_ASKED = Response(
    reply=Reply(status="failed", reason="Not asked yet: the run was stopped. Run it again.")
)


class RowKey(NamedTuple):
    item: str
    model: str
    condition: str
    repeat: int


class Planned(NamedTuple):
    """The key of a row's response, and whether its item has the cue of its condition."""

    recipe: str
    has_cue: bool = True


@contextmanager
def open_store(folder: str | Path | None, access: Access = "read") -> Iterator["Store"]:
    """The run in `folder`; with None, a store that is forgotten afterwards."""
    path = None if folder is None else Path(folder)
    with connect(path, access) as connection:
        if access == "read":
            # One snapshot throughout, though another command may be writing.
            connection.execute("BEGIN")
        yield Store(connection, path)


class Store:
    """Safe to use from many threads. Every write is committed before it returns."""

    def __init__(self, connection: sqlite3.Connection, folder: Path | None) -> None:
        self.folder = folder
        self._connection = connection
        self._lock = threading.Lock()

    def find_call(self, key: str) -> Reply | None:
        found = self._read("SELECT record FROM calls WHERE key = ? AND usable LIMIT 1", key)
        return Reply.model_validate_json(found[0][0]) if found else None

    def add_call(self, key: str, model: str, reply: Reply, *, usable: bool) -> None:
        with self._writing() as db:
            db.execute(
                "INSERT INTO calls (key, model, usable, record) VALUES (?, ?, ?, ?)",
                (key, model, usable, _json(reply)),
            )

    def find_digest(self, stamp: str) -> str | None:
        found = self._read("SELECT digest FROM media WHERE stamp = ?", stamp)
        return found[0][0] if found else None

    def add_digest(self, stamp: str, digest: str) -> None:
        with self._writing() as db:
            db.execute("REPLACE INTO media VALUES (?, ?)", (stamp, digest))

    def find_info(self) -> RunInfo | None:
        found = self._read("SELECT record FROM info")
        return RunInfo.model_validate_json(found[0][0]) if found else None

    def info(self) -> RunInfo:
        if info := self.find_info():
            return info
        raise StoreError(f"{self.folder} holds no run yet. Start one with `anchor run`.")

    def items(self) -> dict[str, Item]:
        found = self._read("SELECT id, record FROM items ORDER BY position")
        return {name: Item.model_validate_json(record) for name, record in found}

    def digests(self) -> dict[str, str]:
        """The key of each item's media, where it is known."""
        return dict(self._read("SELECT id, digest FROM items WHERE digest IS NOT NULL"))

    def rows(self) -> dict[RowKey, Planned]:
        query = "SELECT item, model, condition, repeat, recipe, has_cue FROM rows ORDER BY rowid"
        return {RowKey(*row[:4]): Planned(row[4], bool(row[5])) for row in self._read(query)}

    def set_plan(
        self,
        info: RunInfo,
        items: Iterable[Item],
        rows: Mapping[RowKey, Planned],
        digests: Mapping[str, str] | None = None,
    ) -> None:
        """Replace what the run consists of. Its rows then need scoring."""
        with self._writing() as db:
            db.execute("REPLACE INTO info VALUES (1, ?)", (_json(info),))
            db.execute("DELETE FROM items")
            db.executemany(
                "INSERT INTO items (id, record, digest) VALUES (?, ?, ?)",
                ((item.id, _json(item), (digests or {}).get(item.id)) for item in items),
            )
            db.execute("DELETE FROM rows")
            db.executemany(
                "INSERT INTO rows VALUES (?, ?, ?, ?, ?, ?, NULL)",
                ((*key, *planned) for key, planned in rows.items()),
            )

    def statuses(self) -> dict[str, Status]:
        """How each recipe that was ever tried came out."""
        return dict(self._read("SELECT recipe, status FROM responses"))

    def add_responses(self, responses: Mapping[str, Response]) -> None:
        with self._writing() as db:
            db.executemany(
                "REPLACE INTO responses VALUES (?, ?, ?)",
                ((recipe, r.reply.status, _json(r)) for recipe, r in responses.items()),
            )

    def response(self, recipe: str) -> Response:
        found = self._read("SELECT record FROM responses WHERE recipe = ?", recipe)
        return Response.model_validate_json(found[0][0]) if found else _NOT_ASKED

    def find_verdict(self, judge: str, subject: str) -> Verdict | None:
        query = "SELECT record FROM verdicts WHERE judge = ? AND subject = ?"
        found = self._read(query, judge, subject)
        return Verdict.model_validate_json(found[0][0]) if found else None

    def add_verdict(self, subject: str, verdict: Verdict) -> None:
        with self._writing() as db:
            db.execute(
                "REPLACE INTO verdicts VALUES (?, ?, ?)", (verdict.judge, subject, _json(verdict))
            )

    def audits(self) -> dict[str, Audit]:
        """By the recipe of the reply that each one tests."""
        found = self._read("SELECT recipe, record FROM audits")
        return {recipe: Audit.model_validate_json(record) for recipe, record in found}

    def add_audits(self, audits: Mapping[str, Audit]) -> None:
        with self._writing() as db:
            db.executemany(
                "REPLACE INTO audits VALUES (?, ?)", ((r, _json(a)) for r, a in audits.items())
            )

    def set_scores(self, info: RunInfo, scorecards: Iterable[tuple[RowKey, str]]) -> None:
        """Scorecards as JSON. All change together, so a table never mixes two panels or rules."""
        updates = [(card, *key) for key, card in scorecards]
        with self._writing() as db:
            db.execute("REPLACE INTO info VALUES (1, ?)", (_json(info),))
            db.executemany(f"UPDATE rows SET scorecard = ? WHERE {_ROW}", updates)

    def scorecards(self) -> Iterator[tuple[RowKey, str, Scorecard | None]]:
        """Each row with its recipe and, once it is scored, its scorecard."""
        query = "SELECT item, model, condition, repeat, recipe, scorecard FROM rows"
        # Arm by arm, as they are averaged: scattered over memory, they take twice as long.
        query += " ORDER BY model, condition, rowid"
        for *key, recipe, record in self._read(query):
            yield RowKey(*key), recipe, Scorecard.model_validate_json(record) if record else None

    def _read(self, query: str, *values: object) -> Sequence[Any]:
        with self._lock:
            return self._connection.execute(query, values).fetchall()

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        with self._lock, self._connection:
            yield self._connection


def _json(record: Record) -> str:
    return record.model_dump_json()
