"""Reading one cell as text or as JSON, whichever kind of file it came from."""

import ast
import json
import math
import re
import warnings
from collections.abc import Iterable
from datetime import date, datetime, time
from decimal import Decimal
from shlex import quote
from typing import Any
from unicodedata import normalize

from anchor_av.formats.files.json_records import MAX_DEPTH
from anchor_av.formats.values import shown

# Python's own parser takes some hundred bytes of memory for each character.
_MAX_LITERAL_CHARACTERS = 1_000_000
_ROUNDED_NUMBER = re.compile(r"\d(?:[.,]\d+)?(?:E\+\d\d|e\+(?:1[5-9]|[2-9]\d))")
_SPREADSHEET_ERROR = re.compile(r"#(?:NAME\?|REF!|VALUE!|DIV/0!|NUM!|N/A)")
_SPREADSHEET_DATE = re.compile(r"\d\d?-(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)")


class CellError(Exception):
    """A row cannot be read. The message follows the column's name, and ends with the fix."""


class TableError(Exception):
    """No row can be read until the user says more. The message gives the cause and the fix."""


class Embedded(str):
    """The path of a file that was taken out of a cell."""

    __slots__ = ()


def flag(field: str, column: str) -> str:
    """Return the option that maps a column, ready to paste."""
    return f"--map {quote(f'{field}={column}')}"


def either(choices: Iterable[str]) -> str:
    return " or ".join(choices)


def is_empty(cell: Any) -> bool:
    """Return whether a cell is empty. pandas writes NaN for that."""
    if isinstance(cell, str):
        return not cell or cell.isspace()
    return cell is None or cell == [] or (isinstance(cell, float) and math.isnan(cell))


def text_of(cell: Any) -> str:
    """Return the cell as text, which is `""` if it is empty."""
    if isinstance(cell, str):
        if cell[:1] == "#" and _SPREADSHEET_ERROR.fullmatch(cell):
            raise CellError(f"shows the spreadsheet error {cell}. Type the text again.")
        if cell[-4:-3] == "-" and _SPREADSHEET_DATE.fullmatch(cell):
            raise CellError(
                f"is {cell}, which a spreadsheet makes of entries such as 3/4 or 1-2. Type it "
                "again in a column formatted as text; write a real date with a space."
            )
        return normalize("NFC", cell).strip()
    if is_empty(cell):
        return ""
    if isinstance(cell, bool):
        return json.dumps(cell)
    if isinstance(cell, int | float | Decimal):
        return str(cell).removesuffix(".0")
    if isinstance(cell, date):
        raise CellError(
            f"is the date {cell:%Y-%m-%d}. A spreadsheet makes one of entries such as 3/4 or 1-2: "
            "format the column as text, and type it again."
        )
    found = "binary data" if isinstance(cell, bytes) else shown(cell)
    raise CellError(f"is {found}. Write one piece of text.")


def name_of(cell: Any) -> str:
    """Return the text of an id or a path, in which every digit counts."""
    if isinstance(cell, Embedded):
        return cell
    name = text_of(cell)
    if "+" in name and _ROUNDED_NUMBER.fullmatch(name):
        raise CellError(
            f"is {name}, a long number that a spreadsheet has rounded. Format the column as text, "
            "and enter it again."
        )
    # Not `name`: a file system may tell the two ways of writing an accent apart.
    return cell.strip() if isinstance(cell, str) else name


def structure_of(cell: Any) -> Any:
    """Return the list or object that a cell holds as JSON or a Python literal, or the cell."""
    if not isinstance(cell, str) or not (written := cell.strip()).startswith(("[", "{", "(")):
        return cell
    try:
        try:
            return as_json(json.loads(written))
        except ValueError:
            return as_json(literal(written))
    except (ValueError, RecursionError):
        return cell


def literal(written: str) -> Any:
    """Parse a Python literal. Nothing is run.

    Raises:
        ValueError: It is not one.
    """
    if len(written) > _MAX_LITERAL_CHARACTERS:
        raise ValueError("too long")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # About a backslash that escapes nothing.
            return ast.literal_eval(written)
    except (SyntaxError, TypeError, MemoryError, RecursionError) as error:
        raise ValueError("not a literal") from error


def as_json(value: Any, depth: int = 0) -> Any:
    """Convert a value to the types that JSON has. Binary data becomes None."""
    if depth > MAX_DEPTH:
        raise CellError(f"is nested more than {MAX_DEPTH} levels deep. Flatten it.")
    if isinstance(value, str):
        return str(value) if value.isascii() else value.encode(errors="replace").decode()
    if isinstance(value, dict):
        return {str(key): as_json(member, depth + 1) for key, member in value.items()}
    if isinstance(value, list | tuple):
        return [as_json(member, depth + 1) for member in value]
    if isinstance(value, float | Decimal):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    if isinstance(value, bytes):
        return None
    return value if value is None or isinstance(value, int) else str(value)
