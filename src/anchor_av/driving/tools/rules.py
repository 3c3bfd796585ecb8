"""The tools that need no model: light colours, directions and the plan's consistency."""

import math
import re
from collections.abc import Iterator
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from anchor_av.building.pipeline import Pipeline
from anchor_av.core.geometry import Size
from anchor_av.driving.data.masks import mask_pixels
from anchor_av.driving.motion import motion_of
from anchor_av.driving.plans import consistency, repaired_plan
from anchor_av.driving.records import Annotation, Element, Xywh
from anchor_av.driving.tools.base import (
    FieldFilter,
    OpenFrame,
    Tool,
    ToolResult,
    ToolTask,
    pixels_of,
    value_of,
)
from anchor_av.driving.tools.filling import is_open, is_settled
from anchor_av.driving.vocabulary import attributes_of, fine_type

Colour = Literal["red", "green", "yellow"]

# Hue ranges, in degrees. Signal green is bluish, and the sky begins at about 200.
_HUES: dict[Colour, tuple[int, int]] = {"red": (330, 20), "yellow": (20, 70), "green": (90, 190)}
# The least saturation and value of a lit lamp, from 0 to 1.
_SATURATION, _VALUE = 0.4, 0.55
# The winning colour needs this many pixels, this share of the element, and this of the lit ones.
_FEWEST_PIXELS, _LEAST_SHARE, _MAJORITY = 3, 0.01, 0.75

DIRECTIONS = ("left", "front left", "front", "front right", "right")

# Each direction is a fixed region of the panorama, which ends at a distance from the centre line,
# given at these heights. All are shares of the picture. Below the horizon, the front widens as the
# ego's lane does.
_HEIGHTS = (0.0, 0.62, 1.0)
_FRONT_ENDS = (0.03, 0.03, 0.10)
_FRONT_SIDE_ENDS = (0.30, 0.30, 0.36)
_CLOSE_SCORES = 0.05
_ROWS = 200
_SIDE = r"(?:left|right)\b(?![\s-]+(?:(?:turn|adjacent|hand|most)[\s-]+)?lanes?\b)"
_PREFIX = re.compile(
    rf"\s*(?:(?:front|ahead)\b(?:[\s-]+{_SIDE})?|{_SIDE}(?:[\s-]+front\b)?)", re.IGNORECASE
)


_SPEEDS = {
    "stop": "stops or stays",
    "accelerate": "speeds up",
    "decelerate": "slows down",
    "keep": "holds its speed",
}
_PATHS = {"left_turn": "turns left", "right_turn": "turns right", "straight": "does not turn"}


class Lights(Tool):
    name, fields = "lights", ("content",)

    def applies_to(self, element: Element) -> bool:
        return fine_type(element.type) == "Traffic light"

    def find(self, task: ToolTask, pipeline: Pipeline) -> ToolResult:
        colour = light_colour(pixels_of(task.sheet), task.element)
        if colour is None:
            return ToolResult(flag="No one colour is lit in this light. Give its state.")
        if colour == "yellow":
            return ToolResult(flag="This light looks yellow. Give its state.", guess=colour)
        return ToolResult({"content": colour})


class LocationTool(Tool):
    name, fields = "location", ("location",)

    def applies_to(self, element: Element) -> bool:
        return "location" in attributes_of(element.type)

    def labelled(self, annotation: Annotation, index: int | None, name: str) -> bool:
        return bool(split_location(value_of(annotation, index, name))[0])

    def find(self, task: ToolTask, pipeline: Pipeline) -> ToolResult:
        _, lane = split_location(task.element.location)
        return ToolResult(
            {"location": f"{direction(task.element.box, task.sheet.size)} {lane}".strip()}
        )


class ConsistencyTool(Tool):
    """Flags plans that conflict with the logged future, which no other tool reads.

    It writes no label.
    """

    name, fields, per_element = "consistency", (), False

    def __init__(self, *, repairs: bool) -> None:
        self._repairs = repairs

    def tasks(self, sample: OpenFrame, wants: FieldFilter) -> Iterator[ToolTask]:
        judged = consistency(sample.repair or sample.annotation.plan, sample.frame)
        if judged or is_open(sample.annotation, self.name, None):
            yield ToolTask(sample, None, ())

    def find(self, task: ToolTask, pipeline: Pipeline) -> ToolResult:
        sample = task.sheet
        plan = sample.repair or sample.annotation.plan
        conflict = _conflict(plan, sample)
        may_repair = self._repairs and not is_settled(sample.annotation, self.name, None, conflict)
        if may_repair and (repair := repaired_plan(plan, sample.frame)):
            return ToolResult(flag=_conflict(repair, sample), repair=repair)
        return ToolResult(flag=conflict)


def light_colour(pixels: NDArray[np.uint8], element: Element) -> Colour | None:
    """Return the colour that is lit in the element's mask, or else in its box.

    Return None if no colour is lit, or several are. `pixels` is the whole panorama, in RGB.
    """
    inside = _element_pixels(pixels, element)
    if not len(inside):
        return None
    hue, saturation, value = np.asarray(Image.fromarray(inside[None]).convert("HSV"))[0].T / 255
    lit = 360 * hue[(saturation >= _SATURATION) & (value >= _VALUE)]
    counts = {
        colour: int(((lit - start) % 360 < (end - start) % 360).sum())
        for colour, (start, end) in _HUES.items()
    }
    best = max(counts, key=counts.__getitem__)
    needed = max(_FEWEST_PIXELS, _LEAST_SHARE * len(inside), _MAJORITY * sum(counts.values()))
    return best if counts[best] >= needed else None


def direction(box: Xywh, size: Size) -> str:
    """Return the region that holds most of the box, or in a close call its bottom centre.

    >>> direction((1400, 600, 120, 90), (2916, 1079)), direction((0, 600, 90, 90), (2916, 1079))
    ('front', 'left')
    """
    x, y, width, height = (value / size[axis % 2] for axis, value in enumerate(box))
    if width > 0:
        rows = y + height * (np.arange(_ROWS) + 0.5) / _ROWS
        covered = np.diff(np.clip(_borders(rows), x, x + width), axis=0)
        scores = covered.mean(axis=1) / width
        second, best = np.sort(scores)[-2:]
        if round(best - second, 9) > _CLOSE_SCORES:
            return DIRECTIONS[int(scores.argmax())]
    inner = _borders(np.array([y + height]))[1:-1, 0]
    return DIRECTIONS[int(np.searchsorted(inner, x + width / 2))]


def split_location(location: str | None) -> tuple[str, str]:
    """Split a location into its leading direction and its lane relation. Either can be empty.

    >>> split_location("front left at the roadside"), split_location("left turn lane")
    (('front left', 'at the roadside'), ('', 'left turn lane'))
    """
    text = location or ""
    end = found.end() if (found := _PREFIX.match(text)) else 0
    return text[:end].strip(), text[end:].strip()


def _element_pixels(pixels: NDArray[np.uint8], element: Element) -> NDArray[np.uint8]:
    if element.mask:
        columns, rows = mask_pixels(element).T
        return np.asarray(pixels[rows, columns])
    x, y, width, height = element.box
    left, top = max(0, math.floor(x)), max(0, math.floor(y))
    right, bottom = max(0, math.ceil(x + width)), max(0, math.ceil(y + height))
    return pixels[top:bottom, left:right].reshape(-1, 3)


def _borders(rows: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the six borders of the regions, from left to right, at each of these heights."""
    front, side = (np.interp(rows, _HEIGHTS, ends) for ends in (_FRONT_ENDS, _FRONT_SIDE_ENDS))
    beyond = np.full_like(front, np.inf)
    return 0.5 + np.stack([-beyond, -side, -front, front, side, beyond])


def _conflict(plan: str | None, sample: OpenFrame) -> str | None:
    """Describe how the plan conflicts with the log, if it does.

    The text quotes the plan, so that settling one plan's conflict does not settle another's.
    """
    found, motion = consistency(plan, sample.frame), motion_of(sample.frame)
    if found is None or motion is None or found.agrees:
        return None
    axes = ((_SPEEDS[motion.lon], found.longitudinal), (_PATHS[motion.lat], found.lateral))
    driven = " and ".join(wording for wording, agrees in axes if not agrees)
    return f'The plan is "{plan}", but in the log the ego {driven}.'
