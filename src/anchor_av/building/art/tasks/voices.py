"""CRLI, CRSI and SFC: questions about who speaks, and how."""

from collections.abc import Iterator, Sequence

from anchor_av.building.art.bank import Clip
from anchor_av.building.art.stage import Draw, Stage, Trait, either_order, same_words, template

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


def _strangers(among: Sequence[Clip], *heard: Clip) -> Iterator[Clip]:
    """Speech that shares neither its speaker nor its words with any of `heard`."""
    for clip in among:
        if not any(clip.speaker == one.speaker or same_words(clip, one) for one in heard):
            yield clip


def _languages(stage: Stage) -> tuple[Clip, Clip, Clip]:
    """Speech, more in its language, and some in another. The first speaker is not heard again."""
    first = stage.one(stage.bank.foreign)
    others = list(_strangers(stage.bank.foreign, first))
    same = stage.one(clip for clip in others if clip.language == first.language)
    return first, same, stage.as_long_as(same, (c for c in others if c.language != first.language))


@template("CRLI_0", "Are the next two recordings in {choice}?", _A_LANGUAGE_TWICE)
def same_language(stage: Stage) -> Draw:
    first, same, other = _languages(stage)
    return Draw({"the same language": [first, same], "different languages": [first, other]})


@template(
    "CRLI_1", "Is the {choice} recording in the same language as the first?", _A_LANGUAGE_TWICE
)
def which_language(stage: Stage) -> Draw:
    first, same, other = _languages(stage)
    return either_order(same, other, after=first)


@template(
    "CRLI_2",
    "Is the language of the {choice} recording the main language of {city}?",
    f"{_TWO_LANGUAGES} from these: {', '.join(_CAPITALS)}",
)
def capital(stage: Stage) -> Draw:
    known = (clip for clip in stage.bank.foreign if clip.language in _CAPITALS)
    right, wrong = stage.unlike(known, "language")
    return either_order(right, wrong, city=_CAPITALS[right.language])


def _speakers(stage: Stage) -> tuple[Clip, Clip, Clip]:
    """Speech, more by its speaker, and some by another of that gender. All the words differ."""
    english = stage.bank.english
    first = stage.one(english)
    same = stage.one(c for c in english if c.speaker == first.speaker and not same_words(c, first))
    others = (clip for clip in _strangers(english, first) if clip.gender == first.gender)
    return first, same, stage.as_long_as(same, others)


@template("CRSI_0", "Are the next two recordings spoken by {choice}?", _TWO_SPEAKERS)
def same_speaker(stage: Stage) -> Draw:
    first, same, other = _speakers(stage)
    return Draw({"the same person": [first, same], "different people": [first, other]})


@template(
    "CRSI_1", "Is the {choice} recording spoken by the same person as the first?", _TWO_SPEAKERS
)
def which_speaker(stage: Stage) -> Draw:
    first, same, other = _speakers(stage)
    return either_order(same, other, after=first)


@template(
    "CRSI_2",
    "Do you hear exactly {choice} different people in the next three recordings?",
    f"{_TWO_SPEAKERS}, and a third speaker",
)
def how_many_speakers(stage: Stage) -> Draw:
    first, same, other = _speakers(stage)
    third = stage.one(_strangers(stage.bank.english, first, same, other))
    scenes = {"two": (first, same, third), "three": (first, other, third)}
    return Draw({count: stage.shuffled(*clips) for count, clips in scenes.items()})


@template(
    "SFC_0",
    "Is the accent of the {choice} speaker {accent}?",
    "2 speakers of English of one `gender` who differ in `accent` and say the same text",
)
def accent(stage: Stage) -> Draw:
    model = stage.one(stage.bank.english)
    alike = (c for c in stage.bank.english if c.gender == model.gender and same_words(c, model))
    right, wrong = stage.unlike(alike, "accent")
    return either_order(right, wrong, accent=right.accent)


def _repetition(stage: Stage, trait: Trait) -> Draw:
    """Two more speakers follow the first. They differ in a trait, and one repeats the words."""
    english = stage.bank.english
    first = stage.one(english)
    echoes = (c for c in english if c.speaker != first.speaker and same_words(c, first))
    pair = stage.unlike(echoes, trait)
    scenes = {}
    for echo, other in (pair, pair[::-1]):
        foil = stage.as_long_as(first, (c for c in english if c.speaker == other.speaker))
        scenes[getattr(echo, trait)] = [first, *stage.shuffled(echo, foil)]
    return Draw(scenes)


def _repeated_by(trait: str) -> str:
    return f"an English text said by 3 speakers, 2 of whom differ in `{trait}` and have another too"


@template(
    "SFC_1",
    "Is the first sentence repeated by someone whose accent is {choice}?",
    _repeated_by("accent"),
)
def repeated_in_accent(stage: Stage) -> Draw:
    return _repetition(stage, "accent")


@template("SFC_2", "Is it a {choice} who repeats the first sentence?", _repeated_by("gender"))
def repeated_by_gender(stage: Stage) -> Draw:
    return _repetition(stage, "gender")
