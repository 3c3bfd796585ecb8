"""Whatever a model writes, the readers return, soon, with well-formed results."""

import json
import math
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from anchor_av.parsing.choices import extract_choice
from anchor_av.parsing.parser import find_answer, parse_trace
from anchor_av.parsing.trace import Trace, denies_sound

OPTIONS = ["a dog", "1", "(a) (b)", ""]
PIECES = [
    *["Visual Cue:", "Audio:", "Timeframe: ", "Box: ", "Quote: ", "Final Answer: ", "Answer:"],
    *["at 1s ", "we see ", "says ", "answer is ", "a dog ", "1:", "1.", "1,", "1-", "(A) ", "no "],
    *['{"a":', '{"a":1}', "[1,2,3,4]", "<think>", r"\boxed{", "|-|\n", "1", "A", "٣", "ſ", "İ"],
    *["<time>", "<box>1,", r"\text{", "so A. ", ", or "],
    *" \n-*.,:\"'“([{}]|\\#<\x00",
]
PLACES = [
    "",
    "Audio Cue:\nTimeframe: ",
    "Visual Cue:\nBox: ",
    "Audio: ",
    "Final Answer: ",
    "Quote: ",
]


def assert_well_formed(text):
    trace = parse_trace(text)
    for step in trace.steps:
        assert all(0 <= start <= end < math.inf for start, end in step.spans)
        assert all(len(box.numbers) in (2, 4) for box in step.boxes)
        assert all(math.isfinite(number) for box in step.boxes for number in box.numbers)
    assert trace.final_answer != ""
    assert find_answer(text)[0] == trace.final_answer
    assert extract_choice(text, OPTIONS) in (None, *range(len(OPTIONS)))
    assert denies_sound(text) in (True, False)


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=30).map("".join))
def test_any_text(text):
    assert_well_formed(text)


keys = st.sampled_from(
    ["steps", "type", "start", "end", "time", "box", "quote", "label", "answer", "visual", "x"]
)
scalars = st.none() | st.booleans() | st.floats() | st.integers() | st.sampled_from(PIECES)


@given(st.recursive(scalars, lambda inner: st.lists(inner) | st.dictionaries(keys, inner)))
def test_any_json(value):
    assert_well_formed(json.dumps({"evidence": value}))


@pytest.mark.parametrize("depth", [20, 900, 50_000])
def test_deeply_nested_json_is_unreadable(depth):
    assert parse_trace('{"steps":' * depth + "1" + "}" * depth).unreadable


def seconds_to_read(text):
    start = time.process_time()
    parse_trace(text)
    extract_choice(text, OPTIONS)
    return time.process_time() - start


@pytest.mark.parametrize("piece", PIECES)
def test_repetition_does_not_take_quadratic_time(piece):
    for place in PLACES:
        short, long = (
            seconds_to_read(place + piece * (size // len(piece))) for size in (600, 9600)
        )
        # Sixteen times the text takes 16 times as long if reading is linear, and 256 if quadratic.
        assert long < 64 * short + 0.05, place


@pytest.mark.parametrize("character", "a1 \n*[{")
def test_a_megabyte_of_one_character_holds_nothing(character):
    text = character * 1_000_000
    assert parse_trace(text) == Trace()
    assert extract_choice(text, OPTIONS) is None
