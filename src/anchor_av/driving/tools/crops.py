"""What a vision model reads from a crop: a vehicle's type, and a sign's text."""

from anchor_av.building.replies import last_values
from anchor_av.core.forms import Fixed, Form, Pick, Prose
from anchor_av.core.requests import Request
from anchor_av.driving.records import Annotation, Element
from anchor_av.driving.tools.pictures import crop
from anchor_av.driving.tools.sentences import own_words
from anchor_av.driving.tools.tasks import Finding, Question, Task
from anchor_av.driving.vocabulary import (
    CATEGORIES,
    OTHER_TYPE,
    VEHICLE,
    fine_type,
    same_label,
    spelled,
)
from anchor_av.formats.values import is_blank
from anchor_av.running.prompts import Prompts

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

    def request(self, task: Task, prompts: Prompts) -> Request:
        model = self.model_for(task)
        parts = (crop(task.sheet, model, task.element.box), prompts.render("annotate-type"))
        return Request(parts, _TYPE_FORM if model.profile.fills_forms else ())

    def read(self, text: str, task: Task) -> Finding | None:
        name = spelled(last_values(text).get("type", text), _TYPES)
        if name == _UNCLEAR:
            return Finding(flag="The model cannot tell this vehicle's type. Give it.")
        return Finding({"type": name}) if name in _TYPES else None


class SignText(Question):
    name, fields = "signs", ("content",)

    def takes(self, element: Element) -> bool:
        return fine_type(element.type) == "Sign"

    def request(self, task: Task, prompts: Prompts) -> Request:
        model = self.model_for(task)
        parts = (crop(task.sheet, model, task.element.box), prompts.render("annotate-sign"))
        return Request(parts, _SIGN_FORM if model.profile.guided else ())

    def read(self, text: str, task: Task) -> Finding | None:
        if (said := own_words(text, "sign")) is None:
            return None
        if same_label(said, _UNCLEAR):
            return Finding(flag="The model cannot read this sign. Give what it says.")
        return Finding({"content": said.strip("\"'“”. ")})
