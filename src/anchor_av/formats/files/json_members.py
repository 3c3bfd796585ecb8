"""The members of one list or object within a JSON file that is too large to parse at once."""

import io
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from anchor_av.core.errors import DataError, Problem
from anchor_av.formats.files.rows import SourceRecord
from anchor_av.formats.files.text import (
    MAX_RECORD_CHARACTERS,
    NOT_TEXT,
    UNDECODED,
    open_text,
    too_long,
)

_BLOCK_CHARACTERS = 1 << 20
_HEAD_CHARACTERS = 1 << 16
_SPACE = re.compile(r"\s*")
# No number, escape or word of JSON that a block's end can cut is longer than this.
_TOKEN_CHARACTERS = 64
_DECODER = json.JSONDecoder()


def head_keys(path: Path) -> set[str]:
    """The keys at any depth near the start of a file that opens an object, in lower case."""
    text = ""
    with suppress(OSError, DataError):
        # A pipe can be read only once.
        if path.is_file():
            with open_text(path, []) as file:
                text = file.read(_HEAD_CHARACTERS).lower()
    return set(re.findall(r'"(\w+)"\s*:', text)) if text.lstrip().startswith("{") else set()


def members(path: Path, problems: list[Problem], key: str | None) -> Iterator[SourceRecord]:
    """Each member of what the file's object has under `key`, or of that object itself.

    A source's fields are the member's `name`, None in a list, and its `value`. A fault of syntax
    ends the reading, and the members before it stand.
    """
    with open_text(path, problems) as text:
        yield from _Stream(text, path).sources(key, problems)


class _BrokenError(Exception):
    pass


class _Stream:
    def __init__(self, text: io.TextIOWrapper, path: Path) -> None:
        self._text = text
        self._path = path
        self._buffer = ""
        self._at = 0
        self._line = 1

    def sources(self, key: str | None, problems: list[Problem]) -> Iterator[SourceRecord]:
        try:
            for name in self._names():
                if key is None:
                    yield self._source(name)
                elif name and name.lower() == key:
                    yield from map(self._source, self._names())
                else:
                    self._source(name)
            if self._next():
                raise _BrokenError("more follows the end of the object")
        except _BrokenError as error:
            message = (
                f"the file is not valid JSON here ({error}), and the rest was not read. "
                "Check that it is complete."
            )
            problems.append(Problem(str(self._path), self._line, message))

    def _names(self) -> Iterator[str | None]:
        """Stops before each member's value, which the caller must read."""
        closing = "}" if self._expect("{[") == "{" else "]"
        while self._next() != closing:
            name = None
            if closing == "}":
                name = str(self._value()[0])
                self._expect(":")
            yield name
            if self._next() != closing:
                self._expect(",")
        self._expect(closing)

    def _source(self, name: str | None) -> SourceRecord:
        self._next()
        line = self._line
        value, written = self._value()
        source = SourceRecord({"name": name, "value": value}, str(self._path), line)
        if not written.isascii() and UNDECODED.search(written):
            source.refuse(NOT_TEXT)
        return source

    def _value(self) -> tuple[Any, str]:
        self._next()
        while True:
            near_end = len(self._buffer) - _TOKEN_CHARACTERS
            try:
                value, end = _DECODER.raw_decode(self._buffer, self._at)
            except json.JSONDecodeError as error:
                cut = error.pos > near_end or error.msg.startswith("Unterminated")
                if not (cut and self._grow()):
                    self._move(error.pos)
                    raise _BrokenError(error.msg.removesuffix(" at").lower()) from None
            except (RecursionError, ValueError):
                raise _BrokenError("it is nested too deeply, or a number is too long") from None
            else:
                # A number may go on in the next block.
                if end <= near_end or not self._grow():
                    written = self._buffer[self._at : end]
                    self._move(end)
                    return value, written

    def _expect(self, marks: str) -> str:
        mark = self._next()
        if not mark or mark not in marks:
            raise _BrokenError(f"expecting {' or '.join(marks)}" if mark else "it stops short")
        self._at += 1
        return mark

    def _next(self) -> str:
        """The next character that is not space; empty at the end of the file."""
        while True:
            space = _SPACE.match(self._buffer, self._at)
            self._move(space.end() if space else self._at)
            if self._at < len(self._buffer) or not self._grow():
                return self._buffer[self._at : self._at + 1]

    def _move(self, to: int) -> None:
        self._line += self._buffer.count("\n", self._at, to)
        self._at = to

    def _grow(self) -> bool:
        """Double the unread text, so that a long member is parsed only a few times over."""
        unread = len(self._buffer) - self._at
        if unread > MAX_RECORD_CHARACTERS:
            raise too_long(self._path, self._line)
        if more := self._text.read(max(unread, _BLOCK_CHARACTERS)):
            self._buffer, self._at = self._buffer[self._at :] + more, 0
        return bool(more)
