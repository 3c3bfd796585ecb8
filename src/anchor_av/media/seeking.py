"""Decoding chosen frames, and as little else as their codec allows."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, product
from typing import Generic, TypeVar

import av
from av.video.frame import PictureType
from av.video.reformatter import VideoReformatter

from anchor_av.core.errors import MediaError
from anchor_av.media.display import first_frame
from anchor_av.media.index import Index, decode_numbered, video_of
from anchor_av.media.source import Source

Kept = TypeVar("Kept")

# In these a non-reference frame is needed by no other. In HEVC a higher layer may need it.
_CAN_SKIP = {"h264", "mpeg1video", "mpeg2video"}
# Others also refuse a false key frame, which only a decode of the whole file tells from damage.
_REFUSE_ONLY_DAMAGE = {"h264", "hevc"}


@dataclass(frozen=True)
class Run:
    """Packets to decode in one go from the key frame `entry`. Runs do not depend on each other."""

    entry: int
    wanted: frozenset[int]


def plan_runs(index: Index, numbers: Iterable[int]) -> list[Run]:
    """A run for each group of pictures. The longest come first, so that threads end together."""
    groups: dict[int, set[int]] = {}
    for number in numbers:
        groups.setdefault(index.entry(number), set()).add(number)
    runs = [Run(entry, frozenset(wanted)) for entry, wanted in groups.items()]
    return sorted(runs, key=lambda run: (run.entry - max(run.wanted), run.entry))


class RunReader(Generic[Kept]):
    """Decodes runs from a newly opened file. `keep(number, frame, scaler)` shrinks each frame."""

    def __init__(
        self,
        source: Source,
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

    def read(self, run: Run, *, skip: bool) -> dict[int, Kept | MediaError]:
        """Each wanted frame or the damage that spoils it, less any that did not come out."""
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
            found |= self.read(Run(run.entry, others), skip=True)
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

    def _spoilt(self, numbers: Iterable[int], damaged: set[int]) -> dict[int, MediaError]:
        """Decoders paint over damage, and it spreads to every frame up to the next key frame."""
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
        """Numbered packets, beginning at or before a key frame."""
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
