"""Converting values as people write them. What is not understood is returned unchanged."""

import json
import math
import re
from collections.abc import Iterable
from typing import Any

_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")
_CLOCK = re.compile(r"(?:(\d{1,4}):(?=[0-5]?\d:))?(\d{1,4}):([0-5]\d(?:[.,]\d+)?)")
_UNIT = re.compile(r"\s*(?:s|secs?|seconds?)$", re.IGNORECASE)
_NOT_SPELLING = re.compile(r"[\s_\-\ufeff]+")
_SHOWN_CHARACTERS = 60
_NAMES_LISTED = 40


def shown(value: Any) -> str:
    """Format a value for a message: short, quoted, and safe to print."""
    if isinstance(value, dict):
        return "an object"
    if isinstance(value, list) and any(isinstance(member, dict | list) for member in value):
        return "a nested list"
    written = json.dumps(value, ensure_ascii=False, default=str).encode("utf-8", "replace").decode()
    return written if len(written) <= _SHOWN_CHARACTERS else f"{written[:_SHOWN_CHARACTERS]}..."


def listing(names: Iterable[str]) -> str:
    """Format column names for a message."""
    quoted = [shown(name) for name in names]
    return ", ".join(quoted[:_NAMES_LISTED]) + (", ..." if quoted[_NAMES_LISTED:] else "")


def plain_name(name: str) -> str:
    """Return a name in lower case, without spaces, hyphens and underscores."""
    return _NOT_SPELLING.sub("", name).casefold()


def is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def as_text(value: Any) -> Any:
    """Convert a number or a boolean to its JSON text."""
    if isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)):
        return json.dumps(value)
    return value


def as_number(value: Any) -> Any:
    if isinstance(value, str) and _NUMBER.fullmatch(value.strip()):
        return float(value)
    return value


def as_seconds(value: Any) -> Any:
    """Convert `"12.5"`, `"12.5 s"`, `"MM:SS"` or `"HH:MM:SS.f"` to seconds."""
    if not isinstance(value, str):
        return value
    if clock := _CLOCK.fullmatch(value.strip()):
        hours, minutes, seconds = clock.groups("0")
        # Rounded so that "1:01.1" is the very float that 61.1 is.
        return round(int(hours) * 3600 + int(minutes) * 60 + float(seconds.replace(",", ".")), 9)
    number = as_number(_UNIT.sub("", value.strip()[:100]))
    return number if isinstance(number, float) else value


def finite(value: Any) -> float | None:
    """Return the value as a float if it is a finite number or the text of one, else None."""
    number = value if type(value) is float else as_number(value)
    if type(number) in (int, float) and abs(number) < 1e300:
        return float(number)
    return None
