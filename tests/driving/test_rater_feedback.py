import json
import math
import subprocess
import sys

import numpy as np
import pytest
from driving.chain_cases import straight

from anchor_av.core.errors import AnchorError
from anchor_av.driving import rater_feedback_score, rater_feedback_scores

PATH = straight([6] * 20)
FAR = [(x, 50.0) for x, _ in PATH]


def test_waymos_reference_values_singly_and_batched(data):
    cases = json.loads((data / "driving" / "rfs_cases.json").read_text())["cases"]
    keys = ("predictions", "rater_trajectories", "rater_scores", "initial_speed")
    for count in (1, 3):
        alike = [case for case in cases if len(case["predictions"]) == count]
        expected = pytest.approx([case["expected_score"] for case in alike], abs=1e-9, rel=0)
        columns = [[case[key] for case in alike] for key in keys]
        weights = [case["probabilities"] for case in alike]
        assert rater_feedback_scores(*columns, probabilities=weights).tolist() == expected
        rows = zip(*columns, weights, strict=True)
        assert [rater_feedback_score(*row, probabilities=p) for *row, p in rows] == expected


def plainly(prediction, rated, scores, speed):
    """The definition, step by step, with complex numbers for the rotation."""
    scale = min(max(0.5 + 0.5 * (speed - 1.4) / 9.6, 0.5), 1)
    best, inside = {11: 0, 19: 0}, False
    for path, score in [pair for pair in zip(rated, scores, strict=True) if pair[1] >= 0][:3]:
        before, heading, worst = 0, 1, 0
        for step in range(20):
            here = complex(*path[min(step, len(path) - 1)])
            heading = (here - before) / abs(here - before) if here != before else heading
            before = here
            if step in best:
                error = (complex(*prediction[step]) - here) / heading
                width = scale * (1.0 if step == 11 else 1.8)
                distance = max(abs(error.real) / (4 * width), abs(error.imag) / width)
                best[step] = max(best[step], score * 0.1 ** max(distance - 1, 0))
                worst = max(worst, distance)
        inside = inside or worst <= 1
    return max(sum(best.values()) / 2, 0 if inside else 4)


def test_ragged_batches_match_the_plain_definition():
    rng = np.random.default_rng(0)

    def path(points):
        moves = rng.random((points, 1)) < rng.choice([0, 0.3, 1])
        return (rng.normal(0.05, 0.2, (points, 2)) * moves).cumsum(axis=0)

    frames = []
    for _ in range(300):
        scores = rng.permutation([rng.uniform(0, 10), *rng.integers(-1, 11, rng.integers(5))])
        rated = [path(rng.integers(1, 25) if score >= 0 else 0) for score in scores]
        frames.append((path(20), rated, scores, rng.uniform(0, 14)))
    expected = [plainly(*one) for one in frames]
    assert rater_feedback_scores(*zip(*frames, strict=True)) == pytest.approx(expected, abs=1e-12)


def test_dense_arrays_may_be_padded_with_placeholders():
    rated = np.array([[PATH, np.full((20, 2), np.nan)], [FAR, PATH]])
    scores = rater_feedback_scores(
        np.array([PATH, PATH]), rated, np.array([[2, -1], [9, 7]]), [6, 6]
    )
    assert scores.tolist() == [2, 7]


def test_probabilities_are_not_renormalised():
    assert rater_feedback_score([PATH, FAR], [PATH], [10], 6, probabilities=[0.5, 0.25]) == 6


def test_no_frames_give_no_scores():
    assert rater_feedback_scores([], [], [], []).shape == (0,)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((PATH[:5], [PATH], [8], 6), r"shape \(5, 2\)"),
        (([*PATH[:19], (1, 2, 3)], [PATH], [8], 6), "equal length"),
        (([*PATH[:19], (math.nan, 0)], [PATH], [8], 6), r"NaN or infinity at \[19, 0\]"),
        (([PATH, PATH], [PATH], [8], 6), "probabilities="),
        ((PATH, [[(1, 2, 3)]], [8], 6), r"\[x, y\] points"),
        ((PATH, PATH[:1], [8], 6), r"\[x, y\] points"),
        ((PATH, [[(math.inf, 0)]], [8], 6), "infinity in a rated"),
        ((PATH, [[]], [8], 6), "no points"),
        ((PATH, [PATH], [8, 9], 6), "1 rated trajectories and 2 scores"),
        ((PATH, [PATH], 8, 6), "list of scores"),
        ((PATH, [PATH], [80], 6), "outside 0 to 10"),
        ((PATH, [PATH], [math.nan], 6), "NaN"),
        ((PATH, [PATH], [-1], 6), "no rated trajectory"),
        ((PATH, [], [], 6), "no rated trajectory"),
        ((PATH, [PATH], [8], (6, 0)), "norm of the velocity"),
        ((PATH, [PATH], [8], None), "NaN"),
    ],
)
def test_bad_input_is_explained(arguments, message):
    with pytest.raises(ValueError, match=message) as raised:
        rater_feedback_score(*arguments)
    assert isinstance(raised.value, AnchorError)


def test_scoring_needs_only_the_base_install():
    code = (
        "import sys, anchor_av.driving.metrics.pooling, anchor_av.driving.chain.parser\n"
        "print({'torch', 'transformers', 'cv2', 'pycocotools'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
