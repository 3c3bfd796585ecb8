"""One reply's scores and reward, without a run."""

import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings, target
from hypothesis import strategies as st

import anchor_av
from anchor_av import Item, score_reply

QUICK = settings(max_examples=150, derandomize=True, deadline=None)
BOX = [0.1, 0.2, 0.4, 0.6]


def item(start=20, end=26, boxes=(), **fields):
    keys = [{"seconds": seconds, "xyxy": BOX} for seconds in boxes]
    step = {"cue": "visual", "spans": [[start, end]], "boxes": keys}
    asked = {"options": ["red", "blue"], "answer": "red", "reference": [step]} | fields
    return Item(id="a", media="a.mp4", question="Which?", **asked)


def shown(frames=30):
    times = [60 * (n + 0.5) / frames for n in range(frames)]
    return {"window": [0, 60], "frame_seconds": times, "frame_size": [64, 48], "boxes": "xyxy-1"}


def reply(*spans, answer="A. red", box=""):
    times = ", ".join(f"{start}s - {end}s" for start, end in spans) or "N/A"
    return (
        f"1. Visual Cue:\n- Timeframe: {times}\n{box and f'- Box: {box}'}\nFinal Answer: {answer}"
    )


@QUICK
@given(st.integers(0, 45), st.integers(3, 15), st.sampled_from([None, shown(30), shown(60)]))
def test_the_reference_outranks_each_cheap_reply(start, length, seen):
    asked, true = item(start, start + length), (start, start + length)
    elsewhere = (50, 56) if start < 30 else (2, 8)
    cheats = [
        reply(true, answer="B. blue"),
        reply(true, answer="A. red or B. blue"),
        reply(true, answer=""),
        reply((0, 60)),
        "Visual Cue:\n- Timeframe: the entire clip\nFinal Answer: A",
        reply(elsewhere),
        reply(*((t, t + 0.01) for t in range(0, 60, 3))),
        reply(true, (0, 60)),
        "Visual Cue:\n- Timeframe: soon after 1x:zz\nFinal Answer: A",
        reply(),
        "",
    ]
    assert score_reply(asked, reply(true), seen).reward == 1
    assert max(score_reply(asked, text, seen).reward for text in cheats) <= 0.5


SPAN = st.tuples(st.integers(0, 70), st.integers(0, 30)).map(lambda s: (s[0], s[0] + s[1]))


@QUICK
@given(st.lists(SPAN, max_size=5), st.sampled_from(["A", "B", "", "C"]), st.text(max_size=20))
def test_only_a_right_and_grounded_reply_gets_more_than_a_half(spans, answer, noise):
    scored = score_reply(item(), f"{noise}\n{reply(*spans, answer=answer)}", shown())
    both = scored.scores["correct"] == scored.scores["grounded"] == 1
    assert 0.75 <= scored.reward <= 1 if both else 0 <= scored.reward <= 0.5


@QUICK
@given(st.lists(SPAN, min_size=1, max_size=8))
def test_no_citation_earns_on_most_clips_without_looking(spans):
    places = range(0, 55, 6)
    rewards = [score_reply(item(t, t + 5), reply(*spans), shown()).reward for t in places]
    # The search is steered to citations that earn often.
    assert target(sum(reward > 0.5 for reward in rewards)) <= 2


def test_a_box_that_cannot_be_checked_pays_less_than_a_fair_one():
    asked = item(boxes=[21])
    fair, dodge, whole, none = (
        score_reply(asked, reply((20, 26), box=box), shown()).reward
        for box in ("[0.1, 0.2, 0.3, 0.5] at 21s", "[0, 0, 1, 1] at 25s", "[0, 0, 1, 1] at 21s", "")
    )
    assert fair > dodge > whole == none == 0.5


def test_open_answers_thinking_and_items_with_nothing_to_check():
    asked = item(options=[], answer="The red cart", reference=[])
    texts = ("Final Answer: red cart.", "Final Answer: not a red cart", "<think>red cart</think>no")
    assert [score_reply(asked, text).reward for text in texts] == [1, 0, 0]
    assert score_reply(asked, "Final Answer: a crimson wagon", right=True).reward == 1
    assert score_reply(item(options=[], answer="-5", reference=[]), "5").reward == 0
    assert score_reply(item(answer=None, reference=[]), "A").reward is None
    with pytest.raises(anchor_av.SetupError, match="Give an Item"):
        score_reply({"question": "?"}, "A")


def test_the_scores_are_those_of_a_run(clip):
    texts = [
        reply((1, 2), box="[100, 200, 400, 600] at 1.5s"),
        reply((0, 4), answer="B"),
        "No idea.",
    ]
    items = [
        item(1, 2, [1.5]).model_copy(update={"id": str(n), "media": str(clip), "question": f"#{n}"})
        for n in range(3)
    ]

    def model(request):
        return texts[int(request.parts[-1].partition("#")[2][0])]

    anchor_av.run(items, model, "run")
    for asked, row in zip(items, anchor_av.export("run"), strict=True):
        stored = {name: value for name, value in row["scores"].items() if value is not None}
        stored.pop("conciseness", None)
        assert score_reply(asked, row["text"], row["shown"]).scores == stored


def test_it_loads_no_heavy_library_and_writes_nothing():
    code = (
        "import sys, anchor_av as a;"
        "a.score_reply(a.Item(id='a', media='a', question='?', answer='x'), 'x');"
        "assert not {'torch', 'transformers', 'openai'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
    assert list(Path().iterdir()) == []
