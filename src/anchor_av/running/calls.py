"""The one way to call a model: stored replies first, then limits, money, and a call or a batch."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from anchor_av.core.digests import digest
from anchor_av.core.errors import SetupError
from anchor_av.core.requests import Reply, Request
from anchor_av.media.cache import Cache
from anchor_av.models.base import BatchModel, CallError, Model
from anchor_av.running.batches import Batches, NoRoomError
from anchor_av.running.budget import Budget, UnaffordableError
from anchor_av.running.estimates import CostEstimator
from anchor_av.running.ledger import account_of
from anchor_av.running.limits import RequestSize, request_size
from anchor_av.running.progress import log
from anchor_av.running.retrying import Retrier, Throttle
from anchor_av.running.reuse import Reuse, fail_unfinished
from anchor_av.running.store import Store
from anchor_av.running.threads import Memo, run_by_model
from anchor_av.running.versions import ModelVersions

Job = TypeVar("Job")

_TRIES_FOR_A_USABLE_REPLY = 3
_OPENINGS_REMEMBERED = 1000
_SHUTDOWN_NOTICE_DAYS = 30
# From so many replies on, a command tries its judges before it buys what they are to judge.
_BULK = 100
_TRIAL = Request(("Reply with the word OK.",))
# In place of a key, for a job that waits for the money or the room that batches take up.
_NO_ROOM = ""


@dataclass(frozen=True)
class CallOptions:
    """How calls are made. None of it can change a reply."""

    concurrency: int = 8
    batch: bool = False
    max_cost: float | None = None

    def __post_init__(self) -> None:
        if not 1 <= self.concurrency <= 2048:
            raise SetupError(
                f"`concurrency` must be at least 1 and at most 2048, not {self.concurrency}."
            )
        if self.max_cost is not None and not self.max_cost >= 0:
            raise SetupError(f"`max_cost` must be 0 or more dollars, not {self.max_cost}.")


class _DeferredError(Exception):
    """The job has to be run again once the batch that holds `key` has ended."""

    def __init__(self, key: str) -> None:
        self.key = key


class Caller:
    """Calls `models` for one command. A failure comes back as a failed `Reply`, never an error."""

    def __init__(
        self,
        store: Store,
        models: Iterable[Model],
        options: CallOptions,
        versions: ModelVersions | None = None,
        estimator: CostEstimator | None = None,
    ) -> None:
        """Set up calling. With an `estimator`, a missing reply is counted and fails."""
        self._estimator = estimator
        self.store = store
        self._versions = versions or ModelVersions(store, dry_run=False)
        self._options = options
        self._ledger = store.ledger
        self._stop = threading.Event()
        self._throttle = Throttle(options.concurrency, self._stop)
        self._retrier = Retrier(self._throttle, self._stop)
        self._budget = Budget(self._ledger, options.max_cost)
        self._batches = Batches(
            self._ledger, store.scratch, self._retrier, self._budget, self._stop
        )
        self._in_flight: Memo[Reply] = Memo()
        self._openings: Memo[Reply] = Memo(_OPENINGS_REMEMBERED)
        self._rejections: Counter[str] = Counter()
        self._tally: Counter[str] = Counter()
        self._lock = threading.Lock()
        models = list(models)
        # Each is held while a model's first request shows whether it is fit for a batch.
        self._trials = {model.name: threading.Lock() for model in models}
        self._answered: set[str] = set()
        if not estimator:
            self._budget.open(models)
        self._check_shutdowns(models)
        self._ledger.enrol(models)
        self._reuse = Reuse(store)
        if models and not estimator:
            self._ledger.reserve_room()
        self._batches.adopt([] if estimator else models)
        fail_unfinished(store, models)

    def run(
        self, verb: str, jobs: Sequence[tuple[Model, Job]], work: Callable[[Job], None]
    ) -> None:
        """Do jobs side by side. One whose call goes into a batch starts again when that ends."""
        waiting: list[tuple[str, tuple[Model, Job]]] = []
        # The models with no money or room left in this round. Their other jobs need no preparing.
        short: set[Model] = set()
        keys = {_NO_ROOM}

        def attempt(job: tuple[Model, Job]) -> None:
            try:
                if job[0] in short and keys == {_NO_ROOM}:
                    raise _DeferredError(_NO_ROOM)
                work(job[1])
            except _DeferredError as deferred:
                waiting.append((deferred.key, job))
                if deferred.key == _NO_ROOM:
                    short.add(job[0])

        while True:
            short.clear()
            run_by_model(verb, jobs, attempt, self._throttle, self._stop)
            if not waiting:
                return
            if not any(self._can_go_on(key) for key, _ in waiting):
                self._batches.wait()
            # What is paid for goes first, in case the others find that the money has run out.
            keys = {key for key, _ in waiting if self._can_go_on(key)}
            keys = keys - {_NO_ROOM} or keys
            jobs = [job for key, job in waiting if key in keys]
            waiting[:] = [entry for entry in waiting if entry[0] not in keys]

    def try_out(self, judges: Sequence[Model], replies: int) -> None:
        """Before many `replies` are bought, raise `SetupError` for a judge that does not answer."""

        def attempt(judge: Model) -> None:
            if (reply := self.call(judge, _TRIAL)).status == "failed":
                raise SetupError(
                    f"{judge.name} failed a trial call, so no replies were bought. {reply.reason}"
                )

        if replies >= _BULK:
            self.run("Trying", [(one, one) for one in judges if not one.profile.local], attempt)

    def call(
        self,
        model: Model,
        request: Request,
        *,
        repeat: int = 0,
        usable: Callable[[Reply], bool] = lambda reply: True,
        cache: Cache | None = None,
    ) -> Reply:
        """Return the reply to a request, from the store if it is there.

        A reply that is not `usable` is asked for again, a few times. With a `cache`, other runs
        on this machine get the reply too.
        """
        keys = self._reuse.call_keys(model, request, repeat, self._versions.generation(model))
        key = keys[0]

        def obtain() -> Reply:
            while True:
                reply = self._stored(keys, model, cache) or self._buy(key, model, request, cache)
                if conflict := self._versions.conflict(model, reply):
                    self._retrier.give_up(model, conflict)
                    reply = Reply(status="failed", reason=conflict)
                if reply.status != "failed":
                    if usable(reply):
                        return reply
                    for each in keys:
                        self._ledger.reject_call(each)
                    self._rejections[key] += 1
                    if (
                        not model.profile.local
                        and self._rejections[key] < _TRIES_FOR_A_USABLE_REPLY
                    ):
                        continue
                self._count("failed")
                return reply

        return self._in_flight.get(key, obtain)

    def given_up(self, model: Model) -> str | None:
        """Return why no more calls go to this model, if that is so."""
        return self._retrier.obstacle(model)

    @property
    def all_calls_succeeded(self) -> bool:
        """Whether every call so far brought a usable reply, and no batch is out."""
        return not (self._tally["failed"] or self._ledger.batches())

    def log_tally(self) -> None:
        collected = self._batches.collected
        made, reused = self._tally["made"] + collected, max(0, self._tally["reused"] - collected)
        log.info("Calls made: %d. Taken from the store: %d.", made, reused)
        if out := sum(len(batch.estimates) for batch in self._ledger.batches()):
            log.warning("Requests still out in batches, and not yet in the costs: %d.", out)

    def _can_go_on(self, key: str) -> bool:
        return not (self._batches.any_out if key == _NO_ROOM else self._batches.is_pending(key))

    def _check_shutdowns(self, models: Iterable[Model]) -> None:
        # A run that used a model in its time can still have the replies that it stored.
        used = self._ledger.tariffs()
        for model in models:
            if (notice := model.shutdown_notice()) and account_of(model) not in used:
                raise SetupError(notice)
            if notice := model.shutdown_notice(_SHUTDOWN_NOTICE_DAYS):
                log.warning("%s", notice)

    def _stored(self, keys: list[str], model: Model, cache: Cache | None) -> Reply | None:
        key, reply = keys[0], self._reuse.find_call(model, keys)
        if reply is None and cache and (record := cache.get(key)):
            reply = Reply.model_validate_json(record)
            self._ledger.add_calls(model, [(key, reply, None)])
        if reply:
            self._count("reused")
        return reply

    def _buy(self, key: str, model: Model, request: Request, cache: Cache | None) -> Reply:
        if self._estimator:
            self._estimator.add_request(model, request)
            return Reply(status="failed", reason="This is a dry run.")
        if self._batches.is_pending(key):
            raise _DeferredError(key)
        size = request_size(request)
        obstacle = self._batches.failure(key) or self.given_up(model) or model.shutdown_notice()
        if reason := obstacle or size.excess(model):
            return Reply(status="failed", reason=reason)
        try:
            if self._options.batch and isinstance(model, BatchModel):
                reply = self._try_or_batch(key, model, request, size)
            else:
                reply = self._in_turn(model, request, lambda: self._send(key, model, request, size))
        except NoRoomError:
            raise _DeferredError(_NO_ROOM) from None
        except UnaffordableError as refusal:
            if self._batches.any_out:
                raise _DeferredError(_NO_ROOM) from None
            self._retrier.give_up(model, str(refusal))
            # The first refusal stands for all, so that the report names the cause once.
            return Reply(status="failed", reason=self.given_up(model) or str(refusal))
        except CallError as error:
            return Reply(status="failed", reason=str(error))
        if cache:
            cache.put(key, reply.model_dump_json().encode())
        return reply

    def _try_or_batch(
        self, key: str, model: BatchModel, request: Request, size: RequestSize
    ) -> Reply:
        # Requests go singly until one is answered: a batch can take a day to show a fault.
        with self._trials[model.name]:
            if model.name not in self._answered:
                return self._send(key, model, request, size)
        self._batches.add(model, key, request, size)
        raise _DeferredError(key)

    def _in_turn(self, model: Model, request: Request, send: Callable[[], Reply]) -> Reply:
        """When requests share a prefix, send one first, so that the rest hit the prompt cache."""
        if not (request.shared and model.config.prefix_cache):
            return send()
        led = False

        def lead() -> Reply:
            nonlocal led
            led = True
            return send()

        try:
            reply = self._openings.get(digest(model.name, request.parts[: request.shared]), lead)
        except (CallError, UnaffordableError):
            if led:
                raise
            return send()
        return reply if led else send()

    def _send(self, key: str, model: Model, request: Request, size: RequestSize) -> Reply:
        while True:
            reply = self._retrier.attempt(model, lambda: self._attempt(key, model, request, size))
            self._count("made")
            # Else the budget's cap cut it off, and the next one is higher.
            if reply.status != "failed":
                self._answered.add(model.name)
                return reply

    def _attempt(self, key: str, model: Model, request: Request, size: RequestSize) -> Reply:
        """Reserve the money for one attempt, make it, and store what it brought and cost."""
        estimate, hold = size.usage(model.config.tokens), self._budget.hold(model, key, size)
        try:
            # The wait for money can be long.
            if reason := self.given_up(model):
                raise CallError(reason)
            limited = self._budget.limits(model)
            opened = self._ledger.open_call(model, key, hold.usage) if limited else None
            outcome = _generate(model, replace(request, max_tokens=hold.cap))
            call = self._budget.charge(model, key, estimate, hold, outcome)
            # Before the next call can start, so that a kill loses only what is in flight.
            self._ledger.add_calls(model, [call] if call else [], opened=opened)
        finally:
            self._budget.release(model, hold)
        if isinstance(outcome, CallError):
            raise outcome
        assert call is not None
        return call[1]

    def _count(self, what: str) -> None:
        with self._lock:
            self._tally[what] += 1


def _generate(model: Model, request: Request) -> Reply | CallError:
    started = time.monotonic()
    try:
        reply = model.generate(request)
    except CallError as error:
        return error
    return reply.model_copy(update={"latency_seconds": time.monotonic() - started})
