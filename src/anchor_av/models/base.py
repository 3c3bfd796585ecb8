"""The interface that every adapter implements."""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field

from anchor_av.core.errors import AnchorError
from anchor_av.core.geometry import BoxConvention, Size
from anchor_av.core.items import Record
from anchor_av.core.requests import Reply, Request, Usage
from anchor_av.models.prices import Prices

Input = Literal["text", "image", "audio", "video"]

_GATEWAY_ERRORS = (408, 502, 504, 520, 524)


class TokenRates(Record):
    """How media becomes tokens, for estimates. The defaults are a guess for an unknown model."""

    # A picture is `picture` tokens, and `per_tile` more for each square of `tile` pixels a side
    # that it takes to cover it.
    picture: float = Field(0, ge=0)
    tile: int = Field(28, ge=1)
    per_tile: float = Field(1, ge=0)
    # A frame of a video; if unset, as a picture.
    video_frame: float | None = Field(None, ge=0)
    sound_second: float = Field(25, ge=0)

    def for_picture(self, size: Size) -> float:
        return self.picture + self.per_tile * math.prod(math.ceil(s / self.tile) for s in size)


class ModelConfig(Record):
    """A `[models.NAME]` table of `anchor.toml`, laid over the catalogue's entries for the model.

    What is unset in both is left to the adapter.
    """

    model: str
    family: str | None = None
    inputs: tuple[Input, ...] | None = None
    max_images: int | None = Field(None, ge=1)
    boxes: BoxConvention = "xyxy-1000"
    temperature: float | None = Field(None, ge=0)
    top_p: float | None = Field(None, gt=0, le=1)
    max_tokens: int | None = Field(None, ge=1)
    # Whether the model ignores `temperature` and `top_p`.
    fixed_sampling: bool = False
    # Makes the model a cascade: sound always reaches it as this transcriber's transcript.
    transcriber: str | None = None
    # Whether, as a judge, it must pass a trial on planted faults for its verdicts to count.
    trial: bool = True
    # False for a name that several versions answer to, such as a router's.
    one_version: bool = True
    # Limits of one request. Bytes are as sent, after base64.
    max_image_side: int | None = Field(None, ge=16)
    max_request_bytes: int | None = Field(None, ge=1)
    max_sound_seconds: float | None = Field(None, ge=2)
    max_video_seconds: float | None = Field(None, ge=2)
    max_video_frames: int | None = Field(None, ge=1)
    context_tokens: int | None = Field(None, ge=1)
    # The highest cap on a reply that the server accepts.
    max_output_tokens: int | None = Field(None, ge=1)
    # Models that take video: the rate that they are sent by default, and the highest they take.
    video_fps: float = Field(1, gt=0)
    max_video_fps: float | None = Field(None, gt=0)
    # Whether it hears a video's own track. If not, sound goes beside the video.
    video_sound: bool = False
    # How many tokens of thinking it can write beyond any cap.
    uncapped_tokens: int = Field(0, ge=0)
    # The day from which the provider no longer serves it, and what to use then.
    shutdown: date | None = None
    successor: str | None = None
    # Money
    prices: Prices | None = None
    tokens: TokenRates = TokenRates()
    # Whether a request is cheaper once an earlier one with the same opening has been answered.
    prefix_cache: bool = False
    # Whether OpenAI must be told where that opening ends, as from gpt-5.6.
    cache_breakpoints: bool = False
    # Hosted models
    base_url: str | None = None
    api_key_env: str | None = None
    timeout_seconds: float = Field(600, gt=0)
    attempts: int = Field(6, ge=1)
    max_tokens_field: Literal["max_tokens", "max_completion_tokens"] | None = None
    extra_body: dict[str, Any] = Field(default_factory=dict)
    # How an OpenAI-compatible server takes sound.
    audio_part: Literal["input_audio", "audio_url"] = "input_audio"
    # Bedrock
    region: str | None = None
    # Sent where `max_tokens` is not set, to a model that Bedrock would stop early.
    default_max_tokens: int | None = Field(None, ge=1)
    # Local models
    batch_size: int | None = Field(None, ge=1)
    guided: bool | None = None
    # Bars loops until the reply holds this text ("" for all of it), and the checkpoint's own bans.
    guard_until: str | None = None
    # Whether, as a judge, it writes a reason after its rating. That takes half of the time.
    reasons: bool = True
    device: str | None = None
    dtype: Literal["float32", "float16", "bfloat16"] | None = None
    revision: str | None = None
    processor: dict[str, Any] = Field(default_factory=dict)
    chat_template_kwargs: dict[str, Any] = Field(default_factory=dict)
    # Transcribers
    language: str | None = None
    language_field: Literal["language", "languages"] = "language"
    # Only `verbose_json` has times.
    transcript_format: Literal["verbose_json", "json"] = "verbose_json"

    @property
    def provider(self) -> str:
        return self.model.partition("/")[0]

    @property
    def model_id(self) -> str:
        """The name by which the provider knows the model."""
        return self.model.partition("/")[2]

    @property
    def ignored(self) -> tuple[str, ...]:
        """The settings that were made and that the model takes no notice of."""
        names = ("temperature", "top_p") if self.fixed_sampling else ()
        return tuple(name for name in names if getattr(self, name) is not None)


def default_family(name: str) -> str:
    """Return the letters that a model's own name starts with: `gpt` for openai/gpt-6-luna."""
    own = name.rstrip("/").rpartition("/")[2]
    letters = re.match(r"[^\W\d_]+", own)
    return (letters[0] if letters else own).casefold()


@dataclass(frozen=True)
class Profile:
    """What a model can take, known before any call is made."""

    inputs: frozenset[Input]
    # Everything besides the request that can change a reply, as JSON values. Never a key.
    identity: Mapping[str, Any]
    # A local model is unloaded before the next one is loaded.
    local: bool = False
    # How many requests a local model is given at once, from as many threads, to batch them.
    batch_size: int = 1
    # Whether a video travels apart from the request, and so does not count towards its size.
    uploads_video: bool = False
    # Whether the server may show the model only some of a video's frames, and not say so.
    may_thin_video: bool = False
    # The cap on a reply's tokens if the request has none. None leaves it to the provider.
    max_tokens: int | None = None
    # A longer reply is continued in further requests, each of which is billed its input again.
    tokens_per_request: int | None = None
    # Whether a transcriber times its words. If not, it is sent short pieces, each one line.
    times_words: bool = True
    fills_forms: bool = False
    # Whether it takes a premise and a hypothesis, and replies with the probability of entailment.
    entails: bool = False
    # Whether the same request always brings the same reply.
    deterministic: bool = False
    # Whether questions come with a form, because the model would not follow an outline.
    guided: bool = False
    # Frames per request when the user sets no number; None leaves it to the protocol.
    default_frames: int | None = None
    # The longest sound that one request can hold.
    max_sound_seconds: float | None = None


class CallError(AnchorError):
    """A call that brought no reply.

    `kind` tells the runner what to do: `retry` after a wait; `busy`, a rate limit or an overload,
    likewise, and send fewer at once; `unreachable` likewise, but give the model up if it never
    answers; `request` fails this request alone; `fatal` stops the model.

    `usage` is what the provider reported for a reply that was rejected, and so was still billed.
    `declined` is set where the request is known to have cost nothing.
    """

    declined = False

    def __init__(
        self,
        message: str,
        kind: Literal["retry", "busy", "unreachable", "request", "fatal"] = "request",
        retry_after_seconds: float | None = None,
        usage: Usage | None = None,
    ) -> None:
        super().__init__(message)
        self.kind = kind
        self.retry_after_seconds = retry_after_seconds
        self.usage = usage

    @property
    def may_be_billed(self) -> bool:
        """Whether the model may have done the work, as after a timeout or a garbled reply."""
        return bool(self.usage) or (self.kind in ("retry", "unreachable") and not self.declined)

    def after_status(self, status: int) -> Self:
        """Note the HTTP error that it came with. A gateway's may hide work that went on."""
        self.declined = status not in _GATEWAY_ERRORS
        return self

    def unsent(self, *, sure: bool = True) -> Self:
        """Note that the request never reached the model, if that is `sure`."""
        self.declined = sure
        return self


class BatchLostError(CallError):
    """A batch that the provider no longer has. It may have been run."""


class BatchRefusedError(BatchLostError):
    """A batch that was refused as a whole, before any of it was run."""


class QueueFullError(BatchRefusedError):
    """A batch that would pass the account's limit on queued input tokens."""

    def __init__(self, message: str, limit_tokens: int | None) -> None:
        super().__init__(message)
        self.limit_tokens = limit_tokens


class Model(ABC):
    """A chat model or a transcriber.

    Making one is cheap, and raises `SetupError` if more than a key is lacking. Weights are loaded
    on the first call, so a run with nothing left to ask loads nothing.
    """

    profile: Profile
    # How many videos' requests it takes to keep it busy: more than one on a cluster.
    breadth = 1
    # Which key to set, if there is none. It can still be asked what it takes and what it costs.
    missing_key = ""

    def __init__(self, name: str, config: ModelConfig) -> None:
        self.name = name
        self.config = config

    @property
    def family(self) -> str:
        return self.config.family or default_family(self.config.model)

    def shutdown_notice(self, days_ahead: int = 0) -> str | None:
        """Say what to use instead, if the provider has shut it down or will within these days."""
        day, today = self.config.shutdown, datetime.now(UTC).date()
        if day is None or (day - today).days > days_ahead:
            return None
        return (
            f"{self.config.model} {'will be' if day > today else 'was'} shut down on {day}. Use "
            f"{self.config.successor or 'another model'} instead. If your account keeps it for "
            "longer, set its `shutdown` in anchor.toml."
        )

    def served_version(self) -> str | None:
        """Ask a self-hosted server, at no cost, which weights it serves under this name now.

        The answer survives a restart of the server. It is None if the server does not say or the
        call fails. Compare it only with earlier answers, never with a reply's `version`.
        """
        return None

    @abstractmethod
    def generate(self, request: Request) -> Reply:
        """Make one attempt, from any thread. Raises `CallError`, never a dependency's error."""

    @abstractmethod
    def close(self) -> None:
        """Free weights and connections. A later call takes them up again."""


class BatchModel(Model):
    """A model whose provider also takes requests in bulk. Each method makes one attempt."""

    # What one batch can hold.
    max_batch_requests: int
    max_batch_bytes: int

    @abstractmethod
    def batch_line(self, key: str, request: Request) -> bytes:
        """Return one line of a batch's file, with its line break.

        `key` is 32 hexadecimal digits.
        """

    @abstractmethod
    def submit(self, name: str, lines: Path) -> str:
        """Start a batch under our `name`, where the provider keeps one, and return its id."""

    @abstractmethod
    def find_batches(self, name: str, count: int, since: datetime) -> list[str]:
        """Return the ids of all batches that may be this one, whose submission was cut short."""

    @abstractmethod
    def collect(self, batch: str) -> Iterator[tuple[str, Reply | CallError]] | None:
        """Return each outcome by its key once the batch has ended in any way, and None until then.

        Requests that were never run may be left out. Raises `BatchLostError` if none will come.
        """
