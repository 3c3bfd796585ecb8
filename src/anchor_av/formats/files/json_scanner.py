"""Decoding JSON values one at a time from a stream of text, with their line numbers.

Streaming libraries stop at the first fault and give no line, and repairing ones take a cut record
as whole. So this drives the standard decoder over a buffer.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from anchor_av.formats.files import text

# No number, escape or keyword that the end of a block can cut is longer than this.
_TOKEN_CHARACTERS = 64


class JsonScanner:
    """A cursor in text that arrives in blocks. The buffer grows only while a value is unfinished.

    Subclasses say what lies between values, and what to do about a fault.
    """

    def __init__(self, path: Path, blocks: Iterator[str], decoder: json.JSONDecoder) -> None:
        self._file = str(path)
        self._blocks = blocks
        self._decoder = decoder
        self._buffer = ""
        self._position = 0
        self._line = 1

    def _peek(self, gap: re.Pattern[str]) -> str:
        """Skip what `gap` matches and return the next character, or "" at the end of the file."""
        while self._skip(gap) and self._position == len(self._buffer):
            if not self._next_block():
                return ""
        return self._buffer[self._position]

    def _decode(self) -> tuple[Any, int]:
        """Return the value at the cursor and its end in the buffer, without moving past it.

        The decoder's error is raised only once more text cannot complete the value.
        """
        while True:
            try:
                value, end = self._decoder.raw_decode(self._buffer, self._position)
            except json.JSONDecodeError as error:
                may_be_cut = self._is_near_end(error.pos) or error.msg.startswith("Unterminated")
                if not (may_be_cut and self._grow()):
                    raise
            else:
                # A number may go on in the next block.
                if not (type(value) in (int, float) and self._is_near_end(end) and self._grow()):
                    return value, end

    def _skip(self, pattern: re.Pattern[str]) -> bool:
        """Move past a match at the cursor, and return whether there was one."""
        if found := pattern.match(self._buffer, self._position):
            self._move(found.end())
        return bool(found)

    def _move(self, position: int) -> None:
        self._line += self._buffer.count("\n", self._position, position)
        self._position = position

    def _next_block(self) -> bool:
        """Drop the rest of the buffer for the next block. Return False at the end of the file."""
        self._move(len(self._buffer))
        self._buffer, self._position = next(self._blocks, ""), 0
        return bool(self._buffer)

    def _is_near_end(self, position: int) -> bool:
        return position > len(self._buffer) - _TOKEN_CHARACTERS

    def _grow(self) -> bool:
        """Double the unread text, so that a long value is parsed only a few times over."""
        unread = len(self._buffer) - self._position
        if unread > text.MAX_RECORD_CHARACTERS:
            raise text.too_long(Path(self._file), self._line)
        more = []
        while unread > 0 and (block := next(self._blocks, "")):
            more.append(block)
            unread -= len(block)
        if more:
            start = self._position
            # Whole lines stay whole, so that errors give the right column. Where blocks end
            # mid-line, the line may be the entire file.
            if self._buffer.endswith("\n"):
                start = self._buffer.rfind("\n", 0, start) + 1
            self._buffer = "".join([self._buffer[start:], *more])
            self._position -= start
        return bool(more)
