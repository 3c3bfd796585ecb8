"""Lining up the rows of different arms by item."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from anchor_av.core.intervals import Difference, Floats, paired_difference
from anchor_av.reporting.results import Entrant, Results, Row
from anchor_av.running.conditions import CONDITIONS


@dataclass(frozen=True)
class Series:
    """One value for each item of a report: its mean over repeats, or NaN."""

    values: Floats
    attempted: NDArray[np.bool_]
    # The share of the item's repeats that failed.
    missing: Floats


class Pairing:
    def __init__(self, results: Results) -> None:
        groups = {row.subject: row.group for e in results.entrants for row in e.all_rows}
        self._groups = np.zeros(max(groups, default=0) + 1, dtype=np.intp)
        self._groups[list(groups)] = list(groups.values())

    def series(self, rows: Iterable[Row], value: Callable[[Row], float | None]) -> Series:
        found = [(row.subject, value(row)) for row in rows]
        places = np.array([place for place, _ in found], dtype=np.intp)
        values = np.array([each for _, each in found], dtype=float)
        scored, size = ~np.isnan(values), len(self._groups)
        sums = np.bincount(places[scored], values[scored], size)
        counts = np.bincount(places[scored], minlength=size)
        means = np.divide(sums, counts, out=np.full(size, np.nan), where=counts > 0)
        asked = np.bincount(places, minlength=size)
        return Series(means, asked > 0, 1 - counts / np.maximum(asked, 1))

    def difference(self, first: Series, second: Series, bounds: tuple[float, float]) -> Difference:
        common = first.attempted & second.attempted
        missing = first.missing[common], second.missing[common]
        values = first.values[common], second.values[common]
        return paired_difference(*values, self._groups[common], bounds, missing)


def condition_pairs(results: Results) -> Iterator[tuple[Entrant, Entrant]]:
    """Each arm with each arm of the same model that its condition's effect is measured from."""
    arms = results.by_arm
    for (contender, condition), entrant in arms.items():
        for against in CONDITIONS[condition].against:
            if base := arms.get((contender, against)):
                yield entrant, base


def setup_differences(first: Entrant, second: Entrant) -> list[str]:
    """The settings in which two conditions of one model differ, and so confound their effect."""
    differences = []
    if (first.info.protocol, first.info.prompts) != (second.info.protocol, second.info.prompts):
        differences.append("protocol or prompts")
    if first.arm.setup is None or second.arm.setup is None:
        return differences
    own, other = dict(first.arm.setup), dict(second.arm.setup)
    ignored = set() if own["transcriber"] and other["transcriber"] else {"transcriber"}
    if any(CONDITIONS[entrant.arm.condition].words for entrant in (first, second)):
        ignored |= {"sound", "sound_in_video", "clock", "chunk_seconds"}
    return differences + [name for name in own if name not in ignored and own[name] != other[name]]
