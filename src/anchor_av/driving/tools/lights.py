"""The state of a traffic light, by the colour of its pixels."""

import math
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from anchor_av.driving.elements import mask_pixels
from anchor_av.driving.records import Element

Colour = Literal["red", "green", "yellow"]

# From and to, in degrees. Signal green is bluish, and the sky begins at about 200.
_HUES: dict[Colour, tuple[int, int]] = {"red": (330, 20), "yellow": (20, 70), "green": (90, 190)}
# What a lit lamp has at least, from 0 to 1.
_SATURATION, _VALUE = 0.4, 0.55
# The winning colour needs this many pixels, this share of the element, and this of what is lit.
_FEWEST_PIXELS, _LEAST_SHARE, _MAJORITY = 3, 0.01, 0.75


def light_colour(pixels: NDArray[np.uint8], element: Element) -> Colour | None:
    """The colour that is lit in its mask, or else in its box. None if none is, or several are.

    `pixels` is the whole panorama, in RGB.
    """
    own = _own_pixels(pixels, element)
    if not len(own):
        return None
    hue, saturation, value = np.asarray(Image.fromarray(own[None]).convert("HSV"))[0].T / 255
    lit = 360 * hue[(saturation >= _SATURATION) & (value >= _VALUE)]
    counts = {
        colour: int(((lit - start) % 360 < (end - start) % 360).sum())
        for colour, (start, end) in _HUES.items()
    }
    best = max(counts, key=counts.__getitem__)
    needed = max(_FEWEST_PIXELS, _LEAST_SHARE * len(own), _MAJORITY * sum(counts.values()))
    return best if counts[best] >= needed else None


def _own_pixels(pixels: NDArray[np.uint8], element: Element) -> NDArray[np.uint8]:
    if element.mask:
        columns, rows = mask_pixels(element).T
        return np.asarray(pixels[rows, columns])
    x, y, width, height = element.box
    left, top = max(0, math.floor(x)), max(0, math.floor(y))
    right, bottom = max(0, math.ceil(x + width)), max(0, math.ceil(y + height))
    return pixels[top:bottom, left:right].reshape(-1, 3)
