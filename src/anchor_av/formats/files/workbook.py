"""Reading one sheet of an Excel workbook, with each cell as its author sees it, not as stored."""

import re
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing
from datetime import datetime, time, timedelta
from itertools import islice, repeat
from pathlib import Path
from typing import Any

from anchor_av.core.errors import AnchorError
from anchor_av.formats.files.rows import (
    ROWS_TO_DETECT,
    Row,
    SourceRecord,
    count_filled,
    find_header,
    known_names,
    named_rows,
)
from anchor_av.formats.files.text import unusable
from anchor_av.formats.values import shown

_NOT_FORMAT = re.compile(r'"[^"]*"|\[\$[^\]]*\]|\\.')
_CURRENCY = re.compile(r"[€£¥₹]|(?<!\[)\$")
_ZEROS = re.compile("00+")
# Excel keeps this many digits. Any further ones are the noise of binary fractions.
_DIGITS = 15
_DAY_ZERO, _FIRST_WEEK = datetime(1899, 12, 31), datetime(1900, 1, 8)

MAX_UNPACKED_BYTES = 500_000_000
# Excel's own limit. The gap before a row that claims a higher number would be walked row by row.
_MAX_ROWS = 1_048_576
# Empty cells before a filled one count, since they take time and memory too.
_MAX_CELLS = 20_000_000
_MERGED = re.compile(rb'mergeCell ref="([A-Z]{1,3})(\d+):[A-Z]{1,3}(\d+)"')
_FORMULA = re.compile(rb"[<:]f[ >]")
_NEVER_CALCULATED = re.compile(rb'fullCalcOnLoad="(?:1|true)"')
_SHEET = re.compile(r"xl/worksheets/[^/]+\.xml")
_ROOT = re.compile(rb"<((?:\w+:)?)worksheet\b")
_PLACE = re.compile(rb'<[^>]* r="([A-Z]{1,3})(\d+)"')
# Control characters are stored in this way, and openpyxl leaves them so.
_ESCAPED = re.compile("_x(00[01][0-9A-Fa-f])_")
_CONTENTS = "xl/workbook.xml"


class TimeCell(str):
    """The text of a time cell that shows seconds. `in_full` has its hours too, shown or not."""

    in_full: str


def workbook_rows(path: Path, sheet: str | None, expected: Collection[str]) -> list[SourceRecord]:
    """Return the rows of the named sheet, or of the only one that looks like the table."""
    try:
        with ExitStack() as stack, warnings.catch_warnings():
            # About styles and extensions, which do not bear on the values.
            warnings.simplefilter("ignore")
            book = _Workbook(path, stack)
            return book.sources(book.choose(sheet, expected), expected)
    except AnchorError:
        raise
    except Exception as error:  # openpyxl lets any error of a damaged file through.
        message = f"cannot be read as a workbook ({error}). Open it and save it again as xlsx."
        raise unusable(path, message) from error


def _displayed_value(value: Any, number_format: str) -> Any:
    """Return a cell as text, a number or a date. Times, percentages and money become text."""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, time):
        since = timedelta(0, value.second, value.microsecond, 0, value.minute, value.hour)
        return _format_time(since, number_format)
    if isinstance(value, datetime) and value < _FIRST_WEEK and not _shows_date(number_format):
        # A typed 25:30 is over a day, and comes back as a date unless its format is [h]:mm.
        return _format_time(value - _DAY_ZERO, number_format)
    if isinstance(value, timedelta):
        return _format_time(value, number_format)
    if isinstance(value, int | float):
        return _format_number(value, number_format)
    return value


def _shows_date(number_format: str) -> bool:
    return bool(re.search("[dy]", _NOT_FORMAT.sub("", number_format), re.IGNORECASE))


def _format_time(since: timedelta, number_format: str) -> str:
    """Format a time as Excel shows it: a typed 1:30 is stored as 1.5 hours, but reads 1:30."""
    minutes, milliseconds = divmod(round(abs(since.total_seconds()) * 1000), 60_000)
    hours, sign = minutes // 60, "-" if since < timedelta(0) else ""
    seconds = f"{milliseconds / 1000:06.3f}".rstrip("0").rstrip(".")
    parts = _NOT_FORMAT.sub("", number_format).lower()
    if "h" in parts and "s" not in parts and not milliseconds:
        return f"{sign}{hours}:{minutes % 60:02d}"
    in_full = f"{sign}{hours}:{minutes % 60:02d}:{seconds}"
    cell = TimeCell(in_full if "h" in parts else f"{sign}{minutes}:{seconds}")
    cell.in_full = in_full
    return cell


def _format_number(value: float, number_format: str) -> float | str:
    if "%" in _NOT_FORMAT.sub("", number_format):
        return f"{value * 100:.{_DIGITS}g}%"
    written = f"{value:.{_DIGITS}g}"
    if currency := _CURRENCY.search(number_format):
        before = currency.start() < number_format.find("0")
        return f"{currency[0]}{written}" if before else f"{written} {currency[0]}"
    if not written.isdigit():
        return int(written) if written.lstrip("-").isdigit() else float(written)
    return written.zfill(len(number_format)) if _ZEROS.fullmatch(number_format) else int(written)


class _Workbook:
    def __init__(self, path: Path, stack: ExitStack) -> None:
        self._path, self._stack = path, stack
        self._archive = stack.enter_context(zipfile.ZipFile(path))
        if _CONTENTS not in self._archive.namelist():
            raise unusable(
                path,
                "this is an archive, or a workbook that is not xlsx. Unpack it and name the data "
                "file, or save it as xlsx or CSV.",
            )
        # `zipfile` never unpacks more than the size that a member states.
        if sum(member.file_size for member in self._archive.infolist()) > MAX_UNPACKED_BYTES:
            raise unusable(
                path,
                f"the workbook unpacks to more than the limit of {MAX_UNPACKED_BYTES:,} bytes. "
                "Save the sheet as CSV.",
            )
        self._refuse_if_too_large()
        self._values = self._open(formulas=False)
        # The line of a row, to the first of its cells that has no usable value.
        self._faults: dict[int, str] = {}

    def _refuse_if_too_large(self) -> None:
        """Check the size in the markup, since openpyxl would take minutes to reach a limit."""
        cells = 0
        for name in self._archive.namelist():
            if _SHEET.fullmatch(name):
                for line, width in _row_widths(self._archive.read(name)):
                    cells += width
                    self._check_size(line, cells)

    def _check_size(self, rows: int, cells: int) -> None:
        if rows > _MAX_ROWS or cells > _MAX_CELLS:
            raise unusable(
                self._path,
                f"the workbook has more than {_MAX_ROWS:,} rows or {_MAX_CELLS:,} cells. Delete "
                "those around the table, or save it as CSV.",
            )

    def _open(self, *, formulas: bool) -> Any:
        from openpyxl import load_workbook

        file = self._stack.enter_context(self._path.open("rb"))
        book = load_workbook(file, read_only=True, data_only=not formulas, keep_links=False)
        for sheet in book.worksheets:
            # Some programs state a wrong size, and the rows past it would be lost.
            sheet.reset_dimensions()
        return self._stack.enter_context(closing(book))

    def choose(self, wanted: str | None, expected: Collection[str]) -> str:
        sheets = self._values.worksheets
        if wanted is not None:
            names = [sheet.title for sheet in sheets]
            if found := [name for name in names if name.casefold() == wanted.casefold()]:
                return str(found[0])
            raise unusable(self._path, f"there is no sheet {shown(wanted)}. It has {shown(names)}.")
        tops = {
            sheet.title: top
            for sheet in sheets
            if sheet.sheet_state == "visible"
            and (top := [r for r in islice(sheet.values, 4 * ROWS_TO_DETECT) if any(r)])
        }
        names = [
            name
            for name, top in tops.items()
            if any(len(known_names(cells, expected)) > 1 for cells in top)
        ] or list(tops)
        if len(names) > 1:
            raise unusable(
                self._path,
                f"several sheets could be the table: {', '.join(map(shown, names))}. "
                f'Name one, as in "{self._path.name}#{names[0]}".',
            )
        return str(names[0] if names else sheets[0].title)

    def sources(self, name: str, expected: Collection[str]) -> list[SourceRecord]:
        rows = list(self._rows(name))
        if not rows:
            return []
        header = rows[find_header(rows[:ROWS_TO_DETECT], expected)]
        sources = list(named_rows(str(self._path), header, rows))
        for source in sources:
            if fault := self._faults.get(source.line):
                source.refuse(fault)
        return sources

    def _rows(self, name: str) -> Iterator[Row]:
        sheet = self._values[name]
        # Streamed sheets tell neither their merged cells nor which values come from formulas.
        markup = self._archive.read(sheet._worksheet_path)
        merges = _Merges(markup)
        written = self._open(formulas=True)[name].rows if _FORMULA.search(markup) else repeat(())
        del markup
        stale = bool(_NEVER_CALCULATED.search(self._archive.read(_CONTENTS)))
        count = 0
        for line, (row, sources) in enumerate(zip(sheet.rows, written, strict=False), 1):
            count += max(len(row), merges.width)
            self._check_size(line, count)
            if fault := _fault(row, sources, stale):
                self._faults[line] = fault
            cells = [_value(cell) for cell in row]
            merges.start(line, cells)
            if count_filled(cells) or fault:
                yield line, merges.fill(line, cells)


def _row_widths(markup: bytes) -> Iterator[tuple[int, int]]:
    """Yield the number of each row of a sheet, and its width up to the last stored cell."""
    from openpyxl.utils import column_index_from_string

    root = _ROOT.search(markup, 0, 4096)
    prefix = root[1] if root else b""
    cell, closing, start, line = b"<%bc" % prefix, b"</%brow>" % prefix, 0, 0
    while (end := markup.find(closing, start)) >= 0:
        line += 1
        if last := _PLACE.match(markup, max(markup.rfind(cell + b" ", start, end), start)):
            yield max(line, int(last[2])), column_index_from_string(last[1].decode())
        else:
            yield line, markup.count(cell, start, end)
        start = end + 1


def _value(cell: Any) -> Any:
    value = cell.value
    if isinstance(value, str):
        text = _ESCAPED.sub(lambda code: chr(int(code[1], 16)), value)
        return text.replace("\r\n", "\n").replace("\r", "\n")
    return "" if value is None else _displayed_value(value, cell.number_format or "")


def _fault(row: Any, written: Any, stale: bool) -> str | None:
    """Return the message for a row's first cell that has no usable value, or None."""
    for cell in row:
        if cell.data_type == "e":
            return f"cell {cell.coordinate} shows the error {cell.value}. Correct it."
    for cell, source in zip(row, written, strict=False):
        # A program that writes a formula cannot work it out, and stores nothing or a zero.
        unknown = (cell.value is None and cell.data_type != "str") or (stale and cell.value == 0)
        if source.data_type == "f" and unknown:
            return (
                f"cell {source.coordinate} holds a formula whose value was never saved. Open the "
                "workbook in a spreadsheet program, recalculate it and save it."
            )
    return None


class _Merges:
    """The cells that are merged down. Each covers all its rows, but only the first stores it."""

    def __init__(self, markup: bytes) -> None:
        from openpyxl.utils import column_index_from_string

        self._starting: dict[int, list[tuple[int, int]]] = defaultdict(list)
        for column, first, last in _MERGED.findall(markup):
            place = column_index_from_string(column.decode()) - 1
            self._starting[int(first)].append((place, int(last)))
        self.width = 1 + max((n for row in self._starting.values() for n, _ in row), default=-1)
        self._open: dict[int, tuple[int, Any]] = {}

    def start(self, line: int, cells: list[Any]) -> None:
        for place, last in self._starting.get(line, ()):
            self._open[place] = last, cells[place] if place < len(cells) else ""

    def fill(self, line: int, cells: list[Any]) -> list[Any]:
        for place, (last, value) in self._open.items():
            if line <= last:
                cells += [""] * (place + 1 - len(cells))
                cells[place] = value
        return cells
