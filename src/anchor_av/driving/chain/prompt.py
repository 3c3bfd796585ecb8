"""The one place where a driving prompt is made, for training and prediction alike.

Of the frame, only the past positions and the logged intent are read.
"""

from functools import cache
from typing import Literal

import numpy as np
from PIL import Image

from anchor_av.core.errors import MediaError, SetupError
from anchor_av.core.geometry import Size
from anchor_av.core.requests import Picture, Request
from anchor_av.driving import vocabulary
from anchor_av.driving.chain.points import grid_size, sent_size, write_point
from anchor_av.driving.records import MAX_ELEMENTS, Sample, Sighting, Style
from anchor_av.driving.waypoints import written
from anchor_av.media.pictures import encode_jpeg, read_still
from anchor_av.running.prompts import Prompts

TEMPLATE = "drive"
Ask = Literal["drive", "perceive"]


def build_request(
    sample: Sample, style: Style, prompts: Prompts | None = None, ask: Ask = "drive"
) -> Request:
    """The instructions, the panorama, then the ego's past, its intent and the task."""
    if ask == "perceive" and style.chain == "trajectory":
        raise SetupError("A `trajectory` chain has nothing to perceive. Leave out Stage I.")
    return _request(sample, style, prompts, ask, None)


def attribute_request(
    sample: Sample, style: Style, sighting: Sighting, prompts: Prompts | None = None
) -> Request:
    """Asks for the `<obj>` block of one element, given only its type and point."""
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
    blocks = (prompts or _built_in()).render_blocks(
        TEMPLATE,
        ask=ask,
        chain=style.chain,
        brief=style.instructions == "brief",
        points=style.points,
        grid=grid_size(style, sample.size),
        past=written(sample.frame.past.positions),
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
def _built_in() -> Prompts:
    return Prompts()
