"""The fields of one question. Each function refuses the record if its field cannot be trusted."""

import ast
import json
import re
import warnings
from contextlib import suppress
from string import ascii_uppercase
from typing import Any

from anchor_av.core.joint_tasks import JOINT_TASKS, JointTask, find_task
from anchor_av.core.spans import Span
from anchor_av.formats.files.records import Source
from anchor_av.formats.options import options_named, without_letters
from anchor_av.formats.values import as_seconds, as_text, finite, is_blank, shown

# From the right, since a film's id may hold anything.
_QID = re.compile(r"(?P<film>.+)_(?P<task>task\d+)_\d+")
_LABEL = re.compile(r"\(?([A-Za-z])[).]?")
_LONGEST_SERIALISED_LIST = 100_000


def is_qid(value: Any) -> bool:
    return isinstance(value, str) and bool(_QID.fullmatch(value.strip()))


def text_of(source: Source, key: str) -> str | None:
    value = as_text(source.fields.get(key))
    if isinstance(value, str):
        return value.strip() or None
    if value is not None:
        source.refuse(f"`{key}` is {shown(value)}. Write text in double quotes.")
    return None


def film_of(source: Source, qid: str | None) -> str | None:
    film, named = text_of(source, "video_name"), _in_qid(qid, "film")
    if not film and not named:
        source.refuse("`video_name` is missing. Write the film's id.")
    elif film and named and film != named:
        source.refuse(f"`video_name` is {shown(film)}, but `qid` has {shown(named)}. Fix one.")
    return film or named


def task_of(source: Source, qid: str | None) -> JointTask | None:
    named = _in_qid(qid, "task")
    written = named if is_blank(source.fields.get("task")) else source.fields["task"]
    task, other = find_task(written), find_task(named)
    if task is None:
        codes = ", ".join(each.code for each in JOINT_TASKS)
        source.refuse(f"`task` is {_found(written)}. Write one of {codes}, or its number.")
    elif other and other != task:
        source.refuse(f"`task` is {shown(written)}, but `qid` has {named}, {other.code}. Fix one.")
    return task


def segment_of(source: Source, *, needed: bool) -> Span | None:
    written = source.fields.get("segment_timestamp")
    if (is_blank(written) or written == []) and not needed:
        return None
    times = [finite(as_seconds(time)) for time in _as_list(written) or ()]
    match times:
        case [float(start), float(end)] if 0 <= start < end:
            return start, end
    source.refuse(
        f"`segment_timestamp` is {_found(written)}. Write [start, end] in seconds of the film, "
        "the end after the start."
    )
    return None


def choice_of(source: Source) -> tuple[tuple[str, ...], str] | None:
    """The options, each once, and the right one."""
    options = _options(source)
    answer = options and _answer(source, options)
    if not options or not answer:
        return None
    distinct = tuple(dict.fromkeys(options))
    if 1 < len(distinct) < len(options):
        source.warn(f"some options have the same text, so only {len(distinct)} are offered.")
    return distinct, answer


def scenes_of(source: Source) -> int | None:
    """How many scenes `segment_id` spans, in a file made with the authors' pipeline."""
    numbers = [finite(number) for number in _as_list(source.fields.get("segment_id")) or ()]
    known = [number for number in numbers if number is not None]
    return round(max(known) - min(known)) + 1 if known and known == numbers else None


def _options(source: Source) -> list[str] | None:
    written = source.fields.get("options")
    options = [as_text(option) for option in _as_list(written) or ()]
    if len(options) < 2 or not all(isinstance(o, str) and o.strip() for o in options):
        source.refuse(f'`options` is {_found(written)}. Write a list of texts: ["Yes", "No"].')
        return None
    options = [option.strip() for option in options]
    # Small letters are not labels here: "(a) (c) (b)" is an order of events.
    lettered = options[0].lstrip("([").startswith("A") and without_letters(options)
    return lettered or options


def _answer(source: Source, options: list[str]) -> str | None:
    text, label = text_of(source, "correct_answer"), text_of(source, "answer_label")
    letter = _LABEL.fullmatch(label or "")
    labelled = letter and dict(zip(ascii_uppercase, options, strict=False)).get(letter[1].upper())
    named = options_named(text, options) if text else []
    if label and not labelled:
        source.refuse(f"`answer_label` is {shown(label)}. Write the letter of one of the options.")
    elif not text and not labelled:
        source.refuse("`correct_answer` is missing. Write the right option's text.")
    elif text and len(named) != 1:
        source.refuse(
            f"`correct_answer` is {shown(text)}, which is not one of the options. "
            "Write the right option's text in full."
        )
    elif named and labelled and labelled != named[0]:
        source.refuse(
            f"`answer_label` is {shown(label)}, which is {shown(labelled)}, but `correct_answer` "
            f"is {shown(text)}. Fix one."
        )
    else:
        return labelled or named[0]
    return None


def _in_qid(qid: str | None, part: str) -> str | None:
    parts = _QID.fullmatch(qid or "")
    return parts[part] if parts else None


def _found(value: Any) -> str:
    return "missing" if is_blank(value) else shown(value)


def _as_list(value: Any) -> list[Any] | None:
    """A list, or the text that JSON or Python writes for one."""
    if isinstance(value, str) and len(value) <= _LONGEST_SERIALISED_LIST:
        value = _parsed(value.strip())
    return list(value) if isinstance(value, list | tuple) else None


def _parsed(text: str) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    unreadable = (ValueError, SyntaxError, TypeError, RecursionError, MemoryError)
    with suppress(*unreadable), warnings.catch_warnings(action="ignore"):
        return ast.literal_eval(text)
    return None
