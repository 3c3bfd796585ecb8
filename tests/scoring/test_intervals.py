import numpy as np
import pytest

from anchor_av.scoring.intervals import Observation, estimate

SHARE = (0, 1)


def independent(values):
    return [Observation(index, index, value) for index, value in enumerate(values)]


def test_the_mean_of_nothing_is_undefined():
    found = estimate(independent([None, None]), SHARE)
    assert (found.mean, found.interval, found.attempted, found.failed) == (None, None, 2, 2)


def test_repeats_are_averaged_before_items():
    observations = [
        *[Observation("g", "a", 1)] * 3,
        Observation("g", "b", 0),
        Observation("g", "b", None),
    ]
    found = estimate(observations, SHARE)
    assert (found.mean, found.groups, found.scored, found.attempted) == (0.5, 1, 4, 5)


def test_there_is_no_interval_below_ten_groups():
    many_items = [Observation(index % 9, index, index % 2) for index in range(900)]
    assert estimate(many_items, SHARE).interval is None
    assert estimate(independent([0, 1] * 5), SHARE).interval is not None


def test_a_perfect_score_is_not_certain():
    low, high = estimate(independent([1] * 12), SHARE).interval
    assert (0.6 < low < 0.8, high) == (True, pytest.approx(1))


def test_copies_within_a_group_do_not_narrow_the_interval():
    values = [0, 1, 1] * 10
    copied = [Observation(g, (g, copy), v) for g, v in enumerate(values) for copy in range(20)]
    assert estimate(copied, SHARE).interval == pytest.approx(
        estimate(independent(values), SHARE).interval
    )


def test_the_order_of_rows_does_not_matter():
    observations = independent(np.random.default_rng(0).random(30))
    assert estimate(observations, SHARE) == estimate(observations[::-1], SHARE)


@pytest.mark.parametrize("groups", [10, 25, 100])
@pytest.mark.parametrize("truth", [0.5, 0.9])
def test_intervals_cover_as_stated_with_unequal_correlated_groups(groups, truth):
    generator = np.random.default_rng(groups)
    covered = []
    for _ in range(600):
        chances = generator.beta(3 * truth, 3 * (1 - truth), groups)
        observations = [
            Observation(group, index, float(right))
            for group, chance in enumerate(chances)
            for index, right in enumerate(generator.random(generator.integers(1, 9)) < chance)
        ]
        low, high = estimate(observations, SHARE).interval
        covered.append(low <= truth <= high)
    # With few groups they err on the wide side.
    assert 0.93 <= np.mean(covered) <= (0.98 if groups >= 100 else 1)


def test_one_wrong_answer_does_not_make_a_near_perfect_score_certain():
    perfect, nearly = (
        [Observation(n // 10, n, float(n >= wrong)) for n in range(120)] for wrong in (0, 1)
    )
    assert estimate(nearly, SHARE).interval == pytest.approx(
        estimate(perfect, SHARE).interval, abs=0.03
    )


@pytest.mark.parametrize("groups", [12, 30])
def test_intervals_cover_a_model_that_fails_entirely_on_rare_videos(groups):
    generator = np.random.default_rng(groups)
    covered = []
    for _ in range(400):
        right = (generator.random((groups, 10)) < 0.98) * (generator.random((groups, 1)) > 0.05)
        observations = (Observation(g, i, float(value)) for (g, i), value in np.ndenumerate(right))
        low, high = estimate(observations, SHARE).interval
        covered.append(low <= 0.98 * 0.95 <= high)
    assert np.mean(covered) >= 0.93
