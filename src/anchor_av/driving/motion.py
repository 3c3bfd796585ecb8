"""The ego's past and future motion, in numbers and in the chain's words.

This module also converts the 20 logged positions to the five waypoints that a model writes, and
back.
"""

import math
from collections.abc import Iterable, Sequence
from itertools import pairwise, takewhile
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from anchor_av.core.geometry import Point
from anchor_av.driving.records import FUTURE_STEPS, PAST_STEPS, STEP_SECONDS, DrivingFrame
from anchor_av.driving.vocabulary import EGO_LATERAL, spelled

Longitudinal = Literal["stop", "accelerate", "decelerate", "keep"]
Lateral = Literal["left_turn", "right_turn", "straight"]
MotionClass = Literal["stay", "start", "stop", "decel", "accel", "keep"]

# In metres a second.
AT_REST = 0.5
UNDER_WAY = 1.0
_CHANGE_IN_A_SECOND = 0.6

_STEPS_PER_SECOND = 4
_SHORTEST_SEGMENT_METRES = 0.3
_REVERSAL = math.radians(120)
_TURN = math.radians(25)
# A bend in the road changes the heading evenly. A turn strays from that by at least this.
_UNEVENNESS = math.radians(5)

WAYPOINTS = 5
# t = 0.25 ... 5 s
FUTURE_SECONDS = STEP_SECONDS * np.arange(1, FUTURE_STEPS + 1)
_STEPS_APART = FUTURE_STEPS // WAYPOINTS


class Speeds(NamedTuple):
    """The ego's speeds in metres a second. The last three are None without a future."""

    # Now, and a second ago.
    v0: float
    v1: float
    # The mean of the last second, and the highest.
    v_end: float | None
    v_max: float | None
    # Seconds until the ego is first not at rest; infinite if it never is.
    t_start: float | None


class Motion(NamedTuple):
    lon: Longitudinal
    lat: Lateral

    def __str__(self) -> str:
        return f"lon={self.lon} | lat={self.lat}"


def past_velocities(frame: DrivingFrame) -> list[Point]:
    """Return the logged velocities, or else those that the positions imply, or else one zero."""
    if logged := list(zip(frame.past.vel_x, frame.past.vel_y, strict=False)):
        return logged
    return [
        ((x - x0) / STEP_SECONDS, (y - y0) / STEP_SECONDS)
        for (x0, y0), (x, y) in pairwise(frame.past.positions)
    ] or [(0.0, 0.0)]


def logged_future(frame: DrivingFrame) -> tuple[Point, ...] | None:
    """Return the 20 future positions, or None if any is missing."""
    future = frame.future.positions[:FUTURE_STEPS]
    return future if len(future) == FUTURE_STEPS else None


def speeds(frame: DrivingFrame) -> Speeds:
    past = [math.hypot(*velocity) for velocity in past_velocities(frame)]
    v0, v1 = past[-1], past[-1 - _STEPS_PER_SECOND :][0]
    future = logged_future(frame)
    if future is None:
        return Speeds(v0, v1, None, None, None)
    steps = [math.dist(*pair) / STEP_SECONDS for pair in pairwise([(0.0, 0.0), *future])]
    moving = (step * STEP_SECONDS for step, speed in enumerate(steps, 1) if speed >= AT_REST)
    v_end = sum(steps[-_STEPS_PER_SECOND:]) / _STEPS_PER_SECOND
    return Speeds(v0, v1, v_end, max(steps), next(moving, math.inf))


def ego_state(frame: DrivingFrame) -> str:
    """Return the text of `<ego_state>`. A lateral label outside the vocabulary is `n/a`."""
    lateral = spelled(frame.lateral or "", EGO_LATERAL)
    return f"lon={_speed_state(frame)} | lat={lateral if lateral in EGO_LATERAL else 'n/a'}"


def motion_of(frame: DrivingFrame) -> Motion | None:
    """Return what the ego went on to do, or None without a future.

    `str` of the result is the text of `<motion>`.
    """
    v0, _, v_end, v_max, _ = speeds(frame)
    if v_end is None or v_max is None:
        return None
    lon: Longitudinal = "keep"
    if v_end < AT_REST:
        lon = "stop"
    elif (v0 < AT_REST and v_max >= UNDER_WAY) or v_end - v0 > _speed_change_threshold(v0):
        lon = "accelerate"
    elif v0 - v_end > _speed_change_threshold(v0):
        lon = "decelerate"
    return Motion(lon, _lateral(frame))


def motion_class(frame: DrivingFrame) -> MotionClass | None:
    """Return the class by which frames are sampled and stratified. None without a future."""
    v0, _, v_end, v_max, _ = speeds(frame)
    if v_end is None or v_max is None:
        return None
    rules: dict[MotionClass, bool] = {
        "stay": v0 < AT_REST and v_max < AT_REST,
        "start": v0 < AT_REST and v_max >= UNDER_WAY,
        "stop": v0 >= AT_REST > v_end,
        "decel": v_end < v0 - _speed_change_threshold(v0),
        "accel": v_end > v0 + _speed_change_threshold(v0),
        "keep": True,
    }
    return next(name for name, holds in rules.items() if holds)


def waypoints_of(frame: DrivingFrame) -> tuple[Point, ...] | None:
    """Return the logged positions at t = 1 ... 5 s, rounded as written. None without a future."""
    future = logged_future(frame)
    if future is None:
        return None
    return tuple((_rounded(x), _rounded(y)) for x, y in future[_STEPS_APART - 1 :: _STEPS_APART])


def format_positions(points: Iterable[Point]) -> str:
    """Format positions as a model reads and writes them.

    >>> format_positions([(5.64, -0.04), (10, 1)])
    '[5.6, 0.0], [10.0, 1.0]'
    """
    return ", ".join(f"[{_rounded(x):.1f}, {_rounded(y):.1f}]" for x, y in points)


def upsample(waypoints: Sequence[Point], frame: DrivingFrame) -> NDArray[np.float64]:
    """Interpolate waypoints to (20, 2) positions at t = 0.25 ... 5 s, without overshooting.

    The last half second of history makes the curve leave the origin at the ego's real speed.
    """
    from scipy.interpolate import PchipInterpolator

    past = frame.past.positions
    history = past[-3:-1] if len(past) >= 3 else ()
    seconds = [*(STEP_SECONDS * np.arange(-len(history), 0)), *range(WAYPOINTS + 1)]
    curve = PchipInterpolator(seconds, [*history, (0.0, 0.0), *waypoints])
    return np.asarray(curve(FUTURE_SECONDS), np.float64)


def _speed_change_threshold(v0: float) -> float:
    return max(1.0, 0.2 * v0)


def _speed_state(frame: DrivingFrame) -> str:
    v0, v1, *_ = speeds(frame)
    if v0 < AT_REST:
        newest_first = reversed(past_velocities(frame))
        still = len(list(takewhile(lambda v: math.hypot(*v) < AT_REST, newest_first)))
        return "stopped 4.0s+" if still >= PAST_STEPS else f"stopped {still * STEP_SECONDS:.1f}s"
    if abs(v0 - v1) > _CHANGE_IN_A_SECOND:
        return f"{'accelerating' if v0 > v1 else 'decelerating'} {v1:.1f}->{v0:.1f} m/s"
    return f"cruising {v0:.1f} m/s"


def _lateral(frame: DrivingFrame) -> Lateral:
    headings, lengths = _segments(frame.future.positions[:FUTURE_STEPS])
    if len(headings) < 2 or abs(theta := _wrapped(headings[-1] - headings[0])) < _TURN:
        return "straight"
    middles = np.cumsum(lengths) - np.array(lengths) / 2
    unwrapped = np.unwrap(headings)
    residuals = unwrapped - np.polyval(np.polyfit(middles, unwrapped, 1), middles)
    # This is a label, made from the future anyway, so it may use the smoothed intent.
    means_to_turn = (frame.intent_corrected or frame.intent) in ("GO_LEFT", "GO_RIGHT")
    if np.abs(residuals).max() < _UNEVENNESS and not means_to_turn:
        return "straight"
    return "left_turn" if theta > 0 else "right_turn"


def _segments(future: tuple[Point, ...]) -> tuple[list[float], list[float]]:
    """Return the path's headings and lengths, without jitter at rest and up to any reversal."""
    headings: list[float] = []
    lengths: list[float] = []
    kept = (0.0, 0.0)
    for point in future:
        if (length := math.dist(kept, point)) < _SHORTEST_SEGMENT_METRES:
            continue
        heading = math.atan2(point[1] - kept[1], point[0] - kept[0])
        if headings and abs(_wrapped(heading - headings[-1])) > _REVERSAL:
            break
        headings.append(heading)
        lengths.append(length)
        kept = point
    return headings, lengths


def _wrapped(radians: float) -> float:
    return math.remainder(radians, math.tau)


def _rounded(metres: float) -> float:
    # Adding zero turns -0.0 into 0.0.
    return round(metres, 1) + 0.0
