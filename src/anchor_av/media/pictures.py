"""Still pictures: reading image files, and to and from JPEG."""

import io
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from anchor_av.core.errors import MediaError
from anchor_av.media.hdr import hdr_tags, tone_map

if TYPE_CHECKING:
    # Not at run time: it brings in pydantic, which would slow the start of every worker.
    from anchor_av.core.geometry import Size

# RGB, of shape (height, width, 3).
Pixels = NDArray[np.uint8]

# Left to itself Pillow would also claim MPEG video, and hand PostScript to another program.
_FORMATS = ("JPEG", "PNG", "GIF", "WEBP", "BMP", "TIFF", "PPM", "AVIF")
# Further pictures in a JPEG or TIFF are previews or pages. In these formats they are a film.
_MAY_MOVE = ("PNG", "GIF", "WEBP", "AVIF")
_HEADER_BYTES = 2**16
_FAULTS = (OSError, ValueError, SyntaxError, EOFError, Image.DecompressionBombError)


def encode_jpeg(pixels: Pixels, quality: int = 90) -> bytes:
    """A JPEG file. The same pixels always give the same bytes."""
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "JPEG", quality=quality)
    return buffer.getvalue()


def decode_picture(data: bytes) -> Pixels:
    """The upright pixels of an image file's bytes. Raises `MediaError` if they are not one."""
    try:
        with Image.open(io.BytesIO(data), formats=_known_formats()) as image:
            return np.array(_as_displayed(image))
    except _FAULTS as error:
        raise MediaError(f"These {len(data)} bytes are not a whole picture file.") from error


def read_still(path: Path, max_side: int | None = None) -> Pixels | None:
    """The upright pixels of an image file, or None for any other file, animations included."""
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
    """The primaries and the transfer of an HDR image file, or None for any other image."""
    with path.open("rb") as file:
        return hdr_tags(file.read(_HEADER_BYTES))


def fit(size: "Size", max_side: int) -> "Size":
    """`size` shrunk, if it has to be, so that neither side is longer than `max_side`."""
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
