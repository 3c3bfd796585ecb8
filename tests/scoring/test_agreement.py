import krippendorff
import numpy as np
import pytest
from scipy.stats import spearmanr
from sklearn.metrics import cohen_kappa_score
from statsmodels.stats import inter_rater

from anchor_av.scoring.agreement import (
    alpha_band,
    fleiss_kappa,
    kappa_band,
    krippendorff_alpha,
    nearest_rating,
    spearman,
    weighted_kappa,
)

SCALE = range(1, 6)


def panel(seed, judges=3):
    generator = np.random.default_rng(seed)
    truth = generator.integers(1, 6, size=(generator.integers(5, 60), 1))
    return np.clip(truth + generator.integers(-2, 3, size=(len(truth), judges)), 1, 5)


@pytest.mark.parametrize("seed", range(10))
def test_cohen_matches_scikit_learn(seed):
    first, second = panel(seed, 2).T
    expected = cohen_kappa_score(first, second, labels=list(SCALE), weights="quadratic")
    assert weighted_kappa(list(zip(first, second, strict=True)), SCALE) == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(10))
def test_fleiss_matches_statsmodels(seed):
    ratings = panel(seed)
    expected = inter_rater.fleiss_kappa(inter_rater.aggregate_raters(ratings)[0])
    assert fleiss_kappa(ratings.tolist(), SCALE) == pytest.approx(expected)


def test_an_unused_rating_keeps_its_place_on_the_scale():
    first, second = [1, 2, 5, 5, 1], [2, 1, 5, 2, 1]
    ours = weighted_kappa(list(zip(first, second, strict=True)), SCALE)
    assert ours == pytest.approx(
        cohen_kappa_score(first, second, labels=list(SCALE), weights="quadratic")
    )
    assert ours != pytest.approx(cohen_kappa_score(first, second, weights="quadratic"))


@pytest.mark.parametrize("ratings", [[], [(1, 5)], [(4, 4), (4, 4)]])
def test_degenerate_ratings_have_no_kappa(ratings):
    assert weighted_kappa(ratings, SCALE) is None
    assert fleiss_kappa(ratings, SCALE) is None


def test_bands():
    assert [kappa_band(k) for k in (-0.1, 0, 0.59, 0.8)] == [
        "poor",
        "slight",
        "moderate",
        "almost perfect",
    ]
    assert [alpha_band(a) for a in (0.6, 0.667, 0.8)] == ["unreliable", "tentative", "reliable"]


@pytest.mark.parametrize("seed", range(10))
def test_alpha_matches_the_krippendorff_package_with_ratings_missing(seed):
    ratings = panel(seed, 4).astype(float)
    if seed % 2:
        ratings[ratings == 3] = 5
    ratings[np.random.default_rng(seed).random(ratings.shape) < 0.3] = np.nan
    expected = krippendorff.alpha(ratings.T, value_domain=SCALE, level_of_measurement="ordinal")
    rows = [[None if np.isnan(rating) else int(rating) for rating in row] for row in ratings]
    assert krippendorff_alpha(rows, SCALE) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("observers", "scale", "published"),
    [
        (["0100000010", "1110010000"], range(2), 0.095),
        (["123321412...", "1233224125.3", ".3332342251.", "12332441251."], SCALE, 0.815),
    ],
)
def test_alpha_matches_the_worked_examples_of_krippendorff_2011(observers, scale, published):
    rows = [[None if r == "." else int(r) for r in unit] for unit in zip(*observers, strict=True)]
    assert krippendorff_alpha(rows, scale) == pytest.approx(published, abs=5e-4)


@pytest.mark.parametrize(
    "ratings", [[], [(1, 5)], [(4, 4), (4, 4)], [(1, None), (None, 2)], [(4, 4), (4, 4), (1, None)]]
)
def test_degenerate_ratings_have_no_alpha(ratings):
    assert krippendorff_alpha(ratings, SCALE) is None


@pytest.mark.parametrize("seed", range(5))
def test_spearman_matches_scipy_with_ties(seed):
    ratings = panel(seed, 2)
    assert spearman(ratings.tolist()) == pytest.approx(spearmanr(*ratings.T).statistic)


@pytest.mark.parametrize("pairs", [[], [(1, 2)], [(3, 1), (3, 5)]])
def test_spearman_is_undefined_without_variation(pairs):
    assert spearman(pairs) is None


def test_halves_round_up_but_an_even_split_is_no():
    assert [nearest_rating(value, SCALE) for value in (1.49, 2.5, 4.5)] == [1, 3, 5]
    assert [nearest_rating(value, range(2)) for value in (0.5, 0.51)] == [0, 1]
