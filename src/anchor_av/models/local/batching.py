"""Letting the threads that call one model share its forward passes."""

import threading
import traceback
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from anchor_av.models.base import CallError
from anchor_av.models.local.runtime import is_out_of_memory

Result = TypeVar("Result")
# Does several jobs in one pass and gives their results in order. It changes none of the jobs.
Together = Callable[[list[Any]], Sequence[Any]]


@dataclass(eq=False)
class _Order:
    job: Any
    kind: Hashable
    settled: bool = False
    result: Any = None


class Batcher:
    """Up to `size` requests are in progress, each on its caller's thread, and they take turns.

    A request runs until it needs a pass that others could share. Once all are waiting for one, the
    last to arrive runs them together. So no request waits for one that has not been made, a new one
    joins at the next token, and tokenizer, caches and model are used by one thread at a time.
    """

    def __init__(self, name: str, size: int) -> None:
        self._name = name
        self._full_size = self.size = size
        self._turn = threading.Condition()
        # The calls in progress or in line. A call adds itself without the lock, to be waited for.
        self._calls: set[object] = set()
        self._seated = 0
        self._waiting: list[list[_Order]] = []
        self._closing = False

    def serve(self, request: Callable[[], Result]) -> Result:
        """Run a request. If memory runs out while others hold some, start it again among fewer."""
        size_before = None
        while True:
            with self._seat():
                try:
                    return request()
                except Exception as error:
                    if not is_out_of_memory(error):
                        raise
                    if self._seated == 1:
                        # It does not fit even alone, which says nothing about the batch size.
                        self.size = max(self.size, size_before or 1)
                        raise
                    size_before = size_before or self.size
                    self._halve(self._seated)
                    traceback.clear_frames(error.__traceback__)

    def share(self, jobs: Sequence[Any], kind: Hashable, together: Together) -> list[Any]:
        """From within `serve`: each job's result, from passes shared among jobs of the same `kind`.

        None is a job that the caller must do itself: nothing went with it, or the shared pass
        failed, and an error belongs to the request that raises it alone.
        """
        orders = [_Order(job, kind) for job in jobs]
        self._waiting.append(orders)
        try:
            while not all(order.settled for order in orders):
                self.stop_if_closing()
                if self._all_are_waiting():
                    self._settle(together)
                else:
                    self._turn.wait()
        finally:
            self._waiting.remove(orders)
        return [order.result for order in orders]

    def stop_if_closing(self) -> None:
        if self._closing:
            raise CallError(f"{self._name} was closed before it had answered.", kind="fatal")

    @contextmanager
    def emptied(self) -> Iterator[None]:
        """Fail every call at its next pass, and let none in until the block ends."""
        try:
            self._closing = True
            with self._turn:
                self._turn.notify_all()
                self._turn.wait_for(lambda: not self._calls)
                self.size = self._full_size
                yield
        finally:
            self._closing = False

    @contextmanager
    def _seat(self) -> Iterator[None]:
        call = object()
        try:
            self._calls.add(call)
            with self._turn:
                self._turn.wait_for(lambda: self._closing or self._seated < self.size)
                self.stop_if_closing()
                self._seated += 1
                try:
                    yield
                finally:
                    self._seated -= 1
        finally:
            with self._turn:
                self._calls.discard(call)
                self._turn.notify_all()

    def _all_are_waiting(self) -> bool:
        waiting = sum(not all(order.settled for order in orders) for orders in self._waiting)
        return waiting == self._seated >= min(len(self._calls), self.size)

    def _settle(self, together: Together) -> None:
        """Run every order that is waiting. After Ctrl-C, another thread takes up what is left."""
        left = [order for orders in self._waiting for order in orders if not order.settled]
        while left and not self._closing:
            batch = [order for order in left if order.kind == left[0].kind][: self.size]
            try:
                results = together([order.job for order in batch]) if batch[1:] else [None]
            except Exception as error:
                if is_out_of_memory(error):
                    self._halve(len(batch))
                    continue
                results = [None] * len(batch)
            for order, result in zip(batch, results, strict=True):
                order.result, order.settled = result, True
            left = [order for order in left if not order.settled]
        self._turn.notify_all()

    def _halve(self, too_many: int) -> None:
        self.size = min(self.size, too_many // 2)
