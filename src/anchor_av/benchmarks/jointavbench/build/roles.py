"""Ask a model for named fields, and show it the captions that a task may use."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from anchor_av.benchmarks.jointavbench.build.records import QuestionOptions, Run, Scene, is_cut
from anchor_av.benchmarks.jointavbench.tasks import AudioType
from anchor_av.building.pipeline import Pipeline, RejectedError, labelled
from anchor_av.core.items import Line
from anchor_av.core.requests import Ask, Form, Label, Part, Pick, Prose, Reply, Request
from anchor_av.models.base import Model

_ORNAMENT = re.compile(r"[\s`*_#=-]*|```\w*")
_AROUND_A_CHOICE = " \t*_`\"'[]().!"
_KIND = (
    r"(?:(?:other|background|clear|distinct|discernible|noticeable|particular|specific|audible"
    r"|non speech|sound) )*(?:music|sounds?|events?|effects|noises?|speech|voices?|emotions?)"
)
_NOTHING = re.compile(
    r"(?:there (?:is|are|was|were) |i hear )?"
    rf"(?:none|n a|nothing(?: else)?|not|(?:nobody|no one) speaks|no(?: {_KIND}(?: n?or {_KIND})*)?"
    rf"|(?:only|just) speech|speech only|{_KIND}(?: is| are)? (?:not|absent))"
    r"(?: is| are| was| were| can be)?"
    r"(?: mentioned| described| heard| present| detected| audible| playing| applicable| specified)?"
    r"(?: (?:but|except(?: for)?|besides|other than|apart from) (?:the )?speech)?"
    r"(?: in (?:the|this) \w+)?"
)


@dataclass(frozen=True)
class ReplyField:
    """The first word of `name` is its block in the prompt `questions-fields`."""

    name: str
    options: tuple[str, ...] = ()
    # The most that a small model may write.
    tokens: int = 40

    @property
    def key(self) -> str:
        return self.name.casefold()

    def choice(self, value: str) -> str | None:
        bare = value.casefold().strip(_AROUND_A_CHOICE).removeprefix("scene ")
        return next((option for option in self.options if option.casefold() == bare), None)


def read_records(text: str, fields: Sequence[ReplyField]) -> list[dict[str, str]] | None:
    """Return every set of the fields in a text, by their names.

    None if there is none, or one is partial.

    >>> read_records("1. **Q:** Who\\nspeaks?\\nA: Ann", [Field("Q"), Field("A")])
    [{'Q': 'Who speaks?', 'A': 'Ann'}]
    """
    known = {field.key: field for field in fields}
    records: list[dict[str, str]] = []
    current: ReplyField | None = None
    for line in text.splitlines():
        key, value = labelled(line)
        # Models number their pairs, as in "Question 2".
        if field := known.get(key) or known.get(key.rstrip("0123456789 ")):
            if not records or field.name in records[-1]:
                records.append({})
            current, records[-1][field.name] = field, value
        elif current and _ORNAMENT.fullmatch(line):
            current = None if records[-1][current.name] else current
        elif current:
            records[-1][current.name] = f"{records[-1][current.name]} {line.strip()}".strip()
    whole = [_checked(record, fields) for record in records]
    return [record for record in whole if record] if whole and all(whole) else None


def read_ending(text: str, fields: Sequence[ReplyField]) -> dict[str, str] | None:
    """Return the choices that a text closes with, one a line.

    What comes before them is only reasoning.
    """
    lines = [line for line in text.splitlines() if not _ORNAMENT.fullmatch(line)]
    closing = dict(map(labelled, lines[-len(fields) :]))
    return _checked({field.name: closing.get(field.key, "") for field in fields}, fields)


def is_nothing(text: str) -> bool:
    """Return whether every clause says that there is none.

    >>> is_nothing("No music."), is_nothing("No music, only a thud.")
    (True, False)
    """
    clauses = [" ".join(re.findall(r"[^\W_]+", c)) for c in re.split("[.,;(]", text.casefold())]
    return any(clauses) and all(_NOTHING.fullmatch(clause) for clause in clauses if clause)


def _checked(record: dict[str, str], fields: Sequence[ReplyField]) -> dict[str, str] | None:
    checked = {}
    for field in fields:
        # Small models repeat the label, or number their answers.
        echo = rf"^(?:{re.escape(field.name)}:|[1-4][.)])\s+"
        value = re.sub(echo, "", record.get(field.name, ""), flags=re.IGNORECASE)
        if not (kept := field.choice(value) if field.options else " ".join(value.split())):
            return None
        checked[field.name] = kept
    return checked


Out = TypeVar("Out")

_CHARACTERS_PER_TOKEN = 4
_YES_NO = ("Yes", "No")
_REASONING_CHARACTERS = 600


@dataclass(frozen=True)
class RoleClient:
    """One model in one role."""

    pipeline: Pipeline
    model: Model
    options: QuestionOptions

    def text(self, name: str, **values: object) -> str:
        """Return the prompt `questions-NAME`."""
        return self.pipeline.prompts.render(f"questions-{name}", **values)

    def block(self, name: str, block: str, **values: object) -> str:
        return self.pipeline.prompts.render_blocks(f"questions-{name}", **values)[block]

    def ask(
        self,
        prompt: str,
        fields: Sequence[ReplyField],
        read: Callable[[str], Out | None],
        media: Sequence[Part] = (),
        *,
        reasoned: bool = False,
    ) -> Out:
        """Return what `read` makes of a complete reply.

        With `reasoned`, the fields only close it.
        """
        if (tokens := len(prompt) // _CHARACTERS_PER_TOKEN) >= self.options.max_prompt_tokens:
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

        return self.pipeline.ask(self.model, request, complete)

    def choose(self, prompt: str, fields: Sequence[ReplyField]) -> tuple[dict[str, str], str]:
        """Return an option for each field, and the end of the reply that chose them."""

        def read(text: str) -> tuple[dict[str, str], str] | None:
            chosen = read_ending(text, fields)
            return (chosen, " ".join(text.split())[-_REASONING_CHARACTERS:]) if chosen else None

        return self.ask(prompt, fields, read, reasoned=True)

    def decide(self, prompt: str, names: Sequence[str]) -> tuple[list[bool], str]:
        """Return yes or no for each name."""
        chosen, reasoning = self.choose(prompt, [ReplyField(name, _YES_NO) for name in names])
        return [chosen[name] == "Yes" for name in names], reasoning

    def _demand(self, field: ReplyField) -> str:
        block, _, label = field.name.partition(" ")
        return self.block("fields", block.casefold(), label=label)


def scene_field(name: str, run: Run, *others: str) -> ReplyField:
    return ReplyField(name, (*map(str, range(run[0], run[1] + 1)), *others))


def script(scenes: Sequence[Scene], kinds: Sequence[AudioType]) -> list[dict[str, Any]]:
    """Return the visual captions and those of these kinds, timed from the first scene's start.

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


def _form(demands: Sequence[tuple[ReplyField, str]]) -> Form:
    form: Form = ()
    for field, demand in demands:
        form += (Ask(demand),) if form else ()
        blank = Pick(field.options) if field.options else Prose(field.tokens)
        form += (Label(f"{field.name}: "), blank, Label("\n"))
    return form
