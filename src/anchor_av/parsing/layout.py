"""Splitting a text into the blocks of an outline, the prose around them, and the final answer."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from anchor_av.parsing.labels import (
    LabelledLine,
    StatedAnswer,
    choose_answer,
    cut_boxed,
    cut_stated,
    labelled_lines,
    tags_to_labels,
)

_HEADINGS = frozenset({"visual", "audio", "both", "logic"})
_VALUES = frozenset({"time", "start", "end", "box", "quote", "cue"})
_PROSE_FIELDS = frozenset({"description", "analysis"})
_BULLETS = ("-", "*", "•", "+")
_RULE = re.compile(r"\s*+(?:[-_=*]{3,}+|```\w*+)$")
_OTHER_CUE = re.compile(r"(?:[\w/-]{1,20} ){1,3}(?:cue|evidence)s?(?: \d+)?:", re.IGNORECASE)
_BOLD_ANSWER = re.compile(r"\*\*(Final [Aa]nswer)\*\* (?![:-])")
_OPTION = re.compile(r"\(?[A-Z][.)] ")
_VALUE_START = tuple('0123456789[("“')
_TIMED_ASIDE = re.compile(r"\d ?(?:[sm]|[-–—:.,~] ?\d|to )|throughout|entire|whole", re.IGNORECASE)
_OTHER_UNIT = re.compile(r"frame|\bms\b|milli|\bmin", re.IGNORECASE)


@dataclass
class Block:
    """One step of an outline, with its fields still as text.

    `heading` is `visual`, `audio`, `both`, `logic`, or empty if unknown.
    """

    heading: str
    lead: str = ""
    fields: dict[str, list[str]] = field(default_factory=dict)

    def text(self, name: str) -> str:
        return "\n".join(self.fields.get(name, ())).strip()


@dataclass
class TraceLayout:
    """A text split into its parts and its final answer.

    `parts` are the blocks and the stretches of prose, in order, without echoed questions or
    answers.
    """

    parts: list[Block | list[str]]
    answer: str | None
    # The prose that follows the answer, in which the writer may change it.
    after_answer: str = ""


def read_layout(text: str) -> TraceLayout:
    """Split a text into blocks, prose and the final answer."""
    text = _BOLD_ANSWER.sub(r"\1: ", text).replace("**", "")
    text = _without_cut_line(tags_to_labels(text))
    reader = _LayoutReader()
    for line in labelled_lines(text):
        reader.read(line)
    reader.drop_cut_block()
    answer, place = choose_answer(reader.answers, reader.cues)
    later = reader.parts[place:] if answer else []
    after_answer = "\n".join(line for part in later if isinstance(part, list) for line in part)
    if answer is None and "\\boxed" in text:
        everything = [
            lines
            for part in reader.parts
            for lines in ([part] if isinstance(part, list) else part.fields.values())
        ]
        answer = _cut_last(everything, cut_boxed)
        after_answer = text.rpartition("\\boxed")[2]
    if answer is None:
        # Before the steps, "the final answer is given below" is a preamble.
        last = reader.parts[-1:] if reader.cues else reader.parts
        answer = _cut_last([part for part in last if isinstance(part, list)], cut_stated)
    return TraceLayout(reader.parts, answer, after_answer)


def _without_cut_line(text: str) -> str:
    """Drop a last line that is only the start of an earlier one: a looping model was cut off."""
    head, _, _ = text.rpartition("\n")
    start = head.rstrip().rfind("\n") + 1
    earlier = text.find(text[start:], 0, len(head))
    after = earlier + len(text) - start
    return head if earlier >= 0 and text[after : after + 2].partition("\n")[0].strip() else text


def _cut_last(parts: list[list[str]], cut: Callable[[str], tuple[str, str | None]]) -> str | None:
    """Take answers out of the lines, so that their times are not cited, and return the last."""
    answer = None
    for lines in parts:
        for index, line in enumerate(lines):
            lines[index], found = cut(line)
            answer = found or answer
    return answer


class _LayoutReader:
    """A state machine that adds each line to the block, answer or prose that it continues."""

    def __init__(self) -> None:
        self.parts: list[Block | list[str]] = []
        self.answers: list[StatedAnswer] = []
        self.cues = 0
        self._block: Block | None = None
        # What an unlabelled line continues: a field's name, "heading", "headed line" (a heading
        # with words after it), "gap" (a blank line after that), "question", "answer", "opening
        # answer" (one given before any reasoning), or "" for prose.
        self._kind = ""
        self._lines: list[str] = []
        self._after_question = False
        self._started = False

    def read(self, line: LabelledLine) -> None:
        kind = line.kind
        if not kind:
            self._unlabelled(line)
        elif self._continues_answer(line):
            self._lines.append(f"{line.label.rstrip()} {line.text}")
        elif kind in _VALUES or kind in _PROSE_FIELDS:
            self._field(line)
        elif kind in _HEADINGS:
            self._heading(line)
        elif kind in ("final", "answer"):
            self._answer(line)
        elif kind == "question":
            self._block, self._kind, self._lines = None, kind, [line.text]
            self._after_question = True
        elif kind == "section" and self._is_field(line):
            self._field(
                line._replace(kind="description" if self._lacks("description") else "analysis")
            )
        else:
            self._prose(line.text)
        self._started = self._started or bool(line.text)

    def drop_cut_block(self) -> None:
        """Drop a block that was cut off while a looping model repeated it."""
        last = self._block
        if last is None or not last.fields:
            return
        earlier = [
            repr(part.fields)
            for part in self.parts[:-1]
            if isinstance(part, Block) and part.heading == last.heading
        ]
        loops = bool(self.answers and self.answers[-1].cues_before) or len(set(earlier)) < len(
            earlier
        )
        cut_fields = repr(last.fields).rstrip("'\"]}")
        if loops and any(fields.startswith(cut_fields) for fields in earlier):
            self.parts.pop()

    def _continues_answer(self, line: LabelledLine) -> bool:
        """Return whether a label under an answer, such as "Speech", is part of that answer."""
        if self._kind not in ("answer", "opening answer") or line.kind in ("final", "answer"):
            return False
        if self.cues and line.lead.strip() in _BULLETS and "cue" not in line.label.lower():
            return True
        return not any(self._lines) and (line.kind in _VALUES or line.label.strip(" -*•").isalpha())

    def _is_field(self, line: LabelledLine) -> bool:
        """Return whether a label that could open a section is only a bullet of the open block."""
        if self._block is None or not line.text:
            return False
        return line.lead.strip() in _BULLETS and line.lead != self._block.lead

    def _lacks(self, name: str) -> bool:
        return self._block is None or name not in self._block.fields

    def _heading(self, line: LabelledLine) -> None:
        if self._block and self._is_field(line) and not line.aside and not self._lacks("time"):
            if line.kind == "logic":
                return self._field(line._replace(kind="analysis"))
            if line.kind == self._block.heading:
                return self._field(line._replace(kind="description"))
        block = self._open(line.kind, line.lead)
        self._kind, self._lines = "heading", []
        if line.text:
            block.fields["description"] = self._lines = [line.text]
            self._kind = "headed line"
        if line.aside and _TIMED_ASIDE.search(line.aside):
            block.fields["time"] = [line.aside]
        return None

    def _open(self, heading: str, lead: str) -> Block:
        self._block = Block(heading, lead)
        self.parts.append(self._block)
        self.cues += heading != "logic"
        return self._block

    def _field(self, line: LabelledLine) -> None:
        block, kind, text = self._block, line.kind, line.text
        if kind in _PROSE_FIELDS and (block is None or "#" in line.lead):
            return self._prose(text)
        if block is None:
            block = self._open("", line.lead)
        elif kind in block.fields and self._starts_again(block, kind):
            block = self._open(block.heading, block.lead)
        if kind == "box" and line.aside and not re.search("[xy](?:1|_?min)|1000", line.aside):
            text = f"{line.aside} {text}"
        elif kind == "time" and line.aside and (unit := _OTHER_UNIT.search(line.aside)):
            text = f"{unit[0]} {text}"
        self._kind, self._lines = kind, block.fields.setdefault(kind, [])
        self._lines.append(text)
        return None

    def _starts_again(self, block: Block, kind: str) -> bool:
        """Return whether a repeated field begins another step under the same heading."""
        if kind == "time":
            return self._kind != "time"
        return kind in ("start", "cue") or (
            kind == next(iter(block.fields)) == "description" and "time" in block.fields
        )

    def _answer(self, line: LabelledLine) -> None:
        if line.mid_sentence and not line.text and not self.cues:
            # "Here is how I reached the final answer:" introduces the reasoning.
            return self._prose("")
        # Under a "Final Answer" heading, some words may lead up to a plain "Answer:".
        is_headed = any(earlier.final and not earlier.lines[0] for earlier in self.answers[-1:])
        final = line.kind == "final" or (is_headed and not self._after_question)
        self._block, self._lines = None, [line.text]
        may_be_preamble = line.mid_sentence or (line.kind == "answer" and self._after_question)
        self.answers.append(
            StatedAnswer(self._lines, final, may_be_preamble, self.cues, len(self.parts))
        )
        concludes = self.cues or (self._started and not self._after_question)
        self._kind = "answer" if concludes else "opening answer"
        return None

    def _prose(self, text: str) -> None:
        self._block, self._kind, self._lines = None, "", [text]
        self.parts.append(self._lines)

    def _unlabelled(self, line: LabelledLine) -> None:
        if not line.text:
            if self._kind == "headed line":
                # Fields may still follow under this heading, but a paragraph stands by itself.
                self._kind = "gap"
            elif self._kind in ("opening answer", "question") and any(self._lines):
                self._prose("")
            elif self._kind == "answer":
                self._lines.append("")
        elif _RULE.match(line.text):
            if self._kind != "answer" or any(self._lines):
                self._prose("")
        elif self._ends_section(line):
            self._prose(line.text)
        elif self._block is None or self._kind in _PROSE_FIELDS or self._is_value(line):
            self._lines.append(line.text[len(line.lead) :] if self._kind in _VALUES else line.text)
        else:
            self._lines = self._block.fields.setdefault("description", [])
            self._lines.append(line.text.strip())
            self._kind = "headed line" if self._kind == "headed line" else "description"

    def _ends_section(self, line: LabelledLine) -> bool:
        words = line.text[len(line.lead) :]
        if self._kind == "gap" or (not self.parts and not self._kind):
            return True
        if self._kind == "question":
            return bool(self._lines[-1]) and not _OPTION.match(words)
        if self._kind == "opening answer":
            return bool(self._lines[0])
        if line.lead.startswith("#") and line.lead.endswith(" "):
            return True
        if self._block is None:
            return False
        # A heading that is not understood must not lend its times to the cue before it.
        numbered = line.lead[:1].isalnum() and self._block.lead[:1].isalnum()
        return numbered or bool(_OTHER_CUE.match(words))

    def _is_value(self, line: LabelledLine) -> bool:
        """Return whether a line carries on a list of times, boxes or quotes."""
        if self._kind not in _VALUES:
            return False
        listed = bool(line.lead) and line.text.startswith(_VALUE_START, len(line.lead))
        return listed or not self._lines[-1]
