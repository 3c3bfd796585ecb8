"""Awkward files, written straight through PyAV so that they owe nothing to the code under test."""

from fractions import Fraction

import av
import numpy as np
import pytest

from support.clips import hdr_signal, numbered


@pytest.fixture
def make_media(tmp_path):
    """`make_media(name, video={...}, audio={...})` writes a file; see the two `_add` functions.

    A list for `audio` gives several sound tracks.
    """

    def make(name, *, video=None, audio=None, options=None):
        path = tmp_path / name
        with av.open(str(path), "w", container_options=options or {}) as output:
            tracks = [] if video is None else [_add_video(output, **video)]
            sounds = [audio] if isinstance(audio, dict) else audio or []
            tracks += [_add_audio(output, **sound) for sound in sounds]
            packets = [packet for track in tracks for packet in track]
            output.mux(sorted(packets, key=lambda packet: packet.dts * packet.time_base))
        return path

    return make


@pytest.fixture
def make_hdr(make_media):
    """`make_hdr(transfer, light)` writes a video of 16-pixel squares.

    `light` has a row and a column for each square, in BT.709 RGB with 1 for white.
    """

    def make(transfer, light, pix_fmt="yuv420p10le", name="hdr.mp4"):
        def prepare(stream):
            codec = stream.codec_context
            codec.colorspace, codec.color_primaries, codec.color_trc = 9, 9, transfer

        signal = hdr_signal(transfer, light).repeat(16, axis=0).repeat(16, axis=1)
        video = {
            "times": [Fraction(n, 25) for n in range(3)],
            "size": signal.shape[1::-1],
            "pix_fmt": pix_fmt,
            "options": {"crf": "10"},
            "prepare": prepare,
            "draw": lambda number, size: np.rint(65535 * signal).astype(np.uint16),
            "convert": {"dst_colorspace": "BT2020"},
        }
        return make_media(name, video=video)

    return make


@pytest.fixture
def damage():
    """`damage(path, kind, place)` overwrites a track's packet with rubbish, and gives its time."""

    def overwrite(path, kind, place):
        with av.open(str(path)) as container:
            packet = list(container.demux(**{kind: 0}))[place]
            seconds = float(packet.pts * packet.time_base)
        with path.open("r+b") as file:
            file.seek(packet.pos)
            file.write(b"\x7f" * packet.size)
        return seconds

    return overwrite


def _add_video(
    output,
    codec="libx264",
    times=tuple(Fraction(n, 25) for n in range(100)),
    size=(160, 96),
    pix_fmt="yuv420p",
    options=None,
    prepare=lambda stream: None,
    draw=numbered,
    convert=None,
):
    stream = output.add_stream(codec, 25, options={"g": "12", **(options or {})})
    stream.width, stream.height = size
    stream.pix_fmt = pix_fmt
    stream.codec_context.thread_count = 1
    tick = Fraction(1, 25) if all((25 * time).denominator == 1 for time in times) else None
    stream.codec_context.time_base = tick = tick or Fraction(1, 1000)
    prepare(stream)

    def packets():
        for number, time in enumerate(times):
            pixels = draw(number, size)
            form = "rgb48le" if pixels.dtype == np.uint16 else "rgb24"
            frame = av.VideoFrame.from_ndarray(pixels, form)
            frame = frame.reformat(format=pix_fmt, threads=1, **(convert or {}))
            frame.pts, frame.time_base = round(time / tick), tick
            yield from stream.encode(frame)
        yield from stream.encode(None)

    return packets()


def _add_audio(
    output, codec="aac", rate=48_000, layout="stereo", pieces=((0, 4),), signal=np.zeros_like
):
    """`signal(times)` is heard on every channel during each of `pieces`; between them is a gap.

    It may instead give a column for each channel.
    """
    stream = output.add_stream(codec, rate, layout=layout)

    def packets():
        for start, end in pieces:
            for first in range(round(start * rate), round(end * rate), 960):
                times = np.arange(first, min(first + 960, round(end * rate))) / rate
                columns = signal(times).reshape(len(times), -1)
                packed = (columns * np.ones(stream.layout.nb_channels)).astype(np.float32).ravel()
                frame = av.AudioFrame.from_ndarray(packed[np.newaxis], "flt", layout)
                frame.sample_rate, frame.pts, frame.time_base = rate, first, Fraction(1, rate)
                yield from stream.encode(frame)
        yield from stream.encode(None)

    return packets()
