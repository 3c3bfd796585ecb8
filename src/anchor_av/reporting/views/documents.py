"""Render a report as Markdown, CSV, JSON or LaTeX."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal

from anchor_av.core.errors import SetupError
from anchor_av.formats.files.csv import csv_lines
from anchor_av.reporting.cells import Cell, EstimateCell, cell_text, figure_fields
from anchor_av.reporting.report import Report
from anchor_av.reporting.tables import FIELDS, Table
from anchor_av.reporting.views.latex import render_latex, render_tabulars

# Markup anywhere; what opens a block at the start of a line; and what makes a bare link.
_MARKUP = re.compile(r"[\\`*_\[\]<>|&~$#@]|^[-+=](?![\d.])|:(?=//)|(?<=www)\.", re.IGNORECASE)
_NUMBERED = re.compile(r"^(\d+)(?=[.)](?: |$))")
_GAPS = re.compile(r"[\s\x00-\x1f\x7f-\x9f]+")


def render_markdown(tables: Iterable[Table], notices: Sequence[str]) -> str:
    blocks = [f"> {_escaped(notice)}" for notice in notices]
    for table in tables:
        blocks.append(f"## {_escaped(table.title)}")
        if table.rows:
            blocks.append("\n".join(f"| {' | '.join(cells)} |" for cells in _grid(table)))
        blocks += map(_escaped, table.notes)
    return "\n\n".join(blocks) + "\n"


def _grid(table: Table) -> Iterator[Iterable[str]]:
    yield map(_escaped, table.headings)
    yield (":--" if index < table.labels else "--:" for index in range(len(table.columns)))
    for row in table.rows:
        yield map(_cell, row)


def _cell(cell: Cell) -> str:
    if not isinstance(cell, EstimateCell):
        return _escaped(cell_text(cell))
    below = filter(None, (cell.interval, *cell.counts))
    return "<br>".join([f"**{_escaped(cell.value)}**", *map(_escaped, below)])


def _escaped(text: str) -> str:
    line = _GAPS.sub(" ", text).strip()
    return _NUMBERED.sub(r"\1\\", _MARKUP.sub(r"\\\g<0>", line))


JSON_VERSION = 1


def render_json(report: Report) -> str:
    tables = [
        {
            "name": table.name,
            "title": table.title,
            "columns": list(table.columns),
            "labels": table.labels,
            "rows": [
                [figure_fields(c) if isinstance(c, EstimateCell) else c for c in r]
                for r in table.rows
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
            fields = figure_fields(cell) if isinstance(cell, EstimateCell) else {"value": cell}
            yield {"kind": "value", **labelled(row), "column": column, **fields}
    for note in table.notes:
        yield {"kind": "note", "text": note}


TextFormat = Literal["md", "tex", "tabular", "csv", "json"]

_RENDERERS = {
    "md": render_markdown,
    "tex": render_latex,
    "tabular": render_tabulars,
    "csv": render_csv,
}


def render_report(report: Report, format: TextFormat) -> str:
    """Return every table of a report with its counts and notes, and the report's notices.

    `md` is Markdown, `tex` a whole LaTeX document, and `tabular` bare LaTeX tables for `\\input`.
    """
    if format == "json":
        return render_json(report)
    if format not in _RENDERERS:
        raise SetupError(
            f"There is no text format {format!r}. Choose: md, tex, tabular, csv, json."
        )
    return _RENDERERS[format](list(report.tables.values()), report.all_notices)
