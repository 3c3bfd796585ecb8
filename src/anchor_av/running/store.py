"""The store: everything that a run has bought, and the table of rows that points into it.

Calls, responses and verdicts are keyed on content and never deleted. A command only changes which
of them the rows point to, so no change of data or settings can lose a reply.
"""

import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import gettempdir
from typing import NamedTuple
from uuid import uuid4

from anchor_av.core.errors import StoreError
from anchor_av.core.items import Item, Record
from anchor_av.core.requests import Reply, Status
from anchor_av.core.results import Audit, Response, RunInfo, Scorecard, Verdict
from anchor_av.running.database import Access, Database, connect
from anchor_av.running.ledger import Ledger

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
def open_store(
    folder: str | Path | None, access: Access = "read", build: str | None = None
) -> Iterator["Store"]:
    """The run in `folder`; with None, a store that is forgotten afterwards.

    Once a `build` command, such as "build curate", has written to a folder, no other may.
    """
    path = None if folder is None else Path(folder)
    with connect(path, access) as database:
        store = Store(database, path)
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
    def __init__(self, database: Database, folder: Path | None) -> None:
        self.folder = folder
        # For the files that a writing command needs while it lasts.
        self.scratch = (
            folder.resolve() / ".scratch" if folder else Path(gettempdir(), f"anchor-{uuid4().hex}")
        )
        self.ledger = Ledger(database, self.scratch)
        self.database = database
        self._read, self._writing = database.read, database.writing

    def find_build(self) -> str | None:
        """The command that this folder belongs to, unless it is an ordinary run."""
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
        """The key of the `run` command that left nothing to do, if none has written since."""
        found = self._read("SELECT command FROM finished")
        return found[0][0] if found else None

    def set_finished(self, command: str | None) -> None:
        with self._writing() as db:
            db.execute("DELETE FROM finished")
            if command:
                db.execute("INSERT INTO finished VALUES (?)", (command,))

    def find_info(self) -> RunInfo | None:
        self.claim(None)
        found = self._read("SELECT record FROM info")
        return RunInfo.model_validate_json(found[0][0]) if found else None

    def info(self) -> RunInfo:
        if info := self.find_info():
            return info
        raise StoreError(f"{self.folder} holds no run yet. Start one with `anchor run`.")

    def items(self) -> dict[str, Item]:
        found = self._read("SELECT id, record FROM items ORDER BY position")
        return {name: Item.model_validate_json(record) for name, record in found}

    def positions(self) -> dict[str, int]:
        return dict(self._read("SELECT id, position FROM items"))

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
        positions: Mapping[str, int] | None = None,
    ) -> None:
        """Replace what the run consists of. Its rows then need scoring.

        `positions` are the items' places in their data set, by which shards are put together.
        """
        digests, positions = digests or {}, positions or {}
        with self._writing() as db:
            db.execute("REPLACE INTO info VALUES (1, ?)", (_json(info),))
            db.execute("DELETE FROM items")
            db.executemany(
                "INSERT INTO items VALUES (?, ?, ?, ?)",
                ((positions.get(i.id), i.id, _json(i), digests.get(i.id)) for i in items),
            )
            db.execute("DELETE FROM rows")
            db.executemany(
                "INSERT INTO rows VALUES (?, ?, ?, ?, ?, ?, NULL)",
                ((*key, *planned) for key, planned in rows.items()),
            )

    def replace_items(self, items: Iterable[Item]) -> None:
        with self._writing() as db:
            db.executemany(
                "UPDATE items SET record = ? WHERE id = ?", ((_json(i), i.id) for i in items)
            )

    def statuses(self) -> dict[str, Status]:
        """How each recipe that was ever tried came out. What a filter withheld counts as failed."""
        statuses = dict(self._read("SELECT recipe, status FROM responses"))
        for recipe, status in statuses.items():
            if status == "blocked" and self.ledger.is_withheld(self.response(recipe).reply):
                statuses[recipe] = "failed"
        return statuses

    def add_responses(self, responses: Mapping[str, Response]) -> None:
        with self._writing() as db:
            db.executemany(
                "REPLACE INTO responses VALUES (?, ?, ?)",
                ((recipe, r.reply.status, _json(r)) for recipe, r in responses.items()),
            )

    def find_response(self, recipe: str) -> Response | None:
        found = self._read("SELECT record FROM responses WHERE recipe = ?", recipe)
        return Response.model_validate_json(found[0][0]) if found else None

    def response(self, recipe: str) -> Response:
        return self.find_response(recipe) or _NOT_ASKED

    def failure(self, recipe: str, reason: str) -> Response:
        """Return a failed response that keeps what an earlier try showed, as a sign of that try."""
        failed = Reply(status="failed", reason=reason)
        return Response(reply=failed, shown=self.response(recipe).shown)

    def find_verdict(self, judge: str, subject: str) -> Verdict | None:
        query = "SELECT record FROM verdicts WHERE judge = ? AND subject = ?"
        found = self._read(query, judge, subject)
        return Verdict.model_validate_json(found[0][0]) if found else None

    def decided(self, judge: str, basis: str) -> set[str]:
        """The subjects that have a valid verdict from this judge, as it is now set up."""
        query = "SELECT subject FROM verdicts WHERE judge = ? AND basis = ?"
        return {subject for (subject,) in self._read(query, judge, basis)}

    def add_verdict(self, subject: str, verdict: Verdict, basis: str) -> None:
        """`basis` is the key of the judge's identity and rubrics."""
        valid = None if verdict.value is None else basis
        with self._writing() as db:
            db.execute(
                "REPLACE INTO verdicts VALUES (?, ?, ?, ?)",
                (verdict.judge, subject, valid, _json(verdict)),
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

    def set_scores(self, info: RunInfo, scorecards: Iterable[tuple[RowKey, str]]) -> None:
        """Scorecards as JSON. All change together, so a table never mixes two panels or rules."""
        updates = [(card, *key) for key, card in scorecards]
        with self._writing() as db:
            db.execute("REPLACE INTO info VALUES (1, ?)", (_json(info),))
            db.executemany(f"UPDATE rows SET scorecard = ? WHERE {_ROW}", updates)

    def is_scored(self) -> bool:
        return not self._read("SELECT 1 FROM rows WHERE scorecard IS NULL LIMIT 1")

    def scorecards(self) -> Iterator[tuple[RowKey, str, Scorecard]]:
        """Each row of a scored run, with its recipe and its scorecard."""
        query = "SELECT item, model, condition, repeat, recipe, scorecard FROM rows"
        # Arm by arm, as they are averaged: scattered over memory, they take twice as long.
        query += " ORDER BY model, condition, rowid"
        for *key, recipe, record in self._read(query):
            yield RowKey(*key), recipe, Scorecard.model_validate_json(record)


def _json(record: Record) -> str:
    return record.model_dump_json()
