"""The protocol: what a model is asked, how the media is sampled, and how replies are scored."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from anchor_av.core.errors import SetupError
from anchor_av.core.geometry import BoxConvention, Size
from anchor_av.core.items import Item, TagValue
from anchor_av.core.requests import Form
from anchor_av.core.results import Case, Response, Scorecard, ScoreLabel, Verdict
from anchor_av.core.settings import Delivery
from anchor_av.core.spans import Span

# Gives each judge's verdict on a case.
Panel = Callable[[Case], Sequence[Verdict]]
# Gives the answer in a reply's text, or None if it has none.
Parser = Callable[[str], str | None]

_SINGLE_BRACES = re.compile(r"(?<!\{)\{ *(question|options) *\}(?!\})")
_PLACEHOLDERS = {
    "question": '{{ question or "The question is spoken in the clip." }}',
    "options": "{{ options }}",
}
_USES_QUESTION = re.compile(r"\{[{%][^}]*\bquestion\b")


class Scorer(ABC):
    """Scores replies in place of the usual answer, grounding and judged facets.

    Attributes:
        labels: The title and unit of each score that it adds, by name.
    """

    labels: Mapping[str, ScoreLabel] = {}

    def cases(self, item: Item, response: Response) -> Sequence[Case]:
        """Return what the judges have to decide about a response."""
        return ()

    @abstractmethod
    def score(self, item: Item, response: Response, panel: Panel | None) -> Scorecard:
        """Return a response's scores. `panel` is None if the run has no judges."""


@dataclass(frozen=True)
class Outline:
    """What a guided reply may choose from. Times are on the clock that the model is given."""

    # None for a still picture, which has no times to cite.
    window: Span | None
    frame_seconds: tuple[float, ...]
    frame_size: Size | None
    boxes: BoxConvention | None
    options: tuple[str, ...]
    # What to ask for each field, by its name in the `guided` prompt.
    questions: Mapping[str, str]


@dataclass(frozen=True, kw_only=True)
class Protocol:
    """How a benchmark asks. The user's settings take the place of the sampling given here.

    Attributes:
        name: What `--protocol` calls it.
        prompt: The words that close each request: a Jinja template, as text or as a file. Text that
            does not use `{{ question }}` follows the question and its options.
        note: For reports: what the protocol is, and where it departs from a published one.
        frames: Send exactly so many, in place of `fps` a second up to `max_frames`.
        audio: How sound is sent; by default in the best way that the model takes.
        asks_evidence: Whether the prompt asks for the outline of `grounded`, to be scored as that.
        asks_boxes: Whether that outline includes boxes.
        clock: Where the model's times start: with the `media` file, or with the `segment`.
        chunks: Whether a long clip is read in parts. If not, only a model's own limit divides it.
        strata: The tag from each value of which `--sample` draws.
        parser: Reads the answer from a reply's text, in place of our rules.
        scorer: Scores replies in place of ours.
    """

    name: str
    prompt: str | Path
    note: str = ""
    fps: float = 2
    max_frames: int = 32
    frames: int | None = None
    audio: Literal["auto", Delivery] = "auto"
    repeats: int = 1
    shuffles_options: bool = False
    asks_evidence: bool = False
    asks_boxes: bool = False
    clock: Literal["auto", "media", "segment"] = "auto"
    chunks: bool = False
    strata: str | None = None
    parser: Parser | None = None
    scorer: Scorer | None = None
    # Whether a small local model fills in `form` by default, and so never sees `prompt`.
    guides: bool = False
    # Gives the first thing to ask a guided model, and the fields that follow it.
    form: Callable[[Outline], tuple[str, Form]] | None = None
    # The prompt's name among the templates, if it is not `template_name`'s default.
    template: str = ""
    # Says why an item cannot be asked, given whether its media has a picture.
    objection: Callable[[Item, bool], str | None] | None = None
    # Gives the tags that only an item's media can tell, from the key of the file's content and the
    # window that is shown. It raises `MediaError` if the file cannot tell.
    tags_from_media: Callable[[Item, str, Span], Mapping[str, TagValue]] | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.prompt, str | Path) or not str(self.prompt).strip():
            raise SetupError(f"The prompt is {self.prompt!r}. Give its text, or a `Path`.")
        if not (self.fps > 0 and self.max_frames >= 1 and self.repeats >= 1):
            raise SetupError("`fps` must be above 0, and `max_frames` and `repeats` at least 1.")

    @property
    def template_name(self) -> str:
        """Return the name under which a user can replace the prompt, and which is in its key."""
        named = self.prompt.stem if isinstance(self.prompt, Path) else f"protocol-{self.name}"
        return self.template or named

    @property
    def source(self) -> str | Path:
        """Return the prompt's file, or its text with the question in it."""
        if isinstance(self.prompt, Path) or self.template:
            return self.prompt
        text = _SINGLE_BRACES.sub(lambda found: _PLACEHOLDERS[found[1]], self.prompt)
        return text if _USES_QUESTION.search(text) else '{% include "question" %}\n\n' + text
