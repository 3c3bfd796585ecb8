"""How many calls are in flight: a fixed number in all, and fewer to a model that is busy."""

import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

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
        """Waits for room, or until the command is stopped."""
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
        """`started` is when the refused call was sent: one burst of refusals counts once."""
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
