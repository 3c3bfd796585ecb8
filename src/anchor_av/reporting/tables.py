"""The table: what every view of a report is made from."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from anchor_av.core.errors import SetupError
from anchor_av.reporting.cells import Cell, EstimateCell, cell_text, figure_fields, plural
from anchor_av.reporting.pages import notebook_html


@dataclass(frozen=True, repr=False)
class Table:
    """The first `labels` columns say what a row is about; the others hold its values."""

    name: str
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    labels: int = 1
    notes: Sequence[str] = ()
    # Whether a terminal shows it first, as it does a benchmark's own table.
    headline: bool = False
    # Draws the table as a Matplotlib figure, so that a plot and its table cannot disagree.
    plot: Callable[["Table"], Any] | None = field(default=None, compare=False)

    @property
    def headings(self) -> list[str]:
        """The columns as people read them. More "Hallucination" would not sound better."""
        rated = {
            index
            for row in self.rows
            for index, cell in enumerate(row)
            if isinstance(cell, EstimateCell) and cell.unit == "rating"
        }
        return [name + " (5 is best)" * (n in rated) for n, name in enumerate(self.columns)]

    def __repr__(self) -> str:
        return f"<Table {self.name}: {plural(len(self.rows), 'row')} of {', '.join(self.columns)}>"

    def _repr_html_(self) -> str:
        return notebook_html([self])


FIELDS = (
    *("value", "unit", "low", "high", "groups", "attempted", "scored", "failed", "text"),
    *("least", "most"),
)
# What joins a model and its condition in one label. It is not on a keyboard.
JOINT = " · "
_ROWS_LISTED = 20


def value_in(table: Table, column: str, labels: Sequence[str]) -> float | str | None:
    columns = list(table.columns[table.labels :])
    if column not in columns:
        raise SetupError(f"{table.name} has no column {column!r}. It has: {', '.join(columns)}.")
    found = [row for row in table.rows if _matches(labels, row[: table.labels])]
    if len(found) != 1:
        own = [" / ".join(map(cell_text, row[: table.labels])) for row in found or table.rows]
        listing = "; ".join(own[:_ROWS_LISTED]) + "; ..." * (len(own) > _ROWS_LISTED)
        fault = f"{len(found)} rows for {list(labels)}. Add a label" if found else "no such row"
        raise SetupError(f"{table.name} has {fault}. The rows are: {listing}.")
    cell = found[0][table.labels + columns.index(column)]
    in_words = isinstance(cell, str) or (isinstance(cell, EstimateCell) and cell.extremes)
    return cell_text(cell) if in_words else _number(cell)


def cell_records(table: Table) -> Iterator[dict[str, Any]]:
    """Yield a record for each cell. Words such as "unknown" are in `text`, never in `value`."""
    headings = [_free(heading) for heading in table.columns[: table.labels]]
    for row in table.rows:
        labels = dict(zip(headings, row, strict=False))
        if table.labels == len(table.columns):
            yield labels
        for column, cell in list(zip(table.columns, row, strict=True))[table.labels :]:
            plain = {"value": _number(cell), "text": cell_text(cell)}
            fields = figure_fields(cell) if isinstance(cell, EstimateCell) else plain
            yield {**labels, "column": column, **dict.fromkeys(FIELDS), **fields}


def _free(heading: str) -> str:
    # A breakdown is headed by a user's tag, which may be called `text` or `unit`.
    return f"tag:{heading}" if heading in ("column", *FIELDS) else heading


def _matches(wanted: Sequence[str], labels: Sequence[Cell]) -> bool:
    # In the row's order, or "A, B" would be given the difference of B from A.
    own = (part for label in labels for part in cell_text(label).split(JOINT))
    return all(part in own for label in wanted for part in str(label).split(JOINT))


def _number(cell: Cell) -> float | None:
    if isinstance(cell, EstimateCell):
        return cell.mean
    return None if isinstance(cell, str) else cell
