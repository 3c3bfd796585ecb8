"""Looking at the cache, and emptying it."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from anchor_av.media import cache


@dataclass(frozen=True)
class CacheUsage:
    """What the cache holds, by kind of entry. Sizes are those on disk."""

    folder: Path
    limit_bytes: int
    bytes_by_kind: Mapping[str, int]
    entries_by_kind: Mapping[str, int]

    @property
    def total_bytes(self) -> int:
        return sum(self.bytes_by_kind.values())


def cache_usage() -> CacheUsage:
    """Measure the cache. `ANCHOR_CACHE` sets its folder and `ANCHOR_CACHE_GB` its limit."""
    limit = cache.limit_bytes()
    sizes: Counter[str] = Counter()
    counts: Counter[str] = Counter()
    for entry in cache.entries():
        sizes[entry.kind] += entry.size
        counts[entry.kind] += 1
    return CacheUsage(cache.cache_folder(), limit, dict(sizes), dict(counts))


def clear_cache() -> CacheUsage:
    """Empty the cache, and give what is left: nothing, unless files could not be deleted.

    Runs keep their replies and may go on meanwhile. Other files in the folder are not touched.
    """
    cache.clear()
    return cache_usage()
