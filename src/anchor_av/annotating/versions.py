"""Documents as they are stored and compared."""

import json
from dataclasses import dataclass

from pydantic_core import PydanticSerializationError, from_json, to_json

from anchor_av.annotating.errors import RefusedError
from anchor_av.annotating.kind import Document

_ABSENT = object()


@dataclass(frozen=True)
class Version:
    document: Document
    text: bytes

    @classmethod
    def read(cls, text: bytes) -> "Version":
        return cls(from_json(text), text)

    @classmethod
    def of(cls, document: Document) -> "Version":
        """Read back from its text, so that it is just what a later start would find."""
        try:
            return cls.read(_encoded(document))
        except (ValueError, RecursionError):
            raise RefusedError(
                "The document is nested too deeply, or holds a number too long to store. "
                "Simplify it."
            ) from None


def _encoded(document: Document) -> bytes:
    try:
        return to_json(document, inf_nan_mode="null")
    except PydanticSerializationError:
        # A script can cut an emoji in half. That must not stop the rest from being saved.
        halves = json.dumps(document, ensure_ascii=False).encode("utf-16", "surrogatepass")
        return to_json(json.loads(halves.decode("utf-16", "replace")), inf_nan_mode="null")


def changed_fields(old: Document, new: Document) -> list[str]:
    return [name for name in new | old if old.get(name, _ABSENT) != new.get(name, _ABSENT)]
