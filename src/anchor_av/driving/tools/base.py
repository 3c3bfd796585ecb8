"""What every tool is: the fields that it fills, and what it finds for one frame or element."""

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

# MERGED The frames that the tools work on: read a few scenes at a time, and written back.

# Frames in memory at a time. A local model is loaded, and a batch awaited, once for so many.
_AT_ONCE = 2000


@dataclass(eq=False)
class OpenFrame:
    """One annotated frame, as the tools have left it so far."""

    picture: Path
    size: Size
    frame: DrivingFrame
    # As it was read, with any repair of its plan.
    read: Annotation
    # With the plan of its own file, so that writing never puts a repair in that plan's place.
    annotation: Annotation
    # The plan that `plan_repair.json` has in its place.
    repair: str | None = None
    changed: bool = False

    @property
    def folder(self) -> Path:
        return self.picture.parent


def in_scenes(folders: Sequence[Path]) -> Iterator[list[Path]]:
    """Batches that split no scene, since context is steadied over one."""
    batch: list[Path] = []
    for _, scene in groupby(folders, lambda folder: folder.name.rpartition("-")[0]):
        batch += scene
        if len(batch) >= _AT_ONCE:
            yield batch
            batch = []
    if batch:
        yield batch


def read_sheets(folders: Sequence[Path], problems: list[Problem]) -> Iterator[OpenFrame | None]:
    """None stands for a frame without an annotation. One that cannot be read is a problem."""
    for sample in stream_samples(folders, problems):
        if (read := sample.annotation) is None:
            yield None
            continue
        sheet = OpenFrame(sample.picture, sample.size, sample.frame, read, read)
        if read.plan_repaired:
            own = annotation_from(read_document(sheet.folder / ANNOTATION_FILE, []), lambda _: None)
            sheet.annotation = read.model_copy(
                update={"plan": own.plan, "plan_repaired": own.plan_repaired}
            )
            sheet.repair = read.plan
        yield sheet


def write_sheet(sheet: OpenFrame) -> None:
    """A flat copy that was the same stays the same. Raises `DataError`."""
    if read_sample(sheet.folder).annotation != sheet.read:
        message = "was edited while the tools ran, and is left as it is. Run the command again."
        raise unusable(sheet.folder / ANNOTATION_FILE, message)
    copy = root_of(sheet.folder) / RATED_FOLDER / sheet.folder.name
    has_twin = (
        (copy / ANNOTATION_FILE).is_file()
        and not copy.samefile(sheet.folder)
        and any(twin.annotation == sheet.read for twin in stream_samples([copy], []))
    )
    for folder in (sheet.folder, copy) if has_twin else (sheet.folder,):
        write_annotation(folder, sheet.annotation, sheet.size)


@dataclass(frozen=True, eq=False)
class ToolTask:
    """The `fields` that are wanted of a frame, or of the element at `place` in it."""

    sheet: OpenFrame
    place: int | None
    fields: tuple[str, ...]

    @property
    def element(self) -> Element:
        assert self.place is not None
        return self.sheet.annotation.elements[self.place]

    @property
    def id(self) -> str:
        name = self.sheet.frame.name
        return name if self.place is None else f"{name} element {self.place + 1}"

    def model_dump_json(self, *, exclude_defaults: bool) -> str:
        return json.dumps({"folder": str(self.sheet.folder), "fields": self.fields})


@dataclass(frozen=True)
class ToolResult:
    """Values to write, by field, and what is left to a person."""

    values: Mapping[str, Any] = field(default_factory=dict)
    flag: str | None = None
    # What it looks like, where that is not sure enough to be written.
    guess: str | None = None
    # A plan for `plan_repair.json`.
    repair: str | None = None


Found = list[tuple[ToolTask, ToolResult]]
# Whether a field that has a label, or has none, is wanted.
Wish = Callable[[OpenFrame, int | None, str, bool], bool]


def value_of(annotation: Annotation, place: int | None, name: str) -> Any:
    if name in CONTEXT:
        return annotation.context.get(name)
    return getattr(annotation if place is None else annotation.elements[place], name)


def is_click(element: Element) -> bool:
    return not (element.box[2] and element.box[3])


class Tool(ABC):
    name: ClassVar[str]
    fields: ClassVar[tuple[str, ...]]
    of_elements: ClassVar[bool] = True

    def tasks(self, sheet: OpenFrame, wish: Wish) -> Iterator[ToolTask]:
        elements = enumerate(sheet.annotation.elements)
        own: list[int | None] = [place for place, element in elements if self.takes(element)]
        for place in own if self.of_elements else [None]:
            labelled = {name: self.labelled(sheet.annotation, place, name) for name in self.fields}
            if wanted := tuple(
                name for name, has in labelled.items() if wish(sheet, place, name, has)
            ):
                yield ToolTask(sheet, place, wanted)

    def takes(self, element: Element) -> bool:
        return True

    def labelled(self, annotation: Annotation, place: int | None, name: str) -> bool:
        return value_of(annotation, place, name) is not None

    def ready(self, task: ToolTask) -> bool:
        """Whether all that it builds on is there."""
        return task.place is None or not is_click(task.element)

    def model_for(self, task: ToolTask) -> Model | None:
        return None

    @abstractmethod
    def find(self, task: ToolTask, workshop: Pipeline) -> ToolResult:
        """It must not look at the fields that are wanted. Raises `FailedError` or `MediaError`."""

    def together(self, found: Found, sheets: Sequence[OpenFrame]) -> Found:
        """The findings once those of whole scenes are in."""
        return found

    def run(
        self, tasks: Sequence[ToolTask], sheets: Sequence[OpenFrame], workshop: Pipeline
    ) -> Found:
        """A task that failed is left out, and the workshop has its reason."""
        by_model: dict[Model | None, list[ToolTask]] = {}
        for task in tasks:
            by_model.setdefault(self.model_for(task), []).append(task)
        found: Found = []
        for model, own in by_model.items():
            found += workshop.stage(self.name, model, own, lambda t: (t, self.find(t, workshop)))
        return self.together(found, sheets)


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
        """None if it cannot be read."""

    def find(self, task: ToolTask, workshop: Pipeline) -> ToolResult:
        def whole(reply: Reply) -> ToolResult | None:
            return self.read(reply.text, task) if reply.status == "answered" else None

        return workshop.ask(self.model_for(task), self.request(task, workshop.prompts), whole)


# MERGED What a tool looks at: the panorama, with boxes drawn on it, or a part of it.

Edges = tuple[int, int, int, int]

_PANORAMA_SIDE, _CROP_SIDE = 1536, 448
_CROP_MARGIN = 0.15
# No light, sign or road marking has it.
_MAGENTA = (255, 0, 255)


def pixels_of(sheet: OpenFrame) -> NDArray[np.uint8]:
    pixels = read_still(sheet.picture)
    if pixels is None or pixels.shape[1::-1] != sheet.size:
        raise MediaError(f"The panorama cannot be used: {sheet.picture}. Import the frame again.")
    return pixels


def edges(box: Xywh, size: Size, margin: float = 0.0) -> Edges:
    """Left, top, right and bottom in whole pixels, `margin` pixels wider, within the picture."""
    x, y, width, height = box
    left, top = (math.floor(start - margin) for start in (x, y))
    right, bottom = (math.ceil(end + margin) for end in (x + width, y + height))
    return (
        min(max(left, 0), size[0]),
        min(max(top, 0), size[1]),
        min(max(right, 0), size[0]),
        min(max(bottom, 0), size[1]),
    )


def panorama(sheet: OpenFrame, model: Model, boxes: Mapping[int, Xywh] | None = None) -> Picture:
    """Each of `boxes` is drawn around its element, with its number."""
    size = fit(sheet.size, min(_PANORAMA_SIDE, model.config.max_image_side or _PANORAMA_SIDE))
    picture = Image.fromarray(pixels_of(sheet)).resize(size, Image.Resampling.BICUBIC)
    pen, scale = ImageDraw.Draw(picture), size[0] / sheet.size[0]
    line, font = max(1, size[0] // 500), ImageFont.load_default(max(12, size[0] // 64))
    for number, (x, y, width, height) in (boxes or {}).items():
        scaled = (x * scale, y * scale, width * scale, height * scale)
        left, top, right, bottom = edges(scaled, size, line)
        pen.rectangle((left, top, right, bottom), outline=_MAGENTA, width=line)
        at, anchor = ((left, top), "ld") if top > size[1] / 8 else ((left, bottom), "la")
        pen.text(at, str(number), _MAGENTA, font, anchor, stroke_width=line, stroke_fill="white")
    return Picture(encode_jpeg(np.asarray(picture)), 0.0)


def crop(sheet: OpenFrame, model: Model, box: Xywh) -> Picture:
    """The box and a margin, from the panorama at its own size."""
    left, top, right, bottom = edges(box, sheet.size, _CROP_MARGIN * max(box[2:]))
    if left == right or top == bottom:
        raise MediaError("The box lies outside the panorama. Move it.")
    part = Image.fromarray(pixels_of(sheet)[top:bottom, left:right])
    scale = min(_CROP_SIDE, model.config.max_image_side or _CROP_SIDE) / max(part.size)
    size = max(1, round(part.width * scale)), max(1, round(part.height * scale))
    return Picture(encode_jpeg(np.asarray(part.resize(size, Image.Resampling.BICUBIC))), 0.0)
