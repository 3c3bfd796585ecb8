import numpy as np
import pytest
from statsmodels.regression.linear_model import OLS
from statsmodels.stats.multitest import multipletests

from anchor_av.scoring.intervals import Observation, estimate, holm, paired_difference


def study(generator, groups, effect, agreement):
    """Two models on the same unequal groups. The second copies the first on some of the groups."""
    group = np.repeat(np.arange(groups), generator.integers(1, 9, groups))
    chance = generator.uniform(0.3, 0.9, groups)
    own = chance - effect / (1 - agreement) + generator.uniform(-0.1, 0.1, groups)
    first = generator.random(len(group)) < chance[group]
    second = generator.random(len(group)) < own[group]
    second = np.where((generator.random(groups) < agreement)[group], first, second)
    return paired_difference(first.astype(float), second.astype(float), group, (0, 1))


@pytest.mark.parametrize("groups", [10, 30, 100, 400])
@pytest.mark.parametrize(("effect", "agreement"), [(0, 0), (0.15, 0), (0.04, 0.8)])
def test_intervals_of_differences_cover_as_stated(groups, effect, agreement):
    generator = np.random.default_rng(groups)
    intervals = [study(generator, groups, effect, agreement).estimate.interval for _ in range(800)]
    coverage = np.mean([low <= effect <= high for low, high in intervals])
    # With few groups or few disagreements they err on the wide side.
    assert 0.93 <= coverage <= (0.975 if groups * (1 - agreement) > 50 else 1)


def test_correction_holds_the_chance_of_any_false_finding():
    generator = np.random.default_rng(1)
    families = [[study(generator, 60, 0, 0).p for _ in range(10)] for _ in range(300)]
    assert np.mean([min(family) < 0.05 for family in families]) > 0.2
    assert np.mean([min(holm(family)) < 0.05 for family in families]) <= 0.06


def test_a_real_difference_is_found():
    found = study(np.random.default_rng(2), 100, 0.2, 0)
    assert (found.p < 0.001, found.estimate.interval[0] > 0) == (True, True)


@pytest.mark.parametrize("groups", [150, 600])
def test_the_standard_error_is_the_cluster_robust_one(groups):
    generator = np.random.default_rng(3)
    group = np.repeat(np.arange(groups), generator.integers(1, 9, groups))
    values = generator.normal(size=groups)[group] + generator.normal(size=len(group))
    fitted = OLS(values, np.ones(len(values))).fit(cov_type="cluster", cov_kwds={"groups": group})
    found = estimate(
        (Observation(g, i, v) for i, (g, v) in enumerate(zip(group, values, strict=True))), None
    )
    assert found.interval[1] - found.mean == pytest.approx(1.97 * fitted.bse[0], rel=0.04)


def test_holm_matches_statsmodels_and_passes_over_what_was_not_tested():
    values = list(np.random.default_rng(4).random(12) ** 3)
    assert holm([None, *values]) == pytest.approx([None, *multipletests(values, method="holm")[1]])


def test_missing_results_are_bounded_not_guessed():
    first, second = np.array([1, 1, np.nan, 0]), np.array([0, 1, 1, np.nan])
    found = paired_difference(first, second, np.arange(4), (0, 1))
    assert (found.estimate.mean, found.estimate.failed, found.p) == (0.5, 2, None)
    assert found.extremes == (-0.25, 0.25)


def test_never_disagreeing_is_not_certain_equality():
    found = paired_difference(np.ones(20), np.ones(20), np.arange(20), (0, 1))
    assert (found.p, found.estimate.interval[1] > 0.05) == (1, True)


def test_swapping_the_sides_mirrors_the_interval():
    first, second = np.random.default_rng(5).random((2, 60))
    groups = np.arange(60) // 3
    one = paired_difference(first, second, groups, (0, 1))
    other = paired_difference(second, first, groups, (0, 1))
    assert one.estimate.interval == pytest.approx([-end for end in other.estimate.interval[::-1]])
    assert one.p == pytest.approx(other.p)
