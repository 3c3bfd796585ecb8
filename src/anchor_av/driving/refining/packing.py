"""A mask as a short text, since every save of a document sends all of it.

The text is the run lengths, each less the one two before it, as little-endian 32-bit integers,
compressed by zlib and written in base64. A browser can undo each step by itself.
"""

import zlib
from base64 import b64decode, b64encode

import numpy as np

from anchor_av.core.geometry import Size
from anchor_av.driving.records import Mask

_INTEGER = np.dtype("<i4")


def pack(mask: Mask) -> str:
    counts = np.array(mask.counts, _INTEGER)
    # Neighbouring columns are much alike, which leaves small numbers that repeat.
    counts[2:] -= counts[:-2].copy()
    return b64encode(zlib.compress(counts.tobytes())).decode()


def unpack(text: str, size: Size) -> Mask:
    """Raises `ValueError` unless it is a mask of this size."""
    pixels = size[0] * size[1]
    try:
        raw = zlib.decompressobj().decompress(b64decode(text), (pixels + 1) * _INTEGER.itemsize)
    except zlib.error as error:
        raise ValueError(str(error)) from error
    counts = np.frombuffer(raw, _INTEGER).astype(np.int64)
    counts[::2], counts[1::2] = counts[::2].cumsum(), counts[1::2].cumsum()
    if counts.sum() != pixels or counts.min() < 0 or not counts[1::2].any():
        raise ValueError("The runs do not fill the picture.")
    return Mask(size=size, counts=tuple(counts.tolist()))
