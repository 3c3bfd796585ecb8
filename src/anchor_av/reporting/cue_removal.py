"""ANCHOR's cue-removal table: accuracy under its five conditions, and the drop from full cues."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from anchor_av.reporting.cells import Cell, EstimateCell
from anchor_av.reporting.plots import bar_axes, bar_length, whisker
from anchor_av.reporting.results import Pairing, Results, Row, mean_figure, setup_differences
from anchor_av.reporting.tables import Table
from anchor_av.running.conditions import CUE_REMOVAL

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas


_COLUMNS = ["Model", "Measure", *CUE_REMOVAL.values()]
_METHOD = (
    "Full cues are the reference's boxes, drawn without labels, and the sound: our reading of the "
    "paper, which does not say. Every column covers the same items, and one that failed under any "
    "condition counts as failed under all. Drops are in points."
)


def cue_removal_tables(results: Results) -> Iterator[Table]:
    arms = results.by_arm
    model_labels = dict.fromkeys(system.model_label for system in results.systems)
    complete = [
        name
        for name in model_labels
        if all((name, condition) in arms for condition in CUE_REMOVAL)
        and not any(setup_differences(arms[name, c], arms[name, "full"]) for c in CUE_REMOVAL)
    ]
    if not complete:
        return
    pairing = Pairing(results)
    cued: list[list[Cell]] = []
    every: list[list[Cell]] = []
    for name in complete:
        five = [arms[name, condition] for condition in CUE_REMOVAL]
        cued += _rows(name, [system.rows for system in five], pairing)
        every += _rows(name, [system.all_rows for system in five], pairing)
    note = (
        "On the items that have both reference boxes and sound."
        if cued
        else ("No scored item has both sound and a reference box on a frame that was shown.")
    )
    yield Table(
        "cue-removal", "Cue removal", _COLUMNS, cued, 2, [note, _METHOD], plot=_plot, headline=True
    )
    if every != cued:
        note = "With the items that have no boxes or no sound to remove, which dilute each drop."
        yield Table(
            "cue-removal-all", "Cue removal, on all items", _COLUMNS, every, 2, [note], plot=_plot
        )


def _rows(name: str, columns: Sequence[list[Row]], pairing: Pairing) -> list[list[Cell]]:
    columns = [[row for row in rows if row.applies("correct")] for rows in columns]
    common = set.intersection(*({row.subject for row in rows} for rows in columns))
    if not common:
        return []
    scored = common.intersection(
        *({row.subject for row in rows if "correct" in row.card.scores} for rows in columns)
    )

    def correct(row: Row) -> float | None:
        return row.card.scores.get("correct") if row.subject in scored else None

    columns = [[row for row in rows if row.subject in common] for rows in columns]
    full, *others = (pairing.series(rows, correct) for rows in columns)
    drops = (pairing.difference(full, other, (0, 1)).estimate for other in others)
    return [
        [name, "Accuracy", *(mean_figure(rows, correct, "percent") for rows in columns)],
        [name, "Drop", "", *(EstimateCell(drop, "points", counted=False) for drop in drops)],
    ]


_CONDITION_COLOURS = ("#0072b2", "#56b4e9", "#009e73", "#8fd6c1", "#e69f00")


def _plot(table: Table) -> Canvas:
    """Return, for each model, one bar a condition, labelled as in the paper: accuracy, then the
    drop.
    """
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
