"""Where a video's scenes begin, by PySceneDetect's content detector."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from threading import Lock

import av
from av.video.reformatter import VideoReformatter

from anchor_av.core.digests import digest
from anchor_av.core.errors import MediaError
from anchor_av.core.spans import Span
from anchor_av.extras import require
from anchor_av.media.cache import Cache
from anchor_av.media.index import to_rgb
from anchor_av.media.probe import probe
from anchor_av.media.source import MediaFile, open_source
from anchor_av.media.workers import guarded

# JointAVBench's settings, and the size to which the library itself would shrink the picture.
_THRESHOLD = 27.0
SHORTEST_SCENE_SECONDS = 5.0
_MAX_SIDE = 256
_VERSION = 2
# A window that was cut at a scene's edge may be a few frames off.
_EDGE_SECONDS = 0.5
# Every frame is decoded, so the time allowed grows with the file.
_DEADLINE_SECONDS = 120
_DEADLINE_PER_SECOND = 2
# The detector counts in frames. Giving it milliseconds keeps a varying frame rate honest.
_TICKS_PER_SECOND = 1000
# A film's questions are measured side by side, and only one of them should decode it.
_LOCKS: dict[str, Lock] = {}


def scene_cuts(
    path: Path, content: str, shortest_seconds: float = SHORTEST_SCENE_SECONDS
) -> list[float]:
    """Return when each scene but the first begins, in seconds.

    `content` is the key of the file's bytes.

    Raises:
        SetupError: PySceneDetect is not installed.
        MediaError: The file is not a video that can be decoded.
    """
    cache = Cache("scenes")
    key = digest(_VERSION, content, _THRESHOLD, shortest_seconds, _MAX_SIDE)
    with _LOCKS.setdefault(key, Lock()):
        with suppress(ValueError):
            return [float(cut) for cut in json.loads(cache.get(key) or b"")]
        cuts = _find_cuts(path, shortest_seconds)
        cache.put(key, json.dumps(cuts).encode())
    return cuts


def count_scenes(cuts: Sequence[float], window: Span) -> int:
    return 1 + sum(window[0] + _EDGE_SECONDS < cut < window[1] - _EDGE_SECONDS for cut in cuts)


def _find_cuts(path: Path, shortest_seconds: float) -> list[float]:
    require("Finding scenes", "build", "scenedetect")
    info = probe(path)
    if info.kind != "video":
        raise MediaError(f"{path} is not a video, so it has no scenes.")
    deadline = _DEADLINE_SECONDS + _DEADLINE_PER_SECOND * info.duration
    return guarded(_detect, path, shortest_seconds, seconds=deadline)


def _detect(path: Path, shortest_seconds: float) -> list[float]:
    from scenedetect import ContentDetector, FrameTimecode

    detector = ContentDetector(_THRESHOLD, round(shortest_seconds * _TICKS_PER_SECOND))
    scaler, cuts, size = VideoReformatter(), [], None
    with open_source(path) as source:
        for seconds, frame in _frames(source):
            # The first frame's throughout: the detector cannot compare pictures of two sizes.
            size = size or _shrunk(frame)
            bgr = to_rgb(frame, size, "FAST_BILINEAR", scaler)[..., ::-1].copy()
            moment = FrameTimecode(round(seconds * _TICKS_PER_SECOND), float(_TICKS_PER_SECOND))
            cuts += detector.process_frame(moment, bgr)
    return [float(cut.seconds) for cut in cuts]


def _shrunk(frame: av.VideoFrame) -> tuple[int, int]:
    scale = min(1.0, _MAX_SIDE / max(frame.width, frame.height))
    return max(1, round(frame.width * scale)), max(1, round(frame.height * scale))


def _frames(source: MediaFile) -> Iterator[tuple[float, av.VideoFrame]]:
    track = source.video
    assert track is not None
    track.thread_type = "AUTO"
    latest = 0.0
    for packet in chain(source.packets(track), [None]):
        for frame in track.decode(packet):
            if frame.pts is not None:
                # Never backwards, whatever a container guesses.
                latest = max(latest, source.seconds(frame.pts, track))
            yield latest, frame
