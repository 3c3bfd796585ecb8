"""The two general protocols, `grounded` and `answer`, and the forms that guided models fill in."""

import math
from collections.abc import Sequence
from functools import partial

from anchor_av.core.protocol import Outline, Protocol
from anchor_av.core.requests import Ask, Branch, Fixed, Form, Label, Lead, Pick, Prose
from anchor_av.running.prompts import BUILT_IN

_SENTENCE = Prose(32)
_NAME = Prose(6, stop=".,;:")
_TIME_STEPS = (0.1, 0.5, 1, 2, 5, 10, 30, 60)
_MOST_TIMES = 240
_BOX_STEPS = 20


def cue_form(outline: Outline, *, quotes: bool, naming: str = "") -> tuple[str, Form]:
    """Return one visual cue, one audio cue if the model says that it hears something, and the
    answer.

    `naming` is a question for the name of the object in the box.
    """
    form: Form = ()
    if outline.frame_seconds:
        form += (Ask(outline.questions["seen"]), Label("Visual Cue:\n- Description: "), _SENTENCE)
        form += _timeframe(outline, "seen") + _box(outline, naming) + (Label("\n"),)
    if outline.window:
        heard: Form = (Label("Audio Cue:"),)
        if quotes:
            quote = Prose(_SENTENCE.max_tokens, stop='"')
            heard += (Ask(outline.questions["quote"]), Label("\n- Quote: "))
            heard += (Fixed('"'), quote, Fixed('"'))
        heard += (Ask(outline.questions["heard"]), Label("\n- Description: "), _SENTENCE)
        heard += (*_timeframe(outline, "heard"), Label("\n"))
        form += (Ask(outline.questions["any_sound"]), Branch(("Yes", "No"), (heard, ())))
    return answer_form(outline, after=form)


def answer_form(outline: Outline, after: Form = ()) -> tuple[str, Form]:
    answer = Pick(outline.options) if outline.options else _SENTENCE
    form: Form = (*after, Ask(outline.questions["answer"]), Label("Final Answer: "), answer)
    assert isinstance(form[0], Ask)
    return form[0].question, form[1:]


def _timeframe(outline: Outline, name: str) -> Form:
    if outline.window is None:
        return ()
    start, end = outline.window
    step = next((s for s in _TIME_STEPS if (end - start) / s <= _MOST_TIMES), _TIME_STEPS[-1])
    inner = (index * step for index in range(math.ceil(start / step), math.ceil(end / step)))
    times = _written([start, *inner, max(end, start + 0.1)], digits=1)
    return (
        Ask(outline.questions[f"{name}_when"]),
        Lead("From"),
        Label("\n- Timeframe:"),
        Pick(times[:-1], name=name),
        Fixed(" to"),
        Pick(times[1:], after=name),
    )


def _box(outline: Outline, naming: str) -> Form:
    if not outline.boxes:
        return ()
    extent = (1000, 1000)
    if outline.boxes == "xyxy-pixels" and outline.frame_size:
        extent = outline.frame_size
    shares = [index / _BOX_STEPS for index in range(_BOX_STEPS + 1)]
    first, second = (
        [
            f"{share:.2f}" if outline.boxes == "xyxy-1" else str(round(share * side))
            for share in shares
        ]
        for side in extent
    )
    comma = Fixed(",")
    corners: Form = (
        Ask(outline.questions["box"]),
        Fixed("["),
        Pick(tuple(first[:-1]), name="first"),
        comma,
        Pick(_spaced(second[:-1]), name="second"),
        comma,
        Pick(_spaced(first[1:]), after="first"),
        comma,
        Pick(_spaced(second[1:]), after="second"),
        Fixed("]"),
    )
    opening: Form = (Label("\n- Box: "), *((Ask(naming), _NAME, Label(" ")) if naming else ()))
    if outline.window is None:
        return (*opening, *corners)
    frame = Pick(_written(outline.frame_seconds, digits=2))
    asked = (Ask(outline.questions["frame"]), Lead("The frame at"))
    return (*opening, *asked, Label("at"), frame, Label(", "), *corners)


def _written(times: Sequence[float], digits: int) -> tuple[str, ...]:
    return tuple(dict.fromkeys(f" {round(float(time), digits)}s" for time in times))


def _spaced(options: Sequence[str]) -> tuple[str, ...]:
    return tuple(f" {option}" for option in options)


GROUNDED = Protocol(
    name="grounded",
    prompt=BUILT_IN / "grounded.txt",
    guides=True,
    chunks=True,
    form=partial(cue_form, quotes=True),
    asks_evidence=True,
    asks_boxes=True,
    note=(
        "This toolkit's own protocol: ANCHOR's outline of cues, with boxes and quotes added. The "
        "facets follow ANCHOR's scales in our own wording. These figures cannot be ranked against "
        "published ones."
    ),
)


# As video benchmarks do, it sends one request whatever the clip's length.
ANSWER = Protocol(
    name="answer",
    prompt=BUILT_IN / "answer.txt",
    guides=True,
    form=answer_form,
    note=(
        "The answer alone, with no evidence asked for. Frames are spread evenly over the whole "
        "clip, however long it is."
    ),
)
