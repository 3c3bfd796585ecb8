"""ANCHOR's conciseness: a reply's length in `cl100k_base` tokens, by quintile of a pool."""

from bisect import bisect_left
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

# The tokenizer refuses more than 200,000 tokens at once, and a character makes at most four.
_PIECE = 50_000


def count_tokens(text: str) -> int:
    # Markup is counted, and so is text that looks like a special token.
    pieces = (text[start : start + _PIECE] for start in range(0, len(text), _PIECE))
    return sum(len(_encoding().encode_ordinary(piece)) for piece in pieces)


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
def _encoding() -> Any:
    # This package ships the table, which tiktoken would have to download.
    import bpe_openai

    return bpe_openai.get_encoding("cl100k_base")
