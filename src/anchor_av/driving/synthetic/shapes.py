"""The basic shapes and the road, as meshes of flat quadrilaterals.

Units are metres: x away from the ego, y left, z up.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from anchor_av.core.geometry import Point
from anchor_av.driving.data.panorama import Floats

Colour = tuple[int, int, int]
Range = tuple[float, float]

BLACK: Colour = (24, 25, 28)
WHITE: Colour = (238, 238, 232)
GREY: Colour = (112, 116, 122)

LANE = 3.6
PAVEMENT = 2.6
# From a junction's stop line to the near edge of the cross street.
SETBACK = 4.6

_ASPHALT: Colour = (82, 84, 90)
_CONCRETE: Colour = (168, 165, 158)
_YELLOW: Colour = (226, 190, 70)
_BEND_STARTS, _BEND_ENDS = 4.0, 75.0
# Short pieces near by, so that haze and headlights fade smoothly.
_JOINTS = np.array([-12, 0, *range(4, 40, 3), *range(40, 76, 6), 80, 95, 115, 150, 220, 600.0])


@dataclass(frozen=True)
class Mesh:
    """A list of faces, painted in order. Each is seen only where its corners run anticlockwise."""

    # (faces, 4, 3)
    corners: Floats
    # (faces, 4): red, green, blue, and 1 if the face gives its own light.
    paints: Floats

    def placed(self, x: float, y: float, heading: float = 0.0, scale: float = 1.0) -> "Mesh":
        cos, sin = scale * math.cos(heading), scale * math.sin(heading)
        turn = np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, scale]])
        return Mesh(self.corners @ turn + (x, y, 0), self.paints)


def join(*meshes: Mesh) -> Mesh:
    return Mesh(
        np.concatenate([mesh.corners for mesh in meshes]),
        np.concatenate([mesh.paints for mesh in meshes]),
    )


def faces(corners: Floats | Sequence[object], colour: Colour, lit: bool = False) -> Mesh:
    array = np.array(corners, dtype=float).reshape(-1, 4, 3)
    return Mesh(array, np.full((len(array), 4), (*colour, lit), dtype=float))


def shade(colour: Colour, factor: float) -> Colour:
    red, green, blue = (min(255, round(part * factor)) for part in colour)
    return red, green, blue


def card(points: Sequence[Point], colour: Colour, x: float = 0.0, lit: bool = False) -> Mesh:
    """Return aconvex shape that faces the ego, from an even number of (y, z) corners."""
    edges = zip(points, (*points[1:], points[0]), strict=True)
    if sum(a[0] * b[1] - a[1] * b[0] for a, b in edges) > 0:
        points = points[::-1]
    fan = [(points[0], *points[i : i + 3]) for i in range(1, len(points) - 2, 2)]
    return faces([[(x, y, z) for y, z in quad] for quad in fan], colour, lit)


def panel(y: Range, z: Range, colour: Colour, x: float = 0.0, lit: bool = False) -> Mesh:
    return card([(y[0], z[0]), (y[1], z[0]), (y[1], z[1]), (y[0], z[1])], colour, x, lit)


def disc(
    centre: Point,
    radius: float | Range,
    colour: Colour,
    x: float = 0.0,
    lit: bool = False,
    sides: int = 10,
) -> Mesh:
    wide, high = radius if isinstance(radius, tuple) else (radius, radius)
    angles = [(index + 0.5) * math.tau / sides for index in range(sides)]
    points = [(centre[0] + wide * math.cos(a), centre[1] + high * math.sin(a)) for a in angles]
    return card(points, colour, x, lit)


def limb(start: Point, end: Point, width: float, colour: Colour) -> Mesh:
    half = width / 2
    ends = [(start[0] - half, start[1]), (start[0] + half, start[1])]
    return card([*ends, (end[0] + half, end[1]), (end[0] - half, end[1])], colour)


def flanks(shape: Mesh, half_width: float) -> Mesh:
    """Return acard, whose y now runs along x, on both sides of something."""
    return join(
        shape.placed(0, half_width, -math.pi / 2),
        Mesh(shape.placed(0, -half_width, -math.pi / 2).corners[:, ::-1], shape.paints),
    )


def patch(x: Range, y: Range, colour: Colour, z: float = 0.0) -> Mesh:
    return faces([(x[0], y[0], z), (x[1], y[0], z), (x[1], y[1], z), (x[0], y[1], z)], colour)


def box(x: Range, half_width: float, z: Range, colour: Colour, taper: Range = (0, 0)) -> Mesh:
    """Return ablock about the x axis, whose top is drawn in by `taper` along x and along y."""
    along, across = taper
    top = (x[0] + along, x[1] - along), half_width - across, z[1]
    low, high = (
        [(ends[0], -half, up), (ends[1], -half, up), (ends[1], half, up), (ends[0], half, up)]
        for ends, half, up in ((x, half_width, z[0]), top)
    )
    walls = [[low[i], low[(i + 1) % 4], high[(i + 1) % 4], high[i]] for i in range(4)]
    light = np.array([0.8, 0.95, 0.7, 0.95, 1.12])[:, None]
    paints = np.hstack([np.minimum(light * colour, 255), np.zeros((5, 1))])
    return Mesh(np.array([*walls, high], dtype=float), paints)


@dataclass(frozen=True)
class Road:
    """A road. A place on it is metres `along` it and `left` of the middle of the ego's lane."""

    # The lanes in the ego's direction, and which of them it is in, from the right.
    lanes: int = 1
    lane: int = 0
    # Per metre, to the left. The bend begins ahead, so the ego's past does not show it.
    curvature: float = 0.0
    # Where the stop line of a junction is, if there is one.
    line: float | None = None
    # Whether there is a strip to park on, on the right.
    parking: bool = False

    @property
    def right_edge(self) -> float:
        return -LANE * (self.lane + 0.5)

    @property
    def middle(self) -> float:
        return self.right_edge + LANE * self.lanes

    @property
    def kerbs(self) -> Range:
        return self.right_edge - (2.5 if self.parking else 0.4), self.middle + LANE + 0.4

    def heading(self, along: ArrayLike) -> Floats:
        bent = np.minimum(np.maximum(along, _BEND_STARTS), _BEND_ENDS) - _BEND_STARTS
        return np.asarray(self.curvature * bent)

    def place(self, along: ArrayLike, left: ArrayLike) -> tuple[Floats, Floats]:
        x, y = np.asarray(along, dtype=float), np.asarray(left, dtype=float)
        if not self.curvature:
            return x, y
        angle = self.heading(x)
        cos, sin, radius = np.cos(angle), np.sin(angle), 1 / self.curvature
        straight = x - _BEND_STARTS - angle * radius
        return (
            _BEND_STARTS + (radius - y) * sin + straight * cos,
            radius - (radius - y) * cos + straight * sin,
        )

    def strips(self, starts: ArrayLike, ends: ArrayLike, left: Range, colour: Colour) -> Mesh:
        along = np.stack([starts, ends, ends, starts], axis=-1)
        x, y = self.place(along, np.broadcast_to((left[0], left[0], left[1], left[1]), along.shape))
        return faces(np.stack([x, y, np.zeros_like(x)], axis=-1), colour)

    def surface(self) -> Mesh:
        right, left = self.kerbs
        pieces = _JOINTS[:-1], _JOINTS[1:]
        parts = [self.strips(*pieces, (right - PAVEMENT, left + PAVEMENT), _CONCRETE)]
        marked, dashes = _JOINTS[_JOINTS < 160], np.arange(-6.0, 90, 7)
        stretches = [marked]
        if self.line is not None:
            near, far = self.line + SETBACK, self.line + SETBACK + 2 * LANE
            parts.append(self.strips(near - 2, far + 2, (-90, 90), _CONCRETE))
            parts.append(self.strips(near, far, (-90, 90), _ASPHALT))
            stretches = [
                np.linspace(-12, self.line, 5),
                np.append(far + 1, marked[marked > far + 1]),
            ]
            dashes = dashes[(dashes + 3 < self.line) | (dashes > far)]
        parts.append(self.strips(*pieces, (right, left), _ASPHALT))
        lines = ((self.right_edge, WHITE), (self.middle + LANE, WHITE), (self.middle, _YELLOW))
        for joints in stretches:
            for at, colour in lines:
                half = 0.13 if colour == _YELLOW else 0.07
                parts.append(self.strips(joints[:-1], joints[1:], (at - half, at + half), colour))
        for lane in range(1, self.lanes):
            at = self.right_edge + lane * LANE
            parts.append(self.strips(dashes, dashes + 3, (at - 0.09, at + 0.09), WHITE))
        return join(*parts)

    def crosswalk(self, start: float) -> Mesh:
        bars = np.arange(self.right_edge + 0.2, self.kerbs[1] - 0.8, 1.2)
        return join(*(self.strips(start, start + 2.8, (y, y + 0.75), WHITE) for y in bars))

    def stop_line(self, start: float) -> Mesh:
        return self.strips(start - 0.9, start, (self.right_edge, self.middle), WHITE)
