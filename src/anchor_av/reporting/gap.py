"""The headline tables: right answers, split by what their evidence comes to."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from anchor_av.reporting.results import Means, Results, Row
from anchor_av.reporting.tables import Cell, Table
from anchor_av.scoring.faithfulness import (
    FINDINGS,
    OTHER_THRESHOLDS,
    THRESHOLD,
    baseline_passes,
    finding,
    has_reference,
)

_COLUMNS = ["Right", *(name.capitalize() for name in FINDINGS), "Gap", "Whole clip"]


def gap_tables(results: Results) -> Iterator[Table]:
    entrants = [(entrant, rows) for entrant in results.entrants if (rows := gap_rows(entrant.rows))]
    if not entrants:
        return
    yield Table(
        "gap",
        "Faithfulness gap",
        ["Model", *_COLUMNS],
        [[entrant.label, *_split(rows, THRESHOLD)] for entrant, rows in entrants],
        notes=[
            "Shares of the replies to items with reference evidence. The four columns after Right "
            "add up to it; Gap is right but not grounded.",
            f"Grounded: temporal IoU of at least {THRESHOLD} in every referenced modality, and box "
            "IoU too where boxes were asked for. Whole clip: what Grounded would be had every "
            "reply cited the whole clip and the whole frame.",
        ],
    )
    yield Table(
        "gap-subsets",
        "The gap, by kind of reference",
        ["Model", "Items", *_COLUMNS],
        [
            [entrant.label, name, *_split(subset, THRESHOLD)]
            for entrant, rows in entrants
            for name, subset in _subsets(rows)
            if subset
        ],
        labels=2,
        notes=[
            "Where the whole clip passes, being grounded shows nothing. A reference made by a "
            "model can be incomplete, so a reply that cites elsewhere may still be right to."
        ],
    )
    yield Table(
        "gap-thresholds",
        "The gap at other thresholds",
        ["Model", "IoU", *_COLUMNS],
        [
            [entrant.label, str(threshold), *_split(rows, threshold)]
            for entrant, rows in entrants
            for threshold in sorted((THRESHOLD, *OTHER_THRESHOLDS))
        ],
        labels=2,
    )


def gap_rows(rows: Iterable[Row]) -> list[Row]:
    return [row for row in rows if row.applies("correct") and has_reference(row.card)]


def right_and_grounded(row: Row) -> float | None:
    right = row.card.scores.get("correct")
    return None if right is None else right * row.card.scores.get("grounded", 0.0)


def _split(rows: Sequence[Row], threshold: float) -> list[Cell]:
    means = Means(rows)
    right = np.array([row.card.scores.get("correct") for row in rows], float)
    found = np.array([finding(row.card, threshold) or "" for row in rows])
    vague = np.array([baseline_passes(row.card, threshold) for row in rows])
    parts = [*(found == name for name in FINDINGS), found != "grounded", vague]
    return [
        means.of(right, "percent"),
        *(means.of(right * part, "percent", counted=False) for part in parts),
    ]


def _subsets(rows: Sequence[Row]) -> Iterator[tuple[str, list[Row]]]:
    # A failed call has no baseline, since nothing was shown.
    delivered = [row for row in rows if row.card.status != "failed"]
    yield "whole clip fails", [row for row in delivered if not baseline_passes(row.card)]
    yield "whole clip passes", [row for row in delivered if baseline_passes(row.card)]
    by_labeller: dict[str, list[Row]] = {}
    for row in rows:
        by_labeller.setdefault(_labeller(row), []).append(row)
    yield from sorted(by_labeller.items())


def _labeller(row: Row) -> str:
    item = row.item
    makers = {
        step.labelled_by or item.labelled_by for step in item.reference if step.cue != "logic"
    }
    if item.boxes or not makers:
        makers.add(item.labelled_by)
    return "labelled by " + " and ".join(sorted(maker or "unknown" for maker in makers))
