"""Decoding chosen frames, and as little else as their codec allows."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

import av
from av.video.frame import PictureType
from av.video.reformatter import VideoReformatter

from anchor_av.media.display import first_frame
from anchor_av.media.index import Index, decode_numbered, video_of
from anchor_av.media.pictures import Pixels
from anchor_av.media.source import Source

# In these a non-reference frame is needed by no other. In HEVC a higher layer may need it.
_CAN_SKIP = {"h264", "mpeg1video", "mpeg2video"}


@dataclass(frozen=True)
class Run:
    """Packets to decode in one go from the key frame `entry`. Runs do not depend on each other."""

    entry: int
    wanted: frozenset[int]


def plan_runs(index: Index, numbers: Iterable[int]) -> list[Run]:
    """Group wanted packets into runs that do not overlap, in the order of the file."""
    groups: list[tuple[int, set[int]]] = []
    reach = -1
    for entry, number in sorted((index.entry(number), number) for number in numbers):
        if entry > reach:
            groups.append((entry, set()))
        groups[-1][1].add(number)
        reach = max(reach, number)
    return [Run(entry, frozenset(wanted)) for entry, wanted in groups]


class RunReader:
    """Decodes runs from a newly opened file."""

    def __init__(self, source: Source, index: Index, max_side: int) -> None:
        self._source = source
        self._index = index
        self._max_side = max_side
        self._scaler = VideoReformatter()
        # Only the first packet names the encoder, and the decoder needs that name to undo the
        # quirks of old ones. So it is decoded first, and this decoder is kept across rewinds.
        first_frame(source, video_of(source))
        self._decoder = video_of(source).codec_context

    def read(self, run: Run, *, skip: bool) -> dict[int, Pixels]:
        """The run's wanted frames, less any that did not come out. Damage raises `MediaError`."""
        found: dict[int, Pixels] = {}
        damaged: set[int] = set()
        # Files mark false key frames, and some decoders build on those with grey in place of what
        # they lack. Nothing is believed until the entry has come out as a whole picture.
        true_key = run.entry == self._index.keys[0]
        for number, frame in self._decode(run, skip and self._decoder.name in _CAN_SKIP):
            if frame is None or frame.is_corrupt:
                damaged.add(number)
                continue
            true_key |= number == run.entry and frame.pict_type == PictureType.I
            if number in run.wanted:
                found[number] = self._index.display.pixels(frame, self._max_side, self._scaler)
        if not true_key:
            return {}
        self._refuse_damage(run, damaged)
        return found

    def _decode(self, run: Run, skip: bool) -> Iterator[tuple[int, av.VideoFrame | None]]:
        """Frames with their packets' numbers. None stands for a packet that was refused."""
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

    def _refuse_damage(self, run: Run, damaged: set[int]) -> None:
        """Decoders paint over damage, and it spreads to every frame up to the next key frame."""
        index = self._index
        # A broken last packet only means that the file was cut off there.
        for broken in sorted(damaged - {len(index.sizes) - 1}):
            for number in run.wanted:
                entry = index.entry(number)
                leads = broken != number and index.seconds[broken] < index.seconds[entry]
                if entry <= broken <= number and not leads:
                    raise self._source.damaged(video_of(self._source), index.seconds[broken])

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
        """Numbered packets, beginning at or before a key frame."""
        index, source = self._index, self._source
        # Some containers seek by the time of decoding, or by guesswork, and land too late.
        for back in (0.0, 1.0, 8.0):
            if not source.seek(float(index.seconds[entry]) - back):
                break
            packets = source.packets(video_of(source))
            for packet in packets:
                landed = None if packet.pos is None else index.key_at_byte.get(packet.pos)
                if landed is None or packet.size != index.sizes[landed]:
                    continue
                if landed <= entry:
                    return enumerate(chain([packet], packets), landed)
                break
        source.rewind()
        return enumerate(source.packets(video_of(source)))
