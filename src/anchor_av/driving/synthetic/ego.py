"""How the ego moves. It decides at t = 0, and until then its motion says nothing of the choice."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from anchor_av.driving.data.panorama import Floats
from anchor_av.driving.records import FUTURE_STEPS, PAST_STEPS, STEP_SECONDS, Rated, States
from anchor_av.driving.synthetic.roads import LANE, SETBACK, Road

_PAST = STEP_SECONDS * np.arange(1 - PAST_STEPS, 1)
_FUTURE = STEP_SECONDS * np.arange(1, FUTURE_STEPS + 1)
_TICK_SECONDS = 0.02
# By side: the radius, and how far into the cross street the new lane lies.
_TURNS = {1: (8.0, 1.5 * LANE), -1: (6.0, 0.5 * LANE)}


@dataclass(frozen=True)
class Drive:
    road: Road
    speed: float
    # The acceleration before t = 0.
    drift: float
    # For how long it has been at rest, if it is.
    rested_seconds: float
    # It changes evenly to the target speed in this time.
    target_speed: float
    seconds: float = 3.0
    # It moves this far to the left, over this distance.
    shift: float = 0.0
    shift_metres: float = 15.0
    # 1 to turn left at the junction, -1 to turn right.
    turn: int = 0

    def pose(self, seconds: float) -> tuple[float, float, float]:
        """x, y and heading in the world, whose frame is the ego's at t = 0."""
        (x, y), (ahead_x, ahead_y) = self._path(self._travelled(seconds) + np.array([0, 0.05]))
        return x, y, math.atan2(ahead_y - y, ahead_x - x)

    def past(self, now: float) -> States:
        before, at, after = (self._seen(now + _PAST - _TICK_SECONDS * i, now) for i in (2, 1, 0))
        # Differences look back only, so that the choice at t = 0 leaves no trace in them.
        velocity, acceleration = (
            (after - at) / _TICK_SECONDS,
            (after - 2 * at + before) / _TICK_SECONDS**2,
        )
        series = {"pos": after, "vel": velocity, "accel": acceleration}
        return States(
            **{
                f"{name}_{axis}": _rounded(values[:, i])
                for name, values in series.items()
                for i, axis in enumerate("xy")
            }
        )

    def future(self, now: float) -> States:
        x, y = self._seen(now + _FUTURE, now).T
        return States(pos_x=_rounded(x), pos_y=_rounded(y), pos_z=(0.0,) * FUTURE_STEPS)

    def rated(self, now: float) -> tuple[Rated, ...]:
        """This drive, a clumsier one, and the one that misreads the scene."""
        if self.target_speed:
            clumsy = replace(self, target_speed=0.6 * self.target_speed)
        elif self.speed:
            clumsy = replace(self, seconds=0.6 * self.seconds)
        else:
            clumsy = replace(self, target_speed=0.4)
        if self.shift or self.target_speed < 0.6 * self.speed or not self.target_speed:
            wrong = replace(self, shift=0.0, target_speed=self.speed or 7.0)
        else:
            wrong = replace(self, target_speed=0.0)
        scored = ((self, 10.0), (clumsy, 7.0), (wrong, 2.0))
        return tuple(Rated(points=drive.future(now).positions, score=s) for drive, s in scored)

    def _travelled(self, seconds: ArrayLike) -> Floats:
        before, after = np.minimum(seconds, 0), np.maximum(seconds, 0)
        if self.speed:
            behind = self.speed * before + self.drift * before**2 / 2
        else:
            behind = -0.8 * np.minimum(before + self.rested_seconds, 0) ** 2
        changing = np.minimum(after, self.seconds)
        rate = (self.target_speed - self.speed) / self.seconds
        ahead = self.speed * changing + rate * changing**2 / 2
        return np.asarray(behind + ahead + self.target_speed * (after - changing))

    def _path(self, metres: Floats) -> Floats:
        if self.turn and self.road.line is not None:
            radius, depth = _TURNS[self.turn]
            start = self.road.line + SETBACK + depth - radius
            angle = np.clip((metres - start) / radius, 0, math.pi / 2)
            beyond = np.maximum(metres - start - radius * math.pi / 2, 0)
            x = np.minimum(metres, start) + radius * np.sin(angle)
            return np.stack([x, self.turn * (radius * (1 - np.cos(angle)) + beyond)], axis=-1)
        done = np.clip(metres / self.shift_metres, 0, 1)
        return np.stack(self.road.place(metres, self.shift * done**2 * (3 - 2 * done)), axis=-1)

    def _seen(self, seconds: Floats, now: float) -> Floats:
        """Its positions at these times, in its own frame at `now`."""
        x, y, heading = self.pose(now) if now > 0 else (float(self._travelled(now)), 0.0, 0.0)
        cos, sin = math.cos(heading), math.sin(heading)
        offsets = self._path(self._travelled(seconds)) - (x, y)
        return np.asarray(offsets @ np.array([[cos, -sin], [sin, cos]]))


def _rounded(values: Floats) -> tuple[float, ...]:
    return tuple((values.round(3) + 0.0).tolist())
