"""The interface that every adapter implements."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import Field

from anchor_av.core.errors import AnchorError
from anchor_av.core.geometry import BoxConvention
from anchor_av.core.items import Record
from anchor_av.core.requests import Reply, Request

Input = Literal["text", "image", "audio"]


class ModelConfig(Record):
    """A `[models.NAME]` table of `anchor.toml`. What is unset is left to the adapter."""

    model: str
    family: str | None = None
    inputs: tuple[Input, ...] | None = None
    max_images: int | None = Field(None, ge=1)
    boxes: BoxConvention = "xyxy-1000"
    temperature: float | None = Field(None, ge=0)
    top_p: float | None = Field(None, gt=0, le=1)
    max_tokens: int | None = Field(None, ge=1)
    # Hosted models
    base_url: str | None = None
    api_key_env: str | None = None
    timeout_seconds: float = Field(600, gt=0)
    attempts: int = Field(6, ge=1)
    max_tokens_field: Literal["max_tokens", "max_completion_tokens"] | None = None
    extra_body: dict[str, Any] = Field(default_factory=dict)
    # Local models
    guided: bool | None = None
    # Whether, as a judge, it writes a reason after its rating. That takes half of the time.
    reasons: bool = True
    device: str | None = None
    dtype: Literal["float32", "float16", "bfloat16"] | None = None
    revision: str | None = None
    processor: dict[str, Any] = Field(default_factory=dict)
    # Transcribers
    language: str | None = None

    @property
    def provider(self) -> str:
        return self.model.partition("/")[0]

    @property
    def model_id(self) -> str:
        """The name by which the provider knows the model."""
        return self.model.partition("/")[2]


def default_family(name: str) -> str:
    """The letters that a model's own name starts with: `gpt` for openai/gpt-5-nano."""
    own = name.rstrip("/").rpartition("/")[2]
    letters = re.match(r"[^\W\d_]+", own)
    return (letters[0] if letters else own).casefold()


@dataclass(frozen=True)
class Profile:
    """What a model can take, known before any call is made."""

    inputs: frozenset[Input]
    # Everything besides the request that can change a reply, as JSON values. Never a key.
    identity: Mapping[str, Any]
    # A local model takes one request at a time, and is unloaded before the next one is loaded.
    local: bool = False
    fills_forms: bool = False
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

    `kind` tells the runner what to do: `retry` after a wait; `unreachable` likewise, but give the
    model up if it never answers; `request` fails this request alone; `fatal` stops the model.
    """

    def __init__(
        self,
        message: str,
        kind: Literal["retry", "unreachable", "request", "fatal"] = "request",
        retry_after_seconds: float | None = None,
    ) -> None:
        super().__init__(message)
        self.kind = kind
        self.retry_after_seconds = retry_after_seconds


class Model(ABC):
    """A chat model or a transcriber.

    Making one is cheap and raises `SetupError` if it cannot work. Weights are loaded on the first
    call, so a run with nothing left to ask loads nothing.
    """

    profile: Profile

    def __init__(self, name: str, config: ModelConfig) -> None:
        self.name = name
        self.config = config

    @property
    def family(self) -> str:
        return self.config.family or default_family(self.config.model)

    @abstractmethod
    def generate(self, request: Request) -> Reply:
        """Make one attempt, from any thread. Raises `CallError`, never a dependency's error."""

    @abstractmethod
    def close(self) -> None:
        """Free weights and connections. A later call takes them up again."""
