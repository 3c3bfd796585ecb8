"""From a decoded frame to the picture that a viewer sees."""

import struct
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain, dropwhile
from typing import TYPE_CHECKING, Self

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from anchor_av.media.hdr import HDR_TRANSFERS, tone_map
from anchor_av.media.pictures import Pixels, fit
from anchor_av.media.source import Source

if TYPE_CHECKING:
    from anchor_av.core.geometry import Size


@dataclass(frozen=True)
class Display:
    """How a track is shown: widened by `pixel_aspect`, then transposed, then flipped."""

    pixel_aspect: Fraction
    transpose: bool
    flip_x: bool
    flip_y: bool

    @classmethod
    def of(cls, track: av.VideoStream, first: av.VideoFrame) -> Self:
        # The matrix takes (x, y) to (a x + c y, b x + d y). Its angle alone would hide a mirror.
        a, b, c, d = 1, 0, 0, 1
        if (matrix := first.side_data.get("DISPLAYMATRIX")) is not None:
            a, b, _, c, d = struct.unpack_from("=5i", bytes(matrix))
        transpose = abs(b) > abs(a)
        across, down = (c, b) if transpose else (a, d)
        return cls(track.sample_aspect_ratio or Fraction(1), transpose, across < 0, down < 0)

    def size(self, frame: av.VideoFrame) -> "Size":
        width = max(1, round(frame.width * self.pixel_aspect))
        return (frame.height, width) if self.transpose else (width, frame.height)

    def pixels(self, frame: av.VideoFrame, max_side: int, scaler: VideoReformatter) -> Pixels:
        """The frame as it is displayed, with no side longer than `max_side`."""
        width, height = fit(self.size(frame), max_side)
        if self.transpose:
            width, height = height, width
        # Bicubic keeps small print sharper. At full size, the default matches a plain decode.
        method = None if (width, height) == (frame.width, frame.height) else "BICUBIC"
        pixels = to_rgb(frame, (width, height), method, scaler)
        if self.transpose:
            pixels = pixels.swapaxes(0, 1)
        pixels = pixels[:: -1 if self.flip_y else 1, :: -1 if self.flip_x else 1]
        return np.array(pixels, dtype=np.uint8, order="C")


def to_rgb(
    frame: av.VideoFrame, size: "Size", method: str | None, scaler: VideoReformatter
) -> Pixels:
    """Shrink and convert in one step, by the frame's own matrix and range. HDR is tone-mapped."""
    is_hdr = frame.color_trc in HDR_TRANSFERS
    form = "rgb48le" if is_hdr else "rgb24"
    rgb = scaler.reformat(frame, *size, form, interpolation=method, threads=1).to_ndarray()
    if is_hdr:
        return tone_map(np.asarray(rgb, np.uint16), frame.color_primaries, frame.color_trc)
    return np.asarray(rgb, np.uint8)


def first_frame(source: Source, track: av.VideoStream) -> av.VideoFrame:
    """Decode as little as gives one frame of a newly opened file, or raise `MediaError`."""
    source.require_decoder(track)
    # A recording may begin between key frames, with packets that cannot be decoded.
    packets = dropwhile(lambda packet: not packet.is_keyframe, source.packets(track))
    for packet in chain(packets, [None]):
        with suppress(av.FFmpegError):
            if frames := track.decode(packet):
                return frames[0]
    raise source.undecodable(track)
