"""What a tool looks at: the panorama, with boxes drawn on it, or a part of it."""

import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from anchor_av.core.errors import MediaError
from anchor_av.core.geometry import Size
from anchor_av.core.requests import Picture
from anchor_av.driving.records import Xywh
from anchor_av.driving.tools.frames import Sheet
from anchor_av.media.pictures import encode_jpeg, fit, read_still
from anchor_av.models.base import Model

Edges = tuple[int, int, int, int]

_PANORAMA_SIDE, _CROP_SIDE = 1536, 448
_CROP_MARGIN = 0.15
# No light, sign or road marking has it.
_MAGENTA = (255, 0, 255)


def pixels_of(sheet: Sheet) -> NDArray[np.uint8]:
    pixels = read_still(sheet.picture)
    if pixels is None or pixels.shape[1::-1] != sheet.size:
        raise MediaError(f"The panorama cannot be used: {sheet.picture}. Import the frame again.")
    return pixels


def edges(box: Xywh, size: Size, margin: float = 0.0) -> Edges:
    """Left, top, right and bottom in whole pixels, `margin` pixels wider, within the picture."""
    x, y, width, height = box
    left, top = (math.floor(start - margin) for start in (x, y))
    right, bottom = (math.ceil(end + margin) for end in (x + width, y + height))
    return (
        min(max(left, 0), size[0]),
        min(max(top, 0), size[1]),
        min(max(right, 0), size[0]),
        min(max(bottom, 0), size[1]),
    )


def panorama(sheet: Sheet, model: Model, boxes: Mapping[int, Xywh] | None = None) -> Picture:
    """Each of `boxes` is drawn around its element, with its number."""
    size = fit(sheet.size, min(_PANORAMA_SIDE, model.config.max_image_side or _PANORAMA_SIDE))
    picture = Image.fromarray(pixels_of(sheet)).resize(size, Image.Resampling.BICUBIC)
    pen, scale = ImageDraw.Draw(picture), size[0] / sheet.size[0]
    line, font = max(1, size[0] // 500), ImageFont.load_default(max(12, size[0] // 64))
    for number, (x, y, width, height) in (boxes or {}).items():
        scaled = (x * scale, y * scale, width * scale, height * scale)
        left, top, right, bottom = edges(scaled, size, line)
        pen.rectangle((left, top, right, bottom), outline=_MAGENTA, width=line)
        at, anchor = ((left, top), "ld") if top > size[1] / 8 else ((left, bottom), "la")
        pen.text(at, str(number), _MAGENTA, font, anchor, stroke_width=line, stroke_fill="white")
    return Picture(encode_jpeg(np.asarray(picture)), 0.0)


def crop(sheet: Sheet, model: Model, box: Xywh) -> Picture:
    """The box and a margin, from the panorama at its own size."""
    left, top, right, bottom = edges(box, sheet.size, _CROP_MARGIN * max(box[2:]))
    if left == right or top == bottom:
        raise MediaError("The box lies outside the panorama. Move it.")
    part = Image.fromarray(pixels_of(sheet)[top:bottom, left:right])
    scale = min(_CROP_SIDE, model.config.max_image_side or _CROP_SIDE) / max(part.size)
    size = max(1, round(part.width * scale)), max(1, round(part.height * scale))
    return Picture(encode_jpeg(np.asarray(part.resize(size, Image.Resampling.BICUBIC))), 0.0)
