"""Questions that the sound answers."""

from dataclasses import replace

from anchor_av.building.effects import EFFECTS
from anchor_av.building.probes.questions import Heard, Probe
from anchor_av.building.probes.scene import Scene
from anchor_av.building.probes.stage import OPTIONS, VEHICLES, VERBS, Stage, instruction


def speech(stage: Stage) -> Probe:
    verb = stage.question.choice(VERBS)
    vehicles = stage.question.sample(VEHICLES, OPTIONS)
    answer = vehicles[stage.right]
    index = stage.evidence.randrange(len(stage.slots))
    sounds = stage.talk({index: instruction(verb, answer)}, without=verb)
    return Probe(
        Scene(tuple(stage.idle_shots()), tuple(sounds)),
        f"What does the speaker say to {verb}?",
        tuple(f"the {vehicle}" for vehicle in vehicles),
        f"the {answer}",
        (Heard(sounds[index], f"It is never taken back, so the answer is the {answer}."),),
    )


def correction(stage: Stage) -> Probe:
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
        Scene(tuple(stage.idle_shots()), tuple(sounds)),
        f"In the end, what does the speaker say to {verb}?",
        tuple(f"the {vehicle}" for vehicle in vehicles),
        f"the {answer}",
        (
            Heard(sounds[first], f"The first instruction is to {verb} the {dropped}."),
            Heard(sounds[second], f"This replaces it, so the answer is the {answer}."),
        ),
    )


def sound(stage: Stage) -> Probe:
    names = stage.question.sample(EFFECTS, OPTIONS)
    answer = names[stage.right]
    sounds = stage.effects(without=names)
    index = stage.evidence.randrange(len(sounds))
    sounds[index] = replace(sounds[index], text=answer)
    return Probe(
        Scene(tuple(stage.idle_shots()), tuple(sounds)),
        "Which of these sounds is heard?",
        tuple(f"a {name}" for name in names),
        f"a {answer}",
        (Heard(sounds[index], f"The other options never occur, so the answer is a {answer}."),),
    )
