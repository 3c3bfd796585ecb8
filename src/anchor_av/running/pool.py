"""Running jobs side by side.

Threads, not an event loop: adapters stay plain functions, and a notebook's own loop is no obstacle.
"""

import threading
from collections import Counter, deque
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

from anchor_av.models.base import Model
from anchor_av.running.progress import log, progress
from anchor_av.running.throttle import Throttle

Job = TypeVar("Job")

# For each request in flight, another is being made ready.
_THREADS_PER_SLOT = 2
_LOOK_SECONDS = 0.2


def run_by_model(
    verb: str,
    jobs: Sequence[tuple[Model, Job]],
    work: Callable[[tuple[Model, Job]], None],
    throttle: Throttle,
    stop: threading.Event,
) -> None:
    """Hosted models work together. Local ones take turns, so only one is in memory at a time."""
    turns: dict[Model | None, list[tuple[Model, Job]]] = {}
    for job in jobs:
        turns.setdefault(job[0] if job[0].profile.local else None, []).append(job)
    for local, own in turns.items():
        title = f"{verb} {', '.join(dict.fromkeys(model.name for model, _ in own))}"
        threads = local.profile.batch_size if local else _THREADS_PER_SLOT * throttle.most
        _run(title, _Queue(own, throttle, stop), work, min(threads, len(own)), stop)
        if local:
            local.close()


class _Queue(Generic[Job]):
    """Jobs in order, except that a throttled model does not take the threads of the others."""

    def __init__(
        self, jobs: Sequence[tuple[Model, Job]], throttle: Throttle, stop: threading.Event
    ) -> None:
        self.total = len(jobs)
        self._jobs = jobs
        self._throttle = throttle
        self._stop = stop
        self._places: dict[Model, deque[int]] = {}
        for place, (model, _) in enumerate(jobs):
            self._places.setdefault(model, deque()).append(place)
        self._active: Counter[Model] = Counter()
        self._changed = threading.Condition()

    def take(self) -> tuple[Model, Job] | None:
        with self._changed:
            while self._places and not self._stop.is_set():
                if ready := [model for model in self._places if self._has_room(model)]:
                    model = min(ready, key=lambda each: self._places[each][0])
                    place = self._places[model].popleft()
                    if not self._places[model]:
                        del self._places[model]
                    self._active[model] += 1
                    return self._jobs[place]
                self._changed.wait(_LOOK_SECONDS)
            return None

    def done(self, model: Model) -> None:
        with self._changed:
            self._active[model] -= 1
            self._changed.notify()

    def _has_room(self, model: Model) -> bool:
        most = _THREADS_PER_SLOT * self._throttle.limit(model.name)
        return model.profile.local or self._active[model] < most


def _run(
    title: str,
    queue: _Queue[Job],
    work: Callable[[tuple[Model, Job]], None],
    threads: int,
    stop: threading.Event,
) -> None:
    errors: list[BaseException] = []

    def serve(advance: Callable[[], None], done: threading.Event) -> None:
        try:
            while job := queue.take():
                work(job)
                queue.done(job[0])
                advance()
        except BaseException as error:
            errors.append(error)
            stop.set()
        finally:
            done.set()

    # Events, because an interrupted `Thread.join` reports a running thread as finished.
    finished: list[threading.Event] = []
    with progress(title, queue.total) as advance:
        try:
            for _ in range(threads):
                done = threading.Event()
                threading.Thread(target=serve, args=(advance, done), daemon=True).start()
                finished.append(done)
            _wait(finished)
        except KeyboardInterrupt:
            stop.set()
            log.warning("Stopping once the requests in flight are saved. Ctrl-C again drops them.")
            _wait(finished)
            raise
    if errors:
        raise errors[0]


def _wait(events: Sequence[threading.Event]) -> None:
    for event in events:
        # Without a timeout, Windows would not deliver Ctrl-C.
        while not event.wait(_LOOK_SECONDS):
            pass
