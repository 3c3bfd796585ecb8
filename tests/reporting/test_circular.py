import pytest

from anchor_av.core.results import Scorecard
from anchor_av.reporting.circular import circular_tables
from anchor_av.reporting.plots import draw_plots
from support.scoresheets import FAILED, UNPARSED, Scoresheets


def add_round(sheets, name, letters, repeat=0):
    """The right option is at A, then B, and so on. `!` is a failed call and `?` has no choice."""
    size = len(letters)
    for right, letter in enumerate(letters):
        place = ord(letter) - ord("A")
        card = {"!": FAILED, "?": UNPARSED.model_copy(update={"right_place": right})}.get(letter)
        card = card or Scorecard(
            status="answered",
            choice=(place - right) % size,
            chosen_place=place,
            right_place=right,
            scores={"correct": float(place == right)},
        )
        sheets.add(name, card, repeat=repeat * size + right, size=size)


def rows_for(*rounds):
    sheets = Scoresheets("grounded")
    for number, letters in enumerate(rounds):
        add_round(sheets, str(number), letters)
    return [table.rows[0][1:] for table in circular_tables(sheets.results(circular=True))]


def values(cells):
    return [cell.estimate.mean if hasattr(cell, "estimate") else cell for cell in cells]


@pytest.mark.parametrize(
    ("rounds", "mean", "all_right", "same", "bias"),
    [
        (["ABCD"], 1, 1, 1, 0),
        (["AAAA"], 1 / 4, 0, 0, 1),
        (["DDDD"], 1 / 4, 0, 0, 1),
        (["BCDA"], 0, 0, 1, 0),
        (["ABCD", "AAAA"], 5 / 8, 1 / 2, 1 / 2, 1 / 2),
        (["AB", "ABCD"], 1, 1, 1, 0),
        (["AA", "AAAA"], 3 / 8, 0, 0, 1),
        (["????"], 0, 0, 0, None),
        (["AB!D"], None, None, None, None),
    ],
)
def test_worked_examples(rounds, mean, all_right, same, bias):
    assert values(rows_for(*rounds)[0]) == pytest.approx([mean, all_right, same, bias])


def test_a_round_with_a_failed_call_counts_as_failed_even_if_it_has_a_wrong_reply():
    _, all_right, _, bias = rows_for("ABCD", "AAA!")[0]
    assert (all_right.estimate.mean, all_right.estimate.failed, bias) == (1, 1, 0)


def test_letters_are_counted_as_chosen_and_as_right():
    _, chosen, right = map(values, rows_for("ABCD", "AAAA"))
    assert (chosen, right) == ([5 / 8, 1 / 8, 1 / 8, 1 / 8], [1, 1 / 2, 1 / 2, 1 / 2])


def test_options_that_could_not_be_rotated_show_no_bias():
    sheets = Scoresheets("answer")
    add_round(sheets, "rotated", "ABCD")
    card = Scorecard(
        status="answered", choice=3, chosen_place=3, right_place=3, scores={"correct": 1}
    )
    for turn in range(4):
        sheets.add("both A and B", card, repeat=turn)
    table, *_ = circular_tables(sheets.results(circular=True))
    assert values(table.rows[0][1:]) == [1, 1, 1, 0]


def test_each_repeat_is_a_round_of_its_own():
    sheets = Scoresheets("answer")
    add_round(sheets, "q", "ABC")
    add_round(sheets, "q", "ABA", repeat=1)
    table, *_ = circular_tables(sheets.results(circular=True))
    assert values(table.rows[0])[2] == 1 / 2
    assert not list(circular_tables(sheets.results()))


def test_the_letters_are_plotted():
    sheets = Scoresheets("answer")
    add_round(sheets, "q", "AAB")
    tables = {table.name: table for table in circular_tables(sheets.results(circular=True))}
    assert b"Letter chosen" in draw_plots(tables.values(), "svg")["circular-letters"]
