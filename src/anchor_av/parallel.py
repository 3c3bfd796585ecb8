"""Run CPU-bound jobs in worker processes."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import joblib

from anchor_av.core.errors import SetupError

Result = TypeVar("Result")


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

    With fewer than two processes or jobs, the work is done in this process. Workers outlive a
    call and keep the working folder that they started in, so give them absolute paths.
    """
    parallel = joblib.Parallel(max(1, min(processes, len(jobs))), return_as="generator")
    yield from parallel(joblib.delayed(work)(*job) for job in jobs)
