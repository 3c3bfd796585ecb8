"""Small frames whose right answers can be worked out by hand."""

from itertools import accumulate
from pathlib import Path

import numpy as np

from anchor_av.driving.data.masks import from_pixels
from anchor_av.driving.records import PANORAMA, Annotation, DrivingFrame, Element, Sample, States


def states(points):
    return States(pos_x=[x for x, _ in points], pos_y=[y for _, y in points])


def straight(speeds):
    """The positions of 20 steps at these speeds."""
    return [(x, 0.0) for x in accumulate(speed / 4 for speed in speeds)]


def frame(v0=8.0, future=None, past_speeds=None, scene="s", number=1, **fields):
    """At a steady speed straight ahead, unless told otherwise."""
    past = States(
        pos_x=[v0 * step / 4 for step in range(-15, 1)],
        pos_y=[0] * 16,
        vel_x=past_speeds or [v0] * 16,
        vel_y=[0] * 16,
    )
    ahead = states(straight([v0] * 20) if future is None else future)
    return DrivingFrame(scene_id=scene, frame_id=str(number), past=past, future=ahead, **fields)


def car(x=100, y=100, side=20, **fields):
    return Element(**{"category": "vehicle", "type": "Car", "box": (x, y, side, side), **fields})


def light(content, x=100, **fields):
    return car(x, category="traffic control", type="Traffic light", content=content, **fields)


def ring():
    """On a picture of 60 x 40: the edge of the square from (10, 5) to (30, 25)."""
    pixels = np.zeros((40, 60), bool)
    pixels[5:26, 10:31] = True
    pixels[6:25, 11:30] = False
    return pixels, car(10, 5, 21, mask=from_pixels(pixels))


def sample(*elements, of=None, size=PANORAMA, **labels):
    return Sample(of or frame(), Annotation(elements=elements, **labels), Path("unread.png"), size)
