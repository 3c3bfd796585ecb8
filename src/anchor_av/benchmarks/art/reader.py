"""Read ART's files: Parquet with embedded audio, or audio files with a table of metadata."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

from anchor_av.core.errors import DataError, Problem
from anchor_av.core.items import Item, TagValue
from anchor_av.formats.embedded import embedded_bytes, keep_audio
from anchor_av.formats.files.records import read_records
from anchor_av.formats.files.rows import SourceRecord
from anchor_av.formats.files.shards import ask_which, data_files, tables_among
from anchor_av.formats.files.text import unusable
from anchor_av.formats.reader import Entry, Reader, derive_id
from anchor_av.formats.values import finite, is_blank, listing, plain_name, shown

from .tasks import LONGEST_CODE, TASKS, UNWRITTEN, split_template, task_code

# Which column holds what. ART's own names for them are not known, so the likely ones are tried.

# The first name is the one to give --map, and so outranks the others.
_NAMES = {
    "media": (
        "media audio filename audiofilename audiopath audiofile audiofilepath filepath file path "
        "wav recording"
    ),
    "answer": (
        "answer expectedanswer correctanswer groundtruth gold target label expected solution "
        "reference"
    ),
    "question": "question questiontext text transcript transcription",
    "task": "task taskname taskcode tasktype taskid category subset config",
    "template": "template templateid templatename",
}
_ANSWERS = {"yes": "Yes", "no": "No", "true": "Yes", "false": "No"}
# Items that were written for this toolkit say for themselves how they are to be asked.
_NOT_ART = ("options", "choices", "tags", "questioninmedia")
# Elsewhere it stands for speech recognition.
_COMMON_CODE = "sr"
_SOUND_SUFFIXES = (".wav", ".flac", ".mp3", ".ogg", ".opus", ".m4a", ".aac")
_VIDEO_SUFFIXES = (".mp4", ".mkv", ".mov", ".avi", ".webm", ".jpg", ".jpeg", ".png")


def find_columns(fields: dict[str, Any]) -> dict[str, str]:
    """Return the column of each field that has one. Embedded audio is known under any name."""
    found = dict(_named(tuple(fields)))
    embedded = [column for column, cell in fields.items() if embedded_bytes(cell)]
    if len(embedded) == 1 and plain_name(found.get("media", "")) not in ("media", "audio"):
        found["media"] = embedded[0]
    return found


def yes_or_no(cell: Any) -> str | None:
    # Not from 0 and 1, which as class numbers can stand for either.
    return _ANSWERS.get(str(cell).strip().removesuffix(".").lower())


def recognises(fields: dict[str, Any]) -> bool:
    """Return audio, a Yes or No, and one of ART's tasks.

    Any two are usual in people's own tables.
    """
    return could_be_art(fields) and names_a_task(fields)


def could_be_art(fields: dict[str, Any]) -> bool:
    columns = find_columns(fields)
    if "media" not in columns or any(plain_name(column) in _NOT_ART for column in fields):
        return False
    media = fields[columns["media"]]
    if isinstance(media, str) and media.strip().lower().endswith(_VIDEO_SUFFIXES):
        return False
    answers = [fields[columns["answer"]]] if "answer" in columns else fields.values()
    # Bare class numbers are refused when they are read. As a table, the question would be sent.
    if "answer" in columns and embedded_bytes(media) and fields[columns["answer"]] in (0, 1):
        return True
    return any(yes_or_no(cell) for cell in answers if isinstance(cell, str | bool))


def names_a_task(fields: dict[str, Any]) -> bool:
    columns = find_columns(fields)
    if split_template(str(fields.get(columns.get("template", ""), ""))):
        return True
    # A code could be anything in a column of unknown purpose. A task's whole name could not.
    return any(
        is_telling(cell) and (column == columns.get("task") or len(cell.strip()) > LONGEST_CODE)
        for column, cell in fields.items()
        if isinstance(cell, str)
    )


def is_telling(name: str) -> bool:
    """Return whether this is the name or code of one of ART's tasks, and unlikely to be anything
    else.
    """
    return task_code(name) is not None and plain_name(name) != _COMMON_CODE


@lru_cache(maxsize=256)
def _named(columns: tuple[str, ...]) -> tuple[tuple[str, str], ...]:
    spelt = {plain_name(column): column for column in reversed(columns)}
    known = {field: [n for n in names.split() if n in spelt] for field, names in _NAMES.items()}
    return tuple((field, spelt[names[0]]) for field, names in known.items() if names)


_METADATA = ("metadata.csv", "metadata.jsonl")
# Where Hugging Face's cache keeps the published data set.
_PUBLISHED = "datasets--amu-cai--ART"
# In capitals only: a folder of paintings is `art`.
_OWN_NAME = "ART"
_SPLIT_AND_SHARD = re.compile(r"^(?:test|train)[-_.]|[-_.](?:test|train)\b.*|[-_.]\d{4,}.*")
_EXPECTED = ("file_name", "audio", "answer", "label", "task", "template")
_ROWS_TO_DETECT = 8
# Deep enough for TASK/SPLIT/FILE, and no deeper: a folder of another format can be very large.
_LEVELS = ("*", "*/*", "*/*/*")


def owns(path: Path) -> bool:
    # Other files are told by their rows alone; these can be told by where they lie, too.
    with suppress(DataError, OSError):
        files = [file for file in _tables_in(path) if _is_table(file) and file.is_file()]
        if not files:
            return False
        if _PUBLISHED in files[0].parts:
            return True
        rows = [
            source.fields
            for source in islice(read_records(files[0], [], _EXPECTED), _ROWS_TO_DETECT)
        ]
        names = {name for file in files for name in _names_of(str(file))}
        placed = _OWN_NAME in names or any(map(is_telling, names))
        fitting = [row for row in rows if could_be_art(row)]
        return 2 * len(fitting) > len(rows) and (placed or any(map(names_a_task, fitting)))
    return False


def sources(path: Path, problems: list[Problem]) -> Iterator[SourceRecord]:
    files = _chosen(path, _tables_in(path), problems) if path.is_dir() else _tables_in(path)
    for file in files:
        yield from read_records(file, problems, _EXPECTED)


def task_in_path(path: str) -> str | None:
    """Return the task that a file, or one of the two folders above it, is named for."""
    return next(filter(None, map(task_code, _names_of(path))), None)


@lru_cache(maxsize=256)
def _names_of(path: str) -> tuple[str, ...]:
    file = Path(path.replace("\\", "/"))
    return _SPLIT_AND_SHARD.sub("", file.stem), file.parent.name, file.parent.parent.name


def _is_table(file: Path) -> bool:
    name = file.name.lower()
    return name in _METADATA or (name.endswith(".parquet") and not name.startswith((".", "_")))


def _tables_in(path: Path) -> list[Path]:
    if not path.is_dir():
        return [file.absolute() for file in data_files(path)]
    found = (file for level in _LEVELS for file in path.glob(level) if _is_table(file))
    return sorted(file.absolute() for file in found)


def _chosen(folder: Path, files: list[Path], problems: list[Problem]) -> list[Path]:
    """Return one table, or one a task.

    The published folder has both, and so has every item twice.
    """
    tables = tables_among(files)
    if not tables:
        message = "there is no Parquet file, metadata.csv or metadata.jsonl here. Check the path."
        raise unusable(folder, message)
    by_task = defaultdict(list)
    for name, shards in tables.items():
        by_task[task_in_path(str(shards[0]))].append(name)
    others = by_task.pop(None, [])
    if len(tables) == 1:
        return files
    if (others and len(by_task) < len(TASKS)) or any(names[1:] for names in by_task.values()):
        raise unusable(folder, ask_which(list(tables)))
    if others:
        message = f"each of the nine tasks has its own files, so {', '.join(others)} was left out."
        problems.append(Problem(str(folder), None, message, "warning"))
    return [Path(file) for code in TASKS for name in by_task[code] for file in tables[name]]


# One row of ART as an item. Its question is spoken, so its text is for judges and people only.

_REQUIRED = {"media": "the audio", "answer": "the answer"}


def read_row(source: SourceRecord) -> Iterator[Entry]:
    columns = find_columns(source.fields)
    if not _has_required(source, columns):
        return
    cells = {field: source.fields[column] for field, column in columns.items()}
    answer, content = yes_or_no(cells["answer"]), embedded_bytes(cells["media"])
    stored = _stored_path(cells["media"])
    if answer is None:
        source.refuse(
            f"{shown(columns['answer'])} is {shown(cells['answer'])}. Write Yes or No, or name "
            "another column with --map answer=COLUMN."
        )
    if not content and not stored:
        source.refuse(f"{shown(columns['media'])} holds no audio. Give a file's bytes or its path.")
    tags = _tags(source, cells, stored)
    if source.refused:
        return
    media = keep_audio(content) if content else Path(source.file).absolute().parent / stored
    item = Item(
        # A digest alone, since the data's own names may spell out the question or the answer.
        id=derive_id("art", media.name if content else [stored.replace("\\", "/"), tags]),
        media=str(media),
        question=_text(cells.get("question")) or UNWRITTEN,
        answer=answer,
        question_in_media=True,
        group=str(tags["template"]) if "template" in tags else None,
        tags=dict(tags),
        labelled_by="source",
        extra={
            column: cell
            for column, cell in source.fields.items()
            if column not in columns.values() and not is_blank(cell) and _is_json(cell)
        },
    )
    yield Entry(item, source.line, derived=True)


def _has_required(source: SourceRecord, columns: dict[str, str]) -> bool:
    for field, what in _REQUIRED.items():
        if field not in columns:
            message = (
                f"no column is known to hold {what}. The columns are {listing(source.fields)}. "
                f"Name it with --map {field}=COLUMN."
            )
            if source.is_row:
                raise unusable(Path(source.file), message)
            source.refuse(message)
    return _REQUIRED.keys() <= columns.keys()


def _stored_path(cell: Any) -> str:
    path = cell.get("path") if isinstance(cell, dict) else cell
    return path.strip() if isinstance(path, str) else ""


def _text(cell: Any) -> str:
    # A spreadsheet's 3.0 is the 3 that was typed.
    if (number := finite(cell)) is not None and number.is_integer():
        return str(int(number))
    return cell.strip() if isinstance(cell, str) else ""


def _tags(source: SourceRecord, cells: dict[str, Any], stored: str) -> dict[str, TagValue]:
    """Return the task as its code, and the template under a name that no other task shares."""
    stated, template = _text(cells.get("task")), _text(cells.get("template"))
    task = task_code(stated) or stated or _task_anywhere(source)
    if parts := split_template(template):
        if task in TASKS and task != parts[0]:
            source.refuse(f"the template {shown(template)} is not of the task {task}. Fix one.")
        task, template = parts[0], str(parts[1])
    task = task or task_in_path(stored) or task_in_path(source.file) or ""
    named = {"task": task, "template": f"{task}_{template}" if task and template else template}
    return {tag: value for tag, value in named.items() if value}


def _task_anywhere(source: SourceRecord) -> str:
    names = (cell.strip() for cell in source.fields.values() if isinstance(cell, str))
    return next(filter(None, (task_code(n) for n in names if len(n) > LONGEST_CODE)), "")


def _is_json(cell: Any) -> bool:
    try:
        json.dumps(cell, allow_nan=False)
    except (TypeError, ValueError):
        return False
    return True


def resembles(items: Sequence[Item]) -> str | None:
    """Warn about a table that may be ART's without its task names."""
    if items and all(
        Path(item.media).suffix.lower() in _SOUND_SUFFIXES
        and yes_or_no(item.answer)
        and "question_in_media" not in item.model_fields_set
        for item in items
    ):
        return (
            "these are recordings with Yes or No answers, and their questions will be sent as "
            "text. If the questions are spoken, as ART's are, give --format art. If not, add a "
            "column `question_in_media` of false."
        )
    return None


READER = Reader("", recognises, read_row, owns=owns, sources=sources, resembles=resembles)
