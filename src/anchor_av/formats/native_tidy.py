"""A native record as someone typed it, put into the one form that `Item` accepts.

Whatever is not understood is passed on as it is, for validation to name.
"""

import re
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace
from shlex import quote
from string import ascii_uppercase
from typing import Any

from anchor_av.core.errors import Problem
from anchor_av.core.items import Alternative, Box, Item, Line, Step
from anchor_av.formats.explain import path_of
from anchor_av.formats.files.records import Source
from anchor_av.formats.keys import probably_meant, respell
from anchor_av.formats.options import options_named, without_letters
from anchor_av.formats.values import as_number, as_seconds, as_text, is_blank, shown

_Place = tuple[str | int, ...]

ITEM_KEYS = tuple(Item.model_fields)
_KEYS_INSIDE = {
    "reference": tuple(Step.model_fields),
    "alternatives": tuple(Alternative.model_fields),
    "boxes": tuple(Box.model_fields),
    "pixel_boxes": tuple(Box.model_fields),
    "subtitles": tuple(Line.model_fields),
}
# What other data sets call our fields. Passing these over changes what is asked or scored.
_OTHER_NAMES = {
    **dict.fromkeys(("choices", "candidates"), "options"),
    **dict.fromkeys(("start", "end"), "segment"),
    **dict.fromkeys(("video", "video_path", "audio", "image"), "media"),
    **dict.fromkeys(("correct_answer", "ground_truth", "label"), "answer"),
}
# Elsewhere blank text means absent. Here it is a value, or a fault that validation names.
_MAY_BE_BLANK = ("media", "question", "text", "description", "analysis", "label", "track")
_UNUSED = "is not a field, so it is unused and kept in `extra`."
_RANGE = re.compile(r"([^-–]+)[-–]([^-–]+)")


def _span(value: Any) -> Any:
    if isinstance(value, dict) and value.keys() == {"start", "end"}:
        value = [value["start"], value["end"]]
    elif isinstance(value, str) and (ends := _RANGE.fullmatch(value)):
        value = list(ends.groups())
    return [as_seconds(end) for end in value] if isinstance(value, list) else value


def _spans(value: Any) -> Any:
    if not isinstance(value, list):
        return value
    is_one_span = len(value) == 2 and all(isinstance(as_seconds(end), int | float) for end in value)
    return [_span(span) for span in ([value] if is_one_span else value)]


def _corners(value: Any) -> Any:
    return [as_number(corner) for corner in value] if isinstance(value, list) else value


def _word(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _tags(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return {key: tag for key, tag in value.items() if tag is not None}


def _options(value: Any) -> Any:
    if isinstance(value, dict):
        by_letter = {key.upper(): option for key, option in value.items()}
        if sorted(by_letter) == list(ascii_uppercase[: len(value)]):
            value = [by_letter[letter] for letter in sorted(by_letter)]
    if not isinstance(value, list):
        return value
    return [option.strip() if isinstance(option, str) else as_text(option) for option in value]


_READINGS: Mapping[str, Callable[[Any], Any]] = {
    **dict.fromkeys(("id", "answer", "group", "label", "quote", "text"), as_text),
    **dict.fromkeys(("seconds", "start", "end"), as_seconds),
    **dict.fromkeys(("cue", "labelled_by"), _word),
    "version": as_number,
    "segment": lambda value: None if value == [] else _span(value),
    "spans": _spans,
    "xyxy": _corners,
    "options": _options,
    "tags": _tags,
}


def tidy(source: Source) -> dict[str, Any]:
    """The record's fields with keys, times, options and the answer in their proper form."""
    unknown: dict[str, Any] = {}
    fields = _tidy_object(source.fields, ITEM_KEYS, (), unknown, source)
    extra = fields.get("extra", {})
    if unknown and isinstance(extra, dict):
        for key in sorted(unknown.keys() & extra.keys()):
            source.refuse(f"the key {shown(key)} is both in the record and in `extra`. Keep one.")
        fields["extra"] = extra | unknown
    _settle_choice(fields, source)
    return fields


def _tidy_object(
    written: dict[str, Any],
    known: tuple[str, ...],
    place: _Place,
    unknown: dict[str, Any],
    source: Source,
) -> dict[str, Any]:
    fields = {}
    for key, value in respell(written, known, source).items():
        if key not in known:
            if _is_stray(key, known, place, source):
                unknown[path_of((*place, key))] = value
        elif value is None or (is_blank(value) and key not in _MAY_BE_BLANK):
            continue
        elif key in _KEYS_INSIDE and isinstance(value, list):
            fields[key] = [
                _tidy_object(member, _KEYS_INSIDE[key], (*place, key, index), unknown, source)
                if isinstance(member, dict)
                else member
                for index, member in enumerate(value)
            ]
        else:
            fields[key] = _READINGS[key](value) if key in _READINGS else value
    return fields


def _is_stray(key: str, known: tuple[str, ...], place: _Place, source: Source) -> bool:
    """Report an unknown key. True if it is the record's own, and not a slip for one of ours."""
    name = f"the key {shown(key)}" + (f" in `{path_of(place)}`" if place else "")
    if meant := probably_meant(key, known):
        source.refuse(
            f"{name} looks like a slip for `{meant}`. Correct it, or move it into `extra`."
        )
        return False
    ours = None if place else _OTHER_NAMES.get(key.lower())
    fix = f"If it is meant as `{ours}`, write that" if ours else "Move it there or into `tags`"
    mapping = "" if place else f", or give --map {quote(f'FIELD={key}')} to read it as a field"
    source.warn(f"{name} {_UNUSED} {fix}{mapping}.")
    return True


def once_for_each_key(problems: list[Problem]) -> list[Problem]:
    """The problems with one warning for each unknown key, however many records have it."""
    counts = Counter(problem.message for problem in problems if _UNUSED in problem.message)
    kept = []
    for problem in problems:
        if _UNUSED not in problem.message:
            kept.append(problem)
        elif count := counts.pop(problem.message, 0):
            message = f"{problem.message} Records with this key: {count:,}."
            # A run names only the warnings of the lines that it asks, and those of the whole file.
            kept.append(problem if count == 1 else replace(problem, line=None, message=message))
    return kept


def _settle_choice(fields: dict[str, Any], source: Source) -> None:
    options, answer = fields.get("options"), fields.get("answer")
    if not isinstance(options, list) or not all(isinstance(option, str) for option in options):
        return
    if bare := without_letters(options):
        source.warn("the letters in front of the options were removed. Write options without them.")
        options = fields["options"] = bare
    if not isinstance(answer, str):
        return
    named = options_named(answer, options)
    if len(named) > 1:
        source.refuse(
            f"`answer` is {shown(answer)}, which could mean {shown(named[0])} or "
            f"{shown(named[1])}. Write the right option's text exactly."
        )
    if named:
        fields["answer"] = named[0]
