"""The state that a question is proposed for review in. No person has seen it yet."""

from anchor_av.core.items import Item
from anchor_av.core.screening import NEEDS_TAG
from anchor_av.core.verification import ACCEPTED, DISCARDED, PENDING

_BY_NEEDS = {
    "joint": (ACCEPTED, "The screening model solves it with picture and sound, and with no less"),
    "unsolved": (PENDING, "The screening model does not solve it: it may be hard, or wrong"),
    "visual": (DISCARDED, "The picture alone solves it"),
    "audio": (DISCARDED, "The sound alone solves it"),
    "either": (DISCARDED, "Either the picture or the sound solves it"),
    "guessable": (DISCARDED, "It is solved with no media"),
}


def state_by_needs(item: Item) -> tuple[str, str]:
    """The state of an item that has had the modality test, and the reason."""
    return _BY_NEEDS[str(item.tags[NEEDS_TAG])]
