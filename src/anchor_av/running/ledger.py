"""The store's account of calls: what was bought, at what price, and which batches are out."""

import json
import sqlite3
import threading
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from pydantic import Field

from anchor_av.core.digests import digest
from anchor_av.core.items import Record
from anchor_av.core.requests import Reply, Usage
from anchor_av.models.base import Model
from anchor_av.models.prices import Prices
from anchor_av.parsing.parser import find_answer
from anchor_av.running.database import Database

# Room for the replies that are in flight when the disk fills up.
_RESERVE_BYTES = 8 * 2**20
_INSERT = (
    "INSERT INTO calls (key, account, usable, usage, reported, latency, batched, record) "
    "VALUES (?, ?, ?, ?, ?, ?, ?, ?)"
)

# A key, the reply, and the usage to count for it, or None if it was free.
Call = tuple[str, Reply, Usage | None]


class Tariff(Record):
    name: str
    local: bool
    prices: Prices | None
    # Those under which the model has been called.
    identities: tuple[dict[str, Any], ...] = ()


class Hold(Record):
    """The most that one attempt can use and cost, and the cap that is sent to keep it so."""

    usage: Usage
    cap: int | None = None
    dollars: float = 0.0


class Batch(Record):
    """It is stored before it is submitted, so no `ids` means that its fate is unknown."""

    name: str
    # The key of the model's identity.
    identity: str
    created: datetime
    # The estimate of each request's input, by its key.
    estimates: dict[str, Usage]
    # What is held for it under --max-cost.
    dollars: float
    holds: dict[str, Hold] = Field(default_factory=dict)
    # Several, if a submission was cut short and the provider cannot tell which batch is ours.
    ids: tuple[str, ...] = ()


@dataclass
class Bill:
    """One model's calls that were or may have been billed. `dollars` omits unknown prices."""

    model: str
    local: bool
    priced: bool = True
    calls: int = 0
    tokens: Counter[str] = field(default_factory=Counter)
    dollars: float = 0.0
    latencies: list[float] = field(default_factory=list)
    # Calls whose usage the server did not report, and what they cost by our estimate.
    unreported: int = 0
    guessed_dollars: float = 0.0
    # Attempts that brought neither a reply nor its usage, and the most that they can have cost.
    lost: int = 0
    lost_dollars: float = 0.0

    @property
    def counted_dollars(self) -> float:
        """What `--max-cost` takes to have been spent."""
        return self.dollars + self.guessed_dollars + self.lost_dollars

    def add(
        self, tariff: Tariff, usage: Usage, *, reported: bool, batched: bool, lost: bool
    ) -> None:
        dollars = tariff.prices.cost(usage, batched=batched) if tariff.prices else 0.0
        self.local &= tariff.local
        self.priced &= tariff.local or tariff.prices is not None
        if lost:
            self.lost += 1
            self.lost_dollars += dollars
            return
        self.calls += 1
        if reported:
            self.tokens.update(vars(usage))
            # Rounded, so that the sum does not depend on the order in which replies arrived.
            self.dollars = round(self.dollars + dollars, 12)
        else:
            self.unreported += 1
            self.guessed_dollars += dollars


class Ledger:
    def __init__(self, database: Database, scratch: Path) -> None:
        self._db = database
        self._reserve = scratch / "reserve"
        # A file's name is gone before its room is free, so a second thread must wait for the first.
        self._freeing = threading.Lock()
        self._last_earlier_call = database.read("SELECT coalesce(max(id), 0) FROM calls")[0][0]

    def reserve_room(self) -> None:
        self._reserve.write_bytes(bytes(_RESERVE_BYTES))

    def find_call(self, key: str) -> Reply | None:
        """Return what a filter stopped is handed out only to the command that bought it."""
        query = "SELECT id, record FROM calls WHERE key = ? AND usable ORDER BY id"
        for number, record in self._db.read(query, key):
            reply = Reply.model_validate_json(record)
            if number > self._last_earlier_call or not self.is_withheld(reply):
                return reply
        return None

    def is_withheld(self, reply: Reply) -> bool:
        """Return whether a filter stopped it before any answer, so that it is asked again like a
        failure.

        Not in a build, where a new reply would change, and so buy again, all that was built on it.
        """
        stopped = reply.status == "blocked" and find_answer(reply.text)[0] is None
        return stopped and not self._db.read("SELECT 1 FROM build WHERE command LIKE 'build %'")

    def open_call(self, model: Model, key: str, usage: Usage) -> int | None:
        """Bill a call before it is sent, so that a kill cannot hide it. Returns its number."""
        reply = Reply(status="failed", reason="It was in flight when its command ended.")
        with self._db.writing() as db:
            return db.execute(_INSERT, _row(account_of(model), key, reply, usage)).lastrowid

    def add_calls(
        self, model: Model, calls: Sequence[Call], ending: str = "", opened: int | None = None
    ) -> None:
        """Store calls. One whose reply has failed is only billed, and never handed out.

        They take the place of the batch named `ending`, or of the `opened` call, in one step.
        """
        try:
            self._add_calls(model, calls, ending, opened)
        except sqlite3.OperationalError:
            # They are paid for. Save them in the reserve's place, and only then stop the command.
            with self._freeing:
                self._reserve.unlink(missing_ok=True)
            self._add_calls(model, calls, ending, opened)
            raise

    def _add_calls(
        self, model: Model, calls: Sequence[Call], ending: str, opened: int | None
    ) -> None:
        account = account_of(model)
        with self._db.writing() as db:
            db.executemany(_INSERT, (_row(account, *call) for call in calls))
            if opened:
                db.execute("DELETE FROM calls WHERE id = ?", (opened,))
            if ending:
                db.execute("DELETE FROM batches WHERE name = ?", (ending,))

    def reject_call(self, key: str) -> None:
        """Never hand out this reply again. It stays on the bill."""
        with self._db.writing() as db:
            db.execute("UPDATE calls SET usable = 0 WHERE key = ?", (key,))

    def reject_numbered(self, numbers: Iterable[int]) -> None:
        with self._db.writing() as db:
            db.executemany("UPDATE calls SET usable = 0 WHERE id = ?", [(one,) for one in numbers])

    def unusual_endings(self) -> Iterator[tuple[int, str, Reply]]:
        """Yield the number, account and reply of each usable call that did not simply stop."""
        query = """
            SELECT id, account, record FROM calls WHERE usable
            AND json_extract(record, '$.status') IN ('answered', 'empty', 'truncated')
            AND json_extract(record, '$.reason') NOT IN ('stop', 'STOP', 'end_turn')
        """
        for number, account, record in self._db.read(query):
            yield number, account, Reply.model_validate_json(record)

    def call_times(self, model: Model) -> tuple[datetime, datetime] | None:
        """Return when a model's first and last usable replies were stored, if it has any."""
        query = "SELECT min(made), max(made) FROM calls WHERE account = ? AND usable"
        ((first, last),) = self._db.read(query, account_of(model))
        if first is None:
            return None
        return datetime.fromisoformat(f"{first}Z"), datetime.fromisoformat(f"{last}Z")

    def days(self) -> list[str]:
        """Return the first and the last day of the calls, or the only one."""
        (ends,) = self._db.read("SELECT date(min(made)), date(max(made)) FROM calls")
        return list(dict.fromkeys(filter(None, ends)))

    def batches(self) -> list[Batch]:
        found = self._db.read("SELECT record FROM batches ORDER BY rowid")
        return [Batch.model_validate_json(record) for (record,) in found]

    def set_batch(self, batch: Batch) -> None:
        with self._db.writing() as db:
            record = batch.model_dump_json(exclude_defaults=True)
            db.execute("REPLACE INTO batches VALUES (?, ?)", (batch.name, record))

    def tariffs(self) -> dict[str, Tariff]:
        found = self._db.read("SELECT account, record FROM tariffs")
        return {account: Tariff.model_validate_json(record) for account, record in found}

    def set_tariffs(self, tariffs: Sequence[tuple[str, Tariff]]) -> None:
        # The latest known price holds for all of a model's calls, so a wrong one can be mended.
        known = self.tariffs()
        with self._db.writing() as db:
            for account, new in tariffs:
                old = known.get(account, new)
                identities = _distinct([*old.identities, *new.identities])
                kept = new if new.prices else old
                known[account] = kept.model_copy(update={"identities": tuple(identities)})
                record = known[account].model_dump_json(exclude_defaults=True)
                db.execute("REPLACE INTO tariffs VALUES (?, ?)", (account, record))

    def enrol(self, models: Sequence[Model]) -> None:
        """Record the prices and identities of the models that a command may call."""
        known = self.identities()

        def tariff(model: Model) -> Tariff:
            earlier = [one for one in known if one.get("model") == model.config.model]
            return Tariff(
                name=model.name,
                local=model.profile.local,
                prices=model.config.prices,
                identities=(*earlier, dict(model.profile.identity)),
            )

        self.set_tariffs([(account_of(model), tariff(model)) for model in models])

    def identities(self) -> list[dict[str, Any]]:
        """Return those of the run's models, and of all that were enrolled."""
        query = "SELECT value FROM info, json_tree(record) WHERE key = 'identity' AND atom IS NULL"
        planned = [json.loads(value) for (value,) in self._db.read(query)]
        return _distinct(
            [*planned, *(one for t in self.tariffs().values() for one in t.identities)]
        )

    def absorb(self, other: "Ledger") -> None:
        """Take in the calls that another run has made, each once however often this is done."""
        self.set_tariffs(list(other.tariffs().items()))
        columns = "key, account, usable, usage, reported, latency, batched, made, record"
        with self._db.writing() as db:
            db.executemany(
                f"INSERT INTO calls ({columns}) SELECT ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9 "
                "WHERE ?10 > "
                "(SELECT count(*) FROM calls WHERE (key, made, record) = (?1, ?8, ?9))",
                # Attempts that failed alike within a second are told apart by their number.
                other._db.read(
                    f"SELECT {columns}, row_number() OVER (PARTITION BY key, made, record) "
                    "FROM calls ORDER BY id"
                ),
            )

    def bills(self) -> list[Bill]:
        """Return one for each name of a model, whatever that name has stood for."""
        tariffs, bills = self.tariffs(), dict[str, Bill]()
        for account, counts, reported, latency, batched, lost in self._paid_calls():
            tariff = tariffs[account]
            bill = bills.setdefault(tariff.name, Bill(tariff.name, local=True))
            usage = Usage.model_validate_json(counts)
            bill.add(tariff, usage, reported=reported, batched=batched, lost=lost)
            if latency is not None:
                bill.latencies.append(latency)
        return sorted(bills.values(), key=lambda bill: bill.model)

    def _paid_calls(self) -> Iterator[Sequence[Any]]:
        query = "SELECT id, account, usage, reported, latency, batched, "
        query += "NOT (reported OR usable) AND json_extract(record, '$.status') = 'failed' "
        query += "FROM calls "
        query += "WHERE id > ? AND usage IS NOT NULL ORDER BY id LIMIT 50000"
        last = 0
        while page := self._db.read(query, last):
            yield from (row[1:] for row in page)
            last = page[-1][0]


def account_of(model: Model) -> str:
    """Return what a price is for. A name in anchor.toml can be pointed at another model."""
    return digest(model.name, model.config.model, model.profile.identity.get("endpoint"))


def _row(account: str, key: str, reply: Reply, usage: Usage | None) -> tuple[object, ...]:
    return (
        key,
        account,
        reply.status != "failed",
        usage and usage.model_dump_json(exclude_defaults=True),
        reply.usage is not None,
        reply.latency_seconds,
        reply.batched,
        reply.model_dump_json(),
    )


def _distinct(identities: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    return list({digest(one): one for one in identities}.values())
