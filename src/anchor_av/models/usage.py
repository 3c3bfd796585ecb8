"""Reads a provider's token counts, which must never cost a good reply."""

from collections.abc import Callable
from typing import Any

from anchor_av.core.requests import Usage
from anchor_av.models.hosted import MISSHAPEN


def read_usage(read: Callable[[Any], Usage], counts: object) -> Usage | None:
    """Return `read(counts)`, or None if they are missing or unreadable. An estimate is used."""
    try:
        return read(counts) if counts else None
    except (*MISSHAPEN, OverflowError):
        return None


def count(value: Any) -> int:
    """Return a number of tokens, which gateways also give as a string or a fraction."""
    number = round(float(value))
    if number < 0:
        raise ValueError("a negative count")
    return number
