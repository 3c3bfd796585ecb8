"""Run CPU-bound jobs in worker processes."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import joblib

from anchor_av.core.errors import SetupError

Result = TypeVar("Result")
# A worker with nothing to do ends after this long, and so gives its memory back.
_IDLE_SECONDS = 2


def process_count(workers: int | None, worth: int) -> int:
    """Return `workers` if it is given, or else one process a core, up to `worth`.

    `worth` is the number of processes that the work would repay the cost of starting.
    """
    if workers is not None and workers < 1:
        raise SetupError(f"The number of workers is {workers}. Give 1 or more.")
    return workers or max(1, min(int(joblib.cpu_count()), worth))


def map_in_processes(
    work: Callable[..., Result], jobs: Sequence[tuple[Any, ...]], processes: int
) -> Iterator[Result]:
    """Yield `work(*job)` for each job, in the order of the jobs.

    With fewer than two processes or jobs, the work is done in this process. Workers can serve the
    next call too, and keep the working folder that they started in, so give them absolute paths.
    """
    count = max(1, min(processes, len(jobs)))
    parallel = joblib.Parallel(count, return_as="generator", idle_worker_timeout=_IDLE_SECONDS)
    yield from parallel(joblib.delayed(work)(*job) for job in jobs)
