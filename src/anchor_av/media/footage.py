"""What a run takes from its media files: each piece decoded once, apart, and cached."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from anchor_av.core.geometry import Size
from anchor_av.media.frames import sample_frames
from anchor_av.media.pictures import encode_jpeg
from anchor_av.media.sound import Samples, read_sound


@dataclass(frozen=True)
class Reel:
    """A media file's pictures at one size. `digest` is the key of the file's content."""

    path: Path
    digest: str
    max_side: int
    # Whether each moment gets the nearest key frame, not the frame on screen then.
    key_frames: bool = False


@dataclass(frozen=True)
class Still:
    """A frame, and when it really appears."""

    seconds: float
    size: Size
    jpeg: bytes = field(repr=False)


@dataclass(frozen=True)
class Stretch:
    """Moments that are fetched together. Key frames are taken from within `window` only."""

    window: tuple[float, float]
    moments: tuple[float, ...]


class Footage(Protocol):
    """Safe to use from many threads. What cannot be decoded raises `MediaError`."""

    def expect(self, reel: Reel, stretches: Iterable[Stretch]) -> None:
        """Start on all that will be fetched of this reel, in this order. Returns at once."""

    def stills(self, reel: Reel, stretch: Stretch) -> Sequence[Still]:
        """One for each moment, expected or not."""

    def sound(self, path: Path, digest: str, start: float, end: float) -> Samples:
        """As `read_sound`. The caller may change the array."""

    def close(self) -> None:
        """Drop what is still expected."""


class LocalFootage:
    """Footage from this machine's workers and cache."""

    def expect(self, reel: Reel, stretches: Iterable[Stretch]) -> None:
        pass

    def stills(self, reel: Reel, stretch: Stretch) -> Sequence[Still]:
        return [
            Still(f.seconds, (f.pixels.shape[1], f.pixels.shape[0]), encode_jpeg(f.pixels))
            for f in sample_frames(reel.path, stretch.moments, reel.max_side)
        ]

    def sound(self, path: Path, digest: str, start: float, end: float) -> Samples:
        return read_sound(path, start, end)

    def close(self) -> None:
        pass
