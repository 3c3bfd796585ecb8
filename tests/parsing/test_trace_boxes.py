import pytest

from anchor_av.parsing.boxes import Boxes, read_boxes
from anchor_av.parsing.trace import TraceBox

ONE, TWO = (1, 2, 3, 4), (5, 6, 7, 8)


@pytest.mark.parametrize(
    ("value", "boxes"),
    [
        ("", []),
        ("N/A", []),
        ("No object is visible.", []),
        ("[1, 2, 3, 4] at 2.9s", [(ONE, 2.9, "")]),
        ("[1,2,3,4]", [(ONE, None, "")]),
        ("[1 2 3 4] @ 0:03", [(ONE, 3, "")]),
        ("1, 2, 3, 4 at 2.9", [(ONE, 2.9, "")]),
        ("(1,2),(3,4)", [(ONE, None, "")]),
        ("[[1, 2], [3, 4]]", [(ONE, None, "")]),
        ("[x1=1, y1=2, x2=3, y2=4]", [(ONE, None, "")]),
        ("[0.1, .2, -0.3, 1500]", [((0.1, 0.2, -0.3, 1500), None, "")]),
        ("(120, 340) at 2s", [((120, 340), 2, "")]),
        ("at 2s: red car [1, 2, 3, 4]", [(ONE, 2, "red car")]),
        ("[1, 2, 3, 4] at 2s (dog 2)", [(ONE, 2, "dog 2")]),
        ("[dog] [1, 2, 3, 4] [2s]", [(ONE, 2, "dog")]),
        ("[1, 2, 3, 4] at 2s-3s", [(ONE, None, "")]),
        ("[1, 2, 3, 4] at 2s, [5, 6, 7, 8] at 3s", [(ONE, 2, ""), (TWO, 3, "")]),
        ("2s [1, 2, 3, 4], 3s [5, 6, 7, 8]", [(ONE, 2, ""), (TWO, 3, "")]),
        ("dog [1,2,3,4] at 2s and cat [5,6,7,8] at 3s", [(ONE, 2, "dog"), (TWO, 3, "cat")]),
        ("[1,2,3,4] dog, [5,6,7,8] cat at 3s", [(ONE, 3, "dog"), (TWO, 3, "cat")]),
        ("at 2s: [[1,2,3,4], [5,6,7,8]]", [(ONE, 2, ""), (TWO, 2, "")]),
        ("2s: [1,2,3,4]; [5,6,7,8] at 3s", [(ONE, 2, ""), (TWO, 3, "")]),
        ('{"bbox_2d": [1, 2, 3, 4], "label": "dog"} at 2s', [(ONE, 2, "dog")]),
    ],
)
def test_box_spellings(value, boxes):
    assert read_boxes(value) == Boxes(tuple(TraceBox(*box) for box in boxes))


@pytest.mark.parametrize(
    "value",
    [
        "[x1, y1, x2, y2] at <time>s",
        "[1, 2, 3] at 2s",
        "[1, 2, 3, 4, 5]",
        "1, 2, 3, 4, 5",
        "[10%, 20%, 30%, 40%]",
        "[1, 2, 3, 4",
        "[240, 44",
        "[1, 2, 3, 4] at 00:75",
        "[1, 2, nan, 4]",
        "top left",
        "...",
    ],
)
def test_failed_attempt_at_a_box_is_unreadable(value):
    boxes, unreadable = read_boxes(value)
    assert unreadable
    assert not boxes
