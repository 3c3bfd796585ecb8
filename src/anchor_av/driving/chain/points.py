"""Points as a model writes them, and the size of the picture that it is sent."""

import math

from anchor_av.core.geometry import Point, Size
from anchor_av.driving.records import Style

# Qwen2.5-VL resizes a picture unless its sides are multiples of 28 and its area lies between
# 56 x 56 and this, as its checkpoints set them. Its pixels would then not be the ones we sent.
_PATCH = 28
_MOST_PIXELS = 12_845_056


def sent_size(style: Style, size: Size) -> Size:
    """The size at which a panorama of `size` is sent.

    >>> sent_size(Style(points="pixels"), (2916, 1079))
    (2912, 1064)
    """
    width, height = style.picture_size or size
    if style.points == "thousandths":
        return width, height
    scale = min(1.0, math.sqrt(_MOST_PIXELS / (width * height)))
    columns, rows = (max(2, int(side * scale) // _PATCH) for side in (width, height))
    return columns * _PATCH, rows * _PATCH


def grid_size(style: Style, size: Size) -> Size:
    """How many of a written point's units the picture is wide and high."""
    return (1000, 1000) if style.points == "thousandths" else sent_size(style, size)


def write_point(point: Point, style: Style, size: Size) -> str:
    """From pixels of the panorama.

    >>> write_point((1458, 1078.9), Style(), (2916, 1079))
    '500,999'
    """
    return ",".join(
        str(min(max(round(units * value / side), 0), units - 1))
        for value, units, side in zip(point, grid_size(style, size), size, strict=True)
    )


def read_point(written: Point, style: Style, size: Size) -> Point:
    """To pixels of the panorama. A point outside the picture stays outside."""
    across, down = grid_size(style, size)
    return written[0] * size[0] / across, written[1] * size[1] / down
