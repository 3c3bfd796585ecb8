"""The store's account of calls: what was bought, at what price, and which batches are out."""

import sqlite3
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from anchor_av.core.digests import digest
from anchor_av.core.items import Record
from anchor_av.core.money import Prices
from anchor_av.core.requests import Reply, Usage
from anchor_av.models.base import Model
from anchor_av.running.database import Database

# Room for the replies that are in flight when the disk fills up.
_RESERVE_BYTES = 8 * 2**20

_Call = tuple[str, Reply, Usage | None]


class Tariff(Record):
    name: str
    local: bool
    prices: Prices | None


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
    # Several, if a submission was cut short and the provider cannot tell which batch is ours.
    ids: tuple[str, ...] = ()


@dataclass
class Bill:
    """One model's delivered calls. `dollars` leaves out any whose price is unknown."""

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

    def add(self, tariff: Tariff, usage: Usage, *, reported: bool, batched: bool) -> None:
        dollars = tariff.prices.cost(usage, batched=batched) if tariff.prices else 0.0
        self.local &= tariff.local
        self.priced &= tariff.local or tariff.prices is not None
        self.calls += 1
        if reported:
            self.tokens.update(vars(usage))
            self.dollars += dollars
        else:
            self.unreported += 1
            self.guessed_dollars += dollars


class Ledger:
    def __init__(self, database: Database, scratch: Path) -> None:
        self._db = database
        self._reserve = scratch / "reserve"
        # A file's name is gone before its room is free, so a second thread must wait for the first.
        self._freeing = threading.Lock()

    def reserve_room(self) -> None:
        self._reserve.write_bytes(bytes(_RESERVE_BYTES))

    def find_call(self, key: str) -> Reply | None:
        found = self._db.read("SELECT record FROM calls WHERE key = ? AND usable LIMIT 1", key)
        return Reply.model_validate_json(found[0][0]) if found else None

    def add_calls(self, model: Model, calls: Sequence[_Call], ending: str = "") -> None:
        """Delivered replies by key, each with the usage to count for it, or None if it was free.

        They are stored in one step with the end of the batch named `ending`.
        """
        try:
            self._add_calls(model, calls, ending)
        except sqlite3.OperationalError:
            # They are paid for. Save them in the reserve's place, and only then stop the command.
            with self._freeing:
                self._reserve.unlink(missing_ok=True)
            self._add_calls(model, calls, ending)
            raise

    def _add_calls(self, model: Model, calls: Sequence[_Call], ending: str) -> None:
        account = account_of(model)
        with self._db.writing() as db:
            db.executemany(
                "INSERT INTO calls (key, account, usage, reported, latency, batched, record) "
                "VALUES (?, ?, ?, ?, ?, ?, ?)",
                (
                    (
                        key,
                        account,
                        usage and usage.model_dump_json(exclude_defaults=True),
                        reply.usage is not None,
                        reply.latency_seconds,
                        reply.batched,
                        reply.model_dump_json(),
                    )
                    for key, reply, usage in calls
                ),
            )
            if ending:
                db.execute("DELETE FROM batches WHERE name = ?", (ending,))

    def reject_call(self, key: str) -> None:
        """It stays on the bill, but is never handed out again."""
        with self._db.writing() as db:
            db.execute("UPDATE calls SET usable = 0 WHERE key = ?", (key,))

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
        """The latest known price holds for all of a model's calls, so a wrong one can be mended."""
        with self._db.writing() as db:
            for account, tariff in tariffs:
                verb = "REPLACE" if tariff.prices else "INSERT OR IGNORE"
                db.execute(
                    f"{verb} INTO tariffs VALUES (?, ?)", (account, tariff.model_dump_json())
                )

    def absorb(self, other: "Ledger") -> None:
        """Take in the calls that another run has made, each once however often this is done."""
        self.set_tariffs(list(other.tariffs().items()))
        columns = "key, account, usable, usage, reported, latency, batched, made, record"
        with self._db.writing() as db:
            db.executemany(
                f"INSERT INTO calls ({columns}) SELECT ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9 "
                "WHERE NOT EXISTS (SELECT 1 FROM calls WHERE (key, made, record) = (?1, ?8, ?9))",
                other._db.read(f"SELECT {columns} FROM calls ORDER BY id"),
            )

    def bills(self) -> list[Bill]:
        """One for each name of a model, whatever that name has stood for."""
        tariffs, bills = self.tariffs(), dict[str, Bill]()
        for account, counts, reported, latency, batched in self._paid_calls():
            tariff = tariffs[account]
            bill = bills.setdefault(tariff.name, Bill(tariff.name, local=True))
            bill.add(tariff, Usage.model_validate_json(counts), reported=reported, batched=batched)
            if latency is not None:
                bill.latencies.append(latency)
        return sorted(bills.values(), key=lambda bill: bill.model)

    def _paid_calls(self) -> Iterator[Sequence[Any]]:
        query = "SELECT id, account, usage, reported, latency, batched FROM calls "
        query += "WHERE id > ? AND usage IS NOT NULL ORDER BY id LIMIT 50000"
        last = 0
        while page := self._db.read(query, last):
            yield from (row[1:] for row in page)
            last = page[-1][0]


def account_of(model: Model) -> str:
    """What a price is for. A name in anchor.toml can be pointed at another model."""
    return digest(model.name, model.config.model, model.profile.identity.get("endpoint"))


def billed(reply: Reply, estimate: Usage) -> Usage:
    """The provider's count, or else ours: a call that reports no usage was not free."""
    written = len(reply.text + reply.thinking) // 3
    return reply.usage or estimate.model_copy(update={"output": written})
