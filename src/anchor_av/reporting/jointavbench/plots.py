"""JointAVBench's plots: a point with its interval for each model, in each class."""

import math
import textwrap
from collections.abc import Callable, Mapping, Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import PercentFormatter

from anchor_av.reporting.jointavbench.scenes import UNCOUNTED
from anchor_av.reporting.tables import Cell, Figure, Table

# Okabe and Ito's. Seven colours and five shapes tell 35 models apart.
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#000000")
_MARKERS = "os^Dv"
_LEGEND_COLUMNS = 2
_CHANCE = 0.25


def _points(
    classes: Sequence[str], series: Mapping[str, Sequence[Cell]], *, joined: bool = False
) -> tuple[Canvas, Axes]:
    """A missing mean draws nothing, and breaks a line."""
    labels = [textwrap.fill(label, 48) for label in series]
    tallest = max(label.count("\n") + 1 for label in labels)
    legend_lines = math.ceil(len(labels) / _LEGEND_COLUMNS) * tallest
    canvas = Canvas(figsize=(8, 2.9 + 0.19 * legend_lines), layout="constrained")
    axes = _share_axes(canvas, classes)
    step = min(0.12, (0.4 if joined else 0.8) / len(series))
    handles = []
    for index, cells in enumerate(series.values()):
        colour = _COLOURS[index % len(_COLOURS)]
        places = [place + (index - (len(series) - 1) / 2) * step for place in range(len(classes))]
        estimates = [cell.estimate for cell in cells if isinstance(cell, Figure)]
        for place, estimate in zip(places, estimates, strict=True):
            if estimate.interval:
                axes.plot([place, place], estimate.interval, color=colour, linewidth=1, alpha=0.6)
        handles += axes.plot(
            places,
            [math.nan if estimate.mean is None else estimate.mean for estimate in estimates],
            color=colour,
            marker=_MARKERS[index % len(_MARKERS)],
            markersize=4.5,
            linestyle="-" if joined else "none",
            linewidth=1.2,
            clip_on=False,
        )
    canvas.legend(handles, labels, loc="outside upper left", ncols=_LEGEND_COLUMNS, frameon=False)
    return canvas, axes


def _share_axes(canvas: Canvas, classes: Sequence[str]) -> Axes:
    axes = canvas.subplots()
    axes.set_xticks(range(len(classes)), classes)
    axes.set(xlim=(-0.5, len(classes) - 0.5), ylim=(0, 1))
    for place in range(0, len(classes), 2):
        axes.axvspan(place - 0.5, place + 0.5, color="#f6f7f9", linewidth=0, zorder=0)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.tick_params(length=0)
    axes.grid(axis="y", color="#e5e7eb")
    axes.set_axisbelow(True)
    return axes


def _accuracies(
    classes: Sequence[str], series: Mapping[str, Sequence[Cell]], about: str, joined: bool = False
) -> Canvas:
    canvas, axes = _points(classes, series, joined=joined)
    axes.axhline(_CHANCE, color="#646d7a", linewidth=0.8, linestyle="--", zorder=1)
    axes.set_ylabel("Accuracy")
    axes.set_xlabel(f"{about} (whiskers: 95% intervals; dashed: chance with four options)")
    return canvas


def _by_model(table: Table, count: int | None = None) -> dict[str, Sequence[Cell]]:
    return {str(row[0]): row[1:][:count] for row in table.rows}


def _tasks(table: Table) -> Canvas:
    models = list(enumerate(table.columns))[table.labels :]
    series = {label: [row[index] for row in table.rows] for index, label in models}
    return _accuracies([str(row[0]) for row in table.rows], series, "Task")


def _classes(about: str) -> Callable[[Table], Canvas]:
    return lambda table: _accuracies(table.columns[1:], _by_model(table), about)


def _scenes(table: Table) -> Canvas:
    bins = [column for column in table.columns[1:] if column != UNCOUNTED]
    return _accuracies(bins, _by_model(table, len(bins)), "Scenes in the segment", joined=True)


def _letters(table: Table) -> Canvas:
    canvas, axes = _points(table.columns[1:], _by_model(table), joined=True)
    axes.set_ylabel("Share of choices")
    axes.set_xlabel("Letter chosen (without position bias, the line is level)")
    return canvas


PLOTS: dict[str, Callable[[Table], Canvas]] = {
    "jointavbench-tasks": _tasks,
    "jointavbench-dimension": _classes("Cognitive dimension"),
    "jointavbench-audio": _classes("Audio type"),
    "jointavbench-span": _classes("Scene span"),
    "jointavbench-scenes": _scenes,
    "circular-letters": _letters,
}
