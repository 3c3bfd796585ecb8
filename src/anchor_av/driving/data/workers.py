"""Run jobs over frames in worker processes, with a progress bar."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from anchor_av.parallel import Result, map_in_processes
from anchor_av.parallel import process_count as process_count
from anchor_av.running.progress import progress


def in_order(
    title: str, work: Callable[..., Result], jobs: Sequence[tuple[Any, ...]], processes: int
) -> Iterator[Result]:
    """Yield `work(*job)` for each job, in order, and show the progress under `title`."""
    if not jobs:
        return
    with progress(title, len(jobs)) as advance:
        for result in map_in_processes(work, jobs, processes):
            advance()
            yield result
