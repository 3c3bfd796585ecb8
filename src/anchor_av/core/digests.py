"""Content keys: equal content gives an equal key on every machine."""

import dataclasses
import hashlib
import json
from collections.abc import Mapping

from pydantic import BaseModel


def digest(*values: object) -> str:
    """A key for any mix of JSON values, bytes, records and dataclasses.

    A record's fields count only where they differ from their defaults, so adding a field leaves
    the keys of stored runs valid.
    """
    text = json.dumps(values, sort_keys=True, default=_plain)
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def seed_of(*values: object) -> int:
    """A random seed that depends on these values alone."""
    return int(digest(*values)[:12], 16)


def _plain(value: object) -> object:
    if isinstance(value, bytes):
        return hashlib.sha256(value).hexdigest()
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json", exclude_defaults=True)
    if isinstance(value, Mapping):
        return dict(value)
    if dataclasses.is_dataclass(value):
        held = {
            field.name: getattr(value, field.name)
            for field in dataclasses.fields(value)
            if field.compare and getattr(value, field.name) != field.default
        }
        return [type(value).__name__, held]
    raise TypeError(f"{type(value).__name__} has no content key")
