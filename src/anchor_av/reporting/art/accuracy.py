"""The Yes/No protocol's own tables: the three rates, overall and by task."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from anchor_av.core.intervals import estimate_numbered
from anchor_av.reporting.art.common import (
    ALL,
    GROUPS_NOTE,
    is_guided,
    label_of,
    legend,
    tasks_of,
    written_notes,
)
from anchor_av.reporting.results import Entrant, Row, score_figures
from anchor_av.reporting.subsets import accuracy, by_tag
from anchor_av.reporting.tables import Cell, Figure, Table, plural

_COLUMNS = ["Model", "Sound", "Relevant", "Absolute accuracy", "Relative accuracy"]
_STRICT = (
    "A reply is relevant if it is Yes or No alone, in any letter case: “Yes.” is not. Absolute "
    "accuracy is right replies of all, and relative accuracy is right replies of the relevant, "
    "n/a if none is. Chance is 50%."
)
_LENIENT = (
    "Our own rule, not the paper's. It also takes a Yes or No with punctuation or emphasis, after "
    "“Answer:”, or before an explanation that does not take it back."
)
_GUIDED = (
    "A guided model filled in a form, so its wording is not its own and it has no relevant rate. "
    "Its accuracy is not by the published rule: use --no-guided for that."
)


def strict_table(entrants: Sequence[Entrant]) -> Table:
    notes = [*written_notes(entrants), _STRICT, GROUPS_NOTE]
    if any(map(is_guided, entrants)):
        notes.append(_GUIDED)
    unfit = {row.subject for e in entrants for row in e.rows if not row.applies("correct")}
    if unfit:
        notes.append(f"Left out, for want of a Yes or No answer: {plural(len(unfit), 'item')}.")
    rows = [_rates(entrant, "") for entrant in entrants]
    return Table("art", "ART: Yes/No", _COLUMNS, rows, 2, notes, headline=True)


def lenient_tables(entrants: Sequence[Entrant]) -> Iterator[Table]:
    if rows := [_rates(entrant, "lenient_") for entrant in entrants if not is_guided(entrant)]:
        title = "ART: Yes/No by a lenient rule"
        yield Table("art-lenient", title, _COLUMNS, rows, 2, [_LENIENT], headline=True)


def task_tables(entrants: Sequence[Entrant], name: str, title: str) -> Iterator[Table]:
    if not (tasks := tasks_of(entrants)):
        return
    rows: list[list[Cell]] = []
    for entrant in entrants:
        subsets = by_tag(entrant.rows, "task")
        parts = [*(subsets.get(task, []) for task in tasks), entrant.rows]
        rows.append([label_of(entrant), *map(accuracy, parts)])
    notes = [f"{ALL} is over items, not tasks. {GROUPS_NOTE}", *legend(tasks)]
    yield Table(name, title, ["Model", *tasks, ALL], rows, notes=notes, headline=True)


def relative_accuracy(rows: Sequence[Row], prefix: str = "", *, by_item: bool = False) -> Figure:
    """Absolute accuracy over the relevant rate. `by_item` resamples items in place of groups."""
    names = [f"{prefix}relevant", f"{prefix}correct"]
    relevant = [row for row in rows if row.card.scores.get(names[0])]
    # Each reply is its own item here: averaging repeats first would weigh an item with one
    # relevant reply like one with five.
    found = estimate_numbered(
        np.array([row.card.scores[names[1]] for row in relevant], float),
        np.arange(len(relevant)),
        np.array([row.subject if by_item else row.group for row in relevant], int),
        (0, 1),
    )
    rate, absolute = (figure.estimate.mean for figure in score_figures(rows, names))
    if rate and absolute is not None:
        # The same number, unless failed calls left the items with unequal repeats.
        mean, ends = absolute / rate, found.interval
        found = replace(
            found, mean=mean, interval=ends and (min(ends[0], mean), max(ends[1], mean))
        )
    return Figure(found, "percent")


def _rates(entrant: Entrant, prefix: str) -> list[Cell]:
    rates = score_figures(entrant.rows, [f"{prefix}relevant", f"{prefix}correct"])
    return [label_of(entrant), entrant.sound, *rates, relative_accuracy(entrant.rows, prefix)]
