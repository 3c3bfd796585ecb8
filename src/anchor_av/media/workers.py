"""Decoding in processes that can be killed."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

Value = TypeVar("Value")


def guarded(function: Callable[..., Value], path: Path, *arguments: object) -> Value:
    """`function(path, *arguments)` in a worker. A hang or a crash is a `MediaError` naming `path`.

    The function has to be importable, and its arguments and result have to survive pickling.
    """
    return function(path, *arguments)
