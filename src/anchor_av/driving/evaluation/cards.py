"""The records that a driving run stores."""

from typing import Any, Literal

from anchor_av.core.digests import digest
from anchor_av.core.geometry import Size
from anchor_av.core.items import Record
from anchor_av.core.requests import Status
from anchor_av.core.results import Verdict
from anchor_av.driving.metrics.frames import FrameScore
from anchor_av.driving.records import Chain, Style
from anchor_av.media.pictures import fit

Text = Literal["implication", "rationale"]
Mark = Literal["cause", "effect"]


class DrivingArm(Record):
    """One model, and how it is asked."""

    model: str
    # Its endpoint or revision, and how it decodes.
    identity: dict[str, Any]
    style: Style
    # Whether the style is the checkpoint's own.
    trained: bool = False
    # For a style with no picture size: the longest side that a panorama is sent with.
    max_side: int | None = None
    # The key of the prompts in use.
    prompts: str
    # How often the model has been asked afresh in this folder. See `running/versions.py`.
    generation: int = 0

    def response_key(self, frame_key: str) -> str:
        unkeyed = {"model", "trained", *([] if self.generation else ["generation"])}
        return digest(self.model_dump(exclude=unkeyed), frame_key)

    def style_for(self, size: Size) -> Style:
        # With the size at which a panorama of `size` is sent.
        if self.style.picture_size or not self.max_side:
            return self.style
        return self.style.model_copy(update={"picture_size": fit(size, self.max_side)})


class DrivingInfo(Record):
    version: Literal[1] = 1
    toolkit_version: str
    data: str
    arms: tuple[DrivingArm, ...]
    replaced_prompts: tuple[str, ...] = ()
    # Frames that could not be read, as messages.
    set_aside: tuple[str, ...] = ()
    judges: tuple[str, ...] = ()
    replaced_rubrics: tuple[str, ...] = ()


class Judged(Record):
    """The marks of one text, each the mean of the panel's. All are None if a verdict is missing."""

    text: Text
    # For an implication, the element's place in the annotation.
    element: int | None = None
    cause: float | None
    effect: float | None
    both: float | None
    # Those on the cause, then those on the effect. A text that was not written has none.
    verdicts: tuple[Verdict, ...] = ()


class Card(Record):
    """The scores of one reply. A failed call has no chain and no score."""

    status: Status
    failure: str = ""
    chain: Chain | None = None
    score: FrameScore | None = None
    judged: tuple[Judged, ...] = ()
    # With those of thinking. None where the server did not count them.
    output_tokens: int | None = None
    latency_seconds: float | None = None
