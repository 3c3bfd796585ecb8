"""The index of a video track: which packet is on screen when, and where decoding can begin.

Packets are known by their number in the file, which unlike a timestamp is always unique.
"""

import threading
from array import array
from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import av
import numpy as np
from av.video.frame import PictureType
from numpy.typing import NDArray

from anchor_av.core.errors import MediaError
from anchor_av.media.display import Display, first_frame
from anchor_av.media.source import Source, open_source

# An index takes about 30 bytes a frame: 6 MB for two hours.
_INDEXES_KEPT = 16
# Far above the error of float arithmetic, and far below the length of any frame.
_ROUNDING_SECONDS = 1e-6


@dataclass(frozen=True)
class Index:
    """`seconds` and `sizes` have an entry for each packet; the rest hold packet numbers."""

    seconds: NDArray[np.float64]
    sizes: NDArray[np.int32]
    # The packets that give a frame, in the order shown, and the time of each.
    shown: NDArray[np.int64]
    shown_seconds: NDArray[np.float64]
    keys: NDArray[np.int64]
    # Key frames by their place in the file, to tell where a seek has landed.
    key_at_byte: dict[int, int]
    display: Display
    # Whether `shown` and `keys` were seen in a full decode, rather than inferred from the packets.
    verified: bool = False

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


_recent: OrderedDict[tuple[Path, int, int], Index] = OrderedDict()
_lock = threading.Lock()


def load_index(path: Path, *, verified: bool = False) -> Index:
    """A file's index, from memory if the file is unchanged. Verifying decodes all of it, once."""
    status = path.stat()
    key = (path.resolve(), status.st_size, status.st_mtime_ns)
    with _lock:
        index = _recent.get(key)
    # Built outside the lock, so that a long video does not hold up the others.
    if index is None:
        index, in_order = _scan(path)
        verified = verified or not in_order
    if verified and not index.verified:
        index = _verify(path, index)
    with _lock:
        _recent[key] = index
        _recent.move_to_end(key)
        if len(_recent) > _INDEXES_KEPT:
            _recent.popitem(last=False)
    return index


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
        times, sizes, shown, keys = array("d"), array("i"), array("q"), array("q")
        key_at_byte: dict[int, int] = {}
        cut_short = False
        for number, packet in enumerate(source.packets(track)):
            start = source.start_of(packet)
            times.append(np.nan if start is None else start)
            sizes.append(packet.size)
            if packet.is_keyframe and start is not None:
                keys.append(number)
                if packet.pos is not None:
                    key_at_byte.setdefault(packet.pos, number)
            if keys and start is not None and not packet.is_discard:
                shown.append(number)
            cut_short = packet.is_corrupt
        if cut_short and shown and shown[-1] == len(times) - 1:
            shown.pop()
        if not shown:
            raise source.undecodable(track)
        may_reorder = track.codec_context.has_b_frames
    seconds, numbers = np.array(times), np.array(shown)
    if (np.diff(seconds[keys]) < 0).any():
        raise MediaError(
            f"{path}: its clock jumps backwards, as when recordings are joined end to end. "
            "Convert it to MP4."
        )
    # Times that only ever rise, in a codec that reorders frames, may be those of decoding.
    in_order = not may_reorder or bool((np.diff(seconds[numbers]) < 0).any())
    numbers = numbers[np.argsort(seconds[numbers], kind="stable")]
    index = Index(
        seconds, np.array(sizes), numbers, seconds[numbers], np.array(keys), key_at_byte, display
    )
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
    first, *others = index.keys.tolist()
    keys = np.array([first, *(key for key in others if is_whole.get(key))])
    return replace(
        index, seconds=seconds, shown=shown, shown_seconds=seconds[shown], keys=keys, verified=True
    )


def _decode_all(source: Source, index: Index) -> Iterator[tuple[int, bool]]:
    """The packets that give frames, in order, and whether each is a picture that stands alone.

    Damaged packets keep their place, so that asking for one fails instead of giving a neighbour.
    """
    decoder = video_of(source).codec_context
    last = len(index.sizes) - 1
    for number, packet in enumerate(chain(source.packets(video_of(source)), [None])):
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
