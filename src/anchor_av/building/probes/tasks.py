"""The tasks by name."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from anchor_av.building.probes.planning import (
    LONG,
    OPTIONS,
    SHORT,
    VEHICLES,
    VERBS,
    Heard,
    Probe,
    ScenePlanner,
    Seen,
    instruction,
)
from anchor_av.building.probes.scene import COLOURS, FPS, HEADINGS, SHAPES, Look, ProbeScene, Shot
from anchor_av.building.sounds import EFFECT_SECONDS, EFFECTS

# MERGED Questions that the picture answers.

_NUMBERS = {1: "one", 2: "two", 3: "three", 4: "four", 5: "five"}
_TOTALS = (2, 3, 4, 5)
_CROWD = 4


def colour(stage: ScenePlanner) -> Probe:
    shape = stage.question.choice(SHAPES)
    colours = stage.question.sample(COLOURS, OPTIONS)
    answer = colours[stage.right]
    shots = stage.idle_shots(without=[shape])
    index = stage.evidence.randrange(len(shots))
    shot = shots[index] = stage.shot(shots[index].frames, Look(answer, shape))
    return Probe(
        ProbeScene(tuple(shots), tuple(stage.effects())),
        f"What colour is the {shape}?",
        tuple(colours),
        answer,
        (Seen(shot, shot.actors, f"It is the only {shape}, so the answer is {answer}."),),
    )


def motion(stage: ScenePlanner) -> Probe:
    look = Look(stage.question.choice(COLOURS), stage.question.choice(SHAPES))
    directions = stage.question.sample(tuple(HEADINGS), OPTIONS)
    answer = directions[stage.right]
    shots = stage.idle_shots(without=[look.shape])
    index = stage.evidence.randrange(len(shots))
    frames = shots[index].frames
    shot = shots[index] = Shot(frames, (stage.actor(look, frames, direction=answer),))
    return Probe(
        ProbeScene(tuple(shots), tuple(stage.effects())),
        f"Which way does the {look.shape} move on the screen?",
        tuple(directions),
        answer,
        (Seen(shot, shot.actors, f"It is the only {look.shape}, so the answer is {answer}."),),
    )


def counting(stage: ScenePlanner) -> Probe:
    """The shapes to count are split between two shots, so no one frame gives the answer."""
    shape = stage.question.choice(SHAPES)
    totals = stage.question.sample(_TOTALS, OPTIONS)
    total = totals[stage.right]
    # Each has a colour of its own, or one could be taken for another coming back.
    counted = [Look(colour, shape) for colour in stage.evidence.sample(COLOURS, total)]
    early = stage.evidence.randint(1, total - 1)
    turns = stage.turns(SHORT)
    first, second = stage.two_of(len(turns))
    wanted = {first: counted[:early], second: counted[early:]}
    shots = []
    for index, turn in enumerate(turns):
        looks = [*wanted.get(index, []), *(stage.any_look([shape]) for _ in range(_CROWD))]
        shots.append(stage.shot(turn, *stage.picture.sample(looks[:_CROWD], _CROWD)))

    def seen(shot: Shot, analysis: str) -> Seen:
        return Seen(shot, tuple(one for one in shot.actors if one.look.shape == shape), analysis)

    return Probe(
        ProbeScene(tuple(shots), tuple(stage.effects())),
        f"How many {shape}{'es' if shape.endswith('s') else 's'} appear in all?",
        tuple(_NUMBERS[number] for number in totals),
        _NUMBERS[total],
        (
            seen(shots[first], f"That makes {_NUMBERS[early]} so far."),
            seen(shots[second], f"No more appear, so the answer is {_NUMBERS[total]}."),
        ),
    )


def order(stage: ScenePlanner) -> Probe:
    marker, *cast = stage.cast(OPTIONS + 1)
    answer = cast[stage.right]
    turns = stage.turns(SHORT)
    looks = stage.parade(cast, len(turns) - 1)
    index = stage.appearance(looks, answer)
    looks.insert(index, marker)
    shots = [stage.shot(turn, look) for turn, look in zip(turns, looks, strict=True)]
    first, second = shots[index : index + 2]
    return Probe(
        ProbeScene(tuple(shots), tuple(stage.effects())),
        f"Which shape appears right after the {marker.shape}?",
        tuple(f"a {look}" for look in cast),
        f"a {answer}",
        (
            Seen(first, first.actors, f"It is the only {marker.shape}."),
            Seen(second, second.actors, f"It comes next, so the answer is a {answer}."),
        ),
    )


# MERGED Questions that the sound answers.


def speech(stage: ScenePlanner) -> Probe:
    verb = stage.question.choice(VERBS)
    vehicles = stage.question.sample(VEHICLES, OPTIONS)
    answer = vehicles[stage.right]
    index = stage.evidence.randrange(len(stage.slots))
    sounds = stage.talk({index: instruction(verb, answer)}, without=verb)
    return Probe(
        ProbeScene(tuple(stage.idle_shots()), tuple(sounds)),
        f"What does the speaker say to {verb}?",
        tuple(f"the {vehicle}" for vehicle in vehicles),
        f"the {answer}",
        (Heard(sounds[index], f"It is never taken back, so the answer is the {answer}."),),
    )


def correction(stage: ScenePlanner) -> Probe:
    """What was said first is always among the wrong options."""
    verb = stage.question.choice(VERBS)
    vehicles = stage.question.sample(VEHICLES, OPTIONS)
    answer = vehicles[stage.right]
    dropped = stage.question.choice([vehicle for vehicle in vehicles if vehicle != answer])
    first, second = stage.two_of(len(stage.slots))
    # Not "No, ...", which a transcriber can hear as "Now ...", a second instruction.
    lines = {first: instruction(verb, dropped), second: instruction(verb, f"{answer} instead")}
    sounds = stage.talk(lines, without=verb)
    return Probe(
        ProbeScene(tuple(stage.idle_shots()), tuple(sounds)),
        f"In the end, what does the speaker say to {verb}?",
        tuple(f"the {vehicle}" for vehicle in vehicles),
        f"the {answer}",
        (
            Heard(sounds[first], f"The first instruction is to {verb} the {dropped}."),
            Heard(sounds[second], f"This replaces it, so the answer is the {answer}."),
        ),
    )


def sound(stage: ScenePlanner) -> Probe:
    names = stage.question.sample(EFFECTS, OPTIONS)
    answer = names[stage.right]
    sounds = stage.effects(without=names)
    index = stage.evidence.randrange(len(sounds))
    sounds[index] = replace(sounds[index], text=answer)
    return Probe(
        ProbeScene(tuple(stage.idle_shots()), tuple(sounds)),
        "Which of these sounds is heard?",
        tuple(f"a {name}" for name in names),
        f"a {answer}",
        (Heard(sounds[index], f"The other options never occur, so the answer is a {answer}."),),
    )


# MERGED Questions that need both the picture and the sound.
# MERGED
# MERGED The picture offers all four options and is the same whichever is right. The sound points
# MERGED at one of
# MERGED them, by a time or a shape that the picture ties to each option equally often. So either
# MERGED alone is
# MERGED at chance.


def timing(stage: ScenePlanner) -> Probe:
    cast = stage.cast()
    answer = cast[stage.right]
    turns = stage.turns(LONG)
    looks = stage.parade(cast, len(turns))
    shots = [stage.shot(turn, look) for turn, look in zip(turns, looks, strict=True)]
    index = stage.appearance(looks, answer)
    sounds = stage.talk({index: "Remember this one."})
    shot = shots[index]
    return Probe(
        ProbeScene(tuple(shots), tuple(sounds)),
        "Which shape is on screen when the voice says to remember it?",
        tuple(f"a {look}" for look in cast),
        f"a {answer}",
        (
            Heard(sounds[index], "This is the only time that the voice asks to remember one."),
            Seen(shot, shot.actors, f"It is alone on screen then, so the answer is a {answer}."),
        ),
    )


def source(stage: ScenePlanner) -> Probe:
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
        ProbeScene(tuple(shots), tuple(sounds)),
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


def _pairs(stage: ScenePlanner, cast: list[Look], count: int) -> list[list[Look]]:
    """A maker and a bystander for each shot. Each of the cast is a maker at least once.

    Two couples take turns, because a shape in both of two shots would seem to move at the cut.
    """
    mixed = stage.picture.sample(cast, len(cast))
    couples = (mixed[:2], mixed[2:])
    while True:
        pairs = [stage.picture.sample(couples[index % 2], 2) for index in range(count)]
        if len({maker for maker, _ in pairs}) == len(cast):
            return pairs


def _duet(stage: ScenePlanner, pair: list[Look], turn: range, slot: range) -> Shot:
    """The maker, which moves only while its effect plays, and then the bystander."""
    maker, bystander = pair
    cell = stage.picture.randrange(2)
    mover = stage.actor(maker, slot[: EFFECT_SECONDS * FPS + 1], (cell, 2), pace=2)
    return Shot(turn, (mover, stage.actor(bystander, turn, (1 - cell, 2), pace=0)))


def link(stage: ScenePlanner) -> Probe:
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
        ProbeScene(tuple(shots), tuple(sounds)),
        "What colour is the shape that the voice asks you to find?",
        tuple(look.colour for look in cast),
        answer.colour,
        (
            Heard(sounds[index], f"The shape to find is the {answer.shape}."),
            Seen(shot, shot.actors, conclusion),
        ),
    )


@dataclass(frozen=True)
class ProbeTask:
    plan: Callable[[ScenePlanner], Probe]
    spoken: bool = False


# The modalities take turns, so that even three items have one of each.
TASKS = {
    "colour": ProbeTask(colour),
    "speech": ProbeTask(speech, spoken=True),
    "timing": ProbeTask(timing, spoken=True),
    "motion": ProbeTask(motion),
    "correction": ProbeTask(correction, spoken=True),
    "link": ProbeTask(link, spoken=True),
    "counting": ProbeTask(counting),
    "sound": ProbeTask(sound),
    "source": ProbeTask(source),
    "order": ProbeTask(order),
}
