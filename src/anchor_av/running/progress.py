"""Progress and messages, on standard error."""

import logging
import re
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn
from rich.text import Text

log = logging.getLogger("anchor_av")
console = Console(stderr=True, markup=False, highlight=False, emoji=False)

_LOG_EVERY_SECONDS = 30
_COUNT_EVERY_SECONDS = 0.5
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def plain(text: str, style: str = "") -> Text:
    """Return text from a user or a model, unable to act as markup or as a terminal command."""
    return Text(_CONTROL.sub("", text), style=style)


@contextmanager
def progress(title: str, total: int, *, announced: bool = True) -> Iterator[Callable[[], None]]:
    """Yield a function to call after each job: a bar on a terminal, else occasional lines."""
    if console.is_jupyter:
        with _counter(title, total) as count:
            yield count
        return
    bar = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(elapsed_when_finished=True),
        console=console,
        redirect_stdout=False,
        disable=not console.is_terminal,
    )
    task = bar.add_task(title, total=total)
    logged = time.monotonic()

    def advance() -> None:
        nonlocal logged
        bar.advance(task)
        if bar.disable and time.monotonic() - logged > _LOG_EVERY_SECONDS:
            logged = time.monotonic()
            log.info("%s: %d of %d", title, bar.tasks[0].completed, total)

    if bar.disable:
        if announced:
            log.info("%s: %d to do", title, total)
        yield advance
    else:
        with bar:
            yield advance


@contextmanager
def _counter(title: str, total: int) -> Iterator[Callable[[], None]]:
    """Yield one line that overwrites itself. In a notebook, a bar would need ipywidgets."""
    done, written, lock = 0, time.monotonic(), threading.Lock()

    def write(end: str = "") -> None:
        print(f"\r{plain(title)}: {done} of {total}", end=end, file=sys.stderr, flush=True)

    def advance() -> None:
        nonlocal done, written
        with lock:
            done += 1
            if time.monotonic() - written > _COUNT_EVERY_SECONDS:
                written = time.monotonic()
                write()

    write()
    try:
        yield advance
    finally:
        write("\n")
