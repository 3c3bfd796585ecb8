"""The item: one question about one media file, with the evidence for its answer.

The rules here hold for every item, however it was made. Each failed rule raises a `ValueError`
whose text reads on from the field's name and ends with the fix.
"""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    StrictFloat,
    StringConstraints,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic.dataclasses import dataclass

Cue = Literal["visual", "audio", "logic"]
Labeller = Literal["model", "human", "generator", "source"]
Xyxy = tuple[float, float, float, float]
TagValue = str | int | float | bool

VERSION = 1
# One for each letter of the alphabet.
MAX_OPTIONS = 26


def _forwards(span: tuple[float, float]) -> tuple[float, float]:
    if span[1] < span[0]:
        raise ValueError(
            f"ends at {span[1]:g} s, before it starts at {span[0]:g} s. Write [start, end]."
        )
    return span


def _lasting(span: tuple[float, float]) -> tuple[float, float]:
    if span[1] == span[0]:
        raise ValueError(
            f"starts and ends at {span[0]:g} s, so nothing would be shown. Give it a later end."
        )
    return span


def _has_area(box: Xyxy) -> Xyxy:
    if box[2] <= box[0] or box[3] <= box[1]:
        raise ValueError(
            f"is {list(box)}, which has no area. Write [x1, y1, x2, y2] with x2 > x1 and y2 > y1: "
            "two corners, not a corner and a size."
        )
    return box


def _in_picture(box: Xyxy) -> Xyxy:
    if max(box) > 2:
        raise ValueError(
            f"is {list(box)}, which looks like pixels. Divide x by the picture's width and y by "
            "its height, or list the box under `pixel_boxes`."
        )
    if min(box) < 0 or max(box) > 1:
        raise ValueError(f"is {list(box)}, which leaves the picture. Keep every corner in 0..1.")
    return box


def _finite_throughout(value: Any) -> Any:
    # `Any` escapes pydantic's own check, and NaN would be stored as null.
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError("holds NaN or infinity, which JSON cannot store. Write null instead.")
    if isinstance(value, dict | list):
        for member in value.values() if isinstance(value, dict) else value:
            _finite_throughout(member)
    return value


# Strict, because `true` would otherwise pass for one second.
_Seconds = Annotated[StrictFloat, Field(ge=0)]
_Span = Annotated[tuple[_Seconds, _Seconds], AfterValidator(_forwards)]
_Corners = tuple[StrictFloat, StrictFloat, StrictFloat, StrictFloat]
_Filled = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
_Optional = Annotated[
    str | None, AfterValidator(lambda text: text if text and text.strip() else None)
]


class Record(BaseModel):
    """An immutable, validated record that is stored as JSON."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Box(Record):
    """Where something is at one moment: corners in 0..1 of the picture as displayed."""

    seconds: _Seconds = Field(description="The moment, in seconds from the start of the file.")
    xyxy: Annotated[_Corners, AfterValidator(_in_picture), AfterValidator(_has_area)] = Field(
        description="Left, top, right and bottom, each in 0..1.",
    )
    label: str = Field(default="", description="What is in the box.")
    track: str | int | None = Field(default=None, description="Shared by boxes of one object.")


# Slots make it a third of a record's size, and one data set can hold millions.
@dataclass(frozen=True, slots=True, config=ConfigDict(extra="forbid", allow_inf_nan=False))
class PixelBox:
    """A box in pixels of the picture as displayed. It becomes a `Box` once that size is known."""

    seconds: _Seconds
    xyxy: Annotated[_Corners, AfterValidator(_has_area)]
    label: str = ""
    track: str | int | None = None


class Line(Record):
    """One timed line of speech."""

    start: _Seconds = Field(description="When the line starts, in seconds.")
    end: _Seconds = Field(description="When it ends; not before it starts.")
    text: str = Field(description="The words.")

    @field_validator("end")
    @classmethod
    def _not_before_start(cls, end: float, info: ValidationInfo) -> float:
        if end < (start := info.data.get("start", 0)):
            raise ValueError(f"is {end:g} s, before the start at {start:g} s. Fix one of them.")
        return end


class Alternative(Record):
    """Other evidence for a step, which is enough by itself."""

    cue: Literal["visual", "audio"] | None = Field(
        default=None, description="Whether it is seen or heard; by default as its step is."
    )
    spans: tuple[_Span, ...] = Field(default=(), description="When: [start, end] pairs in seconds.")
    boxes: tuple[Box, ...] = Field(default=(), description="Where in the picture.")
    quote: _Optional = Field(default=None, description="Words that are spoken.")

    @model_validator(mode="after")
    def _cites_something(self) -> Self:
        if not (self.spans or self.boxes):
            raise ValueError("has no `spans` and no `boxes`. Give it either, or remove it.")
        return self


class Step(Record):
    """One step of reasoning, with the evidence that it rests on."""

    cue: Cue = Field(description="Whether the step rests on sight, sound or reasoning alone.")
    spans: tuple[_Span, ...] = Field(
        default=(), description="When: [start, end] pairs in seconds. Equal ends mark a moment."
    )
    boxes: tuple[Box, ...] = Field(default=(), description="Where in the picture.")
    quote: _Optional = Field(default=None, description="Words that are spoken.")
    description: str = Field(default="", description="What is seen or heard.")
    analysis: str = Field(default="", description="What follows from it.")
    labelled_by: Labeller | None = Field(
        default=None, description="Who made this step, if not the item's labeller."
    )
    alternatives: tuple[Alternative, ...] = Field(
        default=(), description="Other evidence for this step. Any one is enough."
    )


class Item(Record):
    """One question about one media file. Times are seconds from the start of that file."""

    version: Literal[1] = Field(default=1, description="The version of this format.")
    id: _Filled = Field(description="A unique name. Derived from the content if left out.")
    media: _Filled = Field(description="A video, audio or image path, relative to the items file.")
    segment: Annotated[_Span, AfterValidator(_lasting)] | None = Field(
        default=None, description="[start, end] of the part that is shown; all of it by default."
    )
    question: _Filled = Field(description="What is asked.")
    options: tuple[_Filled, ...] = Field(
        default=(),
        description="The choices, without letters. Those with the same text are one answer.",
        json_schema_extra={"maxItems": MAX_OPTIONS},
    )
    answer: _Filled | None = Field(
        default=None, description="The right answer: one of the options, if there are any."
    )
    question_in_media: bool = Field(
        default=False, description="The question is spoken in the media; its text is not sent."
    )
    clock: Literal["media", "segment"] = Field(
        default="media",
        description="Where the times in the question and options count from. With `segment`, the "
        "model is given that clock too. Every other field stays on the file's.",
    )
    reference: tuple[Step, ...] = Field(default=(), description="The steps to the answer.")
    boxes: tuple[Box, ...] = Field(
        default=(), description="Reference boxes that belong to no one step."
    )
    pixel_boxes: tuple[PixelBox, ...] = Field(
        default=(), description="Boxes in pixels. They move to `boxes` once the media is found."
    )
    trace: _Optional = Field(
        default=None, description="The reference's original text, which judges read."
    )
    subtitles: tuple[Line, ...] = Field(
        default=(), description="Timed lines that come with the data."
    )
    group: _Filled | None = Field(
        default=None, description="What items are not independent within; by default the file."
    )
    tags: dict[str, TagValue | list[TagValue]] = Field(
        default_factory=dict, description="Free keys for breakdowns."
    )
    labelled_by: Labeller | None = Field(default=None, description="Who made the reference.")
    extra: Annotated[dict[str, Any], AfterValidator(_finite_throughout)] = Field(
        default_factory=dict, description="Source fields that are not used, kept for export."
    )

    @property
    def group_or_media(self) -> str:
        """What is resampled as a whole."""
        return self.group or self.media

    @field_validator("options")
    @classmethod
    def _offer_a_choice(cls, options: tuple[str, ...]) -> tuple[str, ...]:
        if len(options) == 1:
            raise ValueError("has one entry. Give at least two, or none for an open question.")
        if len(options) > MAX_OPTIONS:
            raise ValueError(
                f"has {len(options)} entries. Give at most {MAX_OPTIONS}, one for each letter."
            )
        if len(set(options)) == 1:
            raise ValueError(f'lists nothing but "{options[0]}". Give at least two different ones.')
        return options

    # On the field and not the model, so that it is reported even when another field is wrong too.
    @field_validator("answer")
    @classmethod
    def _among_options(cls, answer: str | None, info: ValidationInfo) -> str | None:
        options = info.data.get("options")
        if options and answer is not None and answer not in options:
            listed = ", ".join(f'"{option}"' for option in options)
            raise ValueError(
                f'is "{answer}", which is not one of the options ({listed}). '
                "Write the right option's text in full."
            )
        return answer
