"""Columns that are no field: those that sort rows into classes are tags, and the rest extra."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any
from unicodedata import normalize

from anchor_av.formats.table.cells import as_json, is_empty
from anchor_av.formats.table.contents import Table, cells_of
from anchor_av.formats.table.layout import kept_as
from anchor_av.formats.table.names import bare, meaning_of
from anchor_av.formats.values import shown

_CLASS_NAME = re.compile(
    r"(?:category|categories|type|task|domain|difficulty|level|topic|subject|split|skill|genre"
    r"|modality|language|source|class|tags?)$"
)
_MAX_CLASSES = 30
_MAX_TAG_CHARACTERS = 60
_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,14})(?:\.\d{1,15})?")
_TRUTH = {"true": True, "false": False}


def fill_others(table: Table) -> Iterator[str]:
    """Keep the other columns. Gives a warning for each tag that spells one class in two ways."""
    keys = {column: "_".join(column.casefold().split()) for column in table.layout.others}
    uses = Counter(keys.values())
    for column, key in keys.items():
        cells = list(cells_of(table.rows, column))
        place, name = kept_as(column) or (
            "tags" if _is_tag(column, cells) else "extra",
            key if uses[key] == 1 else column,
        )
        table.layout.kept[column] = f"{place}.{name}"
        for row, value in table.each(column, typed):
            if not is_empty(value) and isinstance(kept := row.fields.setdefault(place, {}), dict):
                kept[name] = value
        if place == "tags" and (alike := _spelled_twice(cells)):
            yield (
                f"the column {shown(table.layout.written(column))} has {shown(alike[0])} and "
                f"{shown(alike[1])}, which count as two classes. If they are one, write them alike."
            )


def _spelled_twice(cells: Iterable[Any]) -> tuple[str, ...]:
    spellings: dict[str, str] = {}
    for value in map(typed, dict.fromkeys(cell for cell in cells if isinstance(cell, str))):
        if isinstance(value, str):
            first = spellings.setdefault(normalize("NFKC", value).casefold().rstrip("."), value)
            if first != value:
                return first, value
    return ()


def typed(cell: Any) -> Any:
    """The cell as JSON, the same whether or not its file has types: "3" and 3.0 are both 3."""
    if isinstance(cell, str):
        cell = normalize("NFC", cell).strip()
        if not _NUMBER.fullmatch(cell):
            return _TRUTH.get(cell.lower(), cell) if len(cell) <= len("false") else cell
        cell = float(cell)
    value = as_json(cell)
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _is_tag(column: str, cells: Sequence[Any]) -> bool:
    """By its name, or because a few short values keep coming back."""
    classes: set[Any] = set()
    named, count = bool(_CLASS_NAME.search(bare(column))), 0
    if not named and meaning_of(column):
        return False
    for cell in cells:
        if is_empty(cell):
            continue
        count += 1
        for value in cell if isinstance(cell, list) else [cell]:
            if not isinstance(value, str | int | float) or len(str(value)) > _MAX_TAG_CHARACTERS:
                return False
            classes.add(value)
        if not named and len(classes) > _MAX_CLASSES:
            return False
    return named or 2 * len(classes) <= count
