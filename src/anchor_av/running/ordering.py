"""The order in which an item's options are offered."""

import re

from anchor_av.core.digests import seed_of
from anchor_av.core.items import Item
from anchor_av.core.results import Arm

_LETTER = r"\(?[A-H]\)?"
# "Both A and B" would name other options once those have moved.
_NAMES_LETTERS = re.compile(
    rf"(?:(?i:both|either|neither) )?{_LETTER}(?:,? (?:and|n?or|&) {_LETTER}|, {_LETTER})+\.?"
)


def offerings(item: Item, arm: Arm) -> list[Item]:
    """The item as it is put to the model: once, or in each rotation for a circular arm.

    The order depends on the seed and the item's id alone, so it is the same for every model and
    condition, and for anyone's copy of the media.
    """
    options = item.options
    if not options or not (arm.shuffled or arm.circular):
        return [item]
    turns = range(len(options) if arm.circular else 1)
    if any(_NAMES_LETTERS.fullmatch(option) for option in options):
        return [item for _ in turns]
    if arm.shuffled:
        order = sorted(range(len(options)), key=lambda index: seed_of(arm.seed, item.id, index))
        options = tuple(options[index] for index in order)
    return [
        item.model_copy(update={"options": options[-turn:] + options[:-turn]}) for turn in turns
    ]
