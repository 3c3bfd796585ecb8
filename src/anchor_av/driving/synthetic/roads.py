"""The road. A place on it is `along` it and `left` of the middle of the ego's lane, in metres."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from anchor_av.driving.data.panorama import Floats
from anchor_av.driving.synthetic.shapes import WHITE, Colour, Mesh, Range, faces, join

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
class Road:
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
