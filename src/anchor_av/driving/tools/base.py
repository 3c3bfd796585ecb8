"""The base classes of the annotation tools, and the frames and pictures that they work on."""

import json
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from anchor_av.building.pipeline import Pipeline
from anchor_av.core.errors import MediaError, Problem
from anchor_av.core.geometry import Size
from anchor_av.core.requests import Picture, Reply, Request
from anchor_av.driving.data.annotations import annotation_from
from anchor_av.driving.data.documents import read_document
from anchor_av.driving.data.folders import read_sample, stream_samples, write_annotation
from anchor_av.driving.data.layout import ANNOTATION_FILE, RATED_FOLDER, root_of
from anchor_av.driving.records import Annotation, DrivingFrame, Element, Xywh
from anchor_av.driving.vocabulary import CONTEXT
from anchor_av.formats.files.text import unusable
from anchor_av.media.pictures import encode_jpeg, fit, read_still
from anchor_av.models.base import Model
from anchor_av.running.prompts import Prompts

# Frames held in memory at a time. Each such batch loads a local model or awaits a provider once.
_AT_ONCE = 2000
_PANORAMA_SIDE, _CROP_SIDE = 1536, 448
_CROP_MARGIN = 0.15
# No light, sign or road marking has this colour.
_MAGENTA = (255, 0, 255)

Edges = tuple[int, int, int, int]


@dataclass(eq=False)
class OpenFrame:
    """An annotated frame, with the changes that the tools have made so far."""

    picture: Path
    size: Size
    frame: DrivingFrame
    # The annotation as it was read, with any repair of its plan.
    original: Annotation
    # The working copy. It has the plan of its own file, so that a repair never overwrites that.
    annotation: Annotation
    # The replacement plan from `plan_repair.json`.
    repair: str | None = None
    changed: bool = False

    @property
    def folder(self) -> Path:
        return self.picture.parent


@dataclass(frozen=True, eq=False)
class ToolTask:
    """The `fields` to fill in a frame, or in its element at `index`."""

    sheet: OpenFrame
    index: int | None
    fields: tuple[str, ...]

    @property
    def element(self) -> Element:
        assert self.index is not None
        return self.sheet.annotation.elements[self.index]

    @property
    def id(self) -> str:
        name = self.sheet.frame.name
        return name if self.index is None else f"{name} element {self.index + 1}"

    def model_dump_json(self, *, exclude_defaults: bool) -> str:
        """Describe the task for the pipeline's file of failures."""
        return json.dumps({"folder": str(self.sheet.folder), "fields": self.fields})


@dataclass(frozen=True)
class ToolResult:
    """The values to write, by field, and a flag if a person has to decide."""

    values: Mapping[str, Any] = field(default_factory=dict)
    flag: str | None = None
    # A likely value that is too uncertain to be written.
    guess: str | None = None
    # A plan for `plan_repair.json`.
    repair: str | None = None


TaskResults = list[tuple[ToolTask, ToolResult]]
# Says whether to work on a field, given the frame, the element, its name and if it has a label.
FieldFilter = Callable[[OpenFrame, int | None, str, bool], bool]


class Tool(ABC):
    name: ClassVar[str]
    fields: ClassVar[tuple[str, ...]]
    per_element: ClassVar[bool] = True

    def tasks(self, sample: OpenFrame, wants: FieldFilter) -> Iterator[ToolTask]:
        elements = enumerate(sample.annotation.elements)
        indices: list[int | None] = [n for n, element in elements if self.applies_to(element)]
        for index in indices if self.per_element else [None]:
            labelled = {name: self.labelled(sample.annotation, index, name) for name in self.fields}
            if wanted := tuple(
                name for name, has in labelled.items() if wants(sample, index, name, has)
            ):
                yield ToolTask(sample, index, wanted)

    def applies_to(self, element: Element) -> bool:
        return True

    def labelled(self, annotation: Annotation, index: int | None, name: str) -> bool:
        return value_of(annotation, index, name) is not None

    def ready(self, task: ToolTask) -> bool:
        """Return whether the labels that the task depends on are there."""
        return task.index is None or not is_click(task.element)

    def model_for(self, task: ToolTask) -> Model | None:
        return None

    @abstractmethod
    def find(self, task: ToolTask, pipeline: Pipeline) -> ToolResult:
        """Work out the task's fields, without looking at any labels that they already have.

        Raises `FailedError` or `MediaError`.
        """

    def combine(self, found: TaskResults, samples: Sequence[OpenFrame]) -> TaskResults:
        """Adjust the results once those of whole scenes are in."""
        return found

    def run(
        self, tasks: Sequence[ToolTask], samples: Sequence[OpenFrame], pipeline: Pipeline
    ) -> TaskResults:
        """Run the tasks. One that fails is left out, and the pipeline records why."""
        by_model: dict[Model | None, list[ToolTask]] = {}
        for task in tasks:
            by_model.setdefault(self.model_for(task), []).append(task)
        found: TaskResults = []
        for model, group in by_model.items():
            found += pipeline.stage(self.name, model, group, lambda t: (t, self.find(t, pipeline)))
        return self.combine(found, samples)


class Question(Tool):
    """A tool that asks a vision model."""

    def __init__(self, model: Model) -> None:
        self._model = model

    def model_for(self, task: ToolTask) -> Model:
        return self._model

    @abstractmethod
    def request(self, task: ToolTask, prompts: Prompts) -> Request: ...

    @abstractmethod
    def read(self, text: str, task: ToolTask) -> ToolResult | None:
        """Parse a reply, or return None if it is unreadable."""

    def find(self, task: ToolTask, pipeline: Pipeline) -> ToolResult:
        def parse(reply: Reply) -> ToolResult | None:
            return self.read(reply.text, task) if reply.status == "answered" else None

        return pipeline.ask(self.model_for(task), self.request(task, pipeline.prompts), parse)


def in_scenes(folders: Sequence[Path]) -> Iterator[list[Path]]:
    """Yield batches of whole scenes, because context labels are voted on over a scene."""
    batch: list[Path] = []
    for _, scene in groupby(folders, lambda folder: folder.name.rpartition("-")[0]):
        batch += scene
        if len(batch) >= _AT_ONCE:
            yield batch
            batch = []
    if batch:
        yield batch


def read_sheets(folders: Sequence[Path], problems: list[Problem]) -> Iterator[OpenFrame | None]:
    """Yield each frame, or None if it has no annotation. Unreadable ones go to `problems`."""
    for stored in stream_samples(folders, problems):
        if (original := stored.annotation) is None:
            yield None
            continue
        sample = OpenFrame(stored.picture, stored.size, stored.frame, original, original)
        if original.plan_repaired:
            own = annotation_from(
                read_document(sample.folder / ANNOTATION_FILE, []), lambda _: None
            )
            sample.annotation = original.model_copy(
                update={"plan": own.plan, "plan_repaired": own.plan_repaired}
            )
            sample.repair = original.plan
        yield sample


def write_back(sample: OpenFrame) -> None:
    """Write the annotation, and its copy among the rated frames if the two were equal.

    Raises `DataError` if the file has been edited since it was read.
    """
    if read_sample(sample.folder).annotation != sample.original:
        message = "was edited while the tools ran, and is left as it is. Run the command again."
        raise unusable(sample.folder / ANNOTATION_FILE, message)
    copy = root_of(sample.folder) / RATED_FOLDER / sample.folder.name
    has_twin = (
        (copy / ANNOTATION_FILE).is_file()
        and not copy.samefile(sample.folder)
        and any(twin.annotation == sample.original for twin in stream_samples([copy], []))
    )
    for folder in (sample.folder, copy) if has_twin else (sample.folder,):
        write_annotation(folder, sample.annotation, sample.size)


def value_of(annotation: Annotation, index: int | None, name: str) -> Any:
    if name in CONTEXT:
        return annotation.context.get(name)
    return getattr(annotation if index is None else annotation.elements[index], name)


def is_click(element: Element) -> bool:
    return not (element.box[2] and element.box[3])


def pixels_of(sample: OpenFrame) -> NDArray[np.uint8]:
    pixels = read_still(sample.picture)
    if pixels is None or pixels.shape[1::-1] != sample.size:
        raise MediaError(f"The panorama cannot be used: {sample.picture}. Import the frame again.")
    return pixels


def edges(box: Xywh, size: Size, margin: float = 0.0) -> Edges:
    """Return a box's left, top, right and bottom pixel, widened by `margin` and clipped."""
    x, y, width, height = box
    left, top = (math.floor(start - margin) for start in (x, y))
    right, bottom = (math.ceil(end + margin) for end in (x + width, y + height))
    return (
        min(max(left, 0), size[0]),
        min(max(top, 0), size[1]),
        min(max(right, 0), size[0]),
        min(max(bottom, 0), size[1]),
    )


def panorama(sample: OpenFrame, model: Model, boxes: Mapping[int, Xywh] | None = None) -> Picture:
    """Return the panorama for a model, with each of `boxes` drawn and numbered."""
    size = fit(sample.size, min(_PANORAMA_SIDE, model.config.max_image_side or _PANORAMA_SIDE))
    picture = Image.fromarray(pixels_of(sample)).resize(size, Image.Resampling.BICUBIC)
    draw, scale = ImageDraw.Draw(picture), size[0] / sample.size[0]
    line, font = max(1, size[0] // 500), ImageFont.load_default(max(12, size[0] // 64))
    for number, (x, y, width, height) in (boxes or {}).items():
        scaled = (x * scale, y * scale, width * scale, height * scale)
        left, top, right, bottom = edges(scaled, size, line)
        draw.rectangle((left, top, right, bottom), outline=_MAGENTA, width=line)
        at, anchor = ((left, top), "ld") if top > size[1] / 8 else ((left, bottom), "la")
        draw.text(at, str(number), _MAGENTA, font, anchor, stroke_width=line, stroke_fill="white")
    return Picture(encode_jpeg(np.asarray(picture)), 0.0)


def crop(sample: OpenFrame, model: Model, box: Xywh) -> Picture:
    """Return a box and its margin, cut from the full-size panorama."""
    left, top, right, bottom = edges(box, sample.size, _CROP_MARGIN * max(box[2:]))
    if left == right or top == bottom:
        raise MediaError("The box lies outside the panorama. Move it.")
    part = Image.fromarray(pixels_of(sample)[top:bottom, left:right])
    scale = min(_CROP_SIDE, model.config.max_image_side or _CROP_SIDE) / max(part.size)
    size = max(1, round(part.width * scale)), max(1, round(part.height * scale))
    return Picture(encode_jpeg(np.asarray(part.resize(size, Image.Resampling.BICUBIC))), 0.0)
