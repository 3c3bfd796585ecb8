"""Print a run on one screen: a row for each model, and then what needs attention."""

import shlex
from collections.abc import Iterator
from dataclasses import replace
from textwrap import wrap

from rich.console import Console

from anchor_av.reporting.cells import Cell, EstimateCell, cell_text, plural
from anchor_av.reporting.report import Report
from anchor_av.reporting.tables import Table
from anchor_av.reporting.terminal import print_table
from anchor_av.running.progress import plain

_WIDTH = 100
# What is left of 25 lines beside the progress, a table of two models, and the next command.
_ATTENTION_LINES = 9
_MOST_FAILURES = 2
_UNLISTED = ("Sound", "Conciseness", "Tokens")
_FROM = {"gap": ("Grounded", "Gap"), "audit": ("Relied on", "Wrong reasons")}


def print_summary(report: Report, console: Console) -> None:
    for table in (*(t for t in report.tables.values() if t.headline), _overview(report)):
        print_table(table, console, brief=True)
    attention = list(_attention(report))
    room = _ATTENTION_LINES
    for shown, text in enumerate(attention):
        lines = wrap(
            text, min(_WIDTH, console.width), break_long_words=False, break_on_hyphens=False
        )
        if (room := room - len(lines)) < 0 and shown:
            left = plural(len(attention) - shown, "more notice")
            console.print(plain(f"The report, or -v, has {left}.", "yellow"))
            break
        console.print(plain("\n".join(lines), "yellow"), soft_wrap=True)


def next_command(report: Report) -> str:
    folder = shlex.quote(str(report.path.parent)) if report.path else "RUN"
    if "failures" in report.tables and "audit" not in report.tables:
        return "the same command, to retry what failed"
    unaudited = "gap" in report.tables and "audit" not in report.tables
    return f"anchor audit {folder} --dry-run" if unaudited else f"anchor studio {folder}"


def _overview(report: Report) -> Table:
    """Return the leaderboard's scores, with the main columns of the gap and the audit."""
    board = report.tables["leaderboard"]
    picked = [(board, name) for name in board.columns[1:] if name not in _UNLISTED]
    picked[1:1] = [
        (report.tables[name], heading)
        for name, headings in _FROM.items()
        for heading in headings
        if name in report.tables and heading not in board.columns
    ]

    def cell(table: Table, heading: str, label: Cell) -> Cell:
        at = table.columns.index(heading)
        return next((row[at] for row in table.rows if row[0] == label), None)

    rows = [[row[0], *(cell(*each, row[0]) for each in picked)] for row in board.rows]
    for row in rows:
        # Only the first figures have room for their intervals.
        row[4:] = [_bare(one) for one in row[4:]]
        scored = [
            one.estimate.scored for one in row if isinstance(one, EstimateCell) and one.counted
        ]
        row.append(f"n={scored[0]}" if scored else "")
    notes = ["Grounded: it cites the reference's evidence. Gap: right but not grounded."] * (
        "gap" in report.tables
    )
    usage = report.rows("usage") if "usage" in report.tables else []
    if spent := sum(row["value"] or 0 for row in usage if row["column"] == "Cost ($)"):
        notes.append(f"This folder has spent ${spent:,.2f} at known prices.")
    return Table(
        "overview", "Results", ["Model", *(name for _, name in picked), ""], rows, notes=notes
    )


def _bare(cell: Cell) -> Cell:
    return (
        replace(cell, estimate=replace(cell.estimate, interval=None))
        if isinstance(cell, EstimateCell)
        else cell
    )


def _attention(report: Report) -> Iterator[str]:
    failures = report.tables["failures"].rows if "failures" in report.tables else ()
    for whose, reason, _, count in failures[:_MOST_FAILURES]:
        yield f"{count} failed for {whose}: {cell_text(reason)}"
    if len(failures) > _MOST_FAILURES:
        others = plural(len(failures) - _MOST_FAILURES, "other reason")
        yield f"The report has {others} for failures."
    yield from report.notices
