"""What is sent to a model and what comes back, in terms that no provider owns."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from anchor_av.core.digests import stored_as
from anchor_av.core.geometry import Size
from anchor_av.core.items import Line, Record


@stored_as("Fixed", "text")
@dataclass(frozen=True)
class Fixed:
    """Text that is written for the model."""

    text: str


@stored_as("Label", "text")
@dataclass(frozen=True)
class Label:
    """Text that goes into the reply, unseen by the model."""

    text: str


@stored_as("Lead", "text")
@dataclass(frozen=True)
class Lead:
    """Text that is written for the model, and left out of the reply."""

    text: str


@stored_as("Ask", "question")
@dataclass(frozen=True)
class Ask:
    """A further question to the model, left out of the reply."""

    question: str


@stored_as("Prose", "max_tokens", "stop")
@dataclass(frozen=True)
class Prose:
    """The model's own words, up to a line break, any character of `stop`, or `max_tokens`."""

    max_tokens: int
    stop: str = ""


@stored_as("Pick", "options", "name", "after")
@dataclass(frozen=True)
class Pick:
    """One of `options`, chosen by the model.

    With `after`, the index chosen is at least the one chosen for the earlier pick of that `name`.
    Offer the ends of a range one step later than its starts, and it always runs forwards.
    """

    options: tuple[str, ...]
    name: str = ""
    after: str = ""


@stored_as("Weigh", "options")
@dataclass(frozen=True)
class Weigh:
    """The likeliest of `options`; the reply also reports the probability of each."""

    options: tuple[str, ...]


@stored_as("Branch", "options", "forms")
@dataclass(frozen=True)
class Branch:
    """One of `options`, kept out of the reply, and then the form at the same place in `forms`."""

    options: tuple[str, ...]
    forms: tuple["Form", ...]


Form = tuple[Fixed | Label | Lead | Ask | Prose | Pick | Weigh | Branch, ...]


Status = Literal["answered", "truncated", "blocked", "empty", "failed"]


@stored_as("Picture", "jpeg", "seconds")
@dataclass(frozen=True)
class Picture:
    """One frame. `seconds` is its time on the clock that the model is given."""

    jpeg: bytes = field(repr=False)
    seconds: float


@stored_as("Sound", "wav")
@dataclass(frozen=True)
class Sound:
    """A 16 kHz mono WAV file."""

    wav: bytes = field(repr=False)


@stored_as("Video", "key", "frames", "seconds", "size", "has_sound")
@dataclass(frozen=True)
class Video:
    """An MP4 file of H.264 that holds exactly the frames to be seen, evenly spaced from zero."""

    # The key of its content, which is the same wherever the file lies.
    key: str
    path: Path = field(compare=False)
    frames: int
    seconds: float
    size: Size
    has_sound: bool

    @property
    def fps(self) -> float:
        return self.frames / self.seconds


Part = str | Picture | Sound | Video


@stored_as("Request", "parts", "form")
@dataclass(frozen=True)
class Request:
    """One user message. Only a model whose profile has `fills_forms` is given a `form`."""

    # Strings, and each `Picture`, `Sound` or `Video`, in the order of the message.
    parts: tuple[Part, ...]
    # For a guided local model, the fields to fill in. Otherwise it is empty.
    form: Form = ()
    # How many leading parts other requests have too. It is a hint for a provider's cache.
    shared: int = field(default=0, compare=False)
    # The key of the media file that the request is about. It is a hint too.
    topic: str = field(default="", compare=False)
    # Sent in place of the model's own cap on a reply's tokens, thinking included. It is no part of
    # the stored key, since a reply that ends by itself is the same under any cap.
    max_tokens: int | None = field(default=None, compare=False)


class Usage(Record):
    """Tokens as the provider counted them. The counts do not overlap."""

    input: int = 0
    # Fresh input that was sound, where the provider counts it apart. It can have its own price.
    sound: int = 0
    cache_read: int = 0
    cache_write: int = 0
    output: int = 0
    reasoning: int = 0
    # The sound that a transcriber was sent.
    seconds: float = 0.0

    @property
    def prompt(self) -> int:
        return self.input + self.sound + self.cache_read + self.cache_write


class Reply(Record):
    """The outcome of one call. `text` is only ever the model's own visible words."""

    # `answered`, `truncated`, `blocked`, `empty` or `failed`.
    status: Status
    # The model's visible words.
    text: str = ""
    # Its hidden reasoning, which is never graded.
    thinking: str = ""
    # The provider's reason for stopping, or why the call failed.
    reason: str = ""
    # For a form's `Weigh` field: each option's probability, not renormalised.
    probabilities: dict[str, float] | None = None
    # From a transcriber: timed from the start of the sound that it was sent.
    lines: tuple[Line, ...] = ()
    # The tokens as the provider counted them, if it did.
    usage: Usage | None = None
    # How long the call took.
    latency_seconds: float | None = None
    # Whether it came through a batch API, which has its own prices and no latency to speak of.
    batched: bool = False
    # The model's version, as the server reported it with this reply. It is left out of the JSON
    # when there is none, since imported replies are keyed on their JSON.
    version: str | None = Field(default=None, exclude_if=lambda version: version is None)
    # For a reply that was imported from a file of predictions: what that file gave, unrounded.
    prediction: dict[str, Any] | None = Field(default=None, exclude_if=lambda given: given is None)
