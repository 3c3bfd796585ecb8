"""Run jobs side by side, and do shared work only once.

Threads, not an event loop: adapters stay plain functions, and a notebook's own loop is no obstacle.
"""

import threading
from collections import Counter, OrderedDict, deque
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Generic, TypeVar

from anchor_av.models.base import Model
from anchor_av.running.progress import log, progress
from anchor_av.running.retrying import Throttle

Job = TypeVar("Job")

# For each request in flight, another is being made ready.
_THREADS_PER_SLOT = 2
_LOOK_SECONDS = 0.2


@dataclass(frozen=True)
class Errand(Generic[Job]):
    """A job on one `topic`, such as a video. A model's threads are shared among `breadth` topics.

    Each topic is one worker's, so taking them one by one would leave the other workers idle.
    """

    job: Job
    topic: str
    breadth: int


def run_by_model(
    verb: str,
    jobs: Sequence[tuple[Model, Job]],
    work: Callable[[tuple[Model, Job]], None],
    throttle: Throttle,
    stop: threading.Event,
) -> None:
    """Run the jobs: hosted models together, and local ones in turn, one in memory at a time."""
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
        self._places: dict[Model, OrderedDict[str, deque[int]]] = {}
        for place, (model, job) in enumerate(jobs):
            topics = self._places.setdefault(model, OrderedDict())
            topics.setdefault(_topic(job), deque()).append(place)
        self._active: Counter[Model] = Counter()
        self._active_on: Counter[tuple[Model, str]] = Counter()
        self._changed = threading.Condition()

    def take(self) -> tuple[Model, Job] | None:
        with self._changed:
            while self._places and not self._stop.is_set():
                if ready := [m for m in self._places if self._active[m] < self._room(m)]:
                    return self._pop(min(self._next_place(model) for model in ready))
                self._changed.wait(_LOOK_SECONDS)
            return None

    def done(self, model: Model, job: Job) -> None:
        with self._changed:
            self._active[model] -= 1
            self._active_on[model, _topic(job)] -= 1
            self._changed.notify()

    def _room(self, model: Model) -> int:
        if model.profile.local:
            return model.profile.batch_size
        return _THREADS_PER_SLOT * self._throttle.limit(model.name)

    def _next_place(self, model: Model) -> int:
        # Of the first topic that lacks its share of threads, or else of that with the fewest.
        topics = self._places[model]
        for topic, places in topics.items():
            job = self._jobs[places[0]][1]
            breadth = job.breadth if isinstance(job, Errand) else 1
            if self._active_on[model, topic] * breadth < self._room(model):
                return places[0]
        return topics[min(topics, key=lambda topic: self._active_on[model, topic])][0]

    def _pop(self, place: int) -> tuple[Model, Job]:
        model, job = self._jobs[place]
        topics, topic = self._places[model], _topic(job)
        topics[topic].popleft()
        if not topics[topic]:
            del topics[topic]
        if not topics:
            del self._places[model]
        self._active[model] += 1
        self._active_on[model, topic] += 1
        return model, job


def _topic(job: object) -> str:
    return job.topic if isinstance(job, Errand) else ""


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
                queue.done(*job)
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
            log.warning("Stopping once the requests in flight are saved. Ctrl+C again drops them.")
            _wait(finished)
            raise
    if errors:
        raise errors[0]


def _wait(events: Sequence[threading.Event]) -> None:
    for event in events:
        # Without a timeout, Windows would not deliver Ctrl-C.
        while not event.wait(_LOOK_SECONDS):
            pass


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
