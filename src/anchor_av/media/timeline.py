"""A window at a time, what a timeline shows of a file: frame times, pictures and loudness."""

from contextlib import suppress
from pathlib import Path

import numpy as np

from anchor_av.core.errors import MediaError
from anchor_av.media.decode_cache import DecodeCache
from anchor_av.media.index import Index
from anchor_av.media.probe import content_digest, probe
from anchor_av.media.reader import FrameSpec, LocalMediaReader, Stretch
from anchor_av.media.sound import SAMPLE_RATE, read_sound
from anchor_av.media.workers import guarded_at_once

PEAKS_PER_SECOND = 250
_PEAK_MEMORY_BYTES = 4 * 2**20
_THUMBNAIL_SIDE = 160
_STILL_SIDE = 2560


class Browsing:
    """For any number of threads. All decoding is in workers, and is cached."""

    def __init__(self, media_reader: LocalMediaReader) -> None:
        self._media_reader = media_reader
        self._peaks = DecodeCache("waveforms", _PEAK_MEMORY_BYTES)

    def frame_seconds(self, path: Path, start: float, end: float) -> list[float]:
        """Return when frames appear, from the one on screen at `start` to the first after `end`."""
        times = self._index(path).shown_seconds
        first, last = np.searchsorted(times, [start, end + 1e-5], "right")
        # Rounding by less than a microsecond leaves each time within its own frame.
        return sorted({round(time, 6) for time in times[max(0, first - 1) : last + 1].tolist()})

    def still(self, path: Path, seconds: float, max_side: int = _STILL_SIDE) -> bytes:
        """Return the frame on screen at a time, as a JPEG file."""
        spec = FrameSpec(path, content_digest(path), max_side)
        return self._media_reader.stills(spec, Stretch((seconds, seconds), (seconds,)))[0].jpeg

    def thumbnails(self, path: Path, start: float, step: float, count: int) -> list[bytes | None]:
        """Return a picture from within each of `count` steps, or None where that one is damaged."""
        index, end = self._index(path), probe(path).duration
        cells = [
            (min(end, start + n * step), min(end, start + (n + 1) * step)) for n in range(count)
        ]
        # A key frame, where there is one, because any other needs those before it decoded too.
        numbers = [index.nearest_keys([sum(cell) / 2], cell)[0] for cell in cells]
        moments = tuple(max(0.0, float(index.seconds[number])) for number in numbers)
        spec = FrameSpec(path, content_digest(path), _THUMBNAIL_SIDE)
        with suppress(MediaError):
            return [
                still.jpeg for still in self._media_reader.stills(spec, Stretch((0, end), moments))
            ]
        return [self._thumbnail(path, moment) for moment in moments]

    def peaks(self, path: Path, start: float, end: float) -> bytes:
        """Return `PEAKS_PER_SECOND` bytes a second: the root of the highest sample,
        with 255 for 1.
        """
        end = max(start, min(end, probe(path).duration))
        key = f"{content_digest(path)} {PEAKS_PER_SECOND} {start} {end}"
        return self._peaks.fetch(key, lambda: guarded_at_once(_find_peaks, path, start, end))

    def _thumbnail(self, path: Path, seconds: float) -> bytes | None:
        try:
            return self.still(path, seconds, _THUMBNAIL_SIDE)
        except MediaError:
            return None

    def _index(self, path: Path) -> Index:
        if (index := self._media_reader.index(path, content_digest(path))) is None:
            raise MediaError(f"{path} is an image, whose one frame has no time.")
        return index


def _find_peaks(path: Path, start: float, end: float) -> bytes:
    levels = np.abs(read_sound(path, start, end))
    peaks = np.maximum.reduceat(levels, np.arange(0, len(levels), SAMPLE_RATE // PEAKS_PER_SECOND))
    # The root keeps a quiet sound visible beside a loud one.
    return bytes(np.rint(255 * np.sqrt(peaks)).astype(np.uint8))
