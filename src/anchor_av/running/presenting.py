"""The media of one request: made once for all the questions and models that get the same."""

import threading
import uuid
import weakref
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path

from anchor_av.core.digests import digest
from anchor_av.core.requests import Video
from anchor_av.core.spans import Span
from anchor_av.media.encoding import write_video
from anchor_av.media.pictures import decode_picture
from anchor_av.media.sound import encode_wav
from anchor_av.running.listening import Hearing, Listener
from anchor_av.running.memo import Memo
from anchor_av.running.planning import Task
from anchor_av.running.sampling import frame_count, frames_last
from anchor_av.running.seeing import Glimpse, see

_REMEMBERED = 4
# A video's frames are in memory until they have become a file.
_VIDEOS_AT_ONCE = 2
_LARGEST_DENOMINATOR = 10_000


@dataclass(frozen=True)
class Presentation:
    """With a `video`, the glimpses have no bytes, and there is no recording that it holds."""

    glimpses: Sequence[Glimpse]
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
        key = (task.showing, window, frames, route, str(setup.transcriber))
        make = self._film if goes_as_video(task) else self._gather
        return self._made.get(key, lambda: make(task, window))

    def _gather(self, task: Task, window: Span) -> Presentation:
        glimpses = see(task, window, self._listener.footage)
        return Presentation(glimpses, self._listener.hear(task, window))

    def _film(self, task: Task, window: Span) -> Presentation:
        """The file is made from the very frames and samples that the other route would send.

        So segments, masks and removed cues hold on both, and no metadata of the source survives.
        """
        with self._filming:
            glimpses = see(task, window, self._listener.footage)
            hearing = self._listener.hear(task, window, record=not task.setup.sound_in_video)
            sounding = task.setup.sound_in_video and hearing.delivery == "native"
            video = self._encode(task, window, glimpses, sounding)
            return Presentation([replace(g, jpeg=b"") for g in glimpses], hearing, video)

    def _encode(self, task: Task, window: Span, glimpses: list[Glimpse], sounding: bool) -> Video:
        seconds = frames_last(window, task.setup)
        blocks = self._listener.play(task, window) if sounding else ()
        sound = [digest(encode_wav(block)) for block in blocks]
        video = Video(
            key=digest([glimpse.jpeg for glimpse in glimpses], sound, seconds),
            path=self._scratch / f"{uuid.uuid4().hex}.mp4",
            frames=len(glimpses),
            seconds=seconds,
            size=glimpses[0].size,
            has_sound=sounding,
        )
        weakref.finalize(video, video.path.unlink, missing_ok=True)
        write_video(
            video.path,
            (decode_picture(glimpse.jpeg) for glimpse in glimpses),
            fps=Fraction(video.fps).limit_denominator(_LARGEST_DENOMINATOR),
            sound=self._listener.play(task, window) if sounding else None,
        )
        return video


def goes_as_video(task: Task) -> bool:
    return task.setup.as_video and task.view.pictures and task.source.info.kind == "video"
