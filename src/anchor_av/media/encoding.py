"""Writing pictures and sound as a video file."""

import sys
from collections.abc import Iterable
from fractions import Fraction
from itertools import chain
from pathlib import Path

import av
import numpy as np
from av.container import OutputContainer
from av.video.reformatter import ColorPrimaries, ColorRange, ColorTrc

from anchor_av.core.errors import MediaError
from anchor_av.media.pictures import Pixels
from anchor_av.media.sound import SAMPLE_RATE, Samples

# FFmpeg's number for the BT.709 colour matrix.
_BT709 = 1
_SOUND_BITS_PER_SECOND = 64_000


def write_video(
    path: Path,
    pictures: Iterable[Pixels],
    *,
    fps: int | Fraction,
    sound: Samples | Iterable[Samples] | None = None,
) -> None:
    """Write an MP4 file of H.264 and AAC. Without `sound` it has no sound track.

    Pictures are taken one at a time, and so is sound that is given in pieces, so memory does not
    grow with the length. A side of odd length is stretched by a pixel. The same input gives the
    same bytes. Raises `MediaError` if the file cannot be written.
    """
    remaining = iter(pictures)
    if (first := next(remaining, None)) is None:
        raise ValueError(f"There are no pictures to write to {path}.")
    options = {"fflags": "+bitexact", "movflags": "+faststart"}
    try:
        with av.open(f"file:{path.absolute()}", "w", "mp4", container_options=options) as output:
            video = add_video(output, first, fps, {"crf": "18", "preset": "veryfast"})
            track = None if sound is None else _SoundTrack(output, sound)
            for number, pixels in enumerate(chain([first], remaining)):
                frame = to_frame(pixels, video)
                frame.pts, frame.time_base = number, 1 / Fraction(fps)
                output.mux(video.encode(frame))
                if track is not None:
                    track.write_until((number + 1) * SAMPLE_RATE // fps)
            output.mux(video.encode(None))
            if track is not None:
                track.finish()
    except av.FFmpegError as error:
        raise MediaError(
            f"{path} cannot be written ({error.strerror}). "
            "Check that its folder exists and has room."
        ) from error


def add_video(
    output: OutputContainer, first: Pixels, fps: int | Fraction, options: dict[str, str]
) -> av.VideoStream:
    """Return an H.264 track for pictures like `first`, which `to_frame` prepares."""
    # With AVX-512, x264's default rate control reads uninitialised memory, and no two runs agree.
    options = options | {"x264-params": "cpu-independent=1"}
    video = output.add_stream("libx264", fps, options=options)
    # Every browser and service takes half-resolution colour, but it only fits even sizes.
    video.height, video.width = (side + side % 2 for side in first.shape[:2])
    video.pix_fmt = "yuv420p"
    codec = video.codec_context
    codec.colorspace, codec.color_range = _BT709, ColorRange.MPEG
    codec.color_primaries, codec.color_trc = ColorPrimaries.BT709, ColorTrc.BT709
    # The encoder's output depends on its number of threads.
    codec.thread_count = 1
    return video


def to_frame(pixels: Pixels, video: av.VideoStream) -> av.VideoFrame:
    return av.VideoFrame.from_ndarray(pixels, "rgb24").reformat(
        video.width,
        video.height,
        video.pix_fmt,
        dst_colorspace="ITU709",
        dst_color_range=ColorRange.MPEG,
        threads=1,
    )


class _SoundTrack:
    """Writes samples in step with the pictures, so that a player finds them side by side."""

    def __init__(self, output: OutputContainer, sound: Samples | Iterable[Samples]) -> None:
        self._output = output
        self._pieces = iter([sound] if isinstance(sound, np.ndarray) else sound)
        self._waiting: Samples = np.zeros(0, np.float32)
        self._written = 0
        self._stream = output.add_stream("aac", SAMPLE_RATE, layout="mono")
        self._stream.bit_rate = _SOUND_BITS_PER_SECOND

    def write_until(self, count: int) -> None:
        while (wanted := count - self._written) > 0:
            if len(self._waiting):
                self._write(self._waiting[:wanted])
                self._waiting = self._waiting[wanted:]
            elif (piece := next(self._pieces, None)) is not None:
                self._waiting = piece
            else:
                return

    def finish(self) -> None:
        self.write_until(sys.maxsize)
        self._output.mux(self._stream.encode(None))

    def _write(self, samples: Samples) -> None:
        piece = np.ascontiguousarray(samples, np.float32)
        frame = av.AudioFrame.from_ndarray(piece[np.newaxis], "fltp", "mono")
        frame.sample_rate = SAMPLE_RATE
        frame.pts, frame.time_base = self._written, Fraction(1, SAMPLE_RATE)
        self._output.mux(self._stream.encode(frame))
        self._written += len(piece)
