"""What every tool is: the fields that it fills, and what it finds for one frame or element."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from anchor_av.building.workshop import Workshop
from anchor_av.core.requests import Reply, Request
from anchor_av.driving.records import Annotation, Element
from anchor_av.driving.tools.frames import Sheet
from anchor_av.driving.vocabulary import CONTEXT
from anchor_av.models.base import Model
from anchor_av.running.prompts import Prompts


@dataclass(frozen=True, eq=False)
class Task:
    """The `fields` that are wanted of a frame, or of the element at `place` in it."""

    sheet: Sheet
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
class Finding:
    """Values to write, by field, and what is left to a person."""

    values: Mapping[str, Any] = field(default_factory=dict)
    flag: str | None = None
    # What it looks like, where that is not sure enough to be written.
    guess: str | None = None
    # A plan for `plan_repair.json`.
    repair: str | None = None


Found = list[tuple[Task, Finding]]
# Whether a field that has a label, or has none, is wanted.
Wish = Callable[[Sheet, int | None, str, bool], bool]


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

    def tasks(self, sheet: Sheet, wish: Wish) -> Iterator[Task]:
        elements = enumerate(sheet.annotation.elements)
        own: list[int | None] = [place for place, element in elements if self.takes(element)]
        for place in own if self.of_elements else [None]:
            labelled = {name: self.labelled(sheet.annotation, place, name) for name in self.fields}
            if wanted := tuple(
                name for name, has in labelled.items() if wish(sheet, place, name, has)
            ):
                yield Task(sheet, place, wanted)

    def takes(self, element: Element) -> bool:
        return True

    def labelled(self, annotation: Annotation, place: int | None, name: str) -> bool:
        return value_of(annotation, place, name) is not None

    def ready(self, task: Task) -> bool:
        """Whether all that it builds on is there."""
        return task.place is None or not is_click(task.element)

    def model_for(self, task: Task) -> Model | None:
        return None

    @abstractmethod
    def find(self, task: Task, workshop: Workshop) -> Finding:
        """It must not look at the fields that are wanted. Raises `FailedError` or `MediaError`."""

    def together(self, found: Found, sheets: Sequence[Sheet]) -> Found:
        """The findings once those of whole scenes are in."""
        return found

    def run(self, tasks: Sequence[Task], sheets: Sequence[Sheet], workshop: Workshop) -> Found:
        """A task that failed is left out, and the workshop has its reason."""
        by_model: dict[Model | None, list[Task]] = {}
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

    def model_for(self, task: Task) -> Model:
        return self._model

    @abstractmethod
    def request(self, task: Task, prompts: Prompts) -> Request: ...

    @abstractmethod
    def read(self, text: str, task: Task) -> Finding | None:
        """None if it cannot be read."""

    def find(self, task: Task, workshop: Workshop) -> Finding:
        def whole(reply: Reply) -> Finding | None:
            return self.read(reply.text, task) if reply.status == "answered" else None

        return workshop.ask(self.model_for(task), self.request(task, workshop.prompts), whole)
