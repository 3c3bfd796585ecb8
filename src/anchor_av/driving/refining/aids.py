"""What the studio offers a person who labels an element: words, suggestions and masks."""

import math
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from anchor_av.annotating.assistant import Assistant
from anchor_av.driving import vocabulary
from anchor_av.driving.data.folders import read_sample
from anchor_av.driving.data.masks import box_of, from_pixels
from anchor_av.driving.data.panorama import Picture
from anchor_av.driving.records import MAX_ELEMENTS, Xywh
from anchor_av.driving.refining.packing import pack
from anchor_av.driving.refining.sheets import Outline, Pick
from anchor_av.driving.tools.lights import light_colour
from anchor_av.driving.tools.location import DIRECTIONS, direction
from anchor_av.formats.files.text import unusable

# These attributes are free text. The scorer puts each phrase here in a class of its own.
_LANES = (
    "in the same lane", "in the adjacent lane", "in the oncoming lane", "on the cross street",
    "at the roadside",
)  # fmt: skip
_BEHAVIOURS = (
    *vocabulary.COMMON_BEHAVIOURS, "accelerating", "decelerating", "turn left", "turn right",
    "lane change", "backing",
)  # fmt: skip
_CONTENTS = (
    *vocabulary.MAIN_CONTENTS, "yield", "speed limit", "no turn", "keep left", "keep right",
    "lane guiding",
)  # fmt: skip


def words() -> dict[str, Any]:
    return {
        "most": MAX_ELEMENTS,
        "categories": {
            category: (*types, vocabulary.OTHER_TYPE)
            for category, types in vocabulary.CATEGORIES.items()
        },
        "attributes": {name: vocabulary.attributes_of(name) for name in vocabulary.TYPES},
        "context": vocabulary.CONTEXT,
        "events": vocabulary.EVENTS,
        "phrases": {
            "location": [f"{side} {lane}" for side in DIRECTIONS for lane in _LANES],
            "intention": _BEHAVIOURS,
            "state": _BEHAVIOURS,
            "content": _CONTENTS,
            "plan": [
                f"{lateral} and {speed}"
                for lateral in vocabulary.LATERAL_ACTIONS
                for speed in vocabulary.LONGITUDINAL_ACTIONS
            ],
        },
    }


def suggestions(picture: Path, pick: Pick) -> dict[str, str | None]:
    """What the tools would say of an element, by attribute."""
    size = read_sample(picture.parent).size
    found: dict[str, str | None] = {"location": direction(pick.box, size)}
    if vocabulary.fine_type(pick.type) == "Traffic light":
        # A damaged mask is already shown as a problem.
        with suppress(ValueError):
            element = pick.element(size)
            found["content"] = light_colour(_pixels(picture), element)
    return found


def outline(assistant: Assistant, picture: Path, box: Xywh) -> Outline | None:
    """The mask of what was clicked, with its box; or of what a box holds, with that box."""
    pixels = _pixels(picture)
    height, width = pixels.shape[:2]
    x, y, across, down = box
    # The model squeezes any picture into a square, in which a distant light would be lost.
    span = min(width, max(height, math.ceil(2 * across)))
    left = min(max(0, round(x + across / 2 - span / 2)), width - span)
    found = _segmented(assistant, pixels, box, left, span)
    if across or down:
        columns, rows = np.arange(width) + 0.5, np.arange(height)[:, None] + 0.5
        found &= (x <= columns) & (columns <= x + across) & (y <= rows) & (rows <= y + down)
    elif any(found[:, edge].any() for edge in (left, left + span - 1) if 0 < edge < width - 1):
        found = _segmented(assistant, pixels, box, 0, width)
    if (mask := from_pixels(found)) is None:
        return None
    return Outline(box=box if across or down else box_of(mask), runs=pack(mask))


def _segmented(
    assistant: Assistant, pixels: Picture, box: Xywh, left: int, span: int
) -> NDArray[np.bool_]:
    """In the columns from `left` on. The mask is of the whole panorama."""
    height = len(pixels)
    x, y, across, down = box
    corners = ((x - left) / span, y / height, (x + across - left) / span, (y + down) / height)
    click = ((x + 0.5 - left) / span, (y + 0.5) / height)
    found = np.zeros(pixels.shape[:2], bool)
    window = np.s_[:, left : left + span]
    found[window] = assistant.segment(pixels[window], corners if across or down else click)
    return found


def _pixels(picture: Path) -> Picture:
    try:
        with Image.open(picture, formats=["PNG", "JPEG", "WEBP"]) as opened:
            return np.asarray(opened.convert("RGB"))
    except (OSError, ValueError, SyntaxError) as error:
        raise unusable(picture, "cannot be read as a picture. Import the frame again.") from error
