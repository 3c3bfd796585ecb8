"""Points as a model writes them, and the size of the picture that it is sent."""

import math

from anchor_av.core.geometry import BoxConvention, Point, Size
from anchor_av.driving.records import PointUnits, Style

# A model is asked for points in the units in which it writes boxes.
UNITS: dict[BoxConvention, PointUnits] = {
    "xyxy-1000": "thousandths",
    "yxyx-1000": "thousandths-yx",
    "xyxy-1": "fractions",
    "xyxy-pixels": "pixels",
}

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
    if style.points != "pixels":
        return width, height
    scale = min(1.0, math.sqrt(_MOST_PIXELS / (width * height)))
    columns, rows = (max(2, int(side * scale) // _PATCH) for side in (width, height))
    return columns * _PATCH, rows * _PATCH


def grid_size(style: Style, size: Size) -> Size:
    """How many of a written point's units the picture is wide and high."""
    if style.points == "pixels":
        return sent_size(style, size)
    return (1, 1) if style.points == "fractions" else (1000, 1000)


def write_point(point: Point, style: Style, size: Size) -> str:
    """From pixels of the panorama.

    >>> write_point((1458, 1078.9), Style(), (2916, 1079))
    '500,999'
    """
    grid = sent_size(style, size) if style.points == "pixels" else (1000, 1000)
    x, y = (
        min(max(round(units * value / side), 0), units - 1)
        for value, units, side in zip(point, grid, size, strict=True)
    )
    if style.points == "fractions":
        return f"{x / 1000:.3f},{y / 1000:.3f}"
    return f"{y},{x}" if style.points == "thousandths-yx" else f"{x},{y}"


def read_point(written: Point, style: Style, size: Size) -> Point:
    """To pixels of the panorama. A point outside the picture stays outside."""
    across, down = grid_size(style, size)
    x, y = written[::-1] if style.points == "thousandths-yx" else written
    return x * size[0] / across, y * size[1] / down
