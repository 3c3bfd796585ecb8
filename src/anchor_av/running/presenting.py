"""Choose the frames of a request, and prepare its media once for all who get the same."""

import math
import random
import threading
import uuid
import weakref
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from itertools import pairwise
from pathlib import Path
from typing import TypeVar

import numpy as np

from anchor_av.core.digests import digest
from anchor_av.core.geometry import Size, placed_at_random
from anchor_av.core.requests import Video
from anchor_av.core.results import Setup
from anchor_av.core.spans import Span
from anchor_av.core.views import Paint, View
from anchor_av.media.decoding import Still
from anchor_av.media.encoding import write_video
from anchor_av.media.frames import Frame
from anchor_av.media.pictures import decode_picture, encode_jpeg, painted
from anchor_av.media.reader import FrameSpec, MediaReader, Stretch
from anchor_av.media.sound import encode_wav
from anchor_av.running.audio import Hearing, Listener
from anchor_av.running.planning import Task
from anchor_av.running.threads import Memo

T = TypeVar("T")

# One or two frames cannot show that anything happened, however short the clip.
_FEWEST_FRAMES = 4
_SHORTEST_CHUNK_SECONDS = 1.0
# Keeps 0.1 + 0.2 seconds at 10 a second from asking for a fourth frame.
_ROUNDING = 1e-6


def frames_at_rate(window: Span, fps: float) -> int:
    start, end = window
    return max(_FEWEST_FRAMES, math.ceil((end - start) * fps - _ROUNDING)) if end > start else 1


def frames_wanted(window: Span, setup: Setup) -> int:
    """Return how many frames the settings call for, before any limit thins them."""
    exact = setup.exact_frames and window[1] > window[0]
    return setup.max_frames if exact else frames_at_rate(window, setup.fps)


def frame_count(window: Span, setup: Setup) -> int:
    count = min(frames_wanted(window, setup), setup.max_frames)
    if setup.max_fps:
        count = min(count, max(1, math.ceil((window[1] - window[0]) * setup.max_fps - _ROUNDING)))
    return count


def frames_last(window: Span, setup: Setup) -> float:
    """Return the seconds that the frames span: more than the window, if the model takes them no
    faster.
    """
    return max(window[1] - window[0], frame_count(window, setup) / (setup.max_fps or math.inf))


def frame_moments(window: Span, setup: Setup) -> list[float]:
    """Return the middles of equal parts of the window, so that none lies on its edge.

    For a video they are the starts, since that is when a model takes each of its frames to be.
    """
    count, seconds = frame_count(window, setup), frames_last(window, setup)
    into = 0 if setup.as_video else 0.5
    return [window[0] + (index + into) * seconds / count for index in range(count)]


def is_chunked(window: Span, setup: Setup) -> bool:
    seconds = window[1] - window[0]
    early = setup.chunk_from is not None and seconds > 0 and seconds >= setup.chunk_from
    return early or seconds > (setup.chunk_seconds or math.inf) + _ROUNDING


def chunk_windows(window: Span, setup: Setup) -> list[Span]:
    """Return back-to-back parts from the start of the window; the last is shorter."""
    start, end = window
    if setup.chunk_seconds is None:
        return [window]
    count = max(1, math.ceil((end - start - _ROUNDING) / setup.chunk_seconds))
    edges = [start + index * setup.chunk_seconds for index in range(count)] + [end]
    if count > 1 and end - edges[-2] < _SHORTEST_CHUNK_SECONDS:
        edges[-2] = (edges[-3] + end) / 2
    return list(pairwise(edges))


def spread(values: Sequence[T], count: int) -> list[T]:
    """Return at most `count` of the values, evenly spaced."""
    if len(values) <= count:
        return list(values)
    return [values[int((index + 0.5) * len(values) / count)] for index in range(count)]


@dataclass(frozen=True)
class SentFrame:
    """One frame as it is sent. It is labelled with another time than its own only if shuffled."""

    seconds: float
    label_seconds: float
    paint: Paint
    size: Size
    jpeg: bytes = field(repr=False)


def frame_spec_of(task: Task) -> FrameSpec:
    source, setup = task.source, task.setup
    return FrameSpec(source.path, source.digest, setup.max_side, setup.key_frames)


def stretch_of(task: Task, window: Span) -> Stretch:
    """Return the frames that fill one window of a task, in the order in which they are sent."""
    slots = frame_moments(window, task.setup)
    if task.view.shuffle_seed is None:
        return Stretch(window, tuple(slots))
    return Stretch(task.view.window, tuple(_shuffled(task, slots)))


def see(task: Task, window: Span, media_reader: MediaReader) -> list[SentFrame]:
    if not task.view.pictures:
        return []
    stills = media_reader.stills(frame_spec_of(task), stretch_of(task, window))
    shuffled = task.view.shuffle_seed is not None
    # A frame that came on screen before the window opens is timed from its opening.
    times = [still.seconds if shuffled else max(still.seconds, window[0]) for still in stills]
    # Frames that are spaced evenly for the model keep their slots, even where two are the same.
    labels = frame_moments(window, task.setup) if shuffled or task.setup.as_video else times
    frames = list(zip(labels, times, stills, strict=True))
    if not task.setup.exact_frames:
        frames = list({frame[0]: frame for frame in frames}.values())
    return [_glimpse(task.view, *frame) for frame in frames]


def _glimpse(view: View, label: float, seconds: float, still: Still) -> SentFrame:
    paint, jpeg = paint_at(view, seconds), still.jpeg
    if paint != Paint():
        jpeg = encode_jpeg(painted(decode_picture(jpeg), paint))
    return SentFrame(seconds, label, paint, still.size, jpeg)


def paint_at(view: View, seconds: float) -> Paint:
    outlined = tuple(box for region in view.outlines for box in region.at(seconds))
    if view.scatter_seed is not None:
        # Seeded for each box, so that it is steady from frame to frame.
        outlined = tuple(
            placed_at_random(box, random.Random(view.scatter_seed + number))
            for number, box in enumerate(outlined)
        )
    if view.mask is None:
        return Paint(outlined=outlined)
    masked = tuple(box for region in view.mask.regions for box in region.at(seconds))
    if view.mask.keep:
        return Paint(outlined=outlined, kept=masked)
    return Paint(outlined=outlined, hidden=masked)


def _shuffled(task: Task, slots: list[float]) -> list[float]:
    """Return the moments to show in these slots.

    All chunks are shuffled as one, and none stays put.
    """
    windows = chunk_windows(task.view.window, task.setup)
    order = [moment for window in windows for moment in frame_moments(window, task.setup)]
    random.Random(task.view.shuffle_seed).shuffle(order)
    successor = dict(zip(order, [*order[1:], order[0]], strict=True))
    return [successor[slot] for slot in slots]


_REMEMBERED = 4
# A video's frames are in memory until they have become a file.
_VIDEOS_AT_ONCE = 2
_LARGEST_DENOMINATOR = 10_000


@dataclass(frozen=True)
class Presentation:
    """With a `video`, the glimpses have no bytes, and there is no recording that it holds."""

    sent_frames: Sequence[SentFrame]
    hearing: Hearing
    video: Video | None = None


class Presenter:
    """Video files are made in `scratch`, and last as long as something refers to them."""

    def __init__(self, listener: Listener, scratch: Path) -> None:
        self._listener = listener
        self._scratch = scratch
        self._made: Memo[Presentation] = Memo(_REMEMBERED)
        self._filming = threading.Semaphore(_VIDEOS_AT_ONCE)

    def present(self, task: Task, window: Span) -> Presentation:
        setup = task.setup
        frames = (frame_count(window, setup), setup.max_side, setup.key_frames, setup.chunk_seconds)
        route = (setup.as_video, setup.max_fps, setup.sound, setup.sound_in_video)
        key = (task.showing, window, frames, setup.exact_frames, route, str(setup.transcriber))
        make = self._film if goes_as_video(task) else self._gather
        return self._made.get(key, lambda: make(task, window))

    def _gather(self, task: Task, window: Span) -> Presentation:
        frames, listener = self._media(task, window)
        return Presentation(frames, listener.hear(task, window))

    def _film(self, task: Task, window: Span) -> Presentation:
        """Make a video file from the very frames and samples that the other route would send.

        So segments, masks and removed cues hold on both, and no metadata of the source survives.
        """
        with self._filming:
            frames, listener = self._media(task, window)
            inside = task.setup.sound_in_video and bool(frames)
            hearing = listener.hear(task, window, record=not inside)
            sounding = listener if inside and hearing.delivery == "native" else None
            video = self._encode(task, window, frames, sounding) if frames else None
            return Presentation([replace(frame, jpeg=b"") for frame in frames], hearing, video)

    def _media(self, task: Task, window: Span) -> tuple[list[SentFrame], Listener]:
        """Return the frames and the source of the sound, after any change by a user's function."""
        frames, listener = see(task, window, self._listener.media_reader), self._listener
        if task.change is None:
            return frames, listener
        sounding = task.view.sound and task.setup.sound != "none" and task.source.info.has_sound
        sound = np.concatenate(list(listener.play(task, window))) if sounding else None
        before = [Frame(frame.seconds, decode_picture(frame.jpeg)) for frame in frames]
        after, sound = task.change.apply(before, sound)
        originals = {old.seconds: (old, sent) for old, sent in zip(before, frames, strict=True)}
        frames = [_changed(frame, *originals[frame.seconds]) for frame in after]
        return frames, replace(listener, changed=(window, sound)) if sounding else listener

    def _encode(
        self, task: Task, window: Span, sent_frames: list[SentFrame], listener: Listener | None
    ) -> Video:
        """Write the frames as a video, with the sound of `listener` if there is one."""
        seconds = frames_last(window, task.setup)
        blocks = listener.play(task, window) if listener else ()
        sound = [digest(encode_wav(block)) for block in blocks]
        video = Video(
            key=digest([frame.jpeg for frame in sent_frames], sound, seconds),
            path=self._scratch / f"{uuid.uuid4().hex}.mp4",
            frames=len(sent_frames),
            seconds=seconds,
            size=sent_frames[0].size,
            has_sound=listener is not None,
        )
        weakref.finalize(video, video.path.unlink, missing_ok=True)
        write_video(
            video.path,
            (decode_picture(frame.jpeg) for frame in sent_frames),
            fps=Fraction(video.fps).limit_denominator(_LARGEST_DENOMINATOR),
            sound=listener.play(task, window) if listener else None,
        )
        return video


def _changed(frame: Frame, old: Frame, sent: SentFrame) -> SentFrame:
    """Return a frame as it is sent after a change. One that was left alone keeps its bytes."""
    if np.array_equal(frame.pixels, old.pixels):
        return sent
    height, width = frame.pixels.shape[:2]
    return replace(sent, size=(width, height), jpeg=encode_jpeg(frame.pixels))


def goes_as_video(task: Task) -> bool:
    return task.setup.as_video and task.view.pictures and task.source.info.kind == "video"
