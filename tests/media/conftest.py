"""Awkward files, written straight through PyAV so that they owe nothing to the code under test."""

from fractions import Fraction

import av
import numpy as np
import pytest

from support.clips import numbered


@pytest.fixture
def make_media(tmp_path):
    """`make_media(name, video={...}, audio={...})` writes a file; see the two `_add` functions."""

    def make(name, *, video=None, audio=None, options=None):
        path = tmp_path / name
        with av.open(str(path), "w", container_options=options or {}) as output:
            tracks = [] if video is None else [_add_video(output, **video)]
            tracks += [] if audio is None else [_add_audio(output, **audio)]
            packets = [packet for track in tracks for packet in track]
            output.mux(sorted(packets, key=lambda packet: packet.dts * packet.time_base))
        return path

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
            frame = av.VideoFrame.from_ndarray(draw(number, size), "rgb24")
            frame = frame.reformat(format=pix_fmt, threads=1, **(convert or {}))
            frame.pts, frame.time_base = round(time / tick), tick
            yield from stream.encode(frame)
        yield from stream.encode(None)

    return packets()


def _add_audio(
    output, codec="aac", rate=48_000, layout="stereo", pieces=((0, 4),), signal=np.zeros_like
):
    """`signal(times)` is heard on every channel during each of `pieces`; between them is a gap."""
    stream = output.add_stream(codec, rate, layout=layout)

    def packets():
        for start, end in pieces:
            for first in range(round(start * rate), round(end * rate), 960):
                times = np.arange(first, min(first + 960, round(end * rate))) / rate
                packed = np.repeat(signal(times), stream.layout.nb_channels).astype(np.float32)
                frame = av.AudioFrame.from_ndarray(packed[np.newaxis], "flt", layout)
                frame.sample_rate, frame.pts, frame.time_base = rate, first, Fraction(1, rate)
                yield from stream.encode(frame)
        yield from stream.encode(None)

    return packets()
