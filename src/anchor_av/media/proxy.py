"""Give a browser a file that it can play: the original, or a copy made in the background."""

import heapq
import json
import math
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import suppress
from fractions import Fraction
from functools import partial
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import av
import numpy as np
from av.container import OutputContainer
from av.video.reformatter import VideoReformatter

from anchor_av.core.errors import MediaError
from anchor_av.media.cache import Cache, cache_folder
from anchor_av.media.decode_cache import DecodeCache
from anchor_av.media.encoding import add_video, to_frame
from anchor_av.media.index import Index, decode_numbered, load_index, video_of
from anchor_av.media.pictures import HDR_TRANSFERS
from anchor_av.media.probe import content_digest, probe
from anchor_av.media.reader import LocalMediaReader
from anchor_av.media.sound import SAMPLE_RATE, Mix, find_mix, read_sound
from anchor_av.media.source import MediaFile, open_source
from anchor_av.media.workers import guarded_at_once

# Which tracks of a file a browser plays on the same clock as ours, as they are. Browsers differ,
# and say nothing when they shift a clock, so whatever is in doubt is made anew.

_MP4_FORMAT = "mov,mp4,m4a,3gp,3g2,mj2"
# By container: the codecs that browsers take in it. Bare MP3 is left out, because browsers seek
# in it by guessing a byte from a time.
_TAKEN = {
    _MP4_FORMAT: {"h264", "vp9", "av1", "aac", "mp3", "opus", "flac"},
    "webm": {"vp8", "vp9", "av1", "opus", "vorbis"},
    "wav": {"pcm_s16le", "pcm_s24le", "pcm_f32le", "pcm_u8"},
    "flac": {"flac"},
    "ogg": {"opus", "vorbis"},
}
_PIXEL_FORMATS = {"yuv420p", "yuvj420p"}
# Browsers play packets of sound end to end, so a gap puts all that follows out of step.
_DRIFT_SECONDS = 0.03


class PlaybackPlan(NamedTuple):
    """With `direct` the file itself is played. Otherwise its proxy copies or encodes each track."""

    direct: bool
    copy_picture: bool
    copy_sound: bool


def plan_playback(path: Path, index: Index | None) -> PlaybackPlan:
    # `index` is None for sound alone.
    with open_source(path) as source:
        form = source.container.format.name
        if form == "matroska,webm" and path.suffix.lower() == ".webm":
            form = "webm"
        codecs = {track.codec_context.codec.canonical_name for track in source.tracks}
        alone = len(source.container.streams.video) + len(source.container.streams.audio)
        is_taken = codecs <= _TAKEN.get(form, set()) and alone == len(source.tracks)
        picture = index is None or _picture_is_plain(source, index, turns=form == _MP4_FORMAT)
        source.rewind()
        sound = source.audio is None or (
            find_mix(path) == Mix() and _sound_is_unbroken(source, source.audio)
        )
        return PlaybackPlan(
            direct=is_taken and picture and sound and source.origin == 0,
            copy_picture=picture and bool(codecs & {"h264", "vp9", "av1"}),
            copy_sound=sound and "aac" in codecs and form in (_MP4_FORMAT, "matroska,webm"),
        )


def _picture_is_plain(source: MediaFile, index: Index, *, turns: bool) -> bool:
    """Return whether each packet gives a frame at a time of its own, shown as browsers will show
    it.
    """
    assert source.video is not None
    shape, times = index.display, index.shown_seconds
    mirrored = shape.transpose ^ shape.flip_x ^ shape.flip_y
    turned = shape.transpose or shape.flip_x or shape.flip_y
    return (
        source.video.codec_context.pix_fmt in _PIXEL_FORMATS
        # Each browser maps HDR in its own way, and people should see what models see.
        and source.video.codec_context.color_trc not in HDR_TRANSFERS
        and source.has_presentation_times
        and len(index.shown) == len(index.sizes)
        and bool((np.diff(times) > 0).all())
        and (source.audio is not None or times[0] == 0)
        # A full decode may have found the packets' own times to be out of order.
        and not (index.verified and _reorders(index))
        and not mirrored
        and (not turned or (turns and not _turns_itself(source, source.video)))
    )


def _reorders(index: Index) -> bool:
    return bool((np.diff(index.shown) < 0).any())


def _turns_itself(source: MediaFile, track: av.VideoStream) -> bool:
    """Return whether a rotation is noted in the coded pictures, where browsers do not
    look for one.
    """
    bare = av.CodecContext.create(track.codec_context.codec, "r")
    assert isinstance(bare, av.VideoCodecContext)
    bare.extradata = track.codec_context.extradata
    frames = bare.decode(next(source.packets(track))) + bare.decode(None)
    return any("DISPLAYMATRIX" in frame.side_data for frame in frames)


def _sound_is_unbroken(source: MediaFile, track: av.AudioStream) -> bool:
    codec = track.codec_context
    # MP4 hides a gap by lengthening the packet before it, so fixed lengths come from the codec.
    is_fixed = codec.codec.canonical_name in ("aac", "mp3") and codec.frame_size
    expected = None
    for packet in source.packets_alone(track):
        if (start := source.start_of(packet)) is None:
            return False
        expected = min(0.0, start) if expected is None else expected
        if abs(start - expected) > _DRIFT_SECONDS:
            return False
        if is_fixed:
            expected += codec.frame_size / codec.sample_rate
        else:
            expected = start + float((packet.duration or 0) * packet.time_base)
    return True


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
    path: Path,
    target: Path,
    index: Index | None,
    plan: PlaybackPlan,
    seconds: float,
    progress: Path,
) -> None:
    # `seconds` is the file's duration. `progress` grows by a byte for each hundredth done.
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
    path: Path,
    target: Path,
    index: Index | None,
    plan: PlaybackPlan,
    seconds: float,
    progress: Path,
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
    """Return when each frame appears, and then when the last one ends."""
    end = max(seconds, index.shown_seconds[-1] + _LAST_FRAME_SECONDS)
    return [round(time * _TICKS) for time in [*index.shown_seconds.tolist(), end]]


def _copy_picture(
    output: OutputContainer, source: MediaFile, index: Index, seconds: float
) -> Packets:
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
    output: OutputContainer, source: MediaFile, index: Index, seconds: float
) -> Packets:
    # Pictures are stored as displayed, so a browser has nothing to turn or stretch.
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


def _shown_frames(source: MediaFile, index: Index) -> Iterator[tuple[int, av.VideoFrame]]:
    """Yield each frame that decodes, with its place in the order shown."""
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


def _copy_sound(output: OutputContainer, source: MediaFile, track: av.AudioStream) -> Packets:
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
    """Yield the very samples that models get: mono, 16 kHz, and silent before the track and in
    gaps.
    """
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


# Raise this when the same file would be played or copied differently.
_FORMAT = 2
_MADE_AT_ONCE = 2
# Copying a short clip takes less than this, and so needs no second request.
_PATIENCE_SECONDS = 0.3
_PLAN_MEMORY_BYTES = 2**16


class _Job:
    def __init__(self) -> None:
        self.done: Future[None] = Future()
        self.progress: Path | None = None

    @property
    def share(self) -> float:
        with suppress(OSError):
            return min(99, self.progress.stat().st_size) / 100 if self.progress else 0.0
        return 0.0


class Proxies:
    """For any number of threads. With `encode`, nothing of the original is trusted to play."""

    def __init__(self, media_reader: LocalMediaReader) -> None:
        self._media_reader = media_reader
        self._files = Cache("proxies")
        self._plans = DecodeCache("playback", _PLAN_MEMORY_BYTES)
        self._jobs: dict[str, _Job] = {}
        self._lock = threading.Lock()
        self._turns = threading.Semaphore(_MADE_AT_ONCE)

    def find(self, path: Path, *, encode: bool) -> Path | None:
        """Return the file to play, unless it has yet to be made."""
        plan = self._plan(path, encode)
        return path if plan.direct else self._files.get_file(_key(path, plan))

    def prepare(self, path: Path, *, encode: bool) -> float | None:
        """Start on the proxy, if one is needed. Gives the share that is done, or None once all is.

        Raises `MediaError` if making it has failed. The next call then tries again.
        """
        if self.find(path, encode=encode):
            return None
        plan = self._plan(path, encode)
        key = _key(path, plan)
        with self._lock:
            if (job := self._jobs.get(key)) is None:
                job = self._jobs[key] = _Job()
                threading.Thread(target=self._run, args=(job, path, plan, key), daemon=True).start()
        try:
            job.done.result(_PATIENCE_SECONDS)
        except TimeoutError:
            return job.share
        except Exception:
            self._jobs.pop(key, None)
            raise
        return None

    def _plan(self, path: Path, encode: bool) -> PlaybackPlan:
        if encode:
            return PlaybackPlan(direct=False, copy_picture=False, copy_sound=False)

        def make() -> bytes:
            return json.dumps(guarded_at_once(plan_playback, path, self._index(path))).encode()

        key = f"{_FORMAT} {content_digest(path)} {path.suffix}"
        return PlaybackPlan(*json.loads(self._plans.fetch(key, make)))

    def _index(self, path: Path) -> Index | None:
        if (kind := probe(path).kind) == "image":
            raise MediaError(f"{path} is an image, which cannot be played.")
        return self._media_reader.index(path, content_digest(path)) if kind == "video" else None

    def _run(self, job: _Job, path: Path, plan: PlaybackPlan, key: str) -> None:
        try:
            with self._turns, TemporaryDirectory(prefix="anchor-") as folder:
                job.progress = Path(folder, "progress")
                if not self._files.get_file(key):
                    self._files.put_file(key, partial(self._write, path, plan, key, job.progress))
            if not self._files.get_file(key):
                raise MediaError(
                    f"{path} needs a playable copy, and there is no room for one in "
                    f"{cache_folder()}. Raise ANCHOR_CACHE_GB, or set ANCHOR_CACHE to another disk."
                )
        except Exception as error:
            job.done.set_exception(error)
        else:
            self._jobs.pop(key, None)
            job.done.set_result(None)

    def _write(self, path: Path, plan: PlaybackPlan, key: str, progress: Path, draft: Path) -> None:
        index, seconds = self._index(path), probe(path).duration
        guarded_at_once(write_proxy, path, draft, index, plan, seconds, progress)
        if _key(path, plan) != key:
            raise MediaError(f"{path} changed while it was being copied. Reload the page.")


def _key(path: Path, plan: PlaybackPlan) -> str:
    return f"{_FORMAT} {content_digest(path)} {plan.copy_picture} {plan.copy_sound}"
