"""What the commands print: results on standard output, all else on standard error."""

import logging
import shlex
import sys
from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, NoReturn

import typer
from rich.console import Console

from anchor_av.core.errors import Problem
from anchor_av.running.progress import console, log, plain

if TYPE_CHECKING:
    from anchor_av.reporting.report import Report
    from anchor_av.scoring.metrics import Answer

_STYLES = {logging.WARNING: "yellow", logging.ERROR: "red"}
# Off a terminal there is no edge to fit, and wide tables are easier for programs to read.
_PIPED_WIDTH = 200


class _Handler(logging.Handler):
    """Prints each message once."""

    def __init__(self) -> None:
        super().__init__()
        self._said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (message := record.getMessage()) not in self._said:
            self._said.add(message)
            console.print(plain(message, _STYLES.get(record.levelno, "")), soft_wrap=True)


def show_log() -> None:
    log.handlers = [_Handler()]
    log.setLevel(logging.INFO)
    log.propagate = False


def print_error(message: str) -> None:
    console.print(plain(f"Error: {message}", "red"), soft_wrap=True)


def say(text: str, style: str = "") -> None:
    output().print(plain(text, style), soft_wrap=True)


def output() -> Console:
    screen = Console(highlight=False)
    return screen if screen.is_terminal else Console(highlight=False, width=_PIPED_WIDTH)


def describe(problems: Iterable[Problem]) -> Iterable[str]:
    return (f"warning: {p}" if p.severity == "warning" else str(p) for p in problems)


def show(report: "Report", *, brief: bool = False, then: str = "") -> None:
    """Print a report's main tables or, for a run, only one screen of them."""
    from anchor_av.reporting.summary import next_command, print_summary
    from anchor_av.reporting.terminal import print_tables

    if brief and {"leaderboard", "setup"} <= report.tables.keys():
        print_summary(report, output())
        then = next_command(report)
    else:
        print_tables(report.main_tables, report.notices, output())
    if report.path:
        log.info("Report: %s", report.path)
    if then:
        log.info("Next: %s", then)


def finish(report: "Report", *, about: str = "", then: str = "", brief: bool = False) -> NoReturn:
    """Print a report and exit. With `about`, tables of that name stand for the rest."""
    if about and about in report.tables:
        wanted = (about, "usage", "failures")
        tables = {name: table for name, table in report.tables.items() if name.startswith(wanted)}
        report = replace(report, tables=tables)
    show(report, brief=brief, then=then)
    raise typer.Exit(0 if report.complete else 1)


def finish_build(report: "Report", *, then: str) -> NoReturn:
    """Print a build's report and exit. `then` is the next command, with braces for the items."""
    items = report.path.with_name("items.jsonl") if report.path else None
    built = shlex.quote(str(items)) if items and items.stat().st_size else ""
    finish(report, then=built and then.format(built))


def print_answer(answer: "Answer") -> None:
    say(answer.answer or f"No answer ({answer.status}). {answer.text}", "bold")
    cited = [c for c in answer.citations if c.written or c.boxes or c.description]
    for citation in cited:
        when = ", ".join(f"{start:.1f}-{end:.1f} s" for start, end in citation.written)
        say(f"  {citation.cue}, {when or 'no time'}: {citation.description}")
        for quote in citation.quotes:
            say(f'    quote: "{quote}"')
        for box in citation.boxes:
            if box.xyxy:
                corners = ", ".join(f"{corner:.2f}" for corner in box.xyxy)
                say(f"    box at {box.seconds:.2f} s: [{corners}]")
            else:
                say("    a box that cannot be read")
    if not cited:
        say("  It cites no evidence.")
    for doubt in answer.doubts:
        say(doubt, "yellow")
    if shown := answer.shown:
        guided = "; guided field by field" if shown.guided else ""
        log.info("Frames shown: %d; sound: %s%s.", len(shown.frame_seconds), shown.sound, guided)


def print_file(pieces: Iterable[str]) -> None:
    """Print the bytes that a file would get, whatever the terminal's encoding and line ends."""
    sys.stdout.buffer.writelines(piece.encode() for piece in pieces)
    sys.stdout.buffer.flush()
