"""Lay out a report's verdicts by facet, reply and judge, and say whose are withheld."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import get_args

import numpy as np
from numpy.typing import NDArray

from anchor_av.core.results import Facet, Unit, Verdict
from anchor_av.reporting.cells import EstimateCell
from anchor_av.reporting.results import ModelResults, Results
from anchor_av.scoring.intervals import Observation, estimate
from anchor_av.scoring.judges.verdicts import SCALE
from anchor_av.scoring.scores import SCORES

FACETS: tuple[Facet, ...] = get_args(Facet)


@dataclass(frozen=True)
class Votes:
    """One entrant's verdicts on one facet."""

    system: ModelResults
    # Where the judged replies are among the entrant's rows.
    places: NDArray[np.intp]
    # A row for each of those and a column for each of its run's judges; NaN where one failed.
    values: NDArray[np.float64]

    def of(self, judge: str) -> NDArray[np.float64]:
        judges = self.system.info.judges
        if judge not in judges:
            return np.full(len(self.places), np.nan)
        return self.values[:, judges.index(judge)]


def collect_votes(systems: Sequence[ModelResults]) -> dict[Facet, list[Votes]]:
    """Return, for each facet, the votes on each entrant that has a panel."""
    votes: dict[Facet, list[Votes]] = {facet: [] for facet in FACETS}
    for system in systems:
        judges = system.info.judges
        if not judges:
            continue
        columns = {judge: column for column, judge in enumerate(judges)}
        given: dict[Facet, dict[int, list[float | None]]] = {facet: {} for facet in FACETS}
        for place, row in enumerate(system.rows):
            for verdict in row.card.verdicts:
                if verdict.facet not in FACETS:
                    continue
                cells = given[verdict.facet].setdefault(place, [None] * len(judges))
                cells[columns[verdict.judge]] = verdict.value
        for facet, own in given.items():
            values = np.array(list(own.values()), dtype=float).reshape(-1, len(judges))
            votes[facet].append(Votes(system, np.array(list(own), dtype=np.intp), values))
    return votes


def scale_of(facet: Facet) -> range:
    return range(2) if facet == "correct" else SCALE


def difference_unit(facet: Facet) -> Unit:
    return "points" if facet == "correct" else "rating"


def difference_figure(
    differences: Sequence[Observation], facet: Facet, *, counted: bool = True
) -> EstimateCell:
    """Return the mean of differences between two ratings on a facet's scale."""
    width = len(scale_of(facet)) - 1
    return EstimateCell(estimate(differences, (-width, width)), difference_unit(facet), counted)


def withheld_notes(results: Results) -> list[str]:
    """Return one sentence for each judge and reason, to stand under a table of judged figures."""
    facets: dict[tuple[str, str], dict[str, None]] = {}
    for verdict in _verdicts(results):
        if verdict.vetting == "withheld":
            facets.setdefault((verdict.judge, verdict.reason), {})[_title(verdict)] = None
    return [
        f"Withheld from {judge}: {', '.join(titles)}. {reason}"
        for (judge, reason), titles in facets.items()
    ]


def trial_notices(verdicts: Iterable[Verdict]) -> list[str]:
    return [
        f"The trial of {judge} was turned off, so nothing shows that it can tell a fault."
        for judge in dict.fromkeys(v.judge for v in verdicts if v.vetting == "waived")
    ]


def judge_notices(results: Results) -> list[str]:
    return [*withheld_notes(results), *trial_notices(_verdicts(results))]


def _verdicts(results: Results) -> Iterator[Verdict]:
    return (v for e in results.systems for row in e.all_rows for v in row.card.verdicts)


def _title(verdict: Verdict) -> str:
    if verdict.facet == "correct":
        return "Correct for open answers"
    return SCORES[verdict.facet].title if verdict.facet in SCORES else "kinds of irrelevance"
