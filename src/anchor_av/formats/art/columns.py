"""Which column holds what. ART's own names for them are not known, so the likely ones are tried."""

from functools import lru_cache
from typing import Any

from anchor_av.core.art import LONGEST_CODE, split_template, task_code
from anchor_av.formats.values import plain_name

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
_VIDEO_SUFFIXES = (".mp4", ".mkv", ".mov", ".avi", ".webm", ".jpg", ".jpeg", ".png")


def find_columns(fields: dict[str, Any]) -> dict[str, str]:
    """The column of each field that has one. Embedded audio is known under any name."""
    found = dict(_named(tuple(fields)))
    embedded = [column for column, cell in fields.items() if embedded_bytes(cell)]
    if len(embedded) == 1 and plain_name(found.get("media", "")) not in ("media", "audio"):
        found["media"] = embedded[0]
    return found


def embedded_bytes(cell: Any) -> bytes | None:
    """The file in a cell: its bytes alone, or Hugging Face's pair of `bytes` and `path`."""
    content = cell.get("bytes") if isinstance(cell, dict) else cell
    return content if isinstance(content, bytes) else None


def yes_or_no(cell: Any) -> str | None:
    """Not from 0 and 1, which as class numbers can stand for either."""
    return _ANSWERS.get(str(cell).strip().removesuffix(".").lower())


def recognises(fields: dict[str, Any]) -> bool:
    """Audio, a Yes or No, and one of ART's tasks. Any two are usual in people's own tables."""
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
    """Whether this is the name or code of one of ART's tasks, and unlikely to be anything else."""
    return task_code(name) is not None and plain_name(name) != _COMMON_CODE


@lru_cache(maxsize=256)
def _named(columns: tuple[str, ...]) -> tuple[tuple[str, str], ...]:
    spelt = {plain_name(column): column for column in reversed(columns)}
    known = {field: [n for n in names.split() if n in spelt] for field, names in _NAMES.items()}
    return tuple((field, spelt[names[0]]) for field, names in known.items() if names)
