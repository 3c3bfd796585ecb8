"""ANCHOR's cue-removal table: accuracy under its five conditions, and the drop from full cues."""

from collections.abc import Iterator, Sequence

from anchor_av.reporting.results import Pairing, Results, Row, mean_figure, setup_differences
from anchor_av.reporting.tables import Cell, EstimateCell, Table
from anchor_av.running.conditions import CUE_REMOVAL

_COLUMNS = ["Model", "Measure", *CUE_REMOVAL.values()]
_METHOD = (
    "Full cues are the reference's boxes, drawn without labels, and the sound: our reading of the "
    "paper, which does not say. Every column covers the same items, and one that failed under any "
    "condition counts as failed under all. Drops are in points."
)


def cue_removal_tables(results: Results) -> Iterator[Table]:
    arms = results.by_arm
    contenders = dict.fromkeys(entrant.contender for entrant in results.entrants)
    complete = [
        name
        for name in contenders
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
        cued += _rows(name, [entrant.rows for entrant in five], pairing)
        every += _rows(name, [entrant.all_rows for entrant in five], pairing)
    note = (
        "On the items that have both reference boxes and sound."
        if cued
        else ("No scored item has both sound and a reference box on a frame that was shown.")
    )
    yield Table("cue-removal", "Cue removal", _COLUMNS, cued, 2, [note, _METHOD])
    if every != cued:
        note = "With the items that have no boxes or no sound to remove, which dilute each drop."
        yield Table("cue-removal-all", "Cue removal, on all items", _COLUMNS, every, 2, [note])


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
