"""A record of a data file, and how rows of cells become records under the names of their header."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise
from statistics import median_low
from typing import Any

from anchor_av.core.errors import DataError, Problem
from anchor_av.formats.values import plain_name, shown

ROWS_TO_DETECT = 50

# The line on which a row starts, and its cells. An empty cell is "".
Row = tuple[int, list[Any]]


@dataclass(frozen=True, slots=True)
class SourceRecord:
    """One object or row of a file, with its place and the problems found in it."""

    fields: dict[str, Any]
    file: str
    line: int
    problems: list[Problem] = field(default_factory=list)
    # It is a row of a table, so the file's other records have the same names.
    is_row: bool = False

    def refuse(self, message: str) -> None:
        self.problems.append(Problem(self.file, self.line, message))

    def warn(self, message: str) -> None:
        self.problems.append(Problem(self.file, self.line, message, "warning"))

    @property
    def refused(self) -> bool:
        return bool(self.problems) and any(one.severity == "error" for one in self.problems)


def known_names(cells: Sequence[Any], expected: Collection[str]) -> set[str]:
    """Return the expected names among the cells of one row."""
    return {plain_name(str(cell)) for cell in cells} & _plain_names(tuple(expected))


def count_filled(cells: Sequence[Any]) -> int:
    return sum(bool(str(cell).strip()) for cell in cells)


def find_header(rows: Sequence[Row], expected: Collection[str]) -> int:
    """Return the index of the header among the first rows that are not blank."""
    widths = [count_filled(cells) for _, cells in rows]
    known = [known_names(cells, expected) for _, cells in rows]
    # A title is narrower than the rows below it.
    wide = next((n for n, width in enumerate(widths) if width >= max(2, median_low(widths[n:]))), 0)
    # One name alone may be a cell of data, such as "video", unless it is at the top.
    named = [n for n, names in enumerate(known) if len(names) > 1]
    named += [n for n, names in enumerate(known[: wide + 2]) if names and widths[n] > 1]
    at = named[0] if named else wide
    # In a header of two rows, cells that are merged down repeat, and the lower row is complete.
    for (_, upper), (_, lower) in pairwise(rows[at:]):
        same = [above for above, below in zip(upper, lower, strict=False) if above == below]
        if len(known_names(same, expected)) < 2:
            break
        at += 1
    return at


def named_rows(file: str, header: Row, rows: Iterable[Row]) -> Iterator[SourceRecord]:
    """Yield a record for each row below the header, with every name in the header."""
    names = [str(cell).strip() for cell in header[1]]
    if duplicate := find_duplicate(filter(None, names)):
        message = f"the column {shown(duplicate)} appears twice. Keep one, or rename the other."
        raise DataError([Problem(file, header[0], message)])
    while names and not names[-1]:
        names.pop()
    width, blanks = len(names), [""] * len(names)
    # A first column with no name is the index that pandas and R write.
    unnamed = [place for place, name in enumerate(names) if place and not name]
    for line, cells in rows:
        if line <= header[0] or _repeats_header(names, cells):
            continue
        padded = cells + blanks if len(cells) < width else cells
        fields = dict(zip(names, padded, strict=False))
        fields.pop("", None)
        fields.update((f"column {n + 1}", padded[n]) for n in unnamed if padded[n] != "")
        record = SourceRecord(fields, file, line, is_row=True)
        if len(cells) > width and count_filled(cells[width:]):
            record.refuse(
                "the row has more cells than the header has names. Name every column, and put a "
                "cell that holds the separator in double quotes."
            )
        yield record


def find_duplicate(names: Iterable[str]) -> str | None:
    """Return a name that occurs twice, ignoring letter case, or None."""
    counts = Counter(name.strip().lower() for name in names)
    return next((name for name, count in counts.items() if count > 1), None)


@lru_cache(maxsize=8)
def _plain_names(names: tuple[str, ...]) -> set[str]:
    return set(map(plain_name, names))


def _repeats_header(names: list[str], cells: list[Any]) -> bool:
    """Return whether a row repeats the header, as happens in joined files."""
    if len(cells) < len(names) or (names and str(cells[0]).strip() != names[0]):
        return False
    return [str(cell).strip() for cell in cells[: len(names)]] == names
