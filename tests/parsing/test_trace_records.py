import json

import pytest

from anchor_av.parsing.parser import parse_trace
from anchor_av.parsing.trace import Trace, TraceBox, TraceStep

REPLY = {
    "answer": "B",
    "steps": [
        {"type": "visual", "start": 2.4, "end": 3, "bbox_2d": [1, 2, 3, 4], "description": "beak"},
        {"modality": "Audio", "timeframe": "0:04-0:08", "quote": "hello", "analysis": "a name"},
    ],
}
STEPS = (
    TraceStep("visual", ((2.4, 3),), (TraceBox((1, 2, 3, 4)),), description="beak"),
    TraceStep("audio", ((4, 8),), quotes=("hello",), analysis="a name"),
)


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("template", ["{}", "```json\n{}\n```", "Here it is: {}\nI hope it helps."])
def test_json_fenced_or_not(template, indent):
    assert parse_trace(template.format(json.dumps(REPLY, indent=indent))) == Trace(STEPS, "B")


@pytest.mark.parametrize(
    ("reply", "steps"),
    [
        ({"answer": "B"}, []),
        ({"video": "a.mp4", "frames_seen": 8, "duration": "10s"}, []),
        ({"type": "audio", "t0": 1, "t1": 2}, [("audio", (1, 2))]),
        (
            [{"cue": "audio", "t": 12}, {"cue": "audio", "t": 1}],
            [("audio", (12, 12)), ("audio", (1, 1))],
        ),
        ({"evidence": [], "question": "What is seen at 0:05?"}, []),
        ([{"cue": "audio", "time": [4.7, 8.5]}], [("audio", (4.7, 8.5))]),
        ({"cues": [{"cue": "visual", "timestamp": 3}]}, [("visual", (3, 3))]),
        ({"type": "audio", "spans": [[1, 2], ["0:04", "0:05"]]}, [("audio", (1, 2), (4, 5))]),
        ({"type": "audio", "time": ["1s-2s", "4s-5s"]}, [("audio", (1, 2), (4, 5))]),
        ({"type": "audio", "time": {"start": 1, "end": 2}}, [("audio", (1, 2))]),
        ({"type": "audio", "start": None, "end": None}, [("audio",)]),
        ({"type": "audio", "start": "N/A", "end": "N/A"}, [("audio",)]),
        ({"type": "audio", "start": 0, "end": 0}, [("audio", (0, 0))]),
        ({"visual_evidence": [{"startTime": "1s", "endTime": "2s"}]}, [("visual", (1, 2))]),
        ({"visual": [1, 2], "audio": "a bark at 5s"}, [("visual", (1, 2)), ("audio", (5, 5))]),
        ({"audio_timestamps": ["0:01-0:02"]}, [("audio", (1, 2))]),
        ({"visual_start": 1, "visual_end": 2}, [("visual", (1, 2))]),
        ({"evidence": [{"time": 2, "text": "We hear a bark."}]}, [("audio", (2, 2))]),
        ({"reasoning": "At 0:03 we see a dog.", "answer": "B"}, [("visual", (3, 3))]),
    ],
)
def test_json_shapes(reply, steps):
    trace = parse_trace(json.dumps(reply))
    assert [(step.cue, *step.spans) for step in trace.steps] == steps
    assert not trace.unreadable
    assert not any(step.unreadable_times for step in trace.steps)


@pytest.mark.parametrize(
    ("step", "boxes"),
    [
        ({"time": 2, "box_2d": [1, 2, 3, 4], "label": "dog"}, [((1, 2, 3, 4), 2, "dog")]),
        ({"point": [5, 6]}, [((5, 6),)]),
        ({"box": {"x1": 1, "y1": 2, "x2": 3, "y2": 4}}, [((1, 2, 3, 4),)]),
        ({"box": {"x1": 1, "x2": 3, "y1": 2, "y2": 4}}, [((1, 2, 3, 4),)]),
        ({"box": [[1, 2], [3, 4]]}, [((1, 2, 3, 4),)]),
        ({"boxes": [[1, 2, 3, 4], [5, 6, 7, 8]]}, [((1, 2, 3, 4),), ((5, 6, 7, 8),)]),
        ({"boxes": [{"seconds": 9, "xyxy": [0, 0, 0.5, 1]}]}, [((0, 0, 0.5, 1), 9)]),
    ],
)
def test_json_boxes_keep_their_numbers(step, boxes):
    (read,) = parse_trace(json.dumps({"evidence": [step]})).steps
    assert (read.cue, read.boxes) == ("visual", tuple(TraceBox(*box) for box in boxes))


@pytest.mark.parametrize(
    "fields",
    [
        '"start": 5, "end": 2',
        '"start": -1, "end": 2',
        '"start": 1, "end": NaN',
        '"time": true',
        '"start_ms": 100, "end_ms": 900',
        '"frame": 12',
        '"box": [1, 2, 3]',
        '"box": {"x": 1, "y": 2, "width": 3, "height": 4}',
    ],
)
def test_json_values_that_cannot_be_read(fields):
    (step,) = parse_trace(f'{{"type": "visual", {fields}}}').steps
    assert step.unreadable_times or step.unreadable_boxes
    assert not step.spans
    assert not step.boxes


def test_json_time_of_no_modality_is_a_step_of_logic():
    trace = parse_trace('{"answer": 2, "start": 1, "end": 2}')
    assert trace == Trace((TraceStep("logic", ((1, 2),)),), "2")


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        (json.dumps(REPLY)[:-30], "B"),
        (str(REPLY), "B"),
        ('{"evidence": [{"type": "visual", "start": 0:03}], "final_answer": "C"}', "C"),
        ('{"steps": [{"time": 1,}]}\nFinal Answer: [1-2] a dog', "[1-2] a dog"),
        ('{"steps": [], "answer": "a bi', None),
        ('{"steps": ' + "[" * 100_000, None),
    ],
    ids=lambda value: str(value)[:40],
)
def test_broken_json_is_unreadable_not_empty(text, answer):
    assert parse_trace(text) == Trace((), answer, unreadable=True)


def test_broken_json_that_cites_nothing_is_not_unreadable():
    assert parse_trace('{"answer": "B",}') == Trace((), "B")


@pytest.mark.parametrize(
    "table",
    [
        "| Time (s) | Cue | What |\n|---|:-:|---|\n|1-2|**Visual**|dog|\n|5|Audio|bark|",
        "| Time | Visual | Audio |\n|---|---|---|\n| 1-2 | dog | - |\n| 5 | N/A | bark |",
    ],
)
def test_markdown_tables(table):
    assert parse_trace(f"{table}\n\nAnswer: B") == Trace(
        (
            TraceStep("visual", ((1, 2),), description="dog"),
            TraceStep("audio", ((5, 5),), description="bark"),
        ),
        "B",
    )
