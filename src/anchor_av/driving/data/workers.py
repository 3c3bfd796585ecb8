"""Work spread over processes."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import joblib

from anchor_av.core.errors import SetupError
from anchor_av.running.progress import progress

Result = TypeVar("Result")


def process_count(workers: int | None, worth: int) -> int:
    """As many as asked for; by default one a core, but no more than the work is `worth`."""
    if workers is not None and workers < 1:
        raise SetupError(f"The number of workers is {workers}. Give 1 or more.")
    return workers or max(1, min(int(joblib.cpu_count()), worth))


def in_order(
    title: str, work: Callable[..., Result], jobs: Sequence[tuple[Any, ...]], processes: int
) -> Iterator[Result]:
    """Each job's result, in the order of the jobs whichever ends first."""
    if not jobs:
        return
    parallel = joblib.Parallel(min(processes, len(jobs)), return_as="generator")
    with progress(title, len(jobs)) as advance:
        for result in parallel(joblib.delayed(work)(*job) for job in jobs):
            advance()
            yield result
