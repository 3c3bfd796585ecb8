"""The store: everything that a run has bought, and the table of rows that points into it.

Calls, responses and verdicts are keyed on content and never deleted. A command only changes which
of them the rows point to, so no change of data or settings can lose a reply.
"""

import json
import shutil
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from tempfile import gettempdir
from typing import Any, NamedTuple, TypeVar
from uuid import uuid4

from anchor_av.core.digests import digest
from anchor_av.core.errors import StoreError
from anchor_av.core.items import Item, Record
from anchor_av.core.requests import Reply, Status
from anchor_av.core.results import Audit, Response, RunInfo, Scorecard, Verdict
from anchor_av.running.database import Access, Database, connect
from anchor_av.running.ledger import Ledger

BUNDLED_MEDIA = "media"
_ROW = "item = ? AND model = ? AND condition = ? AND repeat = ?"
# `Store.values` shares the table of verdicts, under names that start with this.
_VALUES = "values of "
# So many rows are read or scored in one step, which bounds the memory that a large run takes.
_PAGE_ROWS = 20_000
Info = TypeVar("Info", bound=Record)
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

    response_key: str
    has_cue: bool = True


@contextmanager
def open_store(
    folder: str | Path | None,
    access: Access = "read",
    build: str | None = None,
    *,
    copy: bool = False,
) -> Iterator["Store"]:
    """Open the run in `folder`. With None, or as a `copy`, nothing that is written is kept.

    Once a `build` command, such as "build curate", has written to a folder, no other may.
    """
    path = None if folder is None else Path(folder)
    with connect(path, access, copy=copy) as database:
        store = Store(database, path, lasting=bool(path) and not copy)
        if access == "read":
            yield store
            return
        store.claim(build)
        if access == "write":
            store.set_finished(None)
        # What a killed command left.
        shutil.rmtree(store.scratch, ignore_errors=True)
        try:
            store.scratch.mkdir()
            yield store
        finally:
            shutil.rmtree(store.scratch, ignore_errors=True)


class Store:
    def __init__(self, database: Database, folder: Path | None, *, lasting: bool) -> None:
        self.folder = folder
        # For the files that a writing command needs while it lasts.
        self.scratch = (
            folder.resolve() / ".scratch"
            if folder and lasting
            else Path(gettempdir(), f"anchor-{uuid4().hex}")
        )
        self.ledger = Ledger(database, self.scratch)
        self._read, self._writing = database.read, database.writing

    def find_build(self) -> str | None:
        """Return the command that this folder belongs to, unless it is an ordinary run."""
        found = self._read("SELECT command FROM build")
        return found[0][0] if found else None

    def claim(self, build: str | None) -> None:
        if (owner := self.find_build()) not in (None, build):
            raise StoreError(
                f"{self.folder} belongs to `anchor {owner}`. Use another folder. What it built is "
                "in items.jsonl there, and its report in report.html."
            )
        if build:
            with self._writing() as db:
                db.execute("REPLACE INTO build VALUES (1, ?)", (build,))

    def finished(self) -> str | None:
        """Return the key of the `run` command that left nothing to do, if none has
        written since.
        """
        found = self._read("SELECT command FROM finished")
        return found[0][0] if found else None

    def set_finished(self, command: str | None) -> None:
        with self._writing() as db:
            db.execute("DELETE FROM finished")
            if command:
                db.execute("INSERT INTO finished VALUES (?)", (command,))

    def find_info(self) -> RunInfo | None:
        self.claim(None)
        return self.find_info_as(RunInfo)

    def find_info_as(self, kind: type[Info]) -> Info | None:
        """Return the record of what the run is made of, for any kind of evaluation."""
        found = self._read("SELECT record FROM info")
        return kind.model_validate_json(found[0][0]) if found else None

    def info(self) -> RunInfo:
        if info := self.find_info():
            return info
        raise StoreError(f"{self.folder} holds no run yet. Start one with `anchor run`.")

    def items(self, names: Iterable[str] | None = None) -> dict[str, Item]:
        """Return the items with these ids, or else all of them in their data set's order."""
        found = self._item_column("record", names)
        items = {name: Item.model_validate_json(record) for name, record in found}
        # A bundle's media lies beside its store, wherever that has been taken.
        if self.folder and (self.folder / BUNDLED_MEDIA).is_dir():
            for name, item in items.items():
                if item.media.startswith(f"{BUNDLED_MEDIA}/"):
                    items[name] = item.model_copy(
                        update={"media": str(self.folder.resolve() / item.media)}
                    )
        return items

    def item_json(self, name: str) -> str:
        return str(self._read("SELECT record FROM items WHERE id = ?", name)[0][0])

    def item_keys(self) -> dict[str, str]:
        """Return a key of each item's content, short of where its media lies."""
        query = "SELECT id, json_remove(record, '$.media') FROM items"
        return {name: digest(record) for name, record in self._read(query)}

    def positions(self) -> dict[str, int]:
        """Return each item's place in its data set, in that order."""
        return dict(self._read("SELECT id, position FROM items ORDER BY position"))

    def digests(self, names: Iterable[str] | None = None) -> dict[str, str]:
        """Return the key of the media of these items, or else of all, where it is known."""
        return {name: key for name, key in self._item_column("digest", names) if key is not None}

    def _item_column(self, column: str, names: Iterable[str] | None) -> Sequence[Any]:
        query = f"SELECT id, {column} FROM items"
        if names is None:
            return self._read(f"{query} ORDER BY position")
        return [row for name in names for row in self._read(f"{query} WHERE id = ?", name)]

    def rows(self) -> dict[RowKey, Planned]:
        query = "SELECT item, model, condition, repeat, recipe, has_cue FROM rows ORDER BY rowid"
        return {RowKey(*row[:4]): Planned(row[4], bool(row[5])) for row in self._read(query)}

    @contextmanager
    def replanning(self) -> Iterator["Plan"]:
        """Replace the run's items and rows in one step. The store cannot be read meanwhile."""
        with self._writing() as db:
            db.execute("DELETE FROM items")
            db.execute("DELETE FROM rows")
            yield Plan(db)

    def set_plan(
        self,
        info: RunInfo,
        items: Iterable[Item],
        rows: Mapping[RowKey, Planned],
        digests: Mapping[str, str] | None = None,
        positions: Mapping[str, int] | None = None,
    ) -> None:
        """Replace what a run of questions consists of. Its rows then need scoring.

        `positions` are the items' places in their data set, by which shards are put together.
        """
        digests, positions = digests or {}, positions or {}
        with self.replanning() as plan:
            plan.set_info(info)
            for item in items:
                plan.add_item(item.id, _json(item), digests.get(item.id), positions.get(item.id))
            plan.add_rows(rows)

    def replace_items(self, items: Iterable[Item]) -> None:
        with self._writing() as db:
            db.executemany(
                "UPDATE items SET record = ? WHERE id = ?", ((_json(i), i.id) for i in items)
            )

    def arms_json(self) -> list[dict[str, Any]]:
        """Return the arms of any kind of run, as they are stored."""
        infos = (json.loads(record) for (record,) in self._read("SELECT record FROM info"))
        return [arm for info in infos for arm in info.get("arms", ())]

    def statuses(self) -> dict[str, Status]:
        """Return how each recipe that was ever tried came out.

        What a filter withheld counts as failed.
        """
        statuses = dict(self._read("SELECT recipe, status FROM responses"))
        for response_key, status in statuses.items():
            if status == "blocked" and self.ledger.is_withheld(self.response(response_key).reply):
                statuses[response_key] = "failed"
        return statuses

    def add_responses(self, responses: Mapping[str, Response]) -> None:
        with self._writing() as db:
            db.executemany(
                "REPLACE INTO responses VALUES (?, ?, ?)",
                ((response_key, r.reply.status, _json(r)) for response_key, r in responses.items()),
            )

    def find_response(self, response_key: str) -> Response | None:
        found = self._read("SELECT record FROM responses WHERE recipe = ?", response_key)
        return Response.model_validate_json(found[0][0]) if found else None

    def response(self, response_key: str) -> Response:
        return self.find_response(response_key) or _NOT_ASKED

    def failure(self, response_key: str, reason: str) -> Response:
        """Return a failed response that keeps what an earlier try showed, as a sign of that try."""
        failed = Reply(status="failed", reason=reason)
        return Response(reply=failed, shown=self.response(response_key).shown)

    def find_verdict(self, judge: str, subject: str) -> Verdict | None:
        query = "SELECT record FROM verdicts WHERE judge = ? AND subject = ?"
        found = self._read(query, judge, subject)
        return Verdict.model_validate_json(found[0][0]) if found else None

    def decided(self, judge: str, basis: str) -> set[str]:
        """Return the subjects that have a valid verdict from this judge, as it is now set up."""
        query = "SELECT subject FROM verdicts WHERE judge = ? AND basis = ?"
        return {subject for (subject,) in self._read(query, judge, basis)}

    def add_verdict(self, subject: str, verdict: Verdict, basis: str) -> None:
        # `basis` is the key of the judge's identity and rubrics.
        valid = None if verdict.value is None else basis
        with self._writing() as db:
            db.execute(
                "REPLACE INTO verdicts VALUES (?, ?, ?, ?)",
                (verdict.judge, subject, valid, _json(verdict)),
            )

    def audits(self) -> dict[str, Audit]:
        """Return the audits, by the key of the response that each one tests."""
        found = self._read("SELECT recipe, record FROM audits")
        return {response_key: Audit.model_validate_json(record) for response_key, record in found}

    def add_audits(self, audits: Mapping[str, Audit]) -> None:
        with self._writing() as db:
            db.executemany(
                "REPLACE INTO audits VALUES (?, ?)", ((r, _json(a)) for r, a in audits.items())
            )

    def absorb(self, other: "Store") -> None:
        """Take in all that another run has bought. A failure never replaces a success."""
        with self._writing() as db:
            db.executemany(
                "INSERT INTO responses VALUES (?, ?, ?) ON CONFLICT DO UPDATE "
                "SET status = excluded.status, record = excluded.record WHERE status = 'failed' "
                "OR (status = 'blocked' AND excluded.status != 'failed')",
                other._read("SELECT * FROM responses"),
            )
            db.executemany(
                "INSERT INTO verdicts VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE "
                "SET basis = excluded.basis, record = excluded.record "
                "WHERE excluded.basis NOT NULL",
                other._read("SELECT * FROM verdicts"),
            )
            db.executemany("REPLACE INTO audits VALUES (?, ?)", other._read("SELECT * FROM audits"))
        self.ledger.absorb(other.ledger)

    def set_scores(self, info: Record, scorecards: Iterable[tuple[RowKey, str]]) -> None:
        """Store scorecards, given as JSON.

        The first step voids all the old ones, so a table never mixes two panels or rules.
        """
        updates, first = ((card, *key) for key, card in scorecards), True
        while (page := list(islice(updates, _PAGE_ROWS))) or first:
            with self._writing() as db:
                if first:
                    Plan(db).set_info(info)
                    db.execute("UPDATE rows SET scorecard = NULL WHERE scorecard NOT NULL")
                db.executemany(f"UPDATE rows SET scorecard = ? WHERE {_ROW}", page)
            first = False

    def require_scored(self, command: str, scoring: str) -> None:
        """Raise `StoreError` if a row has no scorecard. The arguments name the two remedies."""
        if self._read("SELECT 1 FROM rows WHERE scorecard IS NULL LIMIT 1"):
            raise StoreError(
                f"{self.folder} is not scored yet. Finish it with the same `{command}` command, "
                f"or score what it has with: {scoring} {self.folder}"
            )

    def scorecards(self) -> Iterator[tuple[RowKey, str, Scorecard]]:
        """Yield each row of a scored run, with its recipe and its scorecard."""
        query = "SELECT item, model, condition, repeat, recipe, scorecard FROM rows"
        # Arm by arm, as they are averaged: scattered over memory, they take twice as long.
        query += " ORDER BY model, condition, rowid"
        for *key, response_key, record in self._read(query):
            yield RowKey(*key), response_key, Scorecard.model_validate_json(record)

    def scorecards_json(self) -> Iterator[tuple[RowKey, str, str]]:
        """Yield the same as JSON, item by item, with only a page of them in memory."""
        query = "SELECT rowid, item, model, condition, repeat, recipe, scorecard FROM rows "
        query += "WHERE rowid > ? ORDER BY rowid LIMIT ?"
        last = 0
        while page := self._read(query, last, _PAGE_ROWS):
            yield from ((RowKey(*row[1:5]), row[5], row[6]) for row in page)
            last = page[-1][0]

    def scorecard_json(self, key: RowKey) -> tuple[str, str]:
        """Return one row's recipe and scorecard."""
        ((response_key, card),) = self._read(
            f"SELECT recipe, scorecard FROM rows WHERE {_ROW}", *key
        )
        return response_key, card

    def values(self, name: str) -> dict[str, Any]:
        """Return a named mapping of JSON values, such as what a user's metric gave each reply."""
        found = self._read("SELECT subject, record FROM verdicts WHERE judge = ?", _VALUES + name)
        return {key: json.loads(value) for key, value in found}

    def set_values(self, name: str, values: Mapping[str, object]) -> None:
        with self._writing() as db:
            db.execute("DELETE FROM verdicts WHERE judge = ?", (_VALUES + name,))
            db.executemany(
                "INSERT INTO verdicts VALUES (?, ?, '', ?)",
                ((_VALUES + name, key, json.dumps(value)) for key, value in values.items()),
            )


class Plan:
    """Writes what a run consists of, inside `Store.replanning`."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._db = connection

    def set_info(self, info: Record) -> None:
        self._db.execute("REPLACE INTO info VALUES (1, ?)", (_json(info),))

    def add_item(
        self, name: str, record: str, media_key: str | None, position: int | None = None
    ) -> None:
        """Add an item, given as JSON."""
        values = (position, name, record, media_key)
        self._db.execute("INSERT INTO items VALUES (?, ?, ?, ?)", values)

    def add_rows(self, rows: Mapping[RowKey, Planned]) -> None:
        self._db.executemany(
            "INSERT INTO rows VALUES (?, ?, ?, ?, ?, ?, NULL)",
            ((*key, *planned) for key, planned in rows.items()),
        )


def _json(record: Record) -> str:
    return record.model_dump_json()
