"""Progress and messages, on standard error."""

import logging
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn
from rich.text import Text

log = logging.getLogger("anchor_av")
console = Console(stderr=True, markup=False, highlight=False, emoji=False)

_LOG_EVERY_SECONDS = 30
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def plain(text: str, style: str = "") -> Text:
    """Text from a user or a model, unable to act as markup or as a terminal command."""
    return Text(_CONTROL.sub("", text), style=style)


@contextmanager
def progress(title: str, total: int, *, announced: bool = True) -> Iterator[Callable[[], None]]:
    """Yields a function to call after each job: a bar on a terminal, else occasional lines."""
    bar = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(elapsed_when_finished=True),
        console=console,
        redirect_stdout=False,
        disable=not (console.is_terminal or console.is_jupyter),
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
