"""A workbook's cell as its author sees it, which is not always what is stored."""

import re
from datetime import datetime, time, timedelta
from typing import Any

_NOT_FORMAT = re.compile(r'"[^"]*"|\[\$[^\]]*\]|\\.')
_CURRENCY = re.compile(r"[€£¥₹]|(?<!\[)\$")
_ZEROS = re.compile("00+")
# Excel keeps this many digits. Any further ones are the noise of binary fractions.
_DIGITS = 15
_DAY_ZERO, _FIRST_WEEK = datetime(1899, 12, 31), datetime(1900, 1, 8)


class TimeCell(str):
    """The text of a time cell that shows seconds. `in_full` has its hours too, shown or not."""

    in_full: str


def as_seen(value: Any, number_format: str) -> Any:
    """Text, a number or a date. Whatever a spreadsheet only stores as a number is text again."""
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, time):
        since = timedelta(0, value.second, value.microsecond, 0, value.minute, value.hour)
        return _clock(since, number_format)
    if isinstance(value, datetime) and value < _FIRST_WEEK and not _shows_date(number_format):
        # A typed 25:30 is over a day, and comes back as a date unless its format is [h]:mm.
        return _clock(value - _DAY_ZERO, number_format)
    if isinstance(value, timedelta):
        return _clock(value, number_format)
    if isinstance(value, int | float):
        return _number(value, number_format)
    return value


def _shows_date(number_format: str) -> bool:
    return bool(re.search("[dy]", _NOT_FORMAT.sub("", number_format), re.IGNORECASE))


def _clock(since: timedelta, number_format: str) -> str:
    """Excel stores a typed 1:30 as an hour and a half, but goes on showing it as 1:30."""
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


def _number(value: float, number_format: str) -> float | str:
    if "%" in _NOT_FORMAT.sub("", number_format):
        return f"{value * 100:.{_DIGITS}g}%"
    written = f"{value:.{_DIGITS}g}"
    if currency := _CURRENCY.search(number_format):
        before = currency.start() < number_format.find("0")
        return f"{currency[0]}{written}" if before else f"{written} {currency[0]}"
    if not written.isdigit():
        return int(written) if written.lstrip("-").isdigit() else float(written)
    return written.zfill(len(number_format)) if _ZEROS.fullmatch(number_format) else int(written)
