"""Rows of named fields, from JSON Lines, a JSON array, or a table as spreadsheets save it."""

import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from statistics import median_low

from anchor_av.core.errors import DataError, Problem
from anchor_av.formats import text
from anchor_av.formats.records import Source, read_records
from anchor_av.formats.values import shown

_DELIMITERS = ",;\t|"
_ROWS_TO_DETECT = 50
_JSON = re.compile(r"(?:[\s\ufeff]+|(?:#|//|```).*)*+(?:\{|\[\s*(?:[{\]]|\Z))")
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")


def read_rows(
    path: Path, expected: Collection[str] = ()
) -> Iterator[tuple[int, dict[str, object]]]:
    """The line on which each row starts, and its fields under trimmed, lower-case names.

    A table's cells are text as written, and an empty one is `""`.

    Args:
        path: The file. Its content decides how it is read, not its name.
        expected: Lower-case column names, which help to tell the header from a title above it.

    Raises:
        DataError: The file cannot be read or, after its last good row, some rows could not.
    """
    problems: list[Problem] = []
    for source in scan_rows(path, problems, expected):
        fields = lower_case(source)
        problems += source.problems
        if not source.refused:
            yield source.line, fields
    if errors := [problem for problem in problems if problem.severity == "error"]:
        raise DataError(errors)


def scan_rows(
    path: Path, problems: list[Problem], expected: Collection[str] = ()
) -> Iterator[Source]:
    """Every row with its names as written, for a reader that sets bad rows aside and goes on."""
    if path.suffix.lower() in _WORKBOOKS:
        raise text.unusable(path, "this is a workbook. Save its sheet as CSV.")
    noticed: list[Problem] = []
    blocks = text.read_blocks(path, noticed)
    head = next(blocks, "")
    if _JSON.match(head):
        yield from read_records(path, problems)
    else:
        yield from _table(path, head, blocks, expected)
        problems += noticed


def lower_case(source: Source) -> dict[str, object]:
    """The fields under trimmed, lower-case names. Two that then coincide refuse the row."""
    fields = {key.strip().lower(): value for key, value in source.fields.items()}
    if len(fields) < len(source.fields):
        source.refuse(f"the name {shown(_repeated(source.fields))} appears twice. Keep one.")
    return fields


def _table(
    path: Path, head: str, rest: Iterator[str], expected: Collection[str]
) -> Iterator[Source]:
    csv.field_size_limit(text.MAX_RECORD_CHARACTERS)
    _, delimiter, first = max(_layout(head, mark, expected) for mark in _DELIMITERS)
    names: list[str] = []
    try:
        for line, cells in _cells(chain([head], rest), delimiter):
            if line == first:
                names = [cell.strip() for cell in cells]
                if twice := _repeated(filter(None, names)):
                    message = f"the column {shown(twice)} appears twice. Keep one."
                    raise text.unusable(path, message, line)
            # Joined files repeat their header.
            elif names and [cell.strip() for cell in cells] != names:
                yield _row(names, cells, str(path), line)
    except _QuoteError as error:
        message = (
            "a quoted cell is not closed, or text follows its closing quote. Put the whole cell "
            "in double quotes, and write each one inside it twice."
        )
        raise text.unusable(path, message, error.args[0]) from None


class _QuoteError(Exception):
    """Nothing after a stray quote can be trusted, since cells may hold line breaks."""


def _cells(blocks: Iterable[str], delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not blank, with the line on which it starts."""
    lines = (
        line.removeprefix("\ufeff")
        for block in blocks
        for line in io.StringIO(block.rstrip("\x1a"))
    )
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error:
        raise _QuoteError(line) from None


def _layout(
    head: str, delimiter: str, expected: Collection[str]
) -> tuple[tuple[int, ...], str, int]:
    """How well a delimiter fits, and the line of the header if it is the one.

    `csv.Sniffer` is no help: it is misled by titles, and by prose in the cells.
    """
    rows: list[tuple[int, list[str]]] = []
    with suppress(_QuoteError):
        for row in islice(_cells([head], delimiter), _ROWS_TO_DETECT):
            rows.append(row)
    filled = [sum(bool(cell.strip()) for cell in cells) for _, cells in rows]
    known = [sum(cell.strip().lower() in expected for cell in cells) for _, cells in rows]
    if not rows:
        return (), delimiter, 1
    if any(known):
        at = known.index(max(known))
    else:
        # A title is narrower than the rows below it.
        wide = (n for n, count in enumerate(filled) if count >= max(2, median_low(filled[n:])))
        at = next(wide, 0)
    line, header = rows[at]
    alike = sum(len(cells) == len(header) for _, cells in rows[at:])
    return (known[at], filled[at] > 1, alike, filled[at], delimiter == ","), delimiter, line


def _row(names: list[str], cells: list[str], file: str, line: int) -> Source:
    padded = chain(cells, [""] * len(names))
    source = Source({n: cell for n, cell in zip(names, padded, strict=False) if n}, file, line)
    last = max(place for place, name in enumerate(names) if name)
    if any(map(str.strip, cells[last + 1 :])):
        source.refuse(
            "the row has more cells than the header has names. "
            "Put a cell that holds the separator in double quotes."
        )
    if any(not cell.isascii() and text.UNDECODED.search(cell) for cell in cells):
        source.refuse("the text is damaged or in an unknown encoding. Save it as UTF-8.")
    return source


def _repeated(names: Iterable[str]) -> str | None:
    plain = [name.strip().lower() for name in names]
    return next((name for name in plain if plain.count(name) > 1), None)
