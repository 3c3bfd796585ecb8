"""Scene context from a model, steadied over the clip."""

import math
from collections import Counter
from collections.abc import Sequence

from anchor_av.building.pipeline import last_values, refuses
from anchor_av.core.requests import Fixed, Form, Pick, Prose, Request
from anchor_av.driving.data.masks import by_rank
from anchor_av.driving.motion import speeds
from anchor_av.driving.plans import parse_plan
from anchor_av.driving.records import Annotation, Element
from anchor_av.driving.tools.base import (
    Found,
    OpenFrame,
    Question,
    ToolResult,
    ToolTask,
    crop,
    is_click,
    panorama,
)
from anchor_av.driving.vocabulary import (
    ATTRIBUTES,
    CATEGORIES,
    CONTEXT,
    LATERAL_ACTIONS,
    LONGITUDINAL_ACTIONS,
    OTHER_TYPE,
    VEHICLE,
    fine_type,
    same_label,
    spelled,
    words,
)
from anchor_av.formats.values import is_blank
from anchor_av.models.base import Model
from anchor_av.running.prompts import Prompts

# How many frames to either side have a vote. There are ten in a second.
_REACH = {"weather": math.inf, "daytime": math.inf, "visibility": 50, "scenario": 50, "road": 5}
_FORM: Form = tuple(
    part
    for place, (dimension, values) in enumerate(CONTEXT.items())
    for part in (
        Fixed(("\n" if place else "") + f"{dimension.title()}:"),
        Pick(tuple(f" {value}" for value in values)),
    )
)

Labels = dict[OpenFrame, dict[str, str]]


class ContextTool(Question):
    name, fields, of_elements = "context", tuple(CONTEXT), False

    def labelled(self, annotation: Annotation, place: int | None, name: str) -> bool:
        return name in _given(annotation)

    def request(self, task: ToolTask, prompts: Prompts) -> Request:
        model = self.model_for(task)
        parts = (panorama(task.sheet, model), prompts.render("annotate-context", context=CONTEXT))
        return Request(parts, _FORM if model.profile.fills_forms else ())

    def read(self, text: str, task: ToolTask) -> ToolResult | None:
        said = last_values(text)
        values = {name: spelled(said.get(name, ""), known) for name, known in CONTEXT.items()}
        return ToolResult(values) if all(values[name] in CONTEXT[name] for name in values) else None

    def together(self, found: Found, sheets: Sequence[OpenFrame]) -> Found:
        """A frame votes with the label that it keeps, and else with what the model said of it."""
        clips: dict[str, Labels] = {}
        for sheet in sheets:
            kept = {k: spelled(v, CONTEXT[k]) for k, v in _given(sheet.annotation).items()}
            clips.setdefault(sheet.frame.scene_id, {})[sheet] = kept
        for task, finding in found:
            votes = clips[task.sheet.frame.scene_id]
            votes[task.sheet] |= {name: finding.values[name] for name in task.fields}
        return [(task, _steadied(task, clips[task.sheet.frame.scene_id])) for task, _ in found]


def _given(annotation: Annotation) -> dict[str, str]:
    """An empty weather is read as Fair, but in a context that is all empty it is no label."""
    source = annotation.extra.get("context", {})
    only_implied = annotation.context == {"weather": "Fair"} and not source.get("weather", True)
    return {} if only_implied else annotation.context


def _steadied(task: ToolTask, clip: Labels) -> ToolResult:
    gaps = {sheet: abs(_number(sheet) - _number(task.sheet)) for sheet in clip}
    values, split = {}, []
    for name in task.fields:
        near = (own for sheet, own in clip.items() if gaps[sheet] <= _REACH[name])
        votes = Counter(own[name] for own in near if name in own)
        leaders = sorted(value for value, count in votes.items() if count == max(votes.values()))
        if len(leaders) == 1:
            values[name] = leaders[0]
        elif math.isfinite(_REACH[name]) and clip[task.sheet][name] in leaders:
            # Where the road changes, half of the window is on each side.
            values[name] = clip[task.sheet][name]
        else:
            split.append(f"{name} ({' or '.join(leaders)})")
    return ToolResult(values, f"The clip is split on the {', '.join(split)}." if split else None)


def _number(sheet: OpenFrame) -> int:
    return int(sheet.frame.frame_id) if sheet.frame.frame_id.isdecimal() else 0


# MERGED Free text in a reply.

# What stands for the answer in our prompts, and what models write for none.
_NO_ANSWERS = ("", "text", "none", "n a", "unknown")


def own_words(reply: str, name: str) -> str | None:
    """What follows `Name:` on its line. None if that is nothing, a placeholder or a refusal."""
    said = " ".join(last_values(reply).get(name, "").split())
    return None if words(said) in _NO_ANSWERS or refuses(said) else said


# MERGED What a vision model reads from a crop: a vehicle's type, and a sign's text.

_UNCLEAR = "Unclear"
_TYPES = (*CATEGORIES[VEHICLE], _UNCLEAR)
_TYPE_FORM: Form = (Fixed("Type:"), Pick(tuple(f" {name}" for name in _TYPES)))
_SIGN_FORM: Form = (Fixed("Sign:"), Prose(24))


class VehicleType(Question):
    name, fields = "types", ("type",)

    def takes(self, element: Element) -> bool:
        return element.category == VEHICLE

    def labelled(self, annotation: Annotation, place: int | None, name: str) -> bool:
        """A type that is left empty is read as Other. Only the file's own value tells."""
        assert place is not None
        element = annotation.elements[place]
        source = element.extra.get("attributes", {}).get(name, element.type)
        return element.type != OTHER_TYPE or not is_blank(source)

    def request(self, task: ToolTask, prompts: Prompts) -> Request:
        model = self.model_for(task)
        parts = (crop(task.sheet, model, task.element.box), prompts.render("annotate-type"))
        return Request(parts, _TYPE_FORM if model.profile.fills_forms else ())

    def read(self, text: str, task: ToolTask) -> ToolResult | None:
        name = spelled(last_values(text).get("type", text), _TYPES)
        if name == _UNCLEAR:
            return ToolResult(flag="The model cannot tell this vehicle's type. Give it.")
        return ToolResult({"type": name}) if name in _TYPES else None


class SignText(Question):
    name, fields = "signs", ("content",)

    def takes(self, element: Element) -> bool:
        return fine_type(element.type) == "Sign"

    def request(self, task: ToolTask, prompts: Prompts) -> Request:
        model = self.model_for(task)
        parts = (crop(task.sheet, model, task.element.box), prompts.render("annotate-sign"))
        return Request(parts, _SIGN_FORM if model.profile.guided else ())

    def read(self, text: str, task: ToolTask) -> ToolResult | None:
        if (said := own_words(text, "sign")) is None:
            return None
        if same_label(said, _UNCLEAR):
            return ToolResult(flag="The model cannot read this sign. Give what it says.")
        return ToolResult({"content": said.strip("\"'“”. ")})


# MERGED An implication for each element, then the rationale and the plan, routed between two
# MERGED models.
# MERGED
# MERGED Of the frame, only the past speeds and the logged intent are told. The plan is later
# MERGED checked
# MERGED against the logged future, which would mean nothing if the model had seen it.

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

    def model_for(self, task: ToolTask) -> Model:
        simple = len(task.sheet.annotation.elements) <= self._simple_elements
        return self._model if simple else self._other

    def _request(self, task: ToolTask, places: list[int], text: str, form: Form) -> Request:
        model, elements = self.model_for(task), task.sheet.annotation.elements
        boxes = {number: elements[place].box for number, place in enumerate(places, 1)}
        return Request(
            (panorama(task.sheet, model, boxes), text), form if model.profile.guided else ()
        )


class Implication(_Routed):
    name, fields = "implications", ("implication",)

    def ready(self, task: ToolTask) -> bool:
        return super().ready(task) and not _flagged(task, task.place)

    def request(self, task: ToolTask, prompts: Prompts) -> Request:
        assert task.place is not None
        text = prompts.render("annotate-implication", **_scene(task), facts=_facts(task.element))
        return self._request(task, [task.place], text, _IMPLICATION_FORM)

    def read(self, text: str, task: ToolTask) -> ToolResult | None:
        said = own_words(text, "implication")
        return ToolResult({"implication": said}) if said else None


class Rationale(_Routed):
    name, fields, of_elements = "rationale", ("reason", "plan"), False

    def ready(self, task: ToolTask) -> bool:
        return all(
            element.implication and not is_click(element) and not _flagged(task, place)
            for place, element in enumerate(task.sheet.annotation.elements)
        )

    def request(self, task: ToolTask, prompts: Prompts) -> Request:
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

    def read(self, text: str, task: ToolTask) -> ToolResult | None:
        said = {"reason": own_words(text, "rationale"), "plan": own_words(text, "plan")}
        if parse_plan(said["plan"], speeds(task.sheet.frame).v0).speed is None:
            said["plan"] = None
        values = {name: said[name] for name in task.fields}
        return ToolResult(values) if all(values.values()) else None


def _flagged(task: ToolTask, place: int | None) -> bool:
    """A text about a light whose colour is in doubt would stay after the colour is put right."""
    return any(flag.element == place for flag in task.sheet.annotation.flags)


def _scene(task: ToolTask) -> dict[str, object]:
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
