"""The records of a data file: JSON objects, or the rows of CSV, a workbook or Parquet."""

import json
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path

from anchor_av.core.errors import DataError, Problem
from anchor_av.formats.files import text
from anchor_av.formats.files.csv import delimited_rows
from anchor_av.formats.files.json_records import json_records
from anchor_av.formats.files.rows import SourceRecord, repeated
from anchor_av.formats.files.shards import data_files, sheet_in
from anchor_av.formats.files.text import unusable
from anchor_av.formats.files.workbook import workbook_rows
from anchor_av.formats.values import shown

# MERGED Parquet files, a few rows at a time.

_ROWS_AT_ONCE = 2048
# A binary cell may be a whole recording.
_BINARY_ROWS_AT_ONCE = 8
_BUFFER_BYTES = 1 << 20


def parquet_rows(path: Path) -> Iterator[SourceRecord]:
    """Every row with its own types. Its number, from 1, stands for its line."""
    import pyarrow
    import pyarrow.parquet

    name, line = str(path), 0
    try:
        # Without these two settings a whole row group is read at once, however large it is.
        with pyarrow.parquet.ParquetFile(path, buffer_size=_BUFFER_BYTES, pre_buffer=False) as file:
            schema = file.schema_arrow
            if twice := repeated(schema.names):
                raise unusable(path, f"the column {shown(twice)} appears twice. Keep one.")
            has_binary = any("binary" in str(kind) for kind in schema.types)
            size = _BINARY_ROWS_AT_ONCE if has_binary else _ROWS_AT_ONCE
            labels = _class_labels(schema.metadata)
            for batch in file.iter_batches(size, use_threads=False):
                for fields in batch.to_pylist():
                    line += 1
                    for column, names in labels.items():
                        if type(number := fields.get(column)) is int:
                            fields[column] = names.get(number)
                    yield SourceRecord(fields, name, line, is_row=True)
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
        cause = str(error).partition("\n")[0]
        message = f"cannot be read as Parquet ({cause}). Download or write the file again."
        raise unusable(path, message) from error


def _class_labels(metadata: dict[bytes, bytes] | None) -> dict[str, dict[int, str]]:
    """Hugging Face stores labels as numbers, -1 for none, and their names beside the schema."""
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        features = json.loads((metadata or {})[b"huggingface"])["info"]["features"]
        return {
            column: dict(enumerate(map(str, feature["names"])))
            for column, feature in features.items()
            if isinstance(feature, dict) and feature.get("_type") == "ClassLabel"
        }
    return {}


_HEAD_CHARACTERS = 1 << 14
_JSON = re.compile(r"(?:[\s\ufeff]+|(?:#|//|```).*)*+(?:\{|\[\s*(?:[{\]]|\Z))")
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_PARQUET, _ZIP, _OLD_OFFICE = b"PAR1", b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


def read_records(
    path: Path, problems: list[Problem], expected: Collection[str] = ()
) -> Iterator[SourceRecord]:
    """Every record, with its names as written. What is not a record at all goes to `problems`.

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
            yield from parquet_rows(file)
        elif signature == _ZIP:
            yield from workbook_rows(file, sheet, expected)
        elif signature == _OLD_OFFICE:
            message = "this is an xls workbook, or one with a password. Save it as xlsx or CSV."
            raise text.unusable(file, message)
        else:
            yield from _text_records(file, problems, expected)


def _signature(path: Path) -> bytes:
    """The first bytes. A pipe can be read only once, and reading it as text reports any error."""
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


# MERGED Rows under lower-case names, for files in which any bad row is an error.


def read_rows(
    path: Path, expected: Collection[str] = ()
) -> Iterator[tuple[int, dict[str, object]]]:
    """The line on which each row starts, and its fields under trimmed, lower-case names.

    The cells of CSV are text as written, and an empty one is `""`.

    Args:
        path: The file. Its content decides how it is read, not its name.
        expected: Lower-case column names, which help to tell the header from a title above it.

    Raises:
        DataError: The file cannot be read or, after its last good row, some rows could not.
    """
    problems: list[Problem] = []
    for source in read_records(path, problems, expected):
        fields = _lower_case(source)
        problems += source.problems
        if not source.refused:
            yield source.line, fields
    if errors := [problem for problem in problems if problem.severity == "error"]:
        raise DataError(errors)


def _lower_case(source: SourceRecord) -> dict[str, object]:
    """The fields under trimmed, lower-case names. Two that then coincide refuse the row."""
    fields = {key.strip().lower(): value for key, value in source.fields.items()}
    if len(fields) < len(source.fields):
        source.refuse(f"the name {shown(repeated(source.fields))} appears twice. Keep one.")
    return fields
