"""Questions that need both the picture and the sound.

The picture offers all four options and is the same whichever is right. The sound points at one of
them, by a time or a shape that the picture ties to each option equally often. So either alone is
at chance.
"""

from dataclasses import replace

from anchor_av.building.effects import EFFECT_SECONDS, EFFECTS
from anchor_av.building.probes.questions import Heard, Probe, Seen
from anchor_av.building.probes.scene import FPS, Look, Scene, Shot
from anchor_av.building.probes.stage import LONG, OPTIONS, SHORT, Stage, instruction


def timing(stage: Stage) -> Probe:
    cast = stage.cast()
    answer = cast[stage.right]
    turns = stage.turns(LONG)
    looks = stage.parade(cast, len(turns))
    shots = [stage.shot(turn, look) for turn, look in zip(turns, looks, strict=True)]
    index = stage.appearance(looks, answer)
    sounds = stage.talk({index: "Remember this one."})
    shot = shots[index]
    return Probe(
        Scene(tuple(shots), tuple(sounds)),
        "Which shape is on screen when the voice says to remember it?",
        tuple(f"a {look}" for look in cast),
        f"a {answer}",
        (
            Heard(sounds[index], "This is the only time that the voice asks to remember one."),
            Seen(shot, shot.actors, f"It is alone on screen then, so the answer is a {answer}."),
        ),
    )


def source(stage: Stage) -> Probe:
    name = stage.question.choice(EFFECTS)
    cast = stage.cast()
    answer = cast[stage.right]
    turns = stage.turns(LONG)
    pairs = _pairs(stage, cast, len(turns))
    shots = [_duet(stage, *part) for part in zip(pairs, turns, stage.slots, strict=True)]
    index = stage.appearance([maker for maker, _ in pairs], answer)
    sounds = stage.effects(without=[name])
    sounds[index] = replace(sounds[index], text=name)
    shot = shots[index]
    return Probe(
        Scene(tuple(shots), tuple(sounds)),
        f"A shape moves while it makes a sound. Which one makes the sound of a {name}?",
        tuple(f"the {look}" for look in cast),
        f"the {answer}",
        (
            Heard(sounds[index], f"This is the only {name}."),
            Seen(
                shot, shot.actors[:1], f"The other shape is still, so the answer is the {answer}."
            ),
        ),
    )


def _pairs(stage: Stage, cast: list[Look], count: int) -> list[list[Look]]:
    """A maker and a bystander for each shot. Each of the cast is a maker at least once.

    Two couples take turns, because a shape in both of two shots would seem to move at the cut.
    """
    mixed = stage.picture.sample(cast, len(cast))
    couples = (mixed[:2], mixed[2:])
    while True:
        pairs = [stage.picture.sample(couples[index % 2], 2) for index in range(count)]
        if len({maker for maker, _ in pairs}) == len(cast):
            return pairs


def _duet(stage: Stage, pair: list[Look], turn: range, slot: range) -> Shot:
    """The maker, which moves only while its effect plays, and then the bystander."""
    maker, bystander = pair
    cell = stage.picture.randrange(2)
    mover = stage.actor(maker, slot[: EFFECT_SECONDS * FPS + 1], (cell, 2), pace=2)
    return Shot(turn, (mover, stage.actor(bystander, turn, (1 - cell, 2), pace=0)))


def link(stage: Stage) -> Probe:
    """The voice names a shape, and all four candidates come in later shots."""
    cast = stage.cast()
    answer = cast[stage.right]
    shots = stage.idle_shots(SHORT, without=[look.shape for look in cast])
    last_chance = shots[-OPTIONS].frames.start
    index = stage.evidence.randrange(sum(slot.stop <= last_chance for slot in stage.slots))
    later = [n for n, shot in enumerate(shots) if shot.frames.start >= stage.slots[index].stop]
    places = stage.evidence.sample(later[: stage.any_scale(OPTIONS, len(later))], OPTIONS)
    for place, look in zip(places, cast, strict=True):
        shots[place] = stage.shot(shots[place].frames, look)
    sounds = stage.talk({index: instruction("find", answer.shape)})
    shot = shots[places[stage.right]]
    conclusion = f"It is the only {answer.shape}, so the answer is {answer.colour}."
    return Probe(
        Scene(tuple(shots), tuple(sounds)),
        "What colour is the shape that the voice asks you to find?",
        tuple(look.colour for look in cast),
        answer.colour,
        (
            Heard(sounds[index], f"The shape to find is the {answer.shape}."),
            Seen(shot, shot.actors, conclusion),
        ),
    )
