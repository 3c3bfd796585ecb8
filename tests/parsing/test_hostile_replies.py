"""Whatever a model writes, the readers return well-formed results after linear work.

Counting calls finds a quadratic loop, but cannot see inside one regular expression. The megabyte
inputs cover that: a quadratic pattern would not end on them. `benchmarks/parser_scaling.py` times
every piece in every place.
"""

import cProfile
import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from anchor_av.core.denials import denies_sound
from anchor_av.parsing.choices import extract_choice
from anchor_av.parsing.parser import find_answer, parse_trace
from anchor_av.parsing.trace import Trace
from support.hostile import PIECES, PLACES

OPTIONS = ["a dog", "1", "(a) (b)", ""]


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


def calls_to_read(text):
    with cProfile.Profile() as profile:
        parse_trace(text)
        extract_choice(text, OPTIONS)
    return sum(entry.callcount for entry in profile.getstats())


@pytest.mark.parametrize("piece", PIECES)
def test_repetition_does_not_take_quadratic_work(piece):
    for place in PLACES:
        short, long = (calls_to_read(place + piece * (size // len(piece))) for size in (600, 2400))
        # Four times the text takes 4 times the calls if reading is linear, and 16 if quadratic.
        assert long < 5 * short, place


@pytest.mark.parametrize("character", "a1 \n*[{")
def test_a_megabyte_of_one_character_holds_nothing(character):
    text = character * 1_000_000
    assert parse_trace(text) == Trace()
    assert extract_choice(text, OPTIONS) is None


@pytest.mark.parametrize("place", PLACES[1:])
@pytest.mark.parametrize("character", "1 ")
def test_a_megabyte_under_a_label_cites_nothing(character, place):
    # Labels strip the space around their text, so the run needs something on both sides.
    text = f"{place}x{character * 1_000_000}x"
    assert not any(step.spans or step.boxes for step in parse_trace(text).steps)
    assert extract_choice(text, OPTIONS) is None
