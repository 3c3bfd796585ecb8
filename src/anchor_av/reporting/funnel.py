"""The yield of each stage of a building pipeline."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from anchor_av.reporting.cells import Cell, written
from anchor_av.reporting.plots import bar_axes
from anchor_av.reporting.tables import Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas


_COLOURS = {"Passed": "#009e73", "Rejected": "#e69f00", "Failed": "#8c8c8c"}
_MOST_REASONS = 30


def funnel_tables(
    funnel: Mapping[str, Counter[str]], reasons: Counter[tuple[str, str, str]]
) -> Iterator[Table]:
    rows: list[list[Cell]] = []
    for stage, counts in funnel.items():
        judged = counts["passed"] + counts["rejected"]
        share = written(counts["passed"] / judged, "percent") if judged else None
        rows.append([stage, counts.total(), *(counts[name.lower()] for name in _COLOURS), share])
    note = (
        "Yield is the share that passed of those that were judged. A failure is neither a pass nor "
        "a rejection, and the same command tries it again."
    )
    yield Table(
        "funnel", "Funnel", ["Stage", "In", *_COLOURS, "Yield"], rows, notes=[note], plot=_plot
    )
    if reasons:
        order = list(funnel)
        common = sorted(
            reasons.most_common(_MOST_REASONS), key=lambda each: order.index(each[0][0])
        )
        rows = [[*key, count] for key, count in common]
        columns = ["Stage", "Outcome", "Reason", "Count"]
        yield Table("dropped", "Dropped", columns, rows, 3, ["dropped.jsonl has each, in full."])


def _plot(table: Table) -> Canvas:
    from matplotlib.ticker import MaxNLocator, ScalarFormatter

    canvas, axes = bar_axes([str(row[0]) for row in table.rows])
    left = [0 for _ in table.rows]
    for name, colour in _COLOURS.items():
        counts = [int(str(row[table.columns.index(name)])) for row in table.rows]
        axes.barh(range(len(counts)), counts, 0.6, left, color=colour, label=name)
        left = [edge + count for edge, count in zip(left, counts, strict=True)]
    axes.set_xlim(0, max(*left, 1))
    axes.spines["bottom"].set_bounds(0, max(*left, 1))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.xaxis.set_major_formatter(ScalarFormatter())
    canvas.legend(loc="outside upper right", ncols=len(_COLOURS), frameon=False)
    return canvas
