"""The media behind each item: found, probed and keyed on its content before anything is bought."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from anchor_av.core.digests import digest, seed_of
from anchor_av.core.errors import MediaError
from anchor_av.core.items import Item, Line
from anchor_av.core.spans import Span
from anchor_av.core.views import Soundtrack, View
from anchor_av.media.probe import MediaInfo, content_digest, probe
from anchor_av.media.sound import audible_spans, read_sound
from anchor_av.running.store import Store

_LISTEN_SECONDS = 30


@dataclass(frozen=True)
class Source:
    """An item's media file, and the part of it that the item is about."""

    path: Path
    digest: str
    info: MediaInfo
    window: Span
    subtitles: tuple[Line, ...]

    @property
    def view(self) -> View:
        """Everything that the file has to show."""
        return View(
            window=self.window, pictures=self.info.size is not None, sound=self.info.has_sound
        )


class Library:
    """The sources of a run's items. `unavailable` holds the reasons already known for none."""

    def __init__(self, items: Iterable[Item], unavailable: Mapping[str, str], store: Store) -> None:
        self._store = store
        self._files: dict[str, tuple[MediaInfo, str] | MediaError] = {}
        self._audible: dict[tuple[str, Span], bool] = {}
        self._groups: dict[str, set[str]] = {}
        self.sources: dict[str, Source | MediaError] = {}
        for item in items:
            known = unavailable.get(item.id)
            source = self.sources[item.id] = MediaError(known) if known else self._find(item)
            if isinstance(source, Source):
                self._groups.setdefault(source.digest, set()).add(item.group or item.media)

    @property
    def has_sound(self) -> bool:
        return bool(self._sounding)

    def is_audible(self, source: Source) -> bool:
        """Whether there is anything to hear: a track of silence is no cue."""
        key = (source.digest, source.window)
        if key not in self._audible:
            self._audible[key] = source.info.has_sound and _holds_sound(source)
        return self._audible[key]

    def donor(self, item: Item, seed: int) -> Source | None:
        """A seeded choice among the audible clips of other groups.

        Each clip keeps its own place in the order, so adding items changes few choices.
        """
        own = self.sources[item.id]
        assert isinstance(own, Source)
        ring = self._sounding
        first = next((index for index, (place, _) in enumerate(ring) if place >= seed), 0)
        others = (
            source
            for _, source in (*ring[first:], *ring[:first])
            if not self._groups[source.digest] & self._groups[own.digest]
        )
        return next((source for source in others if self.is_audible(source)), None)

    def source_of(self, soundtrack: Soundtrack) -> Source:
        return self._by_content[soundtrack.digest, soundtrack.window]

    @cached_property
    def _by_content(self) -> dict[tuple[str, Span], Source]:
        return {(s.digest, s.window): s for s in self.sources.values() if isinstance(s, Source)}

    @cached_property
    def _sounding(self) -> list[tuple[int, Source]]:
        placed = ((seed_of(key), s) for key, s in self._by_content.items() if s.info.has_sound)
        return sorted(placed, key=lambda entry: entry[0])

    def _find(self, item: Item) -> Source | MediaError:
        path = Path(item.media)
        if item.media not in self._files:
            try:
                self._files[item.media] = probe(path), self._digest(path)
            except MediaError as error:
                self._files[item.media] = error
        found = self._files[item.media]
        if isinstance(found, MediaError):
            return found
        info, content = found
        if info.kind == "image":
            return Source(path, content, info, (0.0, 0.0), ())
        start, end = item.segment or (0.0, info.duration)
        if start >= info.duration:
            return MediaError(
                f"The segment starts at {start:g} s, but {path.name} lasts {info.duration:g} s. "
                "Fix the segment or the media path."
            )
        return Source(path, content, info, (start, min(end, info.duration)), item.subtitles)

    def _digest(self, path: Path) -> str:
        """Hashing hours of video takes minutes, so a file that was not touched is hashed once."""
        stat = path.stat()
        stamp = digest(str(path), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_ino)
        if not (content := self._store.find_digest(stamp)):
            content = content_digest(path)
            self._store.add_digest(stamp, content)
        return content


def _holds_sound(source: Source) -> bool:
    start, end = source.window
    try:
        while start < end:
            if audible_spans(read_sound(source.path, start, min(end, start + _LISTEN_SECONDS))):
                return True
            start += _LISTEN_SECONDS
    except MediaError:
        # Damaged is not silent. Whatever needs this sound will fail by name when it is asked.
        return True
    return False
