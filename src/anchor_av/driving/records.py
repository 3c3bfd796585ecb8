"""The records of driving: what is known of one frame, and what a model says of it.

Positions are metres in the ego's frame at t = 0: x forward, y left. Points and boxes are pixels
of the panorama, as in the published files: x right, y down.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from anchor_av.core.geometry import Point, Size
from anchor_av.core.items import Labeller, Record

Intent = Literal["UNKNOWN", "GO_STRAIGHT", "GO_LEFT", "GO_RIGHT"]
# `ungrounded` reasons without the elements; `trajectory` only drives.
ChainKind = Literal["grounded", "ungrounded", "trajectory"]
# Shares of the picture, across and then down unless `-yx`; or pixels of the picture as sent.
PointUnits = Literal["thousandths", "thousandths-yx", "fractions", "pixels"]
Xywh = tuple[float, float, float, float]

# Every published threshold in pixels is for this size.
PANORAMA: Size = (2916, 1079)
STEP_SECONDS = 0.25
PAST_STEPS = 16
FUTURE_STEPS = 20
MAX_ELEMENTS = 5
BEST_SCORE = 10.0

STYLE_FILE = "anchor_driving.json"


class States(Record):
    """The ego's motion at 4 Hz. A series that the source does not fill is empty."""

    pos_x: tuple[float, ...] = ()
    pos_y: tuple[float, ...] = ()
    pos_z: tuple[float, ...] = ()
    vel_x: tuple[float, ...] = ()
    vel_y: tuple[float, ...] = ()
    accel_x: tuple[float, ...] = ()
    accel_y: tuple[float, ...] = ()

    @property
    def positions(self) -> tuple[Point, ...]:
        return tuple(zip(self.pos_x, self.pos_y, strict=True))


class Rated(Record):
    """A trajectory that Waymo's raters scored from 0 to 10."""

    points: tuple[Point, ...]
    score: float


class Calibration(Record):
    # f_u, f_v, c_u, c_v, k1, k2, p1, p2, k3
    intrinsic: tuple[float, ...]
    # From camera to vehicle, 4 x 4 by rows.
    extrinsic: tuple[float, ...]


class DrivingFrame(Record):
    """A log of the vehicle at one moment."""

    scene_id: str
    frame_id: str
    # t = -3.75 ... 0 s
    past: States
    # t = 0.25 ... 5 s. Empty in the test split.
    future: States = States()
    # As logged: the only intent that a model may be given.
    intent: Intent = "GO_STRAIGHT"
    # Smoothed over the clip. It draws on later frames, so it must never reach a prompt.
    intent_corrected: Intent | None = None
    rated: tuple[Rated, ...] = ()
    # The labels of `ego_behavior`, where people gave them.
    lateral: str | None = None
    longitudinal: str | None = None
    # By camera name, such as FRONT.
    calibrations: dict[str, Calibration] = Field(default_factory=dict)
    # Waymo's scenario cluster.
    cluster: str | None = None
    # Source fields that are not used, kept for writing.
    extra: dict[str, Any] = Field(default_factory=dict)

    @property
    def name(self) -> str:
        return f"{self.scene_id}-{self.frame_id}"


class ElementMask(Record):
    """A mask as run lengths down each column in turn, background first. It is never empty."""

    size: Size
    counts: tuple[int, ...]


class Element(Record):
    """An annotated object that the driving decision rests on."""

    category: str
    type: str
    box: Xywh
    mask: ElementMask | None = None
    # 1 is the most important.
    rank: int | None = None
    location: str | None = None
    intention: str | None = None
    state: str | None = None
    content: str | None = None
    description: str | None = None
    implication: str | None = None
    # Source fields that are not used, kept for writing.
    extra: dict[str, Any] = Field(default_factory=dict)


class Flag(Record):
    """A question that a tool leaves for a person to settle."""

    tool: str
    reason: str
    # The element's place in the list, if it is about one.
    element: int | None = None


class Annotation(Record):
    # By dimension: weather, daytime, visibility, scenario, road. One with no value is absent.
    context: dict[str, str] = Field(default_factory=dict)
    events: tuple[str, ...] = ()
    # In file order.
    elements: tuple[Element, ...] = ()
    reason: str | None = None
    plan: str | None = None
    # Whether the plan was rewritten to fit the trajectory, which lowers the weight of `reason`.
    plan_repaired: bool = False
    flags: tuple[Flag, ...] = ()
    labelled_by: Labeller | None = None
    extra: dict[str, Any] = Field(default_factory=dict)


@dataclass(frozen=True)
class Sample:
    """One frame folder."""

    frame: DrivingFrame
    annotation: Annotation | None
    # The panorama's file, and its size.
    picture: Path
    size: Size


class Sighting(Record):
    """An element as a model names it."""

    type: str
    point: Point | None = None
    rank: int | None = None
    location: str | None = None
    intention: str | None = None
    state: str | None = None
    content: str | None = None
    implication: str | None = None


class Chain(Record):
    """A visually grounded chain of thought (VG-CoT). None is a field that was not written."""

    ego_state: str | None = None
    context: dict[str, str] = Field(default_factory=dict)
    events: tuple[str, ...] | None = None
    has_objects: bool | None = None
    sightings: tuple[Sighting, ...] = ()
    count: int | None = None
    reason: str | None = None
    plan: str | None = None
    motion: str | None = None
    # At t = 1 ... 5 s. None unless all five were written.
    waypoints: tuple[Point, ...] | None = None


class Style(Record):
    """A way of prompting a model and reading its answer. A checkpoint keeps it in `STYLE_FILE`."""

    version: Literal[1] = 1
    chain: ChainKind = "grounded"
    points: PointUnits = "thousandths"
    # The size at which the panorama is sent; its own if None.
    picture_size: Size | None = None
    # `brief` leaves out the instructions and vocabularies, which a tuned model knows.
    instructions: Literal["full", "brief"] = "full"
