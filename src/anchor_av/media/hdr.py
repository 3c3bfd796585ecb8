"""Tone mapping: PQ and HLG pictures as a standard screen would show them.

FFmpeg's own mapping takes seconds to set up for each size of picture, and dims ordinary white.
"""

import struct
from functools import cache

import numpy as np
from numpy.typing import NDArray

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
    """The primaries and the transfer that a PNG or AVIF file's first bytes name, if it is HDR."""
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
    """The light of each level of signal, with 1 for white. The formulas are ITU-R BT.2100's."""
    signal = np.linspace(0, 1, _LEVELS)
    if transfer == _PQ:
        power = signal ** (32 / 2523)
        ratio = (power - 107 / 128).clip(min=0) / (2413 / 128 - 2392 / 128 * power)
        return np.asarray(10_000 / _WHITE * ratio ** (8192 / 1305), np.float32)
    bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
    scene = np.where(signal <= 0.5, signal**2 / 3, bright)
    return np.asarray(scene * (_HLG_PEAK / _WHITE) ** (1 / 1.2), np.float32)
