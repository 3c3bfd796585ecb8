"""The protocol interface: what a benchmark asks, and how it samples the media."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from anchor_av.core.forms import Form
from anchor_av.core.geometry import BoxConvention, Size
from anchor_av.core.spans import Span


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
