"""Retry failed calls, limit how many are in flight, and decide when to give up on a model."""

import random
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import TypeVar

from anchor_av.models.base import CallError, Model
from anchor_av.running.progress import log

_LOOK_SECONDS = 0.2


class Throttle:
    """A model's limit halves when it is busy, and grows by one with each round of replies."""

    def __init__(self, most: int, stop: threading.Event) -> None:
        self.most = most
        self._stop = stop
        self._limits: dict[str, float] = defaultdict(lambda: most)
        self._flying: Counter[str] = Counter()
        self._lowered: dict[str, float] = {}
        self._paused_until: dict[str, float] = {}
        self._changed = threading.Condition()

    def limit(self, model: str) -> int:
        return int(self._limits[model])

    @contextmanager
    def slot(self, model: str) -> Iterator[None]:
        """Wait for room, or until the command is stopped."""
        with self._changed:
            while not (self._has_room(model) or self._stop.is_set()):
                self._changed.wait(_LOOK_SECONDS)
            self._flying[model] += 1
        try:
            yield
        finally:
            with self._changed:
                self._flying[model] -= 1
                # With one model, whichever waiter wakes can go; waking all would cost dearly.
                self._changed.notify(1 if len(self._flying) == 1 else 2 * self.most)

    def answered(self, model: str) -> None:
        with self._changed:
            self._limits[model] = min(self.most, self._limits[model] + 1 / self._limits[model])

    def busy(self, model: str, started: float, pause_seconds: float) -> None:
        # `started` is when the refused call was sent: one burst of refusals counts once.
        with self._changed:
            now = time.monotonic()
            if started >= self._lowered.get(model, started):
                self._limits[model] = max(1, min(self._limits[model], self._flying[model]) / 2)
                self._lowered[model] = now
            self._paused_until[model] = max(self._paused_until.get(model, 0), now + pause_seconds)

    def _has_room(self, model: str) -> bool:
        return (
            self._flying.total() < self.most
            and self._flying[model] < self.limit(model)
            and time.monotonic() >= self._paused_until.get(model, 0)
        )


Value = TypeVar("Value")

_LONGEST_BACKOFF_SECONDS = 60
# A server that asks for more has run out of quota; waiting would look like hanging.
_LONGEST_RETRY_AFTER_SECONDS = 300
# An address that has never answered is more likely wrong than busy.
_FIRST_CONTACT_ATTEMPTS = 3
# After so many requests in a row have used up their attempts, the service is down.
_MOST_EXHAUSTED = 20
# A limit per minute must be outlasted, which the usual attempts, 31 s in all, do not.
_BUSY_SECONDS = 90
_QUIET_SECONDS = 5


class Retrier:
    def __init__(self, throttle: Throttle, stop: threading.Event) -> None:
        self._throttle = throttle
        self._stop = stop
        self._given_up: dict[str, str] = {}
        self._reached: set[str] = set()
        self._answers: Counter[str] = Counter()
        self._exhausted: Counter[str] = Counter()
        self._last_notice: dict[str, float] = {}
        self._lock = threading.Lock()

    def obstacle(self, model: Model) -> str | None:
        """Return why no more calls go to this model, if that is so."""
        return "Interrupted." if self._stop.is_set() else self._given_up.get(model.name)

    def give_up(self, model: Model, reason: str) -> None:
        with self._lock:
            if model.name not in self._given_up:
                self._given_up[model.name] = reason
                log.error("Stopped calling %s. %s", model.name, reason)

    def attempt(self, model: Model, act: Callable[[], Value]) -> Value:
        """Return what `act` gives once it succeeds.

        Raises the `CallError` that ends the attempts.
        """
        failures, waited, answers = 0, 0.0, self._answers[model.name]
        while True:
            with nullcontext() if model.profile.local else self._throttle.slot(model.name):
                if reason := self.obstacle(model):
                    raise CallError(reason, "fatal")
                started = time.monotonic()
                try:
                    value = act()
                except CallError as error:
                    # Losing the race for a rate limit to our other requests is no failure.
                    others = failures > 0 and self._answers[model.name] > answers
                    outrun = others and error.kind == "busy"
                    failures, answers = 1 if outrun else failures + 1, self._answers[model.name]
                    # A server that answers others is not down: this request is what it drops.
                    if others and error.kind == "unreachable":
                        error.kind = "retry"
                    delay = self._delay(model, error, failures, started, waited)
                    waited = delay + (0 if outrun else waited)
                else:
                    self._note_answer(model)
                    return value
            self._stop.wait(delay)

    def _note_answer(self, model: Model) -> None:
        self._throttle.answered(model.name)
        with self._lock:
            self._reached.add(model.name)
            self._answers[model.name] += 1
            self._exhausted[model.name] = 0

    def _delay(
        self, model: Model, error: CallError, failures: int, started: float, waited: float
    ) -> float:
        """Return how long to wait for the next attempt. Raises if there is to be none."""
        attempts, asked = model.config.attempts, error.retry_after_seconds
        if error.kind != "unreachable":
            self._reached.add(model.name)
        elif model.name not in self._reached:
            attempts = min(attempts, _FIRST_CONTACT_ATTEMPTS)
        if (asked or 0) > _LONGEST_RETRY_AFTER_SECONDS:
            error = CallError(f"{error} It asks for a wait of {asked:.0f} s.", "fatal")
        if error.kind == "request":
            raise error
        usual = "attempts" not in model.config.model_fields_set
        if error.kind == "busy" and usual and failures >= attempts and waited < _BUSY_SECONDS:
            # The short waits that the server may have named have not helped.
            attempts, asked = failures + 1, max(asked or 0, _BUSY_SECONDS / 3)
        if error.kind == "fatal" or failures >= attempts:
            self._exhausted[model.name] += 1
            down = self._exhausted[model.name] >= _MOST_EXHAUSTED
            if down or error.kind in ("fatal", "unreachable"):
                self.give_up(model, str(error))
            raise error
        if error.kind == "busy":
            self._throttle.busy(model.name, started, asked or 0)
        delay = min(2 ** (failures - 1), _LONGEST_BACKOFF_SECONDS) if asked is None else asked
        delay *= random.uniform(1, 1.3)
        self._tell(model, error, delay)
        return delay

    def _tell(self, model: Model, error: CallError, delay: float) -> None:
        with self._lock:
            now = time.monotonic()
            if now >= self._last_notice.get(model.name, now - _QUIET_SECONDS) + _QUIET_SECONDS:
                self._last_notice[model.name] = now
                limit = self._throttle.limit(model.name)
                options = f", {limit} at a time" if error.kind == "busy" else ""
                log.info("%s: trying again in %.0f s%s. %s", model.name, delay, options, error)
