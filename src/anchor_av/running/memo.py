"""Doing a piece of work once, however many threads ask for it."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from typing import Generic, TypeVar

Value = TypeVar("Value")


class Memo(Generic[Value]):
    """Shares work that is under way, and remembers the last `keep` results, but no error."""

    def __init__(self, keep: int = 0) -> None:
        self._keep = keep
        self._running: dict[Hashable, Future[Value]] = {}
        self._done: OrderedDict[Hashable, Future[Value]] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: Hashable, make: Callable[[], Value]) -> Value:
        with self._lock:
            known = self._running.get(key) or self._done.get(key)
            future = known or self._running.setdefault(key, Future())
        if not known:
            try:
                future.set_result(make())
            except BaseException as error:
                future.set_exception(error)
            with self._lock:
                del self._running[key]
                if not future.exception():
                    self._done[key] = future
                if len(self._done) > self._keep:
                    self._done.popitem(last=False)
        return future.result()
