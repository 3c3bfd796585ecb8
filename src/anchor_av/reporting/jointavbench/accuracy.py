"""The accuracies that JointAVBench's tables are made of."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np

from anchor_av.core.intervals import FEWEST_GROUPS, Estimate, estimate_numbered
from anchor_av.core.joint_tasks import JOINT_TASKS, TASK_TAG, JointTask, find_task
from anchor_av.reporting.results import Entrant, Row, mean_figure
from anchor_av.reporting.tables import Figure

ByTask = Mapping[JointTask, Sequence[Row]]


@dataclass(frozen=True)
class Sheet:
    """An entrant's replies, by the tasks that it was asked, in the paper's order."""

    entrant: Entrant
    tasks: ByTask

    @property
    def rows(self) -> list[Row]:
        return pooled(self.tasks)

    @property
    def parsed(self) -> "Sheet":
        """Failed calls stay, to be counted as failed."""
        kept = {task: [r for r in rows if not r.card.unparsed] for task, rows in self.tasks.items()}
        return replace(self, tasks=kept)


def sheet_of(entrant: Entrant) -> Sheet:
    found: dict[JointTask | None, list[Row]] = {}
    for row in entrant.rows:
        if row.applies("correct"):
            found.setdefault(find_task(row.item.tags.get(TASK_TAG)), []).append(row)
    return Sheet(entrant, {task: found[task] for task in JOINT_TASKS if task in found})


def pooled(tasks: ByTask) -> list[Row]:
    return [row for rows in tasks.values() for row in rows]


def accuracy(rows: Iterable[Row]) -> Figure:
    return mean_figure(rows, lambda row: row.card.scores.get("correct"), "percent")


def task_average(tasks: ByTask) -> Figure:
    """The mean of the tasks' accuracies. There is none if a task that was asked has none.

    Tasks share films, so their errors cannot just be added. Each question is given its pull on
    the mean (its distance from its task's accuracy, weighted up in a small task), and those go to
    the usual interval over groups. A task of few groups hides its own error from that, so every
    task needs as many as any interval does.
    """
    rows, each = pooled(tasks), [accuracy(own).estimate for own in tasks.values()]
    overall = accuracy(rows).estimate
    means = [estimate.mean for estimate in each if estimate.mean is not None]
    if not means or len(means) < len(tasks):
        return Figure(replace(overall, mean=None, interval=None), "percent")
    mean = fmean(means)
    interval = None
    if all(estimate.groups >= FEWEST_GROUPS for estimate in each):
        interval = _by_pull(tasks, means).interval
    return Figure(replace(overall, mean=mean, interval=interval), "percent")


def _by_pull(tasks: ByTask, means: Sequence[float]) -> Estimate:
    scored = [[row for row in rows if "correct" in row.card.scores] for rows in tasks.values()]
    sizes = [len({row.subject for row in rows}) for rows in scored]
    mean, usual_size = fmean(means), fmean(sizes)
    values = [
        mean + (row.card.scores["correct"] - own) * usual_size / size
        for rows, own, size in zip(scored, means, sizes, strict=True)
        for row in rows
    ]
    items, groups = np.array([(row.subject, row.group) for rows in scored for row in rows]).T
    return estimate_numbered(np.array(values), items, groups, (0, 1))
