"""An implication for each element, then the rationale and the plan, routed between two models.

Of the frame, only the past speeds and the logged intent are told. The plan is later checked
against the logged future, which would mean nothing if the model had seen it.
"""

from anchor_av.core.forms import Fixed, Form, Pick, Prose
from anchor_av.core.requests import Request
from anchor_av.driving.elements import by_rank
from anchor_av.driving.motion import speeds
from anchor_av.driving.plans import parse_plan
from anchor_av.driving.records import Element
from anchor_av.driving.tools.pictures import panorama
from anchor_av.driving.tools.sentences import own_words
from anchor_av.driving.tools.tasks import Finding, Question, Task, is_click
from anchor_av.driving.vocabulary import (
    ATTRIBUTES,
    LATERAL_ACTIONS,
    LONGITUDINAL_ACTIONS,
    OTHER_TYPE,
)
from anchor_av.models.base import Model
from anchor_av.running.prompts import Prompts

_IMPLICATION_FORM: Form = (Fixed("Implication:"), Prose(80))
_RATIONALE_FORM: Form = (
    Fixed("Rationale:"),
    Prose(100),
    Fixed("\nPlan:"),
    Pick(tuple(f" {action}" for action in LATERAL_ACTIONS)),
    Fixed(" and"),
    Pick(tuple(f" {action}" for action in LONGITUDINAL_ACTIONS)),
)


class _Routed(Question):
    def __init__(self, simple: Model, other: Model, simple_elements: int) -> None:
        super().__init__(simple)
        self._other, self._simple_elements = other, simple_elements

    def model_for(self, task: Task) -> Model:
        simple = len(task.sheet.annotation.elements) <= self._simple_elements
        return self._model if simple else self._other

    def _request(self, task: Task, places: list[int], text: str, form: Form) -> Request:
        model, elements = self.model_for(task), task.sheet.annotation.elements
        boxes = {number: elements[place].box for number, place in enumerate(places, 1)}
        return Request(
            (panorama(task.sheet, model, boxes), text), form if model.profile.guided else ()
        )


class Implication(_Routed):
    name, fields = "implications", ("implication",)

    def ready(self, task: Task) -> bool:
        return super().ready(task) and not _flagged(task, task.place)

    def request(self, task: Task, prompts: Prompts) -> Request:
        assert task.place is not None
        text = prompts.render("annotate-implication", **_scene(task), facts=_facts(task.element))
        return self._request(task, [task.place], text, _IMPLICATION_FORM)

    def read(self, text: str, task: Task) -> Finding | None:
        said = own_words(text, "implication")
        return Finding({"implication": said}) if said else None


class Rationale(_Routed):
    name, fields, of_elements = "rationale", ("reason", "plan"), False

    def ready(self, task: Task) -> bool:
        return all(
            element.implication and not is_click(element) and not _flagged(task, place)
            for place, element in enumerate(task.sheet.annotation.elements)
        )

    def request(self, task: Task, prompts: Prompts) -> Request:
        annotation = task.sheet.annotation
        places = by_rank(annotation.elements)
        ranked = (annotation.elements[place] for place in places)
        text = prompts.render(
            "annotate-rationale",
            **_scene(task),
            elements=[_facts(one) | {"implication": one.implication or ""} for one in ranked],
            reason=None if "reason" in task.fields else annotation.reason,
            plan=None if "plan" in task.fields else annotation.plan,
            lateral_actions=LATERAL_ACTIONS,
            longitudinal_actions=LONGITUDINAL_ACTIONS,
        )
        return self._request(task, places, text, _RATIONALE_FORM)

    def read(self, text: str, task: Task) -> Finding | None:
        said = {"reason": own_words(text, "rationale"), "plan": own_words(text, "plan")}
        if parse_plan(said["plan"], speeds(task.sheet.frame).v0).speed is None:
            said["plan"] = None
        values = {name: said[name] for name in task.fields}
        return Finding(values) if all(values.values()) else None


def _flagged(task: Task, place: int | None) -> bool:
    """A text about a light whose colour is in doubt would stay after the colour is put right."""
    return any(flag.element == place for flag in task.sheet.annotation.flags)


def _scene(task: Task) -> dict[str, object]:
    frame, annotation = task.sheet.frame, task.sheet.annotation
    now, before, *_ = speeds(frame)
    return {
        "speed": f"{now:.1f}",
        "earlier_speed": f"{before:.1f}",
        "intent": frame.intent,
        # Sorted, so that the request is the same before and after the frame is written.
        "context": dict(sorted(annotation.context.items())),
        "events": annotation.events,
    }


def _facts(element: Element) -> dict[str, str]:
    facts = {"type": element.category if element.type == OTHER_TYPE else element.type}
    names = (*ATTRIBUTES, "description")
    return facts | {name: value for name in names if (value := getattr(element, name))}
