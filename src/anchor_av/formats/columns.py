"""Columns under the names that a user gives them with `--map FIELD=COLUMN`."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from anchor_av.formats.files.records import Source
from anchor_av.formats.files.text import unusable
from anchor_av.formats.keys import spelling_of
from anchor_av.formats.values import listing, plain_name, shown

# JSON records may each leave a key out, so a column is missing only if this many lack it.
_RECORDS_TO_SEARCH = 1000


def renamed(sources: Iterator[Source], columns: Mapping[str, str], path: Path) -> Iterator[Source]:
    """The records with each mapped column under its field's name.

    Raises:
        DataError: A mapped column does not exist.
    """
    held: list[Source] = []
    names: dict[str, None] = {}
    missing: list[str] = []
    for source in sources:
        held.append(source)
        names |= dict.fromkeys(source.fields)
        found = {plain_name(name) for name in names}
        missing = [column for column in columns.values() if plain_name(column) not in found]
        if not missing or source.is_row or len(held) == _RECORDS_TO_SEARCH:
            break
    if missing:
        message = f"there is no column {shown(missing[0])} to map. It has {listing(names)}."
        raise unusable(path, message)
    pairs = tuple(columns.items())
    for batch in (held, sources):
        for source in batch:
            plan = _plan(tuple(source.fields), pairs)
            yield replace(source, fields={new: source.fields[old] for new, old in plan})


@lru_cache(maxsize=256)
def _plan(keys: tuple[str, ...], pairs: tuple[tuple[str, str], ...]) -> list[tuple[str, str]]:
    """New names with the old. A column that had a field's name gives way, but is not lost."""
    mapped = [(new, old if old in keys else spelling_of(old, keys)) for new, old in pairs]
    used = {old for _, old in mapped}
    taken = {plain_name(new.partition(":")[0]) for new, _ in pairs}
    return [(new, old) for new, old in mapped if old in keys] + [
        (f"{key} (unmapped)" if plain_name(key) in taken else key, key)
        for key in keys
        if key not in used
    ]
