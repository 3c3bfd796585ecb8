"""What every template of `synth art` promises: true answers, exact spans, and no short cut."""

import re
from collections import Counter, defaultdict
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import signal, stats

from anchor_av.benchmarks.art.synth.generate import TrackSpec
from anchor_av.benchmarks.art.synth.manifest import read_bank
from anchor_av.benchmarks.art.synth.recordings import BUILT_IN, Recordings
from anchor_av.benchmarks.art.synth.templates import TEMPLATES
from anchor_av.benchmarks.art.tasks import TASKS
from anchor_av.media.sound import SAMPLE_RATE
from support.art_voices import HERTZ, hum

# What a listener knows, written apart from the generator and its bank.
WORDS = {
    "a bird": "bird",
    "a bell": "bell",
    "knocking": "knock",
    "a siren": "siren",
    "a car horn": "horn",
    "beeping": "beep",
    "rain": "raining|umbrella",
    "wind": "wind |gust",
    "crickets": "crickets|insects",
    "a ticking clock": "clock",
}
SOURCES = {
    **dict.fromkeys(("an animal", "alive", "able to fly"), ("a bird",)),
    "made of metal": ("a bell",),
    "made of wood": ("knocking",),
    "part of a vehicle": ("a car horn",),
    "powered by electricity": ("a siren", "a car horn", "beeping"),
}
NUMBERS = ("three", "five", "seven", "nine", "twelve", "twenty")
CITIES = {"Berlin": "German", "Warsaw": "Polish", "Madrid": "Spanish"}
PLACES = {"first": 0, "second": 1, "third": 2}


def parts_of(item):
    parts = []
    for step in item.reference[1:]:
        kind, _, rest = step.description.removesuffix(".").partition(": ")
        if kind == "In the background":
            parts[-1].behind = rest
        else:
            name, *traits = rest.split(", ")
            parts.append(SimpleNamespace(name=name, traits=traits, text=step.quote))
    return parts


def count(parts, name):
    return [part.name for part in parts].count(name)


def about(part, name):
    return bool(re.search(WORDS[name], part.text))


def by(parts, gender):
    (part,) = (part for part in parts if gender in part.traits)
    return part


def number(part):
    (found,) = (n for n, word in enumerate(NUMBERS) if word in part.text)
    return found


def echo(parts):
    (part,) = (part for part in parts[1:] if part.text == parts[0].text)
    return part


# How to answer each wording. `p` is what is played.
RULES = {
    r"hear (.+) exactly (once|twice|three times)": lambda p, name, times: (
        count(p, name) == 1 + ["once", "twice", "three times"].index(times)
    ),
    r"hear (.+) more often than (.+)\?": lambda p, a, b: count(p, a) > count(p, b),
    r"hear (.+) less often than (.+)\?": lambda p, a, b: count(p, a) < count(p, b),
    r"hear (.+) and (.+) (the same|a different) number": lambda p, a, b, same: (
        (count(p, a) == count(p, b)) == (same == "the same")
    ),
    r"a (faster|slower) version": lambda p, speed: (
        p[1].traits == [{"faster": "sped up", "slower": "slowed down"}[speed]]
    ),
    r"that was (.+)\?": lambda p, change: p[1].traits == [change] and p[0].name == p[1].name,
    r"(the same|different) (?:tune|person\?|people\?)": lambda p, same: (
        (p[0].name == p[1].name) == (same == "the same")
    ),
    r"the (\w+) recording (?:an altered copy|spoken by the same)": lambda p, place: (
        p[PLACES[place]].name == p[0].name
    ),
    r"this sound .* that is (.+)\?": lambda p, fact: p[0].name in SOURCES[fact],
    r"the (first|second) sound .* that is (.+)\?": lambda p, place, fact: (
        p[PLACES[place]].name in SOURCES[fact]
    ),
    r"(both|only one) .* that is (.+)\?": lambda p, many, fact: (
        sum(part.name in SOURCES[fact] for part in p) == (2 if many == "both" else 1)
    ),
    r"(the same|different) languages?\?": lambda p, same: (
        (p[0].traits == p[1].traits) == (same == "the same")
    ),
    r"the (\w+) recording in the same language": lambda p, place: (
        p[PLACES[place]].traits == p[0].traits
    ),
    r"the (\w+) recording the main language of (\w+)": lambda p, place, city: (
        p[PLACES[place]].traits == [CITIES[city]]
    ),
    r"exactly (two|three) different people": lambda p, many: (
        len({part.name for part in p}) == (2 if many == "two" else 3)
    ),
    r"accent of the (\w+) speaker (\w+)": lambda p, place, accent: (
        f"{accent} accent" in p[PLACES[place]].traits
    ),
    r"whose accent is (\w+)": lambda p, accent: f"{accent} accent" in echo(p).traits,
    r"a (man|woman) who repeats": lambda p, gender: gender in echo(p).traits,
    r"the (man|woman) talk about (.+)\?": lambda p, gender, name: about(by(p, gender), name),
    r"the (man|woman) who asks": lambda p, gender: by(p, gender).text.endswith("?"),
    r"the (man|woman) mention the larger": lambda p, gender: by(p, gender) is max(p, key=number),
    r"Are they about (different)?": lambda p, other: about(p[0], p[1].name) != bool(other),
    r"about the (\w+) of the two": lambda p, place: about(p[0], p[1 + PLACES[place]].name),
    r"the (\w+) sentence about the sound": lambda p, place: about(p[1 + PLACES[place]], p[0].name),
    r"background sound about (different)?": lambda p, other: (
        about(p[0], p[0].behind) != bool(other)
    ),
    r"the (first|second) (?:recording, do the words match|one about what)": lambda p, place: about(
        p[PLACES[place]], p[PLACES[place]].behind
    ),
}


def decibels(samples):
    return 10 * np.log10(np.mean(np.square(samples, dtype=np.float64)))


def cut(samples, span):
    return samples[round(span[0] * SAMPLE_RATE) : round(span[1] * SAMPLE_RATE)]


def likeness(first, second):
    size = min(len(first), len(second))
    return np.corrcoef(first[:size], second[:size])[0, 1]


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """By template: 32 items, what can be measured without listening, and the first four tracks."""
    made = defaultdict(lambda: SimpleNamespace(items=[], measures=[], tracks=[]))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ANCHOR_CACHE", str(tmp_path_factory.mktemp("cache")))
        hum(patch)
        recordings = Recordings()
        bank = read_bank(None, recordings)
        for template in TEMPLATES:
            for index in range(32):
                item, track = TrackSpec(bank, template, 0, index).make(recordings)
                samples, into = track.samples(), made[template.name]
                into.items.append(item)
                into.measures.append((len(samples) / SAMPLE_RATE, decibels(samples)))
                into.tracks += [samples] * (index < 4)
    return dict(made)


def heard(made):
    for one in made.values():
        yield from zip(one.items, one.tracks, strict=False)


def test_every_task_has_several_templates(made):
    tasks = Counter(one.items[0].tags["task"] for one in made.values())
    assert tasks.keys() == TASKS.keys()
    assert min(tasks.values()) >= 3
    assert all(i.group == i.tags["template"] == name for name in made for i in made[name].items)


def test_every_answer_follows_from_the_question_and_what_is_played(made):
    for item in (item for one in made.values() for item in one.items):
        matches = [(re.search(pattern, item.question), rule) for pattern, rule in RULES.items()]
        (holds,) = [rule(parts_of(item), *match.groups()) for match, rule in matches if match]
        assert item.answer == ("Yes" if holds else "No"), item


def test_each_question_and_each_scene_is_as_often_yes_as_no(made):
    for one in made.values():
        for key in (lambda item: item.question, lambda item: item.reference[1:]):
            yes, no = (Counter(key(i) for i in one.items if i.answer == a) for a in ("Yes", "No"))
            assert yes == no


def leaks(values, items):
    """Whether Yes and No differ in these values: between twins, or as two samples."""
    yes = np.array([item.answer == "Yes" for item in items])
    differences = np.round(values[yes] - values[~yes], 9)
    paired = stats.ttest_1samp(differences, 0).pvalue if differences.std() > 1e-8 else None
    shifted = differences.any() if paired is None else paired < 0.01
    return shifted or stats.ks_2samp(values[yes], values[~yes]).pvalue < 0.01


@pytest.mark.parametrize(("column", "planted"), [(0, 0.05), (1, 0.5)], ids=["seconds", "decibels"])
def test_length_and_loudness_do_not_give_the_answer_away(made, column, planted):
    for name, one in made.items():
        values = np.array(one.measures)[:, column]
        assert not leaks(values, one.items), name
        assert leaks(values + [planted * (i.answer == "Yes") for i in one.items], one.items), name


def test_nor_do_names_or_places_in_the_file(made):
    items = [item for one in made.values() for item in one.items]
    assert len({item.id for item in items}) == len(items)
    assert all(re.fullmatch(r"art-[0-9a-f]{16}\.wav", item.media) for item in items)
    yes = np.array([item.answer == "Yes" for item in items])
    names = np.array([int(item.id[4:], 16) / 16**16 for item in items])
    assert stats.ks_2samp(names[yes], names[~yes]).pvalue > 0.01
    for place in range(4):
        assert stats.binomtest(yes[place::4].sum(), len(items) // 4).pvalue > 0.001


def test_neither_a_change_nor_a_count_shows_in_the_lengths_of_the_parts(made):
    for name in (name for name in made if name.startswith(("AA", "ATD"))):
        items = made[name].items
        spans = [step.spans[0] for item in items for step in item.reference[1:]]
        assert len({round((end - start) * SAMPLE_RATE) for start, end in spans}) == 1
        assert len({len(item.reference) for item in items}) == 1


def test_there_is_sound_from_end_to_end_of_each_span_and_none_elsewhere(made):
    for item, samples in heard(made):
        rest = samples.copy()
        for (span,) in (step.spans for step in item.reference):
            inside = cut(samples, span)
            assert inside[:160].any()
            assert inside[-160:].any()
            cut(rest, span)[:] = 0
        assert not rest.any()
        assert item.question_in_media
        assert item.reference[0].quote == item.question


def test_each_span_holds_what_its_step_describes(made):
    sounds = dict(zip(WORDS, ("bird", "bell", "knock", "siren", "horn", "beep"), strict=False))
    for item, samples in heard(made):
        for step in item.reference:
            inside = cut(samples, step.spans[0])
            kind, _, rest = step.description.removesuffix(".").partition(": ")
            name = rest.split(", ")[0].removeprefix("piper ") or "ljspeech"
            if kind == "Sound":
                assert likeness(inside, BUILT_IN[sounds[name]]()) > 0.9
            elif name in HERTZ:
                hertz, power = signal.welch(inside, SAMPLE_RATE, nperseg=800)
                assert hertz[power.argmax()] == HERTZ[name]


def test_a_changed_tune_is_changed_as_described(made):
    seen = set()
    for item, samples in heard({name: made[name] for name in ("ATD_0", "ATD_1")}):
        first, second = (cut(samples, step.spans[0]) for step in item.reference[1:])
        moments = np.arange(len(first))
        guesses = {
            "sped up": np.interp(moments[: len(first) // 2] * 1.4, moments, first),
            "slowed down": np.interp(moments / 1.4, moments, first),
            "played backwards": first[::-1],
        }
        fitting = [change for change, guess in guesses.items() if likeness(second, guess) > 0.9]
        assert fitting == parts_of(item)[1].traits
        seen.update(fitting)
    assert len(seen) == 3


def test_levels_and_fades_are_as_published(made):
    for item, samples in heard(made):
        assert np.abs(samples).max() < 1
        for step in item.reference:
            inside = cut(samples, step.spans[0])
            if not step.description.startswith("In the background"):
                assert decibels(inside) == pytest.approx(-20, abs=0.1), step
            else:
                # Between its fade and the speech, a background is alone.
                alone = np.concatenate([inside[8000:16000], inside[-16000:-8000]])
                assert decibels(alone) == pytest.approx(-40, abs=4), step
                assert max(decibels(inside[:800]), decibels(inside[-800:])) < -50
            if step.description.startswith(("Sound", "Tune")):
                assert len(inside) <= 5 * SAMPLE_RATE
                assert decibels(inside[-160:]) < -40
