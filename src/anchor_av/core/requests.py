"""What is sent to a model and what comes back, in terms that no provider owns."""

from dataclasses import dataclass, field
from typing import Literal

from anchor_av.core.forms import Form
from anchor_av.core.items import Line, Record

Status = Literal["answered", "truncated", "blocked", "empty", "failed"]


@dataclass(frozen=True)
class Picture:
    """One frame. `seconds` is its time on the clock that the model is given."""

    jpeg: bytes = field(repr=False)
    seconds: float


@dataclass(frozen=True)
class Sound:
    """A 16 kHz mono WAV file."""

    wav: bytes = field(repr=False)


Part = str | Picture | Sound


@dataclass(frozen=True)
class Request:
    """One user message. Only a model whose profile has `fills_forms` is given a `form`."""

    parts: tuple[Part, ...]
    form: Form = ()


class Usage(Record):
    """Tokens as the provider counted them. The five counts do not overlap."""

    input: int = 0
    cache_read: int = 0
    cache_write: int = 0
    output: int = 0
    reasoning: int = 0


class Reply(Record):
    """The outcome of one call. `text` is only ever the model's own visible words."""

    status: Status
    text: str = ""
    thinking: str = ""
    # The provider's reason for stopping, or why the call failed.
    reason: str = ""
    # For a form's `Weigh` field: each option's probability, not renormalised.
    probabilities: dict[str, float] | None = None
    # From a transcriber: timed from the start of the sound that it was sent.
    lines: tuple[Line, ...] = ()
    usage: Usage | None = None
    latency_seconds: float | None = None
