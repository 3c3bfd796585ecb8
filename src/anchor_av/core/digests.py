"""Make content keys: equal content gives an equal key on every machine and in every release."""

import dataclasses
import hashlib
import json
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

Kind = TypeVar("Kind", bound=type)

_STORED_NAMES: dict[type, tuple[str, dict[str, dataclasses.Field[Any]]]] = {}


def digest(*values: object) -> str:
    """Return a key for any mix of JSON values, bytes, records and `stored_as` dataclasses.

    A field counts only where it differs from its default, so adding a field leaves the keys of
    stored runs valid. A record's fields go by the names that its stored JSON has.
    """
    text = json.dumps(values, sort_keys=True, default=_plain)
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def seed_of(*values: object) -> int:
    """Return a random seed that depends on these values alone."""
    return int(digest(*values)[:12], 16)


def stored_as(name: str, *fields: str) -> Callable[[Kind], Kind]:
    """Give a dataclass, and its compared fields in order, the names that they have in keys.

    Paid replies are stored under those keys, so these names never change. The Python names can.
    """

    def register(kind: Kind) -> Kind:
        compared = [field for field in dataclasses.fields(kind) if field.compare]
        _STORED_NAMES[kind] = name, dict(zip(fields, compared, strict=True))
        return kind

    return register


def _plain(value: object) -> object:
    if isinstance(value, bytes):
        return hashlib.sha256(value).hexdigest()
    # A record. Importing pydantic to say so would slow the start of every decoding worker.
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json", exclude_defaults=True)
    if isinstance(value, Mapping):
        return dict(value)
    if type(value) not in _STORED_NAMES:
        raise TypeError(f"{type(value).__name__} has no content key. Give it one with `stored_as`.")
    name, fields = _STORED_NAMES[type(value)]
    held = {stored: getattr(value, field.name) for stored, field in fields.items()}
    return [name, {stored: one for stored, one in held.items() if one != fields[stored].default}]
