"""Reading the records of a data file: JSON objects, or the rows of CSV, a workbook or Parquet."""

import json
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

from anchor_av.core.errors import DataError, Problem
from anchor_av.formats.files import text
from anchor_av.formats.files.csv import delimited_rows
from anchor_av.formats.files.json_records import json_records
from anchor_av.formats.files.rows import SourceRecord, find_duplicate
from anchor_av.formats.files.shards import data_files, sheet_in
from anchor_av.formats.files.text import unusable
from anchor_av.formats.files.workbook import workbook_rows
from anchor_av.formats.values import shown

_ROWS_AT_ONCE = 2048
# A binary cell may be a whole recording.
_BINARY_ROWS_AT_ONCE = 8
_BUFFER_BYTES = 1 << 20

_HEAD_CHARACTERS = 1 << 14
_JSON = re.compile(r"(?:[\s\ufeff]+|(?:#|//|```).*)*+(?:\{|\[\s*(?:[{\]]|\Z))")
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_PARQUET, _ZIP, _OLD_OFFICE = b"PAR1", b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


def read_records(
    path: Path, problems: list[Problem], expected: Collection[str] = ()
) -> Iterator[SourceRecord]:
    """Yield every record, with its names as written. What is no record goes to `problems`.

    An empty cell of CSV or a workbook is `""`. Every cell of CSV is text.

    Args:
        path: A file, whose content decides how it is read; `BOOK.xlsx#SHEET`; a folder of Parquet
            shards; or a pattern.
        expected: Column names, which help to tell the header from a title above it.
    """
    try:
        sheet, files = sheet_in(path), data_files(path)
    except OSError as error:
        raise text.unreadable(path, error) from error
    for file in files:
        signature = _signature(file)
        if signature == _PARQUET:
            yield from _parquet_rows(file)
        elif signature == _ZIP:
            yield from workbook_rows(file, sheet, expected)
        elif signature == _OLD_OFFICE:
            message = "this is an xls workbook, or one with a password. Save it as xlsx or CSV."
            raise text.unusable(file, message)
        else:
            yield from _text_records(file, problems, expected)


def read_rows(
    path: Path, expected: Collection[str] = ()
) -> Iterator[tuple[int, dict[str, object]]]:
    """Yield each row's line and its fields under trimmed, lower-case names. No row may be bad.

    The cells of CSV are text as written, and an empty one is `""`.

    Args:
        path: The file. Its content decides how it is read, not its name.
        expected: Lower-case column names, which help to tell the header from a title above it.

    Raises:
        DataError: The file cannot be read or, after its last good row, some rows could not.
    """
    problems: list[Problem] = []
    for record in read_records(path, problems, expected):
        fields = _lower_case(record)
        problems += record.problems
        if not record.refused:
            yield record.line, fields
    if errors := [problem for problem in problems if problem.severity == "error"]:
        raise DataError(errors)


def _parquet_rows(path: Path) -> Iterator[SourceRecord]:
    """Yield the rows of a Parquet file, a batch at a time. A row's line is its number, from 1."""
    import pyarrow
    import pyarrow.parquet

    try:
        # Without these two settings a whole row group is read at once, however large it is.
        with pyarrow.parquet.ParquetFile(path, buffer_size=_BUFFER_BYTES, pre_buffer=False) as file:
            schema = file.schema_arrow
            if duplicate := find_duplicate(schema.names):
                raise unusable(path, f"the column {shown(duplicate)} appears twice. Keep one.")
            has_binary = any("binary" in str(kind) for kind in schema.types)
            size = _BINARY_ROWS_AT_ONCE if has_binary else _ROWS_AT_ONCE
            batches = file.iter_batches(size, use_threads=False)
            yield from arrow_rows(str(path), batches, schema.metadata)
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
        cause = str(error).partition("\n")[0]
        message = f"cannot be read as Parquet ({cause}). Download or write the file again."
        raise unusable(path, message) from error


def arrow_rows(
    name: str, batches: Iterable[Any], metadata: dict[bytes, bytes] | None
) -> Iterator[SourceRecord]:
    """Yield the rows of Arrow batches, with each class label under its name."""
    labels = _class_labels(metadata)
    for line, fields in enumerate((row for batch in batches for row in batch.to_pylist()), 1):
        for column, names in labels.items():
            if type(number := fields.get(column)) is int:
                fields[column] = names.get(number)
        yield SourceRecord(fields, name, line, is_row=True)


def _class_labels(metadata: dict[bytes, bytes] | None) -> dict[str, dict[int, str]]:
    """Return the names of the labels in each class column, by number.

    Hugging Face stores labels as numbers, -1 for none, and their names beside the schema.
    """
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        features = json.loads((metadata or {})[b"huggingface"])["info"]["features"]
        return {
            column: dict(enumerate(map(str, feature["names"])))
            for column, feature in features.items()
            if isinstance(feature, dict) and feature.get("_type") == "ClassLabel"
        }
    return {}


def _signature(path: Path) -> bytes:
    """Return a regular file's first bytes, which tell its kind, or else none.

    A pipe can be read only once, and any error is reported when the file is read as text.
    """
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(len(_ZIP))
    return b""


def _text_records(
    path: Path, problems: list[Problem], expected: Collection[str]
) -> Iterator[SourceRecord]:
    blocks = text.read_blocks(path, problems)
    head = ""
    while len(head) < _HEAD_CHARACTERS and (block := next(blocks, "")):
        head += block
    # By its name too, so that a broken first line is reported as broken JSON.
    if _JSON.match(head) or (path.suffix.lower() in _JSON_SUFFIXES and "{" in head):
        return json_records(path, chain([head], blocks), problems)
    return delimited_rows(path, head, blocks, problems, expected)


def _lower_case(record: SourceRecord) -> dict[str, object]:
    """Return the fields under trimmed, lower-case names. Refuse the row if two then coincide."""
    fields = {key.strip().lower(): value for key, value in record.fields.items()}
    if len(fields) < len(record.fields):
        record.refuse(f"the name {shown(find_duplicate(record.fields))} appears twice. Keep one.")
    return fields
