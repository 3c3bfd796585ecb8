"""The question templates of ART's nine tasks."""

from collections.abc import Callable, Iterator, Sequence
from typing import get_args

from anchor_av.benchmarks.art.synth.bank import Bank, Recording
from anchor_av.benchmarks.art.synth.template import (
    BankSampler,
    Change,
    DrawnQuestion,
    Part,
    Template,
    Trait,
    either_order,
    same_words,
    template,
)
from anchor_av.core.errors import SetupError
from anchor_av.running.progress import log

_THREE_SOUNDS = "3 sounds with different names"
_TWO_TUNES = "2 tunes"
_A_FACT = "a fact under `is` for one sound and under `is_not` for another"
_CHANGES: tuple[Change, ...] = get_args(Change)
# Always this many, so that the length of an item says nothing about any count.
_IN_A_ROW = 5
_TIMES = {1: "once", 2: "twice", 3: "three times"}
_UNEQUAL = ((2, 1), (3, 1), (3, 2))


def _row(stage: BankSampler, pool: Sequence[Recording], *counts: int) -> list[Recording]:
    """Return the first of the cast as often as `counts` says, and the others to fill the row."""
    row = [clip for clip, count in zip(pool, counts, strict=False) for _ in range(count)]
    row += [stage.one(pool[len(counts) :]) for _ in range(_IN_A_ROW - len(row))]
    return stage.shuffled(*row)


def _cast(stage: BankSampler) -> list[Recording]:
    return stage.unlike(stage.bank.sounds, "name", 3)


@template("AA_0", "Among the next five sounds, do you hear {a} exactly {choice}?", _THREE_SOUNDS)
def exact_count(stage: BankSampler) -> DrawnQuestion:
    pool = _cast(stage)
    scenes = {_TIMES[count]: _row(stage, pool, count) for count in stage.some(_TIMES, 2)}
    return DrawnQuestion(scenes, {"a": pool[0].name})


@template(
    "AA_1", "Among the next five sounds, do you hear {a} {choice} often than {b}?", _THREE_SOUNDS
)
def larger_count(stage: BankSampler) -> DrawnQuestion:
    pool, (many, few) = _cast(stage), stage.one(_UNEQUAL)
    scenes = {"more": _row(stage, pool, many, few), "less": _row(stage, pool, few, many)}
    return DrawnQuestion(scenes, {"a": pool[0].name, "b": pool[1].name})


@template(
    "AA_2",
    "Among the next five sounds, do you hear {a} and {b} {choice} number of times?",
    _THREE_SOUNDS,
)
def equal_counts(stage: BankSampler) -> DrawnQuestion:
    pool, count = _cast(stage), stage.one((1, 2))
    scenes = {
        "the same": _row(stage, pool, count, count),
        "a different": _row(stage, pool, *stage.shuffled(*stage.one(_UNEQUAL))),
    }
    return DrawnQuestion(scenes, {"a": pool[0].name, "b": pool[1].name})


@template("ATD_0", "Is the second recording a {choice} version of the first?", "1 tune")
def speed(stage: BankSampler) -> DrawnQuestion:
    tune = stage.one(stage.bank.tunes)
    return DrawnQuestion(
        {"faster": [tune, Part(tune, "sped up")], "slower": [tune, Part(tune, "slowed down")]}
    )


@template("ATD_1", "Is the second recording a copy of the first that was {choice}?", "1 tune")
def kind_of_change(stage: BankSampler) -> DrawnQuestion:
    tune = stage.one(stage.bank.tunes)
    return DrawnQuestion({change: [tune, Part(tune, change)] for change in stage.some(_CHANGES, 2)})


@template("ATD_2", "The speed has been changed, but do both recordings play {choice}?", _TWO_TUNES)
def same_tune(stage: BankSampler) -> DrawnQuestion:
    (tune, other), change = stage.unlike(stage.bank.tunes, "name"), stage.one(_CHANGES[:2])
    same, different = ([Part(tune), Part(second, change)] for second in (tune, other))
    return DrawnQuestion({"the same tune": same, "different tunes": different})


@template("ATD_3", "Is the {choice} recording an altered copy of the first?", _TWO_TUNES)
def which_copy(stage: BankSampler) -> DrawnQuestion:
    # A tune played backwards is too hard to know again.
    (tune, other), change = stage.unlike(stage.bank.tunes, "name"), stage.one(_CHANGES[:2])
    return either_order(Part(tune, change), Part(other, change), after=tune)


def _fact(stage: BankSampler) -> tuple[str, Recording, Recording]:
    """Return a fact, a sound that it is true of, and one that it is false of."""
    right = stage.one(clip for clip in stage.bank.sounds if clip.true)
    fact = stage.one(right.true)
    return fact, right, stage.one(clip for clip in stage.bank.sounds if fact in clip.false)


@template(
    "SR_0",
    "Does this sound come from something that is {choice}?",
    "2 sounds that each have a fact under `is` which the other has under `is_not`",
)
def source(stage: BankSampler) -> DrawnQuestion:
    fact, first, second = _fact(stage)
    other = stage.one(each for each in second.true if each in first.false)
    return DrawnQuestion({fact: [first], other: [second]})


@template("SR_1", "Does the {choice} sound come from something that is {fact}?", _A_FACT)
def which_source(stage: BankSampler) -> DrawnQuestion:
    fact, right, wrong = _fact(stage)
    return either_order(right, wrong, fact=fact)


@template(
    "SR_2",
    "Of the next two sounds, {choice} come from something that is {fact}?",
    "a fact under `is` for 2 sounds and under `is_not` for a third",
)
def both_sources(stage: BankSampler) -> DrawnQuestion:
    fact, right, wrong = _fact(stage)
    also = stage.one(c for c in stage.bank.sounds if fact in c.true and c.name != right.name)
    scenes = {"do both": [right, also], "does only one": stage.shuffled(right, wrong)}
    return DrawnQuestion(scenes, {"fact": fact})


_TWO_LANGUAGES = "speech in 2 languages other than English"
_A_LANGUAGE_TWICE = f"{_TWO_LANGUAGES}, one of them with 2 speakers who say different things"
_TWO_SPEAKERS = "2 speakers of English of one `gender`, one of them with 2 different texts"
# Capitals with one plain main language.
_CAPITALS = {
    "Czech": "Prague",
    "Danish": "Copenhagen",
    "Dutch": "Amsterdam",
    "Estonian": "Tallinn",
    "Finnish": "Helsinki",
    "French": "Paris",
    "German": "Berlin",
    "Greek": "Athens",
    "Hungarian": "Budapest",
    "Italian": "Rome",
    "Japanese": "Tokyo",
    "Korean": "Seoul",
    "Polish": "Warsaw",
    "Portuguese": "Lisbon",
    "Russian": "Moscow",
    "Spanish": "Madrid",
    "Swedish": "Stockholm",
    "Turkish": "Ankara",
}


def _strangers(among: Sequence[Recording], *heard: Recording) -> Iterator[Recording]:
    """Yield speech that shares neither its speaker nor its words with any of `heard`."""
    for clip in among:
        if not any(clip.speaker == one.speaker or same_words(clip, one) for one in heard):
            yield clip


def _languages(stage: BankSampler) -> tuple[Recording, Recording, Recording]:
    """Return speech, more in its language, and some in another.

    The first speaker is not heard again.
    """
    first = stage.one(stage.bank.foreign)
    others = list(_strangers(stage.bank.foreign, first))
    same = stage.one(clip for clip in others if clip.language == first.language)
    return first, same, stage.as_long_as(same, (c for c in others if c.language != first.language))


@template("CRLI_0", "Are the next two recordings in {choice}?", _A_LANGUAGE_TWICE)
def same_language(stage: BankSampler) -> DrawnQuestion:
    first, same, other = _languages(stage)
    return DrawnQuestion(
        {"the same language": [first, same], "different languages": [first, other]}
    )


@template(
    "CRLI_1", "Is the {choice} recording in the same language as the first?", _A_LANGUAGE_TWICE
)
def which_language(stage: BankSampler) -> DrawnQuestion:
    first, same, other = _languages(stage)
    return either_order(same, other, after=first)


@template(
    "CRLI_2",
    "Is the language of the {choice} recording the main language of {city}?",
    f"{_TWO_LANGUAGES} from these: {', '.join(_CAPITALS)}",
)
def capital(stage: BankSampler) -> DrawnQuestion:
    known = (clip for clip in stage.bank.foreign if clip.language in _CAPITALS)
    right, wrong = stage.unlike(known, "language")
    return either_order(right, wrong, city=_CAPITALS[right.language])


def _speakers(stage: BankSampler) -> tuple[Recording, Recording, Recording]:
    """Return speech, more by its speaker, and some by another of that gender.

    All the words differ.
    """
    english = stage.bank.english
    first = stage.one(english)
    same = stage.one(c for c in english if c.speaker == first.speaker and not same_words(c, first))
    others = (clip for clip in _strangers(english, first) if clip.gender == first.gender)
    return first, same, stage.as_long_as(same, others)


@template("CRSI_0", "Are the next two recordings spoken by {choice}?", _TWO_SPEAKERS)
def same_speaker(stage: BankSampler) -> DrawnQuestion:
    first, same, other = _speakers(stage)
    return DrawnQuestion({"the same person": [first, same], "different people": [first, other]})


@template(
    "CRSI_1", "Is the {choice} recording spoken by the same person as the first?", _TWO_SPEAKERS
)
def which_speaker(stage: BankSampler) -> DrawnQuestion:
    first, same, other = _speakers(stage)
    return either_order(same, other, after=first)


@template(
    "CRSI_2",
    "Do you hear exactly {choice} different people in the next three recordings?",
    f"{_TWO_SPEAKERS}, and a third speaker",
)
def how_many_speakers(stage: BankSampler) -> DrawnQuestion:
    first, same, other = _speakers(stage)
    third = stage.one(_strangers(stage.bank.english, first, same, other))
    scenes = {"two": (first, same, third), "three": (first, other, third)}
    return DrawnQuestion({count: stage.shuffled(*clips) for count, clips in scenes.items()})


@template(
    "SFC_0",
    "Is the accent of the {choice} speaker {accent}?",
    "2 speakers of English of one `gender` who differ in `accent` and say the same text",
)
def accent(stage: BankSampler) -> DrawnQuestion:
    model = stage.one(stage.bank.english)
    alike = (c for c in stage.bank.english if c.gender == model.gender and same_words(c, model))
    right, wrong = stage.unlike(alike, "accent")
    return either_order(right, wrong, accent=right.accent)


def _repetition(stage: BankSampler, trait: Trait) -> DrawnQuestion:
    # Two more speakers follow the first.
    # They differ in a trait, and one repeats the words.
    english = stage.bank.english
    first = stage.one(english)
    echoes = (c for c in english if c.speaker != first.speaker and same_words(c, first))
    pair = stage.unlike(echoes, trait)
    scenes = {}
    for echo, other in (pair, pair[::-1]):
        foil = stage.as_long_as(first, (c for c in english if c.speaker == other.speaker))
        scenes[getattr(echo, trait)] = [first, *stage.shuffled(echo, foil)]
    return DrawnQuestion(scenes)


def _repeated_by(trait: str) -> str:
    return f"an English text said by 3 speakers, 2 of whom differ in `{trait}` and have another too"


@template(
    "SFC_1",
    "Is the first sentence repeated by someone whose accent is {choice}?",
    _repeated_by("accent"),
)
def repeated_in_accent(stage: BankSampler) -> DrawnQuestion:
    return _repetition(stage, "accent")


@template("SFC_2", "Is it a {choice} who repeats the first sentence?", _repeated_by("gender"))
def repeated_by_gender(stage: BankSampler) -> DrawnQuestion:
    return _repetition(stage, "gender")


_Test = Callable[[Recording], bool]

_TWO_SOUNDS = "2 sounds, and for each some English speech whose `about` is its name"
_TWO_BACKGROUNDS = "2 backgrounds, and for each some English speech whose `about` is its name"


def _man_or_woman(stage: BankSampler, right: _Test, wrong: _Test, **slots: str) -> DrawnQuestion:
    # A man and a woman speak, in either order, and only the words of one are `right`.
    scenes = {}
    for gender, other in (("man", "woman"), ("woman", "man")):
        said = stage.one(c for c in stage.bank.english if c.gender == gender and right(c))
        others = (c for c in stage.bank.english if c.gender == other and wrong(c))
        scenes[gender] = stage.shuffled(said, stage.as_long_as(said, others))
    return DrawnQuestion(scenes, slots)


@template(
    "STI_0",
    "Of the next two speakers, does the {choice} talk about {topic}?",
    "English speech by a man and a woman, each `about` one shared topic and about another",
)
def topic(stage: BankSampler) -> DrawnQuestion:
    about = stage.one(clip.about for clip in stage.bank.english if clip.about)
    return _man_or_woman(
        stage, lambda c: c.about == about, lambda c: c.about not in ("", about), topic=about
    )


@template(
    "STI_1",
    "Of the next two speakers, is it the {choice} who asks a question?",
    "English speech by a man and a woman, each with a text that ends in `?` and one in `.`",
)
def asking(stage: BankSampler) -> DrawnQuestion:
    return _man_or_woman(
        stage, lambda c: c.text.endswith("?"), lambda c: c.text.endswith(".") and "?" not in c.text
    )


@template(
    "STI_2",
    "Of the next two speakers, does the {choice} mention the larger number?",
    "English speech by a man and a woman, each with a `number` above one of the other's",
)
def larger_number(stage: BankSampler) -> DrawnQuestion:
    limit = stage.one(clip.number for clip in stage.bank.english if clip.number is not None)
    return _man_or_woman(
        stage,
        lambda c: c.number is not None and c.number > limit,
        lambda c: c.number is not None and c.number <= limit,
    )


def _talked_of(
    stage: BankSampler, things: Sequence[Recording]
) -> tuple[Recording, Recording, Recording, Recording]:
    """Return two things, and speech about each."""
    topics = {clip.about for clip in stage.bank.english}
    first, second = stage.unlike((thing for thing in things if thing.name in topics), "name")
    said = stage.one(clip for clip in stage.bank.english if clip.about == first.name)
    other = stage.as_long_as(said, (c for c in stage.bank.english if c.about == second.name))
    return first, second, said, other


@template("TSR_0", "You will hear a sentence, then a sound. Are they about {choice}?", _TWO_SOUNDS)
def about_the_sound(stage: BankSampler) -> DrawnQuestion:
    sound, other, said, _ = _talked_of(stage, stage.bank.sounds)
    return DrawnQuestion({"the same thing": [said, sound], "different things": [said, other]})


@template("TSR_1", "Is the speaker talking about the {choice} of the two sounds?", _TWO_SOUNDS)
def about_which_sound(stage: BankSampler) -> DrawnQuestion:
    sound, other, said, _ = _talked_of(stage, stage.bank.sounds)
    return DrawnQuestion({"first": [said, sound, other], "second": [said, other, sound]})


@template("TSR_2", "Is the {choice} sentence about the sound at the start?", _TWO_SOUNDS)
def which_is_about_it(stage: BankSampler) -> DrawnQuestion:
    sound, _, said, other = _talked_of(stage, stage.bank.sounds)
    return DrawnQuestion({"first": [sound, said, other], "second": [sound, other, said]})


@template("TTLR_0", "Are the words and the background sound about {choice}?", _TWO_BACKGROUNDS)
def about_the_place(stage: BankSampler) -> DrawnQuestion:
    here, elsewhere, said, _ = _talked_of(stage, stage.bank.backgrounds)
    same, different = ([Part(said, behind=place)] for place in (here, elsewhere))
    return DrawnQuestion({"the same thing": same, "different things": different})


@template(
    "TTLR_1", "In the {choice} recording, do the words match the background?", _TWO_BACKGROUNDS
)
def which_place_fits(stage: BankSampler) -> DrawnQuestion:
    here, elsewhere, said, _ = _talked_of(stage, stage.bank.backgrounds)
    again = stage.one(clip for clip in stage.bank.english if clip.about == said.about)
    return either_order(Part(said, behind=here), Part(again, behind=elsewhere))


@template(
    "TTLR_2",
    "Both recordings were made in one place. Is the {choice} one about what you can hear there?",
    _TWO_BACKGROUNDS,
)
def which_words_fit(stage: BankSampler) -> DrawnQuestion:
    here, _, said, other = _talked_of(stage, stage.bank.backgrounds)
    return either_order(Part(said, behind=here), Part(other, behind=here))


TEMPLATES = tuple(value for value in list(globals().values()) if isinstance(value, Template))

_TRIES = 500


def supported(bank: Bank, tasks: Sequence[str]) -> dict[str, list[Template]]:
    """Return each task's templates that the bank can fill.

    Raises `SetupError` if a task has none.
    """
    usable: dict[str, list[Template]] = {task: [] for task in tasks}
    lacking: list[Template] = []
    for one in (one for one in TEMPLATES if one.task in usable):
        (usable[one.task] if one.draw(bank, "trial", _TRIES) else lacking).append(one)
    if refused := [task for task in tasks if not usable[task]]:
        lines = [f"The bank cannot support {', '.join(refused)}. One template of a task is enough:"]
        lines += [f"  {t.name} needs {t.needs}." for t in lacking if t.task in refused]
        others = " ".join(f"--task {task}" for task in tasks if usable[task])
        lines.append("Add these to the bank" + (f", or go on with: {others}" if others else "."))
        raise SetupError("\n".join(lines))
    for one in lacking:
        log.warning("%s is left out. It needs %s.", one.name, one.needs)
    return usable
