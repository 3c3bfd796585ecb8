"""The rows that a model's trajectories are read against."""

import numpy as np

from anchor_av.driving.metrics.arrays import Floats
from anchor_av.driving.metrics.frames import FrameScore, measure_trajectory
from anchor_av.driving.motion import logged_future, past_velocities
from anchor_av.driving.records import FUTURE_STEPS, Frame
from anchor_av.driving.waypoints import FUTURE_SECONDS, upsample, waypoints_of

REFERENCES = {
    "logged": "Logged future",
    "ceiling": "Format's ceiling",
    "constant_velocity": "Constant velocity",
    "static": "Static",
}


def reference_trajectories(frame: Frame) -> dict[str, Floats]:
    """Each is (20, 2). A frame without a future has neither `logged` nor `ceiling`."""
    found = {}
    if waypoints := waypoints_of(frame):
        found["logged"] = np.array(logged_future(frame), float)
        found["ceiling"] = upsample(waypoints, frame)
    found["constant_velocity"] = np.outer(FUTURE_SECONDS, past_velocities(frame)[-1])
    found["static"] = np.zeros((FUTURE_STEPS, 2))
    return found


def reference_scores(frame: Frame) -> dict[str, FrameScore]:
    rows = reference_trajectories(frame)
    return {name: measure_trajectory(frame, positions) for name, positions in rows.items()}
