"""Reading the members of one list or object in a JSON file that is too large to parse at once."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from anchor_av.core.errors import DataError, Problem
from anchor_av.formats.files.json_scanner import JsonScanner
from anchor_av.formats.files.rows import SourceRecord
from anchor_av.formats.files.text import NOT_TEXT, UNDECODED, open_text

_BLOCK_CHARACTERS = 1 << 20
_HEAD_CHARACTERS = 1 << 16
_SPACE = re.compile(r"\s*")


def head_keys(path: Path) -> set[str]:
    """Return the lower-case keys, at any depth, near the start of a file that holds an object."""
    text = ""
    with suppress(OSError, DataError):
        # A pipe can be read only once.
        if path.is_file():
            with open_text(path, []) as file:
                text = file.read(_HEAD_CHARACTERS).lower()
    return set(re.findall(r'"(\w+)"\s*:', text)) if text.lstrip().startswith("{") else set()


def members(path: Path, problems: list[Problem], key: str | None) -> Iterator[SourceRecord]:
    """Yield each member of what the file's object has under `key`, or of that object itself.

    A record's fields are the member's `name`, None in a list, and its `value`. A fault of syntax
    ends the reading, and the members before it stand.
    """
    with open_text(path, problems) as text:
        blocks = iter(lambda: text.read(_BLOCK_CHARACTERS), "")
        yield from _MemberScanner(path, blocks, json.JSONDecoder()).records(key, problems)


class _InvalidJsonError(Exception):
    """A fault of JSON syntax, which ends the reading."""


class _MemberScanner(JsonScanner):
    """A scanner that walks the top two levels of one object, and decodes what they hold."""

    def records(self, key: str | None, problems: list[Problem]) -> Iterator[SourceRecord]:
        try:
            for name in self._names():
                if key is None:
                    yield self._record(name)
                elif name and name.lower() == key:
                    yield from map(self._record, self._names())
                else:
                    self._record(name)
            if self._peek(_SPACE):
                raise _InvalidJsonError("more follows the end of the object")
        except _InvalidJsonError as error:
            message = (
                f"the file is not valid JSON here ({error}), and the rest was not read. "
                "Check that it is complete."
            )
            problems.append(Problem(self._file, self._line, message))

    def _names(self) -> Iterator[str | None]:
        """Yield each member's name, or None in a list. The caller must then read its value."""
        closing = "}" if self._expect("{[") == "{" else "]"
        while self._peek(_SPACE) != closing:
            name = None
            if closing == "}":
                name = str(self._value()[0])
                self._expect(":")
            yield name
            if self._peek(_SPACE) != closing:
                self._expect(",")
        self._expect(closing)

    def _record(self, name: str | None) -> SourceRecord:
        self._peek(_SPACE)
        line = self._line
        value, written = self._value()
        record = SourceRecord({"name": name, "value": value}, self._file, line)
        if not written.isascii() and UNDECODED.search(written):
            record.refuse(NOT_TEXT)
        return record

    def _value(self) -> tuple[Any, str]:
        self._peek(_SPACE)
        try:
            value, end = self._decode()
        except json.JSONDecodeError as error:
            self._move(error.pos)
            raise _InvalidJsonError(error.msg.removesuffix(" at").lower()) from None
        except (RecursionError, ValueError):
            raise _InvalidJsonError("it is nested too deeply, or a number is too long") from None
        written = self._buffer[self._position : end]
        self._move(end)
        return value, written

    def _expect(self, marks: str) -> str:
        mark = self._peek(_SPACE)
        if not mark or mark not in marks:
            raise _InvalidJsonError(f"expecting {' or '.join(marks)}" if mark else "it stops short")
        self._position += 1
        return mark
