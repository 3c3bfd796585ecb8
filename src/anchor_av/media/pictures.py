"""Read, encode, tone-map and paint still pictures."""

import io
import math
import struct
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from anchor_av.core.errors import MediaError

if TYPE_CHECKING:
    # Not at run time: they bring in pydantic, which would slow the start of every worker.
    from anchor_av.core.geometry import Size
    from anchor_av.core.items import Xyxy
    from anchor_av.core.views import Paint

# Tone mapping: PQ and HLG pictures as a standard screen would show them. FFmpeg's own mapping takes
# seconds to set up for each size of picture, and dims ordinary white.

# Transfer functions and primaries have the numbers of ITU-T H.273, in FFmpeg and in image files.
_PQ, _HLG = 16, 18
HDR_TRANSFERS = (_PQ, _HLG)
_BT2020_TO_BT709 = (
    (1.6605, -0.5876, -0.0728),
    (-0.1246, 1.1329, -0.0083),
    (-0.0182, -0.1006, 1.1187),
)
_OTHERS_TO_BT709 = {
    1: ((1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0)),
    # Display P3.
    12: ((1.2249, -0.2249, 0.0), (-0.0421, 1.0421, 0.0), (-0.0196, -0.0786, 1.0983)),
}
_LUMINANCE = np.array([0.2627, 0.6780, 0.0593], np.float32)
# In cd/m², by ITU-R BT.2408: the white of paper and captions, and the screen that HLG assumes.
_WHITE, _HLG_PEAK = 203, 1000
# Light up to this share of white is kept as it is. All that is brighter shares what remains.
_KNEE = 0.7
_LEVELS = 2**16


def tone_map(signal: NDArray[np.uint16], primaries: int, transfer: int) -> NDArray[np.uint8]:
    """Convert 16-bit PQ or HLG RGB to 8-bit BT.709, by one curve whatever the picture holds."""
    light = _light_levels(transfer)[signal]
    if transfer == _HLG:
        # HLG holds the scene's light, which the screen raises to the power of 1.2.
        light *= (_weigh(light, _LUMINANCE) ** 0.2)[..., np.newaxis]
    matrix = np.array(_OTHERS_TO_BT709.get(primaries, _BT2020_TO_BT709), np.float32)
    planes = np.stack([_weigh(light, row) for row in matrix]).clip(min=0)
    # All three colours are dimmed alike, so that a highlight keeps its hue.
    peak = planes.max(axis=0).clip(min=_KNEE)
    excess = peak - _KNEE
    planes *= (_KNEE + (1 - _KNEE) * excess / (excess + 1 - _KNEE)) / peak
    return np.stack(list(np.rint(255 * planes ** (1 / 2.4)).astype(np.uint8)), axis=-1)


def hdr_tags(header: bytes) -> tuple[int, int] | None:
    """Return the primaries and the transfer that a PNG or AVIF file's first bytes name, if it is
    HDR.
    """
    # Pillow reports neither.
    for mark, layout in ((b"\0\0\0\x04cICP", ">BB"), (b"\0\0\0\x13colrnclx", ">HH")):
        if len(tags := header.partition(mark)[2]) >= 4:
            primaries, transfer = struct.unpack_from(layout, tags)
            return (primaries, transfer) if transfer in HDR_TRANSFERS else None
    return None


def _weigh(light: NDArray[np.float32], weights: NDArray[np.float32]) -> NDArray[np.float32]:
    # Not a matrix product, which would start a thread on every core in each worker.
    total: NDArray[np.float32] = light[..., 0] * weights[0]
    total += light[..., 1] * weights[1]
    total += light[..., 2] * weights[2]
    return total


@cache
def _light_levels(transfer: int) -> NDArray[np.float32]:
    """Return the light of each level of signal, with 1 for white.

    The formulas are ITU-R BT.2100's.
    """
    signal = np.linspace(0, 1, _LEVELS)
    if transfer == _PQ:
        power = signal ** (32 / 2523)
        ratio = (power - 107 / 128).clip(min=0) / (2413 / 128 - 2392 / 128 * power)
        return np.asarray(10_000 / _WHITE * ratio ** (8192 / 1305), np.float32)
    bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
    scene = np.where(signal <= 0.5, signal**2 / 3, bright)
    return np.asarray(scene * (_HLG_PEAK / _WHITE) ** (1 / 1.2), np.float32)


# RGB, of shape (height, width, 3).
Pixels = NDArray[np.uint8]

# Left to itself Pillow would also claim MPEG video, and hand PostScript to another program.
_FORMATS = ("JPEG", "PNG", "GIF", "WEBP", "BMP", "TIFF", "PPM", "AVIF")
# Further pictures in a JPEG or TIFF are previews or pages. In these formats they are a film.
_MAY_MOVE = ("PNG", "GIF", "WEBP", "AVIF")
_HEADER_BYTES = 2**16
_FAULTS = (OSError, ValueError, SyntaxError, EOFError, Image.DecompressionBombError)


def encode_jpeg(pixels: Pixels, quality: int = 90) -> bytes:
    """Return a JPEG file. The same pixels always give the same bytes."""
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "JPEG", quality=quality)
    return buffer.getvalue()


def decode_picture(data: bytes, max_side: int | None = None) -> Pixels:
    """Return the upright pixels of an image file's bytes.

    Raises `MediaError` if they are not one.
    """
    try:
        with Image.open(io.BytesIO(data), formats=_known_formats()) as image:
            if max_side:
                image.thumbnail((max_side, max_side))
            return np.array(_as_displayed(image))
    except _FAULTS as error:
        raise MediaError(f"These {len(data)} bytes are not a whole picture file.") from error


def read_still(path: Path, max_side: int | None = None) -> Pixels | None:
    """Return the upright pixels of an image file, or None for any other file,
    animations included.
    """
    try:
        with Image.open(path, formats=_known_formats()) as image:
            if image.format in _MAY_MOVE and getattr(image, "is_animated", False):
                return None
            picture = _as_displayed(image)
    except UnidentifiedImageError:
        return None
    except Image.DecompressionBombError as error:
        # Pillow warns at its setting, and refuses at twice that.
        limit = 2 * (Image.MAX_IMAGE_PIXELS or 0)
        raise MediaError(f"{path} is over the limit of {limit:,} pixels. Scale it down.") from error
    except _FAULTS as error:
        raise MediaError(f"{path} cannot be read as an image ({error}). Replace it.") from error
    if max_side is not None:
        picture = picture.resize(fit(picture.size, max_side), Image.Resampling.BICUBIC)
    if tags := still_hdr_tags(path):
        return tone_map(np.array(picture, np.uint16) * np.uint16(257), *tags)
    return np.array(picture)


def still_hdr_tags(path: Path) -> tuple[int, int] | None:
    """Return the primaries and the transfer of an HDR image file, or None for any other image."""
    with path.open("rb") as file:
        return hdr_tags(file.read(_HEADER_BYTES))


def fit(size: "Size", max_side: int) -> "Size":
    """Return `size` shrunk, if it has to be, so that neither side is longer than `max_side`."""
    scale = min(1.0, max_side / max(size))
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def _known_formats() -> list[str]:
    Image.init()
    return [name for name in _FORMATS if name in Image.OPEN]


def _as_displayed(image: Image.Image) -> Image.Image:
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I"):
        # Converting 16-bit grey would clip it to white rather than scale it.
        image = Image.fromarray((np.asarray(image) >> 8).clip(0, 255).astype(np.uint8))
    if image.has_transparency_data:
        # Dropping alpha would show whatever colour the transparent pixels happen to hold.
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


GREY = 128
OUTLINE = (255, 0, 255)
_OUTLINE_SHARE = 1 / 170


def painted(pixels: Pixels, paint: "Paint") -> Pixels:
    """Return a painted copy. Flat grey, because a blur would let colour and motion through."""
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


def box_slices(box: "Xyxy", shape: tuple[int, ...]) -> tuple[slice, slice]:
    """Return the rows and columns that a box touches."""
    height, width = shape[:2]
    x1, y1, x2, y2 = (round(value, 6) for value in np.multiply(box, (width, height) * 2))
    return slice(math.floor(y1), math.ceil(y2)), slice(math.floor(x1), math.ceil(x2))
