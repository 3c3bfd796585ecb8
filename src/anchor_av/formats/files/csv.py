"""Reading CSV with any common separator, and writing CSV that is safe in a spreadsheet.

A cell that a spreadsheet would run as a formula is written behind an apostrophe.
"""

import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

from anchor_av.core.errors import Problem
from anchor_av.formats.files import text
from anchor_av.formats.files.rows import (
    ROWS_TO_DETECT,
    Row,
    SourceRecord,
    count_filled,
    find_header,
    known_names,
    named_rows,
)

_DELIMITERS = ",;\t|"
_STATED_DELIMITER = re.compile(r'\ufeff?"?sep=([^\n"])"?\n', re.IGNORECASE)
# Markdown's code fence, and the rule under the header of its tables.
_MARKUP = re.compile(r"```\w*\s*|(?::?---++:?\s*+)++")

# Apostrophes that were already there count too, so that the escaping can be undone.
_FORMULA = re.compile(r"'*(?:\s*[=+\-@]|[\t\r])")
_NUMBER = re.compile(r"-\d+(?:\.\d+)?")


def csv_lines(rows: Iterable[Iterable[object]], *, quote_text: bool = False) -> Iterator[str]:
    """Yield each row as CSV. None is an empty cell, and numbers keep their full precision."""
    buffer = io.StringIO()
    writer = csv.writer(buffer, quoting=csv.QUOTE_NONNUMERIC if quote_text else csv.QUOTE_MINIMAL)
    for row in rows:
        writer.writerow(_escape_formula(cell) if isinstance(cell, str) else cell for cell in row)
        yield buffer.getvalue()
        buffer.seek(0)
        buffer.truncate()


def delimited_rows(
    path: Path, head: str, rest: Iterator[str], problems: list[Problem], expected: Collection[str]
) -> Iterator[SourceRecord]:
    """Yield the rows of the text that starts with `head`. Cells are text, and may be `""`."""
    csv.field_size_limit(text.MAX_RECORD_CHARACTERS)
    delimiters = _DELIMITERS
    if stated := _STATED_DELIMITER.match(head):
        delimiters, head = stated[1], head[stated.end() - 1 :]
    _, delimiter, header = max(_rate_delimiter(head, mark, expected) for mark in delimiters)
    rows = _warn_of_short_rows(_cells(chain([head], rest), delimiter), header, path, problems)
    try:
        for record in named_rows(str(path), header, rows):
            written = "".join(record.fields.values())
            if not written.isascii() and text.UNDECODED.search(written):
                record.refuse(text.NOT_TEXT)
            yield record
    except _QuoteError as error:
        message = (
            "a quoted cell is not closed, or text follows its closing quote. Put the whole cell "
            "in double quotes, and write each one inside it twice."
        )
        raise text.unusable(path, message, error.args[0]) from None


def unguarded(text: str) -> str:
    """Remove the apostrophe that `csv_lines` puts before a formula."""
    return text[1:] if text.startswith("'") and _escape_formula(text[1:]) == text else text


class _QuoteError(Exception):
    """A stray quote. Nothing after it can be trusted, since cells may hold line breaks."""


def _cells(blocks: Iterable[str], delimiter: str) -> Iterator[Row]:
    """Yield each row that is not blank."""
    lines = (
        line.removeprefix("\ufeff")
        for block in blocks
        for line in io.StringIO(block.rstrip("\x1a"))
    )
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter != " ", strict=True)
    line = 1
    try:
        for cells in reader:
            if (written := "".join(cells).strip()) and not _MARKUP.fullmatch(written):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error:
        raise _QuoteError(line) from None


def _rate_delimiter(
    head: str, delimiter: str, expected: Collection[str]
) -> tuple[tuple[int, ...], str, Row]:
    """Return how well a delimiter fits, the delimiter, and the header that it gives.

    `csv.Sniffer` is no help: it is misled by titles, and by prose in the cells.
    """
    rows: list[Row] = []
    with suppress(_QuoteError):
        for row in islice(_cells([head], delimiter), ROWS_TO_DETECT):
            rows.append(row)
    if not rows:
        return (), delimiter, (0, [])
    at = find_header(rows, expected)
    names = rows[at][1]
    alike = sum(len(cells) == len(names) for _, cells in rows[at:])
    known, width = len(known_names(names, expected)), count_filled(names)
    return (known, width > 1, alike, width, delimiter == ","), delimiter, rows[at]


def _warn_of_short_rows(
    rows: Iterable[Row], header: Row, path: Path, problems: list[Problem]
) -> Iterator[Row]:
    """Yield the rows, and then warn once of those with fewer cells than the header.

    Some programs leave out empty cells at the end, but a lost separator looks the same.
    """
    width = max((place + 1 for place, name in enumerate(header[1]) if name.strip()), default=0)
    short = []
    for row in rows:
        if row[0] > header[0] and len(row[1]) < width:
            short.append(row[0])
        yield row
    if short:
        message = (
            f"this row has fewer cells than the header (rows like it: {len(short)}), so its last "
            "columns were taken as empty. Check that no separator is missing."
        )
        problems.append(Problem(str(path), short[0], message, "warning"))


def _escape_formula(text: str) -> str:
    """Return the text, behind an apostrophe if a spreadsheet would take it for a formula."""
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text
