import pytest
from hypothesis import given
from hypothesis import strategies as st

from anchor_av.core.denials import denies_sound
from anchor_av.core.items import Step
from anchor_av.parsing.parser import parse_trace
from anchor_av.parsing.trace import render_trace


@pytest.mark.parametrize(
    "description",
    [
        "N/A",
        "Not applicable.",
        "None",
        "Silence",
        "The clip is completely silent.",
        "There is no audio in the clip.",
        "There isn't any sound.",
        "No speech was detected in the audio.",
        "Nothing relevant can be heard.",
        "I cannot hear anything.",
        "Unfortunately, I can't access the audio.",
        "Audio is not available; the answer rests on the frames.",
        "The video does not contain an audio track.",
        "No sounds point to running, only faint background noise.",
        "Only background noise.",
        "Ambient noise, but no relevant sounds.",
        "No sound of a dog, a cat, or a bird.",
        "No audio is present while the bird flies.",
        "No sound (0s-5s).",
    ],
)
def test_denials(description):
    assert denies_sound(description)


@pytest.mark.parametrize(
    "description",
    [
        "",
        "A dog barks.",
        "Background noise of traffic.",
        "No speech, but a dog barks",
        "No speech, only music.",
        "No speech. A door shuts.",
        "No dialogue, birds chirping.",
        "No speech is heard over the loud engine.",
        "No sound other than the wind.",
        "There is no sound until the glass breaks.",
        "No one speaks while a kettle boils.",
        "Silence, then a bang.",
        "Silence is broken by a scream.",
        "She says 'no sound'",
        '"No sound," he whispers.',
        "No music; a man says 'not now'.",
        "The music stops and there is silence after the bang",
        "A bell rings. There is no other sound.",
        "Silent Night is sung by a choir.",
        "Muted trumpet music plays.",
        "None of the dogs stop barking.",
    ],
)
def test_claims(description):
    assert not denies_sound(description)


def test_rendered_outline():
    steps = [
        Step(cue="visual", spans=((2.4, 3), (5, 6.25)), description="A beak.", analysis="A bird."),
        Step(cue="audio", description="Silence."),
    ]
    assert render_trace(steps, "a bird").splitlines() == [
        "1. Visual Cue:",
        "- Timeframe: 2.4s - 3.0s, 5.0s - 6.25s",
        "- Description: A beak.",
        "- Analysis: A bird.",
        "2. Audio Cue:",
        "- Timeframe: N/A",
        "- Quote: N/A",
        "- Description: Silence.",
        "- Analysis:",
        "Final Answer: a bird",
    ]


AWKWARD = [
    *["Final Answer:", "final answer is", "2. Audio Cue:", "- Timeframe: 1s - 2s", "Box:", "dog"],
    *["<think>", "</think>", "<answer>", r"\boxed{A}", '{"answer": "A"}', "at 0:03", "- ", "---"],
    *["\n", " ", "**", "*", "\\", '"', ":", "|", ". ", "{", "_"],
]
texts = st.lists(st.sampled_from(AWKWARD), max_size=8).map("".join)
words = texts.map(lambda text: f"so {text} on")
spans = st.tuples(st.integers(0, 10**7), st.integers(1, 10**5)).map(
    lambda pair: (pair[0] / 1000, sum(pair) / 1000)
)
steps = st.builds(
    Step,
    cue=st.sampled_from(["visual", "audio", "logic"]),
    spans=st.lists(spans, max_size=3, unique=True).map(tuple),
    quote=st.none() | words,
    description=texts,
    analysis=texts,
)


def one_line(text):
    return text and " ".join(text.split())


@given(st.lists(steps, max_size=4), st.none() | words)
def test_rendered_trace_reads_back(steps, answer):
    trace = parse_trace(render_trace(steps, answer))
    written = [
        (s.cue, s.spans, one_line(s.quote), one_line(s.description), one_line(s.analysis))
        for s in steps
    ]
    assert [
        (s.cue, s.spans, next(iter(s.quotes), None), s.description, s.analysis) for s in trace.steps
    ] == list(dict.fromkeys(written))
    assert trace.final_answer == one_line(answer)
    assert not trace.unreadable
