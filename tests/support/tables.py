"""Tables in each kind of file, for tests of the readers."""

import csv
import io
import json
from pathlib import Path

import openpyxl
import pyarrow
import pyarrow.parquet


def write_csv(rows, name="table.csv", *, delimiter=",", encoding="utf-8", above="", **dialect):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, **dialect).writerows(rows)
    Path(name).write_bytes((above + text.getvalue()).encode(encoding))
    return Path(name)


def write_xlsx(rows, name="table.xlsx", *, formats=None, merged=(), sheets=None):
    """`formats` gives cells such as "C2" a number format; `sheets` come before the table's."""
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, content in {**(sheets or {}), "Questions": rows}.items():
        sheet = book.create_sheet(title)
        for row in content:
            sheet.append(row)
    for cell, number_format in (formats or {}).items():
        sheet[cell].number_format = number_format
    for cells in merged:
        sheet.merge_cells(cells)
    book.save(name)
    return Path(name)


def as_records(rows):
    return [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]


def write_parquet(rows, name="table.parquet", metadata=None):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    pyarrow.parquet.write_table(
        pyarrow.Table.from_pylist(as_records(rows), metadata=metadata), name
    )
    return Path(name)


def write_jsonl(rows, name="table.jsonl"):
    Path(name).write_text("".join(f"{json.dumps(record)}\n" for record in as_records(rows)))
    return Path(name)


def write_json(rows, name="table.json"):
    Path(name).write_text(json.dumps(as_records(rows), indent=1))
    return Path(name)
