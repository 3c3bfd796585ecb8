"""The labels that lay out a trace (cue headings, fields, answers), and the answer under them."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_EVIDENCE = r"(?:cues?|evidence|clues?|observations?|analysis|information|details?|steps?)"
_COUNT = r"(?: #?\d{1,3}(?![\d.]|:\d| ?[-–s]))?"
_KINDS = {
    "time": r"time ?(?:frame|stamp|range|span)?(?:s|\(s\))?",
    "description": r"description|observation",
    "analysis": r"analysis|interpretation|relevance",
    "box": rf"(?:(?:bounding[ -]|b)?box(?:es)?|point(?= ?: ?[\[(])){_COUNT}",
    "quote": rf"(?:quotes?|quotation|words heard){_COUNT}",
    "both": r"(?:audio[- /]?visual|(?:visual|audio) ?(?:and|&|\+|/) ?(?:visual|audio)) cues?",
    "visual": rf"(?:visuals?(?: {_EVIDENCE})?|(?:video|image) (?:cues?|evidence)){_COUNT}",
    "audio": rf"(?:audio|auditory|sounds?|speech)(?: {_EVIDENCE})?{_COUNT}",
    "logic": rf"(?:logic(?:al)?|reasoning|inference)(?: {_EVIDENCE}| reasoning)?{_COUNT}",
    "final": r"(?:(?:the|my) )?final[ _]answer(?: is(?= ?:))?|最终答案",
    "answer": r"(?:correct |best )?answer|答案",
    "question": r"question|options|choices",
    "start": r"start(?: time)?",
    "end": r"end(?: time)?",
    "cue": r"modality|(?:cue )?type|cue(?= ?: ?(?:visual|audio|logic))",
    "section": r"step[- ]by[- ]step(?: \w+)?|qa annotation|evidence|explanation|justification"
    r"|rationale|conclusion|summary|note|confidence",
}
_NAMES = "|".join(f"(?P<{kind}>{names})" for kind, names in _KINDS.items())
_LEAD = r"[\s>#*_`•+–-]*+(?:(?:(?:step|cue) )?\d{1,3}(?:[.):]| -)(?!\d)[\s*_]*+)?"
_ASIDE = r"\([^()]{0,120}\)|\[[^\[\]]{0,120}\]|(?:(?:at|from|@) )?\d[\w .:–-]{0,40}?(?=:(?!\d))"
_LABEL = re.compile(
    rf"(?P<lead>{_LEAD})(?:{_NAMES})[*_`]{{0,2}} ?(?P<aside>{_ASIDE})?[*_`]{{0,2}}"
    r"(?: ?[:：](?:[*_`]{1,2}(?!\S))?|(?<= )[-–—] |\s*+$)",
    re.IGNORECASE,
)
_LEAD_ONLY = re.compile(_LEAD, re.IGNORECASE)
# Mid-line, only the outline's own spellings count: "the sign has a description: ..." is prose.
_INLINE = re.compile(
    r"(?<![^\W\d])(?:(?i:final answer(?: is)?|timeframe)|Description|Analysis|Box|Quote"
    r"|(?:Visual|Audio|Logic) [Cc]ue|(?<=[.;|] )(?:Visual|Audio)(?: \([^()]{0,40}\))?)"
    r"[*_]{0,2} ?[:：]"
)
_INLINE_LEAD = re.compile(r"(?:(?<!\S)(?:[-*•|]|\d{1,2}\.)|[,;])$")
_ESCAPED = re.compile(r"\\([\\:：>▷{*\"])")
_MARKUP = re.compile(
    r"\\(?=[\\:：>▷{*\"]|$)|\*(?=\*)|(?<=\*)\*|^\*|(?<=boxed)\{|\{(?=\s*+[\"'])"
    r"|(?:(?<=think)|(?<=thinking)|(?<=answer))[>▷]",
    re.IGNORECASE,
)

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


class LabelledLine(NamedTuple):
    """A line, or the part of one that a label governs. `kind` is empty if there is no label."""

    kind: str
    # The indent, bullet or number before the label.
    lead: str
    text: str
    # What stands between the label and its colon: "Visual (2s-4s):".
    aside: str = ""
    # Whether the label comes in the middle of a sentence.
    mid_sentence: bool = False
    # The label as written, with its lead.
    label: str = ""


class StatedAnswer(NamedTuple):
    """The lines under one answer label, and where in the text they stand."""

    lines: list[str]
    # Labelled "Final Answer", which outranks a plain "Answer".
    final: bool
    # Mid-sentence, or after an echoed question: if the steps then follow, it is part of a preamble.
    may_be_preamble: bool
    cues_before: int
    parts_before: int


def labelled_lines(text: str) -> Iterator[LabelledLine]:
    """Yield every line in order. A line that holds several labels is split at each."""
    for line in text.splitlines():
        label = _LABEL.match(line)
        position = label.end() if label else 0
        mid_sentence = False
        if line.find(":", position) >= 0:
            for inline in _INLINE.finditer(line, position):
                if following := _LABEL.match(line, inline.start(), inline.end()):
                    words = line[position : inline.start()].rstrip()
                    if marker := _INLINE_LEAD.search(words, max(0, len(words) - 3)):
                        words = words[: marker.start()]
                    yield _labelled(label, words, mid_sentence)
                    mid_sentence = words[-1:].isalpha() and inline[0][0].islower()
                    label, position = following, inline.end()
        yield _labelled(label, line[position:], mid_sentence)


def escape(text: str) -> str:
    """Return the text on one line, with a backslash before whatever would be read as layout."""
    text = _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))
    return _INLINE.sub(lambda label: f"{label[0][:-1]}\\{label[0][-1]}", text)


def unescape(text: str) -> str:
    return _ESCAPED.sub(r"\1", text) if "\\" in text else text


def tags_to_labels(text: str) -> str:
    """Rewrite `<answer>` tags as a label, and a rule to end it."""
    if "<" not in text:
        return text
    return _CLOSING_TAG.sub("\n---\n", _OPENING_TAG.sub("\nFinal Answer: ", text))


def choose_answer(answers: list[StatedAnswer], cues: int) -> tuple[str | None, int]:
    """Return the last real answer and the number of parts before it.

    `cues` is the number of cues in the whole text.
    """
    real = [
        (answer, text)
        for answer in answers
        if not (answer.may_be_preamble and cues and not answer.cues_before)
        and (text := clean_answer("\n".join(answer.lines)))
    ]
    if not real:
        return None, 0
    answer, text = ([each for each in real if each[0].final] or real)[-1]
    return text, answer.parts_before


def clean_answer(text: str) -> str | None:
    """Return an answer without bullets or markup, or None if it is blank or a placeholder."""
    if "\\boxed" in text:
        text = _BOXED.sub(_unbox, text)
    text = _BULLET.sub("", text).strip()
    if len(text) > 2 and text[0] == text[-1] and text[0] in "*_`":
        text = text.strip(text[0])
    return None if _PLACEHOLDER.fullmatch(text) else unescape(text)


def cut_boxed(line: str) -> tuple[str, str | None]:
    """Return a line without its `\\boxed{...}` answers, and the last of them."""
    boxed = [_unbox(match) for match in _BOXED.finditer(line)]
    return (_BOXED.sub("", line), clean_answer(boxed[-1])) if boxed else (line, None)


def cut_stated(line: str) -> tuple[str, str | None]:
    """Return a line without its "the final answer is ...", and what that says."""
    stated = _STATED.search(line)
    return (line[: stated.start()], clean_answer(stated[1])) if stated else (line, None)


def _labelled(label: re.Match[str] | None, text: str, mid_sentence: bool) -> LabelledLine:
    if label is None:
        lead = _LEAD_ONLY.match(text)
        return LabelledLine("", lead[0] if lead else "", text.rstrip())
    kind = label.lastgroup or ""
    if kind == "aside":
        kind = next(kind for kind in _KINDS if label[kind])
    return LabelledLine(
        kind, label["lead"], text.strip(), label["aside"] or "", mid_sentence, label[0]
    )


def _unbox(match: re.Match[str]) -> str:
    return _LATEX_TEXT.sub(r"\1", match[1]).strip()
