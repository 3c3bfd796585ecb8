"""An index of key frames alone, which an MP4 file gives without being read through."""

from contextlib import suppress
from pathlib import Path

import av
import numpy as np

from anchor_av.media.display import Display, first_frame
from anchor_av.media.index import Index, load_index, video_of
from anchor_av.media.source import Source, open_source

# With more key frames than this, reading every packet is quicker than seeking to each.
_MOST_KEYS_SHARE = 1 / 8


def load_key_index(path: Path) -> Index:
    """An index in which all key frames, and perhaps no others, are `shown`."""
    with open_source(path) as source, suppress(av.FFmpegError):
        if source.container.format.name.startswith("mov") and (index := _from_table(source)):
            return index
    return load_index(path)


def _from_table(source: Source) -> Index | None:
    """None unless the key frames that are really in the file bear out its table of packets.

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
