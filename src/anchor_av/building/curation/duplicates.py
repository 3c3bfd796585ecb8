"""Questions that are asked twice about the same stretch of the same media."""

from unicodedata import normalize

from anchor_av.building.workshop import RejectedError
from anchor_av.core.digests import digest
from anchor_av.core.items import Item
from anchor_av.core.spans import Span
from anchor_av.running.sources import Source

# Marks within a word stay, so that 1.5 is not 15, nor C++ C.
_QUOTES = "\"'“”‘’«»¿¡"
_STOPS = ".,;:!?。"


class Duplicates:
    """Remembers the items that it has let through."""

    def __init__(self) -> None:
        self._seen: dict[str, list[tuple[Span, str]]] = {}

    def admit(self, item: Item, source: Source) -> Item:
        """The item, unless an earlier one is the same. Its wrong options do not matter."""
        texts = [_plain(item.question), _plain(item.answer or "")]
        if item.answer is None or texts[1].endswith("above"):
            # "None of the above" says nothing by itself.
            texts += sorted(map(_plain, item.options))
        # "At 3s" is another moment in a segment that starts elsewhere.
        timed = item.clock == "segment" and any(map(str.isdigit, "".join(texts)))
        key = digest(source.digest, texts, source.window[0] if timed else 0.0)
        earlier = self._seen.setdefault(key, [])
        for window, name in earlier:
            if _mostly_overlap(window, source.window):
                raise RejectedError(f"Duplicate: of {name}.")
        earlier.append((source.window, item.id))
        return item


def _plain(text: str) -> str:
    words = normalize("NFKC", text).casefold().replace("’", "'").split()
    return " ".join(filter(None, (w.lstrip(_QUOTES).rstrip(_QUOTES + _STOPS) for w in words)))


def _mostly_overlap(one: Span, other: Span) -> bool:
    """By half of the shorter. Neighbouring segments often share a sliver."""
    shared = min(one[1], other[1]) - max(one[0], other[0])
    return shared >= min(one[1] - one[0], other[1] - other[0]) / 2
