"""Whether Yes/No results could be luck: their spread over repeats, and a test against chance."""

from collections.abc import Iterator, Sequence
from statistics import fmean, stdev

import numpy as np

from anchor_av.core.intervals import FEWEST_GROUPS, holm, paired_difference
from anchor_av.reporting.art.accuracy import relative_accuracy
from anchor_av.reporting.art.common import ALL, label_of, tasks_of
from anchor_av.reporting.metrics import written
from anchor_av.reporting.results import Entrant, Row
from anchor_av.reporting.subsets import by_tag
from anchor_av.reporting.tables import NO_VALUE, Cell, Figure, Table
from anchor_av.scoring.yes_no import lenient_answer

_SPREAD = (
    "Absolute accuracy of each repeat, over the items that every repeat scored. This is the noise "
    "of sampling replies only: it is no interval for the accuracy."
)
_UNCHANGED = "no answer changed: trivially zero if the model is deterministic"
_CHANCE = (
    "Are relevant replies right more often than wrong, or less? An item counts once, however often "
    "it was asked. “These templates” takes items as independent, and so speaks only of the "
    "templates at hand; the interval here does the same. “New templates” resamples whole "
    f"templates. Each needs {FEWEST_GROUPS}, items or templates, with a relevant reply. P-values "
    "are two-sided, and Holm-adjusted down each column."
)
_BALANCE = (
    "Chance is 50% only where Yes is right half the time. Elsewhere a model beats it by always "
    "giving the commoner answer."
)


def spread_tables(entrants: Sequence[Entrant]) -> Iterator[Table]:
    rows = [
        [label_of(entrant), entrant.arm.repeats, *_spread(entrant)]
        for entrant in entrants
        if entrant.arm.repeats > 1
    ]
    if rows:
        columns = ["Model", "Repeats", "Items", "Lowest", "Highest", "Standard deviation, points"]
        columns += ["Items whose answer changed", "Remark"]
        yield Table("art-repeats", "ART: spread over repeats", columns, rows, notes=[_SPREAD])


def chance_table(entrants: Sequence[Entrant]) -> Table:
    tasks = tasks_of(entrants)
    rows: list[list[Cell]] = []
    tests = []
    for entrant in entrants:
        scored = [row for row in entrant.rows if "correct" in row.card.scores]
        subsets = by_tag(scored, "task")
        for task, own in [(ALL, scored), *((t, subsets[t]) for t in tasks if t in subsets)]:
            relative = Figure(relative_accuracy(own, by_item=True).estimate, "percent", False)
            items = len({row.subject for row in own})
            rows.append([label_of(entrant), task, items, *_yes_shares(own), relative])
            tests.append(_against_chance(own))
    for column in zip(*tests, strict=True):
        for row, p in zip(rows, holm(column), strict=True):
            row.append(NO_VALUE if p is None else "<0.001" if p < 0.001 else f"{p:.3f}")
    columns = ["Model", "Task", "Items", "Yes is right", "Says Yes", "Relative accuracy"]
    columns += ["p, these templates", "p, new templates"]
    return Table("art-chance", "ART: against chance", columns, rows, 2, [_CHANCE, _BALANCE])


def _by_item(rows: Sequence[Row]) -> list[list[Row]]:
    repeats: dict[int, list[Row]] = {}
    for row in rows:
        if "correct" in row.card.scores:
            repeats.setdefault(row.subject, []).append(row)
    return list(repeats.values())


def _spread(entrant: Entrant) -> list[Cell]:
    whole = [
        sorted(own, key=lambda row: row.key.repeat)
        for own in _by_item(entrant.rows)
        if len(own) == entrant.arm.repeats
    ]
    if not whole:
        return [0, None, None, None, None, "no item was scored in every repeat"]
    means = [fmean(row.card.scores["correct"] for row in one) for one in zip(*whole, strict=True)]
    changed = sum(len({row.card.final_answer for row in own}) > 1 for own in whole)
    ends = (written(end(means), "percent") for end in (min, max))
    return [len(whole), *ends, 100 * stdev(means), changed, "" if changed else _UNCHANGED]


def _yes_shares(rows: Sequence[Row]) -> list[Cell]:
    truths = [lenient_answer(own[0].item.answer or "") for own in _by_item(rows)]
    said = [row.card.final_answer for row in rows if row.card.final_answer]
    return [
        written(answers.count("Yes") / len(answers), "percent") if answers else None
        for answers in (truths, said)
    ]


def _against_chance(rows: Sequence[Row]) -> list[float | None]:
    """Each item's share of right replies against its share of wrong ones: by item, then group."""
    items = [own for own in _by_item(rows) if any(row.card.final_answer for row in own)]
    right = np.array([fmean(row.card.scores["correct"] for row in own) for own in items])
    answered = np.array([fmean(bool(row.card.final_answer) for row in own) for own in items])
    by_item, by_group = (
        paired_difference(right, answered - right, groups, (0, 1)).p
        for groups in (np.arange(len(items)), np.array([own[0].group for own in items], int))
    )
    # An item that names no template is a group of its own.
    return [by_item, by_group if all(own[0].item.group for own in items) else None]
