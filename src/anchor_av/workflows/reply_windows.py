"""As much as is known of what a model was shown elsewhere. Nothing is guessed."""

from collections import defaultdict
from pathlib import Path
from typing import Literal

from anchor_av.core.geometry import BoxConvention
from anchor_av.core.items import Item
from anchor_av.core.results import Shown
from anchor_av.formats.fitting import inspect
from anchor_av.media.probe import MediaInfo
from anchor_av.running.progress import log

Clock = Literal["media", "segment"]

_NO_CLOCK = (
    "they are segments, and it is not known where the model's clock began. "
    "Give --clock media or --clock segment"
)
_NO_LENGTH = "the length of their media is not known. Give --media DIR"
_NO_SIZE = "boxes need the size of the picture. Give --media DIR"
_LATE = "their segments start after the end of their media. Check the files"


class Windows:
    """Opens each media file once, and remembers which items had too little to go on."""

    def __init__(self, clock: Clock | None, boxes: BoxConvention | None) -> None:
        self._clock = clock
        self._boxes = boxes
        self._facts: dict[str, MediaInfo | None] = {}
        self._unknown: dict[str, set[str]] = defaultdict(set)

    def duration(self, media: str) -> float | None:
        facts = self._probe(media)
        return facts.duration if facts else None

    def shown(self, item: Item, clock_origin: float | None) -> Shown | None:
        """None leaves grounding not applicable. `clock_origin` is what the reply's file says."""
        found = self._shown(item, clock_origin)
        if isinstance(found, Shown):
            return found
        if item.reference or item.boxes:
            self._unknown[found].add(item.id)
        return None

    def log_unknown(self) -> None:
        for cause, items in self._unknown.items():
            log.warning("Items whose grounding is not scored: %d, as %s.", len(items), cause)

    def _shown(self, item: Item, origin: float | None) -> Shown | str:
        facts = self._probe(item.media)
        if facts is None:
            if item.segment is None:
                return _NO_LENGTH
            start, end = item.segment
        elif facts.kind == "image":
            start = end = 0.0
        else:
            start, end = item.segment or (0.0, facts.duration)
            end = min(end, facts.duration)
            if start >= end:
                return _LATE
        if self._clock or (origin is None and start == 0):
            origin = start if self._clock == "segment" else 0.0
        if origin is None:
            return _NO_CLOCK
        boxed = item.boxes or item.pixel_boxes or any(step.boxes for step in item.reference)
        # Judged on its times alone, the item would be easier to ground than the others.
        if self._boxes and boxed and facts is None:
            return _NO_SIZE
        size = facts.size if facts and self._boxes else None
        return Shown(
            window=(start, end),
            clock_origin=origin,
            frame_size=size,
            boxes=self._boxes if size else None,
            recorded=False,
        )

    def _probe(self, media: str) -> MediaInfo | None:
        if media not in self._facts:
            # A path that was found is absolute. Any other could name a stranger in this folder.
            facts = inspect(media) if Path(media).is_absolute() else None
            self._facts[media] = facts if isinstance(facts, MediaInfo) else None
        return self._facts[media]
