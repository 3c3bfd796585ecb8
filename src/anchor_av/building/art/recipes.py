"""The few values from which an item and its track can always be made again."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from random import Random

from anchor_av.building.art.bank import ENGLISH, Bank, Clip
from anchor_av.building.art.mixing import Placed, Track, lay_out
from anchor_av.building.art.recordings import Recordings
from anchor_av.building.art.stage import Part, Template
from anchor_av.core.digests import digest, seed_of
from anchor_av.core.errors import SetupError
from anchor_av.core.items import Item, Step

# Far more than a template got when the bank was tried, so that one which passed does not fail here.
_TRIES = 50_000


@dataclass(frozen=True)
class Recipe:
    """Item `number` of a template under a seed.

    Four in a row share a draw. Items 0 and 1 are twins: the same recordings, asked about with each
    value of the slot. Items 2 and 3 ask the same two questions of the other scene.
    """

    bank: Bank
    template: Template
    seed: int
    number: int

    @property
    def id(self) -> str:
        """A digest, so that no name says anything about the item."""
        return f"art-{digest(self.seed, self.template.name, self.number)[:16]}"

    @property
    def media(self) -> str:
        return f"{self.id}.wav"

    def make(self, recordings: Recordings) -> tuple[Item, Track]:
        name, pair, four = self.template.name, self.number // 2, self.number // 4
        if (draw := self.template.draw(self.bank, f"{self.seed} {four}", _TRIES)) is None:
            raise SetupError(f"The bank has too little for {name}. Add {self.template.needs}.")
        choices = list(draw.scenes)
        true = choices[(pair + seed_of("scene", self.seed, name, four)) % 2]
        if (self.number + seed_of("question", self.seed, name, pair)) % 2:
            choices.reverse()
        question, twin = (self.template.question.format(choice=c, **draw.slots) for c in choices)
        parts = [Part(one) if isinstance(one, Clip) else one for one in draw.scenes[true]]
        track = lay_out(question, twin, parts, recordings, Random(f"{self.seed} {name} {pair}"))
        item = Item(
            id=self.id,
            media=self.media,
            question=question,
            answer="Yes" if choices[0] == true else "No",
            question_in_media=True,
            reference=(
                _step(track.question, "The question is asked.", question),
                *_steps(parts, track),
            ),
            group=name,
            tags={"task": self.template.task, "template": name},
            labelled_by="generator",
            extra={"bank": self.bank.key},
        )
        return item, track


def recipes(
    bank: Bank, templates: Mapping[str, Sequence[Template]], seed: int, count: int
) -> Iterator[Recipe]:
    """The tasks take turns, and so do a task's templates, a pair of twins at a time."""
    tasks = list(templates)
    for index, turn in (divmod(number, len(tasks)) for number in range(count)):
        among = templates[tasks[turn]]
        lap, place = divmod(index // 2, len(among))
        template = among[(place + seed_of("template", seed, tasks[turn])) % len(among)]
        yield Recipe(bank, template, seed, 2 * lap + index % 2)


def _steps(parts: Sequence[Part], track: Track) -> Iterator[Step]:
    for part, (front, back) in zip(parts, track.parts, strict=True):
        yield _step(front, _described(part), part.clip.text)
        if part.behind and back:
            yield _step(back, f"In the background: {part.behind.name}.")


def _described(part: Part) -> str:
    clip = part.clip
    if clip.kind != "speech":
        return f"{clip.kind.capitalize()}: {', '.join(filter(None, (clip.name, part.change)))}."
    manner = clip.accent and f"{clip.accent} accent" if clip.language == ENGLISH else clip.language
    return f"Speaker: {', '.join(filter(None, (clip.speaker, clip.gender, manner)))}."


def _step(placed: Placed, description: str, quote: str = "") -> Step:
    return Step(cue="audio", spans=(placed.span,), quote=quote, description=description)
