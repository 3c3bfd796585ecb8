import json

import pytest

from anchor_av.parsing.parser import parse_trace
from anchor_av.parsing.trace import TraceBox


@pytest.mark.parametrize(
    ("text", "steps"),
    [
        ("We see a dog for 3 seconds in a 10-second clip.", []),
        ("At 0:03 we see a dog. At 0:05, a bark is heard.", [("visual", 3, 3), ("audio", 5, 5)]),
        ("At 2s, we see it, and at 5s, we hear it.", [("visual", 2, 2), ("audio", 5, 5)]),
        ("We see it at 2s and hear a bark and a yelp at 5s.", [("visual", 2, 2), ("audio", 5, 5)]),
        ("It is visible at 2s and again at 5s.", [("visual", 2, 2), ("visual", 5, 5)]),
        ("At 3s we see a dog and hear it bark.", [("visual", 3, 3), ("audio", 3, 3)]),
        ("At 3s a man is shown speaking.", [("visual", 3, 3)]),
        ('At 3s the sign says "TAXI".', [("visual", 3, 3)]),
        ("The dog is not visible, but it barks at 3s.", [("audio", 3, 3)]),
        ('At 3s a voice says "I see. Come at 4:30".', [("audio", 3, 3)]),
        (
            "- 0:02-0:04 (visual): a dog\n- [0:05] Audio: a bark",
            [("visual", 2, 4), ("audio", 5, 5)],
        ),
        ("At 2s we see a dog. So it happens at 2s.", [("visual", 2, 2)]),
        ("At 2s we see a dog.\nFinal Answer: We hear it at 5s.", [("visual", 2, 2)]),
        ("Answer: heard at 5s\nAt 2s we see a dog.", [("visual", 2, 2)]),
        ("Question: What is seen at 5s?\nA. 1s-2s\nB. 3s-4s\nAt 2s we see it.", [("visual", 2, 2)]),
        (r"We see it at 2s, so \boxed{4s-5s}", [("visual", 2, 2)]),
    ],
)
def test_the_sentence_gives_the_modality(text, steps):
    trace = parse_trace(text)
    assert [(step.cue, *span) for step in trace.steps for span in step.spans] == steps
    assert not any(step.unreadable_times for step in trace.steps)
    assert not trace.unreadable


@pytest.mark.parametrize(
    "text", ["At 0:03 the door opens.", "At 0:03 we see the man who said hello earlier."]
)
def test_a_time_of_no_clear_modality_is_a_step_of_logic(text):
    trace = parse_trace(text)
    assert [(step.cue, step.spans, step.unreadable_times) for step in trace.steps] == [
        ("logic", ((3, 3),), ())
    ]
    assert not trace.unreadable


def test_one_unplaced_time_does_not_spoil_the_others():
    trace = parse_trace("At 0:01 we see a door. At 0:03 it opens.")
    assert [(step.cue, *step.spans) for step in trace.steps] == [
        ("visual", (1, 1)),
        ("logic", (3, 3)),
    ]
    assert not trace.unreadable


def test_an_impossible_time_of_no_modality_is_unreadable():
    assert parse_trace("The door opens from 9s to 4s.").unreadable


def test_the_forms_that_grounding_models_write(data):
    lines = (data / "replies" / "citation_forms.jsonl").read_text().splitlines()
    assert lines
    for case in map(json.loads, lines):
        trace = parse_trace(case["reply"])
        spans = [list(span) for step in trace.steps for span in step.spans]
        boxes = [list(box.numbers) for step in trace.steps for box in step.boxes]
        assert (spans, boxes, trace.unreadable) == (case["spans"], case["boxes"], False), case
        assert {step.cue for step in trace.steps} == {"visual" if boxes else "logic"}, case


@pytest.mark.parametrize(
    ("text", "steps"),
    [
        ("We hear a bark <time>1 - 3</time>.", [("audio", 1, 3)]),
        ("Visual Cue:\nTimeframe: <time>1 - 3</time>", [("visual", 1, 3)]),
        ('{"00:23.00 - 00:48.00": "A door opens."}', [("logic", 23, 48)]),
        ("0080.0 -  0121.0  seconds, a door opens.", [("logic", 80, 121)]),
        ("12.5 - 17.8", [("logic", 12.5, 17.8)]),
        ("<answer>From 0:02 to 0:04.</answer>", [("logic", 2, 4)]),
        ("We see it at 1s.\nFinal Answer: 2.0s - 4.0s", [("visual", 1, 1)]),
        ("Final Answer: B. 2.0s - 4.0s", []),
        ("Final Answer: 2-3", []),
        ("Final Answer: 2.5 - 3.5 kg", []),
        ("Final Answer: 5 seconds", []),
    ],
)
def test_tagged_times_and_answers_that_are_spans(text, steps):
    trace = parse_trace(text)
    assert [(step.cue, *span) for step in trace.steps for span in step.spans] == steps


def test_quotes_and_boxes_in_prose():
    heard, seen = parse_trace(
        'From 4.7 to 8.5 seconds a voice says "good dog". The dog is at [1, 2, 3, 4] at 9s.'
    ).steps
    assert (heard.cue, heard.spans, heard.quotes) == ("audio", ((4.7, 8.5),), ("good dog",))
    assert (seen.cue, seen.spans, seen.boxes) == ("visual", ((9, 9),), (TraceBox((1, 2, 3, 4), 9),))
