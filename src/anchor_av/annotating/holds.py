"""Who has which document open, so that two people are not sent to the same one.

A hold only steers the queue. It locks nothing, so it need not outlive the process.
"""

import threading
import time
from collections import defaultdict

_HOLD_SECONDS = 30 * 60
_PASSED_KEPT = 1000


class Holds:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._held: dict[str, tuple[str, float]] = {}
        self._passed: dict[str, dict[str, None]] = defaultdict(dict)

    def take(self, user: str, id: str) -> None:
        """A person holds one document at a time."""
        with self._lock:
            self._held[user] = id, time.monotonic() + _HOLD_SECONDS

    def release(self, user: str) -> None:
        with self._lock:
            self._held.pop(user, None)

    def of_others(self, user: str) -> set[str]:
        with self._lock:
            held = [hold for name, hold in self._held.items() if name != user]
        return {id for id, until in held if until > time.monotonic()}

    def pass_over(self, user: str, id: str | None) -> list[str]:
        """All that the person has moved on from, with this one last."""
        with self._lock:
            passed = self._passed[user]
            if id is not None:
                passed.pop(id, None)
                passed[id] = None
            if len(passed) > _PASSED_KEPT:
                del passed[next(iter(passed))]
            return list(passed)
