"""Read JointAVBench's questions, in both releases, with the subtitles beside them."""

import ast
import json
import math
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from string import ascii_uppercase
from typing import Any

from pydantic import ValidationError

from anchor_av.benchmarks.jointavbench.captions import Captions, Subtitles
from anchor_av.benchmarks.jointavbench.tasks import (
    DEPRECATED_TAG,
    JOINT_TASKS,
    SCENES_TAG,
    TASK_TAG,
    JointTask,
    find_task,
)
from anchor_av.core.errors import DataError, Problem
from anchor_av.core.items import Item, Line, TagValue
from anchor_av.core.spans import Span
from anchor_av.formats.files.folders import first_records
from anchor_av.formats.files.records import read_records
from anchor_av.formats.files.rows import SourceRecord
from anchor_av.formats.files.shards import data_files
from anchor_av.formats.keys import explain, has_any, respell, spelling_of
from anchor_av.formats.options import options_named, without_letters
from anchor_av.formats.reader import Entry, Reader, derive_id
from anchor_av.formats.values import as_seconds, as_text, finite, is_blank, shown

# The fields of one question. Each function refuses the record if its field cannot be trusted.

# From the right, since a film's id may hold anything.
_QID = re.compile(r"(?P<film>.+)_(?P<task>task\d+)_\d+")
_LABEL = re.compile(r"\(?([A-Za-z])[).]?")
_LONGEST_SERIALISED_LIST = 100_000


def is_qid(value: Any) -> bool:
    return isinstance(value, str) and bool(_QID.fullmatch(value.strip()))


def text_of(source: SourceRecord, key: str) -> str | None:
    value = as_text(source.fields.get(key))
    if isinstance(value, str):
        return value.strip() or None
    if value is not None:
        source.refuse(f"`{key}` is {shown(value)}. Write text in double quotes.")
    return None


def film_of(source: SourceRecord, qid: str | None) -> str | None:
    film, named = text_of(source, "video_name"), _in_qid(qid, "film")
    if not film and not named:
        source.refuse("`video_name` is missing. Write the film's id.")
    elif film and named and film != named:
        source.refuse(f"`video_name` is {shown(film)}, but `qid` has {shown(named)}. Fix one.")
    return film or named


def task_of(source: SourceRecord, qid: str | None) -> JointTask | None:
    named = _in_qid(qid, "task")
    written = named if is_blank(source.fields.get("task")) else source.fields["task"]
    task, other = find_task(written), find_task(named)
    if task is None:
        codes = ", ".join(each.code for each in JOINT_TASKS)
        source.refuse(f"`task` is {_found(written)}. Write one of {codes}, or its number.")
    elif other and other != task:
        source.refuse(f"`task` is {shown(written)}, but `qid` has {named}, {other.code}. Fix one.")
    return task


def segment_of(source: SourceRecord, *, needed: bool) -> Span | None:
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


def choice_of(source: SourceRecord) -> tuple[tuple[str, ...], str] | None:
    """Return the options, each once, and the right one."""
    options = _options(source)
    answer = options and _answer(source, options)
    if not options or not answer:
        return None
    distinct = tuple(dict.fromkeys(options))
    if 1 < len(distinct) < len(options):
        source.warn(f"some options have the same text, so only {len(distinct)} are offered.")
    return distinct, answer


def scenes_of(source: SourceRecord) -> int | None:
    """Return how many scenes `segment_id` spans, in a file made with the authors' pipeline."""
    numbers = [finite(number) for number in _as_list(source.fields.get("segment_id")) or ()]
    known = [number for number in numbers if number is not None]
    return round(max(known) - min(known)) + 1 if known and known == numbers else None


def _options(source: SourceRecord) -> list[str] | None:
    written = source.fields.get("options")
    options = [as_text(option) for option in _as_list(written) or ()]
    if len(options) < 2 or not all(isinstance(o, str) and o.strip() for o in options):
        source.refuse(f'`options` is {_found(written)}. Write a list of texts: ["Yes", "No"].')
        return None
    options = [option.strip() for option in options]
    # Small letters are not labels here: "(a) (c) (b)" is an order of events.
    lettered = options[0].lstrip("([").startswith("A") and without_letters(options)
    return lettered or options


def _answer(source: SourceRecord, options: list[str]) -> str | None:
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
    """Return a list, or the text that JSON or Python writes for one."""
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


_USED = (
    *("qid", "video_name", "task", "question", "options"),
    *("correct_answer", "answer_label", "clip_path"),
)
_KEYS = (*_USED, "segment_timestamp", "segment_id", "explanation", "video_url")
_TELLTALE = re.compile(rb"correct.?answer|answer.?label", re.IGNORECASE)
_BYTES_TO_DETECT = 1 << 16
# As one third-party loader lists them. The published figures include them.
_DEPRECATED = frozenset(
    {
        *("TKGeXyYiLBo_task1_0", "z9ncrJM4gd4_task1_0", "STU9x7OxUy4_task2_4"),
        *("T21p-RHFT3U_task2_1", "STU9x7OxUy4_task4_4", "TKGeXyYiLBo_task4_2"),
        *("StCB7h6PjFw_task5_1", "T21p-RHFT3U_task5_0", "Rfos56t9HB4_task9_2"),
    }
)


@dataclass(frozen=True, slots=True)
class _Question(SourceRecord):
    """A record, with the files that lie beside its own."""

    subtitles: Subtitles = field(kw_only=True)
    captions: Captions = field(kw_only=True)


def _file(path: Path) -> Path:
    # The folder as it is downloaded stands for its questions.
    inside = path / "jointavbench.json"
    return inside if inside.is_file() else path


def _owns(path: Path) -> bool:
    try:
        file = data_files(_file(path))[0]
        # A pipe can be read only once.
        if not file.is_file() or _is_other_json(file):
            return False
        return any(map(_is_question, first_records(_file(path))))
    except (OSError, DataError):
        return False


def _is_other_json(path: Path) -> bool:
    # Its records can be huge, so none is parsed without a sign that it is worth it.
    with path.open("rb") as file:
        head = file.read(_BYTES_TO_DETECT).replace(b"\0", b"")
    return "json" in path.suffix.lower() and not _TELLTALE.search(head)


def _is_question(record: dict[str, Any]) -> bool:
    # Other tables have a `qid` or a `video_name` too, but not these times or ids.
    qid = record.get(spelling_of("qid", tuple(record)))
    timed = has_any(record, ("segment_timestamp",)) and has_any(record, ("video_name",))
    answered = has_any(record, ("correct_answer", "answer_label"))
    return answered and (timed or is_qid(qid)) and not has_any(record, ("media",))


def _sources(path: Path, problems: list[Problem]) -> Iterator[SourceRecord]:
    folder = path if path.is_dir() else path.parent
    subtitles, captions = Subtitles(folder), Captions(folder)
    faults = [fault for fault in (subtitles.fault, captions.fault) if fault]
    for source in read_records(_file(path), problems):
        # Told once, and at a question, since a run tells only the warnings of what it asks.
        while faults:
            source.warn(faults.pop(0))
        record = respell(source.fields, _KEYS, source)
        place = source.file, source.line, source.problems, source.is_row
        yield _Question(record, *place, subtitles=subtitles, captions=captions)


def _stated_id(source: SourceRecord) -> str | None:
    qid = as_text(source.fields.get("qid"))
    return qid.strip() if isinstance(qid, str) else None


def _read(source: SourceRecord) -> Iterator[Entry]:
    assert isinstance(source, _Question)
    qid, clip, question = (text_of(source, key) for key in ("qid", "clip_path", "question"))
    film, task = film_of(source, qid), task_of(source, qid)
    whole_film = task is not None and task.span == "full"
    segment = segment_of(source, needed=not clip and not whole_film)
    choice = choice_of(source)
    if not question and not source.refused:
        source.refuse("`question` is missing. Add it.")
    if source.refused or not (film and task and question and choice):
        return
    # What a clip was cut from is kept, though no longer used.
    used = _USED if clip else (*_USED, "segment_timestamp")
    stretch = segment or ((0.0, math.inf) if whole_film else None)
    try:
        item = Item(
            id=qid or derive_id(film, [film, segment, question, *choice]),
            media=clip or film,
            segment=None if clip else segment,
            question=question,
            options=choice[0],
            answer=choice[1],
            clock="segment",
            subtitles=_lines(source, film, task, stretch, cut=bool(clip)),
            group=film,
            tags=_tags(source, qid, film, task, segment),
            labelled_by="source",
            extra={key: value for key, value in source.fields.items() if key not in used},
        )
    except ValidationError as error:
        for message in explain(error):
            source.refuse(message)
        return
    yield Entry(item, source.line, derived=qid is None)


def _lines(
    source: _Question, film: str, task: JointTask, stretch: Span | None, *, cut: bool
) -> tuple[Line, ...]:
    """Return what is said in the stretch, and the captions of the sounds that the task is about."""
    script = source.subtitles.of(film)
    if script.fault:
        source.warn(script.fault)
    if stretch is None:
        if script.lines:
            source.warn("without `segment_timestamp`, the clip has no subtitles. Add it.")
        return ()
    lines = [*source.captions.lines(film, stretch, task.audio), *script.lines]
    placed = _placed(lines, stretch, origin=stretch[0] if cut else 0.0)
    return tuple(sorted(placed, key=lambda line: line.start))


def _placed(lines: Iterable[Line], stretch: Span, origin: float) -> Iterator[Line]:
    for line in lines:
        if line.start < stretch[1] and line.end > stretch[0]:
            start, end = max(line.start, stretch[0]), min(line.end, stretch[1])
            yield Line(start=round(start - origin, 6), end=round(end - origin, 6), text=line.text)


def _tags(
    source: _Question, qid: str | None, film: str, task: JointTask, segment: Span | None
) -> dict[str, TagValue | list[TagValue]]:
    tags: dict[str, TagValue | list[TagValue]] = {TASK_TAG: task.code}
    if task.span == "multi":
        given = scenes_of(source)
        if scenes := given or (segment and source.captions.scene_count(film, segment)):
            tags[SCENES_TAG] = scenes
    if qid in _DEPRECATED:
        tags[DEPRECATED_TAG] = True
        source.warn(
            f"{qid} is reported to be deprecated. It is kept, as in the published figures, and "
            f"tagged `{DEPRECATED_TAG}`. Remove the record to leave it out."
        )
    return tags


# A record alone is not enough to read one, so the format is told by its file.
READER = Reader(
    protocol="jointavbench",
    recognises=lambda _: False,
    read=_read,
    stated_id=_stated_id,
    owns=_owns,
    sources=_sources,
)
