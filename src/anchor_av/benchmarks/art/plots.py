"""ART's plots: right, wrong and irrelevant replies; and accuracy by task, beside chance."""

from __future__ import annotations

import math
import textwrap
from typing import TYPE_CHECKING

from anchor_av.reporting.cells import Cell, EstimateCell
from anchor_av.reporting.plots import bar_axes, bar_length, new_canvas, whisker
from anchor_av.reporting.tables import Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure as Canvas


# Okabe and Ito's colours, as in the other plots.
_COLOURS = {"Right": "#009e73", "Wrong": "#e69f00", "Irrelevant": "#d1d5db"}
_PANELS_ACROSS = 5


def plot_shares(table: Table) -> Canvas:
    """Draw a bar for each row. Descriptive rows are told apart by their judge."""
    from matplotlib.patches import Patch

    names = [f"{row[0]} · {row[2]}" if table.labels > 2 else str(row[0]) for row in table.rows]
    canvas, axes = bar_axes(names)
    for place, row in enumerate(table.rows):
        relevant, right = row[table.labels : table.labels + 2]
        # Longest first, so that each shorter bar covers the start of the last.
        lengths = (float(_is_scored(relevant)), bar_length(relevant), bar_length(right))
        axes.barh([place] * 3, lengths, 0.6, color=list(reversed(_COLOURS.values())))
        whisker(axes, place, right)
    handles = [Patch(color=colour, label=name) for name, colour in _COLOURS.items()]
    canvas.legend(handles=handles, loc="outside upper right", ncols=len(handles), frameon=False)
    axes.set_xlabel("Share of replies; the figure is absolute accuracy")
    return canvas


def plot_tasks(table: Table) -> Canvas:
    """Draw a panel for each task, with a dot for each model."""
    tasks, models = table.columns[1:], [textwrap.fill(str(row[0]), 32) for row in table.rows]
    across = min(len(tasks), _PANELS_ACROSS)
    down = math.ceil(len(tasks) / across)
    inches_each = 0.16 * (1 + max(model.count("\n") + 1 for model in models))
    height = 0.3 + down * (0.6 + inches_each * len(models))
    canvas = new_canvas(8, height)
    for index, task in enumerate(tasks):
        axes = canvas.add_subplot(down, across, index + 1)
        _panel(axes, [row[index + 1] for row in table.rows])
        axes.set_title(textwrap.fill(task, 18), fontsize="medium")
        axes.set_yticks(range(len(models)), [""] * len(models) if index % across else models)
    caption = "Absolute accuracy, %. Dashed: chance. A bare dot has too few groups for an interval"
    canvas.supxlabel(caption, fontsize="medium")
    return canvas


def _panel(axes: Axes, cells: list[Cell]) -> None:
    axes.axvline(50, color="#6b7280", linewidth=0.8, linestyle="--")
    for place, cell in enumerate(cells):
        if not (isinstance(cell, EstimateCell) and _is_scored(cell)):
            axes.text(46, place, "no score", ha="right", va="center", fontsize="x-small")
            continue
        if interval := cell.extremes or cell.estimate.interval:
            axes.plot([100 * end for end in interval], [place, place], color="#1f2937", linewidth=1)
        axes.plot(100 * bar_length(cell), place, "o", color="#0072b2", markersize=5, clip_on=False)
    axes.set(xlim=(0, 100), xticks=[0, 50, 100], ylim=(len(cells) - 0.5, -0.5))
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="y", color="#e5e7eb")


def _is_scored(cell: Cell) -> bool:
    return isinstance(cell, EstimateCell) and cell.estimate.mean is not None
