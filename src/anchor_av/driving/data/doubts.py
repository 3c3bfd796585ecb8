"""What is odd about a frame that can be read all the same."""

import os
from collections.abc import Iterator

from anchor_av.core.errors import Problem
from anchor_av.core.geometry import Size
from anchor_av.driving import vocabulary
from anchor_av.driving.data.layout import ANNOTATION_FILE
from anchor_av.driving.records import MAX_ELEMENTS, Annotation, Element, Sample
from anchor_av.formats.files.text import unreadable
from anchor_av.formats.values import shown

_PNG_START, _PNG_END = b"\x89PNG", b"IEND"
_TAIL_BYTES = 1024
_EDGE_PIXELS = 2


def doubts(sample: Sample) -> Iterator[Problem]:
    yield from _picture_faults(sample)
    if sample.annotation:
        file = str(sample.picture.with_name(ANNOTATION_FILE))
        for message in _about_annotation(sample.annotation, sample.size):
            yield Problem(file, None, message, "warning")


def _picture_faults(sample: Sample) -> Iterator[Problem]:
    """Only the ends are read: the real data set's pictures take a terabyte."""
    try:
        with sample.picture.open("rb") as file:
            start = file.read(len(_PNG_START))
            file.seek(max(0, os.fstat(file.fileno()).st_size - _TAIL_BYTES))
            if start == _PNG_START and _PNG_END not in file.read():
                message = "is cut short. Remove it, and import the frame again."
                yield Problem(str(sample.picture), None, message, "media")
    except OSError as error:
        yield from unreadable(sample.picture, error).problems


def _about_annotation(annotation: Annotation, size: Size) -> Iterator[str]:
    for dimension, value in annotation.context.items():
        known = vocabulary.CONTEXT[dimension]
        if dimension != "scenario" and vocabulary.spelled(value, known) not in known:
            yield f"the {dimension} is {shown(value)}, which is none of: {', '.join(known)}."
    if len(annotation.elements) > MAX_ELEMENTS:
        yield f"has {len(annotation.elements)} elements. A frame has at most {MAX_ELEMENTS}."
    for number, element in enumerate(annotation.elements, 1):
        yield from (f"element {number} {doubt}" for doubt in _about_element(element, size))


def _about_element(element: Element, size: Size) -> Iterator[str]:
    if vocabulary.spelled(element.type, vocabulary.TYPES) not in vocabulary.TYPES:
        yield f"has the type {shown(element.type)}, which counts as Other."
    expected = vocabulary.category_of(element.type)
    if element.category not in ((expected,) if expected else vocabulary.CATEGORIES):
        yield f"has the category {shown(element.category)}, which has no {shown(element.type)}."
    x, y, width, height = element.box
    if not (width and height):
        yield "is only a click. Give it a box with `anchor drive annotate --segmenter`."
    if max(-x, -y, x + width - size[0], y + height - size[1]) > _EDGE_PIXELS:
        yield f"has a box that leaves the panorama of {size[0]} x {size[1]} pixels."
