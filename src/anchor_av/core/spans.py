"""Arithmetic on stretches of time. A span is `(start, end)` in seconds, the end left out."""

import math
from collections.abc import Iterable

Span = tuple[float, float]


def merge(spans: Iterable[Span], gap: float = 0.0) -> list[Span]:
    """Return the same time as sorted, disjoint spans. Spans at most `gap` apart are joined."""
    merged: list[Span] = []
    for start, end in sorted(spans):
        if end <= start:
            continue
        if merged and start - merged[-1][1] <= gap:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    return merged


def length(spans: Iterable[Span]) -> float:
    """Return seconds covered, counting overlaps once."""
    return sum([end - start for start, end in merge(spans)])


def intersect(first: Iterable[Span], second: Iterable[Span]) -> list[Span]:
    """Return the time that both cover."""
    # Scoring spends most of its time here, on one or two spans, where calls outweigh the sums.
    others, shared = list(second), []
    for a, b in first:
        for c, d in others:
            start, end = a if a >= c else c, b if b <= d else d
            if start < end:
                shared.append((start, end))
    return merge(shared) if len(shared) > 1 else shared


def without(first: Iterable[Span], second: Iterable[Span]) -> list[Span]:
    """Return the time that the first covers and the second does not."""
    edges = [-math.inf, *(time for span in merge(second) for time in span), math.inf]
    return intersect(first, zip(edges[::2], edges[1::2], strict=True))


def covers(spans: Iterable[Span], seconds: float, slack: float = 0.0) -> bool:
    """Return whether a moment lies in any span or within `slack` of one, both ends included."""
    for start, end in spans:  # noqa: SIM110
        if start - slack <= seconds <= end + slack:
            return True
    return False


def pad(spans: Iterable[Span], seconds: float) -> list[Span]:
    """Return every span made longer by `seconds` at each end."""
    return merge((start - seconds, end + seconds) for start, end in spans)
