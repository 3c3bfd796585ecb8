"""Read and write `panorama_geo.json`: a frame's context, events, elements, rationale and plan.

The published clean-up of labels is applied to what is read, never to the files. The `extra` of a
record keeps, in the file's own shape, each value that was cleaned or not understood, so that
writing changes only what was edited.
"""

import re
from collections.abc import Callable, Sequence
from typing import Any

from pydantic import ValidationError

from anchor_av.driving.data.documents import (
    TOOLKIT_KEY,
    FieldError,
    Fields,
    as_list,
    number,
    numbers,
    text_value,
    toolkit_fields,
    unwritten_fields,
    with_known_keys,
    with_original_forms,
    with_toolkit_fields,
)
from anchor_av.driving.records import Annotation, Element, Xywh
from anchor_av.driving.vocabulary import CONTEXT, EVENTS, OTHER_TYPE
from anchor_av.formats.keys import explain
from anchor_av.formats.values import is_blank, plain_name, shown

_EVENTS = {plain_name(event): event for event in EVENTS} | {
    "leftroadsideparking": "Roadside parking",
    "parallelparking": "Roadside parking",
    "cones": "Partially occupied lane",
}

# In an `extra`, what belongs to the mask file and not to this one.
MASK_EXTRA = "anchor_av_mask_file"

_KEYS = ("context", "traffic_events", "annotations", "reason", "final_plan", TOOLKIT_KEY)
_TOOLKIT_KEYS = ("labelled_by", "plan_repaired", "flags")
_ELEMENT_KEYS = ("class", "bbox", "attributes", "driving_implication")
_TEXTS = ("location", "intention", "state", "content", "description")
_ATTRIBUTES = ("type", "impact_rank", *_TEXTS)
_INSTANCE = re.compile(r"[\s_]*\d+$")


def _clean_context(dimension: str, value: str | None) -> str | None:
    """Apply the published clean-up to a dimension that the file names, even if it is empty."""
    if dimension == "scenario" and value:
        return " ".join(value.replace(",", " ").split()) or None
    return value or ("Fair" if dimension == "weather" else None)


def _clean_event(name: str) -> str | None:
    """Return the event's name in the vocabulary. None if it is no event."""
    return _EVENTS.get(plain_name(name))


def annotation_from(document: Fields, warn: Callable[[str], None]) -> Annotation:
    """Convert the file's object to an annotation, without masks. Raises `FieldError`."""
    fields = with_known_keys(document, "the file", _KEYS)
    if fields and not fields.keys() & _KEYS:
        raise FieldError("has neither `context` nor `annotations`. Is it a frame's annotation?")
    raw_context = with_known_keys(fields.get("context"), "context", CONTEXT)
    read = {key: _context(key, raw_context[key]) for key in CONTEXT if key in raw_context}
    context = {key: value for key, value in read.items() if value}
    events = _events(fields.get("traffic_events"))
    for name in _event_names(fields.get("traffic_events")):
        if _clean_event(name) is None:
            warn(f"{shown(name)} is not one of the traffic events, and is left out.")
    extra = {key: value for key, value in fields.items() if key not in _KEYS}
    if left := unwritten_fields(raw_context, context):
        extra["context"] = left
    if as_list(fields.get("traffic_events")) != _event_entries(events):
        extra["traffic_events"] = fields["traffic_events"]
    toolkit = toolkit_fields(fields, _TOOLKIT_KEYS)
    elements = as_list(fields.get("annotations"))
    try:
        return Annotation(
            context=context,
            events=events,
            elements=tuple(_element(entry, index) for index, entry in enumerate(elements)),
            reason=text_value(fields.get("reason"), "reason"),
            plan=text_value(fields.get("final_plan"), "final_plan"),
            extra=extra,
            **{key: toolkit[key] for key in _TOOLKIT_KEYS if not is_blank(toolkit.get(key))},
        )
    except ValidationError as error:
        raise FieldError(f"in `{TOOLKIT_KEY}`: {explain(error)[0]}") from error


def annotation_document(annotation: Annotation) -> Fields:
    extra = annotation.extra
    context = dict.fromkeys(CONTEXT) | annotation.context
    names = class_names(annotation.elements)
    document: Fields = {
        "context": with_original_forms(context, extra.get("context", {}), _context),
        "traffic_events": _written_events(annotation.events, extra.get("traffic_events")),
        "annotations": list(map(_element_entry, annotation.elements, names)),
    }
    texts = {"reason": annotation.reason, "final_plan": annotation.plan}
    document |= {key: text for key, text in texts.items() if text}
    document |= {key: value for key, value in extra.items() if key not in (*_KEYS, MASK_EXTRA)}
    return with_toolkit_fields(document, annotation.model_dump(include=set(_TOOLKIT_KEYS)))


def class_names(elements: Sequence[Element]) -> list[str]:
    """Return each element's `class`, such as `vehicle 3`.

    One that was read is kept, if it still fits.
    """
    kept = [
        name if (name := element.extra.get("class")) and _category(name) == element.category else ""
        for element in elements
    ]
    names: list[str] = []
    for instance, (element, name) in enumerate(zip(elements, kept, strict=True), 1):
        while not name and (fresh := f"{element.category} {instance}") in (*kept, *names):
            instance += 1
        names.append(name or fresh)
    return names


def read_box(value: Any, where: str) -> Xywh:
    if isinstance(value, dict):
        sides = with_known_keys(value, where, tuple("xywh"))
        x, y, w, h = (number(sides.get(side), f"{where}.{side}") for side in "xywh")
    else:
        x, y, w, h = numbers(value, where, 4)
    if w < 0 or h < 0:
        raise FieldError(f"`{where}` is {w:g} by {h:g}. Give its top-left corner, then its size.")
    return x, y, w, h


def _context(key: str, value: Any) -> str | None:
    return _clean_context(key, text_value(value, f"context.{key}"))


def _event_names(value: Any) -> list[str]:
    groups = (
        with_known_keys(entry, "traffic_events", ["types"]).get("types")
        if isinstance(entry, dict)
        else entry
        for entry in as_list(value)
    )
    names = (text_value(name, "traffic_events") for group in groups for name in as_list(group))
    return [name for name in names if name]


def _events(value: Any) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, map(_clean_event, _event_names(value)))))


def _event_entries(events: Sequence[str]) -> list[Fields]:
    return [{"types": [event]} for event in events]


def _written_events(events: Sequence[str], source: Any) -> list[Any]:
    """Return the source's entries that still hold, then one for each other event."""
    kept = [entry for entry in as_list(source) if set(_events(entry)) <= set(events)]
    return [*kept, *_event_entries([event for event in events if event not in _events(kept)])]


def _category(name: str) -> str:
    return _INSTANCE.sub("", name).replace("_", " ").casefold()


def _attribute(key: str, value: Any, where: str = "") -> str | int | None:
    text = text_value(value, f"{where}.attributes.{key}")
    if key != "impact_rank" or text is None:
        return text or (OTHER_TYPE if key == "type" else None)
    rank = number(text, f"{where}.attributes.{key}")
    if rank < 1 or not rank.is_integer():
        raise FieldError(f"`{where}.attributes.{key}` is {rank:g}. Ranks are 1, 2, 3 and so on.")
    return int(rank)


def _element(entry: Any, index: int) -> Element:
    where = f"annotations[{index}]"
    fields = with_known_keys(entry, where, _ELEMENT_KEYS)
    if (name := text_value(fields.get("class"), f"{where}.class")) is None:
        raise FieldError(f"`{where}.class` is missing. Write a category and a number: vehicle 1.")
    raw = with_known_keys(fields.get("attributes"), f"{where}.attributes", _ATTRIBUTES)
    read: Fields = {key: _attribute(key, raw.get(key), where) for key in _ATTRIBUTES}
    extra = {key: value for key, value in fields.items() if key not in _ELEMENT_KEYS}
    # A missing type is read as Other, but is never written so.
    if left := unwritten_fields(
        {"type": None} | raw, {key: value for key, value in read.items() if value}
    ):
        extra["attributes"] = left
    if name != f"{_category(name)} {index + 1}":
        extra["class"] = name
    return Element(
        category=_category(name),
        box=read_box(fields.get("bbox"), f"{where}.bbox"),
        rank=read.pop("impact_rank"),
        implication=text_value(fields.get("driving_implication"), f"{where}.driving_implication"),
        extra=extra,
        **read,
    )


def _element_entry(element: Element, name: str) -> Fields:
    values = {"type": element.type, "impact_rank": element.rank}
    values |= {key: getattr(element, key) for key in _TEXTS}
    entry: Fields = {
        "class": name,
        "bbox": dict(zip("xywh", element.box, strict=True)),
        "attributes": with_original_forms(values, element.extra.get("attributes", {}), _attribute),
    }
    if element.implication:
        entry["driving_implication"] = element.implication
    return entry | {k: v for k, v in element.extra.items() if k not in (*_ELEMENT_KEYS, MASK_EXTRA)}
