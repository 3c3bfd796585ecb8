"""AA, ATD and SR: questions about sounds and tunes."""

from collections.abc import Sequence
from typing import get_args

from anchor_av.building.art.bank import Clip
from anchor_av.building.art.stage import Change, Draw, Part, Stage, either_order, template

_THREE_SOUNDS = "3 sounds with different names"
_TWO_TUNES = "2 tunes"
_A_FACT = "a fact under `is` for one sound and under `is_not` for another"
_CHANGES: tuple[Change, ...] = get_args(Change)
# Always this many, so that the length of an item says nothing about any count.
_IN_A_ROW = 5
_TIMES = {1: "once", 2: "twice", 3: "three times"}
_UNEQUAL = ((2, 1), (3, 1), (3, 2))


def _row(stage: Stage, cast: Sequence[Clip], *counts: int) -> list[Clip]:
    """The first of the cast as often as `counts` says, and the others to fill the row."""
    row = [clip for clip, count in zip(cast, counts, strict=False) for _ in range(count)]
    row += [stage.one(cast[len(counts) :]) for _ in range(_IN_A_ROW - len(row))]
    return stage.shuffled(*row)


def _cast(stage: Stage) -> list[Clip]:
    return stage.unlike(stage.bank.sounds, "name", 3)


@template("AA_0", "Among the next five sounds, do you hear {a} exactly {choice}?", _THREE_SOUNDS)
def exact_count(stage: Stage) -> Draw:
    cast = _cast(stage)
    scenes = {_TIMES[count]: _row(stage, cast, count) for count in stage.some(_TIMES, 2)}
    return Draw(scenes, {"a": cast[0].name})


@template(
    "AA_1", "Among the next five sounds, do you hear {a} {choice} often than {b}?", _THREE_SOUNDS
)
def larger_count(stage: Stage) -> Draw:
    cast, (many, few) = _cast(stage), stage.one(_UNEQUAL)
    scenes = {"more": _row(stage, cast, many, few), "less": _row(stage, cast, few, many)}
    return Draw(scenes, {"a": cast[0].name, "b": cast[1].name})


@template(
    "AA_2",
    "Among the next five sounds, do you hear {a} and {b} {choice} number of times?",
    _THREE_SOUNDS,
)
def equal_counts(stage: Stage) -> Draw:
    cast, count = _cast(stage), stage.one((1, 2))
    scenes = {
        "the same": _row(stage, cast, count, count),
        "a different": _row(stage, cast, *stage.shuffled(*stage.one(_UNEQUAL))),
    }
    return Draw(scenes, {"a": cast[0].name, "b": cast[1].name})


@template("ATD_0", "Is the second recording a {choice} version of the first?", "1 tune")
def speed(stage: Stage) -> Draw:
    tune = stage.one(stage.bank.tunes)
    return Draw(
        {"faster": [tune, Part(tune, "sped up")], "slower": [tune, Part(tune, "slowed down")]}
    )


@template("ATD_1", "Is the second recording a copy of the first that was {choice}?", "1 tune")
def kind_of_change(stage: Stage) -> Draw:
    tune = stage.one(stage.bank.tunes)
    return Draw({change: [tune, Part(tune, change)] for change in stage.some(_CHANGES, 2)})


@template("ATD_2", "The speed has been changed, but do both recordings play {choice}?", _TWO_TUNES)
def same_tune(stage: Stage) -> Draw:
    (tune, other), change = stage.unlike(stage.bank.tunes, "name"), stage.one(_CHANGES[:2])
    same, different = ([Part(tune), Part(second, change)] for second in (tune, other))
    return Draw({"the same tune": same, "different tunes": different})


@template("ATD_3", "Is the {choice} recording an altered copy of the first?", _TWO_TUNES)
def which_copy(stage: Stage) -> Draw:
    # A tune played backwards is too hard to know again.
    (tune, other), change = stage.unlike(stage.bank.tunes, "name"), stage.one(_CHANGES[:2])
    return either_order(Part(tune, change), Part(other, change), after=tune)


def _fact(stage: Stage) -> tuple[str, Clip, Clip]:
    """A fact, a sound that it is true of, and one that it is false of."""
    right = stage.one(clip for clip in stage.bank.sounds if clip.true)
    fact = stage.one(right.true)
    return fact, right, stage.one(clip for clip in stage.bank.sounds if fact in clip.false)


@template(
    "SR_0",
    "Does this sound come from something that is {choice}?",
    "2 sounds that each have a fact under `is` which the other has under `is_not`",
)
def source(stage: Stage) -> Draw:
    fact, first, second = _fact(stage)
    other = stage.one(each for each in second.true if each in first.false)
    return Draw({fact: [first], other: [second]})


@template("SR_1", "Does the {choice} sound come from something that is {fact}?", _A_FACT)
def which_source(stage: Stage) -> Draw:
    fact, right, wrong = _fact(stage)
    return either_order(right, wrong, fact=fact)


@template(
    "SR_2",
    "Of the next two sounds, {choice} come from something that is {fact}?",
    "a fact under `is` for 2 sounds and under `is_not` for a third",
)
def both_sources(stage: Stage) -> Draw:
    fact, right, wrong = _fact(stage)
    also = stage.one(c for c in stage.bank.sounds if fact in c.true and c.name != right.name)
    scenes = {"do both": [right, also], "does only one": stage.shuffled(right, wrong)}
    return Draw(scenes, {"fact": fact})
