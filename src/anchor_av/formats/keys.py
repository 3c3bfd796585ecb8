"""The keys of an object, in any letter case and with slips of the hand."""

from difflib import SequenceMatcher
from functools import lru_cache
from typing import Any

from anchor_av.formats.files.records import Source
from anchor_av.formats.values import plain_name, shown


@lru_cache(maxsize=4096)
def _respelled(keys: tuple[str, ...], known: tuple[str, ...]) -> tuple[str, ...]:
    spellings = {plain_name(name): name for name in known}
    return tuple(spellings.get(plain_name(key), key) for key in keys)


@lru_cache(maxsize=4096)
def spelling_of(name: str, keys: tuple[str, ...]) -> str:
    """The key that stands for this name, or the name itself if none does."""
    return next((key for key in keys if plain_name(key) == plain_name(name)), name)


def has_any(fields: dict[str, Any], known: tuple[str, ...]) -> bool:
    return any(key in known for key in _respelled(tuple(fields), known))


def respell(fields: dict[str, Any], known: tuple[str, ...], source: Source) -> dict[str, Any]:
    """The fields with known keys in their proper spelling: `Labelled By` as `labelled_by`."""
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
    """The known key that this one is a slip away from.

    Lengths must be close, so that `question_id` is not taken for `question`. A name of two letters
    is a slip away from too much (`qid`, `idx`) to count.
    """
    written = plain_name(key)
    for name in known:
        proper = plain_name(name)
        if len(proper) <= 2 or abs(len(proper) - len(written)) > 1:
            continue
        if sorted(proper) == sorted(written) or SequenceMatcher(a=proper, b=written).ratio() >= 0.8:
            return name
    return None
