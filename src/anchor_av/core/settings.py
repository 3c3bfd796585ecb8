"""Every choice that can move a score. A run records what each one came to."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import Annotated, Any, Literal, TypeVar

from pydantic import Field, ValidationError

from anchor_av.core.errors import SetupError
from anchor_av.core.items import Record

Delivery = Literal["native", "transcript", "subtitles", "none"]
_FrameCount = Annotated[int, Field(ge=1, le=20_000)]
R = TypeVar("R", bound=Record)


class Settings(Record):
    """How questions are put to models. What is unset is left to the protocol and the model."""

    audio: Literal["auto", "native", "transcript", "subtitles", "none"] = "auto"
    video: Literal["auto", "native", "frames"] = "auto"
    transcriber: str = "hf/openai/whisper-base"
    fps: float | None = Field(None, gt=0, le=120)
    max_frames: int | None = Field(None, ge=1, le=20_000)
    # Exactly this many frames, whatever the clip's length. Several counts make a sweep.
    frames: _FrameCount | Annotated[tuple[_FrameCount, ...], Field(min_length=1)] | None = None
    max_side: int = Field(512, ge=16, le=8192)
    key_frames: bool = False
    chunk_seconds: float | None = Field(None, ge=2)
    chunk_from: float | None = Field(None, ge=0)
    clock: Literal["auto", "media", "segment"] = "auto"
    repeats: int | None = Field(None, ge=1, le=1000)
    shuffle_options: bool | None = None
    circular: bool = False
    seed: int = 0
    temperature: float | None = Field(None, ge=0)
    max_tokens: int | None = Field(None, ge=1)
    guided: bool | None = None

    @property
    def overrides(self) -> dict[str, Any]:
        """The settings that take the place of a model's configured ones."""
        return self.model_dump(include={"temperature", "max_tokens", "guided"}, exclude_none=True)


class Rules(Record):
    """The tolerances of grounding and the audit: the `[scoring]` table of `anchor.toml`."""

    # A cited or referenced instant counts as a span of this length around it.
    instant_seconds: float = Field(1.0, gt=0)
    # Leeway for rounded times, where the question is whether a moment lies in a span.
    slack_seconds: float = Field(0.5, ge=0)
    # How long a reference box that belongs to no step holds on either side of its moment.
    box_seconds: float = Field(0.15, ge=0)
    # The share of an audit's trials from which an outcome counts as the usual one.
    audit_margin: float = Field(0.5, gt=0, le=1)


def as_settings(given: object) -> Settings:
    if not isinstance(given, Settings | None):
        raise SetupError(f"`settings` is a {type(given).__name__}. Give anchor_av.Settings(...).")
    return given or Settings()


def require_positive(**values: int | None) -> None:
    for name, value in values.items():
        if value is not None and value < 1:
            raise SetupError(f"`{name}` must be at least 1, not {value}.")


def as_list(given: Any) -> list[Any]:
    """Return one name or function, or several, as a list that holds each once."""
    if isinstance(given, str) or callable(given) or not isinstance(given, Iterable):
        return [given]
    return list({one if isinstance(one, str) else id(one): one for one in given}.values())


def validated(kind: type[R], values: Mapping[str, Any], where: str) -> R:
    """Return `values` as a record, or a `SetupError` that names each bad setting."""
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        faults = [_fault(kind, fault) for fault in error.errors()]
        raise SetupError(f"{where}: {' '.join(faults)}") from None


def _fault(kind: type[Record], fault: Mapping[str, Any]) -> str:
    # The value stays out of the message: it may be a key that was put in the wrong place.
    name = ".".join(str(part) for part in fault["loc"]).partition(".constrained-")[0]
    if fault["type"] == "extra_forbidden":
        if close := get_close_matches(name, list(kind.model_fields), n=1):
            return f"`{name}` is not a setting; did you mean `{close[0]}`?"
        return f"`{name}` is not a setting; choose from {', '.join(kind.model_fields)}."
    if not name:
        return "this should be a table of settings."
    return f"`{name}` {fault['msg'].removeprefix('Input ')}."
