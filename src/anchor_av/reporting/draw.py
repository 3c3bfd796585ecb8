"""Plots, drawn from the report's own tables so that the two cannot disagree."""

import io
import warnings
from collections.abc import Callable
from typing import Literal

import matplotlib
from matplotlib.figure import Figure as Canvas

from anchor_av.benchmarks.art import plots as art
from anchor_av.benchmarks.jointavbench import plots as jointavbench
from anchor_av.building.curation_report import draw_taxonomy
from anchor_av.driving.reporting.plots import draw_trajectories
from anchor_av.reporting.funnel import draw_funnel
from anchor_av.reporting.plots import (
    bar_axes,
    bar_length,
    by_model,
    kappa_heatmaps,
    points,
    stacked,
    whisker,
)
from anchor_av.reporting.report import Report
from anchor_av.reporting.tables import EstimateCell, Table

PlotFormat = Literal["svg", "pdf"]

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_FINDING_COLOURS = {
    "Right and grounded": "#009e73",
    "Cites elsewhere": "#d55e00",
    "Unsupported": "#cc79a7",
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
    colours = {name: colour for name, colour in _FINDING_COLOURS.items() if name in table.columns}
    canvas, axes = stacked(table, colours)
    for place, row in enumerate(table.rows):
        whisker(axes, place, row[table.columns.index("Right")])
    axes.set_xlabel("Right answers, as a share of replies")
    return canvas


def _audit(table: Table) -> Canvas:
    canvas, axes = stacked(table, _VERDICT_COLOURS)
    axes.set_xlabel("Share of audited replies")
    return canvas


def _cue_removal(table: Table) -> Canvas:
    """For each model, one bar a condition, labelled as in the paper: accuracy, then the drop."""
    conditions = table.columns[2:]
    canvas, axes = bar_axes([str(row[0]) for row in table.rows[::2]], inches_each=1.5)
    height = 0.84 / len(conditions)
    for place, (accuracies, drops) in enumerate(
        zip(table.rows[::2], table.rows[1::2], strict=True)
    ):
        for index, (accuracy, drop) in enumerate(zip(accuracies[2:], drops[2:], strict=True)):
            at = place + (index - (len(conditions) - 1) / 2) * height
            label = None if place else conditions[index]
            axes.barh(
                at, bar_length(accuracy), height * 0.9, color=_CONDITION_COLOURS[index], label=label
            )
            whisker(
                axes, at, accuracy, f" ({drop.value})" if isinstance(drop, EstimateCell) else ""
            )
    axes.set_xlim(0, 1.22)
    axes.set_xlabel("Accuracy (and its drop from full cues, in points)")
    canvas.legend(loc="outside upper right", ncols=len(conditions), frameon=False)
    return canvas


def _letters(table: Table) -> Canvas:
    canvas, axes = points(table.columns[1:], by_model(table), joined=True)
    axes.set_ylabel("Share of choices")
    axes.set_xlabel("Letter chosen (without position bias, the line is level)")
    return canvas


_PLOTS: dict[str, Callable[[Table], Canvas]] = {
    "gap": _gap,
    "cue-removal": _cue_removal,
    "cue-removal-all": _cue_removal,
    "audit": _audit,
    "funnel": draw_funnel,
    "taxonomy": draw_taxonomy,
    "trajectory": draw_trajectories,
    "kappas": kappa_heatmaps,
    "circular-letters": _letters,
    **jointavbench.PLOTS,
    **art.PLOTS,
}
