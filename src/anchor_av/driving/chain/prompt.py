"""Build the driving prompt, for training and prediction alike, and convert a model's points.

Of the frame, only the past positions and the logged intent are read.
"""

import math
from functools import cache
from typing import Literal

import numpy as np
from PIL import Image

from anchor_av.core.errors import MediaError, SetupError
from anchor_av.core.geometry import BoxConvention, Point, Size
from anchor_av.core.requests import Picture, Request
from anchor_av.driving import vocabulary
from anchor_av.driving.motion import format_positions
from anchor_av.driving.records import MAX_ELEMENTS, PointUnits, Sample, Sighting, Style
from anchor_av.media.pictures import encode_jpeg, read_still
from anchor_av.running.prompts import Prompts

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
_MAX_PIXELS = 12_845_056

TEMPLATE = "drive"
Ask = Literal["drive", "perceive"]


def sent_size(style: Style, size: Size) -> Size:
    """Return the size at which a panorama of `size` is sent.

    >>> sent_size(Style(points="pixels"), (2916, 1079))
    (2912, 1064)
    """
    width, height = style.picture_size or size
    if style.points != "pixels":
        return width, height
    scale = min(1.0, math.sqrt(_MAX_PIXELS / (width * height)))
    columns, rows = (max(2, int(side * scale) // _PATCH) for side in (width, height))
    return columns * _PATCH, rows * _PATCH


def grid_size(style: Style, size: Size) -> Size:
    """Return the picture's width and height in the units in which points are written."""
    if style.points == "pixels":
        return sent_size(style, size)
    return (1, 1) if style.points == "fractions" else (1000, 1000)


def write_point(point: Point, style: Style, size: Size) -> str:
    """Format a point, given in pixels of the panorama, as the model writes it.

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
    """Convert a model's point to pixels of the panorama. One outside the picture stays outside."""
    across, down = grid_size(style, size)
    x, y = written[::-1] if style.points == "thousandths-yx" else written
    return x * size[0] / across, y * size[1] / down


def build_request(
    sample: Sample, style: Style, prompts: Prompts | None = None, ask: Ask = "drive"
) -> Request:
    """Build a request: the instructions, the panorama, the ego's past, its intent and the task."""
    if ask == "perceive" and style.chain == "trajectory":
        raise SetupError("A `trajectory` chain has nothing to perceive. Leave out Stage I.")
    return _request(sample, style, prompts, ask, None)


def attribute_request(
    sample: Sample, style: Style, sighting: Sighting, prompts: Prompts | None = None
) -> Request:
    """Build a request for the `<obj>` block of one element, given only its type and point."""
    if sighting.point is None:
        raise ValueError("An attribute question needs a sighting with a point.")
    asked = {
        "type": vocabulary.fine_type(sighting.type),
        "point": write_point(sighting.point, style, sample.size),
    }
    return _request(sample, style, prompts, "attribute", asked)


def _request(
    sample: Sample, style: Style, prompts: Prompts | None, ask: str, asked: dict[str, str] | None
) -> Request:
    blocks = (prompts or _default_prompts()).render_blocks(
        TEMPLATE,
        ask=ask,
        chain=style.chain,
        brief=style.instructions == "brief",
        points=style.points,
        grid=grid_size(style, sample.size),
        past=format_positions(sample.frame.past.positions),
        intent=sample.frame.intent,
        element=asked,
        most_elements=MAX_ELEMENTS,
        categories=vocabulary.CATEGORIES,
        context=vocabulary.CONTEXT,
        events=vocabulary.EVENTS,
        ego_lateral=vocabulary.EGO_LATERAL,
        lateral_actions=vocabulary.LATERAL_ACTIONS,
        longitudinal_actions=vocabulary.LONGITUDINAL_ACTIONS,
    )
    opening = (blocks["instructions"],) if blocks["instructions"] else ()
    picture = _picture(sample, sent_size(style, sample.size))
    return Request((*opening, picture, blocks["question"]), shared=len(opening))


def _picture(sample: Sample, size: Size) -> Picture:
    pixels = read_still(sample.picture)
    if pixels is None:
        raise MediaError(f"{sample.picture} is not a picture. Import the frame again.")
    resized = Image.fromarray(pixels).resize(size, Image.Resampling.BICUBIC)
    return Picture(encode_jpeg(np.asarray(resized)), 0.0)


@cache
def _default_prompts() -> Prompts:
    return Prompts()
