"""Options that stand in a question's text, each on a line of its own."""

import re
from string import ascii_uppercase

from anchor_av.formats.options import Choice
from anchor_av.formats.sources.fields import DefectError

_MARKER = re.compile(r"\n[ \t]*(?:\(([A-Z])\)|([A-Z])\.(?=\s))")


def options_on_lines(question: str) -> Choice:
    """Unlike `split_question`, it knows that options are there, so they may repeat or ask."""
    marks = list(_MARKER.finditer(question))
    letters = "".join(mark[1] or mark[2] for mark in marks)
    # The question may have a lettered list of its own before the options.
    first = max(letters.rfind("A"), 0)
    marks, letters = marks[first:], letters[first:]
    if len(marks) < 2 or not ascii_uppercase.startswith(letters):
        raise DefectError(
            'the options could not be read from `question`. Start each on a new line: "(A) ...".'
        )
    ends = [*(mark.start() for mark in marks[1:]), len(question)]
    options = (question[mark.end() : end].strip() for mark, end in zip(marks, ends, strict=True))
    return Choice(question[: marks[0].start()].strip(), tuple(options))
