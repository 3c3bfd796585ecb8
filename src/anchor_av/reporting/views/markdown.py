"""Tables as GitHub-flavoured Markdown."""

import re
from collections.abc import Iterable, Iterator, Sequence

from anchor_av.reporting.tables import Cell, Figure, Table, cell_text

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
    yield map(_escaped, table.columns)
    yield (":--" if index < table.labels else "--:" for index in range(len(table.columns)))
    for row in table.rows:
        yield map(_cell, row)


def _cell(cell: Cell) -> str:
    if not isinstance(cell, Figure):
        return _escaped(cell_text(cell))
    below = filter(None, (cell.interval, *cell.counts))
    return "<br>".join([f"**{_escaped(cell.value)}**", *map(_escaped, below)])


def _escaped(text: str) -> str:
    line = _GAPS.sub(" ", text).strip()
    return _NUMBERED.sub(r"\1\\", _MARKUP.sub(r"\\\g<0>", line))
