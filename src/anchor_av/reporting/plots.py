"""Plots, drawn from the report's own tables so that the two cannot disagree."""

import io
import textwrap
import warnings
from collections.abc import Callable
from typing import Literal

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import PercentFormatter

from anchor_av.reporting.heatmaps import kappa_heatmaps
from anchor_av.reporting.report import Report
from anchor_av.reporting.tables import Cell, Figure, Table

PlotFormat = Literal["svg", "pdf"]

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_FINDING_COLOURS = {
    "Grounded": "#009e73",
    "Cites elsewhere": "#d55e00",
    "Cites nothing": "#e69f00",
    "Unreadable": "#8c8c8c",
}
_VERDICT_COLOURS = {
    "Relied on": "#009e73",
    "Redundant": "#56b4e9",
    "Wrong reasons": "#d55e00",
    "Prior-driven": "#cc79a7",
    "Too wide to test": "#e69f00",
    "Inconclusive": "#8c8c8c",
}
_CONDITION_COLOURS = ("#0072b2", "#56b4e9", "#009e73", "#8fd6c1", "#e69f00")


def draw_plots(report: Report, format: PlotFormat) -> dict[str, bytes]:
    """One file for each table that has a plot, by the table's name."""
    plots = {}
    with matplotlib.rc_context(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        # Names are text, never formulas; and equal reports give equal files.
        matplotlib.rcParams["text.parse_math"] = False
        matplotlib.rcParams["svg.hashsalt"] = "anchor"
        matplotlib.rcParams["pdf.fonttype"] = 42
        matplotlib.rcParams["font.size"] = 9
        for name, draw in _PLOTS.items():
            if name in report.tables and report.tables[name].rows:
                file = io.BytesIO()
                undated = {"Date": None} if format == "svg" else {"CreationDate": None}
                draw(report.tables[name]).savefig(file, format=format, metadata=undated)
                plots[name] = file.getvalue()
    return plots


def _gap(table: Table) -> Canvas:
    canvas, axes = _stacked(table, _FINDING_COLOURS)
    for place, row in enumerate(table.rows):
        _whisker(axes, place, row[table.columns.index("Right")])
    axes.set_xlabel("Right answers, as a share of replies")
    return canvas


def _audit(table: Table) -> Canvas:
    canvas, axes = _stacked(table, _VERDICT_COLOURS)
    axes.set_xlabel("Share of audited replies")
    return canvas


def _cue_removal(table: Table) -> Canvas:
    """For each model, one bar a condition, labelled as in the paper: accuracy, then the drop."""
    conditions = table.columns[2:]
    canvas, axes = _bars([str(row[0]) for row in table.rows[::2]], inches_each=1.5)
    height = 0.84 / len(conditions)
    for place, (accuracies, drops) in enumerate(
        zip(table.rows[::2], table.rows[1::2], strict=True)
    ):
        for index, (accuracy, drop) in enumerate(zip(accuracies[2:], drops[2:], strict=True)):
            at = place + (index - (len(conditions) - 1) / 2) * height
            label = None if place else conditions[index]
            axes.barh(
                at, _mean(accuracy), height * 0.9, color=_CONDITION_COLOURS[index], label=label
            )
            _whisker(axes, at, accuracy, f" ({drop.value})" if isinstance(drop, Figure) else "")
    axes.set_xlim(0, 1.22)
    axes.set_xlabel("Accuracy (and its drop from full cues, in points)")
    canvas.legend(loc="outside upper right", ncols=len(conditions), frameon=False)
    return canvas


def _stacked(table: Table, colours: dict[str, str]) -> tuple[Canvas, Axes]:
    canvas, axes = _bars([str(row[0]) for row in table.rows])
    left = [0.0 for _ in table.rows]
    for name, colour in colours.items():
        shares = [_mean(row[table.columns.index(name)]) for row in table.rows]
        axes.barh(range(len(shares)), shares, 0.6, left, color=colour, label=name)
        left = [edge + share for edge, share in zip(left, shares, strict=True)]
    canvas.legend(loc="outside upper right", ncols=len(colours), frameon=False, columnspacing=1.2)
    return canvas, axes


def _bars(labels: list[str], inches_each: float = 0.4) -> tuple[Canvas, Axes]:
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


def _whisker(axes: Axes, place: float, figure: Cell, after: str = "") -> None:
    """The value in words at the end of a bar, after its interval if it has one."""
    assert isinstance(figure, Figure)
    mean, interval = figure.estimate.mean, figure.estimate.interval
    if interval:
        axes.plot(interval, [place, place], color="#1f2937", linewidth=1, marker="|")
    end = interval[1] if interval else mean or 0
    axes.text(end + 0.012, place, "no score" if mean is None else figure.value + after, va="center")


def _mean(cell: Cell) -> float:
    """The length of a bar. A missing mean draws none, and is labelled as missing."""
    return (cell.estimate.mean or 0.0) if isinstance(cell, Figure) else 0.0


_PLOTS: dict[str, Callable[[Table], Canvas]] = {
    "gap": _gap,
    "cue-removal": _cue_removal,
    "cue-removal-all": _cue_removal,
    "audit": _audit,
    "kappas": kappa_heatmaps,
}
