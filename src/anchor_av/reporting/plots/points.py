"""Plots of shares by class: a point with its interval for each model."""

import math
import textwrap
from collections.abc import Mapping, Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import PercentFormatter

from anchor_av.reporting.tables import Cell, Figure, Table

# Okabe and Ito's. Seven colours and five shapes tell 35 models apart.
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#000000")
_MARKERS = "os^Dv"
_LEGEND_COLUMNS = 2


def points(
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
        figures = [cell for cell in cells if isinstance(cell, Figure)]
        for place, figure in zip(places, figures, strict=True):
            if ends := figure.extremes or figure.estimate.interval:
                axes.plot([place, place], ends, color=colour, linewidth=1, alpha=0.6)
        handles += axes.plot(
            places,
            [math.nan if figure.mean is None else figure.mean for figure in figures],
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
    axes.tick_params(length=0, pad=6)
    axes.grid(axis="y", color="#e5e7eb")
    axes.set_axisbelow(True)
    return axes


def by_model(table: Table, count: int | None = None) -> dict[str, Sequence[Cell]]:
    return {str(row[0]): row[1:][:count] for row in table.rows}
