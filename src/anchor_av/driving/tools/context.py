"""Scene context from a model, steadied over the clip."""

import math
from collections import Counter
from collections.abc import Sequence

from anchor_av.building.replies import last_values
from anchor_av.core.forms import Fixed, Form, Pick
from anchor_av.core.requests import Request
from anchor_av.driving.records import Annotation
from anchor_av.driving.tools.frames import Sheet
from anchor_av.driving.tools.pictures import panorama
from anchor_av.driving.tools.tasks import Finding, Found, Question, Task
from anchor_av.driving.vocabulary import CONTEXT, spelled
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

Labels = dict[Sheet, dict[str, str]]


class Context(Question):
    name, fields, of_elements = "context", tuple(CONTEXT), False

    def labelled(self, annotation: Annotation, place: int | None, name: str) -> bool:
        return name in _given(annotation)

    def request(self, task: Task, prompts: Prompts) -> Request:
        model = self.model_for(task)
        parts = (panorama(task.sheet, model), prompts.render("annotate-context", context=CONTEXT))
        return Request(parts, _FORM if model.profile.fills_forms else ())

    def read(self, text: str, task: Task) -> Finding | None:
        said = last_values(text)
        values = {name: spelled(said.get(name, ""), known) for name, known in CONTEXT.items()}
        return Finding(values) if all(values[name] in CONTEXT[name] for name in values) else None

    def together(self, found: Found, sheets: Sequence[Sheet]) -> Found:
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


def _steadied(task: Task, clip: Labels) -> Finding:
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
    return Finding(values, f"The clip is split on the {', '.join(split)}." if split else None)


def _number(sheet: Sheet) -> int:
    return int(sheet.frame.frame_id) if sheet.frame.frame_id.isdecimal() else 0
