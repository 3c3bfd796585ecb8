"""The labels that give a trace its layout: cue headings, field names and the final answer."""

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


class Labelled(NamedTuple):
    """A line, or the part of one that a label governs. `kind` is empty if there is no label."""

    kind: str
    # The indent, bullet or number before the label.
    lead: str
    text: str
    # What stands between the label and its colon: "Visual (2s-4s):".
    aside: str = ""
    # Whether the label comes in the middle of a sentence.
    buried: bool = False
    # The label as written, with its lead.
    label: str = ""


def labelled_lines(text: str) -> Iterator[Labelled]:
    """Every line in order. One that holds several labels is split at each."""
    for line in text.splitlines():
        label = _LABEL.match(line)
        position = label.end() if label else 0
        buried = False
        if line.find(":", position) >= 0:
            for inline in _INLINE.finditer(line, position):
                if following := _LABEL.match(line, inline.start(), inline.end()):
                    words = line[position : inline.start()].rstrip()
                    if marker := _INLINE_LEAD.search(words, max(0, len(words) - 3)):
                        words = words[: marker.start()]
                    yield _labelled(label, words, buried)
                    buried = words[-1:].isalpha() and inline[0][0].islower()
                    label, position = following, inline.end()
        yield _labelled(label, line[position:], buried)


def _labelled(label: re.Match[str] | None, text: str, buried: bool) -> Labelled:
    if label is None:
        lead = _LEAD_ONLY.match(text)
        return Labelled("", lead[0] if lead else "", text.rstrip())
    kind = label.lastgroup or ""
    if kind == "aside":
        kind = next(kind for kind in _KINDS if label[kind])
    return Labelled(kind, label["lead"], text.strip(), label["aside"] or "", buried, label[0])


def escape(text: str) -> str:
    """The text on one line, with a Markdown backslash in whatever would be read as layout."""
    text = _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))
    return _INLINE.sub(lambda label: f"{label[0][:-1]}\\{label[0][-1]}", text)


def unescape(text: str) -> str:
    return _ESCAPED.sub(r"\1", text) if "\\" in text else text
