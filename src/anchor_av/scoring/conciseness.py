"""ANCHOR's conciseness: a reply's length in `cl100k_base` tokens, by quintile of a pool."""

from bisect import bisect_left
from collections.abc import Sequence
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from typing import Any

import numpy as np


def count_tokens(text: str) -> int:
    """Return the length of a text. Markup counts, and so does what looks like a special token."""
    # Half of a surrogate pair cannot be passed to the tokenizer.
    return int(_tokenizer().count(text.encode(errors="replace").decode()))


def cut_points(counts: Sequence[float]) -> tuple[float, ...]:
    """Return the 20th, 40th, 60th and 80th percentiles, interpolated linearly."""
    ordered = np.sort(counts)
    # In whole fifths: (n - 1) * 0.6 in floating point can land a hair below a count that it equals.
    below, fifths = np.divmod((len(ordered) - 1) * np.arange(1, 5), 5)
    above = np.minimum(below + 1, len(ordered) - 1)
    cuts = ordered[below] + (ordered[above] - ordered[below]) * fifths / 5
    return tuple(float(cut) for cut in cuts)


def conciseness(count: float, cuts: Sequence[float]) -> int:
    """Return 5 at or below the first cut point, down to 1 above the last."""
    return 5 - bisect_left(cuts, count)


@cache
def _tokenizer() -> Any:
    # bpe-openai ships the table that tiktoken would download. Importing the package parses every
    # table in Python, which takes over a second, so only its compiled module is loaded.
    package = find_spec("bpe_openai")
    spec = package and PathFinder.find_spec("_bindings", package.submodule_search_locations)
    assert spec
    assert spec.loader
    spec.loader.exec_module(module := module_from_spec(spec))
    return module.tokenizer_for_encoding("cl100k_base")
