import math

import numpy as np
import pytest
from driving.chain_cases import frame, states, straight

from anchor_av.driving import vocabulary
from anchor_av.driving.motion import (
    ego_state,
    motion_class,
    motion_of,
    speeds,
    upsample,
    waypoints_of,
)
from anchor_av.driving.plans import consistency, parse_plan, repaired_plan


@pytest.mark.parametrize(
    ("text", "label", "group"),
    [
        (None, "other", "other"),
        ("making a U-turn", "turn left", "turning/merging"),
        ("Stopping, then turning right", "turn right", "turning/merging"),
        ("pulling out of parking", "lane change", "turning/merging"),
        ("parked", "parking", "parked"),
        ("standing at the crosswalk", "stopping", "slowing/stopped"),
        ("giving way", "decelerating", "slowing/stopped"),
        ("backing", "backing", "other"),
        ("walking", "cruising", "moving"),
        ("walking towards the road", "other", "other"),
        ("emerging from a driveway across the bridge", "other", "other"),
    ],
)
def test_behaviour_is_read_from_whole_words(text, label, group):
    assert (vocabulary.behaviour_label(text), vocabulary.behaviour_group(text)) == (label, group)


@pytest.mark.parametrize(
    ("text", "label", "main"),
    [
        ("red STOP sign", "stop", "stop"),
        ("No turn on red", "no turn", "other"),
        ("amber", "yellow", "yellow"),
        ("green and red", "red", "red"),
        ("covered, on Evergreen Road", "other", "other"),
    ],
)
def test_content_is_read_from_whole_words(text, label, main):
    assert (vocabulary.content_label(text), vocabulary.main_content(text)) == (label, main)


def test_first_side_word_gives_the_direction():
    location = "front-right, on the sidewalk left of a van"
    assert vocabulary.direction_of(location) == "front right"
    assert vocabulary.lane_of(location) == "roadside"
    assert vocabulary.direction_of("upright, in the same lane") == "front"


@pytest.mark.parametrize(
    ("past", "pace"),
    [
        ([6] * 16, "cruising 6.0 m/s"),
        ([0] * 11 + [3, 9, 9, 9, 4.2], "accelerating 3.0->4.2 m/s"),
        ([5] * 15 + [4], "decelerating 5.0->4.0 m/s"),
        ([0] * 9 + [2] + [0.4] * 6, "stopped 1.5s"),
        ([0] * 16, "stopped 4.0s+"),
    ],
)
def test_ego_state(past, pace):
    assert ego_state(frame(past_speeds=past, lateral="PULL_OUT")) == f"lon={pace} | lat=PULL_OUT"


def test_placeholder_behaviour_never_becomes_a_target():
    assert ego_state(frame(lateral="none")).endswith("lat=n/a")


def test_speed_comes_from_positions_where_velocities_are_missing():
    bare = frame().model_copy(update={"past": states([(-3, -4), (0, 0)])})
    assert speeds(bare).v0 == 20


def ending(v0, v_end, wait_steps=0):
    return frame(v0, straight([0] * wait_steps + [v_end] * (20 - wait_steps)))


@pytest.mark.parametrize(
    ("driven", "lon", "sampled_as"),
    [
        (ending(0, 0.25), "stop", "stay"),
        (ending(0, 0.75), "keep", "keep"),
        (ending(0, 1), "accelerate", "start"),
        (frame(0, straight([2] * 8 + [0] * 12)), "stop", "start"),
        (ending(5, 0.25), "stop", "stop"),
        (ending(10, 12), "keep", "keep"),
        (ending(10, 12.5), "accelerate", "accel"),
        (ending(3, 2), "keep", "keep"),
        (ending(3, 1.75), "decelerate", "decel"),
    ],
)
def test_longitudinal_motion(driven, lon, sampled_as):
    assert (motion_of(driven).lon, motion_class(driven)) == (lon, sampled_as)


def steering(degrees, **fields):
    steps = [(2 * math.cos(one), 2 * math.sin(one)) for one in np.radians(degrees)]
    return frame(8, np.cumsum(steps, axis=0).tolist(), **fields)


@pytest.mark.parametrize(
    ("driven", "lat"),
    [
        (steering(np.linspace(0, 60, 20)), "straight"),
        (steering(np.linspace(0, 60, 20), intent="GO_LEFT"), "left_turn"),
        (steering([0] * 10 + [-26] * 10), "right_turn"),
        (steering([0] * 10 + [-24] * 10, intent="GO_RIGHT"), "straight"),
        (steering([0] * 10 + [150] * 10), "straight"),
        (frame(0, [(0.1, 0), (0.1, 0.1), (0, 0.1), (0, 0)] * 5, intent="GO_LEFT"), "straight"),
    ],
)
def test_bends_reversals_and_jitter_are_not_turns(driven, lat):
    assert motion_of(driven).lat == lat


def test_frame_without_a_future_has_no_motion():
    unknown = frame(future=[])
    assert motion_of(unknown) is motion_class(unknown) is waypoints_of(unknown) is None
    assert consistency("stop", unknown) is None


def test_upsampling_matches_hermite_curve_worked_by_hand():
    curve = upsample([(4, 0), (6, 0), (6, 0), (6, 0), (6, 0)], frame(8))
    at_origin = (2.25 + 1.5) / (2.25 / 8 + 1.5 / 4)
    at_one = 6 / (3 / 4 + 3 / 2)
    assert curve[1, 0] == pytest.approx(2 + (at_origin - at_one) / 8)
    assert curve[5, 0] == pytest.approx(5 + at_one / 8)
    assert curve[7:].tolist() == [[6, 0]] * 13


def test_upsampling_without_history_starts_at_the_origin():
    new = frame().model_copy(update={"past": states([])})
    assert upsample(waypoints_of(new), new) == pytest.approx(np.array(straight([8] * 20)))


@pytest.mark.parametrize(
    ("text", "speed", "lateral"),
    [
        ("", None, None),
        ("keep lane", None, "keep lane"),
        ("Maintain the current lane", None, "keep lane"),
        ("maintain lane and speed", "keep", "keep lane"),
        ("Stop, then turn left", "stop", "keep lane"),
        ("1. Stop. 2. Turn left.", "stop", "keep lane"),
        ("slow to a stop", "stop", "keep lane"),
        ("Slow down and prepare to stop", "decelerate", "keep lane"),
        ("decelerate and maintain a safe distance", "decelerate", "keep lane"),
        ("cruise past the stop line in the left turn lane", "keep", "keep lane"),
        ("cruise while the lead car turns left", "keep", "keep lane"),
        ("nudge left around the stopped truck and slow down", "decelerate", "nudge left"),
        ("yield to the left-turning bus", "decelerate", "keep lane"),
        ("brake to let the cyclist accelerate", "decelerate", "keep lane"),
        ("wait until the light turns green", "stop", "keep lane"),
        ("The ego vehicle should proceed without stopping", "keep", "keep lane"),
        ("make a U-turn", None, "turn left"),
        ("proceed to turn right", None, "turn right"),
        ("make a right turn from the left lane", None, "turn right"),
        ("change lanes to the right and speed up", "accelerate", "lane change right"),
        ("change from the left lane to the right lane", None, "lane change right"),
        ("in the right lane turn left", None, "turn left"),
        ("accelerate from a full stop and turn right", "accelerate", "turn right"),
        ("stop and maintain position", "stop", "keep lane"),
        ("pull out", "accelerate", "pull out"),
        ("change lanes", None, "lane change"),
        ("nudge around the cone", None, "nudge"),
        ("overtake the bus", None, "bypass/overtake"),
        ("keep lane and bypass the cones", None, "bypass/overtake"),
    ],
)
def test_plan_is_the_egos_own_first_action(text, speed, lateral):
    assert parse_plan(text, 8)[:2] == (speed, lateral)


@pytest.mark.parametrize("lateral", vocabulary.LATERAL_ACTIONS)
def test_every_plan_that_the_prompt_offers_is_read(lateral):
    read = [parse_plan(f"{lateral} and {one}", 8)[:2] for one in vocabulary.LONGITUDINAL_ACTIONS]
    assert read == [(speed, lateral) for speed in ("keep", "accelerate", "decelerate", "stop")]


def test_to_proceed_from_rest_is_to_accelerate():
    assert [parse_plan("proceed", v0).speed for v0 in (0.4, 0.5)] == ["accelerate", "keep"]


@pytest.mark.parametrize(
    ("plan", "agreeing", "conflicting"),
    [
        ("cruise", ending(10, 15), ending(10, 15.5)),
        ("cruise", ending(4, 1), ending(4, 0.75)),
        ("cruise", ending(0.5, 3), ending(0.25, 3)),
        ("decelerate", ending(10, 0), ending(10, 13)),
        ("decelerate", ending(10, 9.5), ending(10, 10)),
        ("accelerate", ending(10, 9.5), ending(10, 9.25)),
        ("stop", ending(10, 7), ending(10, 9)),
        ("stop", ending(0, 3, wait_steps=7), ending(0, 3, wait_steps=6)),
        ("stop", ending(1, 1.25), ending(1, 1.5)),
    ],
)
def test_consistency_at_the_edge_of_each_allowance(plan, agreeing, conflicting):
    assert consistency(plan, agreeing).agrees
    assert repaired_plan(plan, agreeing) is None
    assert not consistency(plan, conflicting).agrees
    assert consistency(repaired_plan(plan, conflicting), conflicting).agrees


def test_named_turn_or_straight_must_be_the_one_driven():
    left = steering([0] * 10 + [60] * 10)
    plans = ["turn left", "turn", "keep lane", "turn right", "go straight"]
    found = [consistency(f"{plan} and cruise", left).lateral for plan in plans]
    assert found == [True, True, True, False, False]
    assert consistency("turn right", left) is None


def test_repair_keeps_the_lateral_action():
    assert repaired_plan("nudge left and cruise", ending(8, 0)) == "nudge left and stop and wait"
    assert repaired_plan("go straight", ending(0, 0)) == "keep straight and remain stopped"
    assert repaired_plan("wait", ending(0, 5)) == "keep lane and proceed"
