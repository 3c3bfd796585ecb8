"""JSON objects from a file: one a line, pretty-printed or in an array.

A broken record is reported and stepped over, so that it costs no other record.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from anchor_av.core.errors import Problem
from anchor_av.formats.files import text
from anchor_av.formats.files.rows import SourceRecord
from anchor_av.formats.values import shown

MAX_DEPTH = 64
_TOO_DEEP = f"the record is nested more than {MAX_DEPTH} levels deep. Flatten it."
# What may stand between records: space, commas, the byte-order marks of joined files, the
# end-of-file mark of DOS, comments, and the code fences of text pasted from a chat.
_GAP = re.compile(r"(?:[\s,\ufeff\x1a]+|(?:#|//|```).*)*+")
_ARRAY_OF_RECORDS = re.compile(r"\[\s*(?:\{|\Z)")
_EMPTY_ARRAY = re.compile(r"\[\s*\]")
_BLANK = re.compile(r"\s*\Z")
_KEY_ON_NEXT_LINE = re.compile(r'.*\n\s*"')
_REST_OF_LINE = re.compile(r".*\n?")
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")
_SURROGATE = re.compile("[\ud800-\udfff]")


def json_records(
    path: Path, blocks: Iterator[str], problems: list[Problem]
) -> Iterator[SourceRecord]:
    """Every object in the text. What is not an object at all is added to `problems`."""
    return _Scanner(path, blocks, problems).records()


class _Scanner:
    """Walks a buffer of whole lines, which grows only while a record is unfinished."""

    def __init__(self, path: Path, blocks: Iterator[str], problems: list[Problem]) -> None:
        self._path = path
        self._file = str(path)
        self._problems = problems
        self._blocks = blocks
        self._buffer = ""
        self._at = 0
        self._line = 1
        self._in_array = False
        self._repeated: list[str] = []
        self._decoder = json.JSONDecoder(object_pairs_hook=self._object)

    def records(self) -> Iterator[SourceRecord]:
        while self._skip_gap():
            if self._skip_bracket():
                continue
            if source := self._record():
                yield source
        if self._in_array:
            self._report("the file ends before its array is closed. Check that it is complete.")

    def _object(self, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        fields = dict(pairs)
        if len(fields) < len(pairs):
            counts = Counter(key for key, _ in pairs)
            self._repeated += [key for key, count in counts.items() if count > 1]
        return fields

    def _report(self, message: str, line: int | None = None) -> None:
        self._problems.append(Problem(self._file, line or self._line, message))

    def _move(self, to: int) -> None:
        self._line += self._buffer.count("\n", self._at, to)
        self._at = to

    def _skip(self, pattern: re.Pattern[str]) -> bool:
        if found := pattern.match(self._buffer, self._at):
            self._move(found.end())
        return bool(found)

    def _skip_gap(self) -> bool:
        """Move to the next thing to read. False at the end of the file."""
        while self._skip(_GAP) and self._at == len(self._buffer):
            self._buffer, self._at = next(self._blocks, ""), 0
            if not self._buffer:
                return False
        return True

    def _skip_bracket(self) -> bool:
        if self._in_array:
            found = self._buffer[self._at] == "]"
        elif self._line == 1 and self._skip(_EMPTY_ARRAY):
            return True
        else:
            found = bool(_ARRAY_OF_RECORDS.match(self._buffer, self._at))
        if found:
            self._in_array = not self._in_array
            self._at += 1
        return found

    def _grow(self) -> bool:
        """Double the unread text, so that a long record is parsed only a few times over."""
        unread = len(self._buffer) - self._at
        if unread > text.MAX_RECORD_CHARACTERS:
            raise text.too_long(self._path, self._line)
        more = []
        while unread > 0 and (block := next(self._blocks, "")):
            more.append(block)
            unread -= len(block)
        if more:
            line_start = self._buffer.rfind("\n", 0, self._at) + 1
            self._buffer = "".join([self._buffer[line_start:], *more])
            self._at -= line_start
        return bool(more)

    def _record(self) -> SourceRecord | None:
        while True:
            self._repeated.clear()
            try:
                value, end = self._decoder.raw_decode(self._buffer, self._at)
            except json.JSONDecodeError as error:
                if _BLANK.match(self._buffer, error.pos) and self._grow():
                    continue
                self._step_over_syntax(error)
            except RecursionError:
                self._step_over(_TOO_DEEP)
            except ValueError:
                self._step_over("a number has thousands of digits. Put it in quotes.")
            else:
                return self._checked(value, end)
            return None

    def _checked(self, value: Any, end: int) -> SourceRecord | None:
        if not isinstance(value, dict):
            self._step_over(f"found {shown(value)} in place of a record. Write an object: {{...}}.")
            return None
        written = self._buffer[self._at : end]
        if written.count("{") + written.count("[") > MAX_DEPTH and is_too_deep(value):
            self._report(_TOO_DEEP)
            self._move(end)
            return None
        source = SourceRecord(value, self._file, self._line)
        self._move(end)
        undecoded = not written.isascii() and text.UNDECODED.search(written)
        if (undecoded or _SURROGATE_ESCAPE.search(written)) and (mended := _mend(value)) != value:
            source = SourceRecord(mended, source.file, source.line)
            if undecoded:
                source.refuse(text.NOT_TEXT)
            else:
                source.warn(
                    "half of a character (a lone surrogate, often a cut emoji) was replaced by "
                    "\ufffd. Restore the character or remove it."
                )
        for key in dict.fromkeys(self._repeated):
            source.refuse(f"the key {shown(key)} appears twice in one object. Keep one.")
        return source

    def _step_over_syntax(self, error: json.JSONDecodeError) -> None:
        lines_on = self._buffer.count("\n", self._at, error.pos)
        pretty = _KEY_ON_NEXT_LINE.match(self._buffer, self._at)
        if (
            (lines_on and not pretty)
            or _BLANK.match(self._buffer, error.pos)
            or error.msg.startswith("Unterminated")
            or self._buffer[error.pos] == "\n"
        ):
            cause = "the record is not valid JSON: it stops short. Close its quotes and brackets."
        else:
            near = shown(self._buffer[error.pos : error.pos + 20].partition("\n")[0])
            place = f"line {self._line + lines_on}, " if lines_on else ""
            cause = (
                f"the record is not valid JSON at {place}column {error.colno}, near {near}. "
                "Use straight double quotes, a comma between values and none after the last, "
                "and \\\\ for a backslash."
            )
        self._step_over(cause)

    def _step_over(self, message: str) -> None:
        """Report the record under the cursor, and move to where the next can begin."""
        first = self._line
        before = self._buffer[self._buffer.rfind("\n", 0, self._at) + 1 : self._at]
        if _KEY_ON_NEXT_LINE.match(self._buffer, self._at):
            # In a pretty-printed file, the next record is indented no further than this one.
            indent = len(before) - len(before.lstrip(" \t["))
            opening = re.compile(rf"^[ \t]{{0,{indent}}}(?:\}},\s*)?(?=\{{)", re.MULTILINE)
            self._skip(_REST_OF_LINE)
            self._skip_to(opening)
        else:
            self._skip(_REST_OF_LINE)
            if self._in_array and before.strip():
                message += " The rest of this line was not read."
                self._in_array = not _BLANK.match(self._buffer, self._at)
        self._report(message, first)

    def _skip_to(self, opening: re.Pattern[str]) -> None:
        while not (found := opening.search(self._buffer, self._at)):
            self._move(len(self._buffer))
            self._buffer, self._at = next(self._blocks, ""), 0
            if not self._buffer:
                self._in_array = False
                return
        self._move(found.end())


def is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_DEPTH):
        level = [
            member
            for holder in level
            for member in (holder.values() if type(holder) is dict else holder)
            if type(member) is dict or type(member) is list
        ]
    return bool(level)


def _mend(value: Any) -> Any:
    """The value without lone surrogates, which no file or request could hold."""
    if isinstance(value, str):
        return _SURROGATE.sub("\ufffd", value)
    if isinstance(value, list):
        return [_mend(member) for member in value]
    if isinstance(value, dict):
        return {_mend(key): _mend(member) for key, member in value.items()}
    return value
