import pickle

import pytest
from pydantic import ValidationError

from anchor_av.core.items import Box, Item, Line, PixelBox, Step


def item(**fields):
    return Item(**{"id": "one", "media": "a.mp4", "question": "Who?", **fields})


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"question": " "}, "at least 1 character"),
        ({"question": "cut \ud83d"}, "unicode"),
        ({"segment": (3, 1)}, "before it starts"),
        ({"segment": (3, 3)}, "nothing would be shown"),
        ({"segment": (-1, 3)}, "greater than or equal to 0"),
        ({"segment": (True, 3)}, "valid number"),
        ({"segment": (0, float("inf"))}, "finite"),
        ({"options": ("a",)}, "at least two"),
        ({"options": ("a", "a ")}, 'nothing but "a"'),
        ({"options": tuple(map(str, range(27)))}, "at most 26"),
        ({"options": ("a", "b"), "answer": "c"}, "not one of the options"),
        ({"extra": {"deep": [{"score": float("nan")}]}}, "NaN"),
    ],
)
def test_an_item_that_makes_no_sense_cannot_be_made(fields, cause):
    with pytest.raises(ValidationError, match=cause):
        item(**fields)


@pytest.mark.parametrize(
    ("xyxy", "cause"),
    [
        ((10, 20, 300, 200), "looks like pixels"),
        ((0, 0, 1.01, 1), "leaves the picture"),
        ((-0.01, 0, 1, 1), "leaves the picture"),
        ((0.5, 0.5, 0.2, 0.9), "no area"),
        ((0.1, 0.5, 0.2, 0.5), "no area"),
    ],
)
def test_an_impossible_box_says_why(xyxy, cause):
    with pytest.raises(ValidationError, match=cause):
        Box(seconds=0, xyxy=xyxy)


def test_a_step_may_cite_a_single_moment():
    assert Step(cue="audio", spans=[(1, 1)]).spans == ((1.0, 1.0),)


def test_a_line_cannot_end_before_it_starts():
    with pytest.raises(ValidationError, match="before the start"):
        Line(start=2, end=1, text="hello")


def test_an_item_survives_json_and_pickling():
    made = item(
        options=("a", "b"),
        answer="b",
        pixel_boxes=(PixelBox(0.5, (-1, 0, 640, 360), "cart", 1000),),
        tags={"hard": True, "scenes": 2, "kinds": ["x", 1.5]},
    )
    assert Item.model_validate_json(made.model_dump_json()) == made
    assert pickle.loads(pickle.dumps(made)) == made
