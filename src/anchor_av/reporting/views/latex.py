"""Render tables as a LaTeX document or as bare `tabular`s, with all text escaped."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from anchor_av.reporting.cells import Cell, EstimateCell, cell_text
from anchor_av.reporting.tables import Table

_COMMANDS = r"""
    \ textbackslash  ~ textasciitilde  ^ textasciicircum  ` textasciigrave  | textbar
    < textless  > textgreater  " textquotedbl  ' textquotesingle  · textperiodcentered
    ‘ textquoteleft  ’ textquoteright  “ textquotedblleft  ” textquotedblright
    – textendash  — textemdash  … dots  ° textdegree  € texteuro  £ pounds  † dag  § S
    ß ss  æ ae  Æ AE  œ oe  Œ OE  ı i  ø o  Ø O  ł l  Ł L
"""
_FORMULAS = "× times  ± pm  ≤ leq  ≥ geq  ≈ approx  → rightarrow  α alpha  κ kappa  Δ Delta  μ mu"
_PAIR = re.compile(r"(\S) (\w+)")
_SYMBOLS = {
    **{mark: f"\\{mark}" for mark in "#$%&_{}"},
    # Braced, or they would be taken as part of a line break before them.
    **{mark: f"{{{mark}}}" for mark in "[]*"},
    **{mark: f"\\{name}{{}}" for mark, name in _PAIR.findall(_COMMANDS)},
    **{mark: f"$\\{name}$" for mark, name in _PAIR.findall(_FORMULAS)},
    "−": "$-$",
}
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327\u0328",
        "`'^~=u.\"rHvck",
        strict=True,
    )
)
_GAPS = re.compile(r"[\s\x00-\x1f\x7f-\x9f]+")
# A longer word may break anywhere, or a path or a key would run off the page.
_LONGEST_WORD = 14


def escaped(text: str, *, breakable: bool = True) -> str:
    # A character that the standard fonts lack is written as its code point: `<U+732B>`.
    words = _GAPS.sub(" ", unicodedata.normalize("NFC", text)).split()
    return " ".join(_word(word, breakable) for word in words)


def printed_length(text: str) -> int:
    return sum(8 if "U+" in _character(character) else 1 for character in text)


def _word(word: str, breakable: bool) -> str:
    pieces = [_character(character) for character in word]
    if breakable and printed_length(word) > _LONGEST_WORD:
        # After a separator if that is possible, since the other breaks carry a penalty.
        breaks = (r"\allowbreak{}" if mark in "/-_.:," else r"\penalty900{}" for mark in word[:-1])
        return "".join(map(str.__add__, pieces, breaks)) + pieces[-1]
    return re.sub(r"([-,])(?=\1)", r"\1{}", "".join(pieces))


def _character(character: str) -> str:
    if character in _SYMBOLS or character.isascii():
        return _SYMBOLS.get(character, character)
    parts = unicodedata.normalize("NFD", character)
    if parts[0].isascii() and parts[0].isalpha() and parts[1:] in _ACCENTS:
        return f"\\{_ACCENTS[parts[1:]]}{{{parts[0]}}}"
    return rf"\textless{{}}U+{ord(character):04X}\textgreater{{}}"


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
    """Yield each column's width, in as many blocks as it takes: scaled down, type gets
    too small.
    """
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
    headings = (printed_length(word) + 1 for word in table.headings[index].split())
    return max(3, *map(printed_length, lines), *headings)


def _lines(cell: Cell) -> list[str]:
    if isinstance(cell, EstimateCell):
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
    yield " & ".join(escaped(table.headings[index]) for index in widths) + r" \\"
    yield r"\midrule\endhead\bottomrule\endfoot"
    stacked = any(len(_lines(row[index])) > 1 for row in table.rows for index in widths)
    for row in table.rows:
        cells = (_cell(row[index]) for index in widths)
        yield " & ".join(cells) + (r" \\\addlinespace" if stacked else r" \\")
    yield r"\end{longtable}}"


def _cell(cell: Cell) -> str:
    first, *rest = map(escaped, _lines(cell))
    if not isinstance(cell, EstimateCell):
        return first
    return r"\par ".join([first if cell.best is False else rf"\textbf{{{first}}}", *rest])


# These columns never wrap, and people edit the file.
_escaped = partial(escaped, breakable=False)


def render_tabulars(tables: Iterable[Table], notices: Sequence[str]) -> str:
    """Return bare LaTeX tables. Counts and notes are comments, but failures are printed."""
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
    yield _line(map(_escaped, table.headings))
    yield r"\midrule"
    for row in table.rows:
        counts = dict.fromkeys(
            ", ".join(cell.counts) for cell in row if isinstance(cell, EstimateCell)
        )
        remark = "; ".join(filter(None, counts))
        yield _line(map(_figure, row)) + f" {_comment(remark)}" * bool(remark)
        for small in ([_interval(cell) for cell in row], [_failed(cell) for cell in row]):
            if any(small):
                yield _line(text and rf"{{\scriptsize {_escaped(text)}}}" for text in small)
    yield r"\bottomrule"
    yield r"\end{tabular}"


def _figure(cell: Cell) -> str:
    text = _escaped(cell_text(cell))
    return rf"\textbf{{{text}}}" if isinstance(cell, EstimateCell) and cell.best else text


def _line(cells: Iterable[str]) -> str:
    return " & ".join(cells) + r" \\"


def _interval(cell: Cell) -> str:
    return cell.interval if isinstance(cell, EstimateCell) else ""


def _failed(cell: Cell) -> str:
    counts = cell.counts if isinstance(cell, EstimateCell) else []
    return "".join(count for count in counts if count.endswith("failed"))


def _comment(text: str) -> str:
    # On one line, and without the carets by which TeX spells a line's end.
    return "% " + " ".join(text.replace("^", " ").encode("ascii", "replace").decode().split())
