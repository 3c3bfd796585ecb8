"""Matching a record's keys despite letter case and typos, and explaining validation errors."""

from collections.abc import Iterator
from difflib import SequenceMatcher
from functools import lru_cache
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from anchor_av.formats.files.rows import SourceRecord
from anchor_av.formats.values import plain_name, shown

_SPAN = "[start, end] in seconds"
_CORNERS = "four numbers, [x1, y1, x2, y2]"
_TIME = 'seconds as a number, such as 12.5, or a time such as "01:30"'
_EXPECTED = {
    "string_type": "text in double quotes",
    "tuple_type": "a list: [...]",
    "dict_type": "an object: {...}",
    "model_type": "an object: {...}",
    "dataclass_type": "an object: {...}",
    "int_parsing_size": "1",
    "bool_type": "true or false",
    "bool_parsing": "true or false",
}


@lru_cache(maxsize=4096)
def spelling_of(name: str, keys: tuple[str, ...]) -> str:
    """Return the key that stands for this name, or the name itself if none does."""
    return next((key for key in keys if plain_name(key) == plain_name(name)), name)


def has_any(fields: dict[str, Any], known: tuple[str, ...]) -> bool:
    return any(key in known for key in _respelled(tuple(fields), known))


def respell(fields: dict[str, Any], known: tuple[str, ...], source: SourceRecord) -> dict[str, Any]:
    """Return the fields with known keys properly spelled: `Labelled By` as `labelled_by`."""
    keys = tuple(fields)
    names = _respelled(keys, known)
    if names == keys:
        return fields
    for name in known:
        if names.count(name) > 1:
            spellings = [shown(key) for key, to in zip(keys, names, strict=True) if to == name]
            source.refuse(f"{' and '.join(spellings)} are the same key twice. Keep one.")
    return dict(zip(names, fields.values(), strict=True))


@lru_cache(maxsize=4096)
def probably_meant(key: str, known: tuple[str, ...]) -> str | None:
    """Return the known key that this one may be a typo of.

    Lengths must be close, so that `question_id` is not taken for `question`. Known keys of two
    letters are skipped, since too much is close to them (`qid`, `idx`).
    """
    written = plain_name(key)
    for name in known:
        proper = plain_name(name)
        if len(proper) <= 2 or abs(len(proper) - len(written)) > 1:
            continue
        if sorted(proper) == sorted(written) or SequenceMatcher(a=proper, b=written).ratio() >= 0.8:
            return name
    return None


def explain(error: ValidationError) -> list[str]:
    """Return a message for each error, with its place in the record, its cause and its fix."""
    return list(dict.fromkeys(_messages(error)))


def path_of(place: tuple[str | int, ...]) -> str:
    """Format a place in a record, as in `reference[0].spans`."""
    parts = (f"[{part}]" if isinstance(part, int) else f".{part}" for part in place)
    return "".join(parts).removeprefix(".")


@lru_cache(maxsize=4096)
def _respelled(keys: tuple[str, ...], known: tuple[str, ...]) -> tuple[str, ...]:
    spellings = {plain_name(name): name for name in known}
    return tuple(spellings.get(plain_name(key), key) for key in keys)


def _messages(error: ValidationError) -> Iterator[str]:
    tags = set()
    for detail in error.errors(include_url=False):
        place = detail["loc"]
        # A union fails once for each of its members, with that member's name added to the place.
        if place[0] == "tags" and len(place) > 1:
            if place[1] not in tags:
                tags.add(place[1])
                yield (
                    f"`{path_of(place[:2])}` is {shown(detail['input'])}. "
                    "Write text, a finite number, true or false, or a list of those."
                )
        elif "track" in place:
            yield f"`{path_of(place[:-1])}` is {shown(detail['input'])}. Write text or an integer."
        elif detail["type"] == "missing" and isinstance(place[-1], int):
            yield f"`{path_of(place[:-1])}` {_wrong_shape(place[:-1], detail['input'])}"
        else:
            yield f"`{path_of(place)}` {_cause(detail)}"


def _wrong_shape(place: tuple[str | int, ...], value: Any) -> str:
    return f"is {shown(value)}. Write {_CORNERS if place[-1] == 'xyxy' else _SPAN}."


def _cause(detail: ErrorDetails) -> str:
    kind, place, value = detail["type"], detail["loc"], detail["input"]
    if kind == "value_error":
        return str(detail["ctx"]["error"])
    if kind == "missing":
        return "is missing. Add it."
    if kind == "string_too_short":
        return "is empty. Fill it in."
    if kind == "greater_than_equal":
        return f"is {shown(value)}, which is negative. Count seconds from the start of the file."
    if kind == "finite_number":
        return f"is {shown(value)}. Write a finite number."
    if kind == "literal_error":
        allowed = detail["ctx"]["expected"].replace("'", '"')
        return f"is {shown(value)}. Write {allowed}."
    if kind == "float_type":
        return f"is {shown(value)}. Write {'a number' if 'xyxy' in place else _TIME}."
    if place[-1] in ("segment", "xyxy") or place[-2:-1] == ("spans",):
        return _wrong_shape(place, value)
    return f"is {shown(value)}. Write {_EXPECTED.get(kind, 'a value of the documented kind')}."
