"""A weighted sum of several means, with an interval that respects groups."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from anchor_av.core.intervals import FEWEST_GROUPS, Observation, estimate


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
    """The sum and its 95% interval, which needs ten groups in every term. No term may be empty.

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
