"""Times in cells: seconds with either decimal mark, clock text, and spreadsheets' time cells."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import time, timedelta
from decimal import Decimal
from typing import Any
from unicodedata import normalize

from anchor_av.core.times import scan_times
from anchor_av.formats.files.workbook_cells import TimeCell
from anchor_av.formats.table.cells import (
    CellError,
    TableError,
    flag,
    is_empty,
    structure_of,
    text_of,
)
from anchor_av.formats.values import as_seconds, shown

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
_HOURS_A_DAY = 24


@dataclass(frozen=True)
class Times:
    """How the times of one table are written."""

    # A unit or a clock that the user or the column's name states.
    how: str
    # The decimal marks that the table uses beyond doubt.
    marks: frozenset[str]

    def stating(self, how: str) -> "Times":
        return Times(how or self.how, self.marks)

    def moment(self, cell: Any) -> float | None:
        if isinstance(cell, str):
            if _PLAIN.fullmatch(cell):
                return self._scaled(float(cell))
            return None if _is_absent(cell) else self._written(normalize("NFKC", cell).strip())
        if is_empty(cell):
            return None
        if isinstance(cell, timedelta):
            return cell.total_seconds()
        if isinstance(cell, time):
            return self._written(cell.isoformat())
        if type(cell) in (int, float, Decimal) and abs(cell) < 1e300:
            return self._scaled(float(cell))
        return self._written(text_of(cell))

    def spans(self, cell: Any) -> list[list[float]]:
        """Each stretch that a cell names. A single moment has equal ends."""
        if is_empty(cell) or (isinstance(cell, str) and _is_absent(cell)):
            return []
        value = structure_of(cell)
        if isinstance(value, dict) and value.keys() == {"start", "end"}:
            return [self._span([value["start"], value["end"]], cell)]
        if isinstance(value, list):
            if len(value) == 2 and not any(map(_is_stretch, value)):
                return [self._span(value, cell)]
            return [span for member in value for span in self.spans(member)]
        if not isinstance(value, str):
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
        return round(number * _SCALES[self.how], 9) if self.how in _SCALES else number

    def _written(self, written: str) -> float:
        if number := _NUMBER.fullmatch(_SPACE_IN_NUMBER.sub("", written)):
            value = self._number(number[1])
            return value if number[2] else self._scaled(value)
        if (whole := _WHOLE_MINUTES.fullmatch(written)) and self.how != "hh:mm:ss":
            if self.how == "mm:ss":
                return int(whole[1]) * 60.0 + int(whole[2])
            if int(whole[1]) >= _HOURS_A_DAY:
                raise CellError(
                    f"is {written}, which is what a spreadsheet makes of {written[:-3]}. "
                    f"Write 0:{written[:-3]}, or the time in seconds."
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


def survey(cells: Iterable[Any], how: str, field: str, column: str) -> Times:
    """How a pair of columns, or one, writes its times."""
    texts = [cell for cell in cells if isinstance(cell, str)]
    clocks = [cell for cell in texts if isinstance(cell, TimeCell) and cell != "0:00:00"]
    if not how and clocks and all(map(_WHOLE_MINUTES.fullmatch, clocks)):
        raise TableError(
            f"the times in {shown(column)} are all whole minutes, such as {clocks[0]}, which is "
            f"also what a spreadsheet makes of {clocks[0][:-3]}. Give "
            f"{flag(f'{field}:mm:ss', column)} if that was typed, or "
            f"{flag(f'{field}:hh:mm:ss', column)} if they are right as shown."
        )
    written = "\n".join(texts)
    # Without any comma, a point is a decimal one.
    return Times(how, frozenset(_DECIMAL_MARK.findall(written) if "," in written else "."))


def holds_times(cells: Iterable[Any]) -> bool:
    """Whether any cell reads as times. A column called "evidence" may well hold prose."""
    times = Times("hh:mm:ss", frozenset(","))
    for cell in cells:
        try:
            if times.spans(cell):
                return True
        except CellError:
            if not isinstance(cell, str) or not re.search(r"[^\W\d]{4}", cell):
                return True
    return False


def _is_absent(cell: str) -> bool:
    return is_empty(cell) or cell.strip().lower() in _ABSENT


def _is_stretch(value: Any) -> bool:
    return isinstance(value, list | dict) or (isinstance(value, str) and bool(_RANGE.search(value)))
