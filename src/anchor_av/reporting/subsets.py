"""What the tables of benchmarks and of tags share: rows by a tag, and their accuracies."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from statistics import fmean

import numpy as np

from anchor_av.core.items import Item
from anchor_av.core.results import ScoreLabel
from anchor_av.reporting.cells import EstimateCell
from anchor_av.reporting.results import Row, score_figures
from anchor_av.scoring.intervals import FEWEST_GROUPS, Estimate, estimate_numbered
from anchor_av.scoring.scores import SCORES

UNTAGGED = "(none)"


def tag_values(item: Item, tag: str) -> list[str]:
    given = item.tags.get(tag, [])
    return list(dict.fromkeys(map(str, given if isinstance(given, list) else [given])))


def by_tag(rows: Iterable[Row], tag: str) -> dict[str, list[Row]]:
    """Group rows by a tag. A row is under each of its values."""
    subsets: dict[str, list[Row]] = {}
    for row in rows:
        for value in tag_values(row.item, tag) or [UNTAGGED]:
            subsets.setdefault(value, []).append(row)
    return subsets


def accuracy(rows: Iterable[Row]) -> EstimateCell:
    return score_figures(list(rows), ["correct"])[0]


def task_average(
    tasks: Collection[Sequence[Row]],
    name: str = "correct",
    labels: Mapping[str, ScoreLabel] = SCORES,
) -> EstimateCell:
    """Return the mean of the tasks' accuracies. There is none if a task that was asked has none.

    Tasks share videos, so their errors cannot just be added. Each question is given its pull on
    the mean (its distance from its task's accuracy, weighted up in a small task), and those go to
    the usual interval over groups. A task of few groups hides its own error from that, so every
    task needs as many as any interval does.
    """
    each = [score_figures(own, [name], labels)[0].estimate for own in tasks]
    overall = score_figures([row for own in tasks for row in own], [name], labels)[0].estimate
    means = [estimate.mean for estimate in each if estimate.mean is not None]
    if not means or len(means) < len(tasks):
        return EstimateCell(replace(overall, mean=None, interval=None, extremes=None), "percent")
    mean = fmean(means)
    interval = None
    if all(estimate.groups >= FEWEST_GROUPS for estimate in each):
        interval = _by_pull(tasks, means, name).interval
    ends = [one.extremes or (own, own) for one, own in zip(each, means, strict=True)]
    least, most = map(fmean, zip(*ends, strict=True))
    return EstimateCell(
        replace(overall, mean=mean, interval=interval, extremes=(least, most)), "percent"
    )


def _by_pull(tasks: Collection[Sequence[Row]], means: Sequence[float], name: str) -> Estimate:
    scored = [[row for row in rows if name in row.card.scores] for rows in tasks]
    sizes = [len({row.subject for row in rows}) for rows in scored]
    mean, usual_size = fmean(means), fmean(sizes)
    values = [
        mean + (row.card.scores[name] - own) * usual_size / size
        for rows, own, size in zip(scored, means, sizes, strict=True)
        for row in rows
    ]
    items, groups = np.array([(row.subject, row.group) for rows in scored for row in rows]).T
    return estimate_numbered(np.array(values), items, groups, (0, 1))
