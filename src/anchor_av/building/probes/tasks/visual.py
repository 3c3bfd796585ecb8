"""Questions that the picture answers."""

from anchor_av.building.probes.questions import Probe, Seen
from anchor_av.building.probes.scene import COLOURS, HEADINGS, SHAPES, Look, Scene, Shot
from anchor_av.building.probes.stage import OPTIONS, SHORT, Stage

_NUMBERS = {1: "one", 2: "two", 3: "three", 4: "four", 5: "five"}
_TOTALS = (2, 3, 4, 5)
_CROWD = 4


def colour(stage: Stage) -> Probe:
    shape = stage.question.choice(SHAPES)
    colours = stage.question.sample(COLOURS, OPTIONS)
    answer = colours[stage.right]
    shots = stage.idle_shots(without=[shape])
    index = stage.evidence.randrange(len(shots))
    shot = shots[index] = stage.shot(shots[index].frames, Look(answer, shape))
    return Probe(
        Scene(tuple(shots), tuple(stage.effects())),
        f"What colour is the {shape}?",
        tuple(colours),
        answer,
        (Seen(shot, shot.actors, f"It is the only {shape}, so the answer is {answer}."),),
    )


def motion(stage: Stage) -> Probe:
    look = Look(stage.question.choice(COLOURS), stage.question.choice(SHAPES))
    directions = stage.question.sample(tuple(HEADINGS), OPTIONS)
    answer = directions[stage.right]
    shots = stage.idle_shots(without=[look.shape])
    index = stage.evidence.randrange(len(shots))
    frames = shots[index].frames
    shot = shots[index] = Shot(frames, (stage.actor(look, frames, direction=answer),))
    return Probe(
        Scene(tuple(shots), tuple(stage.effects())),
        f"Which way does the {look.shape} move on the screen?",
        tuple(directions),
        answer,
        (Seen(shot, shot.actors, f"It is the only {look.shape}, so the answer is {answer}."),),
    )


def counting(stage: Stage) -> Probe:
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
        Scene(tuple(shots), tuple(stage.effects())),
        f"How many {shape}{'es' if shape.endswith('s') else 's'} appear in all?",
        tuple(_NUMBERS[number] for number in totals),
        _NUMBERS[total],
        (
            seen(shots[first], f"That makes {_NUMBERS[early]} so far."),
            seen(shots[second], f"No more appear, so the answer is {_NUMBERS[total]}."),
        ),
    )


def order(stage: Stage) -> Probe:
    marker, *cast = stage.cast(OPTIONS + 1)
    answer = cast[stage.right]
    turns = stage.turns(SHORT)
    looks = stage.parade(cast, len(turns) - 1)
    index = stage.appearance(looks, answer)
    looks.insert(index, marker)
    shots = [stage.shot(turn, look) for turn, look in zip(turns, looks, strict=True)]
    first, second = shots[index : index + 2]
    return Probe(
        Scene(tuple(shots), tuple(stage.effects())),
        f"Which shape appears right after the {marker.shape}?",
        tuple(f"a {look}" for look in cast),
        f"a {answer}",
        (
            Seen(first, first.actors, f"It is the only {marker.shape}."),
            Seen(second, second.actors, f"It comes next, so the answer is a {answer}."),
        ),
    )
