"""Decode the frames that are on screen at given times, and as little else as possible."""

import math
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, product
from pathlib import Path
from typing import Generic, TypeVar

import av
from av.video.frame import PictureType
from av.video.reformatter import VideoReformatter

from anchor_av.core.errors import MediaError
from anchor_av.media.index import (
    Index,
    decode_numbered,
    first_frame,
    load_index,
    load_key_index,
    video_of,
)
from anchor_av.media.pictures import Pixels, read_still
from anchor_av.media.probe import true_end
from anchor_av.media.source import MediaFile, open_source, require_file
from anchor_av.media.workers import decoder_count

Kept = TypeVar("Kept")

# In these a non-reference frame is needed by no other. In HEVC a higher layer may need it.
_CAN_SKIP = {"h264", "mpeg1video", "mpeg2video"}
# Others also refuse a false key frame, which only a decode of the whole file tells from damage.
_REFUSE_ONLY_DAMAGE = {"h264", "hevc"}


@dataclass(frozen=True)
class PacketRun:
    """Packets to decode in one go from the key frame `entry`. Runs do not depend on each other."""

    entry: int
    wanted: frozenset[int]


def plan_runs(index: Index, numbers: Iterable[int]) -> list[PacketRun]:
    """Return a run for each group of pictures.

    The longest come first, so that threads end together.
    """
    groups: dict[int, set[int]] = {}
    for number in numbers:
        groups.setdefault(index.entry(number), set()).add(number)
    runs = [PacketRun(entry, frozenset(wanted)) for entry, wanted in groups.items()]
    return sorted(runs, key=lambda run: (run.entry - max(run.wanted), run.entry))


class RunReader(Generic[Kept]):
    """Decodes runs from a newly opened file. `keep(number, frame, scaler)` shrinks each frame."""

    def __init__(
        self,
        source: MediaFile,
        index: Index,
        keep: Callable[[int, av.VideoFrame, VideoReformatter], Kept],
    ) -> None:
        self._source = source
        self._index = index
        self._keep = keep
        self._scaler = VideoReformatter()
        # Backwards, so that the first of several key frames in one place is the one that stays.
        places = zip(index.key_bytes[::-1].tolist(), index.keys[::-1].tolist(), strict=True)
        self._key_at_byte: dict[int | None, int] = dict(places)
        # Only the first packet names the encoder, and the decoder needs that name to undo the
        # quirks of old ones. So it is decoded first, and this decoder is kept across rewinds.
        first_frame(source, video_of(source))
        self._decoder = video_of(source).codec_context

    def read(self, run: PacketRun, *, skip: bool) -> dict[int, Kept | MediaError]:
        """Return each wanted frame or the damage that spoils it, less any that did not come out."""
        found: dict[int, Kept | MediaError] = {}
        damaged: set[int] = set()
        skip = skip and self._decoder.name in _CAN_SKIP
        # Files mark false key frames, and some decoders build on those with grey in place of what
        # they lack. Nothing is believed until the entry has come out as a whole picture.
        true_key = run.entry == self._index.keys[0]
        for number, frame in self._decode(run, skip):
            if number == run.entry and frame is None:
                true_key |= self._decoder.name in _REFUSE_ONLY_DAMAGE
            elif number == run.entry and frame is not None:
                true_key |= frame.pict_type == PictureType.I
            if frame is None or frame.is_corrupt:
                damaged.add(number)
            elif number in run.wanted:
                found[number] = self._keep(number, frame, self._scaler)
        if not true_key:
            return {}
        # A broken last packet only means that the file was cut off there.
        damaged.discard(len(self._index.sizes) - 1)
        found |= self._spoilt(run.wanted, damaged)
        # A broken frame that no other needs must not fail those that happen to be asked with it.
        if skip and damaged & run.wanted and (others := run.wanted - damaged):
            found |= self.read(PacketRun(run.entry, others), skip=True)
        return found

    def _decode(self, run: PacketRun, skip: bool) -> Iterator[tuple[int, av.VideoFrame | None]]:
        """Yield frames with their packets' numbers. None stands for a packet that was refused."""
        self._decoder.flush_buffers()
        last = max(run.wanted)
        for number, packet in chain(self._packets(run.entry, last), [(last, None)]):
            needed = not skip or number in run.wanted
            self._decoder.skip_frame = "DEFAULT" if needed else "NONREF"
            frames = decode_numbered(self._decoder, packet, number)
            if frames is None:
                yield number, None
            for frame in frames or []:
                if frame.pts is not None:
                    yield frame.pts, frame

    def _spoilt(self, numbers: Iterable[int], damaged: set[int]) -> dict[int, MediaError]:
        # Decoders paint over damage, and it spreads to every frame up to the next key frame.
        index, track, errors = self._index, video_of(self._source), {}
        for broken, number in product(sorted(damaged), numbers):
            entry = index.entry(number)
            leads = broken != number and index.seconds[broken] < index.seconds[entry]
            if entry <= broken <= number and not leads and number not in errors:
                errors[number] = self._source.damaged(track, index.seconds[broken])
        return errors

    def _packets(self, first: int, last: int) -> Iterator[tuple[int, "av.Packet[av.VideoStream]"]]:
        for number, packet in self._from_before(first):
            # A packet that differs from the index shows that the count has gone astray.
            if packet.size != self._index.sizes[number]:
                return
            if number >= first:
                yield number, packet
            if number == last:
                return

    def _from_before(self, entry: int) -> Iterator[tuple[int, "av.Packet[av.VideoStream]"]]:
        """Return numbered packets, beginning at or before a key frame."""
        index, source = self._index, self._source
        # Some containers seek by the time of decoding, or by guesswork, and land too late.
        for back in (0.0, 1.0, 8.0):
            if not source.seek(float(index.seconds[entry]) - back):
                break
            packets = source.packets_alone(video_of(source))
            for packet in packets:
                landed = self._key_at_byte.get(packet.pos)
                if landed is None or packet.size != index.sizes[landed]:
                    continue
                if landed <= entry:
                    return enumerate(chain([packet], packets), landed)
                break
        source.rewind()
        return enumerate(source.packets_alone(video_of(source)))


# Data sets round their durations, so a time this far past the end still gets the last frame.
_END_SLACK_SECONDS = 1.0


@dataclass(frozen=True, eq=False)
class Frame:
    """An upright RGB picture, and when it really appears on the file's clock."""

    # When it comes on screen, from the start of the file.
    seconds: float
    # A NumPy array of bytes, shaped height by width by 3.
    pixels: Pixels = field(repr=False)


def sample_frames(
    path: str | Path, seconds: Iterable[float], max_side: int = 512, *, key_frames: bool = False
) -> list[Frame]:
    """Return, for each time, in the order given, the frame on screen then.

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
    """Return, for each wanted packet and each of its `max_side`s, what `keep` makes of it, or the
    error.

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
    runs = deque(
        plan_runs(index, sides) if seek else [PacketRun(int(index.keys[0]), frozenset(sides))]
    )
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


def _take(runs: deque[PacketRun]) -> PacketRun | None:
    with suppress(IndexError):
        return runs.popleft()
    return None
