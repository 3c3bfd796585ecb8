"""An MP4 copy of a file that browsers can play, with every frame and sound at its own time."""

import heapq
import math
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.container import OutputContainer
from av.video.reformatter import VideoReformatter

from anchor_av.core.errors import MediaError
from anchor_av.media.encoding import add_video, to_frame
from anchor_av.media.index import Index, decode_numbered, load_index, video_of
from anchor_av.media.playable import Plan
from anchor_av.media.sound import SAMPLE_RATE, read_sound
from anchor_av.media.source import Source, open_source

Packets = Iterator["av.Packet[Any]"]

_MAX_SIDE = 1280
_TICKS = 90_000
_SOUND_BITS_PER_SECOND = 64_000
_PIECE_SECONDS = 120
# Short groups and no reordering, so that stepping backwards is as quick as stepping forwards.
_X264 = {"crf": "22", "preset": "superfast", "g": "24", "bf": "0"}
# At the default of milliseconds, a track that begins late would be moved by the rounding.
_MP4 = {"movflags": "+faststart", "movie_timescale": str(_TICKS)}
_LAST_FRAME_SECONDS = 0.04
_ROUNDING_SECONDS = 1e-4


def write_proxy(
    path: Path, target: Path, index: Index | None, plan: Plan, seconds: float, progress: Path
) -> None:
    """`seconds` is the file's duration. `progress` grows by a byte for each hundredth done."""
    if index is not None and plan.copy_picture:
        # Not every stream survives a change of container with its times intact.
        with suppress(MediaError):
            _write(path, target, index, plan, seconds, progress)
            if _keeps_time(load_index(target), index):
                return
    _write(path, target, index, plan._replace(copy_picture=False), seconds, progress)


def _keeps_time(copy: Index, index: Index) -> bool:
    times, wanted = copy.shown_seconds, index.shown_seconds
    return len(times) == len(wanted) and bool(np.abs(times - wanted).max() < _ROUNDING_SECONDS)


def _write(
    path: Path, target: Path, index: Index | None, plan: Plan, seconds: float, progress: Path
) -> None:
    with (
        open_source(path) as pictures,
        open_source(path) as sounds,
        progress.open("wb", buffering=0) as note,
    ):
        try:
            with av.open(f"file:{target}", "w", "mp4", container_options=_MP4) as output:
                tracks = []
                if index is not None:
                    add = _copy_picture if plan.copy_picture else _encode_picture
                    tracks.append(add(output, pictures, index, seconds))
                if sounds.audio is not None and plan.copy_sound:
                    tracks.append(_copy_sound(output, sounds, sounds.audio))
                elif sounds.audio is not None:
                    tracks.append(_encode_sound(output, path, seconds))
                for packet in heapq.merge(*tracks, key=_decoded_at):
                    if 100 * _decoded_at(packet) > seconds * (note.tell() + 1):
                        note.write(b".")
                    output.mux(packet)
        except av.FFmpegError as error:
            raise MediaError(
                f"No playable copy of {path} can be made ({error.strerror}). "
                "Check that the cache's disk has room, or convert the file to H.264 and AAC."
            ) from error


def _decoded_at(packet: "av.Packet[Any]") -> float:
    return float((packet.dts or 0) * packet.time_base)


def _ticks(index: Index, seconds: float) -> list[int]:
    """When each frame appears, and then when the last one ends."""
    end = max(seconds, index.shown_seconds[-1] + _LAST_FRAME_SECONDS)
    return [round(time * _TICKS) for time in [*index.shown_seconds.tolist(), end]]


def _copy_picture(output: OutputContainer, source: Source, index: Index, seconds: float) -> Packets:
    stream = output.add_stream_from_template(video_of(source), opaque=True)
    stream.time_base = Fraction(1, _TICKS)
    ticks, places = _ticks(index, seconds), np.argsort(index.shown).tolist()
    # Not every container has times of decoding. Those of showing, made early enough, will do.
    lead = max(ticks[number] - ticks[place] for number, place in enumerate(places))

    def packets() -> Packets:
        found = source.packets_alone(video_of(source))
        for number, (place, packet) in enumerate(zip(places, found, strict=False)):
            packet.stream, packet.time_base = stream, Fraction(1, _TICKS)
            packet.pts, packet.dts = ticks[place], ticks[number] - lead
            if ticks[0] > 0:
                # A track that begins late loses its delay if it is decoded from before zero.
                packet.dts = max(packet.dts, number)
            packet.duration = ticks[number + 1] - ticks[number]
            yield packet

    return packets()


def _encode_picture(
    output: OutputContainer, source: Source, index: Index, seconds: float
) -> Packets:
    """Pictures are stored as displayed, so a browser has nothing to turn or stretch."""
    scaler, ticks = VideoReformatter(), _ticks(index, seconds)
    pictures = (
        (place, index.display.pixels(frame, _MAX_SIDE, scaler))
        for place, frame in _shown_frames(source, index)
    )
    if (first := next(pictures, None)) is None:
        raise source.undecodable(video_of(source))
    stream = add_video(output, first[1], 25, _X264)
    stream.codec_context.time_base = stream.time_base = Fraction(1, _TICKS)

    def packets() -> Packets:
        lengths: dict[int | None, int] = {}
        # Browsers start the clock at the first thing in a file, so something has to be at zero.
        opening = [(0, ticks[first[0]], first[1])] if ticks[first[0]] > 0 else []
        timed = ((ticks[n], ticks[n + 1], pixels) for n, pixels in chain([first], pictures))
        for start, end, pixels in chain(opening, timed, [(0, 1, None)]):
            # Of two frames with one time, the later is the one on screen.
            if start == end:
                continue
            frame = None if pixels is None else to_frame(pixels, stream)
            if frame is not None:
                frame.pts, frame.time_base = start, Fraction(1, _TICKS)
                lengths[start] = end - start
            for packet in stream.encode(frame):
                packet.duration = lengths.pop(packet.pts)
                yield packet

    return packets()


def _shown_frames(source: Source, index: Index) -> Iterator[tuple[int, av.VideoFrame]]:
    """Each frame that decodes, with its place in the order shown."""
    track, last = video_of(source), -1
    places = np.full(len(index.sizes), -1)
    places[index.shown] = np.arange(len(index.shown))
    for number, packet in enumerate(chain(source.packets_alone(track), [None])):
        if number < index.keys[0]:
            continue
        for frame in decode_numbered(track.codec_context, packet, number) or []:
            if frame.pts is not None and not frame.is_corrupt and places[frame.pts] > last:
                last = int(places[frame.pts])
                yield last, frame


def _copy_sound(output: OutputContainer, source: Source, track: av.AudioStream) -> Packets:
    stream = output.add_stream_from_template(track, opaque=True)
    rate, size = track.codec_context.sample_rate, track.codec_context.frame_size

    def packets() -> Packets:
        at = None
        for packet in source.packets_alone(track):
            at = round((source.start_of(packet) or 0) * rate) if at is None else at + size
            packet.stream, packet.time_base = stream, Fraction(1, rate)
            packet.pts, packet.dts, packet.duration = at, at, size
            yield packet

    return packets()


def _encode_sound(output: OutputContainer, path: Path, seconds: float) -> Packets:
    """The very samples that models get: mono, 16 kHz, and silent before the track and in gaps."""
    stream = output.add_stream("aac", SAMPLE_RATE, layout="mono", options={"aac_coder": "fast"})
    stream.bit_rate = _SOUND_BITS_PER_SECOND

    def packets() -> Packets:
        for start in range(0, math.ceil(seconds), _PIECE_SECONDS):
            samples = read_sound(path, start, min(seconds, start + _PIECE_SECONDS))
            if len(samples):
                frame = av.AudioFrame.from_ndarray(samples[np.newaxis], "fltp", "mono")
                frame.sample_rate, frame.time_base = SAMPLE_RATE, Fraction(1, SAMPLE_RATE)
                frame.pts = start * SAMPLE_RATE
                yield from stream.encode(frame)
        yield from stream.encode(None)

    return packets()
