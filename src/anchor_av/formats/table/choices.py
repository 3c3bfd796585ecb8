"""The options and the answer of each row."""

import re
from collections.abc import Sequence
from typing import Any

from anchor_av.core.choices.extracting import option_letter
from anchor_av.core.items import MAX_OPTIONS
from anchor_av.formats.options import split_question, without_letters
from anchor_av.formats.table import answers, option_cells
from anchor_av.formats.table.cells import CellError, flag, structure_of, text_of
from anchor_av.formats.table.contents import Row, Table
from anchor_av.formats.table.names import bare
from anchor_av.formats.values import shown

_MAY_LIST_OPTIONS = re.compile(r"[Bb](?:[).:\]]| - )")


def fill_options(table: Table) -> None:
    for column in table.layout.option_columns:
        for row, option in table.each(column, text_of):
            row.fields.setdefault("options", []).append(option)
    if "options" in table.layout.columns:
        table.fill("options", option_cells.listed)
        joined = [row for row in table.rows if isinstance(row.fields.get("options"), str)]
        separator = table.layout.how["options"] or option_cells.choose_separator(
            [row.fields["options"] for row in joined], table.layout.source_of("options")
        )
        for row in joined:
            row.fields["options"] = option_cells.separated(row.fields["options"], separator)
    for row in table.rows:
        if not row.source.refused:
            _settle_options(row)


def fill_answers(table: Table) -> None:
    if not (column := table.layout.columns.get("answer")):
        return
    table.fill("answer", _answer_text)
    answered = [row for row in table.rows if "answer" in row.fields and not row.source.refused]
    chosen = [row for row in answered if "options" in row.fields]
    read = [
        answers.read_answer(row.source.line, row.fields["answer"], row.fields["options"])
        for row in chosen
    ]
    how, written = table.layout.how["answer"], table.layout.written(column)
    ways = [how] if how else answers.choose_ways(read, written)
    table.layout.how["answer"] = "/".join(ways)
    for row, answer in zip(chosen, read, strict=True):
        try:
            row.fields["answer"] = answers.option_meant(answer, ways)
        except CellError as error:
            table.refuse(row, column, str(error))
    _open_answers(table, [row for row in answered if "options" not in row.fields], ways, column)
    for row in table.rows:
        if "answer" not in row.fields and not row.source.refused:
            row.source.warn(f"{shown(written)} is empty, so correctness is not scored.")


def _open_answers(table: Table, rows: Sequence[Row], ways: list[str], column: str) -> None:
    """A letter is no answer to a question whose options were not found."""
    written = table.layout.written(column)
    if not ways and rows:
        likely = ["letter", *(["index0"] if re.search("index|idx", bare(written)) else [])]
        pointing = sum(answers.points_at_option(row.fields["answer"], likely) for row in rows)
        ways = likely if 2 * pointing > len(rows) else []
    for row in rows:
        if answers.points_at_option(row.fields["answer"], ways):
            table.refuse(
                row,
                column,
                f"is {shown(row.fields['answer'])}, but the row has no options. Add them, or "
                f"give {flag('options', 'COLUMN')}. If it is the answer itself, give "
                f"{flag('answer:text', written)}.",
            )


def _answer_text(cell: Any) -> str:
    """Some data sets wrap the one answer in a list."""
    if isinstance(cell, str) and cell.startswith(("['", '["')):
        cell = structure_of(cell)
    return text_of(cell[0] if isinstance(cell, list) and len(cell) == 1 else cell)


def _settle_options(row: Row) -> None:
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
