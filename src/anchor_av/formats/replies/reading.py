"""Replies made elsewhere: ANCHOR's inference output and scoring input, and plain rows."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, get_args

from pydantic import ValidationError

from anchor_av.core.errors import DataError, Problem, SetupError
from anchor_av.core.requests import Reply, Status
from anchor_av.core.results import Shown
from anchor_av.core.spans import Span
from anchor_av.formats.anchor.texts import SCORING_SUFFIX
from anchor_av.formats.files.cells import unguarded
from anchor_av.formats.files.records import Source, read_records
from anchor_av.formats.keys import has_any, respell
from anchor_av.formats.table.times import whole_minutes
from anchor_av.formats.values import as_seconds, as_text, finite, is_blank, shown

_INFERENCE = (
    *("model_answers", "video_path", "question", "ground_truth_answer"),
    *("clip_start", "clip_end"),
)
_SCORING = ("llm_output", "question", "correct_answer")
_PLAIN = (
    *("text", "item", "model", "repeat", "status", "reason"),
    *("condition", "has_cue", "protocol", "clock_origin", "shown"),
)
_STATUSES: dict[str, Status] = {status: status for status in get_args(Status)}
_TRUTH = {"true": True, "1": True, "false": False, "0": False}
_ERROR = re.compile(r"\s*ERROR:")
_SCORING_SUFFIX = re.compile(f"{SCORING_SUFFIX}$", re.IGNORECASE)
# With three digits after it, a comma could stand between thousands.
_DECIMAL_COMMA = re.compile(r"\d+,(?!\d{3}$)\d+")
_MOST_REPEATS = 1000


class ById(NamedTuple):
    id: str


class ByClip(NamedTuple):
    path: str
    question: str
    segment: Span | None
    answer: str | None


class ByTrace(NamedTuple):
    question: str
    trace: str


# How a file says which item a reply is to.
Pointer = ById | ByClip | ByTrace


@dataclass(frozen=True, slots=True)
class Outside:
    """One reply as its file gives it. None is what the file does not say."""

    file: str
    line: int
    pointer: Pointer
    model: str
    reply: Reply
    protocol: str | None = None
    clock_origin: float | None = None
    condition: str = "full"
    repeat: int = 0
    has_cue: bool = True
    shown: Shown | None = None
    extra: Mapping[str, Any] = field(default_factory=dict)


def read_replies(path: Path, problems: list[Problem], model: str | None = None) -> list[Outside]:
    """Every usable reply. A defective row is added to `problems`, and the rest still load.

    Args:
        path: The file, whose format is detected.
        problems: Receives what is wrong.
        model: A name for the file's one model. By default its own, else the file's name.

    Raises:
        DataError: The file cannot be read, or has no usable reply.
        SetupError: `model` is given, but the file holds several.
    """
    found: list[Problem] = []
    replies: list[Outside] = []
    default = _SCORING_SUFFIX.sub("", path.stem).strip() or path.name
    for source in read_records(path, found, (*_PLAIN, *_SCORING)):
        given = list(_read(source, default))
        found += source.problems
        replies += [] if source.refused else given
    if not replies:
        raise DataError([Problem(str(path), None, "there is no usable reply in it."), *found[:5]])
    problems += found
    if model is None:
        return replies
    if len(models := {reply.model for reply in replies}) > 1:
        raise SetupError(
            f"{path} holds the replies of several models ({', '.join(sorted(models))}), so they "
            "cannot share one name. Leave out -m."
        )
    return [replace(reply, model=model) for reply in replies]


def _read(source: Source, model: str) -> Iterator[Outside]:
    for keys, reader in _READERS:
        if has_any(source.fields, keys[:1]):
            fields = respell(source.fields, keys, source)
            return reader(Source(fields, source.file, source.line, source.problems), model)
    source.refuse(
        f"the row has {shown(list(source.fields))} and no reply. Give it `item` and `text`, or "
        "ANCHOR's `model_answers` or `llm_output`."
    )
    return iter(())


def _inference(row: Source, _: str) -> Iterator[Outside]:
    start, end = (_seconds(row, key) for key in ("clip_start", "clip_end"))
    # ANCHOR's own rule: with anything less than a span, the whole video was sent.
    segment = (start, end) if start is not None and end is not None and start < end else None
    answer = _word(row, "ground_truth_answer") or None
    pointer = ByClip(_needed(row, "video_path"), _needed(row, "question"), segment, answer)
    answers = row.fields["model_answers"]
    if not isinstance(answers, dict) or not answers or any(map(is_blank, answers)):
        row.refuse(f'`model_answers` is {shown(answers)}. Write {{"model": "its reply"}}.')
        return
    for model, text in answers.items():
        reply = _reply(row, f"the reply of {shown(model)}", text)
        origin = segment[0] if segment else 0.0
        yield Outside(row.file, row.line, pointer, model.strip(), reply, "anchor", origin)


def _scoring(row: Source, model: str) -> Iterator[Outside]:
    _needed(row, "correct_answer")
    pointer = ByTrace(_needed(row, "question"), str(row.fields.get("correct_answer")))
    reply = _reply(row, "`llm_output`", row.fields["llm_output"])
    extra = {key: value for key, value in row.fields.items() if key not in _SCORING}
    yield Outside(row.file, row.line, pointer, model, reply, "anchor", extra=extra)


def _plain(row: Source, model: str) -> Iterator[Outside]:
    # Only `anchor export --format csv` has these two columns, and it guards formulas.
    if "finding" in row.fields and "correct" in row.fields:
        row.fields.update({k: unguarded(v) for k, v in row.fields.items() if isinstance(v, str)})
    if "model" in row.fields:
        model = _needed(row, "model")
    status = _one_of(row, "status", _STATUSES)
    yield Outside(
        row.file,
        row.line,
        ById(_needed(row, "item")),
        model,
        _reply(row, "`text`", row.fields["text"], status, _word(row, "reason")),
        protocol=_word(row, "protocol").lower() or None,
        clock_origin=_seconds(row, "clock_origin"),
        condition=_word(row, "condition").lower() or "full",
        repeat=_repeat(row),
        has_cue=_one_of(row, "has_cue", _TRUTH) is not False,
        shown=_shown(row),
    )


def _reply(
    row: Source, name: str, value: Any, status: Status | None = None, reason: str = ""
) -> Reply:
    text = as_text(value)
    if text is not None and not isinstance(text, str):
        row.refuse(f"{name} is {shown(value)}. Write the reply as text in double quotes.")
        text = None
    if status == "failed" or (status is None and (text is None or _ERROR.match(text))):
        cause = reason or (text or "").strip() or "The imported file gives no reply, and no cause."
        return Reply(status="failed", reason=cause)
    if is_blank(text) and status == "answered":
        row.refuse(f"{name} is empty, but `status` is answered. Write `empty` or `failed`.")
    status = status or ("empty" if is_blank(text) else "answered")
    return Reply(status=status, text=text or "", reason=reason)


def _word(row: Source, key: str) -> str:
    value = as_text(row.fields.get(key))
    if value is not None and not isinstance(value, str):
        row.refuse(f"`{key}` is {shown(value)}. Write text in double quotes.")
    return value.strip() if isinstance(value, str) else ""


def _needed(row: Source, key: str) -> str:
    if is_blank(row.fields.get(key)):
        row.refuse(f"`{key}` is missing or empty. Fill it in.")
    return _word(row, key)


def _one_of(row: Source, key: str, choices: Mapping[str, Any]) -> Any:
    word = _word(row, key).lower()
    if word and word not in choices:
        row.refuse(f"`{key}` is {shown(word)}. Write one of: {', '.join(choices)}.")
    return choices.get(word)


def _seconds(row: Source, key: str) -> float | None:
    if is_blank(value := row.fields.get(key)):
        return None
    if isinstance(value, str) and _DECIMAL_COMMA.fullmatch(value.strip()):
        value = value.replace(",", ".")
    seconds = finite(as_seconds(value))
    if seconds and isinstance(value, str) and (clock := whole_minutes(value)):
        row.refuse(f"`{key}` is {clock}, which a spreadsheet makes of {clock[:-3]}. Write seconds.")
    if seconds is None or seconds < 0:
        row.refuse(f"`{key}` is {shown(value)}. Write seconds, such as 12.5.")
    return seconds


def _repeat(row: Source) -> int:
    if is_blank(value := row.fields.get("repeat")):
        return 0
    number = finite(value)
    if number is None or not number.is_integer() or not 0 <= number <= _MOST_REPEATS:
        row.refuse(f"`repeat` is {shown(value)}. Write a whole number from 0 to {_MOST_REPEATS}.")
        return 0
    return int(number)


def _shown(row: Source) -> Shown | None:
    """The record of what was shown that `anchor export` writes."""
    fields = row.fields.get("shown")
    if not isinstance(fields, dict) or "window" not in fields:
        return None
    try:
        record = Shown.model_validate(fields)
    except ValidationError:
        record = None
    if record is None or (record.boxes and not record.frame_size):
        row.refuse("`shown` is not as `anchor export` writes it. Remove it, or export again.")
    return record


# The first key of each format holds the reply, and tells the format.
_READERS: tuple[tuple[tuple[str, ...], Callable[[Source, str], Iterator[Outside]]], ...] = (
    (_INFERENCE, _inference),
    (_SCORING, _scoring),
    (_PLAIN, _plain),
)
