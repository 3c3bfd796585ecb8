"""The media behind each item: found, probed and keyed on its content before anything is bought."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from anchor_av.core.digests import seed_of
from anchor_av.core.errors import MediaError
from anchor_av.core.items import Item, Line
from anchor_av.core.spans import Span
from anchor_av.core.views import View
from anchor_av.media.probe import MediaInfo, content_digest, probe
from anchor_av.media.reader import MediaReader
from anchor_av.media.sound import audible_spans

_LISTEN_SECONDS = 30


@dataclass(frozen=True)
class ItemMedia:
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
    """The sources of a data set's items, each opened when it is first needed.

    `unavailable` holds the reasons already known for an item to have none.
    """

    def __init__(
        self, items: Sequence[Item], unavailable: Mapping[str, str], media_reader: MediaReader
    ) -> None:
        self._items = items
        self._media_reader = media_reader
        self._files: dict[str, tuple[MediaInfo, str] | MediaError] = {}
        self._sources: dict[str, ItemMedia | MediaError] = {
            name: MediaError(reason) for name, reason in unavailable.items()
        }
        self._audible: dict[tuple[str, Span], bool] = {}
        self._rings: dict[object, list[tuple[int, Item]]] = {}

    def source(self, item: Item) -> ItemMedia | MediaError:
        if item.id not in self._sources:
            self._sources[item.id] = self._find(item)
        return self._sources[item.id]

    def playable(self, items: Iterable[Item]) -> Iterator[tuple[Item, ItemMedia]]:
        return ((item, s) for item in items if isinstance(s := self.source(item), ItemMedia))

    def is_audible(self, source: ItemMedia) -> bool:
        """Return whether there is anything to hear: a track of silence is no cue."""
        key = (source.digest, source.window)
        if key not in self._audible:
            self._audible[key] = source.info.has_sound and self._holds_sound(source)
        return self._audible[key]

    def donor(self, item: Item, own: ItemMedia, seed: int) -> ItemMedia | None:
        """Return a seeded choice among the audible clips of other groups."""
        group = item.group_or_media
        others = (other for other in self._ring(seed, ()) if other.group_or_media != group)
        sources = (source for _, source in self.playable(others) if source.digest != own.digest)
        return next(filter(self.is_audible, sources), None)

    def example(
        self, item: Item, own: ItemMedia, seed: int, *, same_template: bool
    ) -> tuple[Item, ItemMedia] | None:
        """Return a seeded choice among the solved items of the same task, on other media."""
        template = item.tags.get("template")
        if template is None:
            return None
        others = (
            other
            for other in self._ring(seed, (item.tags.get("task"),))
            if other.answer is not None
            and (other.tags.get("template") == template) == same_template
        )
        return next((pair for pair in self.playable(others) if pair[1].digest != own.digest), None)

    def _ring(self, seed: int, task: tuple[object, ...]) -> Iterator[Item]:
        """Return all items, or those of one task, from a seeded place in a fixed circular order.

        Each keeps its own place, so adding items changes few choices.
        """
        key = repr(task)
        if key not in self._rings:
            members = (i for i in self._items if not task or i.tags.get("task") == task[0])
            placed = ((seed_of(Path(i.media).name, i.segment, i.question), i) for i in members)
            self._rings[key] = sorted(placed, key=lambda entry: entry[0])
        ring = self._rings[key]
        first = bisect_left(ring, seed, key=lambda entry: entry[0])
        return (ring[(first + step) % len(ring)][1] for step in range(len(ring)))

    def _find(self, item: Item) -> ItemMedia | MediaError:
        path = Path(item.media)
        if item.media not in self._files:
            try:
                self._files[item.media] = probe(path), content_digest(path)
            except MediaError as error:
                self._files[item.media] = error
        found = self._files[item.media]
        if isinstance(found, MediaError):
            return found
        info, content = found
        if info.kind == "image":
            return ItemMedia(path, content, info, (0.0, 0.0), ())
        start, end = item.segment or (0.0, info.duration)
        if start >= info.duration:
            return MediaError(
                f"The segment starts at {start:g} s, but {path.name} lasts {info.duration:g} s. "
                "Fix the segment or the media path."
            )
        return ItemMedia(path, content, info, (start, min(end, info.duration)), item.subtitles)

    def _holds_sound(self, source: ItemMedia) -> bool:
        start, end = source.window
        try:
            while start < end:
                until = min(end, start + _LISTEN_SECONDS)
                if audible_spans(
                    self._media_reader.sound(source.path, source.digest, start, until)
                ):
                    return True
                start = until
        except MediaError:
            # Damaged is not silent. Whatever needs this sound will fail by name when it is asked.
            return True
        return False
