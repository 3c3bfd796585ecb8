"""A whole table, and the native records that its rows are being turned into."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from anchor_av.formats.files.records import Source
from anchor_av.formats.table.cells import CellError, is_empty
from anchor_av.formats.table.layout import Layout
from anchor_av.formats.values import shown


@dataclass(slots=True, eq=False)
class Row:
    source: Source
    # The native record, so far.
    fields: dict[str, Any] = field(default_factory=dict)


def cells_of(rows: Iterable[Row], column: str) -> Iterator[Any]:
    return (row.source.fields.get(column) for row in rows)


@dataclass(frozen=True)
class Table:
    rows: list[Row]
    layout: Layout

    def each(self, column: str, reading: Callable[[Any], Any]) -> Iterator[tuple[Row, Any]]:
        """Each row with its cell as read. One that cannot be read refuses its row."""
        for row in self.rows:
            try:
                yield row, reading(row.source.fields.get(column))
            except CellError as error:
                self.refuse(row, column, str(error))

    def refuse(self, row: Row, column: str, cause: str) -> None:
        row.source.refuse(f"{shown(self.layout.written(column))} {cause}")

    def fill(self, name: str, reading: Callable[[Any], Any]) -> None:
        if column := self.layout.columns.get(name):
            for row, value in self.each(column, reading):
                if not is_empty(value):
                    row.fields[name] = value
