"""Tables as bare LaTeX `tabular`s, which a paper can `\\input` into a float of its own."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from anchor_av.reporting.tables import Cell, Figure, Table, cell_text
from anchor_av.reporting.views.latex_text import escaped

# These columns never wrap, and people edit the file.
_escaped = partial(escaped, breakable=False)


def render_tabulars(tables: Iterable[Table], notices: Sequence[str]) -> str:
    """Counts and notes are comments, for the caption. Failures are printed: they bias a mean."""
    lines = [_comment("Needs the package booktabs, and the T1 font encoding.")]
    lines += map(_comment, notices)
    for number, table in enumerate(tables):
        lines += [r"\par\medskip"] * bool(number)
        lines += [*map(_comment, (table.title, *table.notes)), *_tabular(table)]
    # Or the end of the file would add a space beside the table.
    return "\n".join(lines) + "%\n"


def _tabular(table: Table) -> Iterator[str]:
    yield rf"\begin{{tabular}}{{{'l' * table.labels}{'r' * (len(table.columns) - table.labels)}}}"
    yield r"\toprule"
    yield _line(map(_escaped, table.columns))
    yield r"\midrule"
    for row in table.rows:
        counts = dict.fromkeys(", ".join(cell.counts) for cell in row if isinstance(cell, Figure))
        remark = "; ".join(filter(None, counts))
        yield _line(_escaped(cell_text(cell)) for cell in row) + f" {_comment(remark)}" * bool(
            remark
        )
        for small in ([_interval(cell) for cell in row], [_failed(cell) for cell in row]):
            if any(small):
                yield _line(text and rf"{{\scriptsize {_escaped(text)}}}" for text in small)
    yield r"\bottomrule"
    yield r"\end{tabular}"


def _line(cells: Iterable[str]) -> str:
    return " & ".join(cells) + r" \\"


def _interval(cell: Cell) -> str:
    return cell.interval if isinstance(cell, Figure) else ""


def _failed(cell: Cell) -> str:
    counts = cell.counts if isinstance(cell, Figure) else []
    return "".join(count for count in counts if count.endswith("failed"))


def _comment(text: str) -> str:
    """On one line, and without the carets by which TeX spells a line's end."""
    return "% " + " ".join(text.replace("^", " ").encode("ascii", "replace").decode().split())
