"""Running jobs side by side.

Threads, not an event loop: adapters stay plain functions, and a notebook's own loop is no obstacle.
"""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from typing import TypeVar

from anchor_av.models.base import Model
from anchor_av.running.progress import log, progress

Job = TypeVar("Job")


def run_by_model(
    verb: str,
    jobs: Sequence[tuple[Model, Job]],
    work: Callable[[Job], None],
    *,
    concurrency: int,
    stop: threading.Event,
) -> None:
    """Hosted models work together. Local ones take turns, so only one is in memory at a time."""
    turns: dict[Model | None, list[Job]] = {}
    for model, job in jobs:
        turns.setdefault(model if model.profile.local else None, []).append(job)
    hosted = dict.fromkeys(model.name for model, _ in jobs if not model.profile.local)
    for local, own in turns.items():
        title = f"{verb} {local.name if local else ', '.join(hosted)}"
        _run(title, own, work, 1 if local else concurrency, stop)
        if local:
            local.close()


def _run(
    title: str,
    jobs: Sequence[Job],
    work: Callable[[Job], None],
    workers: int,
    stop: threading.Event,
) -> None:
    queue = deque(jobs)
    errors: list[BaseException] = []

    def serve(advance: Callable[[], None], done: threading.Event) -> None:
        try:
            while not stop.is_set() and (job := _take(queue)) is not None:
                work(job)
                advance()
        except BaseException as error:
            errors.append(error)
            stop.set()
        finally:
            done.set()

    # Events, because an interrupted `Thread.join` reports a running thread as finished.
    finished = [threading.Event() for _ in range(min(workers, len(jobs)))]
    with progress(title, len(jobs)) as advance:
        for done in finished:
            threading.Thread(target=serve, args=(advance, done), daemon=True).start()
        try:
            _wait(finished)
        except KeyboardInterrupt:
            stop.set()
            log.warning("Stopping once the requests in flight are saved. Ctrl-C again drops them.")
            _wait(finished)
            raise
    if errors:
        raise errors[0]


def _take(queue: deque[Job]) -> Job | None:
    try:
        return queue.popleft()
    except IndexError:
        return None


def _wait(events: Sequence[threading.Event]) -> None:
    for event in events:
        # Without a timeout, Windows would not deliver Ctrl-C.
        while not event.wait(0.2):
            pass
