"""Read replies that were made elsewhere, and find the item that each one answers."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple, get_args
from unicodedata import normalize

from pydantic import ValidationError

from anchor_av.benchmarks.anchor.texts import (
    SCORING_SUFFIX,
    lettered,
    question_text,
    reference_text,
)
from anchor_av.core.errors import DataError, Problem, SetupError
from anchor_av.core.items import Item
from anchor_av.core.requests import Reply, Status
from anchor_av.core.results import Shown
from anchor_av.core.spans import Span
from anchor_av.formats.files.csv import unguarded
from anchor_av.formats.files.records import read_records
from anchor_av.formats.files.rows import SourceRecord
from anchor_av.formats.keys import has_any, respell
from anchor_av.formats.locate import file_name
from anchor_av.formats.options import split_question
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
    """Return every usable reply. A defective row is added to `problems`, and the rest still load.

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


def _read(source: SourceRecord, model: str) -> Iterator[Outside]:
    for keys, reader in _READERS:
        if has_any(source.fields, keys[:1]):
            fields = respell(source.fields, keys, source)
            return reader(SourceRecord(fields, source.file, source.line, source.problems), model)
    source.refuse(
        f"the row has {shown(list(source.fields))} and no reply. Give it `item` and `text`, or "
        "ANCHOR's `model_answers` or `llm_output`."
    )
    return iter(())


def _inference(row: SourceRecord, _: str) -> Iterator[Outside]:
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


def _scoring(row: SourceRecord, model: str) -> Iterator[Outside]:
    _needed(row, "correct_answer")
    pointer = ByTrace(_needed(row, "question"), str(row.fields.get("correct_answer")))
    reply = _reply(row, "`llm_output`", row.fields["llm_output"])
    extra = {key: value for key, value in row.fields.items() if key not in _SCORING}
    yield Outside(row.file, row.line, pointer, model, reply, "anchor", extra=extra)


def _plain(row: SourceRecord, model: str) -> Iterator[Outside]:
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
    row: SourceRecord, name: str, value: Any, status: Status | None = None, reason: str = ""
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


def _word(row: SourceRecord, key: str) -> str:
    value = as_text(row.fields.get(key))
    if value is not None and not isinstance(value, str):
        row.refuse(f"`{key}` is {shown(value)}. Write text in double quotes.")
    return value.strip() if isinstance(value, str) else ""


def _needed(row: SourceRecord, key: str) -> str:
    if is_blank(row.fields.get(key)):
        row.refuse(f"`{key}` is missing or empty. Fill it in.")
    return _word(row, key)


def _one_of(row: SourceRecord, key: str, choices: Mapping[str, Any]) -> Any:
    word = _word(row, key).lower()
    if word and word not in choices:
        row.refuse(f"`{key}` is {shown(word)}. Write one of: {', '.join(choices)}.")
    return choices.get(word)


def _seconds(row: SourceRecord, key: str) -> float | None:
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


def _repeat(row: SourceRecord) -> int:
    if is_blank(value := row.fields.get("repeat")):
        return 0
    number = finite(value)
    if number is None or not number.is_integer() or not 0 <= number <= _MOST_REPEATS:
        row.refuse(f"`repeat` is {shown(value)}. Write a whole number from 0 to {_MOST_REPEATS}.")
        return 0
    return int(number)


def _shown(row: SourceRecord) -> Shown | None:
    """Return the record of what was shown that `anchor export` writes."""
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
_READERS: tuple[tuple[tuple[str, ...], Callable[[SourceRecord, str], Iterator[Outside]]], ...] = (
    (_INFERENCE, _inference),
    (_SCORING, _scoring),
    (_PLAIN, _plain),
)


_SAME_SECONDS = 0.001


class Catalogue:
    """Items, by each of the ways in which files point to them."""

    def __init__(self, items: Iterable[Item], duration: Callable[[str], float | None]) -> None:
        # `duration` gives the length of a media file, if it is there.
        self._items = {item.id: item for item in items}
        self._duration = duration

    def find(self, pointer: Pointer) -> Item | str:
        """Return the one item that is meant, or why there is none."""
        if isinstance(pointer, ById):
            return self._items.get(pointer.id) or (
                f"no item has the id {shown(pointer.id)}. `anchor import` writes out the ids."
            )
        if isinstance(pointer, ByClip):
            found, what = self._with_clip(pointer), "video, question and span"
        else:
            found, what = self._with_trace(pointer), "question and reference trace"
        if not found:
            return f"no item has this row's {what}. Give --data the file that was asked."
        if len(found) > 1:
            return (
                f"{len(found)} items have this row's {what}, among them {found[0].id} and "
                f"{found[1].id}. Give the reply as a row of `item` and `text`."
            )
        return found[0]

    def _with_clip(self, clip: ByClip) -> list[Item]:
        asked = _asked(self._by_file, _plain_text(file_name(clip.path)), clip.question)
        found = [item for item in asked if _same_span(item, clip)]
        found = found or [item for item in asked if self._was_cut(item, clip)]
        if len(found) > 1:
            shared = [_shared_folders(item.media, clip.path) for item in found]
            found = [item for item, n in zip(found, shared, strict=True) if n == max(shared)]
        if len(found) > 1:
            return [i for i in found if clip.answer in (i.answer, i.extra.get("answer"))] or found
        return found

    def _with_trace(self, pointer: ByTrace) -> list[Item]:
        return _asked(self._by_trace, _plain_text(pointer.trace), pointer.question)

    def _was_cut(self, item: Item, clip: ByClip) -> bool:
        """Return whether the item's segment is this span, cut to the end of its file."""
        if not (item.segment and clip.segment and _same(item.segment[0], clip.segment[0])):
            return False
        duration = self._duration(item.media)
        return bool(duration and _same(item.segment[1], duration) and clip.segment[1] > duration)

    @cached_property
    def _by_file(self) -> dict[tuple[str, str], list[Item]]:
        return self._index(lambda item: [file_name(item.media)])

    @cached_property
    def _by_trace(self) -> dict[tuple[str, str], list[Item]]:
        # A reference that is a refusal is kept in `extra`.
        return self._index(lambda item: [reference_text(item), item.extra.get("gemini_analysis")])

    def _index(self, keys: Callable[[Item], list[object]]) -> dict[tuple[str, str], list[Item]]:
        index = defaultdict(list)
        for item in self._items.values():
            wordings = (item.question, question_text(item), lettered(item.question, item.options))
            for key in {_plain_text(key) for key in keys(item) if isinstance(key, str)}:
                for wording in set(map(_plain_text, wordings)):
                    index[key, wording].append(item)
        return dict(index)


def _asked(index: dict[tuple[str, str], list[Item]], key: str, question: str) -> list[Item]:
    if found := index.get((key, _plain_text(question))):
        return found
    choice = split_question(question)
    return (
        index.get((key, _plain_text(lettered(choice.question, choice.options))), [])
        if choice
        else []
    )


def _plain_text(text: str) -> str:
    return " ".join(normalize("NFC", text).split())


def _same(first: float, second: float) -> bool:
    return math.isclose(first, second, abs_tol=_SAME_SECONDS)


def _same_span(item: Item, clip: ByClip) -> bool:
    if item.segment is None or clip.segment is None:
        return item.segment == clip.segment
    return all(map(_same, item.segment, clip.segment))


def _shared_folders(first: str, second: str) -> int:
    """Return how many parts two paths share at their ends. Windows paths take either separator."""
    pairs = zip(*(reversed(PureWindowsPath(path).parts) for path in (first, second)), strict=False)
    same = [one == other for one, other in pairs]
    return [*same, False].index(False)
