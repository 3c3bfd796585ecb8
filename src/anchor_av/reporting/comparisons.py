"""Paired differences between conditions, and between models or runs."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations

from anchor_av.core.results import ScoreLabel, Unit
from anchor_av.reporting.cells import Cell, EstimateCell, PValue, written
from anchor_av.reporting.gap import RIGHT_AND_GROUNDED, gap_rows, right_and_grounded
from anchor_av.reporting.results import (
    ModelResults,
    Pairing,
    Results,
    Series,
    condition_pairs,
    setup_differences,
)
from anchor_av.reporting.tables import Table
from anchor_av.running.conditions import CONDITIONS
from anchor_av.scoring.intervals import Difference, holm
from anchor_av.scoring.judges.cases import RATED_FACETS
from anchor_av.scoring.scores import BOUNDS

_COLUMNS = ["Score", "Difference", "Holm p", "Range with failures", "Verdict"]
_LEVEL = 0.05
WORSE = "worse"
_DIFFERENCE_UNITS: dict[Unit, Unit] = {"percent": "points", "ratio": "ratio", "rating": "ratio"}
_NOTES = [
    "The first less the second, on the items that both have, in points or in the score's own "
    "unit. Counts are pairs. Each interval stands alone; p is corrected for all the comparisons "
    "in its table.",
    "Range with failures: the least and the most that the difference could be, whatever "
    "the missing results were.",
    "Verdict: how the first stands against the second. A difference is established if p is below "
    "0.05 and missing results could not reverse it. Not established does not mean equal.",
]


@dataclass(frozen=True)
class _Comparison:
    labels: Sequence[Cell]
    score: str
    unit: Unit
    difference: Difference
    # Of a user's metric, it is not known whether more is better.
    own: bool

    def verdict(self, p: float | None) -> str:
        mean, ends = self.difference.estimate.mean or 0, self.difference.extremes or ()
        if p is None or p >= _LEVEL or any(end * mean <= 0 for end in ends):
            return "not established"
        return (("lower", "higher") if self.own else (WORSE, "better"))[mean > 0]


def comparison_tables(results: Results) -> Iterator[Table]:
    if len(results.systems) < 2:
        return
    comparer = _Comparer(results)
    effects = [
        comparison
        for system, base in condition_pairs(results)
        if not setup_differences(system, base)
        for comparison in comparer.compare(
            system, base, [system.model_label, system.arm.condition, base.arm.condition]
        )
    ]
    if effects:
        labels = ["Model", "Condition", "Against"]
        note = "Items that lack a condition's cue are left out of its rows; Outcomes counts them."
        yield _table("effects", "The effect of each condition", labels, effects, [note])
    contests = [
        comparison
        for first, second in combinations(results.systems, 2)
        if (condition := first.arm.condition) == second.arm.condition
        for comparison in comparer.compare(
            first, second, [condition, _named(first, second), _named(second, first)]
        )
    ]
    if contests:
        order = [*CONDITIONS, *(system.arm.condition for system in results.systems)]
        contests.sort(key=lambda comparison: order.index(str(comparison.labels[0])))
        yield _table(
            "comparisons", "Model against model", ["Condition", "First", "Second"], contests
        )


def change_table(results: Results, pairs: Sequence[tuple[ModelResults, ModelResults]]) -> Table:
    """Return how each new model stands against its base."""
    comparer = _Comparer(results)
    changes = [
        change
        for new, base in pairs
        for change in comparer.compare(new, base, [new.label, base.label], grounded=True)
    ]
    return _table("changes", "New against base", ["New", "Base"], changes)


class _Comparer:
    def __init__(self, results: Results) -> None:
        self._pairing = Pairing(results)
        self._labels = results.labels
        self._series = cache(self._make_series)

    def compare(
        self,
        first: ModelResults,
        second: ModelResults,
        labels: list[Cell],
        *,
        grounded: bool = False,
    ) -> Iterator[_Comparison]:
        """Yield a difference for each score that was measured in the same way on both sides."""
        names = ["correct"]
        if len({(e.info.protocol, e.info.rules, e.info.witness) for e in (first, second)}) == 1:
            names += ["grounded", RIGHT_AND_GROUNDED] if grounded else [RIGHT_AND_GROUNDED]
        if first.info.panel == second.info.panel:
            names += RATED_FACETS
        own, other = first.info.metrics, second.info.metrics
        names += (n for n in own if own[n].listed and n in other and own[n].code == other[n].code)
        for name in names:
            label = self._labels.get(name) or ScoreLabel(title=name, unit="percent")
            sides = self._series(first, name), self._series(second, name)
            found = self._pairing.difference(*sides, BOUNDS[label.unit])
            if found.estimate.attempted:
                unit = _DIFFERENCE_UNITS.get(label.unit, "number")
                yield _Comparison(labels, label.title, unit, found, name in own)

    def _make_series(self, system: ModelResults, name: str) -> Series:
        if name == RIGHT_AND_GROUNDED:
            return self._pairing.series(gap_rows(system.rows), right_and_grounded)
        rows = (row for row in system.rows if row.applies(name))
        return self._pairing.series(rows, lambda row: row.card.scores.get(name))


def _named(system: ModelResults, other: ModelResults) -> str:
    same = system.sound == other.sound
    return system.model_label if same else f"{system.model_label}, sound: {system.sound}"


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
        chance = None if p is None else PValue(p)
        rows.append(
            [
                *comparison.labels,
                comparison.score,
                EstimateCell(found.estimate, unit),
                chance,
                extremes,
                comparison.verdict(p),
            ]
        )
    return Table(name, title, [*labels, *_COLUMNS], rows, len(labels) + 1, [*_NOTES, *notes])
