"""Reading the options and the answer of each row of a table.

An answer may name its option by text, letter or position. One row seldom tells which: 2 is the
second option, the third, or the option "2". So the whole column decides.
"""

import json
import re
from collections.abc import Sequence
from string import ascii_letters, ascii_uppercase
from typing import Any, NamedTuple

from anchor_av.core.items import MAX_OPTIONS
from anchor_av.formats.options import (
    named_by_letter,
    named_by_text,
    split_options,
    split_question,
    without_letters,
)
from anchor_av.formats.table.cells import (
    CellError,
    TableError,
    either,
    flag,
    is_empty,
    literal,
    structure_of,
    text_of,
)
from anchor_av.formats.table.layout import InputTable, TableRow, bare
from anchor_av.formats.values import finite, shown
from anchor_av.parsing.choices import option_letter

_DESCRIPTIONS = {
    "text": "as text",
    "letter": "as a letter",
    "index0": "counting from 0",
    "index1": "counting from 1",
}
_POSITION = re.compile(r"(?:(?:option|choice)[ _]?)?\(?(\d\d?)(?:[.,]0+)?[.)]?", re.IGNORECASE)
_LETTERS = frozenset(ascii_letters)
_NOT_TEXT = re.compile(r"index|idx|letter")
# A way of reading is ruled out by this share of the rows, so that one typo does not decide for a
# large file, and only if this many times more rows speak against it than for it.
_SHARE_AGAINST = 0.02
_ODDS_AGAINST = 5


# Separators, in the order in which they are tried.
# Only the first two are rare inside an option.
_SEPARATORS = {"bar": "|", "lines": "\n", "semicolon": ";", "comma": ",", "slash": "/"}
_SAFE = ("bar", "lines")
_QUOTED = r"""(?:'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+")"""
_MEMBER = re.compile(
    rf"\s*+(?:np\.\w+\((?={_QUOTED}\)))?(?P<value>{_QUOTED}|-?\d[\d.]*+|True|False)\)?"
    r"(?:\s*+(?P<comma>,)|\s++|\Z)",
    re.DOTALL,
)
_LIST = re.compile(
    r"(?:array\()?\[(.*)\](?:,\s*dtype=[^()]{1,20})?\)?|\((['\"].*)\)|(['\"].*['\"])", re.DOTALL
)
# The usual case, which is several times faster to take apart.
_SIMPLE_LIST = re.compile(r"\['[^'\\]*+'(?:, '[^'\\]*+')*+\]")
_NUMBERED = re.compile(r"\(?(\d\d?)[.)]\s+(\S.*)", re.DOTALL)
_DIGITS_AROUND = re.compile(r"\d[,/]\d")
_THOUSANDS = re.compile(r"(?<!\d)\d\d?,\d{3}(?!\d)")
_JSON = json.JSONDecoder(parse_int=str, parse_float=str)


_MAY_LIST_OPTIONS = re.compile(r"[Bb](?:[).:\]]| - )")


class _AnswerCell(NamedTuple):
    """An answer as written, and the option that it names in each way that fits."""

    line: int
    written: str
    options: Sequence[str]
    readings: dict[str, str]


def listed(cell: Any) -> list[str] | str:
    """Return the options if the cell marks where each ends, or else its text, still to be split."""
    if isinstance(cell, str):
        cell = _parsed(cell.strip())
    if isinstance(cell, dict):
        cell = _in_order(cell)
    if isinstance(cell, list):
        return [text_of(member) for member in cell]
    return [] if is_empty(cell) else text_of(cell)


def fill_options(table: InputTable) -> None:
    for column in table.layout.option_columns:
        for row, option in table.each(column, text_of):
            row.fields.setdefault("options", []).append(option)
    if "options" in table.layout.columns:
        table.fill("options", listed)
        joined = [row for row in table.rows if isinstance(row.fields.get("options"), str)]
        separator = table.layout.how["options"] or _choose_separator(
            [row.fields["options"] for row in joined], table.layout.source_of("options")
        )
        for row in joined:
            row.fields["options"] = _split_cell(row.fields["options"], separator)
    for row in table.rows:
        if not row.source.refused:
            _finish_options(row)


def fill_answers(table: InputTable) -> None:
    if not (column := table.layout.columns.get("answer")):
        return
    table.fill("answer", _answer_text)
    answered = [row for row in table.rows if "answer" in row.fields and not row.source.refused]
    chosen = [row for row in answered if "options" in row.fields]
    read = [
        _read_answer(row.source.line, row.fields["answer"], row.fields["options"]) for row in chosen
    ]
    how, written = table.layout.how["answer"], table.layout.written(column)
    ways = [how] if how else _choose_ways(read, written)
    table.layout.how["answer"] = "/".join(ways)
    for row, answer in zip(chosen, read, strict=True):
        try:
            row.fields["answer"] = _option_meant(answer, ways)
        except CellError as error:
            table.refuse(row, column, str(error))
    _check_open_answers(
        table, [row for row in answered if "options" not in row.fields], ways, column
    )
    for row in table.rows:
        if "answer" not in row.fields and not row.source.refused:
            row.source.warn(f"{shown(written)} is empty, so correctness is not scored.")


def _read_answer(line: int, written: str, options: Sequence[str]) -> _AnswerCell:
    readings = {}
    # One letter cannot be a longer option, and comparing it with each takes time.
    alike = [o for o in options if not o[2:]] if written in _LETTERS else options
    if len(named := named_by_text(written, alike)) == 1:
        readings["text"] = named[0]
    if (option := named_by_letter(written, options)) is not None:
        readings["letter"] = option
    if position := _POSITION.fullmatch(written):
        for first in (0, 1):
            if 0 <= (index := int(position[1]) - first) < len(options):
                readings[f"index{first}"] = options[index]
    return _AnswerCell(line, written, options, readings)


def _choose_ways(answers: Sequence[_AnswerCell], column: str) -> list[str]:
    """Return the ways of reading an answer that fit the column. They must all agree."""
    ways = [way for way in _DESCRIPTIONS if way != "text" or not _NOT_TEXT.search(bare(column))]
    fitting = {way: {n for n, one in enumerate(answers) if way in one.readings} for way in ways}

    def rules_out(rival: str, way: str) -> bool:
        against, only = len(fitting[rival] - fitting[way]), len(fitting[way] - fitting[rival])
        return against >= max(1, _SHARE_AGAINST * len(answers)) and against > _ODDS_AGAINST * only

    ways = [way for way in ways if fitting[way] and not any(rules_out(r, way) for r in ways)]
    for answer in answers if len(ways) > 1 else ():
        readings = {way: answer.readings[way] for way in ways if way in answer.readings}
        if len(set(readings.values())) > 1:
            meanings = (f"{shown(text)} {_DESCRIPTIONS[way]}" for way, text in readings.items())
            raise TableError(
                f"the answers in {shown(column)} can be read in more than one way: on line "
                f"{answer.line}, {shown(answer.written)} is {either(meanings)}. "
                f"Give {either(flag(f'answer:{way}', column) for way in ways)}."
            )
    return ways


def _option_meant(answer: _AnswerCell, ways: Sequence[str]) -> str:
    for way in ways:
        if way in answer.readings:
            return answer.readings[way]
    # A row may differ from its column, as long as nothing else could be meant.
    others = {answer.readings[way] for way in ("text", "letter") if way in answer.readings}
    could_be_typo = finite(answer.written) is not None or (
        len(answer.written) == 1 and min(map(len, answer.options)) == 1
    )
    if len(others) == 1 and not could_be_typo:
        return others.pop()
    how = f" {either(_DESCRIPTIONS[way] for way in ways)}" if ways else ""
    raise CellError(
        f"is {shown(answer.written)}, which{how} names no single one of the {len(answer.options)} "
        f"options, {shown(list(answer.options))}. Name one, in the same way as the other rows do."
    )


def _points_at_option(written: str, ways: Sequence[str]) -> bool:
    """Return whether the answer of a row without options looks like a letter or an index."""
    if "letter" in ways and re.fullmatch(r"\(?[A-H][.)]?", written):
        return True
    return any(way.startswith("index") for way in ways) and bool(_POSITION.fullmatch(written))


def _parsed(written: str) -> Any:
    if _SIMPLE_LIST.fullmatch(written):
        return written[2:-2].split("', '")
    if written.startswith("{"):
        if isinstance(parsed := structure_of(written), dict):
            return parsed
        raise CellError(f'is {shown(written)}. Write {{"A": "...", "B": "..."}}, or a list.')
    if written.startswith("["):
        try:
            return _JSON.decode(written)
        except (ValueError, RecursionError):
            pass
    inside = _LIST.fullmatch(written)
    if inside and (members := _members(inside[inside.lastindex or 0].strip())):
        return members
    if lettered := split_options(written):
        return lettered
    if re.match(r"(?:array\()?\[\s*['\"‘“{\[]", written):
        raise CellError(
            f"is {shown(written)}, a list that is broken or cut short. "
            'Write ["first", "second"], with straight quotes.'
        )
    return inside[1] if inside and inside[1] and "]" not in inside[1] else written


def _members(inside: str) -> list[str] | None:
    """Split the inside of a printed list.

    NumPy prints no commas, and Python would read `['a' 'b']` as the one option "ab".
    """
    values, commas, at = [], [], 0
    while at < len(inside):
        if not (member := _MEMBER.match(inside, at)):
            return None
        values.append(member["value"])
        commas.append(bool(member["comma"]))
        at = member.end()
    if len(set(commas[:-1])) > 1:
        return None
    try:
        return [_unquoted(value) for value in values]
    except ValueError:
        return None


def _unquoted(value: str) -> str:
    if value[0] not in "'\"":
        return value
    return str(literal(value)).encode().decode() if "\\" in value else value[1:-1]


def _in_order(options: dict[str, Any]) -> list[Any]:
    """Return the options in `{"A": ..., "B": ...}` or `{"label": [...], "text": [...]}`."""
    if options.keys() == {"label", "text"} and all(type(v) is list for v in options.values()):
        options = dict(zip(map(str, options["label"]), options["text"], strict=False))
    by_key = {key.strip().upper(): option for key, option in options.items()}
    count = len(options)
    for keys in (ascii_uppercase[:count], range(count), range(1, count + 1)):
        if by_key.keys() == set(map(str, keys)):
            return [by_key[str(key)] for key in keys]
    raise CellError(f"has the keys {shown(list(options))}. Use A, B and so on, or write a list.")


def _choose_separator(cells: Sequence[str], column: str) -> str:
    """Return the name of what separates the options in these cells, all of one column."""
    for name, mark in _SEPARATORS.items():
        holding = [cell for cell in cells if mark in cell]
        if 2 * len(holding) <= len(cells):
            continue
        if name in _SAFE:
            return name
        # An option that holds the mark would be cut in two, and move the letters after it.
        counts = {len(_split_cell(cell, name)): cell for cell in holding}
        doubtful = [cell for cell in holding if mark in ",/" and _splits_number(cell, mark)]
        if len(counts) > 1 or doubtful:
            raise TableError(
                f"a {name} seems to separate the options in {shown(column)}, but may also be "
                f"inside one, as in {shown((doubtful or [counts[max(counts)]])[0])}. Separate them "
                f"with |, or give {flag(f'options:{name}', column)} if no option holds one."
            )
        return name
    return _SAFE[0]


def _splits_number(cell: str, mark: str) -> bool:
    """Return whether the mark is also inside a number, as in "1,5, 2,5" or "1,000,2,000"."""
    if mark == "," and _THOUSANDS.search(cell):
        return True
    return f"{mark} " in cell and any(mark in found for found in _DIGITS_AROUND.findall(cell))


def _split_cell(cell: str, separator: str) -> list[str]:
    mark = _SEPARATORS[separator]
    parts = [part.strip() for part in cell.removesuffix(mark).split(mark)]
    if separator == "lines":
        parts = list(filter(None, parts))
    if all(part.startswith(("- ", "* ", "• ")) for part in parts):
        return [part[2:].strip() for part in parts]
    numbered = [found for part in parts if (found := _NUMBERED.fullmatch(part))]
    if [int(found[1]) for found in numbered] == list(range(1, len(parts) + 1)):
        return [found[2] for found in numbered]
    return parts


def _check_open_answers(
    table: InputTable, rows: Sequence[TableRow], ways: list[str], column: str
) -> None:
    """Refuse the rows whose answer names an option, though no options were found."""
    written = table.layout.written(column)
    if not ways and rows:
        likely = ["letter", *(["index0"] if re.search("index|idx", bare(written)) else [])]
        pointing = sum(_points_at_option(row.fields["answer"], likely) for row in rows)
        ways = likely if 2 * pointing > len(rows) else []
    for row in rows:
        if _points_at_option(row.fields["answer"], ways):
            table.refuse(
                row,
                column,
                f"is {shown(row.fields['answer'])}, but the row has no options. Add them, or "
                f"give {flag('options', 'COLUMN')}. If it is the answer itself, give "
                f"{flag('answer:text', written)}.",
            )


def _answer_text(cell: Any) -> str:
    """Return an answer's text. Some data sets wrap the one answer in a list."""
    if isinstance(cell, str) and cell.startswith(("['", '["')):
        cell = structure_of(cell)
    return text_of(cell[0] if isinstance(cell, list) and len(cell) == 1 else cell)


def _finish_options(row: TableRow) -> None:
    options, question = row.fields.pop("options", []), row.fields.get("question", "")
    while options and not options[-1]:
        options.pop()
    if len(options) == 1 or len(options) > MAX_OPTIONS:
        row.source.refuse(
            f"the options are read as {shown(options)}. Give from 2 to {MAX_OPTIONS}, separated "
            "by | or as a JSON list."
        )
    elif "" in options:
        row.source.refuse(
            f"option {option_letter(options.index(''))} is empty, but a later one is not. Fill it "
            'in: a program may have taken an option such as "None" for an empty cell.'
        )
    options = without_letters(options) or options
    choice = _MAY_LIST_OPTIONS.search(question) and split_question(question)
    if choice and options in ([], list(choice.options)):
        row.fields["question"], options = choice.question, list(choice.options)
    if options:
        row.fields["options"] = options
