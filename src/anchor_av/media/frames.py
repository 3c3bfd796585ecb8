"""The frames that are on screen at given times."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from anchor_av.core.errors import MediaError
from anchor_av.media.index import Index, load_index
from anchor_av.media.pictures import Pixels, read_still
from anchor_av.media.probe import true_end
from anchor_av.media.seeking import Run, RunReader, plan_runs
from anchor_av.media.source import open_source, require_file

# Data sets round their durations, so a time this far past the end still gets the last frame.
_END_SLACK_SECONDS = 1.0


@dataclass(frozen=True, eq=False)
class Frame:
    """An upright RGB picture, and when it really appears on the file's clock."""

    seconds: float
    pixels: Pixels = field(repr=False)


def sample_frames(path: str | Path, seconds: Iterable[float], max_side: int = 512) -> list[Frame]:
    """For each time, in the order given, the frame on screen then.

    That is the last frame to appear by that time, or the first frame if none has yet. Pictures
    are shrunk to at most `max_side` pixels a side. An image is on screen at every time.

    Raises `MediaError` if the file or a frame cannot be decoded, or if a time is negative, not a
    number, or more than a second past the end of the file.
    """
    path, times = Path(path), [float(time) for time in seconds]
    if max_side < 1:
        raise ValueError(f"max_side is {max_side}, but must be at least 1.")
    for time in times:
        if not 0 <= time < math.inf:
            raise MediaError(f"{path} has no frame at {time} s. Times are seconds from 0 up.")
    require_file(path)
    if (still := read_still(path, max_side)) is not None:
        return [Frame(0.0, still.copy()) for _ in times]
    index = load_index(path)
    _refuse_past_end(path, index, max(times, default=0.0))
    # Packets can promise a frame that never comes, and key frames can be false. Each attempt
    # trusts the file less than the one before, and the last is a plain decode from the start.
    for verified, seek in ((False, True), (True, True), (True, False)):
        if verified:
            index = load_index(path, verified=True)
        numbers = [index.on_screen(time) for time in times]
        found = _decode(path, index, frozenset(numbers), max_side, seek)
        missing = [number for number in numbers if number not in found]
        if not missing:
            # Copied, so that drawing on one frame cannot mark its repeats.
            return [Frame(float(index.seconds[n]), found[n].copy()) for n in numbers]
    raise MediaError(
        f"{path}: the frame at {index.seconds[missing[0]]:.2f} s cannot be decoded. "
        "Download the file again, or convert it to H.264."
    )


def _refuse_past_end(path: Path, index: Index, latest: float) -> None:
    if latest <= index.shown_seconds[-1] + _END_SLACK_SECONDS:
        return
    # The last frame may be a long one, or stay on screen while the sound goes on.
    with open_source(path) as source:
        end = true_end(source)
    if latest > end + _END_SLACK_SECONDS:
        raise MediaError(
            f"{path} lasts {end:.2f} s, so has no frame at {latest:.2f} s. "
            "Fix the time, or check that the whole file was copied."
        )


def _decode(
    path: Path, index: Index, numbers: frozenset[int], max_side: int, seek: bool
) -> dict[int, Pixels]:
    runs = plan_runs(index, numbers) if seek else [Run(int(index.keys[0]), numbers)]
    found: dict[int, Pixels] = {}
    with open_source(path) as source:
        reader = RunReader(source, index, max_side)
        for run in runs:
            found |= reader.read(run, skip=seek)
    return found
