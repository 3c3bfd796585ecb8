"""Tables for other programs, at full precision: long-form CSV, and JSON."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from anchor_av.formats.files.cells import csv_lines
from anchor_av.reporting.cells import FIELDS, figure_fields
from anchor_av.reporting.report import Report
from anchor_av.reporting.tables import Cell, Figure, Table

JSON_VERSION = 1


def render_json(report: Report) -> str:
    tables = [
        {
            "name": table.name,
            "title": table.title,
            "columns": list(table.columns),
            "labels": table.labels,
            "rows": [
                [figure_fields(c) if isinstance(c, Figure) else c for c in r] for r in table.rows
            ],
            "notes": list(table.notes),
        }
        for table in report.tables.values()
    ]
    content = {
        "version": JSON_VERSION,
        "complete": report.complete,
        "notices": report.notices,
        "tables": tables,
    }
    return json.dumps(content, indent=2, allow_nan=False) + "\n"


def render_csv(tables: Sequence[Table], notices: Sequence[str]) -> str:
    labels = [f"label_{n + 1}" for n in range(max((table.labels for table in tables), default=0))]
    header = ["kind", "table", *labels, "column", *FIELDS]
    records: list[dict[str, Any]] = [{"kind": "notice", "text": notice} for notice in notices]
    for table in tables:
        records += ({"table": table.name, **record} for record in _records(table, labels))
    return "".join(csv_lines([header, *(map(record.get, header) for record in records)]))


def _records(table: Table, labels: Sequence[str]) -> Iterator[dict[str, Any]]:
    def labelled(cells: Sequence[Cell]) -> dict[str, Any]:
        return dict(zip(labels, cells[: table.labels], strict=False))

    yield {"kind": "title", **labelled(table.columns), "text": table.title}
    for row in table.rows:
        values = list(zip(table.columns, row, strict=True))[table.labels :]
        for column, cell in values or [("", None)]:
            fields = figure_fields(cell) if isinstance(cell, Figure) else {"value": cell}
            yield {"kind": "value", **labelled(row), "column": column, **fields}
    for note in table.notes:
        yield {"kind": "note", "text": note}
