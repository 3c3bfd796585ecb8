"""Circular evaluation: is a question answered rightly wherever its options stand?

As in MMBench (Liu et al., ECCV 2024). The measure of position bias is ours.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

from anchor_av.parsing.choices import option_letter
from anchor_av.reporting.cells import Cell, EstimateCell
from anchor_av.reporting.plots import by_model, points
from anchor_av.reporting.results import ModelResults, Results, Row, mean_figure
from anchor_av.reporting.tables import Table
from anchor_av.scoring.intervals import Observation, estimate

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas


# One repeat of one question: a row for each rotation of its options.
_Round = list[Row]

_COLUMNS = ["Model", "Mean over rotations", "Right in all", "Same choice in all", "Position bias"]
_NOTES = [
    "Each question is asked once for each rotation of its options. Counts are such rounds, and one "
    "with a failed call counts as failed. A reply with no readable choice is wrong.",
    "Position bias is how unevenly the letters were chosen: 0 when the choice follows the option "
    "wherever it stands, 1 when it is always the same letter. Guessing at random gives a little "
    "over 0. It leaves out questions whose options name letters, and so cannot be rotated.",
]


def circular_tables(results: Results) -> Iterator[Table]:
    asked = {e.label: found for e in results.systems if e.arm.circular and (found := _rounds(e))}
    if not asked:
        return
    whole = {
        label: [row for each in rounds if _is_whole(each) and _moved(each) for row in each]
        for label, rounds in asked.items()
    }
    rows: list[list[Cell]] = [
        [
            label,
            *(_over_rounds(rounds, value) for value in (_share_right, _all_right, _unswayed)),
            _position_bias(whole[label]),
        ]
        for label, rounds in asked.items()
    ]
    yield Table("circular", "Circular evaluation", _COLUMNS, rows, notes=_NOTES, headline=True)
    places = range(max(len(each[0].item.options) for rounds in asked.values() for each in rounds))
    for name, title, figure, note in (
        ("letters", "Letters chosen", _chosen, "Of the readable choices in whole rounds."),
        ("places", "Accuracy by the right option's letter", _right_at, "In whole rounds."),
    ):
        cells: list[list[Cell]] = [
            [label, *(figure(own, place) for place in places)] for label, own in whole.items()
        ]
        columns = ["Model", *map(option_letter, places)]
        yield Table(
            f"circular-{name}",
            title,
            columns,
            cells,
            notes=[note],
            plot=_plot if name == "letters" else None,
        )


def _rounds(system: ModelResults) -> list[_Round]:
    rounds: dict[tuple[int, int], _Round] = {}
    for row in system.rows:
        if row.item.options and row.applies("correct"):
            repeat = row.key.repeat // len(row.item.options)
            rounds.setdefault((row.subject, repeat), []).append(row)
    return list(rounds.values())


def _is_whole(rows: _Round) -> bool:
    # One wrong reply settles a round, but scoring only such broken rounds would bias the mean.
    return sum("correct" in row.card.scores for row in rows) == len(rows[0].item.options)


def _moved(rows: _Round) -> bool:
    # Options such as "Both A and B" stay put, so a perfect model would seem to favour a letter.
    return len({row.card.right_place for row in rows}) > 1


def _over_rounds(rounds: Sequence[_Round], value: Callable[[_Round], float]) -> EstimateCell:
    observations = (
        Observation(rows[0].group, rows[0].subject, value(rows) if _is_whole(rows) else None)
        for rows in rounds
    )
    return EstimateCell(estimate(observations, (0, 1)), "percent")


def _share_right(rows: _Round) -> float:
    return sum(row.card.scores["correct"] for row in rows) / len(rows)


def _all_right(rows: _Round) -> float:
    return min(row.card.scores["correct"] for row in rows)


def _unswayed(rows: _Round) -> float:
    choices = {row.card.choice for row in rows}
    return float(len(choices) == 1 and None not in choices)


def _position_bias(rows: Sequence[Row]) -> float | None:
    """Return the choices that would have to move to even the letters out, over those of always `A`.

    That is a total variation distance, scaled to 0..1 whatever the numbers of options.
    """
    read = [row for row in rows if row.card.chosen_place is not None]
    if not read:
        return None
    sizes = Counter(len(row.item.options) for row in read)
    chosen = Counter(row.card.chosen_place for row in read)
    even = [
        sum(count / size for size, count in sizes.items() if place < size)
        for place in range(max(sizes))
    ]
    excess = sum(max(0.0, chosen[place] - due) for place, due in enumerate(even))
    return excess / (len(read) - even[0])


def _chosen(rows: Sequence[Row], place: int) -> EstimateCell:
    # Among the questions that have such a letter.
    read = (r for r in rows if r.card.chosen_place is not None and place < len(r.item.options))
    return mean_figure(read, lambda row: float(row.card.chosen_place == place), "percent")


def _right_at(rows: Sequence[Row], place: int) -> EstimateCell:
    placed = (row for row in rows if row.card.right_place == place)
    return mean_figure(placed, lambda row: row.card.scores["correct"], "percent")


def _plot(table: Table) -> Canvas:
    canvas, axes = points(table.columns[1:], by_model(table), joined=True)
    axes.set_ylabel("Share of choices")
    axes.set_xlabel("Letter chosen (without position bias, the line is level)")
    return canvas
