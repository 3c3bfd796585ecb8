"""What a media file holds, found without decoding all of it."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import av

from anchor_av.core.digests import stored_as
from anchor_av.core.errors import MediaError
from anchor_av.media.cache import Cache
from anchor_av.media.index import Display, first_frame
from anchor_av.media.pictures import HDR_TRANSFERS, read_still, still_hdr_tags
from anchor_av.media.sound import Mix, find_mix
from anchor_av.media.source import MediaFile, open_source, stamp_of
from anchor_av.media.workers import guarded

if TYPE_CHECKING:
    from anchor_av.core.geometry import Size

# Raise this when the same file would be described differently.
_FORMAT = 2
_DIGEST_FORMAT = 1


@stored_as("MediaInfo", "kind", "duration", "size", "has_sound", "hdr", "remixed")
@dataclass(frozen=True)
class MediaInfo:
    """`duration` is when the last track ends. `size` is (width, height) as displayed.

    `remixed` says that the sound is not simply the mean of the default track's channels.
    """

    kind: Literal["video", "audio", "image"]
    duration: float
    size: "Size | None"
    has_sound: bool
    hdr: bool = False
    remixed: bool = False


def probe(path: Path) -> MediaInfo:
    """Describe a local file. Raises `MediaError` if it is missing or cannot be decoded.

    The work is done in a worker, and remembered in the cache until the file changes.
    """
    kind, duration, size, *flags = json.loads(_recall("probes", _FORMAT, path, _probe_apart))
    return MediaInfo(kind, duration, size and (size[0], size[1]), *flags)


def content_digest(path: str | Path) -> str:
    """Return the SHA-256 of a file's bytes, in hexadecimal. Remembered until the file changes."""
    return _recall("digests", _DIGEST_FORMAT, Path(path), _hash)


def _recall(kind: str, version: int, path: Path, find: Callable[[Path], str]) -> str:
    stamp, cache = stamp_of(path), Cache(kind)
    if (known := cache.get(f"{version} {stamp}")) is not None:
        return known.decode()
    found = find(path)
    # A file that changed meanwhile has a new stamp, so this entry would never be read.
    cache.put(f"{version} {stamp}", found.encode())
    return found


def _hash(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise MediaError(f"{path} cannot be read ({error.strerror}). Copy it again.") from error


def _probe_apart(path: Path) -> str:
    return json.dumps(astuple(guarded(_describe, path)))


def _describe(path: Path) -> MediaInfo:
    if (still := read_still(path)) is not None:
        size = still.shape[1], still.shape[0]
        return MediaInfo("image", 0.0, size, has_sound=False, hdr=bool(still_hdr_tags(path)))
    mix = find_mix(path)
    remixed = mix != Mix()
    with open_source(path) as source:
        source.choose_sound(mix.track)
        if source.audio is not None:
            source.require_decoder(source.audio)
        if source.video is None:
            return MediaInfo("audio", true_end(source), None, has_sound=True, remixed=remixed)
        first = first_frame(source, source.video)
        size = Display.of(source.video, first).size(first)
        hdr = first.color_trc in HDR_TRANSFERS
        return MediaInfo("video", true_end(source), size, source.audio is not None, hdr, remixed)


def true_end(source: MediaFile) -> float:
    """Return when the last packet that is really in the file ends.

    The header only says where to look.
    """
    claimed = (source.container.duration or 0) / av.time_base
    back = 1.0
    while back < claimed and source.seek(claimed - back):
        if (end := _end_from_here(source)) is not None:
            return end
        back *= 4
    source.rewind()
    if (end := _end_from_here(source)) is None:
        raise MediaError(f"{source.path} has a header and nothing to play. Download it again.")
    return end


def _end_from_here(source: MediaFile) -> float | None:
    ends = (
        source.seconds(start + (packet.duration or 0), packet.stream)
        for packet in source.packets(*source.tracks)
        if not packet.is_discard and (start := source.ticks_of(packet)) is not None
    )
    end = max(ends, default=None)
    # Without rounding, a file of 4 s can come out a hair short of a span that ends at 4.
    return None if end is None else round(end, 6)
