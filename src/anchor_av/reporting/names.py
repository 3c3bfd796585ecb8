"""File names for things that users name."""

import re
from collections import Counter
from collections.abc import Iterable

from anchor_av.core.digests import digest

_UNSAFE = re.compile(r"[^A-Za-z0-9.-]+")
_LONGEST = 70


def safe_names(names: Iterable[str]) -> dict[str, str]:
    """For each name, one that any file system takes and, whatever its case, tells apart."""
    plain = {name: _UNSAFE.sub("_", name)[:_LONGEST].strip("._-") for name in names}
    uses = Counter(stem.lower() for stem in plain.values())
    return {
        name: stem if stem and uses[stem.lower()] == 1 else f"{stem or 'name'}-{digest(name)[:8]}"
        for name, stem in plain.items()
    }
