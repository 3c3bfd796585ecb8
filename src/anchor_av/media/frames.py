"""The frames that are on screen at given times."""

import math
from collections import deque
from collections.abc import Callable, Collection, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import av
from av.video.reformatter import VideoReformatter

from anchor_av.core.errors import MediaError
from anchor_av.media.index import Index, load_index
from anchor_av.media.key_index import load_key_index
from anchor_av.media.pictures import Pixels, read_still
from anchor_av.media.probe import true_end
from anchor_av.media.seeking import Kept, Run, RunReader, plan_runs
from anchor_av.media.source import open_source, require_file
from anchor_av.media.workers import decoder_count

# Data sets round their durations, so a time this far past the end still gets the last frame.
_END_SLACK_SECONDS = 1.0


@dataclass(frozen=True, eq=False)
class Frame:
    """An upright RGB picture, and when it really appears on the file's clock."""

    seconds: float
    pixels: Pixels = field(repr=False)


def sample_frames(
    path: str | Path, seconds: Iterable[float], max_side: int = 512, *, key_frames: bool = False
) -> list[Frame]:
    """For each time, in the order given, the frame on screen then.

    That is the last frame to appear by that time, or the first frame if none has yet. Pictures
    are shrunk to at most `max_side` pixels a side. An image is on screen at every time. With
    `key_frames`, each time gets the nearest key frame, which is far quicker but may be seconds
    away: read `Frame.seconds`.

    Decoding runs in threads of the calling process, with no deadline and no disk cache.

    Raises `MediaError` if the file or a frame cannot be decoded, or if a time is negative, not a
    number, or more than a second past the end of the file.
    """
    path, times = Path(path), [float(time) for time in seconds]
    check_request(path, times, max_side)
    require_file(path)
    if (still := read_still(path, max_side)) is not None:
        return [Frame(0.0, still.copy()) for _ in times]
    index = load_key_index(path) if key_frames else load_index(path)
    refuse_past_end(path, index, times, _duration)
    if key_frames:
        numbers = index.nearest_keys(times, (0.0, math.inf))
    else:
        numbers = [index.on_screen(time) for time in times]
    wanted = dict.fromkeys(numbers, (max_side,))
    found = decode_frames(path, index, wanted, lambda frame: frame, decoder_count())
    frames, given = [], set()
    for number in numbers:
        if isinstance(frame := found[number, max_side], MediaError):
            raise frame
        # Repeats are copied, so that drawing on one frame cannot mark the others.
        frames.append(Frame(frame.seconds, frame.pixels.copy()) if frame in given else frame)
        given.add(frame)
    return frames


def check_request(path: Path, times: Iterable[float], max_side: int) -> None:
    if max_side < 1:
        raise ValueError(f"max_side is {max_side}, but must be at least 1.")
    for time in times:
        if not 0 <= time < math.inf:
            raise MediaError(f"{path} has no frame at {time} s. Times are seconds from 0 up.")


def refuse_past_end(
    path: Path, index: Index, times: Iterable[float], duration: Callable[[Path], float]
) -> None:
    latest = max(times, default=0.0)
    if latest <= index.shown_seconds[-1] + _END_SLACK_SECONDS:
        return
    # The last frame may be a long one, or stay on screen while the sound goes on.
    if latest > (end := duration(path)) + _END_SLACK_SECONDS:
        raise MediaError(
            f"{path} lasts {end:.2f} s, so has no frame at {latest:.2f} s. "
            "Fix the time, or check that the whole file was copied."
        )


def _duration(path: Path) -> float:
    with open_source(path) as source:
        return true_end(source)


def decode_frames(
    path: Path,
    index: Index,
    wanted: Mapping[int, Collection[int]],
    keep: Callable[[Frame], Kept],
    threads: int = 1,
) -> dict[tuple[int, int], Kept | MediaError]:
    """For each wanted packet and each of its `max_side`s, what `keep` makes of it, or the error.

    What a frame comes to does not depend on which others are asked for with it.
    """
    results: dict[tuple[int, int], Kept | MediaError] = {}
    missing = set(wanted)
    # Packets can promise a frame that never comes, and key frames can be false. Each attempt
    # trusts the file less than the one before, and the last is a plain decode from the start.
    for verified, seek in ((False, True), (True, True), (True, False)):
        trusted = load_index(path, verified=True) if verified and not index.verified else index
        stand_ins = {
            n: n if trusted is index else trusted.on_screen(index.seconds[n]) for n in missing
        }
        sides: dict[int, set[int]] = {}
        for number, stand_in in stand_ins.items():
            sides.setdefault(stand_in, set()).update(wanted[number])
        found = _attempt(path, trusted, sides, keep, threads, seek)
        for number, stand_in in stand_ins.items():
            if (kept := found.get(stand_in)) is not None:
                missing.remove(number)
                for side in wanted[number]:
                    results[number, side] = kept if isinstance(kept, MediaError) else kept[side]
        if not missing:
            break
    for number in missing:
        error = MediaError(
            f"{path}: the frame at {index.seconds[number]:.2f} s cannot be decoded. "
            "Download the file again, or convert it to H.264."
        )
        results |= {(number, side): error for side in wanted[number]}
    return results


def _attempt(
    path: Path,
    index: Index,
    sides: Mapping[int, Collection[int]],
    keep: Callable[[Frame], Kept],
    threads: int,
    seek: bool,
) -> dict[int, dict[int, Kept] | MediaError]:
    runs = deque(plan_runs(index, sides) if seek else [Run(int(index.keys[0]), frozenset(sides))])
    found: dict[int, dict[int, Kept] | MediaError] = {}

    def shrink(number: int, frame: av.VideoFrame, scaler: VideoReformatter) -> dict[int, Kept]:
        seconds = float(index.seconds[number])
        return {
            side: keep(Frame(seconds, index.display.pixels(frame, side, scaler)))
            for side in sides[number]
        }

    def serve() -> None:
        try:
            with open_source(path) as source:
                reader = RunReader(source, index, shrink)
                while (run := _take(runs)) is not None:
                    found.update(reader.read(run, skip=seek))
        finally:
            # After an error or Ctrl-C, the other threads stop too.
            runs.clear()

    _side_by_side(serve, min(threads, len(runs)))
    return found


def _side_by_side(work: Callable[[], None], count: int) -> None:
    with ThreadPoolExecutor(max(1, count - 1)) as pool:
        others = [pool.submit(work) for _ in range(count - 1)]
        if count:
            work()
        for other in others:
            other.result()


def _take(runs: deque[Run]) -> Run | None:
    with suppress(IndexError):
        return runs.popleft()
    return None
