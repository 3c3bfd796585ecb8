"""Which of the answers in a text is its final one, and that answer without its markup."""

import re
from typing import NamedTuple

from anchor_av.core.traces.labels import unescape

_OPENING_TAG = re.compile(r"<(?:final[_ ])?answer>", re.IGNORECASE)
_CLOSING_TAG = re.compile(r"</(?:final[_ ])?answer>", re.IGNORECASE)
_BOXED = re.compile(
    r"\${0,2}(?:\\[(\[] ?)?\\boxed\{((?:[^{}]|\{[^{}]{0,200}+\}){0,400}+)\}(?: ?\\[)\]])?\${0,2}"
)
_LATEX_TEXT = re.compile(r"\\(?:text|math)[a-z]{0,4}\{([^{}]*+)\}")
_BULLET = re.compile(r"^[ \t]*+(?:[-*•+>][ \t]++)?", re.MULTILINE)
_PLACEHOLDER = re.compile(
    r"[.…_*\s-]*+"
    r"|[<\[{(][^<>\[\]]{0,40}\b(?:answer|letter|option)\b(?!:? (?:is )?(?-i:[A-Z])\b)"
    r"[^<>\[\]]{0,40}[>\]})]\.?",
    re.IGNORECASE,
)
_STATED = re.compile(r"\bfinal answer is\b:? ?(.*)", re.IGNORECASE)


class Answer(NamedTuple):
    """The lines under one answer label."""

    lines: list[str]
    # Labelled "Final Answer", which outranks a plain "Answer".
    final: bool
    # Mid-sentence, or after an echoed question: if the steps then follow, it is part of a preamble.
    doubtful: bool
    cues_before: int
    parts_before: int


def tags_to_labels(text: str) -> str:
    """Rewrite `<answer>` tags as a label, and a rule to end it."""
    if "<" not in text:
        return text
    return _CLOSING_TAG.sub("\n---\n", _OPENING_TAG.sub("\nFinal Answer: ", text))


def choose_answer(answers: list[Answer], cues: int) -> tuple[str | None, int]:
    """The last real answer, given how many cues the whole text has, and the parts before it."""
    real = [
        (answer, text)
        for answer in answers
        if not (answer.doubtful and cues and not answer.cues_before)
        and (text := clean_answer("\n".join(answer.lines)))
    ]
    if not real:
        return None, 0
    answer, text = ([each for each in real if each[0].final] or real)[-1]
    return text, answer.parts_before


def clean_answer(text: str) -> str | None:
    """An answer without bullets or markup. None if it is blank or an unfilled placeholder."""
    if "\\boxed" in text:
        text = _BOXED.sub(_unbox, text)
    text = _BULLET.sub("", text).strip()
    if len(text) > 2 and text[0] == text[-1] and text[0] in "*_`":
        text = text.strip(text[0])
    return None if _PLACEHOLDER.fullmatch(text) else unescape(text)


def cut_boxed(line: str) -> tuple[str, str | None]:
    """A line without its `\\boxed{...}` answers, and the last of them."""
    boxed = [_unbox(match) for match in _BOXED.finditer(line)]
    return (_BOXED.sub("", line), clean_answer(boxed[-1])) if boxed else (line, None)


def cut_stated(line: str) -> tuple[str, str | None]:
    """A line without its "the final answer is ...", and what that says."""
    stated = _STATED.search(line)
    return (line[: stated.start()], clean_answer(stated[1])) if stated else (line, None)


def _unbox(match: re.Match[str]) -> str:
    return _LATEX_TEXT.sub(r"\1", match[1]).strip()
