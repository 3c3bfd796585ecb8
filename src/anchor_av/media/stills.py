"""Frames as JPEG files: what a worker makes of a video, in the form in which it is kept."""

import struct
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Self

from anchor_av.core.errors import MediaError
from anchor_av.media.frames import Frame, decode_frames
from anchor_av.media.index import Index, load_index
from anchor_av.media.pictures import encode_jpeg, read_still
from anchor_av.media.source import require_file

if TYPE_CHECKING:
    from anchor_av.core.geometry import Size

# Seconds, width and height.
_HEADER = struct.Struct("<dII")


@dataclass(frozen=True)
class Still:
    """A frame, and when it really appears."""

    seconds: float
    size: "Size"
    jpeg: bytes = field(repr=False)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        seconds, width, height = _HEADER.unpack_from(data)
        return cls(seconds, (width, height), data[_HEADER.size :])


def index_bytes(path: Path) -> bytes:
    """Empty for an image, whose one frame is number 0."""
    require_file(path)
    return b"" if read_still(path) is not None else load_index(path).to_bytes()


def still_bytes(
    path: Path, index: Index | None, wanted: Mapping[int, Collection[int]]
) -> dict[tuple[int, int], bytes | MediaError]:
    """As `decode_frames`, in the form that `Still.from_bytes` reads."""
    if index is not None:
        return decode_frames(path, index, wanted, _packed)
    pictures = {side: read_still(path, side) for side in wanted[0]}
    gone = MediaError(f"{path} is no longer an image. Run the command again.")
    return {
        (0, side): gone if pixels is None else _packed(Frame(0.0, pixels))
        for side, pixels in pictures.items()
    }


def _packed(frame: Frame) -> bytes:
    height, width = frame.pixels.shape[:2]
    return _HEADER.pack(frame.seconds, width, height) + encode_jpeg(frame.pixels)
