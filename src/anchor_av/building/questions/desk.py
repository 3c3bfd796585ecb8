"""Asking a model for some fields, and showing it the captions that a task may have."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from anchor_av.building.questions.fields import Field, read_ending
from anchor_av.building.questions.records import Recipe, Run, Scene, is_cut
from anchor_av.building.workshop import RejectedError, Workshop
from anchor_av.core.forms import Ask, Form, Label, Pick, Prose
from anchor_av.core.items import Line
from anchor_av.core.joint_tasks import AudioType
from anchor_av.core.requests import Part, Reply, Request
from anchor_av.models.base import Model

Out = TypeVar("Out")

_CHARACTERS_PER_TOKEN = 4
_YES_NO = ("Yes", "No")
_REASONING_CHARACTERS = 600


@dataclass(frozen=True)
class Desk:
    """One model in one role."""

    workshop: Workshop
    model: Model
    recipe: Recipe

    def text(self, name: str, **values: object) -> str:
        """The prompt `questions-NAME`."""
        return self.workshop.prompts.render(f"questions-{name}", **values)

    def block(self, name: str, block: str, **values: object) -> str:
        return self.workshop.prompts.render_blocks(f"questions-{name}", **values)[block]

    def ask(
        self,
        prompt: str,
        fields: Sequence[Field],
        read: Callable[[str], Out | None],
        media: Sequence[Part] = (),
        *,
        reasoned: bool = False,
    ) -> Out:
        """What `read` makes of a complete reply. With `reasoned`, the fields only close it."""
        if (tokens := len(prompt) // _CHARACTERS_PER_TOKEN) >= self.recipe.max_prompt_tokens:
            raise RejectedError(
                f"The prompt is too long: about {tokens} tokens. Raise --max-prompt-tokens."
            )
        demands = [(field, self._demand(field)) for field in fields]
        if self.model.profile.guided:
            # A small model that is shown the layout copies it.
            request = Request((*media, f"{prompt}\n\n{demands[0][1]}"), _form(demands))
        else:
            layout = self.text("layout", demands=demands, reasoned=reasoned)
            request = Request((*media, f"{prompt}\n\n{layout}"))

        def complete(reply: Reply) -> Out | None:
            return read(reply.text) if reply.status == "answered" else None

        return self.workshop.ask(self.model, request, complete)

    def choose(self, prompt: str, fields: Sequence[Field]) -> tuple[dict[str, str], str]:
        """An option for each field, and the end of the reply that chose them."""

        def read(text: str) -> tuple[dict[str, str], str] | None:
            chosen = read_ending(text, fields)
            return (chosen, " ".join(text.split())[-_REASONING_CHARACTERS:]) if chosen else None

        return self.ask(prompt, fields, read, reasoned=True)

    def decide(self, prompt: str, names: Sequence[str]) -> tuple[list[bool], str]:
        """Yes or no for each name."""
        chosen, reasoning = self.choose(prompt, [Field(name, _YES_NO) for name in names])
        return [chosen[name] == "Yes" for name in names], reasoning

    def _demand(self, field: Field) -> str:
        block, _, label = field.name.partition(" ")
        return self.block("fields", block.casefold(), label=label)


def scene_field(name: str, run: Run, *others: str) -> Field:
    return Field(name, (*map(str, range(run[0], run[1] + 1)), *others))


def script(scenes: Sequence[Scene], kinds: Sequence[AudioType]) -> list[dict[str, Any]]:
    """The visual captions and those of these kinds, timed from the first scene's start.

    The others are left out here, so that no template can show them.
    """
    origin, end = scenes[0].start, scenes[-1].end

    def timed(line: Line) -> dict[str, Any]:
        return line.model_dump() | {
            "start": max(line.start, origin) - origin,
            "end": min(line.end, end) - origin,
            "cut_off": is_cut(line, (origin, end)),
        }

    return [
        {
            "number": scene.number,
            "start": scene.start - origin,
            "end": scene.end - origin,
            "visual": scene.visual,
            "blocked": scene.blocked,
            "speech": [timed(line) for line in scene.speech if "speech" in kinds],
            "voices": [timed(u) for u in scene.vocal_traits or () if "vocal traits" in kinds],
            "sound_event": scene.sound_event if "sound event" in kinds else None,
            "music": scene.music if "music" in kinds else None,
        }
        for scene in scenes
    ]


def _form(demands: Sequence[tuple[Field, str]]) -> Form:
    form: Form = ()
    for field, demand in demands:
        form += (Ask(demand),) if form else ()
        blank = Pick(field.options) if field.options else Prose(field.tokens)
        form += (Label(f"{field.name}: "), blank, Label("\n"))
    return form
