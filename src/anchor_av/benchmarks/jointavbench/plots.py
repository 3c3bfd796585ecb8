"""JointAVBench's plots: a point with its interval for each model, in each class."""

from collections.abc import Callable, Mapping, Sequence

from matplotlib.figure import Figure as Canvas

from anchor_av.benchmarks.jointavbench.tables import UNCOUNTED
from anchor_av.reporting.plots import by_model, points
from anchor_av.reporting.tables import Cell, Table

_CHANCE = 0.25


def _accuracies(
    classes: Sequence[str], series: Mapping[str, Sequence[Cell]], about: str, joined: bool = False
) -> Canvas:
    canvas, axes = points(classes, series, joined=joined)
    axes.axhline(_CHANCE, color="#646d7a", linewidth=0.8, linestyle="--", zorder=1)
    axes.set_ylabel("Accuracy")
    axes.set_xlabel(f"{about} (whiskers: 95% intervals; dashed: chance with four options)")
    return canvas


def _tasks(table: Table) -> Canvas:
    models = list(enumerate(table.columns))[table.labels :]
    series = {label: [row[index] for row in table.rows] for index, label in models}
    return _accuracies([str(row[0]) for row in table.rows], series, "Task")


def _classes(about: str) -> Callable[[Table], Canvas]:
    return lambda table: _accuracies(table.columns[1:], by_model(table), about)


def _scenes(table: Table) -> Canvas:
    bins = [column for column in table.columns[1:] if column != UNCOUNTED]
    return _accuracies(bins, by_model(table, len(bins)), "Scenes in the segment", joined=True)


PLOTS: dict[str, Callable[[Table], Canvas]] = {
    "jointavbench-tasks": _tasks,
    "jointavbench-dimension": _classes("Cognitive dimension"),
    "jointavbench-audio": _classes("Audio type"),
    "jointavbench-span": _classes("Scene span"),
    "jointavbench-scenes": _scenes,
}
