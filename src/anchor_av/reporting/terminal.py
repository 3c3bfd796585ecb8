"""Print tables for a terminal."""

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import replace
from io import StringIO

from rich import box
from rich.bar import Bar
from rich.console import Console
from rich.table import Table as Grid
from rich.text import Text

from anchor_av.reporting.cells import Cell, EstimateCell, cell_text
from anchor_av.reporting.tables import Table
from anchor_av.running.progress import plain

_PADDING = 2
_LABEL_WIDTH = 24
_BAR_WIDTH = 40
_TEXT_WIDTH = 100
_HEADING_LINES = 3


def tables_text(tables: Sequence[Table], notices: Sequence[str]) -> str:
    text = StringIO()
    # In a notebook the library would show the tables itself, and write nothing.
    console = Console(file=text, width=_TEXT_WIDTH, force_terminal=False, force_jupyter=False)
    print_tables(tables, notices, console)
    return text.getvalue().rstrip()


def print_tables(tables: Sequence[Table], notices: Sequence[str], console: Console) -> None:
    for notice in notices:
        console.print(plain(notice, "yellow"))
    if notices:
        console.print()
    for table in tables:
        print_table(table, console)
        if table.name.startswith("cue-removal"):
            _print_bars(table, console)


def print_table(table: Table, console: Console, *, brief: bool = False) -> None:
    """Print a table. If `brief`, each row takes one line, and counts are left out."""
    console.print(plain(table.title, "bold"))
    table = replace(table, columns=table.headings)
    if brief:
        table = replace(table, rows=[list(map(_on_one_line, row)) for row in table.rows])
    for columns in _fitting(table, console.width) if table.rows else ():
        grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
        for index in columns:
            heading = plain(table.columns[index])
            if index < table.labels:
                grid.add_column(heading, overflow="fold")
            else:
                grid.add_column(heading, justify="right", width=_width(table, index))
        for row in table.rows:
            grid.add_row(*(_text(row[index]) for index in columns))
        console.print(grid)
        if not brief:
            console.print()
    for note in table.notes:
        console.print(plain(note, "dim"))
    if table.notes:
        console.print()


def _on_one_line(cell: Cell) -> Cell:
    return f"{cell.value} {cell.interval}".rstrip() if isinstance(cell, EstimateCell) else cell


def _print_bars(table: Table, console: Console) -> None:
    for model, measure, *cells in table.rows:
        if measure != "Accuracy":
            continue
        console.print(plain(cell_text(model)))
        grid = Grid.grid(padding=(0, 2))
        for heading, cell in zip(table.columns[2:], cells, strict=True):
            mean = cell.mean if isinstance(cell, EstimateCell) else None
            grid.add_row(
                plain(f"  {heading}"), Bar(1, 0, mean or 0, width=_BAR_WIDTH), cell_text(cell)
            )
        console.print(grid)
        console.print()


def _fitting(table: Table, width: int) -> Iterator[list[int]]:
    """Yield columns in as many blocks as it takes, since a squeezed table would cut
    numbers short.
    """
    labels = list(range(table.labels))
    room = width - sum(min(_width(table, index), _LABEL_WIDTH) + _PADDING for index in labels)
    block: list[int] = []
    for index in range(table.labels, len(table.columns)):
        if block and sum(_width(table, i) + _PADDING for i in (*block, index)) > room:
            yield labels + block
            block = []
        block.append(index)
    yield labels + block


def _width(table: Table, index: int) -> int:
    lines = [line for row in table.rows for line in _text(row[index]).plain.splitlines()]
    heading = table.columns[index]
    width = max(len(line) for line in (*lines, *heading.split(), " "))
    while len(textwrap.wrap(heading, width, break_on_hyphens=False)) > _HEADING_LINES:
        width += 1
    return width


def _text(cell: Cell) -> Text:
    text = plain(cell_text(cell))
    if isinstance(cell, EstimateCell):
        text.stylize("bold")
        for line in filter(None, (cell.interval, *cell.counts)):
            text.append(f"\n{line}", "red" if line.endswith("failed") else "dim")
    return text
