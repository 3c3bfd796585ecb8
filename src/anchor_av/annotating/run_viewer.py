"""A run, opened for people to look through and to rate."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from anchor_av.annotating.blind_rating import BlindRating
from anchor_av.annotating.errors import UnknownError
from anchor_av.annotating.rating_log import RatingLog
from anchor_av.core.collector import collector_paused
from anchor_av.core.digests import digest
from anchor_av.formats.locate import Finder, file_name
from anchor_av.formats.values import shown
from anchor_av.reporting.browsing import Browser, Listed
from anchor_av.reporting.playback import item_playback, reply_playback
from anchor_av.reporting.results import read_results
from anchor_av.running.store import Store


class RunViewer:
    """Files that are no longer where the run found them are looked for under `media`, by name."""

    def __init__(self, store: Store, folder: Path, media: Path | None) -> None:
        self.info, places = store.info(), store.positions()
        with collector_paused():
            results = read_results([store])
            self.browser = Browser(results, sorted(places, key=places.__getitem__))
        self.rating = BlindRating(results, RatingLog(folder))
        self._finder = Finder(folder, media)
        self._files = {digest(path): path for path in {item.media for item in self.browser.items}}

    def find(self, key: str) -> Path | None:
        """The run's own media file with this key."""
        found = self._finder.find(self._files[key]).path if key in self._files else None
        return Path(found) if found else None

    def item(self, id: str, search: str, wanted: Mapping[str, str]) -> dict[str, Any]:
        """An item with all its replies in brief, and its neighbours under these filters."""
        replies = self._replies_to(id)
        item = replies[0].row.item
        key = digest(item.media)
        return {
            "item": item_playback(item),
            "file": file_name(item.media),
            "media": key if self.find(key) else None,
            "replies": [reply.summary() for reply in replies],
            **self.browser.neighbours(id, search, wanted),
        }

    def reply(self, id: str, place: int) -> dict[str, Any]:
        if place >= len(replies := self._replies_to(id)):
            raise UnknownError(f"The item {shown(id)} has no such reply. Choose from the list.")
        return reply_playback(replies[place])

    def _replies_to(self, id: str) -> list[Listed]:
        if replies := self.browser.replies_to(id):
            return replies
        raise UnknownError(f"The run has no item with the id {shown(id)}. Choose from the list.")
