"""Batch APIs: requests gather in files, are submitted once, and are collected when they end."""

import math
import threading
import time
import uuid
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from anchor_av.core.digests import digest
from anchor_av.core.requests import Reply, Request, Usage
from anchor_av.models.base import (
    BatchLostError,
    BatchModel,
    BatchRefusedError,
    CallError,
    Model,
    QueueFullError,
)
from anchor_av.running.budget import Budget
from anchor_av.running.ledger import Batch, Hold, Ledger
from anchor_av.running.limits import RequestSize
from anchor_av.running.progress import log
from anchor_av.running.retrying import Retrier

_FIRST_POLL_SECONDS = 0.2
_LONGEST_POLL_SECONDS = 60
_TELL_EVERY_SECONDS = 600
# Each can take a day.
_ATTEMPTS = 3
_LOST = "The batch ended without a reply to this request."
# Of a stated limit on queued tokens, since ours are estimates.
_QUEUE_SHARE = 0.9


class NoRoomError(Exception):
    """The provider's queue has no room for a request until our other batches have ended."""


@dataclass
class _Spool:
    model: BatchModel
    path: Path
    estimates: dict[str, Usage] = field(default_factory=dict)
    holds: dict[str, Hold] = field(default_factory=dict)
    size: int = 0


class Batches:
    """Those that earlier commands left out are waited for too, with or without `--batch`."""

    def __init__(
        self, ledger: Ledger, scratch: Path, retrier: Retrier, budget: Budget, stop: threading.Event
    ) -> None:
        self._ledger = ledger
        self._scratch = scratch
        self._retrier = retrier
        self._budget = budget
        self._stop = stop
        self._spools: dict[str, _Spool] = {}
        self._out: dict[str, tuple[BatchModel, Batch]] = {}
        self._pending: set[str] = set()
        self._failures: dict[str, str] = {}
        self._attempts: Counter[str] = Counter()
        # By model: the input tokens that are gathered or out, and how many its queue takes.
        self._queued: Counter[str] = Counter()
        self._room: dict[str, float] = {}
        self._lock = threading.RLock()
        self.collected = 0

    def adopt(self, models: Iterable[Model]) -> None:
        able = {digest(m.profile.identity): m for m in models if isinstance(m, BatchModel)}
        for batch in self._ledger.batches():
            if batch.identity in able:
                self._out[batch.name] = able[batch.identity], batch
                self._pending |= batch.estimates.keys()
                self._queued[able[batch.identity].name] += _tokens(batch)
                self._poll(able[batch.identity], batch)

    @property
    def any_out(self) -> bool:
        with self._lock:
            return bool(self._pending)

    def is_pending(self, key: str) -> bool:
        return key in self._pending

    def failure(self, key: str) -> str | None:
        return self._failures.get(key)

    def add(self, model: BatchModel, key: str, request: Request, size: RequestSize) -> None:
        """Raise `UnaffordableError`, `NoRoomError`, or a `CallError` if it cannot be written."""
        estimate = size.usage(model.config.tokens)
        with self._lock:
            queued = self._queued[model.name]
            if queued and queued + estimate.prompt > self._room.get(model.name, math.inf):
                raise NoRoomError
            hold = self._budget.hold_for_batch(model, key, size)
            try:
                line = model.batch_line(key, replace(request, max_tokens=hold.cap))
            except CallError:
                self._budget.release_batch(hold.dollars)
                raise
            spool = self._spools.get(model.name)
            if spool and (
                len(spool.estimates) >= model.max_batch_requests
                or spool.size + len(line) > model.max_batch_bytes
            ):
                self._submit(self._spools.pop(model.name))
            path = self._scratch / f"anchor-{uuid.uuid4().hex}"
            spool = self._spools.setdefault(model.name, _Spool(model, path))
            with spool.path.open("ab") as file:
                file.write(line)
            spool.estimates[key] = estimate
            spool.size += len(line)
            spool.holds[key] = hold
            self._queued[model.name] += estimate.prompt
            self._pending.add(key)

    def wait(self) -> None:
        """Submit what has gathered, and return once a batch has ended or none is out."""
        while self._spools:
            self._submit(self._spools.popitem()[1])
        pause, told, count = _FIRST_POLL_SECONDS, None, len(self._out)
        while self._out and not self._stop.is_set():
            for model, batch in list(self._out.values()):
                self._poll(model, batch)
            if len(self._out) < count:
                return
            if told is None or time.monotonic() - told > _TELL_EVERY_SECONDS:
                told = time.monotonic()
                log.info(
                    "Waiting for %d requests in batches, which can take a day. It is safe to stop: "
                    "the same command picks them up.",
                    len(self._pending),
                )
            self._stop.wait(pause)
            pause = min(pause * 1.5, _LONGEST_POLL_SECONDS)

    def _submit(self, spool: _Spool) -> None:
        model = spool.model
        batch = Batch(
            name=spool.path.name,
            identity=digest(model.profile.identity),
            created=datetime.now(UTC),
            estimates=spool.estimates,
            dollars=sum(hold.dollars for hold in spool.holds.values()),
            holds=spool.holds,
        )
        self._keep(model, batch)
        tried = False

        def submit() -> list[str]:
            # An attempt that seemed to fail may have arrived.
            nonlocal tried
            if tried and (found := self._find(model, batch)):
                return found
            tried = True
            return [model.submit(batch.name, spool.path)]

        try:
            ids = tuple(self._retrier.attempt(model, submit))
        except QueueFullError as error:
            self._make_room(model, batch, error)
        except CallError as error:
            if error.kind == "request":
                self._end(model, batch, dict.fromkeys(batch.estimates, error))
            else:
                self._leave(batch, error)
        else:
            self._keep(model, batch.model_copy(update={"ids": ids}))
            log.info("Sent %s a batch of %d: %s", model.name, len(batch.estimates), ids[0])
        spool.path.unlink()

    def _find(self, model: BatchModel, batch: Batch) -> list[str]:
        taken = {name for other in self._ledger.batches() for name in other.ids}
        found = model.find_batches(batch.name, len(batch.estimates), batch.created)
        return [name for name in found if name not in taken]

    def _poll(self, model: BatchModel, batch: Batch) -> None:
        outcomes: dict[str, Reply | CallError] = {}
        running, vanished, missing = False, False, CallError(_LOST, "retry")
        try:
            if not batch.ids:
                found = self._retrier.attempt(model, partial(self._find, model, batch))
                batch = batch.model_copy(update={"ids": tuple(found)})
                self._keep(model, batch)
            for name in batch.ids:
                try:
                    ended = self._retrier.attempt(model, partial(_collect, model, name))
                except QueueFullError as error:
                    self._make_room(model, batch, error)
                    return
                except BatchLostError as error:
                    ended, missing = {}, CallError(str(error), "retry")
                    vanished |= not isinstance(error, BatchRefusedError)
                running |= ended is None
                outcomes |= {k: v for k, v in (ended or {}).items() if k in batch.estimates}
        except CallError as error:
            self._leave(batch, error)
            return
        if outcomes or not running:
            outcomes = dict.fromkeys(batch.estimates, missing) | outcomes
            self._end(model, batch, outcomes, vanished=vanished)

    def _make_room(self, model: Model, batch: Batch, error: QueueFullError) -> None:
        """Give the batch's requests back, to be sent in rounds that the queue can take."""
        queued, limit = self._queued[model.name], error.limit_tokens or math.inf
        if len(batch.estimates) == 1 and queued == _tokens(batch):
            if queued < limit:
                reason = f"{error} Other batches fill the queue: run it again when they have ended."
                self._retrier.give_up(model, reason)
            self._end(model, batch, dict.fromkeys(batch.estimates, error))
            return
        room = _QUEUE_SHARE * limit if queued > limit else queued / 2
        self._room[model.name] = min(room, self._room.get(model.name, room))
        log.info("%s: its queue is full, so fewer requests will go at a time.", model.name)
        self._end(model, batch, {})

    def _end(
        self,
        model: Model,
        batch: Batch,
        outcomes: Mapping[str, Reply | CallError],
        *,
        vanished: bool = False,
    ) -> None:
        # A request that failed in a batch is free, unless it has usage or the batch `vanished`.
        calls = []
        for key, outcome in outcomes.items():
            if isinstance(outcome, Reply) or outcome.usage or vanished:
                estimate = batch.estimates[key]
                hold = batch.holds.get(key) or Hold(usage=estimate)
                if call := self._budget.charge(model, key, estimate, hold, outcome, batched=True):
                    calls.append(call)
        self._ledger.add_calls(model, calls, ending=batch.name)
        self.collected += sum(reply.status != "failed" for _, reply, _ in calls)
        self._budget.release_batch(batch.dollars)
        for key, error in outcomes.items():
            if isinstance(error, CallError):
                self._attempts[key] += 1
                if error.kind == "fatal":
                    self._retrier.give_up(model, str(error))
                if error.kind in ("request", "fatal") or self._attempts[key] >= _ATTEMPTS:
                    self._failures[key] = str(error)
        self._forget(batch)

    def _leave(self, batch: Batch, error: CallError) -> None:
        # It may be running, so it stays stored for a later command.
        self._failures |= dict.fromkeys(batch.estimates, str(error))
        self._forget(batch)

    def _keep(self, model: BatchModel, batch: Batch) -> None:
        self._ledger.set_batch(batch)
        self._out[batch.name] = model, batch

    def _forget(self, batch: Batch) -> None:
        self._pending -= batch.estimates.keys()
        model, _ = self._out.pop(batch.name)
        self._queued[model.name] -= _tokens(batch)


def _tokens(batch: Batch) -> int:
    return sum(estimate.prompt for estimate in batch.estimates.values())


def _collect(model: BatchModel, batch: str) -> dict[str, Reply | CallError] | None:
    outcomes = model.collect(batch)
    return None if outcomes is None else dict(outcomes)
