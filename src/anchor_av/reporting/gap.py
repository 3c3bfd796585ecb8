"""The headline tables: right answers, split by what their evidence comes to."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from anchor_av.core.results import Finding
from anchor_av.reporting.cells import Cell, cell_text
from anchor_av.reporting.plots import stacked, whisker
from anchor_av.reporting.results import Means, ModelResults, Results, Row, mean_figure, score_matrix
from anchor_av.reporting.tables import Table
from anchor_av.scoring.coverage import Shortfall
from anchor_av.scoring.faithfulness import OTHER_THRESHOLDS, THRESHOLD, passes

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas


RIGHT_AND_GROUNDED = "Right and grounded"
_SUMMARY = ("Right", "Grounded", "Whole clip", "At random", "Gap")
GAP_PARTS: tuple[Finding, ...] = ("cites elsewhere", "unsupported", "cites nothing", "unreadable")
_VERDICTS = ("supported", "unsupported", "undecided")


def gap_tables(results: Results) -> Iterator[Table]:
    # The main table first.
    systems = [
        system
        for system in results.systems
        if any(
            row.applies("grounded") or row.card.finding or row.card.testimony for row in system.rows
        )
    ]
    if not systems:
        return
    yield _main_table(systems)
    yield from _witness_tables(systems)
    yield from _subset_tables(systems)
    yield from _threshold_tables(systems)


def gap_rows(rows: Iterable[Row]) -> list[Row]:
    return [row for row in _judged(rows) if row.applies("correct")]


def right_and_grounded(row: Row) -> float | None:
    right, grounded = (row.card.scores.get(name) for name in ("correct", "grounded"))
    return None if right is None or grounded is None else right * grounded


def shortfall_tables(shortfalls: Mapping[tuple[str, str], Sequence[Shortfall]]) -> Iterator[Table]:
    # For a dry run: the evidence that would not be sent, by model and condition.
    rows: list[list[Cell]] = [
        [*arm, one.cause, one.remedy, one.items, one.referenced]
        for arm, own in shortfalls.items()
        for one in own
    ]
    if rows:
        columns = ["Model", "Condition", "Why", "What would cover them", "Items", "Of"]
        note = "Replies to these items will count as not shown: beside the gap, and not in it."
        yield Table("not-shown", "Evidence that would not be sent", columns, rows, 4, [note])


def _judged(rows: Iterable[Row]) -> list[Row]:
    return [row for row in rows if row.applies("grounded")]


def _main_table(systems: Sequence[ModelResults]) -> Table:
    witnessed = [system.info.witness is not None for system in systems]
    parts = [part for part in GAP_PARTS if part != "unsupported" or any(witnessed)]
    columns = ["Model", *_SUMMARY, RIGHT_AND_GROUNDED, *(part.capitalize() for part in parts)]
    rows: list[list[Cell]] = [[e.label, *_shares(_judged(e.rows), parts)] for e in systems]
    notes = [
        "Grounded: the reply touches every step of the evidence and most of what it cites lies in "
        "it, or a witness supports it. Its answer may be wrong. Whole clip and At random: what "
        "Grounded would be for citing everything, and for the same citations moved at random.",
        "Gap: right but not grounded. The columns from Cites elsewhere to Unreadable add up to it.",
    ]
    if not all(witnessed):
        notes.append(
            "Without a witness the gap is an upper bound, since a reply may cite true evidence "
            "that the reference does not list. Check with: anchor score RUN --witness MODEL"
        )
    if any(row.card.finding == "not shown" for system in systems for row in system.rows):
        columns += ["Not shown", "Right when not shown"]
        for cells, system in zip(rows, systems, strict=True):
            cells += _not_shown(system.rows)
        notes.append(
            "Not shown: replies whose evidence was never sent. They are in no other column. The "
            "run's command with --dry-run names the setting that would send it."
        )
    said = (row.card.testimony for system in systems for row in system.rows)
    settled = all(witnessed) and all(one.verdict for one in said if one)
    title = "Faithfulness gap" if settled else "Faithfulness gap (an upper bound)"
    return Table("gap", title, columns, rows, notes=notes, plot=_plot)


def _shares(rows: Sequence[Row], parts: Sequence[Finding]) -> list[Cell]:
    """Return the columns of `_SUMMARY`, then right and grounded, then the `parts` of the gap."""
    names = ("correct", "grounded", "baseline_grounded", "random_grounded")
    right, grounded, vague, chance = score_matrix(rows, names).T
    findings = np.array([row.card.finding or "" for row in rows], str)
    marked = np.array([row.applies("correct") for row in rows], bool)
    # So that the columns add up, Right is over the replies whose grounding is known.
    right = np.where(np.isnan(grounded), np.nan, right)
    of = partial(Means(rows).of, unit="percent")
    split = (1 - grounded, grounded, *(findings == part for part in parts))
    return [
        of(right, among=marked),
        of(grounded),
        *(of(baseline, among=~np.isnan(grounded), counted=False) for baseline in (vague, chance)),
        *(of(right * part, among=marked, counted=False) for part in split),
    ]


def _not_shown(rows: Sequence[Row]) -> list[Cell]:
    found = [row for row in rows if row.card.finding]
    unsent = (r for r in found if r.card.finding == "not shown" and r.applies("correct"))
    return [
        mean_figure(found, lambda row: row.card.finding == "not shown", "percent"),
        mean_figure(unsent, lambda row: row.card.scores.get("correct"), "percent"),
    ]


def _witness_tables(systems: Sequence[ModelResults]) -> Iterator[Table]:
    rows: list[list[Cell]] = []
    for system in systems:
        if witness := system.info.witness:
            said = [row.card.testimony for row in system.rows if row.card.testimony]
            counts = (sum(one.verdict == verdict for one in said) for verdict in _VERDICTS)
            controls = sum(one.control_supported for one in said)
            rows.append([system.label, witness.model, len(said), *counts, controls])
    if rows:
        verdicts = (verdict.capitalize() for verdict in _VERDICTS)
        columns = ["Model", "Witness", "Replies", *verdicts, "Control supported"]
        note = (
            "Replies that cite elsewhere or have no reference. The witness saw only what each "
            "cited, and supported ones count as grounded. Undecided: it answers as well from "
            "nothing or from a control that was not cited, or it cannot hear. Such a reply still "
            "cites elsewhere, or has no figure if there is no reference. Control supported counts "
            "the controls that would have passed as citations: it is what chance gets."
        )
        yield Table("witness", "What the witness found", columns, rows, 2, [note])


def _subset_tables(systems: Sequence[ModelResults]) -> Iterator[Table]:
    rows: list[list[Cell]] = [
        [system.label, name, *_shares(subset, ())[: len(_SUMMARY)]]
        for system in systems
        for name, subset in _subsets(_judged(system.rows))
        if subset
    ]
    if rows:
        columns = ["Model", "Items", *_SUMMARY]
        note = (
            "Where the whole clip passes, being grounded shows nothing. A reference made by a "
            "model can be incomplete, so a reply that cites elsewhere may still be right to."
        )
        yield Table("gap-subsets", "The gap, by kind of reference", columns, rows, 2, [note])


def _threshold_tables(systems: Sequence[ModelResults]) -> Iterator[Table]:
    rows: list[list[Cell]] = [
        [system.label, str(threshold), *_at_threshold(measured, threshold)]
        for system in systems
        if (measured := [row for row in system.rows if "evidence_share" in row.card.scores])
        for threshold in sorted((THRESHOLD, *OTHER_THRESHOLDS))
    ]
    if rows:
        columns = ["Model", "Threshold", "Passes", "Gap"]
        note = (
            "By the reference alone. A reply passes if it touches every step, and more than this "
            "share of what it cites lies in the evidence."
        )
        yield Table("gap-thresholds", "The gap at other thresholds", columns, rows, 2, [note])


def _at_threshold(rows: Sequence[Row], threshold: float) -> list[Cell]:
    right, shares = score_matrix(rows, ("correct", "evidence_share")).T
    passed = np.array([passes(share, threshold) for share in shares], float)
    means, marked = Means(rows), np.array([row.applies("correct") for row in rows], bool)
    return [
        means.of(passed, "percent"),
        means.of(right * (1 - passed), "percent", among=marked, counted=False),
    ]


def _subsets(rows: Sequence[Row]) -> Iterator[tuple[str, list[Row]]]:
    for name, value in (("whole clip fails", 0), ("whole clip passes", 1)):
        yield name, [row for row in rows if row.card.scores.get("baseline_grounded") == value]
    by_labeller: dict[str, list[Row]] = {}
    for row in rows:
        by_labeller.setdefault(_labeller(row), []).append(row)
    yield from sorted(by_labeller.items())


def _labeller(row: Row) -> str:
    item = row.item
    if not (item.reference or item.boxes):
        return "no reference"
    makers = {
        step.labelled_by or item.labelled_by for step in item.reference if step.cue != "logic"
    }
    if item.boxes or not makers:
        makers.add(item.labelled_by)
    return "labelled by " + " and ".join(sorted(maker or "unknown" for maker in makers))


# Okabe and Ito's colours, which colour-blind readers can tell apart.
_FINDING_COLOURS = {
    "Right and grounded": "#009e73",
    "Cites elsewhere": "#d55e00",
    "Unsupported": "#cc79a7",
    "Cites nothing": "#e69f00",
    "Unreadable": "#8c8c8c",
}


def _plot(table: Table) -> Canvas:
    colours = {name: colour for name, colour in _FINDING_COLOURS.items() if name in table.columns}
    canvas, axes = stacked(table, colours)
    for place, row in enumerate(table.rows):
        gap = cell_text(row[table.columns.index("Gap")])
        whisker(axes, place, row[table.columns.index("Right")], f" right, gap {gap}")
    axes.set_xlabel("Right answers, as a share of replies")
    return canvas
