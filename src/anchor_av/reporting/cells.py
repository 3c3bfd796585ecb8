"""The numbers in a table, for a program."""

from collections.abc import Iterator, Sequence
from typing import Any

from anchor_av.core.errors import SetupError
from anchor_av.reporting.tables import Cell, Figure, Table, cell_text

FIELDS = (
    *("value", "unit", "low", "high", "groups", "attempted", "scored", "failed", "text"),
    *("least", "most"),
)
# What joins a model and its condition in one label. It is not on a keyboard.
_JOINT = " · "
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
    in_words = isinstance(cell, str) or (isinstance(cell, Figure) and cell.extremes)
    return cell_text(cell) if in_words else _number(cell)


def cell_records(table: Table) -> Iterator[dict[str, Any]]:
    """Words, such as "unknown" for a cost, are in `text` alone, so that `value` can be summed."""
    headings = [_free(heading) for heading in table.columns[: table.labels]]
    for row in table.rows:
        labels = dict(zip(headings, row, strict=False))
        if table.labels == len(table.columns):
            yield labels
        for column, cell in list(zip(table.columns, row, strict=True))[table.labels :]:
            plain = {"value": _number(cell), "text": cell_text(cell)}
            fields = figure_fields(cell) if isinstance(cell, Figure) else plain
            yield {**labels, "column": column, **dict.fromkeys(FIELDS), **fields}


def _free(heading: str) -> str:
    """A breakdown is headed by a user's tag, which may be called `text` or `unit`."""
    return f"tag:{heading}" if heading in ("column", *FIELDS) else heading


def _matches(wanted: Sequence[str], labels: Sequence[Cell]) -> bool:
    """In the row's order, or "A, B" would be given the difference of B from A."""
    own = (part for label in labels for part in cell_text(label).split(_JOINT))
    return all(part in own for label in wanted for part in str(label).split(_JOINT))


def _number(cell: Cell) -> float | None:
    if isinstance(cell, Figure):
        return cell.mean
    return None if isinstance(cell, str) else cell


def figure_fields(figure: Figure) -> dict[str, Any]:
    estimate = figure.estimate
    low, high = (None if figure.extremes else estimate.interval) or (None, None)
    least, most = figure.extremes or (None, None)
    printed = " ".join(filter(None, (figure.value, figure.interval)))
    return {
        "value": figure.mean,
        "unit": figure.unit,
        "low": low,
        "high": high,
        "groups": estimate.groups,
        "attempted": estimate.attempted,
        "scored": estimate.scored,
        "failed": estimate.failed,
        "text": "; ".join([printed, *figure.counts]),
        "least": least,
        "most": most,
    }
