"""The modality test's record, and the rule that turns its trials into a class."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from math import comb
from typing import Any, Literal, get_args

from anchor_av.core.items import Item, Record
from anchor_av.core.results import Arm
from anchor_av.core.settings import Delivery

Needs = Literal["joint", "visual", "audio", "either", "guessable", "unsolved"]
Given = Literal["both", "picture", "sound", "neither"]
CLASSES: tuple[Needs, ...] = get_args(Needs)
NEEDS_MEDIA = CLASSES[:4]
NEEDS_TAG = "needs"
SCREENING_KEY = "screening"

# How seldom a guesser must reach a score for it to count as solving with less than everything.
_RARE = 1 / 16
# What a host adds to a model's own name: us.anthropic. before it, a date or a version after it.
_HOSTING = re.compile(r"^(?:[a-z]+\.)+|(?:-\d{4}-?\d\d-?\d\d|-latest)?(?:-v\d+:\d+)?$")


class Screening(Record):
    """`extra.screening`: the evidence for an item's class."""

    version: Literal[1] = 1
    model: str
    identity: dict[str, Any]
    judge: str | None = None
    # How sound reached the model. Words alone cannot show that a noise is needed.
    sound: Delivery
    transcriber: str | None = None
    # What the media does not have. It is then asked with the other sense, and with neither.
    lacks: Literal["picture", "sound"] | None = None
    seed: int
    # For each trial, the places in the item's own options of those offered as A, B and so on.
    orders: tuple[tuple[int, ...], ...] = ()
    # Whether each trial was answered rightly, by what the model was given.
    right: dict[Given, tuple[bool, ...]]
    # How many right trials count as solving it with less than all of the media.
    enough: int
    # How often random guesses are right in every trial. None for an open question.
    luck: float | None = None


def guessers_reaching(right: int, trials: int, chance: float) -> float:
    """Return the share of random guessers who are right at least so often."""
    return sum(
        comb(trials, hits) * chance**hits * (1 - chance) ** (trials - hits)
        for hits in range(right, trials + 1)
    )


def enough_right(trials: int, chance: float) -> int:
    """Return the least majority that a guesser rarely reaches, or else every trial."""
    majorities = range(trials // 2 + 1, trials)
    return next((n for n in majorities if guessers_reaching(n, trials, chance) <= _RARE), trials)


def class_of(right: Mapping[Given, Sequence[bool]], enough: int) -> Needs:
    # All of the media must be right every time, but less of it only `enough` times.
    # With one bar for both, a single slip without the sound would pass for a need of it.
    solved = {given for given, trials in right.items() if sum(trials) >= enough}
    if "neither" in solved:
        return "guessable"
    if not all(right.get("both") or right.get("picture") or right["sound"]):
        return "unsolved"
    if "picture" in solved:
        return "either" if "sound" in solved else "visual"
    return "audio" if "sound" in solved else "joint"


def screening_warnings(items: Iterable[Item], arms: Iterable[Arm]) -> Iterator[str]:
    """Yield one for each model that is evaluated on items that its own answers selected."""
    screeners: Counter[tuple[str, frozenset[str]]] = Counter()
    for item in items:
        # Someone else's data may have a field of this name.
        match item.extra.get(SCREENING_KEY):
            case {"model": str(name), "identity": dict(identity)}:
                screeners[name, _marks(name, identity)] += 1
    for name, arm in {arm.model: arm for arm in arms}.items():
        marks = _marks(name, arm.setup.identity if arm.setup else {})
        for (screener, theirs), count in screeners.items():
            if marks & theirs or (arm.setup is None and name == screener):
                under = "" if name == screener else f", as {screener}"
                yield (
                    f"{name} screened {count} of these items{under}. They were chosen by its own "
                    "answers, so its accuracy, and its drop without picture or sound, are biased. "
                    "Do not rank it against other models."
                )


def _marks(name: str, identity: Mapping[str, Any]) -> frozenset[str]:
    """Return what one model has in common under any alias, host or setting: its name, or its
    weights.
    """
    own = str(identity.get("model", name)).casefold().rstrip("/").rpartition("/")[2]
    return frozenset(filter(None, [_HOSTING.sub("", own), str(identity.get("version", ""))]))
