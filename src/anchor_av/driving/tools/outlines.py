"""The tool that turns clicks and boxes into masks, with a segmenter."""

import json
import math

import numpy as np

from anchor_av.building.pipeline import Pipeline
from anchor_av.core.requests import Picture, Reply, Request, Usage
from anchor_av.driving.data.masks import box_of, from_pixels, to_pixels
from anchor_av.driving.records import Annotation, ElementMask
from anchor_av.driving.tools.base import (
    Edges,
    OpenFrame,
    Tool,
    ToolResult,
    ToolTask,
    edges,
    is_click,
    pixels_of,
)
from anchor_av.media.pictures import decode_picture, encode_jpeg
from anchor_av.models.base import Model, ModelConfig, Profile
from anchor_av.models.segmenting.base import Mask, Tracker, box_around

# A segmenter shrinks its picture to about 1024 pixels a side, where a distant light would be a
# speck. So it gets this much around a click, as a share of the panorama's height, and this much
# around a box, as a share of the box's longer side.
_AROUND_CLICK, _AROUND_BOX = 0.4, 0.75
_LEAST_MARGIN_PIXELS = 24
# A mask over more of the panorama than this is the road or the sky. One that spans less of its box
# than this is only a part of the object.
_MOST_OF_PANORAMA, _LEAST_OF_BOX = 0.25, 0.25
_QUALITY = 95


class Outliner(Model):
    """Wraps a tracker as a model, so that the runner stores its masks by content.

    A request is a click or a box in JSON, and a picture. The reply is a mask in JSON, or null.
    """

    def __init__(self, name: str, tracker: Tracker) -> None:
        super().__init__(name, ModelConfig(model=name))
        self._tracker = tracker
        identity = {"version": 1, "outliner": tracker.identity}
        self.profile = Profile(frozenset({"image"}), identity, local=True, deterministic=True)

    def generate(self, request: Request) -> Reply:
        marks, picture = request.parts
        assert isinstance(picture, Picture)
        prompt = tuple(json.loads(str(marks)))
        (covered,) = self._tracker.follow([decode_picture(picture.jpeg)], 0, prompt)
        mask = from_pixels(_without_strays(covered))
        text = mask.model_dump_json() if mask else "null"
        return Reply(status="answered", text=text, usage=Usage())

    def close(self) -> None:
        self._tracker.close()


class Masks(Tool):
    name, fields = "masks", ("mask",)

    def __init__(self, outliner: Outliner) -> None:
        self._outliner = outliner

    def labelled(self, annotation: Annotation, index: int | None, name: str) -> bool:
        assert index is not None
        element = annotation.elements[index]
        return element.mask is not None and not is_click(element)

    def ready(self, task: ToolTask) -> bool:
        return True

    def model_for(self, task: ToolTask) -> Model:
        return self._outliner

    def find(self, task: ToolTask, pipeline: Pipeline) -> ToolResult:
        x, y, width, height = task.element.box
        if is_click(task.element):
            return self._from_click(task.sheet, x + width / 2, y + height / 2, pipeline)
        return self._from_box(task, pipeline)

    def _from_click(self, sample: OpenFrame, x: float, y: float, pipeline: Pipeline) -> ToolResult:
        width, height = sample.size
        if not (0 <= x <= width and 0 <= y <= height):
            return ToolResult(flag="The click lies outside the panorama. Move it.")
        window = edges((x, y, 0, 0), sample.size, _AROUND_CLICK * height)
        covered = self._outline(sample, window, (x, y), pipeline)
        if _is_cut_off(covered, window):
            covered = self._outline(sample, (0, 0, width, height), (x, y), pipeline)
        if (mask := from_pixels(covered)) is None:
            return ToolResult(flag="The segmenter finds nothing at this click. Draw a box.")
        if covered.mean() > _MOST_OF_PANORAMA:
            return ToolResult(flag="The segmenter takes this click for the background. Draw a box.")
        return ToolResult({"mask": mask, "box": box_of(mask)})

    def _from_box(self, task: ToolTask, pipeline: Pipeline) -> ToolResult:
        """Segment a box. The box is a label, so it stays, and the mask is clipped to it."""
        sample, box = task.sheet, task.element.box
        left, top, right, bottom = inner = edges(box, sample.size)
        if left == right or top == bottom:
            return ToolResult(flag="The box lies outside the panorama. Move it.")
        window = edges(box, sample.size, max(_LEAST_MARGIN_PIXELS, _AROUND_BOX * max(box[2:])))
        mask = from_pixels(_clipped(self._outline(sample, window, inner, pipeline), inner))
        least_area = _LEAST_OF_BOX * (right - left) * (bottom - top)
        if not mask or math.prod(box_of(mask)[2:]) < least_area:
            return ToolResult(
                flag="The segmenter finds nothing that fills this box. Check the box."
            )
        return ToolResult({"mask": mask})

    def _outline(
        self, sample: OpenFrame, window: Edges, marks: tuple[float, ...], pipeline: Pipeline
    ) -> Mask:
        """Segment a click or box within a window. All are in the panorama's pixels."""
        left, top, right, bottom = window
        shares = [
            round((value - window[axis % 2]) / (window[2 + axis % 2] - window[axis % 2]), 5)
            for axis, value in enumerate(marks)
        ]
        jpeg = encode_jpeg(pixels_of(sample)[top:bottom, left:right], _QUALITY)
        request = Request((json.dumps(shares), Picture(jpeg, 0.0)))
        found = json.loads(pipeline.ask(self._outliner, request, lambda reply: reply.text))
        covered = np.zeros(sample.size[::-1], bool)
        if found:
            covered[top:bottom, left:right] = to_pixels(ElementMask.model_validate(found))
        return covered


def _is_cut_off(covered: Mask, window: Edges) -> bool:
    """Return whether the mask touches a side of the window that lies inside the panorama."""
    left, top, right, bottom = window
    height, width = covered.shape
    return bool(
        (left > 0 and covered[:, left].any())
        or (top > 0 and covered[top].any())
        or (right < width and covered[:, right - 1].any())
        or (bottom < height and covered[bottom - 1].any())
    )


def _without_strays(covered: Mask) -> Mask:
    if (around := box_around(covered)) is None:
        return covered
    left, top, right, bottom = (
        round(share * covered.shape[1 - axis % 2]) for axis, share in enumerate(around)
    )
    return _clipped(covered, (left, top, right, bottom))


def _clipped(covered: Mask, window: Edges) -> Mask:
    left, top, right, bottom = window
    kept = np.zeros_like(covered)
    kept[top:bottom, left:right] = covered[top:bottom, left:right]
    return kept
