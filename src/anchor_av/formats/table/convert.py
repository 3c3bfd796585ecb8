"""The rows of a table as native records. How a column is written is decided over all of it."""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

from anchor_av.core.errors import DataError, Problem
from anchor_av.formats.files.records import Source
from anchor_av.formats.table import times
from anchor_av.formats.table.cells import TableError, is_empty, name_of, structure_of, text_of
from anchor_av.formats.table.choices import fill_answers, fill_options
from anchor_av.formats.table.contents import Row, Table, cells_of
from anchor_av.formats.table.doubts import doubts
from anchor_av.formats.table.layout import lay_out
from anchor_av.formats.table.leftovers import fill_others, typed
from anchor_av.formats.table.names import EVIDENCE_IN_BENCHMARKS, bare, meaning_of
from anchor_av.formats.table.spans import fill_evidence, fill_segments

# Fields that need no other cell to be read.
_READINGS: Mapping[str, Callable[[Any], Any]] = {
    **dict.fromkeys(("id", "media", "group"), name_of),
    **dict.fromkeys(("question", "trace", "clock", "labelled_by", "question_in_media"), text_of),
    **dict.fromkeys(("reference", "boxes", "pixel_boxes", "subtitles"), structure_of),
    **dict.fromkeys(("tags", "extra"), structure_of),
    "version": typed,
}


def as_native(
    sources: list[Source], mapped: Mapping[str, str], problems: list[Problem], read: dict[str, str]
) -> Iterator[Source]:
    """One native record for each row. A row that is refused carries its reasons.

    How each column was read is put in `read`.
    """
    rows = [Row(source) for source in sources]
    if usable := [row for row in rows if not row.source.refused]:
        file = sources[0].file
        try:
            warnings = _fill(usable, mapped, read)
        except TableError as error:
            raise DataError([Problem(file, None, str(error))]) from None
        problems += [Problem(file, None, warning, "warning") for warning in warnings]
    # Popped, so that each row's cells are freed as its item is made.
    sources.clear()
    usable.clear()
    rows.reverse()
    while rows:
        row = rows.pop()
        yield Source(row.fields, row.source.file, row.source.line, row.source.problems)


def _fill(rows: list[Row], mapped: Mapping[str, str], read: dict[str, str]) -> list[str]:
    """Fill in the fields of every row. Gives the warnings about the table as a whole."""
    orders = dict.fromkeys(tuple(row.source.fields) for row in rows)
    every = dict.fromkeys(name for order in orders for name in order)
    names = [name for name in every if not all(map(is_empty, cells_of(rows, name)))]
    table = Table(rows, lay_out(names, mapped, partial(_suits, rows, names)))
    for name, reading in _READINGS.items():
        table.fill(name, reading)
    for fill in (fill_options, fill_answers, fill_segments, fill_evidence):
        fill(table)
    warnings = [*fill_others(table), *doubts(table, names)]
    read.update(table.layout.readings(list(every)))
    return warnings


def _suits(rows: list[Row], names: list[str], name: str, column: str) -> bool:
    """Whether a column with a field's name holds that field. Many are everyday words."""
    cells = (cell for cell in cells_of(rows, column) if not is_empty(cell))
    if bare(column) in EVIDENCE_IN_BENCHMARKS:
        return times.holds_stretches(cells)
    if name in ("segment", "evidence"):
        return times.holds_times(cells)
    if name == "id" and bare(column) != "id":
        ids = list(map(str, cells))
        return len(set(ids)) == len(ids)
    if name == "version":
        return all(typed(cell) == 1 for cell in cells)
    if _READINGS.get(name) is structure_of:
        opening = r"\s*\{" if name in ("tags", "extra") else r"\s*\[\s*\{"
        return any(re.match(opening, str(cell)) for cell in cells)
    return name != "cue" or any(
        (meaning := meaning_of(other.partition(":")[0])) and meaning.field.startswith("evidence")
        for other in names
    )
