"""STI, TSR and TTLR: questions that tie what is said to a voice, a sound or a place."""

from collections.abc import Callable, Sequence

from anchor_av.building.art.bank import Clip
from anchor_av.building.art.stage import Draw, Part, Stage, either_order, template

_Test = Callable[[Clip], bool]

_TWO_SOUNDS = "2 sounds, and for each some English speech whose `about` is its name"
_TWO_BACKGROUNDS = "2 backgrounds, and for each some English speech whose `about` is its name"


def _man_or_woman(stage: Stage, right: _Test, wrong: _Test, **slots: str) -> Draw:
    """A man and a woman speak, in either order, and only the words of one are `right`."""
    scenes = {}
    for gender, other in (("man", "woman"), ("woman", "man")):
        said = stage.one(c for c in stage.bank.english if c.gender == gender and right(c))
        others = (c for c in stage.bank.english if c.gender == other and wrong(c))
        scenes[gender] = stage.shuffled(said, stage.as_long_as(said, others))
    return Draw(scenes, slots)


@template(
    "STI_0",
    "Of the next two speakers, does the {choice} talk about {topic}?",
    "English speech by a man and a woman, each `about` one shared topic and about another",
)
def topic(stage: Stage) -> Draw:
    about = stage.one(clip.about for clip in stage.bank.english if clip.about)
    return _man_or_woman(
        stage, lambda c: c.about == about, lambda c: c.about not in ("", about), topic=about
    )


@template(
    "STI_1",
    "Of the next two speakers, is it the {choice} who asks a question?",
    "English speech by a man and a woman, each with a text that ends in `?` and one in `.`",
)
def asking(stage: Stage) -> Draw:
    return _man_or_woman(
        stage, lambda c: c.text.endswith("?"), lambda c: c.text.endswith(".") and "?" not in c.text
    )


@template(
    "STI_2",
    "Of the next two speakers, does the {choice} mention the larger number?",
    "English speech by a man and a woman, each with a `number` above one of the other's",
)
def larger_number(stage: Stage) -> Draw:
    limit = stage.one(clip.number for clip in stage.bank.english if clip.number is not None)
    return _man_or_woman(
        stage,
        lambda c: c.number is not None and c.number > limit,
        lambda c: c.number is not None and c.number <= limit,
    )


def _talked_of(stage: Stage, things: Sequence[Clip]) -> tuple[Clip, Clip, Clip, Clip]:
    """Two things, and speech about each."""
    topics = {clip.about for clip in stage.bank.english}
    first, second = stage.unlike((thing for thing in things if thing.name in topics), "name")
    said = stage.one(clip for clip in stage.bank.english if clip.about == first.name)
    other = stage.as_long_as(said, (c for c in stage.bank.english if c.about == second.name))
    return first, second, said, other


@template("TSR_0", "You will hear a sentence, then a sound. Are they about {choice}?", _TWO_SOUNDS)
def about_the_sound(stage: Stage) -> Draw:
    sound, other, said, _ = _talked_of(stage, stage.bank.sounds)
    return Draw({"the same thing": [said, sound], "different things": [said, other]})


@template("TSR_1", "Is the speaker talking about the {choice} of the two sounds?", _TWO_SOUNDS)
def about_which_sound(stage: Stage) -> Draw:
    sound, other, said, _ = _talked_of(stage, stage.bank.sounds)
    return Draw({"first": [said, sound, other], "second": [said, other, sound]})


@template("TSR_2", "Is the {choice} sentence about the sound at the start?", _TWO_SOUNDS)
def which_is_about_it(stage: Stage) -> Draw:
    sound, _, said, other = _talked_of(stage, stage.bank.sounds)
    return Draw({"first": [sound, said, other], "second": [sound, other, said]})


@template("TTLR_0", "Are the words and the background sound about {choice}?", _TWO_BACKGROUNDS)
def about_the_place(stage: Stage) -> Draw:
    here, elsewhere, said, _ = _talked_of(stage, stage.bank.backgrounds)
    same, different = ([Part(said, behind=place)] for place in (here, elsewhere))
    return Draw({"the same thing": same, "different things": different})


@template(
    "TTLR_1", "In the {choice} recording, do the words match the background?", _TWO_BACKGROUNDS
)
def which_place_fits(stage: Stage) -> Draw:
    here, elsewhere, said, _ = _talked_of(stage, stage.bank.backgrounds)
    again = stage.one(clip for clip in stage.bank.english if clip.about == said.about)
    return either_order(Part(said, behind=here), Part(again, behind=elsewhere))


@template(
    "TTLR_2",
    "Both recordings were made in one place. Is the {choice} one about what you can hear there?",
    _TWO_BACKGROUNDS,
)
def which_words_fit(stage: Stage) -> Draw:
    here, _, said, other = _talked_of(stage, stage.bank.backgrounds)
    return either_order(Part(said, behind=here), Part(other, behind=here))
