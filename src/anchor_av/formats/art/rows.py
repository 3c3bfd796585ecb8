"""One row of ART as an item. Its question is spoken, so its text is for judges and people only."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from anchor_av.core.art import LONGEST_CODE, TASKS, UNWRITTEN, split_template, task_code
from anchor_av.core.items import Item, TagValue
from anchor_av.formats.art.audio import keep_audio
from anchor_av.formats.art.columns import embedded_bytes, find_columns, yes_or_no
from anchor_av.formats.art.files import task_in_path
from anchor_av.formats.files.records import Source
from anchor_av.formats.files.text import unusable
from anchor_av.formats.reader import Entry, derive_id
from anchor_av.formats.values import finite, is_blank, listing, shown

_REQUIRED = {"media": "the audio", "answer": "the answer"}


def read_row(source: Source) -> Iterator[Entry]:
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


def _has_required(source: Source, columns: dict[str, str]) -> bool:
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
    """A spreadsheet's 3.0 is the 3 that was typed."""
    if (number := finite(cell)) is not None and number.is_integer():
        return str(int(number))
    return cell.strip() if isinstance(cell, str) else ""


def _tags(source: Source, cells: dict[str, Any], stored: str) -> dict[str, TagValue]:
    """The task as its code, and the template under a name that no other task shares."""
    stated, template = _text(cells.get("task")), _text(cells.get("template"))
    task = task_code(stated) or stated or _task_anywhere(source)
    if parts := split_template(template):
        if task in TASKS and task != parts[0]:
            source.refuse(f"the template {shown(template)} is not of the task {task}. Fix one.")
        task, template = parts[0], str(parts[1])
    task = task or task_in_path(stored) or task_in_path(source.file) or ""
    named = {"task": task, "template": f"{task}_{template}" if task and template else template}
    return {tag: value for tag, value in named.items() if value}


def _task_anywhere(source: Source) -> str:
    names = (cell.strip() for cell in source.fields.values() if isinstance(cell, str))
    return next(filter(None, (task_code(n) for n in names if len(n) > LONGEST_CODE)), "")


def _is_json(cell: Any) -> bool:
    try:
        json.dumps(cell, allow_nan=False)
    except (TypeError, ValueError):
        return False
    return True
