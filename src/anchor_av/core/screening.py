"""The modality test's record, and the rule that turns its trials into a class."""

from collections.abc import Mapping, Sequence
from math import comb
from typing import Any, Literal, get_args

from anchor_av.core.items import Record
from anchor_av.core.settings import Delivery

Needs = Literal["joint", "visual", "audio", "either", "guessable", "unsolved"]
Given = Literal["both", "picture", "sound", "neither"]
CLASSES: tuple[Needs, ...] = get_args(Needs)
NEEDS_MEDIA = CLASSES[:4]
NEEDS_TAG = "needs"
SCREENING_KEY = "screening"

# How seldom a guesser must reach a score for it to count as solving with less than everything.
_RARE = 1 / 16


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
    """The share of random guessers who are right at least so often."""
    return sum(
        comb(trials, hits) * chance**hits * (1 - chance) ** (trials - hits)
        for hits in range(right, trials + 1)
    )


def enough_right(trials: int, chance: float) -> int:
    """The least majority that a guesser rarely reaches, or else every trial."""
    majorities = range(trials // 2 + 1, trials)
    return next((n for n in majorities if guessers_reaching(n, trials, chance) <= _RARE), trials)


def class_of(right: Mapping[Given, Sequence[bool]], enough: int) -> Needs:
    """All of the media must be right every time, but less of it only `enough` times.

    With one bar for both, a single slip without the sound would pass for a need of it.
    """
    solved = {given for given, trials in right.items() if sum(trials) >= enough}
    if "neither" in solved:
        return "guessable"
    if not all(right.get("both") or right.get("picture") or right["sound"]):
        return "unsolved"
    if "picture" in solved:
        return "either" if "sound" in solved else "visual"
    return "audio" if "sound" in solved else "joint"
