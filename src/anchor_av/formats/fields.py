"""Reading the fields of a benchmark's record. A bad value raises `DefectError` with its fix."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from string import ascii_uppercase
from typing import Any

from pydantic import ValidationError

from anchor_av.core.items import Item
from anchor_av.core.spans import Span
from anchor_av.formats.files.rows import SourceRecord
from anchor_av.formats.keys import explain, has_any, respell
from anchor_av.formats.options import Choice, options_named
from anchor_av.formats.reader import Entry
from anchor_av.formats.table.cells import CellError
from anchor_av.formats.table.options import listed
from anchor_av.formats.values import as_seconds, as_text, finite, is_blank, shown

# Times that were moved from one clock to another can fall a little before zero.
_EARLY_SECONDS = 0.5


_MARKER = re.compile(r"\n[ \t]*(?:\(([A-Z])\)|([A-Z])\.(?=\s))")


class DefectError(Exception):
    """One question or record is invalid, and is skipped. The message gives the cause and fix."""


def has_all(fields: dict[str, Any], *names: str) -> bool:
    return all(has_any(fields, (name,)) for name in names)


class Fields:
    """The fields of one object, with `known` keys found in any letter case. Use is tracked."""

    def __init__(self, value: Any, known: tuple[str, ...]) -> None:
        if not isinstance(value, dict):
            raise DefectError(f"it is {shown(value)}. Write an object: {{...}}.")
        spelling = SourceRecord(value, "", 0)
        self._values = respell(value, known, spelling)
        if spelling.refused:
            raise DefectError(spelling.problems[0].message)
        self._used: set[str] = set()

    def has(self, key: str) -> bool:
        return not is_blank(self._values.get(key))

    def peek(self, key: str) -> Any:
        """Return a value without marking it as used."""
        return self._values.get(key)

    def take(self, key: str) -> Any:
        self._used.add(key)
        return self._values.get(key)

    def unused(self) -> dict[str, Any]:
        return {k: v for k, v in self._values.items() if k not in self._used and not is_blank(v)}

    def fault(self, key: str, fix: str) -> DefectError:
        found = shown(self._values[key]) if self.has(key) else "missing"
        return DefectError(f"`{key}` is {found}. {fix}")

    def text(self, key: str) -> str:
        value = as_text(self.take(key))
        if not isinstance(value, str) or is_blank(value):
            raise self.fault(key, "Write text.")
        return value.strip()

    def optional_text(self, key: str) -> str | None:
        return self.text(key) if self.has(key) else None

    def name(self, key: str) -> str:
        """Return an id that is the same whether a file holds it as "55", 55 or 55.0."""
        return self.text(key).removesuffix(".0")

    def optional_name(self, key: str) -> str | None:
        return self.name(key) if self.has(key) else None

    def tags(self, *keys: str) -> dict[str, Any]:
        return {key: self.text(key) for key in keys if self.has(key)}

    def whole_number(self, key: str, fix: str) -> int:
        number = finite(self.take(key))
        if number is None or number < 0 or not number.is_integer():
            raise self.fault(key, fix)
        return int(number)

    def members(self, key: str) -> list[Any]:
        """Return a list, which in a table's cell may be written as text."""
        value = self.take(key)
        if isinstance(value, str):
            with suppress(CellError):
                value = listed(value)
        if not isinstance(value, list):
            raise self.fault(key, "Write a list: [...].")
        return value

    def optional_members(self, key: str) -> list[Any]:
        return self.members(key) if self.has(key) else []

    def texts(self, key: str) -> list[str]:
        values = [as_text(member) for member in self.members(key)]
        if not values or not all(isinstance(value, str) and value.strip() for value in values):
            raise self.fault(key, "Write a list of texts, none of them empty.")
        return [value.strip() for value in values]

    def span(self, start: str, end: str) -> Span:
        return span_of(self.take(start), self.take(end), f"`{start}` and `{end}`")

    def optional_span(self, start: str, end: str) -> Span | None:
        return self.span(start, end) if self.has(start) or self.has(end) else None

    def lettered_answer(self, key: str, options: Sequence[str]) -> str:
        """Return the option that the answer names. A letter wins over an option of that text."""
        answer = self.text(key)
        letters = list(ascii_uppercase[: len(options)])
        if answer.upper() in letters:
            return options[letters.index(answer.upper())]
        if len(named := options_named(answer, options)) != 1:
            raise self.fault(key, f"Write a letter from A to {letters[-1]}.")
        return named[0]


def span_of(start: Any, end: Any, called: str) -> Span:
    first, last = (finite(as_seconds(value)) for value in (start, end))
    if first is None or last is None or last < max(first, 0) or first < -_EARLY_SECONDS:
        raise DefectError(
            f"{called} are {shown(start)} and {shown(end)}. Write seconds, the start first."
        )
    return max(first, 0.0), last


class RecordFields:
    """A record with several parts, in which one bad part does not cost the others."""

    def __init__(self, source: SourceRecord) -> None:
        self.source = source

    def attempt(self, place: str, make: Callable[..., Any], *given: Any) -> Any:
        """Return `make(*given)`. If it is invalid, report that at `place` and return None."""
        try:
            return make(*given)
        except DefectError as defect:
            messages = [str(defect)]
        except ValidationError as error:
            messages = explain(error)
        for message in messages:
            self.source.refuse(f"{place}: {message}" if place else message)
        return None


def reading(
    items: Callable[[RecordFields], Iterator[Item | None]],
) -> Callable[[SourceRecord], list[Entry]]:
    """Make a reader's `read` from a function that yields items or raises `DefectError`."""

    def read(source: SourceRecord) -> list[Entry]:
        if source.refused:
            return []
        record = RecordFields(source)
        found = record.attempt("", lambda: list(items(record))) or []
        return [Entry(item, source.line, derived=True) for item in found if item]

    return read


def options_on_lines(question: str) -> Choice:
    """Split a question from the options in its text, each of which starts a line.

    Unlike `split_question`, this assumes that there are options, so they may repeat or be
    questions.
    """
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
