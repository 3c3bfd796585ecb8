"""Hundreds of plans, read by solvers that know only the scene, the question and the options."""

import re
from collections import Counter, defaultdict
from functools import cache
from itertools import pairwise

import numpy as np
import pytest
from scipy.stats import binomtest, chisquare

from anchor_av.building.probes.generate import ProbeSpec
from anchor_av.building.probes.planning import Heard, ScenePlanner, Seen
from anchor_av.building.probes.scene import SHAPES, SIZE
from anchor_av.building.probes.tasks import TASKS

JOINT = ("timing", "link", "source")
# Chance alone fails one of these seeded tests this rarely.
RARE = 1e-4
every_task = pytest.mark.parametrize("task", TASKS)


@cache
def plans(task, seconds=None, count=600):
    return [ProbeSpec(task, 1, index, seconds).plan() for index in range(count)]


def of_every_length(task):
    odd = [plan for seconds in (6, 6.9, 7.4, 61.3) for plan in plans(task, seconds, 20)]
    return [*plans(task)[:150], *odd, *plans(task, 3600, 1)]


def only(things):
    (thing,) = things
    return thing


def travel(actor, frames):
    return np.subtract(actor.corner(frames[-1]), actor.corner(frames[0]))


def named(probe):
    """Each appearance of the shape that the question names: its shot's index, and the actor."""
    shape = only(shape for shape in SHAPES if shape in probe.question)
    shots = enumerate(probe.scene.shots)
    return [(n, actor) for n, shot in shots for actor in shot.actors if actor.look.shape == shape]


def said(probe, word):
    return [sound for sound in probe.scene.sounds if word in sound.text.lower()]


def shot_during(probe, sound):
    first, last = sound.frames[0], sound.frames[-1]
    return only(shot for shot in probe.scene.shots if first in shot.frames and last in shot.frames)


def solve_motion(probe):
    index, actor = only(named(probe))
    dx, dy = np.sign(travel(actor, probe.scene.shots[index].frames))
    return {(-1, 0): "left", (1, 0): "right", (0, -1): "up", (0, 1): "down"}[dx, dy]


def solve_counting(probe):
    actors = [actor for _, actor in named(probe)]
    assert len({actor.look.colour for actor in actors}) == len(actors)
    return ["none", "one", "two", "three", "four", "five"][len(actors)]


def solve_instruction(probe):
    *earlier, last = said(probe, probe.question.split()[-1].strip("?"))
    assert len(earlier) == ("instead" in last.text) == ("In the end" in probe.question)
    return re.search(r"the \w+", last.text)[0]


def solve_source(probe):
    sound = only(said(probe, probe.question.split()[-1].strip("?")))
    actors = shot_during(probe, sound).actors
    return f"the {only(actor for actor in actors if travel(actor, sound.frames).any()).look}"


def solve_link(probe):
    request = only(said(probe, "find"))
    pairs = ((shot, actor) for shot in probe.scene.shots for actor in shot.actors)
    shot, actor = only(pair for pair in pairs if pair[1].look.shape in request.text)
    assert shot.frames.start >= request.frames.stop
    return actor.look.colour


SOLVERS = {
    "colour": lambda p: only(named(p))[1].look.colour,
    "motion": solve_motion,
    "counting": solve_counting,
    "order": lambda p: f"a {only(p.scene.shots[only(named(p))[0] + 1].actors).look}",
    "speech": solve_instruction,
    "correction": solve_instruction,
    "sound": lambda p: only(option for option in p.options if said(p, option[2:])),
    "timing": lambda p: f"a {only(shot_during(p, only(said(p, 'remember'))).actors).look}",
    "source": solve_source,
    "link": solve_link,
}


@every_task
def test_the_whole_scene_gives_one_answer_and_it_is_the_stated_one(task):
    for probe in of_every_length(task):
        assert SOLVERS[task](probe) == probe.answer
        assert len(set(probe.options)) == 4
        assert probe.answer in probe.options


@every_task
def test_evidence_is_short_but_long_enough_to_catch(task):
    for probe in of_every_length(task):
        shots = [clue.shot for clue in probe.clues if isinstance(clue, Seen)]
        sounds = [clue.sound for clue in probe.clues if isinstance(clue, Heard)]
        assert set(shots) <= set(probe.scene.shots)
        assert set(sounds) <= set(probe.scene.sounds)
        assert all(10 <= len(part.frames) < 20 for part in [*shots, *sounds])
        assert sum(len(shot.frames) for shot in shots) < 0.36 * probe.scene.frames


@every_task
def test_every_shot_moves_alike_and_sound_never_rests(task):
    for probe in of_every_length(task):
        shots, sounds = probe.scene.shots, probe.scene.sounds
        motions = {tuple((a.side, abs(sum(a.step))) for a in shot.actors) for shot in shots}
        assert only(motions)[0][1] > 0
        assert all(a.frames.stop == b.frames.start for a, b in pairwise(shots))
        assert all(0 <= b.frames.start - a.frames.stop <= 10 for a, b in pairwise(sounds))
        assert sounds[0].frames.start <= 5
        assert 0 <= probe.scene.frames - sounds[-1].frames.stop <= 5
        ends = [(a, *a.corner(s.frames[i])) for s in shots for a in s.actors for i in (0, -1)]
        assert all(0 <= x <= SIZE[0] - a.side and 0 <= y <= SIZE[1] - a.side for a, x, y in ends)


@every_task
def test_evidence_can_be_anywhere_in_a_long_clip(task):
    def place(probe):
        clue = probe.clues[-1]
        return (clue.shot if isinstance(clue, Seen) else clue.sound).frames[5] / probe.scene.frames

    thirds = Counter(int(3 * place(probe)) for probe in plans(task, 45, 120))
    assert min(thirds[third] for third in range(3)) >= 12


@every_task
def test_the_answers_position_and_text_are_uniform(task):
    positions = Counter(probe.options.index(probe.answer) for probe in plans(task))
    offered = Counter(option for probe in plans(task) for option in probe.options)
    right = Counter(probe.answer for probe in plans(task))
    assert chisquare([positions[index] for index in range(4)]).pvalue > RARE
    assert chisquare([right[o] for o in offered], [n / 4 for n in offered.values()]).pvalue > RARE


def learned_accuracy_is_chance(probes, features):
    """Learn from half of the probes which features of an option mark it as right, then answer."""
    half = len(probes) // 2
    record = defaultdict(list)
    for probe in probes[:half]:
        for index, option in enumerate(probe.options):
            for feature in features(probe, index, option):
                record[feature].append(option == probe.answer)
    worth = {feature: (sum(hits) + 1) / (len(hits) + 4) - 0.25 for feature, hits in record.items()}

    def guess(probe):
        marks = [features(probe, index, option) for index, option in enumerate(probe.options)]
        return probe.options[np.argmax([sum(worth.get(f, 0) for f in each) for each in marks])]

    hits = sum(guess(probe) == probe.answer for probe in probes[half:])
    return binomtest(hits, len(probes) - half, 0.25).pvalue > RARE


def from_the_question(probe, index, option):
    return [index, option, (probe.question, index), (probe.question, option)]


def from_the_sound(probe, index, option):
    heard = [fact for n, s in enumerate(probe.scene.sounds) for fact in (s.text, (n, s.text))]
    echoes = sum(option.split()[-1] in sound.text for sound in probe.scene.sounds)
    cue = probe.clues[0].sound.frames.start // 15
    return [("echoes", echoes), (cue, index), *((f, x) for f in heard for x in (index, option))]


def from_the_picture(probe, index, option):
    looks = [shot.actors[0].look for shot in probe.scene.shots]
    places = [n for n, look in enumerate(looks) if option.split(maxsplit=1)[-1] in str(look)]
    return [("times", len(places)), *((n, len(looks)) for n in places)]


@every_task
def test_the_question_alone_is_at_chance(task):
    assert learned_accuracy_is_chance(plans(task), from_the_question)


@pytest.mark.parametrize("features", [from_the_sound, from_the_picture])
@pytest.mark.parametrize("task", JOINT)
def test_one_modality_of_a_joint_task_is_at_chance(task, features):
    assert learned_accuracy_is_chance(plans(task), features)


@pytest.mark.parametrize(
    ("task", "features"), [("speech", from_the_sound), ("colour", from_the_picture)]
)
def test_the_learner_does_find_an_answer_that_one_modality_holds(task, features):
    assert not learned_accuracy_is_chance(plans(task), features)


@pytest.mark.parametrize("task", JOINT)
def test_the_same_picture_and_question_go_with_all_four_answers(task):
    for index in range(50):
        twins = [
            TASKS[task].plan(ScenePlanner(str(index), 6 + index % 7, right)) for right in range(4)
        ]
        assert len({(twin.scene.shots, twin.question, twin.options) for twin in twins}) == 1
        assert tuple(SOLVERS[task](twin) for twin in twins) == twins[0].options
