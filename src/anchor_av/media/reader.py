"""What a run takes from its media files: each piece decoded once, apart, and cached."""

import threading
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Protocol

import numpy as np

from anchor_av.core.errors import MediaError
from anchor_av.media.decode_cache import DecodeCache
from anchor_av.media.decoding import Decoding, Still, VideoFile, index_bytes
from anchor_av.media.frames import check_request, refuse_past_end
from anchor_av.media.index import Index
from anchor_av.media.probe import content_digest, probe
from anchor_av.media.sound import SAMPLE_RATE, Samples, check_span, read_sound
from anchor_av.media.source import stamp_of
from anchor_av.media.workers import guarded, guarded_at_once

_SCANS_AT_ONCE = 2
_INDEXES_KEPT = 8
_INDEX_MEMORY_BYTES = 8 * 2**20
_SOUND_MEMORY_BYTES = 24 * 2**20
# Longer sound is decoded in pieces, so that only the caller ever holds the whole of it.
_PIECE_SECONDS = 300


@dataclass(frozen=True)
class FrameSpec:
    """A media file's pictures at one size. `digest` is the key of the file's content."""

    path: Path
    digest: str
    max_side: int
    # Whether each moment gets the nearest key frame, not the frame on screen then.
    key_frames: bool = False


@dataclass(frozen=True)
class Stretch:
    """Moments that are fetched together. Key frames are taken from within `window` only."""

    window: tuple[float, float]
    moments: tuple[float, ...]


class MediaReader(Protocol):
    """Safe to use from many threads. What cannot be decoded raises `MediaError`."""

    # How many videos it takes to keep it busy.
    breadth: int

    def expect(self, spec: FrameSpec, stretches: Iterable[Stretch]) -> None:
        """Start on all that will be fetched of this reel, in this order. Returns at once."""

    def stills(self, spec: FrameSpec, stretch: Stretch) -> Sequence[Still]:
        """Return one for each moment, expected or not."""

    def sound(self, path: Path, digest: str, start: float, end: float) -> Samples:
        """As `read_sound`. The caller may change the array."""

    def close(self) -> None:
        """Drop what is still expected."""


class LocalMediaReader:
    """Footage from this machine's workers and cache.

    What fails is not tried again by this object, and is never stored.
    """

    breadth = 1

    def __init__(self) -> None:
        self._decoding = Decoding()
        self._indexes = DecodeCache("indexes", _INDEX_MEMORY_BYTES)
        self._sounds = DecodeCache("sound", _SOUND_MEMORY_BYTES)
        self._film = lru_cache(_INDEXES_KEPT)(self._load_film)
        self._scans = threading.Semaphore(_SCANS_AT_ONCE)
        self._digests: dict[str, str] = {}
        # By digest: what is expected, but has yet to be looked up in the file's index.
        self._unplanned: dict[str, list[tuple[FrameSpec, Stretch]]] = {}
        self._planning = threading.Lock()

    def expect(self, spec: FrameSpec, stretches: Iterable[Stretch]) -> None:
        expected = [(spec, stretch) for stretch in dict.fromkeys(stretches)]
        if expected:
            with self._planning:
                self._unplanned.setdefault(spec.digest, []).extend(expected)
            self._decoding.plan_later(partial(self._plan, spec))

    def stills(self, spec: FrameSpec, stretch: Stretch) -> Sequence[Still]:
        check_request(spec.path, stretch.moments, spec.max_side)
        # First, so that a group of pictures is decoded for all who will want it in one go.
        film = self._plan(spec)
        if film.index is not None:
            refuse_past_end(spec.path, film.index, stretch.moments, lambda p: probe(p).duration)
        numbers = _frame_numbers(film, spec, stretch)
        found = self._decoding.fetch(film, numbers, spec.max_side)
        stills = {number: Still.from_bytes(data) for number, data in found.items()}
        return [stills[number] for number in numbers]

    def sound(self, path: Path, digest: str, start: float, end: float) -> Samples:
        check_span(path, start, end)
        samples = np.zeros(round((end - start) * SAMPLE_RATE), np.float32)
        # Even no samples take one piece, so that a missing track is always an error.
        for first in range(0, max(1, len(samples)), _PIECE_SECONDS * SAMPLE_RATE):
            begins = start + first / SAMPLE_RATE
            span = float(begins), float(min(end, begins + _PIECE_SECONDS))
            decode = partial(self._decode_sound, path, digest, *span)
            piece = np.frombuffer(self._sounds.fetch(f"{digest} {span}", decode), "<f4")
            samples[first : first + len(piece)] = piece[: len(samples) - first]
        return samples

    def close(self) -> None:
        with self._planning:
            self._unplanned.clear()
            self._decoding.drop_expected()

    def index(self, path: Path, digest: str) -> Index | None:
        """Return when a video's frames appear. None for an image."""
        return self._film(path, digest).index

    def _plan(self, spec: FrameSpec) -> VideoFile:
        film = self._film(spec.path, spec.digest)
        with self._planning:
            frames: list[tuple[int, int]] = []
            for each, stretch in self._unplanned.pop(spec.digest, []):
                # A stretch that is at fault is refused when it is fetched.
                with suppress(MediaError, ValueError):
                    check_request(each.path, stretch.moments, each.max_side)
                    frames += ((n, each.max_side) for n in _frame_numbers(film, each, stretch))
            self._decoding.expect(film, frames)
        return film

    def _load_film(self, path: Path, digest: str) -> VideoFile:
        check = partial(self._check, path, digest)

        def scan() -> bytes:
            # A scan reads the whole file, so it stays out of the way of short jobs.
            with self._scans:
                data = guarded_at_once(index_bytes, path)
            check()
            return data

        data = self._indexes.fetch(digest, scan)
        return VideoFile(path, digest, Index.from_bytes(data) if data else None, check)

    def _decode_sound(self, path: Path, digest: str, start: float, end: float) -> bytes:
        samples = guarded(read_sound, path, start, end)
        self._check(path, digest)
        return samples.astype("<f4", copy=False).tobytes()

    def _check(self, path: Path, digest: str) -> None:
        if (stamp := stamp_of(path)) not in self._digests:
            self._digests[stamp] = content_digest(path)
        if self._digests[stamp] != digest:
            raise MediaError(f"{path} has changed since the run began. Run the command again.")


def _frame_numbers(film: VideoFile, spec: FrameSpec, stretch: Stretch) -> list[int]:
    if film.index is None:
        return [0] * len(stretch.moments)
    if spec.key_frames:
        return film.index.nearest_keys(stretch.moments, stretch.window)
    return [film.index.on_screen(moment) for moment in stretch.moments]
