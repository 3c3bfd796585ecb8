"""The one way to call a model: stored replies first, then the only retry loop."""

import random
import threading
import time
from collections import Counter
from collections.abc import Callable

from anchor_av.core.digests import digest
from anchor_av.core.requests import Reply, Request
from anchor_av.models.base import CallError, Model
from anchor_av.running.memo import Memo
from anchor_av.running.progress import log
from anchor_av.running.store import Store

_LONGEST_BACKOFF_SECONDS = 60
# A server that asks for more has run out of quota; waiting would look like hanging.
_LONGEST_RETRY_AFTER_SECONDS = 300
# An address that has never answered is more likely wrong than busy.
_FIRST_CONTACT_ATTEMPTS = 3
_QUIET_SECONDS = 5


class Caller:
    """Calls models for one command. A failure comes back as a failed `Reply`, never an error."""

    def __init__(self, store: Store) -> None:
        self.stop = threading.Event()
        self._tally: Counter[str] = Counter()
        self._store = store
        self._in_flight: Memo[Reply] = Memo()
        self._given_up: dict[str, str] = {}
        self._reached: set[str] = set()
        self._last_notice: dict[str, float] = {}
        self._lock = threading.Lock()

    def call(
        self,
        model: Model,
        request: Request,
        *,
        repeat: int = 0,
        usable: Callable[[Reply], bool] = lambda reply: True,
    ) -> Reply:
        """Identical requests are bought once; `repeat` makes a request distinct.

        A reply that is not `usable` is stored, but never handed out again.
        """
        key = digest(model.profile.identity, request, repeat)

        def obtain() -> Reply:
            if stored := self._store.find_call(key):
                self._count("reused")
                return stored
            reply = self._with_retries(model, request)
            delivered = reply.status != "failed"
            self._store.add_call(key, model.name, reply, usable=delivered and usable(reply))
            if delivered:
                self._count("made")
            return reply

        return self._in_flight.get(key, obtain)

    def given_up(self, model: Model) -> str | None:
        """Why no more calls go to this model, if that is so."""
        return self._given_up.get(model.name)

    def log_tally(self) -> None:
        log.info(
            "Calls made: %d. Taken from the store: %d.", self._tally["made"], self._tally["reused"]
        )

    def _with_retries(self, model: Model, request: Request) -> Reply:
        attempt = 0
        while not (reason := "Interrupted." if self.stop.is_set() else self.given_up(model)):
            attempt += 1
            started = time.monotonic()
            try:
                reply = model.generate(request)
            except CallError as error:
                if not self._wait_to_retry(model, error, attempt):
                    return Reply(status="failed", reason=str(error))
            else:
                self._reached.add(model.name)
                return reply.model_copy(update={"latency_seconds": time.monotonic() - started})
        return Reply(status="failed", reason=reason)

    def _wait_to_retry(self, model: Model, error: CallError, attempt: int) -> bool:
        attempts = model.config.attempts
        if error.kind != "unreachable":
            self._reached.add(model.name)
        elif model.name not in self._reached:
            attempts = min(attempts, _FIRST_CONTACT_ATTEMPTS)
        spent = attempt >= attempts
        asked = error.retry_after_seconds
        if (asked or 0) > _LONGEST_RETRY_AFTER_SECONDS:
            return self._give_up(model, f"{error} It asks for a wait of {asked:.0f} s.")
        if error.kind == "fatal" or (error.kind == "unreachable" and spent):
            return self._give_up(model, str(error))
        if error.kind == "request" or spent:
            return False
        delay = min(2 ** (attempt - 1), _LONGEST_BACKOFF_SECONDS) if asked is None else asked
        delay *= random.uniform(1, 1.3)
        with self._lock:
            now = time.monotonic()
            if now >= self._last_notice.get(model.name, now - _QUIET_SECONDS) + _QUIET_SECONDS:
                self._last_notice[model.name] = now
                log.info("%s: trying again in %.0f s. %s", model.name, delay, error)
        self.stop.wait(delay)
        return True

    def _give_up(self, model: Model, reason: str) -> bool:
        with self._lock:
            if model.name not in self._given_up:
                self._given_up[model.name] = reason
                log.error("Stopped calling %s. %s", model.name, reason)
        return False

    def _count(self, what: str) -> None:
        with self._lock:
            self._tally[what] += 1
