"""A question's options, where one cell holds them all."""

import json
import re
from collections.abc import Sequence
from string import ascii_uppercase
from typing import Any

from anchor_av.formats.options import split_options
from anchor_av.formats.table.cells import (
    CellError,
    TableError,
    flag,
    is_empty,
    literal,
    structure_of,
    text_of,
)
from anchor_av.formats.values import shown

# In the order in which they are tried. Only the first two are rare inside an option.
_SEPARATORS = {"bar": "|", "lines": "\n", "semicolon": ";", "comma": ",", "slash": "/"}
_SAFE = ("bar", "lines")
_QUOTED = r"""(?:'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+")"""
_MEMBER = re.compile(
    rf"\s*+(?:np\.\w+\((?={_QUOTED}\)))?(?P<value>{_QUOTED}|-?\d[\d.]*+|True|False)\)?"
    r"(?:\s*+(?P<comma>,)|\s++|\Z)",
    re.DOTALL,
)
_LIST = re.compile(
    r"(?:array\()?\[(.*)\](?:,\s*dtype=[^()]{1,20})?\)?|\((['\"].*)\)|(['\"].*['\"])", re.DOTALL
)
# The usual case, which is several times faster to take apart.
_SIMPLE_LIST = re.compile(r"\['[^'\\]*+'(?:, '[^'\\]*+')*+\]")
_NUMBERED = re.compile(r"\(?(\d\d?)[.)]\s+(\S.*)", re.DOTALL)
_DIGITS_AROUND = re.compile(r"\d[,/]\d")
_THOUSANDS = re.compile(r"(?<!\d)\d\d?,\d{3}(?!\d)")
_JSON = json.JSONDecoder(parse_int=str, parse_float=str)


def listed(cell: Any) -> list[str] | str:
    """The options, if the cell tells them apart by itself. Else its text, for `separated`."""
    if isinstance(cell, str):
        cell = _parsed(cell.strip())
    if isinstance(cell, dict):
        cell = _in_order(cell)
    if isinstance(cell, list):
        return [text_of(member) for member in cell]
    return [] if is_empty(cell) else text_of(cell)


def _parsed(written: str) -> Any:
    if _SIMPLE_LIST.fullmatch(written):
        return written[2:-2].split("', '")
    if written.startswith("{"):
        if isinstance(parsed := structure_of(written), dict):
            return parsed
        raise CellError(f'is {shown(written)}. Write {{"A": "...", "B": "..."}}, or a list.')
    if written.startswith("["):
        try:
            return _JSON.decode(written)
        except (ValueError, RecursionError):
            pass
    inside = _LIST.fullmatch(written)
    if inside and (members := _members(inside[inside.lastindex or 0].strip())):
        return members
    if lettered := split_options(written):
        return lettered
    if re.match(r"(?:array\()?\[\s*['\"‘“{\[]", written):
        raise CellError(
            f"is {shown(written)}, a list that is broken or cut short. "
            'Write ["first", "second"], with straight quotes.'
        )
    return inside[1] if inside and inside[1] and "]" not in inside[1] else written


def _members(inside: str) -> list[str] | None:
    """NumPy prints no commas, and Python would read `['a' 'b']` as the one option "ab"."""
    values, commas, at = [], [], 0
    while at < len(inside):
        if not (member := _MEMBER.match(inside, at)):
            return None
        values.append(member["value"])
        commas.append(bool(member["comma"]))
        at = member.end()
    if len(set(commas[:-1])) > 1:
        return None
    try:
        return [_unquoted(value) for value in values]
    except ValueError:
        return None


def _unquoted(value: str) -> str:
    if value[0] not in "'\"":
        return value
    return str(literal(value)).encode().decode() if "\\" in value else value[1:-1]


def _in_order(options: dict[str, Any]) -> list[Any]:
    """`{"A": ..., "B": ...}`, or the `{"label": [...], "text": [...]}` of some data sets."""
    if options.keys() == {"label", "text"} and all(type(v) is list for v in options.values()):
        options = dict(zip(map(str, options["label"]), options["text"], strict=False))
    by_key = {key.strip().upper(): option for key, option in options.items()}
    count = len(options)
    for keys in (ascii_uppercase[:count], range(count), range(1, count + 1)):
        if by_key.keys() == set(map(str, keys)):
            return [by_key[str(key)] for key in keys]
    raise CellError(f"has the keys {shown(list(options))}. Use A, B and so on, or write a list.")


def choose_separator(cells: Sequence[str], column: str) -> str:
    """The name of what separates the options in these cells, all of one column."""
    for name, mark in _SEPARATORS.items():
        holding = [cell for cell in cells if mark in cell]
        if 2 * len(holding) <= len(cells):
            continue
        if name in _SAFE:
            return name
        # An option that holds the mark would be cut in two, and move the letters after it.
        counts = {len(separated(cell, name)): cell for cell in holding}
        doubtful = [cell for cell in holding if mark in ",/" and _splits_number(cell, mark)]
        if len(counts) > 1 or doubtful:
            raise TableError(
                f"a {name} seems to separate the options in {shown(column)}, but may also be "
                f"inside one, as in {shown((doubtful or [counts[max(counts)]])[0])}. Separate them "
                f"with |, or give {flag(f'options:{name}', column)} if no option holds one."
            )
        return name
    return _SAFE[0]


def _splits_number(cell: str, mark: str) -> bool:
    """In "1,5, 2,5" some commas are decimal, and in "1,000,2,000" some group digits."""
    if mark == "," and _THOUSANDS.search(cell):
        return True
    return f"{mark} " in cell and any(mark in found for found in _DIGITS_AROUND.findall(cell))


def separated(cell: str, separator: str) -> list[str]:
    mark = _SEPARATORS[separator]
    parts = [part.strip() for part in cell.removesuffix(mark).split(mark)]
    if separator == "lines":
        parts = list(filter(None, parts))
    if all(part.startswith(("- ", "* ", "• ")) for part in parts):
        return [part[2:].strip() for part in parts]
    numbered = [found for part in parts if (found := _NUMBERED.fullmatch(part))]
    if [int(found[1]) for found in numbered] == list(range(1, len(parts) + 1)):
        return [found[2] for found in numbered]
    return parts
