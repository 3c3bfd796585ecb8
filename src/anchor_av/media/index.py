"""The index of a video track: which packet is on screen when, and where decoding can begin.

Packets are known by their number in the file, which unlike a timestamp is always unique.
"""

import io
from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property, lru_cache
from itertools import chain
from pathlib import Path
from typing import Self

import av
import numpy as np
from av.video.frame import PictureType
from numpy.typing import NDArray

from anchor_av.core.errors import MediaError
from anchor_av.core.spans import Span
from anchor_av.media.display import Display, first_frame
from anchor_av.media.source import Source, open_source, stamp_of

# An index takes about 30 bytes a frame: 6 MB for two hours.
_INDEXES_KEPT = 4
# Far above the error of float arithmetic, and far below the length of any frame.
_ROUNDING_SECONDS = 1e-6


@dataclass(frozen=True)
class Index:
    """`seconds` and `sizes` have an entry for each packet; the rest hold packet numbers."""

    seconds: NDArray[np.float64]
    sizes: NDArray[np.int32]
    # The packets that give a frame, in the order shown.
    shown: NDArray[np.int64]
    keys: NDArray[np.int64]
    # Where each key frame lies in the file, or -1, to tell where a seek has landed.
    key_bytes: NDArray[np.int64]
    display: Display
    # Whether `shown` and `keys` were seen in a full decode, rather than inferred from the packets.
    verified: bool = False

    def to_bytes(self) -> bytes:
        buffer, shape = io.BytesIO(), self.display
        turns = (shape.transpose, shape.flip_x, shape.flip_y)
        facts = np.array([*shape.pixel_aspect.as_integer_ratio(), *turns, self.verified])
        for column in (facts, self.seconds, self.sizes, self.shown, self.keys, self.key_bytes):
            np.save(buffer, column)
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        buffer = io.BytesIO(data)
        facts, seconds, sizes, shown, keys, key_bytes = (np.load(buffer) for _ in range(6))
        *turns, verified = map(bool, facts[2:])
        display = Display(Fraction(*facts[:2].tolist()), *turns)
        return cls(seconds, sizes, shown, keys, key_bytes, display, verified)

    @cached_property
    def shown_seconds(self) -> NDArray[np.float64]:
        return self.seconds[self.shown]

    @cached_property
    def _shown_keys(self) -> NDArray[np.int64]:
        return self.shown[np.isin(self.shown, self.keys)]

    def nearest_keys(self, moments: Iterable[float], window: Span) -> list[int]:
        """The key frame nearest to each moment among those that appear within a window.

        If none does, the frames on screen.
        """
        times = self.seconds[self._shown_keys]
        first, end = np.searchsorted(times, np.subtract(window, _ROUNDING_SECONDS))
        if first >= end:
            return [self.on_screen(moment) for moment in moments]
        keys, times = self._shown_keys[first:end], times[first:end]
        halfway = (times[:-1] + times[1:]) / 2
        return [int(keys[np.searchsorted(halfway, moment)]) for moment in moments]

    def on_screen(self, seconds: float) -> int:
        """The last frame to appear by a time, or the first frame if none has."""
        count = int(np.searchsorted(self.shown_seconds, seconds + _ROUNDING_SECONDS, "right"))
        return int(self.shown[max(0, count - 1)])

    def entry(self, number: int) -> int:
        """The key frame from which a packet can be decoded."""
        place = max(0, int(np.searchsorted(self.keys, number, "right")) - 1)
        # In an open group, frames stored after a key frame but shown before it need the last group.
        if place and self.seconds[number] < self.seconds[self.keys[place]]:
            place -= 1
        return int(self.keys[place])


def load_index(path: Path, *, verified: bool = False) -> Index:
    """A file's index, from memory if the file is unchanged. Verifying decodes all of it, once."""
    return _load(path, stamp_of(path), verified)


@lru_cache(_INDEXES_KEPT)
def _load(path: Path, stamp: str, verified: bool) -> Index:
    if verified:
        index = _load(path, stamp, False)
        return index if index.verified else _verify(path, index)
    index, in_order = _scan(path)
    return index if in_order else _verify(path, index)


def video_of(source: Source) -> av.VideoStream:
    if source.video is None:
        raise MediaError(f"{source.path} has sound but no picture. Frames need a video or image.")
    return source.video


def _scan(path: Path) -> tuple[Index, bool]:
    """Index by reading packets alone. Also says whether their times give the order shown."""
    with open_source(path) as source:
        display = Display.of(video_of(source), first_frame(source, video_of(source)))
        source.rewind()
        track = video_of(source)
        ticks, sizes, keys, key_bytes = array("d"), array("i"), array("q"), array("q")
        hidden = []
        packet = None
        for number, packet in enumerate(source.packets_alone(track)):
            start = source.ticks_of(packet)
            ticks.append(np.nan if start is None else start)
            sizes.append(packet.size)
            if packet.is_keyframe and start is not None:
                keys.append(number)
                key_bytes.append(-1 if packet.pos is None else packet.pos)
            if not keys or start is None or packet.is_discard:
                hidden.append(number)
        if packet is not None and packet.is_corrupt:
            # The file was cut off in its last packet.
            hidden.append(len(sizes) - 1)
        numbers = np.delete(np.arange(len(sizes)), hidden)
        if not len(numbers):
            raise source.undecodable(track)
        seconds = source.all_seconds(np.array(ticks), track)
        may_reorder = track.codec_context.has_b_frames
    if (np.diff(seconds[keys]) < 0).any():
        raise MediaError(
            f"{path}: its clock jumps backwards, as when recordings are joined end to end. "
            "Convert it to MP4."
        )
    # Times that only ever rise, in a codec that reorders frames, may be those of decoding.
    in_order = not may_reorder or bool((np.diff(seconds[numbers]) < 0).any())
    numbers = numbers[np.argsort(seconds[numbers], kind="stable")]
    index = Index(seconds, np.array(sizes), numbers, np.array(keys), np.array(key_bytes), display)
    return index, in_order


def _verify(path: Path, index: Index) -> Index:
    """Keep the frames and key frames that a full decode gives, and time them in the order given."""
    with open_source(path) as source:
        expected = set(index.shown.tolist())
        is_whole = {n: whole for n, whole in _decode_all(source, index) if n in expected}
        if not is_whole:
            raise source.undecodable(video_of(source))
    shown = np.array(list(is_whole))
    seconds = index.seconds.copy()
    seconds[shown] = np.sort(seconds[shown])
    true = np.array([True, *(is_whole.get(key, False) for key in index.keys[1:].tolist())])
    keys, key_bytes = index.keys[true], index.key_bytes[true]
    return replace(
        index, seconds=seconds, shown=shown, keys=keys, key_bytes=key_bytes, verified=True
    )


def _decode_all(source: Source, index: Index) -> Iterator[tuple[int, bool]]:
    """The packets that give frames, in order, and whether each is a picture that stands alone.

    Damaged packets keep their place, so that asking for one fails instead of giving a neighbour.
    """
    decoder = video_of(source).codec_context
    last = len(index.sizes) - 1
    for number, packet in enumerate(chain(source.packets_alone(video_of(source)), [None])):
        if number < index.keys[0]:
            continue
        frames = decode_numbered(decoder, packet, number)
        if frames is None and number < last:
            yield number, False
        for frame in frames or []:
            if frame.pts is not None and not (frame.is_corrupt and frame.pts == last):
                yield frame.pts, frame.pict_type == PictureType.I


def decode_numbered(
    decoder: av.VideoCodecContext, packet: "av.Packet[av.VideoStream] | None", number: int
) -> list[av.VideoFrame] | None:
    """Decode a packet, or drain the decoder for None. Gives None if the data is damaged.

    Each frame comes back with the number of its own packet as its `pts`.
    """
    if packet is not None:
        packet.pts = packet.dts = number
    try:
        return decoder.decode(packet)
    except av.FFmpegError:
        return None
