"""How good a trajectory is, and whether the rest of the chain fits the ego's motion."""

import math
from collections.abc import Iterator

import numpy as np

from anchor_av.driving.metrics.arrays import Floats
from anchor_av.driving.metrics.rfs import MOST_RATERS, rater_feedback_score
from anchor_av.driving.metrics.table import Count
from anchor_av.driving.motion import ego_state, logged_future, motion_class, motion_of, speeds
from anchor_av.driving.records import FUTURE_STEPS, Chain, Frame, Rated, States
from anchor_av.driving.vocabulary import cue, words

_PACE = cue("stopped|accelerating|decelerating|cruising")


def trajectory_counts(frame: Frame, positions: Floats | None) -> Iterator[Count]:
    """`positions` is (20, 2). A missing trajectory is counted, and scored as standing still."""
    yield "missing_trajectory", positions is None, 1
    driven = np.zeros((FUTURE_STEPS, 2)) if positions is None else positions
    if future := logged_future(frame):
        errors = np.linalg.norm(driven - future, axis=1)
        yield "ade_1s", errors[:4].mean(), 1
        yield "ade_3s", errors[:12].mean(), 1
        yield "ade_5s", errors.mean(), 1
        yield "fde", errors[-1], 1
        yield "closeness", math.exp(-errors.mean() / 2), 1
    if motion_class(frame) == "start":
        yield "start_accuracy", motion_class(_driving(frame, driven)) == "start", 1
    if rated := counted_raters(frame):
        yield from _rated_counts(frame, driven, rated)


def counted_raters(frame: Frame) -> list[Rated]:
    return [one for one in frame.rated if one.points and one.score >= 0][:MOST_RATERS]


def coherence_counts(frame: Frame, chain: Chain, positions: Floats | None) -> Iterator[Count]:
    yield "missing_text", not (chain.reason and chain.plan), 1
    yield "ego_state_accuracy", _pace(chain.ego_state) == _pace(ego_state(frame)), 1
    implied = None if positions is None else motion_of(_driving(frame, positions))
    agrees = implied is not None and _motion_words(chain.motion) == _motion_words(str(implied))
    yield "motion_agreement", agrees, 1


def _rated_counts(frame: Frame, driven: Floats, rated: list[Rated]) -> Iterator[Count]:
    best = np.array(max(rated, key=lambda one: one.score).points)
    padded = best[np.minimum(np.arange(FUTURE_STEPS), len(best) - 1)]
    errors = np.linalg.norm(driven - padded, axis=1)
    yield "top_rated_ade_3s", errors[:12].mean(), 1
    yield "top_rated_ade_5s", errors.mean(), 1
    points, scores = [one.points for one in rated], [one.score for one in rated]
    score = rater_feedback_score(driven, points, scores, speeds(frame).v0)
    yield "rfs_frame", score, 1
    if frame.cluster:
        yield f"rfs_cluster:{frame.cluster}", score, 1


def _driving(frame: Frame, positions: Floats) -> Frame:
    """The frame, had the ego driven these positions."""
    xs, ys = positions.T.tolist()
    return frame.model_copy(update={"future": States(pos_x=xs, pos_y=ys)})


def _pace(state: str | None) -> str | None:
    found = _PACE.search(words(state or ""))
    return found[0] if found else None


def _motion_words(motion: str | None) -> set[str]:
    return set(words(motion or "").split()) - {"lon", "lat"}
