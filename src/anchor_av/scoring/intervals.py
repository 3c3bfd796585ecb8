"""Estimate means and paired differences, with intervals that respect groups."""

import math
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import NDArray

FEWEST_GROUPS = 10
_LEVEL = 0.95
_RESAMPLES = 2000
# Beyond this, the formula that resampling converges to is closer than 2,000 resamples get.
_MOST_GROUPS_TO_RESAMPLE = 200
_UNSEEN_GROUPS = 0.5
Floats = NDArray[np.float64]
Numbers = NDArray[np.intp]


class Observation(NamedTuple):
    """One reply's value; None where it should have had one and does not."""

    group: Hashable
    item: Hashable
    value: float | None


@dataclass(frozen=True)
class Estimate:
    """A mean with all that is needed to trust it.

    `attempted` and `scored` count replies or, for a difference, pairs of items.
    """

    mean: float | None
    interval: tuple[float, float] | None
    groups: int
    attempted: int
    scored: int
    # The mean had every missing value been the lowest possible, and the highest.
    extremes: tuple[float, float] | None = None

    @property
    def failed(self) -> int:
        return self.attempted - self.scored


@dataclass(frozen=True)
class Difference:
    estimate: Estimate
    # Two-sided, against no difference. None where there is no interval.
    p: float | None
    # The difference over all attempted pairs, had each missing value been the worst or the best.
    extremes: tuple[float, float] | None


def estimate(observations: Iterable[Observation], bounds: tuple[float, float] | None) -> Estimate:
    """Return `estimate_numbered` for groups and items that go by any name."""
    group_numbers: dict[Hashable, int] = {}
    item_numbers: dict[Hashable, int] = {}
    groups, items, values = [], [], []
    for group, item, value in observations:
        groups.append(group_numbers.setdefault(group, len(group_numbers)))
        items.append(item_numbers.setdefault((group, item), len(item_numbers)))
        values.append(value)
    return estimate_numbered(
        np.array(values, float), np.array(items, int), np.array(groups, int), bounds
    )


def estimate_numbered(
    values: Floats, items: Numbers, groups: Numbers, bounds: tuple[float, float] | None
) -> Estimate:
    """Return the mean over items, each item's repeats averaged first, with its 95% interval.

    There is one value for each reply, NaN if it failed. The mean of nothing is None, and so is the
    interval of fewer than ten groups. `bounds` is the range that a value can take, if it has one.
    """
    scored = ~np.isnan(values)
    if not scored.any():
        return Estimate(None, None, 0, len(values), 0)
    _, first, which = np.unique(items[scored], return_index=True, return_inverse=True)
    sample = _Sample(np.bincount(which, values[scored]) / np.bincount(which), groups[scored][first])
    interval = sample.interval(bounds) if sample.groups >= FEWEST_GROUPS else None
    extremes = None
    if bounds and not scored.all():
        least, most = (_mean_of_items(np.where(scored, values, end), items) for end in bounds)
        extremes = least, most
    return Estimate(sample.mean, interval, sample.groups, len(values), int(scored.sum()), extremes)


def _mean_of_items(values: Floats, items: Numbers) -> float:
    _, which = np.unique(items, return_inverse=True)
    return float((np.bincount(which, values) / np.bincount(which)).mean())


def paired_difference(
    first: Floats,
    second: Floats,
    groups: Numbers,
    bounds: tuple[float, float],
    missing: tuple[Floats, Floats] | None = None,
) -> Difference:
    """Return `first` less `second`: one value for each item that both attempted, NaN where it
    failed.

    With repeats, `missing` gives for each side the share of an item's repeats that failed.
    """
    both = ~(np.isnan(first) | np.isnan(second))
    low, high = bounds
    gaps = missing or (np.isnan(first).astype(float), np.isnan(second).astype(float))

    def filled(side: int, value: float) -> float:
        known = np.nan_to_num((first, second)[side]) * (1 - gaps[side])
        return float((known + value * gaps[side]).mean())

    extremes = None
    if gaps[0].any() or gaps[1].any():
        extremes = filled(0, low) - filled(1, high), filled(0, high) - filled(1, low)
    if not both.any():
        return Difference(Estimate(None, None, 0, len(both), 0), None, extremes)
    sample = _Sample((first - second)[both], groups[both])
    interval = p = None
    if sample.groups >= FEWEST_GROUPS:
        # Two models that seldom disagree would otherwise seem certain to be alike. This adds one
        # group's worth of disagreement, as Agresti and Min do for paired proportions.
        reach = high - low
        # Resampled both ways round, so that swapping the two sides mirrors the interval exactly.
        swapped = _Sample((second - first)[both], groups[both])
        variance = (sample.variance() + swapped.variance()) / 2
        error = math.sqrt(variance + (reach / sample.effective_groups) ** 2)
        margin = sample.quantile() * error
        interval = max(-reach, sample.mean - margin), min(reach, sample.mean + margin)
        p = float(2 * scipy.special.stdtr(sample.freedom, -abs(sample.mean) / error))
    found = Estimate(sample.mean, interval, sample.groups, len(both), int(both.sum()))
    return Difference(found, p, extremes)


def holm(values: Sequence[float | None]) -> list[float | None]:
    """Return p-values adjusted so that the chance of any false finding among them stays at its
    level.
    """
    tested = sorted((value, index) for index, value in enumerate(values) if value is not None)
    adjusted: list[float | None] = [None] * len(values)
    largest = 0.0
    for rank, (value, index) in enumerate(tested):
        adjusted[index] = largest = min(1.0, max(largest, value * (len(tested) - rank)))
    return adjusted


class _Sample:
    """Items' values, summed by group."""

    def __init__(self, values: Floats, groups: Numbers) -> None:
        counts = np.bincount(groups).astype(float)
        sums = np.bincount(groups, values)[counts > 0]
        counts = counts[counts > 0]
        # Sorted, so that the order of the rows cannot move an interval.
        order = np.lexsort((counts, sums.round(9)))
        self._sums, self._counts = sums[order], counts[order]
        self.groups = len(counts)
        self.mean = math.fsum(values.tolist()) / len(values)
        # Unequal groups carry less information than their number suggests.
        self.effective_groups = float(counts.sum() ** 2 / (counts**2).sum())
        self.freedom = max(self.effective_groups - 1, 1)

    def variance(self) -> float:
        """Return the variance of the mean when whole groups are resampled."""
        if self.groups > _MOST_GROUPS_TO_RESAMPLE:
            spread = ((self._sums - self.mean * self._counts) ** 2).sum() / self._counts.sum() ** 2
        else:
            weights = _resampling_weights(self.groups)
            spread = np.var((weights @ self._sums) / (weights @ self._counts))
        return float(spread) * self.groups / (self.groups - 1)

    def quantile(self) -> float:
        return float(scipy.special.stdtrit(self.freedom, (1 + _LEVEL) / 2))

    def interval(self, bounds: tuple[float, float] | None) -> tuple[float, float]:
        """Return the 95% interval.
        when every answer is right. Wilson's interval, on the effective size, has neither fault."""
        if bounds is None:
            margin = self.quantile() * math.sqrt(self.variance())
            return self.mean - margin, self.mean + margin
        low, high = bounds
        share = min(1.0, max(0.0, (self.mean - low) / (high - low)))
        relative = self.variance() / (high - low) ** 2
        # Groups that happen to agree say little about one that is unlike them all. This draws the
        # effective size towards the number of groups, the more so the fewer and the more alike.
        doubt = _UNSEEN_GROUPS / self.effective_groups
        size = (share * (1 - share) + doubt) / (relative + doubt / self.effective_groups)
        pull = self.quantile() ** 2 / size
        middle = (share + pull / 2) / (1 + pull)
        margin = math.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
        return (
            low + (high - low) * max(0.0, middle - margin),
            low + (high - low) * min(1.0, middle + margin),
        )


@lru_cache(maxsize=32)
def _resampling_weights(groups: int) -> Floats:
    """Return how often each group is drawn in each resample. Seeded, so reports are repeatable."""
    draws = np.random.default_rng(0).integers(groups, size=(_RESAMPLES, groups))
    cells = draws + groups * np.arange(_RESAMPLES)[:, np.newaxis]
    return np.bincount(cells.ravel(), minlength=draws.size).reshape(draws.shape).astype(float)


class Term(NamedTuple):
    """A mean and its weight. Each value has a group and a unit, as numbers from 0.

    The values of one unit are repeats, and are averaged first.
    """

    weight: float
    values: NDArray[np.float64]
    groups: NDArray[np.intp]
    units: NDArray[np.intp]

    @property
    def shares(self) -> NDArray[np.float64]:
        """How much each value counts in the mean."""
        repeats = np.bincount(self.units)
        return np.asarray(1 / repeats[self.units] / np.count_nonzero(repeats))

    @property
    def mean(self) -> float:
        return float(self.shares @ self.values)


class Contrast(NamedTuple):
    """`groups` counts those of the term that has fewest."""

    value: float
    interval: tuple[float, float] | None
    groups: int


def contrast(terms: Sequence[Term]) -> Contrast:
    """Return the sum and its 95% interval, which needs ten groups in every term.

    No term may be empty.

    The terms can share groups, so their errors do not simply add. Each group's pull on the whole
    sum is found first, and those pulls are resampled.
    """
    value = sum(term.weight * term.mean for term in terms)
    fewest = min(len(np.unique(term.groups)) for term in terms)
    if fewest < FEWEST_GROUPS:
        return Contrast(value, None, fewest)
    groups = np.concatenate([term.groups for term in terms])
    each = np.concatenate([t.weight * t.shares * (t.values - t.mean) for t in terms])
    pulls = np.bincount(groups, each)[np.unique(groups)]
    spread = (value + len(pulls) * pulls).tolist()
    resampled = estimate((Observation(n, n, pulled) for n, pulled in enumerate(spread)), None)
    return Contrast(value, resampled.interval, fewest)
