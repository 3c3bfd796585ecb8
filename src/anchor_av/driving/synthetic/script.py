"""The script of a scene: the ego's drive, the road users, and the weather and time of day."""

import math
from dataclasses import dataclass, field, replace
from random import Random

import numpy as np
from numpy.typing import ArrayLike

from anchor_av.driving.data.panorama import Floats
from anchor_av.driving.motion import FUTURE_SECONDS
from anchor_av.driving.records import (
    FUTURE_STEPS,
    PAST_STEPS,
    STEP_SECONDS,
    Element,
    Intent,
    Rated,
    States,
)
from anchor_av.driving.synthetic.shapes import LANE, SETBACK, Colour, Mesh, Road
from anchor_av.driving.vocabulary import category_of

_PAST = STEP_SECONDS * np.arange(1 - PAST_STEPS, 1)
_TICK_SECONDS = 0.02
# By side: the radius, and how far into the cross street the new lane lies.
_TURNS = {1: (8.0, 1.5 * LANE), -1: (6.0, 0.5 * LANE)}

# Markings are painted first, then buildings, then all else from far to near.
MARKING, BACKDROP, STANDING = 0, 1, 2
# From the rear axle to the front bumper, and a margin.
NOSE = 4.8
_START_SPEED, _START_SECONDS = 8.0, 5.0

_HEADLIGHT_METRES = 42


@dataclass(frozen=True)
class Drive:
    """A drive of the ego. It decides at t = 0, and its motion until then hides the choice."""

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
        """Return x, y and heading in the world, whose frame is the ego's at t = 0."""
        (x, y), (ahead_x, ahead_y) = self._path(self._travelled(seconds) + np.array([0, 0.05]))
        return x, y, math.atan2(ahead_y - y, ahead_x - x)

    def past(self, now: float) -> States:
        before, at, after = (
            self._positions(now + _PAST - _TICK_SECONDS * i, now) for i in (2, 1, 0)
        )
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
        x, y = self._positions(now + FUTURE_SECONDS, now).T
        return States(pos_x=_rounded(x), pos_y=_rounded(y), pos_z=(0.0,) * FUTURE_STEPS)

    def rated(self, now: float) -> tuple[Rated, ...]:
        """Return three rated trajectories: this drive, a clumsier one, and a wrong one."""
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

    def _positions(self, seconds: Floats, now: float) -> Floats:
        """Return the ego's positions at these times, in its own frame at `now`."""
        x, y, heading = self.pose(now) if now > 0 else (float(self._travelled(now)), 0.0, 0.0)
        cos, sin = math.cos(heading), math.sin(heading)
        offsets = self._path(self._travelled(seconds)) - (x, y)
        return np.asarray(offsets @ np.array([[cos, -sin], [sin, cos]]))


@dataclass(frozen=True)
class RoadUser:
    mesh: Mesh
    along: float = 0.0
    left: float = 0.0
    # Along the road and to the left, in metres a second.
    velocity: tuple[float, float] = (0.0, 0.0)
    heading: float = 0.0
    scale: float = 1.0
    layer: int = STANDING
    # What is said of it, if the decision rests on it. Its box and mask come from the picture.
    label: Element | None = None


@dataclass
class Script:
    """A scene being written. Its road, past and stopping point are drawn before its situation."""

    rng: Random
    drive: Drive
    intent: Intent
    # Where the ego's nose would come to rest, were it to stop.
    stop_metres: float
    actors: list[RoadUser] = field(default_factory=list)
    events: list[str] = field(default_factory=list)
    lateral: str = "LANE_KEEPING"
    reason: str = ""
    cluster: str = "others"
    # Whether other traffic would change the right action if it came into the next lane.
    needs_next_lane: bool = False

    @property
    def road(self) -> Road:
        return self.drive.road

    @property
    def moving(self) -> bool:
        return self.drive.speed > 0

    def stop(self, cause: str, cluster: str) -> None:
        effect = "must stop short of it" if self.moving else "must keep waiting"
        self.decide(f"{cause}, so the ego {effect}.", cluster, target_speed=0.0)

    def go(self, cause: str, cluster: str) -> None:
        if self.moving:
            self.decide(f"{cause}, so the ego can hold its speed.", cluster)
        else:
            start = {"target_speed": _START_SPEED, "seconds": _START_SECONDS}
            self.decide(f"{cause}, so the ego can move off.", cluster, **start)

    def decide(self, reason: str, cluster: str, **changes: float) -> None:
        self.reason, self.cluster = reason, cluster
        self.drive = replace(self.drive, **changes)  # type: ignore[arg-type]


def label(kind: str, implication: str, **attributes: str) -> Element:
    """Make an element. Ranks follow the order in which elements join the script."""
    category = category_of(kind)
    fields = {"category": category, "type": kind, "box": (0, 0, 0, 0), "implication": implication}
    return Element.model_validate(fields | attributes)


@dataclass(frozen=True)
class Sky:
    """A weather and time of day, with the light that they give and their context labels."""

    weather: str
    daytime: str
    visibility: str
    zenith: Colour
    horizon: Colour
    brightness: float
    # At this distance, haze has taken 63% of a thing's colour.
    sight_metres: float
    clouds: int = 0
    cloud_colour: Colour = (250, 250, 252)

    @property
    def night(self) -> bool:
        return self.daytime == "Night"

    def lit_colours(self, paints: Floats, metres: Floats) -> Floats:
        """Return the colours of paints at these distances.

        Lamps shine through darkness and haze.
        """
        lit = paints[:, 3]
        light = self.brightness + self.night * 0.62 * np.exp(-((metres / _HEADLIGHT_METRES) ** 2))
        colours = paints[:, :3] * np.where(lit, 1, light)[:, None]
        clear = np.exp(-((metres / self.sight_metres) ** 1.5) * np.where(lit, 0.12, 1))[:, None]
        return np.asarray(np.clip(colours * clear + (1 - clear) * self.horizon, 0, 255))


_SKIES = {
    Sky("Sunny", "Day", "Clear", (52, 122, 220), (184, 214, 240), 1.08, 330): 28,
    Sky("Fair", "Day", "Clear", (126, 168, 216), (226, 226, 224), 1.0, 280, 6): 12,
    Sky(
        "Cloudy", "Day", "Clear", (146, 154, 168), (204, 208, 214), 0.9, 240, 12, (180, 185, 194)
    ): 18,
    Sky(
        "Rainy", "Day", "Reduced", (92, 102, 118), (150, 158, 168), 0.76, 120, 9, (108, 116, 130)
    ): 11,
    Sky("Fog", "Day", "Limited", (190, 194, 198), (204, 206, 208), 0.92, 62): 8,
    Sky("Fair", "Night", "Reduced", (6, 9, 26), (26, 32, 58), 0.28, 220): 14,
    Sky("Rainy", "Night", "Limited", (12, 14, 22), (34, 38, 50), 0.25, 120): 6,
    Sky("Fog", "Night", "Poor", (46, 48, 56), (66, 68, 74), 0.28, 62): 3,
}


def draw_sky(rng: Random) -> Sky:
    return rng.choices(list(_SKIES), list(_SKIES.values()))[0]


def _rounded(values: Floats) -> tuple[float, ...]:
    return tuple((values.round(3) + 0.0).tolist())
