"""Read and write JSON files that hold one object, and convert the values in them."""

import json
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

from anchor_av.core.errors import DataError, Problem
from anchor_av.files import replacing
from anchor_av.formats.files.json_records import json_records
from anchor_av.formats.files.text import read_blocks, unusable
from anchor_av.formats.values import as_text, finite, is_blank, plain_name, shown

Fields = dict[str, Any]

# Whatever we add to a published file lies under this key, with this version.
TOOLKIT_KEY = "anchor_av"
VERSION = 1


class FieldError(ValueError):
    """A value that cannot be used. The text names the field, the cause and the fix."""


def read_document(path: Path, problems: list[Problem]) -> Fields:
    """Read the object in a file. Warnings are added to `problems`."""
    found: list[Problem] = []
    records = list(json_records(path, read_blocks(path, found), found))
    found += [problem for record in records for problem in record.problems]
    if errors := [problem for problem in found if problem.severity == "error"]:
        raise DataError(errors[:1])
    if len(records) != 1:
        raise unusable(path, f"holds {len(records)} JSON objects. It must hold exactly one.")
    problems += found
    return records[0].fields


def encode(document: Mapping[str, Any]) -> bytes:
    return json.dumps(document, ensure_ascii=False).encode("utf-8", "replace") + b"\n"


def write_document(path: Path, document: Mapping[str, Any]) -> None:
    with replacing(path) as file:
        file.write(encode(document))


def with_known_keys(value: Any, where: str, known: Collection[str]) -> Fields:
    """Return an object with the `known` keys spelled as published, however they were typed."""
    if is_blank(value):
        return {}
    if not isinstance(value, dict):
        raise FieldError(f"`{where}` is {shown(value)}. Write an object, in braces.")
    unknown = [key for key in value if key not in known]
    names = {plain_name(key): key for key in known if key not in value} if unknown else {}
    renamed: dict[str, str] = {key: names.pop(plain_name(key), key) for key in unknown}
    return {renamed.get(key, str(key)): member for key, member in value.items()}


def as_list(value: Any) -> list[Any]:
    """Return the value as a list. A lone value becomes a list of one."""
    return value if isinstance(value, list) else [] if is_blank(value) else [value]


def text_value(value: Any, where: str = "") -> str | None:
    """Return the value as stripped text, or None if it is blank. Of a list, take the first."""
    first = as_text(next(iter(as_list(value)), None))
    if first is not None and not isinstance(first, str):
        raise FieldError(f"`{where}` is {shown(value)}. Write text.")
    return first.strip() or None if first else None


def number(value: Any, where: str) -> float:
    if (found := finite(value)) is None:
        raise FieldError(f"`{where}` has {shown(value)}. Write a finite number.")
    return found


def numbers(value: Any, where: str, count: int | None = None) -> tuple[float, ...]:
    found = tuple(number(member, where) for member in as_list(value))
    if count is not None and len(found) != count:
        raise FieldError(f"`{where}` has {len(found)} numbers. It needs {count}.")
    return found


def toolkit_fields(document: Fields, known: Collection[str]) -> Fields:
    """Return the fields that this toolkit added to a published file, checking their version."""
    part = with_known_keys(document.get(TOOLKIT_KEY), TOOLKIT_KEY, ("version", *known))
    if (version := finite(part.get("version", VERSION))) != VERSION:
        found = shown(part["version"] if version is None else version)
        raise FieldError(
            f"`{TOOLKIT_KEY}.version` is {found}, and this release reads version {VERSION}. "
            "Upgrade anchor-av."
        )
    return part


def with_toolkit_fields(document: Fields, part: Fields) -> Fields:
    filled = {key: value for key, value in part.items() if value}
    return document | {TOOLKIT_KEY: {"version": VERSION, **filled}} if filled else document


def unwritten_fields(source: Fields, written: Fields) -> Fields:
    """Return the fields of `source` that writing only `written` would lose or change."""
    return {key: value for key, value in source.items() if written.get(key, source) != value}


def with_original_forms(values: Fields, left: Fields, read: Callable[[str, Any], Any]) -> Fields:
    """Merge `values` with the unwritten fields `left`. An unedited value keeps its form."""
    same = {k: raw for k, raw in left.items() if k not in values or read(k, raw) == values[k]}
    return {key: value for key, value in values.items() if value is not None} | same
