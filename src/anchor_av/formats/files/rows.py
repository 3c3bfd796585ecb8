"""Rows under lower-case names, for files in which any bad row is an error."""

from collections.abc import Collection, Iterator
from pathlib import Path

from anchor_av.core.errors import DataError, Problem
from anchor_av.formats.files.grid import repeated
from anchor_av.formats.files.records import Source, read_records
from anchor_av.formats.values import shown


def read_rows(
    path: Path, expected: Collection[str] = ()
) -> Iterator[tuple[int, dict[str, object]]]:
    """The line on which each row starts, and its fields under trimmed, lower-case names.

    The cells of CSV are text as written, and an empty one is `""`.

    Args:
        path: The file. Its content decides how it is read, not its name.
        expected: Lower-case column names, which help to tell the header from a title above it.

    Raises:
        DataError: The file cannot be read or, after its last good row, some rows could not.
    """
    problems: list[Problem] = []
    for source in read_records(path, problems, expected):
        fields = _lower_case(source)
        problems += source.problems
        if not source.refused:
            yield source.line, fields
    if errors := [problem for problem in problems if problem.severity == "error"]:
        raise DataError(errors)


def _lower_case(source: Source) -> dict[str, object]:
    """The fields under trimmed, lower-case names. Two that then coincide refuse the row."""
    fields = {key.strip().lower(): value for key, value in source.fields.items()}
    if len(fields) < len(source.fields):
        source.refuse(f"the name {shown(repeated(source.fields))} appears twice. Keep one.")
    return fields
