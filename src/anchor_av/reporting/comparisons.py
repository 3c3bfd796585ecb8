"""Paired differences between conditions, and between models or runs."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations

from anchor_av.reporting.gap import RIGHT_AND_GROUNDED, gap_rows, right_and_grounded
from anchor_av.reporting.results import (
    ModelResults,
    Pairing,
    Results,
    Series,
    condition_pairs,
    setup_differences,
)
from anchor_av.reporting.tables import METRICS, NO_VALUE, Cell, EstimateCell, Table, Unit, written
from anchor_av.running.conditions import CONDITIONS
from anchor_av.scoring.intervals import Difference, holm
from anchor_av.scoring.judges.cases import RATED_FACETS

_COLUMNS = ["Score", "Difference", "Holm p", "Had none failed"]
_NOTES = [
    "The first less the second, on the items that both have, in points or in steps of the 1-5 "
    "scale. Counts are pairs. Each interval stands alone; p is corrected for all the comparisons "
    "in its table.",
    "Had none failed: the least and the most that the difference could be, whatever the missing "
    "results were.",
]


@dataclass(frozen=True)
class _Comparison:
    labels: Sequence[Cell]
    score: str
    unit: Unit
    difference: Difference


def comparison_tables(results: Results) -> Iterator[Table]:
    if len(results.entrants) < 2:
        return
    comparer = _Comparer(results)
    effects = [
        comparison
        for entrant, base in condition_pairs(results)
        if not setup_differences(entrant, base)
        for comparison in comparer.compare(
            entrant, base, [entrant.contender, entrant.arm.condition, base.arm.condition]
        )
    ]
    if effects:
        labels = ["Model", "Condition", "Against"]
        note = "Items that lack a condition's cue are left out of its rows; Outcomes counts them."
        yield _table("effects", "The effect of each condition", labels, effects, [note])
    contests = [
        comparison
        for first, second in combinations(results.entrants, 2)
        if (condition := first.arm.condition) == second.arm.condition
        for comparison in comparer.compare(
            first, second, [condition, _named(first, second), _named(second, first)]
        )
    ]
    if contests:
        contests.sort(key=lambda comparison: list(CONDITIONS).index(str(comparison.labels[0])))
        yield _table(
            "comparisons", "Model against model", ["Condition", "First", "Second"], contests
        )


class _Comparer:
    def __init__(self, results: Results) -> None:
        self._pairing = Pairing(results)
        self._series = cache(self._make_series)

    def compare(
        self, first: ModelResults, second: ModelResults, labels: list[Cell]
    ) -> Iterator[_Comparison]:
        """Only on scores that were measured in the same way on both sides."""
        names = ["correct"]
        if len({(e.info.protocol, e.info.rules, e.info.witness) for e in (first, second)}) == 1:
            names.append(RIGHT_AND_GROUNDED)
        if first.info.panel == second.info.panel:
            names += RATED_FACETS
        for name in names:
            rated = name in RATED_FACETS
            sides = self._series(first, name), self._series(second, name)
            found = self._pairing.difference(*sides, (1, 5) if rated else (0, 1))
            if found.estimate.attempted:
                title = METRICS[name].title if name in METRICS else name
                yield _Comparison(labels, title, "ratio" if rated else "points", found)

    def _make_series(self, entrant: ModelResults, name: str) -> Series:
        if name == RIGHT_AND_GROUNDED:
            return self._pairing.series(gap_rows(entrant.rows), right_and_grounded)
        rows = (row for row in entrant.rows if row.applies(name))
        return self._pairing.series(rows, lambda row: row.card.scores.get(name))


def _named(entrant: ModelResults, other: ModelResults) -> str:
    same = entrant.sound == other.sound
    return entrant.contender if same else f"{entrant.contender}, sound: {entrant.sound}"


def _table(
    name: str,
    title: str,
    labels: list[str],
    comparisons: Sequence[_Comparison],
    notes: Iterable[str] = (),
) -> Table:
    rows: list[list[Cell]] = []
    adjusted = holm([comparison.difference.p for comparison in comparisons])
    for comparison, p in zip(comparisons, adjusted, strict=True):
        found, unit = comparison.difference, comparison.unit
        extremes = " to ".join(written(end, unit) for end in found.extremes or ())
        chance = NO_VALUE if p is None else "<0.001" if p < 0.001 else f"{p:.3f}"
        rows.append(
            [
                *comparison.labels,
                comparison.score,
                EstimateCell(found.estimate, unit),
                chance,
                extremes,
            ]
        )
    return Table(name, title, [*labels, *_COLUMNS], rows, len(labels) + 1, [*_NOTES, *notes])
