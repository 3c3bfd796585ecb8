"""The probe tasks, each of which plans a scene and a question about it.

The picture answers `colour`, `motion`, `counting` and `order`, and the sound answers `speech`,
`correction` and `sound`.

`timing`, `source` and `link` need both. The picture offers all four options and is the same
whichever is right. The sound points at one of them, by a time or a shape that the picture ties to
each option equally often. So either sense alone is at chance.
"""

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

_NUMBERS = {1: "one", 2: "two", 3: "three", 4: "four", 5: "five"}
_TOTALS = (2, 3, 4, 5)
_SHAPES_PER_SHOT = 4


def colour(planner: ScenePlanner) -> Probe:
    shape = planner.question.choice(SHAPES)
    colours = planner.question.sample(COLOURS, OPTIONS)
    answer = colours[planner.right]
    shots = planner.filler_shots(without=[shape])
    index = planner.evidence.randrange(len(shots))
    shot = shots[index] = planner.shot(shots[index].frames, Look(answer, shape))
    return Probe(
        ProbeScene(tuple(shots), tuple(planner.effects())),
        f"What colour is the {shape}?",
        tuple(colours),
        answer,
        (Seen(shot, shot.actors, f"It is the only {shape}, so the answer is {answer}."),),
    )


def motion(planner: ScenePlanner) -> Probe:
    look = Look(planner.question.choice(COLOURS), planner.question.choice(SHAPES))
    directions = planner.question.sample(tuple(HEADINGS), OPTIONS)
    answer = directions[planner.right]
    shots = planner.filler_shots(without=[look.shape])
    index = planner.evidence.randrange(len(shots))
    frames = shots[index].frames
    shot = shots[index] = Shot(frames, (planner.actor(look, frames, direction=answer),))
    return Probe(
        ProbeScene(tuple(shots), tuple(planner.effects())),
        f"Which way does the {look.shape} move on the screen?",
        tuple(directions),
        answer,
        (Seen(shot, shot.actors, f"It is the only {look.shape}, so the answer is {answer}."),),
    )


def counting(planner: ScenePlanner) -> Probe:
    """Ask for a count of shapes in two shots, so that no one frame gives the answer."""
    shape = planner.question.choice(SHAPES)
    totals = planner.question.sample(_TOTALS, OPTIONS)
    total = totals[planner.right]
    # Each has a colour of its own, or one could be taken for another coming back.
    counted = [Look(colour, shape) for colour in planner.evidence.sample(COLOURS, total)]
    early = planner.evidence.randint(1, total - 1)
    turns = planner.turns(SHORT)
    first, second = planner.two_of(len(turns))
    wanted = {first: counted[:early], second: counted[early:]}
    shots = []
    for index, turn in enumerate(turns):
        looks = [
            *wanted.get(index, []),
            *(planner.any_look([shape]) for _ in range(_SHAPES_PER_SHOT)),
        ]
        shots.append(
            planner.shot(turn, *planner.picture.sample(looks[:_SHAPES_PER_SHOT], _SHAPES_PER_SHOT))
        )

    def seen(shot: Shot, analysis: str) -> Seen:
        return Seen(shot, tuple(one for one in shot.actors if one.look.shape == shape), analysis)

    return Probe(
        ProbeScene(tuple(shots), tuple(planner.effects())),
        f"How many {shape}{'es' if shape.endswith('s') else 's'} appear in all?",
        tuple(_NUMBERS[number] for number in totals),
        _NUMBERS[total],
        (
            seen(shots[first], f"That makes {_NUMBERS[early]} so far."),
            seen(shots[second], f"No more appear, so the answer is {_NUMBERS[total]}."),
        ),
    )


def order(planner: ScenePlanner) -> Probe:
    marker, *candidates = planner.distinct_looks(OPTIONS + 1)
    answer = candidates[planner.right]
    turns = planner.turns(SHORT)
    looks = planner.look_sequence(candidates, len(turns) - 1)
    index = planner.appearance(looks, answer)
    looks.insert(index, marker)
    shots = [planner.shot(turn, look) for turn, look in zip(turns, looks, strict=True)]
    first, second = shots[index : index + 2]
    return Probe(
        ProbeScene(tuple(shots), tuple(planner.effects())),
        f"Which shape appears right after the {marker.shape}?",
        tuple(f"a {look}" for look in candidates),
        f"a {answer}",
        (
            Seen(first, first.actors, f"It is the only {marker.shape}."),
            Seen(second, second.actors, f"It comes next, so the answer is a {answer}."),
        ),
    )


def speech(planner: ScenePlanner) -> Probe:
    verb = planner.question.choice(VERBS)
    vehicles = planner.question.sample(VEHICLES, OPTIONS)
    answer = vehicles[planner.right]
    index = planner.evidence.randrange(len(planner.slots))
    sounds = planner.sentences({index: instruction(verb, answer)}, without=verb)
    return Probe(
        ProbeScene(tuple(planner.filler_shots()), tuple(sounds)),
        f"What does the speaker say to {verb}?",
        tuple(f"the {vehicle}" for vehicle in vehicles),
        f"the {answer}",
        (Heard(sounds[index], f"It is never taken back, so the answer is the {answer}."),),
    )


def correction(planner: ScenePlanner) -> Probe:
    """Ask for an instruction that is corrected. The first version is always a wrong option."""
    verb = planner.question.choice(VERBS)
    vehicles = planner.question.sample(VEHICLES, OPTIONS)
    answer = vehicles[planner.right]
    dropped = planner.question.choice([vehicle for vehicle in vehicles if vehicle != answer])
    first, second = planner.two_of(len(planner.slots))
    # Not "No, ...", which a transcriber can hear as "Now ...", a second instruction.
    lines = {first: instruction(verb, dropped), second: instruction(verb, f"{answer} instead")}
    sounds = planner.sentences(lines, without=verb)
    return Probe(
        ProbeScene(tuple(planner.filler_shots()), tuple(sounds)),
        f"In the end, what does the speaker say to {verb}?",
        tuple(f"the {vehicle}" for vehicle in vehicles),
        f"the {answer}",
        (
            Heard(sounds[first], f"The first instruction is to {verb} the {dropped}."),
            Heard(sounds[second], f"This replaces it, so the answer is the {answer}."),
        ),
    )


def sound(planner: ScenePlanner) -> Probe:
    names = planner.question.sample(EFFECTS, OPTIONS)
    answer = names[planner.right]
    sounds = planner.effects(without=names)
    index = planner.evidence.randrange(len(sounds))
    sounds[index] = replace(sounds[index], text=answer)
    return Probe(
        ProbeScene(tuple(planner.filler_shots()), tuple(sounds)),
        "Which of these sounds is heard?",
        tuple(f"a {name}" for name in names),
        f"a {answer}",
        (Heard(sounds[index], f"The other options never occur, so the answer is a {answer}."),),
    )


def timing(planner: ScenePlanner) -> Probe:
    candidates = planner.distinct_looks()
    answer = candidates[planner.right]
    turns = planner.turns(LONG)
    looks = planner.look_sequence(candidates, len(turns))
    shots = [planner.shot(turn, look) for turn, look in zip(turns, looks, strict=True)]
    index = planner.appearance(looks, answer)
    sounds = planner.sentences({index: "Remember this one."})
    shot = shots[index]
    return Probe(
        ProbeScene(tuple(shots), tuple(sounds)),
        "Which shape is on screen when the voice says to remember it?",
        tuple(f"a {look}" for look in candidates),
        f"a {answer}",
        (
            Heard(sounds[index], "This is the only time that the voice asks to remember one."),
            Seen(shot, shot.actors, f"It is alone on screen then, so the answer is a {answer}."),
        ),
    )


def source(planner: ScenePlanner) -> Probe:
    name = planner.question.choice(EFFECTS)
    candidates = planner.distinct_looks()
    answer = candidates[planner.right]
    turns = planner.turns(LONG)
    pairs = _pairs(planner, candidates, len(turns))
    shots = [_pair_shot(planner, *part) for part in zip(pairs, turns, planner.slots, strict=True)]
    index = planner.appearance([maker for maker, _ in pairs], answer)
    sounds = planner.effects(without=[name])
    sounds[index] = replace(sounds[index], text=name)
    shot = shots[index]
    return Probe(
        ProbeScene(tuple(shots), tuple(sounds)),
        f"A shape moves while it makes a sound. Which one makes the sound of a {name}?",
        tuple(f"the {look}" for look in candidates),
        f"the {answer}",
        (
            Heard(sounds[index], f"This is the only {name}."),
            Seen(
                shot, shot.actors[:1], f"The other shape is still, so the answer is the {answer}."
            ),
        ),
    )


def link(planner: ScenePlanner) -> Probe:
    """Ask about a shape that the voice names. All four candidates come in later shots."""
    candidates = planner.distinct_looks()
    answer = candidates[planner.right]
    shots = planner.filler_shots(SHORT, without=[look.shape for look in candidates])
    last_chance = shots[-OPTIONS].frames.start
    index = planner.evidence.randrange(sum(slot.stop <= last_chance for slot in planner.slots))
    later = [n for n, shot in enumerate(shots) if shot.frames.start >= planner.slots[index].stop]
    places = planner.evidence.sample(later[: planner.log_uniform(OPTIONS, len(later))], OPTIONS)
    for place, look in zip(places, candidates, strict=True):
        shots[place] = planner.shot(shots[place].frames, look)
    sounds = planner.sentences({index: instruction("find", answer.shape)})
    shot = shots[places[planner.right]]
    conclusion = f"It is the only {answer.shape}, so the answer is {answer.colour}."
    return Probe(
        ProbeScene(tuple(shots), tuple(sounds)),
        "What colour is the shape that the voice asks you to find?",
        tuple(look.colour for look in candidates),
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


def _pairs(planner: ScenePlanner, candidates: list[Look], count: int) -> list[list[Look]]:
    """Draw a sound's maker and a bystander for each shot. Each candidate is a maker once or more.

    Two couples take turns, because a shape in both of two shots would seem to move at the cut.
    """
    mixed = planner.picture.sample(candidates, len(candidates))
    couples = (mixed[:2], mixed[2:])
    while True:
        pairs = [planner.picture.sample(couples[index % 2], 2) for index in range(count)]
        if len({maker for maker, _ in pairs}) == len(candidates):
            return pairs


def _pair_shot(planner: ScenePlanner, pair: list[Look], turn: range, slot: range) -> Shot:
    """Return a shot in which the maker moves only while its effect plays, and the other rests."""
    maker, bystander = pair
    cell = planner.picture.randrange(2)
    mover = planner.actor(maker, slot[: EFFECT_SECONDS * FPS + 1], (cell, 2), speed_factor=2)
    return Shot(turn, (mover, planner.actor(bystander, turn, (1 - cell, 2), speed_factor=0)))
