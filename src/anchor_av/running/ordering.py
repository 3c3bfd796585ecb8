"""The order in which an item's options are offered."""

import random
import re
from collections import deque
from collections.abc import Iterator
from itertools import count

from anchor_av.core.digests import seed_of
from anchor_av.core.items import Item
from anchor_av.core.results import Arm

_LETTER = r"\(?[A-H]\)?"
# "Both A and B" would name other options once those have moved.
_NAMES_LETTERS = re.compile(
    r"(?i:(?:both|either|neither|only|options?|choices?|answers?) )*"
    rf"{_LETTER}(?:,? (?:and|n?or|&) |, ){_LETTER}(?!\w)"
)
_NAMES_ITS_PLACE = re.compile(r"\b(?:all|none|both|neither|any) (?:of )?the above\b", re.IGNORECASE)


def offerings(item: Item, arm: Arm) -> list[Item]:
    """The item as it is put to the model: once, or in each rotation for a circular arm.

    The order depends on the seed and the item's id alone, so it is the same for every model and
    condition, and for anyone's copy of the media.
    """
    options = item.options
    if not options or not (arm.shuffled or arm.circular):
        return [item]
    places = _movable(options)
    order = deque(places)
    if arm.shuffled:
        order = deque(sorted(places, key=lambda place: seed_of(arm.seed, item.id, place)))
    offered = []
    for _ in range(len(options) if arm.circular else 1):
        moved = dict(zip(places, order, strict=True))
        texts = tuple(options[moved.get(place, place)] for place in range(len(options)))
        offered.append(item.model_copy(update={"options": texts}))
        order.rotate()
    return offered


def reorderings(
    options: tuple[str, ...], chosen: int, chance: random.Random
) -> Iterator[tuple[str, ...]]:
    """Yield orders without end, in which the `chosen` option takes each place in turn.

    It starts one place on from its own, and the other options are shuffled around it.
    """
    places = _movable(options)
    for turn in count(1):
        order = chance.sample(places, len(places))
        if chosen in places:
            order.remove(chosen)
            order.insert((places.index(chosen) + turn) % len(places), chosen)
        moved = dict(zip(places, order, strict=True))
        yield tuple(options[moved.get(place, place)] for place in range(len(options)))


def _movable(options: tuple[str, ...]) -> list[int]:
    """The places of the options that can move without changing what any option means."""
    if any(map(_NAMES_LETTERS.match, options)):
        return []
    return [place for place, text in enumerate(options) if not _NAMES_ITS_PLACE.search(text)]
