"""Measures of agreement between raters. The scale is always given, never read off the data."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

_BANDS = ((0.0, "poor"), (0.2, "slight"), (0.4, "fair"), (0.6, "moderate"), (0.8, "substantial"))


def weighted_kappa(pairs: Sequence[tuple[int, int]], scale: range) -> float | None:
    """Return Cohen's kappa with quadratic weights.

    None for fewer than two pairs, and when both raters only ever gave one and the same rating.
    """
    if len(pairs) < 2:
        return None
    observed = np.zeros((len(scale), len(scale)))
    for (first, second), count in Counter(pairs).items():
        observed[scale.index(first), scale.index(second)] = count
    chance = np.outer(observed.sum(axis=1), observed.sum(axis=0)) / len(pairs)
    penalty = np.subtract.outer(scale, scale) ** 2
    expected = (penalty * chance).sum()
    return float(1 - (penalty * observed).sum() / expected) if expected else None


def fleiss_kappa(ratings: Sequence[Sequence[int]], scale: range) -> float | None:
    """Return unweighted Fleiss' kappa; `ratings` holds every rater's rating of each subject.

    None for fewer than two subjects or raters, and when only one rating was ever given.
    """
    if len(ratings) < 2 or (raters := len(ratings[0])) < 2:
        return None
    counts = np.equal.outer(ratings, scale).sum(axis=1)
    observed = ((counts * (counts - 1)).sum(axis=1) / (raters * (raters - 1))).mean()
    chance = ((counts.sum(axis=0) / counts.sum()) ** 2).sum()
    return float((observed - chance) / (1 - chance)) if chance < 1 else None


def krippendorff_alpha(ratings: Iterable[Sequence[int | None]], scale: range) -> float | None:
    """Return Krippendorff's alpha for ordered ratings. None in `ratings` is a missing rating.

    Unlike a kappa it uses every subject with two ratings, whoever gave them. None for fewer than
    two such subjects, and when only one rating was ever given.
    """
    coincidences = np.zeros((len(scale), len(scale)))
    subjects = 0
    for row, repeats in Counter(map(tuple, ratings)).items():
        given = [scale.index(rating) for rating in row if rating is not None]
        if len(given) > 1:
            counts = np.bincount(given, minlength=len(scale))
            pairs = np.outer(counts, counts) - np.diag(counts)
            coincidences += repeats * pairs / (len(given) - 1)
            subjects += repeats
    totals = coincidences.sum(axis=0)
    if subjects < 2 or np.count_nonzero(totals) < 2:
        return None
    # Two ratings lie as far apart as their middle ranks among all the ratings given.
    ranks = totals.cumsum() - totals / 2
    distance = np.subtract.outer(ranks, ranks) ** 2
    expected = (distance * np.outer(totals, totals)).sum() / (totals.sum() - 1)
    return float(1 - (distance * coincidences).sum() / expected)


def spearman(pairs: Sequence[tuple[float, float]]) -> float | None:
    """Return Spearman's rank correlation, or None if one side never varies."""
    if len(pairs) < 2 or not np.ptp(pairs, axis=0).all():
        return None
    # `scipy.stats` is slow to import, and most reports have no use for it.
    from scipy.stats import spearmanr

    return float(spearmanr(*np.transpose(pairs)).statistic)


def nearest_rating(value: float, scale: range) -> int:
    """Round a mean to the scale. Halves go up, but on a yes/no scale yes needs more than half."""
    return int(value > 0.5) if len(scale) == 2 else math.floor(value + 0.5)


def alpha_band(alpha: float) -> str:
    """Return the customary word for an alpha, which is held to stricter limits than a kappa."""
    return "reliable" if alpha >= 0.8 else "tentative" if alpha >= 0.667 else "unreliable"


def kappa_band(kappa: float) -> str:
    """Return the customary word for a kappa."""
    return next((word for limit, word in _BANDS if kappa < limit), "almost perfect")
