"""The tables that a file or a folder of ART stands for, and their rows."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from itertools import islice
from pathlib import Path

from anchor_av.core.art import TASKS, task_code
from anchor_av.core.errors import DataError, Problem
from anchor_av.formats.art.columns import could_be_art, is_telling, names_a_task
from anchor_av.formats.files.records import Source, read_records
from anchor_av.formats.files.shards import ask_which, data_files, tables_among
from anchor_av.formats.files.text import unusable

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
    """Other files are told by their rows alone; these can be told by where they lie, too."""
    with suppress(DataError, OSError):
        files = [file for file in _tables_in(path) if _is_table(file) and file.is_file()]
        if not files:
            return False
        if _PUBLISHED in files[0].parts:
            return True
        rows = [source.fields for source in islice(_rows(files[0], []), _ROWS_TO_DETECT)]
        names = {name for file in files for name in _names_of(str(file))}
        placed = _OWN_NAME in names or any(map(is_telling, names))
        fitting = [row for row in rows if could_be_art(row)]
        return 2 * len(fitting) > len(rows) and (placed or any(map(names_a_task, fitting)))
    return False


def sources(path: Path, problems: list[Problem]) -> Iterator[Source]:
    files = _chosen(path, _tables_in(path), problems) if path.is_dir() else _tables_in(path)
    for file in files:
        yield from _rows(file, problems)


def task_in_path(path: str) -> str | None:
    """The task that a file, or one of the two folders above it, is named for."""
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
    """One table, or one a task. The published folder has both, and so has every item twice."""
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


def _rows(file: Path, problems: list[Problem]) -> Iterator[Source]:
    classes = _class_names(file) if file.suffix.lower() == ".parquet" else {}
    for source in read_records(file, problems, _EXPECTED):
        named = {
            column: names[number]
            for column, names in classes.items()
            if type(number := source.fields.get(column)) is int and 0 <= number < len(names)
        }
        yield replace(source, fields=source.fields | named) if named else source


def _class_names(file: Path) -> dict[str, list[str]]:
    """Hugging Face stores a column of labels as numbers, and their names in the file's schema."""
    import pyarrow
    import pyarrow.parquet

    # A file that cannot be read is reported when its rows are.
    with suppress(
        pyarrow.ArrowException, OSError, ValueError, LookupError, TypeError, AttributeError
    ):
        described = json.loads(pyarrow.parquet.read_schema(file).metadata[b"huggingface"])
        return {
            column: [str(name) for name in feature["names"]]
            for column, feature in described["info"]["features"].items()
            if isinstance(feature, dict) and feature.get("_type") == "ClassLabel"
        }
    return {}
