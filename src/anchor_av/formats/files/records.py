"""The records of a data file: JSON objects, or the rows of CSV, a workbook or Parquet."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path

from anchor_av.core.errors import Problem
from anchor_av.formats.files import text
from anchor_av.formats.files.delimited import delimited_rows
from anchor_av.formats.files.json_records import json_records
from anchor_av.formats.files.parquet import parquet_rows
from anchor_av.formats.files.shards import data_files, sheet_in
from anchor_av.formats.files.source import Source
from anchor_av.formats.files.workbook import workbook_rows

__all__ = ["Source", "read_records"]

_HEAD_CHARACTERS = 1 << 14
_JSON = re.compile(r"(?:[\s\ufeff]+|(?:#|//|```).*)*+(?:\{|\[\s*(?:[{\]]|\Z))")
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_PARQUET, _ZIP, _OLD_OFFICE = b"PAR1", b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


def read_records(
    path: Path, problems: list[Problem], expected: Collection[str] = ()
) -> Iterator[Source]:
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
) -> Iterator[Source]:
    blocks = text.read_blocks(path, problems)
    head = ""
    while len(head) < _HEAD_CHARACTERS and (block := next(blocks, "")):
        head += block
    # By its name too, so that a broken first line is reported as broken JSON.
    if _JSON.match(head) or (path.suffix.lower() in _JSON_SUFFIXES and "{" in head):
        return json_records(path, chain([head], blocks), problems)
    return delimited_rows(path, head, blocks, problems, expected)
