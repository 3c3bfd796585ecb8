import pytest

from anchor_av.parsing.choices import extract_choice
from anchor_av.parsing.markup import split_thinking
from anchor_av.parsing.parser import parse_trace
from anchor_av.parsing.trace import Trace


@pytest.mark.parametrize(
    ("text", "visible", "thinking"),
    [
        ("", "", ""),
        ("1 < 2", "1 < 2", ""),
        ("<think>hm</think>\nB", "B", "hm"),
        ("<THINKING>hm</THINKING>B", "B", "hm"),
        ("◁think▷hm◁/think▷B", "B", "hm"),
        ("<think></think>B", "B", ""),
        ("one<think>a</think>two<think>b</think>", "one\ntwo", "a\nb"),
        ("Well. <think>cut off at A", "Well.", "cut off at A"),
        ("opened by the template</think>B", "B", "opened by the template"),
        ("<think>a<think>b</think>c</think>B", "B", "a\nb\nc"),
    ],
)
def test_thinking_is_split_from_visible_words(text, visible, thinking):
    assert split_thinking(text) == (visible, thinking)


@pytest.mark.parametrize("template", ["<think>{}</think>", "<think>{}", "{}</think>"])
def test_thinking_is_neither_answer_nor_evidence(template):
    reply = template.format("At 0:03 we see a cat.\nFinal Answer: A")
    assert parse_trace(reply) == Trace()
    assert extract_choice(reply, ["a cat", "a dog"]) is None
