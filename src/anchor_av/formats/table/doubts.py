"""Warnings about columns that may mean more than was made of them, by their names or values."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise
from typing import Any

from anchor_av.formats.keys import probably_meant
from anchor_av.formats.table import times
from anchor_av.formats.table.cells import flag, is_empty, structure_of
from anchor_av.formats.table.contents import Table, cells_of
from anchor_av.formats.table.layout import crops_unasked, evidence_flags, kept_as
from anchor_av.formats.table.names import bare, meaning_of
from anchor_av.formats.values import finite, listing, shown

_CELLS_SAMPLED = 200
_SLIPS_MATTER = ("question", "options", "choices", "answer", "segment", "start", "evidence")
_LIKE_A_TIME = re.compile(r"start|^begin|^end|^stop|^(?:time|span|range|window|from$|to$)")
# These say so only if the cells are numbers or times too.
_TIME_WORD = re.compile(
    r"\b(?:from|to|until|end|begin|stop|onset|offset|ts|moments?|intervals?|windows?|spans?"
    r"|times?|timestamps?|seconds|secs?|clues?|evidence)\b"
)
_OPENS, _CLOSES = re.compile("start|begin|from|onset"), re.compile("end|stop|until|to$|offset")
_OTHER_NUMBERS = re.compile(
    r"duration|length|width|height|size|shape|resolution|count|score|rating|level|year|date|fps"
    r"|rate|number|index|idx|ids?$|answer|option|choice|candidate|category|type"
)
_LIKE_BOXES = re.compile(r"box(?:es)?$|^bbox|xyxy|xywh|^[xy](?:min|max)$")
_LIKE_OPTIONS = re.compile(r"option|choice|candidate|distractor|^wrong|^incorrect")


def doubts(table: Table, names: Sequence[str]) -> Iterator[str]:
    """Columns that look as if they change what is asked or scored in another way than they do."""
    layout = table.layout
    unused = [name for name in layout.others if not kept_as(name) and layout.written(name) == name]
    has_options = bool(layout.option_columns or "options" in layout.columns)
    quiet = []
    for name in unused:
        if advice := _advice(name, _sample(table, name), names, has_options):
            yield f"the column {shown(name)} is not used. {advice}"
        elif not _OTHER_NUMBERS.search(bare(name)):
            quiet.append(name)
    if "answer" not in layout.columns and (unused or has_options):
        fix = f"If it is one of {listing(unused)}, give {flag('answer', 'COLUMN')}."
        fix = fix if unused else "Add one."
        yield f"no column gives the answer, so correctness is not scored. {fix}"
    for first, second in pairwise(names):
        if first in quiet and second in quiet and _rise(table, first, second):
            yield (
                f"the columns {listing([first, second])} are not used. If they hold times, give "
                f"{flag('start', first)} {flag('end', second)} for the part to show, or "
                f"{evidence_flags(first, second)} for where the answer is."
            )
    if crops_unasked(layout):
        start, end = layout.source_of("start"), layout.source_of("end")
        yield (
            f"a model is shown only the part from {shown(start)} to {shown(end)}. If that is where "
            f"the answer is, give {evidence_flags(start, end)}. If it is the part to show, name "
            "the columns clip_start and clip_end."
        )


def _sample(table: Table, column: str) -> list[Any]:
    filled = (cell for cell in cells_of(table.rows, column) if not is_empty(cell))
    return list(islice(filled, _CELLS_SAMPLED))


def _advice(name: str, cells: list[Any], names: Sequence[str], has_options: bool) -> str | None:
    plain = bare(name)
    if (meant := probably_meant(name, _SLIPS_MATTER)) and not meaning_of(name):
        return f"If it is a slip for `{meant}`, give {flag(meant, name)}."
    by_values = not _OTHER_NUMBERS.search(plain)
    if _LIKE_BOXES.search(plain) or (by_values and all(map(_is_box, cells))):
        return (
            'If it holds boxes, write each cell as [{"seconds": 2, "xyxy": [x1, y1, x2, y2]}] and '
            f"give {flag('boxes', name)}, or {flag('pixel_boxes', name)} for pixels."
        )
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", name).lower()
    if (
        _LIKE_A_TIME.search(plain)
        or (by_values and _TIME_WORD.search(words) and times.holds_times(cells))
        or (by_values and times.plainly_times(cells))
    ):
        ends = "start" if _OPENS.search(plain) else "end" if _CLOSES.search(plain) else None
        shown_part, evidence = (ends, f"evidence_{ends}") if ends else ("segment", "evidence")
        return (
            f"If it holds times, give {flag(shown_part, name)} for the part to show, "
            f"or {flag(evidence, name)} for where the answer is."
        )
    if not has_options and (_LIKE_OPTIONS.search(plain) or _has_sibling(plain, names)):
        return (
            f"If it holds the options, give {flag('options', name)}; if it holds one "
            f"of them, give {flag('option_a', name)}, and so on for the others."
        )
    return None


def _is_box(cell: Any) -> bool:
    """Whether the cell is two corners, or a list of such boxes."""
    value = structure_of(cell)
    if not isinstance(value, list) or not value:
        return False
    if isinstance(value[0], list):
        value = value[0]
    corners = [number for number in map(finite, value) if number is not None]
    return len(corners) == len(value) == 4 and corners[0] < corners[2] and corners[1] < corners[3]


def _rise(table: Table, first: str, second: str) -> bool:
    """Whether two columns hold numbers, of which the second is the greater in every row."""
    cells = zip(cells_of(table.rows, first), cells_of(table.rows, second), strict=True)
    pairs = (
        [finite(cell.replace(",", ".") if isinstance(cell, str) else cell) for cell in pair]
        for pair in cells
        if not all(map(is_empty, pair))
    )
    return all(low is not None and high is not None and 0 <= low < high for low, high in pairs)


def _has_sibling(plain: str, names: Sequence[str]) -> bool:
    """Whether the name starts a series, such as `Antwort 1` and `Antwort 2`."""
    second = {"1": "2", "a": "b"}.get(plain[-1:])
    return bool(second) and f"{plain[:-1]}{second}" in map(bare, names)
