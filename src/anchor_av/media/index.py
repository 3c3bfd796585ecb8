"""Index a video track: which packet is on screen when, and where decoding can begin.

Packets are known by their number in the file, which unlike a timestamp is always unique.
"""

import io
import struct
from array import array
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property, lru_cache
from itertools import chain, dropwhile
from pathlib import Path
from typing import TYPE_CHECKING, Self

import av
import numpy as np
from av.video.frame import PictureType
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray

from anchor_av.core.errors import MediaError
from anchor_av.core.spans import Span
from anchor_av.media.pictures import HDR_TRANSFERS, Pixels, fit, tone_map
from anchor_av.media.source import MediaFile, open_source, stamp_of

if TYPE_CHECKING:
    from anchor_av.core.geometry import Size


@dataclass(frozen=True)
class Display:
    """How a track is shown: widened by `pixel_aspect`, then transposed, then flipped."""

    pixel_aspect: Fraction
    transpose: bool
    flip_x: bool
    flip_y: bool

    @classmethod
    def of(cls, track: av.VideoStream, first: av.VideoFrame) -> Self:
        # The matrix takes (x, y) to (a x + c y, b x + d y). Its angle alone would hide a mirror.
        a, b, c, d = 1, 0, 0, 1
        if (matrix := first.side_data.get("DISPLAYMATRIX")) is not None:
            a, b, _, c, d = struct.unpack_from("=5i", bytes(matrix))
        transpose = abs(b) > abs(a)
        across, down = (c, b) if transpose else (a, d)
        return cls(track.sample_aspect_ratio or Fraction(1), transpose, across < 0, down < 0)

    def size(self, frame: av.VideoFrame) -> "Size":
        width = max(1, round(frame.width * self.pixel_aspect))
        return (frame.height, width) if self.transpose else (width, frame.height)

    def pixels(self, frame: av.VideoFrame, max_side: int, scaler: VideoReformatter) -> Pixels:
        """Return the frame as it is displayed, with no side longer than `max_side`."""
        width, height = fit(self.size(frame), max_side)
        if self.transpose:
            width, height = height, width
        # Bicubic keeps small print sharper. At full size, the default matches a plain decode.
        method = None if (width, height) == (frame.width, frame.height) else "BICUBIC"
        pixels = to_rgb(frame, (width, height), method, scaler)
        if self.transpose:
            pixels = pixels.swapaxes(0, 1)
        pixels = pixels[:: -1 if self.flip_y else 1, :: -1 if self.flip_x else 1]
        return np.array(pixels, dtype=np.uint8, order="C")


def to_rgb(
    frame: av.VideoFrame, size: "Size", method: str | None, scaler: VideoReformatter
) -> Pixels:
    """Shrink and convert in one step, by the frame's own matrix and range. HDR is tone-mapped."""
    is_hdr = frame.color_trc in HDR_TRANSFERS
    form = "rgb48le" if is_hdr else "rgb24"
    rgb = scaler.reformat(frame, *size, form, interpolation=method, threads=1).to_ndarray()
    if is_hdr:
        return tone_map(np.asarray(rgb, np.uint16), frame.color_primaries, frame.color_trc)
    return np.asarray(rgb, np.uint8)


def first_frame(source: MediaFile, track: av.VideoStream) -> av.VideoFrame:
    """Decode as little as gives one frame of a newly opened file, or raise `MediaError`."""
    source.require_decoder(track)
    # A recording may begin between key frames, with packets that cannot be decoded.
    packets = dropwhile(lambda packet: not packet.is_keyframe, source.packets(track))
    for packet in chain(packets, [None]):
        with suppress(av.FFmpegError):
            if frames := track.decode(packet):
                return frames[0]
    raise source.undecodable(track)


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
        """Return the key frame nearest to each moment among those that appear within a window.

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
        """Return the last frame to appear by a time, or the first frame if none has."""
        count = int(np.searchsorted(self.shown_seconds, seconds + _ROUNDING_SECONDS, "right"))
        return int(self.shown[max(0, count - 1)])

    def entry(self, number: int) -> int:
        """Return the key frame from which a packet can be decoded."""
        place = max(0, int(np.searchsorted(self.keys, number, "right")) - 1)
        # In an open group, frames stored after a key frame but shown before it need the last group.
        if place and self.seconds[number] < self.seconds[self.keys[place]]:
            place -= 1
        return int(self.keys[place])


def load_index(path: Path, *, verified: bool = False) -> Index:
    """Return a file's index, from memory if the file is unchanged.

    Verifying decodes all of it, once.
    """
    return _load(path, stamp_of(path), verified)


@lru_cache(_INDEXES_KEPT)
def _load(path: Path, stamp: str, verified: bool) -> Index:
    if verified:
        index = _load(path, stamp, False)
        return index if index.verified else _verify(path, index)
    index, in_order = _scan(path)
    return index if in_order else _verify(path, index)


def video_of(source: MediaFile) -> av.VideoStream:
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


def _decode_all(source: MediaFile, index: Index) -> Iterator[tuple[int, bool]]:
    """Yield the packets that give frames, in order, and whether each is a picture that stands
    alone.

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


# With more key frames than this, reading every packet is quicker than seeking to each.
_MOST_KEYS_SHARE = 1 / 8


def load_key_index(path: Path) -> Index:
    """Return an index in which all key frames, and perhaps no others, are `shown`."""
    with open_source(path) as source, suppress(av.FFmpegError):
        if source.container.format.name.startswith("mov") and (index := _from_table(source)):
            return index
    return load_index(path)


def _from_table(source: MediaFile) -> Index | None:
    """Return None unless the key frames that are really in the file bear out its table of packets.

    The table has times of decoding only, so it cannot stand in for a scan of other frames.
    """
    display = Display.of(video_of(source), first_frame(source, video_of(source)))
    track = video_of(source)
    table = list(track.index_entries)
    sizes = np.array([entry.size for entry in table], np.int32)
    keys = {n: (entry.timestamp, entry.pos) for n, entry in enumerate(table) if entry.is_keyframe}
    shown = [number for number in keys if not table[number].is_discard]
    if not shown or len(table) != track.frames or len(keys) > len(table) * _MOST_KEYS_SHARE:
        return None
    seconds, reordered = np.full(len(table), np.nan), False
    # Seeking, because when told to discard all but key frames FFmpeg gives them wrong times.
    for number, (ticks, place) in keys.items():
        source.container.seek(ticks, backward=False, stream=track)
        packet = next(source.packets_alone(track), None)
        if packet is None or not packet.is_keyframe:
            return None
        if (packet.pos, packet.size) != (place, sizes[number]):
            return None
        seconds[number] = source.start_of(packet)
        reordered |= packet.pts != packet.dts
    if track.codec_context.has_b_frames and not reordered:
        return None
    places = np.array([place for _, place in keys.values()])
    index = Index(seconds, sizes, np.array(shown), np.array(list(keys)), places, display)
    return index if (np.diff(index.shown_seconds) > 0).all() else None
