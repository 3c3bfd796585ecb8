import json
import re
from unittest.mock import ANY

import pytest

from anchor_av.parsing.parser import find_answer, parse_trace
from anchor_av.parsing.trace import Trace, TraceBox, TraceStep

OUTLINE = """\
1. Visual Cue:
- Timeframe: 2.4s - 3.0s
- Box: [240, 440, 800, 800] at 2.9s
- Description: A beak opens at 2.5s.
- Analysis: Birds have beaks.
2. Audio Cue:
- Timeframe: 4.7s - 8.5s
- Quote: "pretty Polly"
- Description: Someone calls.
- Analysis: A parrot's name.
Final Answer: B. a bird"""
STEPS = (
    TraceStep(
        "visual",
        ((2.4, 3.0),),
        (TraceBox((240, 440, 800, 800), 2.9),),
        description="A beak opens at 2.5s.",
        analysis="Birds have beaks.",
    ),
    TraceStep(
        "audio",
        ((4.7, 8.5),),
        quotes=("pretty Polly",),
        description="Someone calls.",
        analysis="A parrot's name.",
    ),
)
LABEL = r"((?:Visual Cue|Audio Cue|Timeframe|Box|Quote|Description|Analysis|Final Answer)):"


def cited(text):
    return [(step.cue, *step.spans) for step in parse_trace(text).steps]


@pytest.mark.parametrize(
    "text",
    [
        OUTLINE,
        re.sub(LABEL, r"**\1:**", OUTLINE),
        re.sub(LABEL, r"**\1**:", OUTLINE),
        re.sub(LABEL, r"*\1:*", OUTLINE),
        re.sub(LABEL, r"__\1__:", OUTLINE),
        re.sub(LABEL, lambda label: label[0].upper(), OUTLINE),
        re.sub(r"(?m)^(\d\. .*)", r"**\1**  ", OUTLINE).replace("\n- ", "\n    *   "),
        re.sub(r"(?m)^(\d\. .*):", r"### \1", OUTLINE),
        re.sub(r"(?m)^(\d\.|-) ", "", OUTLINE),
        re.sub(r"(?m)^(\d)\.", r"Step \1:", OUTLINE),
        re.sub(LABEL + " ", "\\1:\n  ", OUTLINE),
        OUTLINE.replace("\n", "\r\n"),
        OUTLINE.replace("\n", "\n\n"),
        OUTLINE.replace("\n", " "),
        OUTLINE.replace("Answer: ", "Answer:**  \n- "),
        f"```\n{OUTLINE}\n```",
        f"<answer>\n{OUTLINE}\n</answer>",
        f"Here’s how I got the final answer:\n\n**Step-by-step Reasoning:**\n---\n{OUTLINE}",
        f"I watched from 0s to 9s.\nReasoning:\n{OUTLINE}",
        f"**QA Annotation:**\n- Question: What is at 0:05?\n- Answer: [5-8] a cat\n\n{OUTLINE}",
        f"Final Answer: B. a bird\n{OUTLINE.rpartition('Final')[0]}",
        f"{OUTLINE}\n{OUTLINE}\n\n{OUTLINE}",
    ],
)
def test_outline_spellings_read_alike(text):
    assert parse_trace(text) == Trace(STEPS, "B. a bird")
    assert find_answer(text) == ("B. a bird", ANY, True)


def test_a_loop_cut_off_anywhere_reads_as_one_outline():
    loop = f"{OUTLINE}\n{OUTLINE}\n"
    for length in range(len(OUTLINE)):
        assert parse_trace(loop + OUTLINE[:length]) == Trace(STEPS, "B. a bird"), OUTLINE[:length]


def test_published_traces(data):
    lines = (data / "anchor" / "sample.jsonl").read_text().splitlines()
    traces = [
        parse_trace(entry["gemini_analysis"])
        for line in lines
        for entry in json.loads(line)["annotation"]["actionAnnotationList"]
    ]
    assert [[step.spans for step in trace.steps] for trace in traces] == [
        [((1, 10),), ((0, 10),)],
        [((7, 10),), ()],
        [((0, 1),), ((1, 1),)],
        [((0, 4),), ((1, 4),)],
        [((1, 5),), ((0, 5),)],
        [((5, 8),), ((5, 8),)],
    ]
    for trace in traces:
        assert [step.cue for step in trace.steps] == ["visual", "audio"]
        assert all(step.description and step.analysis for step in trace.steps)
        assert not any(step.unreadable_times for step in trace.steps)
        assert not re.search(r"^-|\*|Cue", trace.final_answer)


@pytest.mark.parametrize(
    ("text", "steps"),
    [
        ("", []),
        ("I am sorry, but I cannot open this video.", []),
        (
            "Audio Cue 1:\nTime: 1-2\nLogic:\nThey match at 5s.\nAudio Cue 2:\nTime: 3-4",
            [("audio", (1, 2)), ("logic",), ("audio", (3, 4))],
        ),
        (
            "Visual Cues:\n- Timeframe: 1-2\n- Description: a\n- Timeframe: 3-4\n- Description: b",
            [("visual", (1, 2)), ("visual", (3, 4))],
        ),
        ("Visual Cue:\n- Timeframe:\n  - 1s-2s\n  - 4s-5s", [("visual", (1, 2), (4, 5))]),
        ("Visual Cue:\n- Start: 1.5\n- End: 2", [("visual", (1.5, 2))]),
        ("Audio Cue:\n- Timeframe: N/A\n- Description: Quiet from 0s to 9s.", [("audio",)]),
        ("1. Visual Cue:\n  - Time: 1-2\n  - Reasoning: It is red.", [("visual", (1, 2))]),
        ("Audio-Visual Cue:\n- Timeframe: 1-2", [("visual", (1, 2)), ("audio", (1, 2))]),
        ("Step 1:\n- Modality: audio\n- Timeframe: 1-2", [("audio", (1, 2))]),
        ("Visual (2s-4s): a dog\nAudio [0:05]: a bark", [("visual", (2, 4)), ("audio", (5, 5))]),
        ("Visual at 0:03: a dog. Audio (5s): a bark", [("visual", (3, 3)), ("audio", (5, 5))]),
        ("Visual Cue 2: 3s-4s, a dog", [("visual", (3, 4))]),
        (
            "### Visual evidence\n- 0:02: a dog\n\n- 0:04: a cat\n### Sound\nA bark at 5s\n"
            "### Conclusion\nIt all happens at 5s.",
            [("visual", (2, 2), (4, 4)), ("audio", (5, 5))],
        ),
        ("Visual: a dog at 2s\n\nAt 5s we hear it.", [("visual", (2, 2)), ("audio", (5, 5))]),
        ("Visual Cue: a dog\n\n- Timeframe: 2s - 3s", [("visual", (2, 3))]),
        ("Reasoning: At 0:03 we see a dog.", [("logic",), ("visual", (3, 3))]),
    ],
)
def test_any_number_and_order_of_cues(text, steps):
    assert cited(text) == steps
    assert not parse_trace(text).unreadable


def test_an_unknown_cue_does_not_lend_its_time_to_the_one_before():
    steps = parse_trace("1. Audio Cue:\n- Timeframe: 1-2\n2. Other Cue:\n- Timeframe: 5-6").steps
    assert steps == (TraceStep("audio", ((1, 2),)), TraceStep("logic", ((5, 6),)))


def test_what_cannot_be_read_is_kept_as_written():
    (step,) = parse_trace("Visual Cue:\n- Timeframe: 9s - 4s\n- Box: [x1, y1, x2, y2]").steps
    assert (step.unreadable_times, step.unreadable_boxes) == (("9s - 4s",), ("[x1, y1, x2, y2]",))


def test_throughout_and_several_box_lines():
    text = "Visual Cue:\n- Timeframe: whole clip\n- Box 1: [1,2,3,4]\n- Box (cat) : 2s [5,6,7,8]"
    boxes = (TraceBox((1, 2, 3, 4)), TraceBox((5, 6, 7, 8), 2, "cat"))
    assert parse_trace(text).steps == (TraceStep("visual", boxes=boxes, throughout=True),)


@pytest.mark.parametrize(
    ("field", "quotes"),
    [
        ("Quote: N/A", ()),
        ('Quote: "N/A"', ()),
        ('Quote: "..."', ()),
        ("Quote: <words heard>", ()),
        ("Quote: (no speech)", ()),
        ("Quote: No speech.", ()),
        ("Quote: None of us knew", ("None of us knew",)),
        ('Quote: "No."', ("No.",)),
        ("Quote: “it's late” and 'don't go' (5s)", ("it's late", "don't go")),
        ('Description: A man says, "go home", then "now".', ("go home", "now")),
        ('Description: "Stop," she shouts.', ("Stop",)),
        ("Description: The narrator mentions ‘the bird’s nest’.", ("the bird’s nest",)),
        ('Description: A "whoosh" sound.', ()),
        ('Description: A man speaks over a loud "bang".', ()),
        ('Description: Nobody says "help".', ()),
        ("Description: The dogs' barks drown the cats' cries.", ()),
    ],
)
def test_only_speech_is_a_quote(field, quotes):
    assert parse_trace(f"Audio Cue:\n- Timeframe: 1-2\n- {field}").steps[0].quotes == quotes


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("", None),
        ("A bird.", None),
        ("Final Answer:", None),
        ("Final Answer: <your answer>", None),
        ("Final Answer: ...", None),
        ("Final Answer: A\nFinal Answer: B", "B"),
        ("Final Answer: A\nFinal Answer:", "A"),
        ("**Final Answer: a bird**", "a bird"),
        ("## Final Answer\n\n* a bird\n\n## Notes\nmore", "a bird"),
        ("Final Answer - 3", "3"),
        ("Final Answer: -3", "-3"),
        ("Final Answer: (option B)", "(option B)"),
        ("Hm.\nFinal Answer: It does this:\n\n- sits\n- eats", "It does this:\n\nsits\neats"),
        ("Final Answer: B\nExplanation: A is wrong.", "B"),
        ("It has a beak. Final answer: B", "B"),
        ("So the final answer is B.", "B."),
        ("Answer: B", "B"),
        ("Answer: B\nVisual (1s): a beak", "B"),
        ("Question: What is it?\nAnswer: B", "B"),
        ("Question: What is it?\nAnswer: B\nVisual (1s): a beak", None),
        ("Final Answer: B\nQuestion: And this?\nAnswer: C", "B"),
        ("Steps to the final answer: see below.\nVisual (1s): a beak", None),
        ("The final answer is given last.\nVisual (1s): a beak", None),
        ("Here is my reasoning and final answer:\nAt 1s we see a beak.", None),
        ("Visual (1s): a beak\nAnalysis: So a bird. Final Answer: B", "B"),
        ("A beak. <answer> B </answer> Done.", "B"),
        (r"So $\boxed{\text{a bird}}$.", "a bird"),
        (r"Final Answer: \boxed{B}", "B"),
        ("Final Answer:\nSpeech", "Speech"),
        ("Final Answer: Box", "Box"),
        ("**Final Answer** a bird", "a bird"),
        (
            "Visual (1s): a\nFinal Answer: Both:\n- Audio: a bark at 7s",
            "Both:\nAudio: a bark at 7s",
        ),
    ],
)
def test_final_answer(text, answer):
    assert parse_trace(text).final_answer == answer
