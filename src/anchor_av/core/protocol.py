"""The protocol interface: what a benchmark asks, and how it samples the media."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from anchor_av.core.geometry import BoxConvention, Size
from anchor_av.core.items import Item, TagValue
from anchor_av.core.requests import Form
from anchor_av.core.spans import Span

# How replies are scored: by the answer and the evidence in them, or by one of ART's two ways.
Marking = Literal["outline", "yes-no", "descriptive"]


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


@dataclass(frozen=True)
class Protocol:
    name: str
    # The prompt template that closes a request.
    prompt: str
    # The same demand for a guided model: a form that opens with the first thing to ask.
    form: Callable[[Outline], tuple[str, Form]]
    fps: float
    max_frames: int
    asks_evidence: bool
    asks_boxes: bool
    # For reports: what this protocol is, and where it departs from a published one.
    note: str
    # What holds where the user sets nothing else.
    repeats: int = 1
    shuffles_options: bool = False
    clock: Literal["auto", "media", "segment"] = "auto"
    # Whether a long clip is read in parts. If not, only a model's own limit divides it.
    chunks: bool = True
    marking: Marking = "outline"
    # The tag from each value of which `--sample` draws.
    strata: str | None = None
    # Tags for an item that only its media can give. It is given the key of the file's content and
    # the window that is shown, and raises `MediaError` if the file cannot tell.
    tags_from_media: Callable[[Item, str, Span], Mapping[str, TagValue]] | None = None


@dataclass(frozen=True, kw_only=True)
class ProtocolPlugin:
    """How a benchmark from another package asks.

    Attributes:
        prompt: A Jinja file that closes each request, as the built-in `answer.txt` does.
        note: For reports: what the protocol is, and where it departs from a published one.
        asks_evidence: Whether the prompt asks for the outline of `grounded`, to be scored as that.
    """

    prompt: Path
    note: str
    fps: float = 2
    max_frames: int = 32
    repeats: int = 1
    shuffles_options: bool = False
    asks_evidence: bool = False

    def __post_init__(self) -> None:
        if not (self.fps > 0 and self.max_frames >= 1 and self.repeats >= 1):
            raise ValueError("`fps` must be above 0, and `max_frames` and `repeats` at least 1")


def plugin_prompt(protocol: str) -> str:
    """The name of a plug-in's template, by which a user can replace it."""
    return f"protocol-{protocol}"
