"""The tools that ask a vision model: context, vehicle types, signs, implications and rationales.

Of the ego's motion, a model is told only the past speeds and the logged intent. Its plan is later
checked against the logged future, which would mean nothing if it had seen that.
"""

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
    OpenFrame,
    Question,
    TaskResults,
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

# How many frames to either side vote on a context label. There are ten in a second.
_VOTE_RADIUS = {
    "weather": math.inf,
    "daytime": math.inf,
    "visibility": 50,
    "scenario": 50,
    "road": 5,
}
_CONTEXT_FORM: Form = tuple(
    part
    for index, (dimension, values) in enumerate(CONTEXT.items())
    for part in (
        Fixed(("\n" if index else "") + f"{dimension.title()}:"),
        Pick(tuple(f" {value}" for value in values)),
    )
)

# The placeholder in our prompts, and what models write when they have no answer.
_NO_ANSWERS = ("", "text", "none", "n a", "unknown")
_UNCLEAR = "Unclear"
_TYPES = (*CATEGORIES[VEHICLE], _UNCLEAR)
_TYPE_FORM: Form = (Fixed("Type:"), Pick(tuple(f" {name}" for name in _TYPES)))
_SIGN_FORM: Form = (Fixed("Sign:"), Prose(24))
_IMPLICATION_FORM: Form = (Fixed("Implication:"), Prose(80))
_RATIONALE_FORM: Form = (
    Fixed("Rationale:"),
    Prose(100),
    Fixed("\nPlan:"),
    Pick(tuple(f" {action}" for action in LATERAL_ACTIONS)),
    Fixed(" and"),
    Pick(tuple(f" {action}" for action in LONGITUDINAL_ACTIONS)),
)

Labels = dict[OpenFrame, dict[str, str]]


class ContextTool(Question):
    name, fields, per_element = "context", tuple(CONTEXT), False

    def labelled(self, annotation: Annotation, index: int | None, name: str) -> bool:
        return name in _context_labels(annotation)

    def request(self, task: ToolTask, prompts: Prompts) -> Request:
        model = self.model_for(task)
        parts = (panorama(task.sheet, model), prompts.render("annotate-context", context=CONTEXT))
        return Request(parts, _CONTEXT_FORM if model.profile.fills_forms else ())

    def read(self, text: str, task: ToolTask) -> ToolResult | None:
        answer = last_values(text)
        values = {name: spelled(answer.get(name, ""), known) for name, known in CONTEXT.items()}
        return ToolResult(values) if all(values[name] in CONTEXT[name] for name in values) else None

    def combine(self, found: TaskResults, samples: Sequence[OpenFrame]) -> TaskResults:
        """Replace each result by a majority vote over the clip.

        A frame votes with the label that it keeps, or else with the model's answer for it.
        """
        clips: dict[str, Labels] = {}
        for sample in samples:
            kept = {
                k: spelled(v, CONTEXT[k]) for k, v in _context_labels(sample.annotation).items()
            }
            clips.setdefault(sample.frame.scene_id, {})[sample] = kept
        for task, result in found:
            votes = clips[task.sheet.frame.scene_id]
            votes[task.sheet] |= {name: result.values[name] for name in task.fields}
        return [(task, _majority_vote(task, clips[task.sheet.frame.scene_id])) for task, _ in found]


class VehicleType(Question):
    name, fields = "types", ("type",)

    def applies_to(self, element: Element) -> bool:
        return element.category == VEHICLE

    def labelled(self, annotation: Annotation, index: int | None, name: str) -> bool:
        # An empty type is read as Other, so only the file's own value tells the two apart.
        assert index is not None
        element = annotation.elements[index]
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

    def applies_to(self, element: Element) -> bool:
        return fine_type(element.type) == "Sign"

    def request(self, task: ToolTask, prompts: Prompts) -> Request:
        model = self.model_for(task)
        parts = (crop(task.sheet, model, task.element.box), prompts.render("annotate-sign"))
        return Request(parts, _SIGN_FORM if model.profile.guided else ())

    def read(self, text: str, task: ToolTask) -> ToolResult | None:
        if (answer := _free_text(text, "sign")) is None:
            return None
        if same_label(answer, _UNCLEAR):
            return ToolResult(flag="The model cannot read this sign. Give what it says.")
        return ToolResult({"content": answer.strip("\"'“”. ")})


class _Routed(Question):
    """Asks one model about frames with few elements, and another about the rest."""

    def __init__(self, simple: Model, other: Model, simple_elements: int) -> None:
        super().__init__(simple)
        self._other, self._simple_elements = other, simple_elements

    def model_for(self, task: ToolTask) -> Model:
        simple = len(task.sheet.annotation.elements) <= self._simple_elements
        return self._model if simple else self._other

    def _request(self, task: ToolTask, indices: list[int], text: str, form: Form) -> Request:
        model, elements = self.model_for(task), task.sheet.annotation.elements
        boxes = {number: elements[index].box for number, index in enumerate(indices, 1)}
        return Request(
            (panorama(task.sheet, model, boxes), text), form if model.profile.guided else ()
        )


class Implication(_Routed):
    name, fields = "implications", ("implication",)

    def ready(self, task: ToolTask) -> bool:
        return super().ready(task) and not _flagged(task, task.index)

    def request(self, task: ToolTask, prompts: Prompts) -> Request:
        assert task.index is not None
        text = prompts.render("annotate-implication", **_scene(task), facts=_facts(task.element))
        return self._request(task, [task.index], text, _IMPLICATION_FORM)

    def read(self, text: str, task: ToolTask) -> ToolResult | None:
        answer = _free_text(text, "implication")
        return ToolResult({"implication": answer}) if answer else None


class Rationale(_Routed):
    name, fields, per_element = "rationale", ("reason", "plan"), False

    def ready(self, task: ToolTask) -> bool:
        return all(
            element.implication and not is_click(element) and not _flagged(task, index)
            for index, element in enumerate(task.sheet.annotation.elements)
        )

    def request(self, task: ToolTask, prompts: Prompts) -> Request:
        annotation = task.sheet.annotation
        indices = by_rank(annotation.elements)
        ranked = (annotation.elements[index] for index in indices)
        text = prompts.render(
            "annotate-rationale",
            **_scene(task),
            elements=[_facts(one) | {"implication": one.implication or ""} for one in ranked],
            reason=None if "reason" in task.fields else annotation.reason,
            plan=None if "plan" in task.fields else annotation.plan,
            lateral_actions=LATERAL_ACTIONS,
            longitudinal_actions=LONGITUDINAL_ACTIONS,
        )
        return self._request(task, indices, text, _RATIONALE_FORM)

    def read(self, text: str, task: ToolTask) -> ToolResult | None:
        answer = {"reason": _free_text(text, "rationale"), "plan": _free_text(text, "plan")}
        if parse_plan(answer["plan"], speeds(task.sheet.frame).v0).speed is None:
            answer["plan"] = None
        values = {name: answer[name] for name in task.fields}
        return ToolResult(values) if all(values.values()) else None


def _context_labels(annotation: Annotation) -> dict[str, str]:
    """Return the context labels. An empty weather is read as Fair, but alone it is no label."""
    source = annotation.extra.get("context", {})
    only_implied = annotation.context == {"weather": "Fair"} and not source.get("weather", True)
    return {} if only_implied else annotation.context


def _majority_vote(task: ToolTask, clip: Labels) -> ToolResult:
    gaps = {sample: abs(_frame_number(sample) - _frame_number(task.sheet)) for sample in clip}
    values, split = {}, []
    for name in task.fields:
        near = (labels for sample, labels in clip.items() if gaps[sample] <= _VOTE_RADIUS[name])
        votes = Counter(labels[name] for labels in near if name in labels)
        leaders = sorted(value for value, count in votes.items() if count == max(votes.values()))
        if len(leaders) == 1:
            values[name] = leaders[0]
        elif math.isfinite(_VOTE_RADIUS[name]) and clip[task.sheet][name] in leaders:
            # Where the road changes, half of the window is on each side.
            values[name] = clip[task.sheet][name]
        else:
            split.append(f"{name} ({' or '.join(leaders)})")
    return ToolResult(values, f"The clip is split on the {', '.join(split)}." if split else None)


def _frame_number(sample: OpenFrame) -> int:
    return int(sample.frame.frame_id) if sample.frame.frame_id.isdecimal() else 0


def _free_text(reply: str, name: str) -> str | None:
    """Return the text after `Name:`, or None if it is empty, a placeholder or a refusal."""
    answer = " ".join(last_values(reply).get(name, "").split())
    return None if words(answer) in _NO_ANSWERS or refuses(answer) else answer


def _flagged(task: ToolTask, index: int | None) -> bool:
    # A text about a light whose colour is in doubt would outlast the colour's correction.
    return any(flag.element == index for flag in task.sheet.annotation.flags)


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
