"""Reading each row's segment and evidence spans from a table.

A time may be seconds with either decimal mark, clock text, or a spreadsheet's time cell.
"""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import time, timedelta
from decimal import Decimal
from typing import Any
from unicodedata import normalize

from anchor_av.formats.files.workbook import TimeCell
from anchor_av.formats.table.cells import (
    CellError,
    TableError,
    flag,
    is_empty,
    structure_of,
    text_of,
)
from anchor_av.formats.table.layout import InputTable, TableRow, cells_of
from anchor_av.formats.values import as_seconds, shown
from anchor_av.parsing.times import scan_times

_SCALES = {"milliseconds": 0.001, "minutes": 60}
_ABSENT = frozenset({"-", "–", "na", "n/a", "nan", "none", "null"})
_PLAIN = re.compile(r"[0-9]{1,9}(?:\.[0-9][0-9]?)?")
_SPACE_IN_NUMBER = re.compile(r"(?<=^\d)[ '](?=\d{3}\b)|(?<=^\d\d)[ '](?=\d{3}\b)")
_BARE = re.compile(r"[\d.,]+")
_NUMBER = re.compile(r"([\d.,]*\d)(\s*(?:s|secs?|seconds?))?", re.IGNORECASE)
# Either mark could be the decimal one, or stand between thousands.
_THREE_DIGITS = re.compile(r"[1-9]\d{0,2}([.,])\d{3}")
_GROUPED = re.compile(r"[1-9]\d{0,2}([.,])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")
_DECIMAL_MARK = re.compile(r"(?<![\d.,:])(?![1-9]\d{0,2}[.,]\d{3}(?!\d))\d+([.,])\d+(?![.,]?\d)")
_WHOLE_MINUTES = re.compile(r"(\d+):(\d\d):00")
_RANGE = re.compile(r"(?<=\w)\s?(?:-{1,2}>|[-–—~]|to\b|\.\.)\s?(?=\d)")
_BETWEEN_SPANS = re.compile(r"[;|\n]|,\s")
_EXPORTED_MINUTES = re.compile(r"(\d\d+):00")
_LONG_DECIMAL = re.compile(r"^\d+[.,]\d{7,}$", re.MULTILINE)
_TIME_OF_DAY = re.compile(r"\d+:[\d:]+ ?[AP]M", re.IGNORECASE)
_ZERO = re.compile("[0:]+")
_STATED_UNITS = ("seconds", *_SCALES)
_HOURS_A_DAY = 24
_SECONDS_A_DAY = 86_400
# A typed 99:59 is stored as a little over four days.
_MAX_DAYS = 5
# 00:00 to 05:00 in a CSV file is more likely what it says than a typed 0:05.
_PLAUSIBLE_MINUTES = 5


_CUES = {"visual": "visual", "video": "visual", "audio": "audio", "sound": "audio"}


@dataclass(frozen=True)
class _TimeFormat:
    """How the times of one table are written."""

    # A unit or a clock that the user or the column's name states.
    how: str
    # The decimal marks that the table uses beyond doubt.
    marks: frozenset[str]
    # Whole minutes later than this are refused, as they are far past the table's other times.
    horizon: float = math.inf
    # Every number with many decimals is a time as a spreadsheet stores it.
    lost_format: bool = False

    def with_unit(self, how: str) -> "_TimeFormat":
        return replace(self, how=how or self.how)

    def moment(self, cell: Any) -> float | None:
        if isinstance(cell, TimeCell):
            return self._parse(cell.in_full)
        if isinstance(cell, str):
            if _PLAIN.fullmatch(cell):
                return self._scaled(float(cell))
            return None if _is_absent(cell) else self._parse(normalize("NFKC", cell).strip())
        if is_empty(cell):
            return None
        if isinstance(cell, timedelta):
            return cell.total_seconds()
        if isinstance(cell, time):
            return self._parse(cell.isoformat())
        if type(cell) in (int, float, Decimal) and abs(cell) < 1e300:
            return self._scaled(float(cell))
        return self._parse(text_of(cell))

    def spans(self, cell: Any) -> list[list[float]]:
        """Return each span that a cell names. A single moment has equal ends."""
        if is_empty(cell) or (isinstance(cell, str) and _is_absent(cell)):
            return []
        value = structure_of(cell)
        if isinstance(value, dict) and value.keys() == {"start", "end"}:
            return [self._span([value["start"], value["end"]], cell)]
        if isinstance(value, list):
            if len(value) == 2 and not any(map(_is_range, value)):
                return [self._span(value, cell)]
            return [span for member in value for span in self.spans(member)]
        if not isinstance(value, str) or isinstance(value, TimeCell):
            return [self._span([value], cell)]
        written = value.strip(" []()")
        parts = list(filter(str.strip, _BETWEEN_SPANS.split(written)))
        if value.lstrip().startswith(("[", "(")) and not _RANGE.search(written):
            return [self._span(re.split(r"[,;]\s*|\s+", written), cell)]
        if len(parts) == 2 and not _RANGE.search(written):
            raise CellError(
                f"is {shown(cell)}, which is one stretch or two moments. Write 8-14, or 8-8; 14-14."
            )
        return [self._span(_RANGE.split(re.sub(r"\s+", " ", part)), cell) for part in parts]

    def _span(self, ends: list[Any], cell: Any) -> list[float]:
        seconds = [found for end in ends if (found := self.moment(end)) is not None]
        if not 1 <= len(seconds) == len(ends) <= 2:
            raise CellError(f"is {shown(cell)}. Write a start and an end, such as 0:08-0:14.")
        # In "1-2 min" and "1-2:30" the first number is not seconds.
        first, last = str(ends[0]).strip(), str(ends[-1]).strip()
        if seconds[0] and _BARE.fullmatch(first) and not _NUMBER.fullmatch(last):
            raise CellError(f"is {shown(cell)}. Write both of its ends in the same way.")
        return [seconds[0], seconds[-1]]

    def _scaled(self, number: float) -> float:
        if self.lost_format and (0 < number < 1 or _is_day_fraction(number)):
            clock = timedelta(seconds=round(number * _SECONDS_A_DAY))
            raise CellError(
                f"is {number:.9g}, which is how a spreadsheet stores the time {clock}: the cell "
                "has lost its time format. Write the time in seconds."
            )
        return round(number * _SCALES[self.how], 9) if self.how in _SCALES else number

    def _parse(self, written: str) -> float:
        if number := _NUMBER.fullmatch(_SPACE_IN_NUMBER.sub("", written)):
            value = self._number(number[1])
            return value if number[2] else self._scaled(value)
        if (whole := _WHOLE_MINUTES.fullmatch(written)) and self.how != "hh:mm:ss":
            if self.how == "mm:ss":
                return int(whole[1]) * 60.0 + int(whole[2])
            hours, minutes = int(whole[1]), int(whole[2])
            if hours >= _HOURS_A_DAY or hours * 3600 + minutes * 60 > self.horizon:
                raise CellError(
                    f"is {written}, which is what a spreadsheet makes of {hours}:{minutes:02d}. "
                    f"Write 0:{hours:02d}:{minutes:02d} if that was typed, or the time in seconds."
                )
        if _TIME_OF_DAY.fullmatch(written):
            raise CellError(
                f"is {written}, a time of day, which a spreadsheet makes of entries such as 0:20. "
                "Give the workbook itself, or write the time in seconds."
            )
        if isinstance(seconds := as_seconds(written), float):
            return seconds
        found = next(scan_times(written[:100]), None)
        if found and found.span and not found.is_range and found[:2] == (0, len(written)):
            return found.span[0]
        raise CellError(
            f"is {shown(written)}. Write seconds, such as 12.5, or a time such as 1:30."
        )

    def _number(self, written: str) -> float:
        if either_way := _THREE_DIGITS.fullmatch(written):
            mark = either_way[1]
            if self.marks != {mark} and (mark == "," or "," in self.marks):
                raise CellError(
                    f"is {written}, which is about {written.partition(mark)[0]} or exactly "
                    f"{written.replace(mark, '')}. Write it without a thousands separator, or "
                    "with a fourth decimal."
                )
        elif grouped := _GROUPED.fullmatch(written):
            written = written.replace(grouped[1], "")
        try:
            return float(written.replace(",", "."))
        except ValueError:
            raise CellError(f"is {shown(written)}. Write seconds, such as 12.5.") from None


_ANY_FORMAT = _TimeFormat("hh:mm:ss", frozenset(","))


def whole_minutes(cell: str) -> str | None:
    """Return the cell as H:MM:00, or None if it is not of that form."""
    in_full = cell.in_full if isinstance(cell, TimeCell) else cell.strip()
    return in_full if _WHOLE_MINUTES.fullmatch(in_full) else None


def holds_stretches(cells: Iterable[Any]) -> bool:
    """Return whether any cell has a start and a later end. A lone number could be anything."""
    for cell in cells:
        with suppress(CellError):
            if any(start < end for start, end in _ANY_FORMAT.spans(cell)):
                return True
    return False


def plainly_times(cells: Sequence[Any]) -> bool:
    """Return whether most cells are ranges, or moments with a clock's colon or a unit."""
    plain = sum(
        holds_stretches([cell])
        or (bool(re.search(r"\d(?::\d\d|\s?s)", str(cell))) and any(_ends(_ANY_FORMAT, [cell])))
        for cell in cells
    )
    return 2 * plain > len(cells)


def holds_times(cells: Iterable[Any]) -> bool:
    """Return whether any cell reads as times. A column called "evidence" may hold prose."""
    for cell in cells:
        try:
            if _ANY_FORMAT.spans(cell):
                return True
        except CellError:
            if not isinstance(cell, str) or not re.search(r"[^\W\d]{4}", cell):
                return True
    return False


def fill_segments(table: InputTable) -> None:
    """Set the segment of each row that gives one."""
    for row, spans in _spans(table, "segment", "start", "end"):
        row.fields["segment"] = spans[0]
        if len(spans) > 1:
            cause = "has several spans. Give the one part that is shown."
            table.refuse(row, table.layout.columns["segment"], cause)


def fill_evidence(table: InputTable) -> None:
    """Add a reference step to each row that gives evidence spans."""
    column = table.layout.columns.get("cue", "")
    for row, spans in _spans(table, "evidence", "evidence_start", "evidence_end"):
        stated = row.source.fields.get(column) if column else None
        cue = "visual" if is_empty(stated) else _CUES.get(str(stated).strip().lower())
        steps = row.fields.setdefault("reference", [])
        if cue is None:
            table.refuse(row, column, f'is {shown(stated)}. Write "visual" or "audio".')
        elif isinstance(steps, list):
            steps.append({"cue": cue, "spans": spans})


def _detect_format(cells: Sequence[Any], how: str, field: str, column: str) -> _TimeFormat:
    """Work out how a column, or a pair of them, writes its times.

    Raises:
        TableError: A spreadsheet may have changed all of them.
    """
    written = "\n".join(cell for cell in cells if isinstance(cell, str))
    # Without any comma, a point is a decimal one.
    times = _TimeFormat(how, frozenset(_DECIMAL_MARK.findall(written) if "," in written else "."))
    if how not in _STATED_UNITS:
        _refuse_day_fractions(times.with_unit("seconds"), cells, field, column)
        numbers = [cell for cell in cells if type(cell) is float and round(cell, 6) != cell]
        numbers += (float(found.replace(",", ".")) for found in _LONG_DECIMAL.findall(written))
        times = replace(times, lost_format=bool(numbers) and all(map(_is_day_fraction, numbers)))
    if how or ":00" not in written:
        return times
    clocks = [
        c for c in cells if isinstance(c, str) and ":" in c and not _ZERO.fullmatch(c.strip())
    ]
    whole = {cell: found for cell in clocks if (found := whole_minutes(cell))}
    if not whole:
        _refuse_exported_minutes(clocks, field, column)
        return times
    others = (cell for cell in cells if not (isinstance(cell, str) and cell in whole))
    latest = max(_ends(times, others), default=0)
    if whole.keys() >= set(clocks) and (not latest or isinstance(clocks[0], TimeCell)):
        first = whole[clocks[0]]
        raise TableError(
            f"the times in {shown(column)} are all whole minutes, such as {first}, which is "
            f"also what a spreadsheet makes of {first[:-3]}. Give "
            f"{flag(f'{field}:mm:ss', column)} if that was typed, or "
            f"{flag(f'{field}:hh:mm:ss', column)} if they are right as hours, minutes and seconds."
        )
    return replace(times, horizon=2 * latest + 60)


def _refuse_exported_minutes(clocks: list[str], field: str, column: str) -> None:
    found = [_EXPORTED_MINUTES.fullmatch(cell.strip()) for cell in clocks]
    minutes = [int(match[1]) for match in found if match]
    if len(minutes) == len(clocks) and max(minutes, default=0) > _PLAUSIBLE_MINUTES:
        raise TableError(
            f"the times in {shown(column)} are all whole minutes, such as {max(minutes):02d}:00, "
            f"which is also how a cell formatted mm:ss exports a typed 0:{max(minutes):02d}. Then "
            "give the workbook itself, or write the times in seconds. If they are right as "
            f"minutes and seconds, give {flag(f'{field}:mm:ss', column)}."
        )


def _refuse_day_fractions(
    times: _TimeFormat, cells: Sequence[Any], field: str, column: str
) -> None:
    """Refuse a column whose times are all below 1.

    Once an export has rounded them, that is the only sign that they are fractions of a day.
    """
    greatest = 0.0
    for cell in cells:
        seconds = max(_ends(times, [cell]), default=0)
        if seconds >= 1 or (seconds and re.search("[:s]", str(cell))):
            return
        greatest = max(greatest, seconds)
    if greatest:
        raise TableError(
            f"the times in {shown(column)} are all below 1, such as {greatest:.4g}. A spreadsheet "
            "stores a time as a share of a day, and shows that once the cell has lost its time "
            "format. Format the cells as times again, or write seconds. If they are seconds "
            f"already, give {flag(f'{field}:seconds', column)}."
        )


def _is_day_fraction(number: float) -> bool:
    """Return whether a long decimal is whole seconds as a fraction of a day, and no frame time."""
    if not 0 < number < _MAX_DAYS or round(number, 6) == number:
        return False
    seconds, frames = number * _SECONDS_A_DAY, number * 120
    return abs(seconds - round(seconds)) < 1e-4 < abs(frames - round(frames))


def _ends(times: _TimeFormat, cells: Iterable[Any]) -> Iterator[float]:
    """Yield the end of each span in the cells that can be read."""
    for cell in cells:
        with suppress(CellError):
            yield from [end for _, end in times.spans(cell)]


def _is_absent(cell: str) -> bool:
    return is_empty(cell) or cell.strip().lower() in _ABSENT


def _is_range(value: Any) -> bool:
    return isinstance(value, list | dict) or (isinstance(value, str) and bool(_RANGE.search(value)))


def _spans(
    table: InputTable, whole: str, start: str, end: str
) -> Iterator[tuple[TableRow, list[list[float]]]]:
    """Yield the rows that have spans, in one column or in two."""
    columns, how = table.layout.columns, table.layout.how
    if not (present := [name for name in (whole, start, end) if name in columns]):
        return
    cells = [cell for name in present for cell in cells_of(table.rows, columns[name])]
    stated = next(filter(None, (how[name] for name in present)), "")
    time_format = _detect_format(cells, stated, present[0], table.layout.source_of(present[0]))
    if whole in columns:
        yield from (pair for pair in table.each(columns[whole], time_format.spans) if pair[1])
        return
    starts, ends = (
        dict(table.each(columns[name], time_format.with_unit(how[name]).moment))
        for name in (start, end)
    )
    for row in table.rows:
        if row not in starts or row not in ends:
            continue
        span = [starts[row], ends[row]]
        if None not in span:
            yield row, [span]
        elif span != [None, None]:
            empty = columns[start if span[0] is None else end]
            table.refuse(row, empty, "is empty. Give both a start and an end, or neither.")
