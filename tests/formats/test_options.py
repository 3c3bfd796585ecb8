from string import ascii_uppercase

import pytest
from hypothesis import given
from hypothesis import strategies as st

from anchor_av.formats.options import Choice, split_question


@pytest.mark.parametrize(
    "written",
    [
        "Who?\nA. a cat\nB. a dog\nC. a hen",
        "Who?\r\n  A) a cat\r\n  B) a dog\r\n  C) a hen",
        "Who?\nOptions:\n- A: a cat\n- B: a dog\n- C: a hen",
        "Who? (A) a cat (B) a dog (C) a hen",
        "Who?(a)a cat (b)a dog (c)a hen",
        "Who? Choices: A. a cat, B. a dog, C. a hen",
        "Who?\n[A] a cat; [B] a dog; [C] a hen",
    ],
)
def test_the_usual_layouts_are_read(written):
    assert split_question(written) == Choice("Who?", ("a cat", "a dog", "a hen"))


@pytest.mark.parametrize("gap", ["\n", " "])
def test_a_closing_instruction_is_no_part_of_the_last_option(gap):
    written = gap.join(["Who?", "A. a cat", "B. a dog", "Answer with one letter."])
    assert split_question(written) == Choice("Who?\nAnswer with one letter.", ("a cat", "a dog"))


def test_letters_inside_options_on_their_own_lines_are_text():
    choice = split_question("Who wrote it?\nA. J. B. Smith\nB. A. Jones")
    assert choice.options == ("J. B. Smith", "A. Jones")


@pytest.mark.parametrize(
    "question",
    [
        "What happens?",
        "Is it plan A. Or is it plan B. Explain.",
        "Who speaks first, A. Smith or B. Jones?",
        "Who speaks first? A. Smith or B. Jones",
        "Is the car (a) red or (b) blue?",
        "Answer both: (a) who speaks? (b) what is said?",
        "A: Hello.\nB: Goodbye.\nWho leaves?",
        "Listen.\nA: Hello.\nB: Goodbye.\nA: Wait.\nWho leaves?",
        "Listen.\nA: Hello.\nB: Goodbye.\nWho leaves?",
        "Which? A. one C. three",
        "Which? A. same B. same",
    ],
)
def test_an_ordinary_or_doubtful_question_is_left_whole(question):
    assert split_question(question) is None


@given(
    st.lists(
        st.text("xyz 1", min_size=1).map(str.strip).filter(bool),
        min_size=2,
        unique=True,
        max_size=26,
    ),
    st.sampled_from(["{}. {}", "({}) {}", "{}) {}", "{}: {}"]),
    st.sampled_from(["\n", " ", ", "]),
)
def test_listed_options_come_back_as_they_were(options, style, gap):
    listed = gap.join(style.format(*pair) for pair in zip(ascii_uppercase, options, strict=False))
    assert split_question(f"Which?\n{listed}") == Choice("Which?", tuple(options))
