import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from driving.chain_cases import car, frame, light, ring, sample, straight
from scipy import ndimage, stats

from anchor_av.driving.chain.target import reference_chain
from anchor_av.driving.metrics.frames import FrameScore, measure, reference_scores
from anchor_av.driving.metrics.matching import Matcher
from anchor_av.driving.metrics.pooling import (
    differences,
    estimates,
    pool,
    stage_one_score,
    stage_two_score,
)
from anchor_av.driving.metrics.table import METRICS
from anchor_av.driving.records import PANORAMA, Chain, Rated, Sighting, Style
from anchor_av.scoring.intervals import Observation, estimate, paired_difference

GROUNDED = Style()


def at(x, y=110, kind="Car", **fields):
    return Sighting(type=kind, point=(x, y), **fields)


def seeing(*sightings):
    return Chain(sightings=sightings)


def pooled(*pairs, style=GROUNDED):
    return pool(measure(one, chain, style) for one, chain in pairs)


def paired(elements, sightings, size=PANORAMA):
    return [(one.element, one.sighting) for one in Matcher(elements, sightings, size).matches()]


def test_distance_to_a_mask_is_the_euclidean_distance_transform():
    pixels, element = ring()
    expected = ndimage.distance_transform_edt(~pixels)
    for y, x in np.argwhere(np.ones_like(pixels))[::13]:
        (match,) = Matcher([element], [at(x, y)], PANORAMA).matches()
        assert match.distance == pytest.approx(expected[y, x])
    assert Matcher([element], [at(9.6, 15)], PANORAMA).matches()[0].distance == 0


@pytest.mark.parametrize(
    ("box", "size", "reach"),
    [
        ((0, 0, 3, 4), PANORAMA, 60),
        ((0, 0, 60, 80), PANORAMA, 150),
        ((0, 0, 600, 800), PANORAMA, 300),
        ((0, 0, 3, 4), (729, 270), 15),
        ((0, 0, 60, 80), (729, 270), 75),
    ],
)
def test_reach_grows_with_the_element_and_scales_with_the_panorama(box, size, reach):
    assert paired([car(box=box)], [at(box[2] + reach, 0)], size) == [(0, 0)]
    assert paired([car(box=box)], [at(box[2] + reach + 0.1, 0)], size) == []


def test_matching_is_greedy_by_rank_and_ignores_type():
    elements = [car(100), car(150, rank=2), car(900, rank=1)]
    sightings = [Sighting(type="Car"), at(110, kind="Sign"), at(2000), at(910), at(910)]
    assert paired(elements, sightings) == [(2, 3), (1, 1)]


def test_grounding_worked_by_hand():
    bus = car(500, type="School bus", rank=2)
    scene = sample(car(100, rank=1), bus, car(900, rank=1), car(1300, type="Other"))
    chain = seeing(at(110, rank=1), at(560, kind="Bus", rank=3), at(1020), at(1330, kind="Other"))
    found = pooled((scene, chain), (sample(), seeing(at(5))))
    expected = {
        "element_recall": 3 / 4,
        "element_recall_tight": 2 / 4,
        "element_recall_loose": 1,
        "rank1_recall": 1 / 2,
        "element_precision": 3 / 5,
        "category_accuracy": 2 / 3,
        "type_accuracy": 2 / 3,
        "point_in_mask": 1 / 3,
        "near_rate": 2 / 3,
        "rank_accuracy": 1 / 2,
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected)


def test_point_outside_the_picture_is_not_in_the_mask():
    found = pooled((sample(car(-10)), seeing(at(-5))))
    assert (found["element_recall"], found["point_in_mask"], found["near_rate"]) == (1, 0, 0)


def test_context_is_compared_whole_and_averaged_over_dimensions():
    labels = {"scenario": "Suburban Residential", "road": "Mid-block", "daytime": "Unknown"}
    found = pooled(
        (
            sample(context=labels),
            Chain(context={"scenario": "Urban Residential", "road": "midblock"}),
        ),
        (sample(context={"road": "Merge"}), Chain(context={"road": ""})),
    )
    assert (found["scenario_accuracy"], found["road_accuracy"]) == (0, 0.5)
    assert (found["daytime_accuracy"], found["context_accuracy"]) == (None, 0.25)


def test_event_counts_pool_before_dividing():
    found = pooled(
        (sample(events=("Accident", "Lane closure")), Chain(events=("Accident", "Road closure"))),
        (sample(events=("Construction",)), Chain()),
        (sample(), Chain(events=())),
    )
    assert found["event_f1"] == 2 / 5


def test_presence_f1_is_not_accuracy():
    cases = [(sample(car()), True), (sample(car()), None), (sample(), None)]
    cases += [(sample(), False)] * 3
    found = pooled(*((one, Chain(has_objects=said)) for one, said in cases[:-1]))
    names = ("accuracy", "precision", "recall", "f1")
    assert [found[f"presence_{name}"] for name in names] == [3 / 5, 1, 1 / 2, 2 / 3]


def test_macro_recall_leaves_out_small_classes():
    cases = [("parked", "parking")] * 20 + [("cruising", "accelerating")] * 10
    cases += [("crossing", None)] * 9
    found = pooled(*((sample(car(state=a)), seeing(at(110, state=b))) for a, b in cases))
    assert (found["state_accuracy"], found["state_recall"]) == (20 / 39, 0.5)
    assert (found["state_coarse_accuracy"], found["state_coarse_recall"]) == (30 / 39, 1)
    assert found["intention_accuracy"] is None


def test_red_green_confusion_counts_only_swaps():
    cases = [("red", "green"), ("green", "Red"), ("red", None), ("red", "red"), ("yellow", "red")]
    found = pooled(*((sample(light(a)), seeing(at(110, content=b))) for a, b in cases))
    assert (found["red_green_confusion"], found["content_accuracy"]) == (2 / 4, 1 / 5)


def test_plan_axis_that_the_reference_is_silent_on_is_left_out():
    cases = [("turn left", "turn left and stop"), ("stop", "nudge left and wait"), ("cruise", None)]
    found = pooled(*((sample(plan=a), Chain(plan=b)) for a, b in cases))
    names = ("plan_lateral_accuracy", "plan_longitudinal_accuracy", "plan_accuracy")
    assert [found[name] for name in names] == [1 / 3, 1 / 2, 0]


def test_missing_trajectory_is_counted_and_stands_still_in_every_metric():
    rated = [Rated(points=straight([4] * 20), score=9)]
    scene = sample(of=frame(8, rated=rated, cluster="cyclist"))
    missing, still = pooled((scene, Chain())), reference_scores(scene.frame)["static"]
    assert [missing[name] for name in ("ade_1s", "ade_3s", "ade_5s", "fde")] == [5, 13, 21, 40]
    assert missing.items() >= (pool([still]) | {"missing_trajectory": 1}).items()
    assert still.value("missing_trajectory") == 0


def test_leaderboard_ade_is_to_the_top_rated_trajectory():
    short = Rated(points=straight([8] * 12), score=9)
    scene = sample(of=frame(8, rated=[Rated(points=straight([8] * 20), score=6), short]))
    found = pooled((scene, reference_chain(scene)))
    names = ("ade_5s", "top_rated_ade_3s", "top_rated_ade_5s", "rfs_frame")
    assert [found[name] for name in names] == pytest.approx([0, 0, 72 / 20, 7.5])


def test_clusters_weigh_the_same_and_frames_without_one_are_left_out():
    cases = [("a", 10), ("a", 8), ("b", 5), (None, 1)]
    rated = [frame(rated=[Rated(points=straight([8] * 20), score=s)], cluster=c) for c, s in cases]
    found = pool(reference_scores(one)["logged"] for one in rated)
    assert (found["rfs_frame"], found["rfs_cluster"]) == (6, 7)


def test_reference_rows():
    rows = reference_scores(frame(8, straight([4.04] * 20)))
    fde = {name: row.value("fde") for name, row in rows.items()}
    assert fde == pytest.approx(
        {"logged": 0, "ceiling": 0, "constant_velocity": 19.8, "static": 20.2}
    )
    assert list(reference_scores(frame(future=[]))) == ["constant_velocity", "static"]


def test_frame_without_labels_gives_undefined_not_zero():
    bare = replace(sample(of=frame(future=[])), annotation=None)
    found = pooled((bare, Chain()))
    defined = {name for name, value in found.items() if value is not None}
    assert defined == {
        "missing_trajectory",
        "missing_text",
        "ego_state_accuracy",
        "motion_agreement",
    }
    assert found.keys() == METRICS.keys()


def test_metric_that_a_style_cannot_have_is_absent():
    case = sample(car(), events=("Accident",)), Chain()
    assert pooled(case)["element_recall"] == 0
    ungrounded = pooled(case, style=Style(chain="ungrounded"))
    assert ungrounded["event_f1"] == 0
    assert not {"element_recall", "presence_f1", "state_accuracy"} & ungrounded.keys()
    driven = pooled(case, style=Style(chain="trajectory")).keys()
    assert driven & {"fde", "event_f1", "missing_text"} == {"fde"}


def test_motion_cannot_agree_with_a_trajectory_that_was_not_written():
    said = Chain(motion="lon=stop | lat=straight")
    still = said.model_copy(update={"waypoints": ((0, 0),) * 5})
    assert [pooled((sample(), one))["motion_agreement"] for one in (still, said)] == [1, 0]


def test_reference_chain_is_perfect_and_silence_is_not():
    elements = car(rank=1, state="parking", location="front in the same lane"), light("red", 900)
    labels = {"context": {"road": "Merge"}, "events": ("Accident",), "reason": "Go.", "plan": "go"}
    scene = sample(*elements, of=frame(0, straight([4] * 20)), **labels)
    score = measure(scene, reference_chain(scene), GROUNDED)
    assert FrameScore.model_validate_json(score.model_dump_json()) == score
    perfect, silent = pool([score]), pooled((scene, Chain()))
    assert stage_one_score(perfect) == pytest.approx(1)
    assert stage_two_score(perfect) == pytest.approx(0.65 + 0.35 * math.exp(-perfect["ade_5s"] / 2))
    assert stage_two_score(silent) == pytest.approx(0.35 * math.exp(-10.5 / 2))


def test_checkpoint_scores_renormalise_over_defined_terms():
    known = {"context_accuracy": 1.0, "rank1_recall": 0.5, "near_rate": None}
    assert stage_one_score(known) == pytest.approx(0.25 / 0.35)
    assert stage_two_score({"closeness": 0.5, "missing_text": 0.2}) == pytest.approx(0.375 / 0.6)
    assert stage_one_score({}) is None


def test_checkpoint_gains_nothing_from_the_right_type_in_the_wrong_place():
    found = pooled((sample(car(rank=1)), seeing(at(2000, rank=1))))
    assert stage_one_score(found) == 0


def scored(rows):
    """Each row is a scene and its tallies."""
    return [
        FrameScore(frame=str(number), scene=f"{scene:03}", chain="grounded", tallies=tallies)
        for number, (scene, tallies) in enumerate(rows)
    ]


def test_ratios_get_the_toolkits_intervals_over_their_elements():
    rng = np.random.default_rng(0)
    scenes = np.sort(rng.integers(25, size=200))
    hits = (rng.random((2, 200)) < scenes / 25).astype(float)
    first, second = (
        scored(
            (scene, {"element_recall": (hit, 1)}) for scene, hit in zip(scenes, side, strict=True)
        )
        for side in hits
    )
    direct = estimate(map(Observation, scenes, range(200), hits[0]), (0, 1))
    assert estimates(first)["element_recall"].interval == pytest.approx(direct.interval)
    expected = paired_difference(*hits, scenes, (0, 1))
    found = differences(first, second[::-1])["element_recall"]
    assert (*found.estimate.interval, found.p) == pytest.approx(
        (*expected.estimate.interval, expected.p)
    )


def test_many_frames_of_nine_scenes_get_no_interval():
    scores = scored((number % 9, {"fde": (number, 1)}) for number in range(90))
    found = estimates(scores)["fde"]
    assert (found.mean, found.interval, found.groups, found.scored) == (44.5, None, 9, 90)
    assert differences(scores, scores)["fde"].p is None


def test_difference_in_metres_is_the_paired_t_test_on_shared_frames():
    errors = np.random.default_rng(0).gamma(2, size=(2, 301))
    first, second = (scored(enumerate({"fde": (e, 1)} for e in side)) for side in errors)
    found, expected = differences(first, second[:300])["fde"], stats.ttest_rel(*errors[:, :300])
    assert found.p == pytest.approx(expected.pvalue)
    assert found.estimate.interval == pytest.approx(tuple(expected.confidence_interval()))
    assert differences(first, first)["fde"].p == 1


def test_mean_of_clusters_is_as_wide_as_a_plain_bootstrap():
    rng = np.random.default_rng(0)
    clusters = {"a": rng.uniform(4, 10, 40), "b": rng.uniform(4, 6, 260)}
    rows = [{f"rfs_cluster:{name}": (v, 1)} for name, values in clusters.items() for v in values]
    low, high = estimates(scored(enumerate(rows)))["rfs_cluster"].interval
    draws = sum(
        rng.choice(values, (4000, len(values))).mean(axis=1) for values in clusters.values()
    )
    assert (low, high) == pytest.approx(tuple(np.quantile(draws / 2, [0.025, 0.975])), abs=0.05)


def test_manual_defines_every_metric():
    manual = (Path(__file__).parents[2] / "docs" / "driving" / "metrics.md").read_text("utf-8")
    assert [name for name in METRICS if f"`{name}`" not in manual] == []
