"""Tables as a LaTeX document, with booktabs rules. Each table can be copied out on its own."""

from collections.abc import Iterable, Iterator, Sequence

from anchor_av.reporting.tables import Cell, Figure, Table, cell_text
from anchor_av.reporting.views.latex_text import escaped, printed_length

_PREAMBLE = r"""\documentclass{article}
\usepackage[T1]{fontenc}
\IfFileExists{lmodern.sty}{\usepackage{lmodern}}{}
\usepackage[a4paper,margin=2cm]{geometry}
\usepackage{array,booktabs,longtable}
\setlength{\parindent}{0pt}
\setlength{\parskip}{0.5em}
\begin{document}
\raggedright"""
# A longtable that starts a new page would leave its heading behind on the last one.
_KEEP_ROOM = r"\ifdim\dimexpr\pagegoal-\pagetotal\relax<14\baselineskip\newpage\fi"
# Widths are in characters of the tables' font; this many fit between the margins.
_LINE = 104
_PADDING = 2
_WIDEST_VALUE = 28
# The labels give way to the values until they are down to this.
_LABEL_ROOM = 44


def render_latex(tables: Iterable[Table], notices: Sequence[str]) -> str:
    blocks = [_PREAMBLE, *(rf"\emph{{{escaped(notice)}}}" for notice in notices)]
    for table in tables:
        blocks += [_KEEP_ROOM, rf"\subsection*{{{escaped(table.title)}}}"]
        if table.rows:
            blocks += ("\n".join(_longtable(table, widths)) for widths in _blocks(table))
        blocks += (rf"{{\footnotesize {escaped(note)}\par}}" for note in table.notes)
    return "\n\n".join([*blocks, r"\end{document}"]) + "\n"


def _blocks(table: Table) -> Iterator[dict[int, float]]:
    """Each column's width, in as many blocks as it takes: scaled down, type gets too small."""
    wanted = [_width(table, index) + _PADDING for index in range(len(table.columns))]
    values = {i: min(w, _WIDEST_VALUE) for i, w in enumerate(wanted) if i >= table.labels}
    room = max(_LABEL_ROOM, _LINE - sum(values.values()))
    labels = dict(enumerate(_shared(wanted[: table.labels], room)))
    block = dict(labels)
    for index, width in values.items():
        if len(block) > len(labels) and sum(block.values()) + width > _LINE + 0.01:
            yield block
            block = dict(labels)
        block[index] = width
    yield block


def _shared(wanted: Sequence[int], room: float) -> list[float]:
    """Narrow columns get what they want, and the wide ones share the rest equally."""
    for taken, width in enumerate(sorted(wanted)):
        share = room / (len(wanted) - taken)
        if width > share:
            return [min(each, share) for each in wanted]
        room -= width
    return list(wanted)


def _width(table: Table, index: int) -> int:
    lines = [line for row in table.rows for line in _lines(row[index])]
    # One more for a heading, as letters run wider than digits.
    headings = (printed_length(word) + 1 for word in table.columns[index].split())
    return max(3, *map(printed_length, lines), *headings)


def _lines(cell: Cell) -> list[str]:
    if isinstance(cell, Figure):
        return [line for line in (cell.value, cell.interval, *cell.counts) if line]
    return [cell_text(cell)]


def _longtable(table: Table, widths: dict[int, float]) -> Iterator[str]:
    yield r"{\footnotesize\setlength{\tabcolsep}{3pt}"
    yield r"\begin{longtable}[l]{"
    for index, width in widths.items():
        side = "raggedright" if index < table.labels else "raggedleft"
        # Rounded down, and of the line, so that the table fits whatever page it is copied to.
        share = int(1000 * width / _LINE) / 1000
        yield rf"  >{{\{side}\arraybackslash}}p{{\dimexpr {share}\linewidth-2\tabcolsep}}"
    yield r"}\toprule"
    yield " & ".join(escaped(table.columns[index]) for index in widths) + r" \\"
    yield r"\midrule\endhead\bottomrule\endfoot"
    stacked = any(len(_lines(row[index])) > 1 for row in table.rows for index in widths)
    for row in table.rows:
        cells = (_cell(row[index]) for index in widths)
        yield " & ".join(cells) + (r" \\\addlinespace" if stacked else r" \\")
    yield r"\end{longtable}}"


def _cell(cell: Cell) -> str:
    first, *rest = map(escaped, _lines(cell))
    if not isinstance(cell, Figure):
        return first
    return r"\par ".join([rf"\textbf{{{first}}}", *rest])
