"""Seeded splits that share no media file and no group."""

import math
from collections.abc import Iterable, Sequence
from itertools import accumulate

from scipy.cluster.hierarchy import DisjointSet

from anchor_av.core.digests import seed_of
from anchor_av.core.errors import SetupError

SPLIT_TAG = "split"
SPLITS = ("train", "validation", "test")
_STEPS = 10**9


def require_shares(shares: Sequence[float]) -> None:
    if len(shares) != len(SPLITS) or min(shares) < 0 or not 0 < sum(shares) < math.inf:
        raise SetupError(
            "The splits need three shares, for train, validation and test, such as 80 10 10. "
            "None may be negative, and one must be above 0."
        )


def assign_splits(
    members: Iterable[tuple[str, str | None]], shares: Sequence[float], seed: int
) -> dict[str, str]:
    """The split of each media digest, given the digest and the group of each item.

    All that is tied by files or groups draws one lot, by its name alone, so other items cannot
    move it. A group's name comes before a file's, so that a new file does not move its group.
    """
    ties = DisjointSet()
    for content, group in members:
        ties.add(("media", content))
        if group is not None:
            ties.add(("group", group))
            ties.merge(("media", content), ("group", group))
    found: dict[str, str] = {}
    for tied in ties.subsets():
        lot = seed_of(seed, "split", min(tied)) % _STEPS / _STEPS * sum(shares)
        split = next(
            name for name, end in zip(SPLITS, accumulate(shares), strict=True) if lot < end
        )
        found |= {name: split for kind, name in tied if kind == "media"}
    return found
