"""Reading people's ratings of replies from JSON Lines or a table."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import get_args

from anchor_av.core.errors import DataError, Problem
from anchor_av.core.results import Facet
from anchor_av.formats.files.records import read_rows
from anchor_av.formats.files.text import unusable
from anchor_av.formats.keys import probably_meant
from anchor_av.formats.values import as_text, finite, is_blank, shown

_FACETS: dict[str, Facet] = {facet: facet for facet in get_args(Facet)}
_COLUMNS = ("item", "model", "condition", "repeat", "rater", "facet", "rating", *_FACETS)
_TRUTH = {"yes": 1, "y": 1, "true": 1, "no": 0, "n": 0, "false": 0}
_NOT_RATED = {"", "-", "–", "—", "na", "n/a", "#n/a", "nan", "null", "none"}
_OUT_OF_FIVE = re.compile(r"\s*/\s*5$")
# "4,0", as a spreadsheet writes it in much of Europe. "1,000" is another matter.
_DECIMAL_COMMA = re.compile(r",00?$")


@dataclass(frozen=True)
class Rating:
    """One person's rating of one reply on one facet. None is a column that was left out."""

    item: str
    model: str | None
    condition: str | None
    repeat: int | None
    rater: str | None
    facet: Facet
    value: int
    file: str
    # A rating that was given in the studio has line 0.
    line: int


def read_ratings(path: str | Path) -> list[Rating]:
    """Read the ratings in a file.

    A row has `facet` and `rating`, or a column for each facet. An empty cell is no rating.

    Raises:
        DataError: The file cannot be read, holds no rating, or has rows that are wrong.
    """
    path = Path(path)
    problems: list[Problem] = []
    ratings: dict[Rating, Rating] = {}
    try:
        for line, fields in read_rows(path, _COLUMNS):
            try:
                for rating in _ratings(fields, str(path), line):
                    _check_duplicate(
                        ratings.setdefault(replace(rating, value=0, line=0), rating), rating
                    )
            except ValueError as error:
                problems.append(Problem(str(path), line, str(error)))
    except DataError as error:
        problems += error.problems
    if problems:
        # A missing column is wrong on every line, and worth saying once.
        first = {problem.message: problem for problem in reversed(problems)}
        kept = (p for p in problems if "column" not in p.message or first[p.message] is p)
        raise DataError(sorted(kept, key=lambda problem: problem.line or 0))
    if not ratings:
        raise unusable(path, "it holds no ratings. Write rows with item, facet and rating.")
    return list(ratings.values())


def _check_duplicate(earlier: Rating, rating: Rating) -> None:
    # With no names, two equal ratings could be two people agreeing or one row copied.
    if earlier is not rating and (rating.rater is None or earlier.value != rating.value):
        raise ValueError(
            f"{rating.facet} of item {shown(rating.item)} was already rated on line "
            f"{earlier.line}. Keep one, or tell them apart by `rater`, `model`, `condition` or "
            "`repeat`."
        )


def _ratings(fields: Mapping[str, object], file: str, line: int) -> Iterator[Rating]:
    for key in fields:
        if key not in _COLUMNS and (meant := probably_meant(key, _COLUMNS)) and meant not in fields:
            raise ValueError(f"the column {shown(key)} looks like `{meant}`. Rename it.")
    if "item" not in fields:
        raise ValueError("there is no `item` column. Add one with the id of each rated item.")
    for facet, cell in _cells(fields).items():
        item, model, condition, rater = (
            _name(fields, key) for key in ("item", "model", "condition", "rater")
        )
        if item is None:
            raise ValueError("`item` is empty. Give the id of the item whose reply was rated.")
        repeat = _repeat(fields.get("repeat"))
        yield Rating(item, model, condition, repeat, rater, facet, _value(facet, cell), file, line)


def _cells(fields: Mapping[str, object]) -> dict[Facet, object]:
    """Return the cells of a row that hold a rating."""
    if "facet" in fields:
        if "rating" not in fields:
            raise ValueError("there is a `facet` column but no `rating`. Add it.")
        if _word(fields["rating"]) in _NOT_RATED:
            return {}
        if (facet := _FACETS.get(_word(fields["facet"]))) is None:
            raise ValueError(
                f"`facet` is {shown(fields['facet'])}. Write one of: {', '.join(_FACETS)}."
            )
        return {facet: fields["rating"]}
    if "rating" in fields or not fields.keys() & _FACETS.keys():
        raise ValueError(
            "nothing says which facet is rated. Give the columns `facet` and `rating`, or one "
            f"column for each facet: {', '.join(_FACETS)}."
        )
    return {f: fields[f] for f in _FACETS.values() if _word(fields.get(f)) not in _NOT_RATED}


def _value(facet: Facet, cell: object) -> int:
    word = _word(cell)
    if facet == "correct":
        value, scale, fix = _TRUTH.get(word, _whole(word)), range(2), "yes or no, or 1 or 0"
    else:
        value = _whole(_OUT_OF_FIVE.sub("", word))
        scale, fix = range(1, 6), "a whole number from 1 to 5"
    if value is None or value not in scale:
        raise ValueError(f"the rating for {facet} is {shown(cell)}. Write {fix}.")
    return value


def _repeat(cell: object) -> int | None:
    if is_blank(cell):
        return None
    number = _whole(_word(cell))
    if number is None or number < 0:
        raise ValueError(f"`repeat` is {shown(cell)}. Write a whole number, counting from 0.")
    return number


def _whole(word: str) -> int | None:
    number = finite(_DECIMAL_COMMA.sub("", word))
    return int(number) if number is not None and number.is_integer() else None


def _name(fields: Mapping[str, object], key: str) -> str | None:
    cell = as_text(fields.get(key))
    if is_blank(cell):
        return None
    if not isinstance(cell, str):
        raise ValueError(f"`{key}` is {shown(cell)}. Write one name.")
    return cell.strip()


def _word(cell: object) -> str:
    return "" if cell is None else str(cell).strip().lower()
