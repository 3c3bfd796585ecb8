"""Reading JSON objects from a file: one a line, pretty-printed or in an array.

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
from anchor_av.formats.files.json_scanner import JsonScanner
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
    """Yield every object in the text. What is not an object is added to `problems`.

    Each of `blocks` must be whole lines.
    """
    return _RecordScanner(path, blocks, problems).records()


def is_too_deep(value: Any) -> bool:
    """Return whether a list or dictionary is nested more than `MAX_DEPTH` levels deep."""
    level = [value]
    for _ in range(MAX_DEPTH):
        level = [
            member
            for holder in level
            for member in (holder.values() if type(holder) is dict else holder)
            if type(member) is dict or type(member) is list
        ]
    return bool(level)


class _RecordScanner(JsonScanner):
    """A scanner that reports a broken record and goes on at the next."""

    def __init__(self, path: Path, blocks: Iterator[str], problems: list[Problem]) -> None:
        super().__init__(path, blocks, json.JSONDecoder(object_pairs_hook=self._object))
        self._problems = problems
        self._in_array = False
        self._duplicate_keys: list[str] = []

    def records(self) -> Iterator[SourceRecord]:
        while self._peek(_GAP):
            if self._skip_bracket():
                continue
            if record := self._record():
                yield record
        if self._in_array:
            self._report("the file ends before its array is closed. Check that it is complete.")

    def _object(self, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        fields = dict(pairs)
        if len(fields) < len(pairs):
            counts = Counter(key for key, _ in pairs)
            self._duplicate_keys += [key for key, count in counts.items() if count > 1]
        return fields

    def _report(self, message: str, line: int | None = None) -> None:
        self._problems.append(Problem(self._file, line or self._line, message))

    def _skip_bracket(self) -> bool:
        if self._in_array:
            found = self._buffer[self._position] == "]"
        elif self._line == 1 and self._skip(_EMPTY_ARRAY):
            return True
        else:
            found = bool(_ARRAY_OF_RECORDS.match(self._buffer, self._position))
        if found:
            self._in_array = not self._in_array
            self._position += 1
        return found

    def _record(self) -> SourceRecord | None:
        self._duplicate_keys.clear()
        try:
            value, end = self._decode()
        except json.JSONDecodeError as error:
            self._skip_invalid_json(error)
        except RecursionError:
            self._skip_record(_TOO_DEEP)
        except ValueError:
            self._skip_record("a number has thousands of digits. Put it in quotes.")
        else:
            return self._checked(value, end)
        return None

    def _checked(self, value: Any, end: int) -> SourceRecord | None:
        if not isinstance(value, dict):
            self._skip_record(
                f"found {shown(value)} in place of a record. Write an object: {{...}}."
            )
            return None
        written = self._buffer[self._position : end]
        if written.count("{") + written.count("[") > MAX_DEPTH and is_too_deep(value):
            self._report(_TOO_DEEP)
            self._move(end)
            return None
        record = SourceRecord(value, self._file, self._line)
        self._move(end)
        undecoded = not written.isascii() and text.UNDECODED.search(written)
        if (undecoded or _SURROGATE_ESCAPE.search(written)) and (
            replaced := _replace_surrogates(value)
        ) != value:
            record = SourceRecord(replaced, record.file, record.line)
            if undecoded:
                record.refuse(text.NOT_TEXT)
            else:
                record.warn(
                    "half of a character (a lone surrogate, often a cut emoji) was replaced by "
                    "\ufffd. Restore the character or remove it."
                )
        for key in dict.fromkeys(self._duplicate_keys):
            record.refuse(f"the key {shown(key)} appears twice in one object. Keep one.")
        return record

    def _skip_invalid_json(self, error: json.JSONDecodeError) -> None:
        lines_on = self._buffer.count("\n", self._position, error.pos)
        pretty = _KEY_ON_NEXT_LINE.match(self._buffer, self._position)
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
        self._skip_record(cause)

    def _skip_record(self, message: str) -> None:
        """Report the record under the cursor, and move to where the next can begin."""
        first = self._line
        before = self._buffer[self._buffer.rfind("\n", 0, self._position) + 1 : self._position]
        if _KEY_ON_NEXT_LINE.match(self._buffer, self._position):
            # In a pretty-printed file, the next record is indented no further than this one.
            indent = len(before) - len(before.lstrip(" \t["))
            opening = re.compile(rf"^[ \t]{{0,{indent}}}(?:\}},\s*)?(?=\{{)", re.MULTILINE)
            self._skip(_REST_OF_LINE)
            self._skip_to(opening)
        else:
            self._skip(_REST_OF_LINE)
            if self._in_array and before.strip():
                message += " The rest of this line was not read."
                self._in_array = not _BLANK.match(self._buffer, self._position)
        self._report(message, first)

    def _skip_to(self, opening: re.Pattern[str]) -> None:
        while not (found := opening.search(self._buffer, self._position)):
            if not self._next_block():
                self._in_array = False
                return
        self._move(found.end())


def _replace_surrogates(value: Any) -> Any:
    """Return the value without lone surrogates, which no file or request could hold."""
    if isinstance(value, str):
        return _SURROGATE.sub("\ufffd", value)
    if isinstance(value, list):
        return [_replace_surrogates(member) for member in value]
    if isinstance(value, dict):
        return {
            _replace_surrogates(key): _replace_surrogates(member) for key, member in value.items()
        }
    return value
