"""Waymo's Rater Feedback Score (Xu et al., WOD-E2E, arXiv:2510.26125).

Arguments may be lists or arrays, ragged or not.
"""

from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from anchor_av.core.errors import AnchorError
from anchor_av.driving.records import BEST_SCORE, FUTURE_STEPS

Floats = NDArray[np.float64]
Numbers = NDArray[np.intp]
# Lists, tuples or arrays, nested as deep as the argument needs.
Nested = Sequence[Any] | NDArray[Any]

MAX_RATERS = 3
_PLACEHOLDER = -1.0
_FLOOR = 4.0
_DECAY = 0.1
# At 3 s and 5 s: the step, and the trust region's half-widths in metres at full speed.
_STEPS = np.array([11, 19])
_LATERAL = np.array([1.0, 1.8])
_LONGITUDINAL = np.array([4.0, 7.2])
# The region shrinks to half between these speeds.
_SLOW, _FAST = 1.4, 11.0


class ArrayError(AnchorError, ValueError):
    """An argument has the wrong shape, or a value that cannot be scored."""


def _finite_array(values: Nested, name: str) -> Floats:
    """Convert to a regular array of finite numbers, or raise `ArrayError`."""
    try:
        array = _as_array(values)
    except (TypeError, ValueError, OverflowError):
        raise ArrayError(f"`{name}` must hold only numbers, in rows of equal length.") from None
    if not np.isfinite(array).all():
        place = np.argwhere(~np.isfinite(np.atleast_1d(array)))[0].tolist()
        raise ArrayError(f"`{name}` holds NaN or infinity at {place}. Replace or drop it.")
    return array


def _row_lengths(rows: Nested, name: str, shape: str) -> Numbers:
    try:
        return np.fromiter(map(len, rows), np.intp, len(rows))
    except TypeError:
        raise ArrayError(f"`{name}` must be {shape}.") from None


def _flatten(rows: Nested) -> Nested:
    """Remove one level of nesting."""
    if isinstance(rows, np.ndarray) and rows.ndim > 1:
        return rows.reshape(len(rows) * rows.shape[1], *rows.shape[2:])
    return list(chain.from_iterable(rows))


def _flatten_points(trajectories: Nested, name: str) -> Floats:
    """Return the points of trajectories of any lengths, one after another, as rows of x and y."""
    try:
        if isinstance(trajectories, list) and isinstance(trajectories[0], np.ndarray):
            points = np.concatenate([one for one in trajectories if len(one)], dtype=float)
        else:
            points = _as_array(_flatten(trajectories))
    except (TypeError, ValueError, OverflowError):
        points = np.empty(0)
    if points.ndim != 2 or points.shape[1] != 2:
        raise ArrayError(f"Each trajectory in `{name}` must be a list of [x, y] points.")
    return points


class _Raters(NamedTuple):
    """The valid rated trajectories of all frames, in order. Points are (raters, 2 times, 2)."""

    frames: Numbers
    scores: Floats
    points: Floats
    directions: Floats


def rater_feedback_score(
    prediction: Nested,
    rater_trajectories: Nested,
    rater_scores: Nested,
    initial_speed: float,
    *,
    probabilities: Nested | None = None,
) -> float:
    """Return one frame's score, from 0 to 10.

    `prediction` is 20 `[x, y]` points in metres at t = 0.25 ... 5 s, or several such proposals
    with their `probabilities`, which are not renormalised. Rated trajectories may have any length;
    those scored -1 are dropped and the first three of the rest count. `initial_speed` is in m/s.
    Raises an `AnchorError` that is also a `ValueError` for a wrong shape, NaN or no valid rater.

    >>> rated = [[1.5 * step, 0.0] for step in range(1, 21)]
    >>> beside = [[x, 0.5 if x <= 18 else 2.025] for x, _ in rated]
    >>> round(rater_feedback_score(beside, [rated], [8], initial_speed=6.2), 6)
    5.264911
    """
    proposals = _finite_array(prediction, "prediction")
    if proposals.ndim not in (2, 3) or proposals.shape[-2:] != (FUTURE_STEPS, 2):
        raise ArrayError(
            f"`prediction` has shape {proposals.shape}. It must be (20, 2), for t = 0.25 ... 5 s, "
            "or (proposals, 20, 2)."
        )
    scores = rater_feedback_scores(
        proposals[np.newaxis],
        [rater_trajectories],
        [rater_scores],
        [initial_speed],
        probabilities=None if probabilities is None else [probabilities],
    )
    return float(scores[0])


def rater_feedback_scores(
    predictions: Nested,
    rater_trajectories: Nested,
    rater_scores: Nested,
    initial_speeds: Nested,
    *,
    probabilities: Nested | None = None,
) -> Floats:
    """Compute `rater_feedback_score` for many frames. Each argument has one entry a frame.

    Frames may differ in their number of raters, and rated trajectories in length. `predictions`
    is (frames, 20, 2), or (frames, proposals, 20, 2) with `probabilities` of (frames, proposals).
    """
    speeds = _finite_array(initial_speeds, "initial_speeds")
    proposals = _finite_array(predictions, "predictions")
    if speeds.shape == (0,) and not proposals.size:
        return speeds
    proposals, weights = _weighted(proposals, probabilities)
    if speeds.shape != (len(proposals),) or (speeds < 0).any():
        raise ArrayError(
            f"The initial speed must be one number of 0 m/s or more for each of the "
            f"{len(proposals)} frames. Give the norm of the velocity."
        )
    raters = _raters(rater_trajectories, rater_scores, len(proposals))
    return np.asarray((_proposal_scores(proposals, raters, speeds) * weights).sum(axis=1))


def trust_regions(rated: Nested, initial_speed: float) -> Floats:
    """Return the corners of a rated trajectory's regions at 3 s and 5 s, of shape (2, 4, 2)."""
    rater = _raters([[rated]], [[BEST_SCORE]], 1)
    ahead, scale = rater.directions[0], _speed_scale(np.array(initial_speed))
    along = ahead * _LONGITUDINAL[:, np.newaxis] * scale
    across = ahead[:, ::-1] * (-1, 1) * _LATERAL[:, np.newaxis] * scale
    corners = np.stack([along + across, along - across, -along - across, across - along], axis=1)
    return np.asarray(rater.points[0][:, np.newaxis] + corners)


def _as_array(values: Nested) -> Floats:
    """Convert like `np.asarray`, but several times faster over millions of short lists."""
    shape: list[int] = []
    rows: Any = [values]
    while isinstance(rows[0], list | tuple) and rows[0]:
        if set(map(len, rows)) != {len(rows[0])}:
            raise ValueError("The rows differ in length.")
        shape.append(len(rows[0]))
        if isinstance(rows[0][0], float | int):
            flat = np.fromiter(chain.from_iterable(rows), float, len(rows) * shape[-1])
            return flat.reshape(shape)
        rows = rows[0] if len(rows) == 1 else list(chain.from_iterable(rows))
    return np.asarray(values, float)


def _speed_scale(speeds: Floats) -> Floats:
    return np.clip(0.5 + 0.5 * (speeds - _SLOW) / (_FAST - _SLOW), 0.5, 1.0)


def _proposal_scores(proposals: Floats, raters: _Raters, speeds: Floats) -> Floats:
    # Axes from here on: rater, proposal, time.
    errors = proposals[:, :, _STEPS][raters.frames] - raters.points[:, np.newaxis]
    dx, dy = np.moveaxis(errors, -1, 0)
    ux, uy = np.moveaxis(raters.directions[:, np.newaxis], -1, 0)
    scale = _speed_scale(speeds)
    along, across = abs(dx * ux + dy * uy) / _LONGITUDINAL, abs(dy * ux - dx * uy) / _LATERAL
    distances = np.maximum(along, across) / scale[raters.frames, np.newaxis, np.newaxis]
    pairs = raters.scores[:, np.newaxis, np.newaxis] * _DECAY ** np.maximum(distances - 1, 0)
    firsts = np.searchsorted(raters.frames, np.arange(len(proposals)))
    # The best rater is chosen at each time, but only one rater can make a prediction inside.
    scores = np.maximum.reduceat(pairs, firsts).mean(axis=-1)
    inside = np.logical_or.reduceat((distances <= 1).all(axis=-1), firsts)
    return np.asarray(np.where(inside, scores, np.maximum(scores, _FLOOR)))


def _weighted(proposals: Floats, probabilities: Nested | None) -> tuple[Floats, Floats]:
    if proposals.ndim not in (3, 4) or proposals.shape[-2:] != (FUTURE_STEPS, 2):
        raise ArrayError(
            f"`predictions` has shape {proposals.shape}. It must be (frames, 20, 2), for "
            "t = 0.25 ... 5 s, or (frames, proposals, 20, 2)."
        )
    if proposals.ndim == 3:
        proposals = proposals[:, np.newaxis]
    frames, count = proposals.shape[:2]
    weights = np.ones((frames, 1))
    if probabilities is not None:
        weights = _finite_array(probabilities, "probabilities")
    if not count or weights.shape != (frames, count) or (weights < 0).any():
        raise ArrayError(
            f"Give `probabilities=` one number of 0 or more for each of the {count} proposals."
        )
    return proposals, weights


def _raters(trajectories: Nested, scores: Nested, frame_count: int) -> _Raters:
    counts = _row_lengths(trajectories, "rater_trajectories", "a list of trajectories a frame")
    scored = _row_lengths(scores, "rater_scores", "a list of scores a frame")
    if not len(counts) == len(scored) == frame_count:
        raise ArrayError(
            f"There are predictions for {frame_count} frames, rated trajectories for "
            f"{len(counts)} and scores for {len(scored)}. Give all three for every frame."
        )
    if len(odd := np.flatnonzero(counts != scored)):
        raise ArrayError(
            f"Frame {odd[0]} has {counts[odd[0]]} rated trajectories and {scored[odd[0]]} scores. "
            "Give one score for each."
        )
    frames = np.repeat(np.arange(frame_count), counts)
    values = _finite_array(_flatten(scores), "rater_scores")
    kept = _valid(values, frames, frame_count)
    flat = _flatten(trajectories)
    sizes = _row_lengths(flat, "rater_trajectories", "lists of [x, y] points")
    _refuse(frames[kept][sizes[kept] == 0], "a rated trajectory with no points. Score it -1")
    points, ends = _flatten_points(flat, "rater_trajectories"), np.cumsum(sizes)
    not_finite = np.searchsorted(ends, np.flatnonzero(~np.isfinite(points)) // 2, side="right")
    _refuse(
        frames[not_finite[kept[not_finite]]], "NaN or infinity in a rated trajectory. Cut it short"
    )
    starts = (ends - sizes)[kept, np.newaxis]
    # Padding repeats the last point, and so keeps the last direction.
    rows = starts + np.minimum(_STEPS, sizes[kept, np.newaxis] - 1)
    directions = _directions(points, np.repeat(starts, len(_STEPS)), rows.ravel())
    return _Raters(frames[kept], values[kept], points[rows], directions.reshape(*rows.shape, 2))


def _valid(scores: Floats, frames: Numbers, frame_count: int) -> NDArray[np.bool_]:
    """Mark the raters that count: the first three of each frame that are not placeholders."""
    if scores.ndim != 1:
        raise ArrayError("`rater_scores` must hold one number for each rated trajectory.")
    valid = scores != _PLACEHOLDER
    outside = valid & ((scores < 0) | (scores > BEST_SCORE))
    _refuse(frames[outside], "a score outside 0 to 10. Use -1 for a trajectory that is not rated")
    counts = np.bincount(frames[valid], minlength=frame_count)
    _refuse(np.flatnonzero(counts == 0), "no rated trajectory, and so no score. Leave it out")
    places = np.cumsum(valid) - (np.cumsum(counts) - counts)[frames]
    return np.asarray(valid & (places <= MAX_RATERS))


def _directions(points: Floats, starts: Numbers, rows: Numbers) -> Floats:
    """Return, for each row, the unit vector of the latest step that moved, or straight ahead."""
    directions = np.tile([1.0, 0.0], (len(rows), 1))
    waiting = np.arange(len(rows))
    while len(waiting):
        is_first = rows == starts[waiting]
        steps = points[rows] - np.where(is_first[:, np.newaxis], 0.0, points[rows - 1])
        metres = np.hypot(steps[:, 0], steps[:, 1])
        moved = metres > 0
        directions[waiting[moved]] = steps[moved] / metres[moved, np.newaxis]
        earlier = ~moved & ~is_first
        waiting, rows = waiting[earlier], rows[earlier] - 1
    return directions


def _refuse(frames: Numbers, fault: str) -> None:
    if len(frames):
        raise ArrayError(f"Frame {frames[0]} has {fault}.")
