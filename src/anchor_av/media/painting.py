"""Masks and outlines on a frame."""

import math

import numpy as np

from anchor_av.core.items import Xyxy
from anchor_av.core.views import Paint
from anchor_av.media.pictures import Pixels

GREY = 128
OUTLINE = (255, 0, 255)
_OUTLINE_SHARE = 1 / 170


def painted(pixels: Pixels, paint: Paint) -> Pixels:
    """A painted copy. Flat grey, because a blur would let colour and motion through."""
    result = pixels.copy()
    if paint.kept is not None:
        result[:] = GREY
        for box in paint.kept:
            result[box_slices(box, pixels.shape)] = pixels[box_slices(box, pixels.shape)]
    for box in paint.hidden:
        result[box_slices(box, pixels.shape)] = GREY
    width = max(2, round(max(pixels.shape[:2]) * _OUTLINE_SHARE))
    for box in paint.outlined:
        inside = result[box_slices(box, pixels.shape)]
        border = np.ones(inside.shape[:2], bool)
        border[width:-width, width:-width] = False
        inside[border] = OUTLINE
    return result


def box_slices(box: Xyxy, shape: tuple[int, ...]) -> tuple[slice, slice]:
    """The rows and columns that a box touches."""
    height, width = shape[:2]
    x1, y1, x2, y2 = (round(value, 6) for value in np.multiply(box, (width, height) * 2))
    return slice(math.floor(y1), math.ceil(y2)), slice(math.floor(x1), math.ceil(x2))
