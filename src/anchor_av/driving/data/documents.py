"""JSON files that hold one object, and the values in them."""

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
OURS = "anchor_av"
VERSION = 1


class FieldError(ValueError):
    """A value that cannot be used. The text names the field, the cause and the fix."""


def read_document(path: Path, problems: list[Problem]) -> Fields:
    """The object in a file. Warnings are added to `problems`."""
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


def spelled(value: Any, where: str, known: Collection[str]) -> Fields:
    """An object with the `known` keys spelled as published, however they were typed."""
    if is_blank(value):
        return {}
    if not isinstance(value, dict):
        raise FieldError(f"`{where}` is {shown(value)}. Write an object, in braces.")
    strange = [key for key in value if key not in known]
    names = {plain_name(key): key for key in known if key not in value} if strange else {}
    renamed: dict[str, str] = {key: names.pop(plain_name(key), key) for key in strange}
    return {renamed.get(key, str(key)): member for key, member in value.items()}


def listed(value: Any) -> list[Any]:
    """A list, where a lone value stands for a list of one."""
    return value if isinstance(value, list) else [] if is_blank(value) else [value]


def words(value: Any, where: str = "") -> str | None:
    """Text without its outer spaces; of a list, the first. None if there is none."""
    first = as_text(next(iter(listed(value)), None))
    if first is not None and not isinstance(first, str):
        raise FieldError(f"`{where}` is {shown(value)}. Write text.")
    return first.strip() or None if first else None


def number(value: Any, where: str) -> float:
    if (found := finite(value)) is None:
        raise FieldError(f"`{where}` has {shown(value)}. Write a finite number.")
    return found


def numbers(value: Any, where: str, count: int | None = None) -> tuple[float, ...]:
    found = tuple(number(member, where) for member in listed(value))
    if count is not None and len(found) != count:
        raise FieldError(f"`{where}` has {len(found)} numbers. It needs {count}.")
    return found


def our_part(document: Fields, known: Collection[str]) -> Fields:
    part = spelled(document.get(OURS), OURS, ("version", *known))
    if (version := finite(part.get("version", VERSION))) != VERSION:
        raise FieldError(
            f"`{OURS}.version` is {shown(part['version'] if version is None else version)}, and "
            f"this release reads version {VERSION}. Upgrade anchor-av."
        )
    return part


def with_our_part(document: Fields, part: Fields) -> Fields:
    filled = {key: value for key, value in part.items() if value}
    return document | {OURS: {"version": VERSION, **filled}} if filled else document


def residue(source: Fields, written: Fields) -> Fields:
    """What of `source` would be lost or changed if only `written` were written."""
    return {key: value for key, value in source.items() if written.get(key, source) != value}


def restored(values: Fields, left: Fields, read: Callable[[str, Any], Any]) -> Fields:
    """`values` to write, with the residue `left`. A value still as it was read keeps its form."""
    same = {k: raw for k, raw in left.items() if k not in values or read(k, raw) == values[k]}
    return {key: value for key, value in values.items() if value is not None} | same
