"""Horizontal bars of shares, as most plots have them."""

import textwrap

from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import PercentFormatter

from anchor_av.reporting.tables import Cell, Figure, Table


def stacked(table: Table, colours: dict[str, str]) -> tuple[Canvas, Axes]:
    canvas, axes = bar_axes([str(row[0]) for row in table.rows])
    left = [0.0 for _ in table.rows]
    for name, colour in colours.items():
        shares = [bar_length(row[table.columns.index(name)]) for row in table.rows]
        axes.barh(range(len(shares)), shares, 0.6, left, color=colour, label=name)
        left = [edge + share for edge, share in zip(left, shares, strict=True)]
    canvas.legend(loc="outside upper right", ncols=len(colours), frameon=False, columnspacing=1.2)
    return canvas, axes


def bar_axes(labels: list[str], inches_each: float = 0.4) -> tuple[Canvas, Axes]:
    canvas = Canvas(figsize=(8, 1.0 + inches_each * len(labels)), layout="constrained")
    axes = canvas.subplots()
    axes.set_yticks(range(len(labels)), [textwrap.fill(label, 48) for label in labels])
    axes.set_ylim(len(labels) - 0.5, -0.5)
    axes.set_xlim(0, 1.1)
    axes.set_xticks([0, 0.2, 0.4, 0.6, 0.8, 1])
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.spines["bottom"].set_bounds(0, 1)
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="x", color="#e5e7eb")
    axes.set_axisbelow(True)
    return canvas, axes


def whisker(axes: Axes, place: float, figure: Cell, after: str = "") -> None:
    """The value in words at the end of a bar, after its interval if it has one."""
    assert isinstance(figure, Figure)
    mean, interval = figure.estimate.mean, figure.extremes or figure.estimate.interval
    if interval:
        axes.plot(interval, [place, place], color="#1f2937", linewidth=1, marker="|")
    end = interval[1] if interval else mean or 0
    axes.text(end + 0.012, place, "no score" if mean is None else figure.value + after, va="center")


def bar_length(cell: Cell) -> float:
    """The mean, or the least that it could be. A missing one draws no bar."""
    if not isinstance(cell, Figure):
        return 0.0
    return cell.extremes[0] if cell.extremes else cell.mean or 0.0
