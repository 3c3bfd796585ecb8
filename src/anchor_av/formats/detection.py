"""Tell which reader a file's records belong to."""

from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path

from anchor_av.core.errors import DataError, Problem
from anchor_av.formats import native
from anchor_av.formats.files.rows import SourceRecord
from anchor_av.formats.keys import has_any, probably_meant
from anchor_av.formats.native import ITEM_KEYS
from anchor_av.formats.reader import Reader
from anchor_av.formats.table import reader as table
from anchor_av.formats.values import listing

# By name, in the order in which they are offered a record: the least choosy last.
Readers = Mapping[str, Reader]
GENERAL_READERS: Readers = {"native": native.READER, "table": table.READER}
# A file is of no known format once this many records have gone unrecognised.
_RECORDS_TO_DETECT = 1000
# Rows all have the same names, and each may hold a whole recording.
_ROWS_TO_DETECT = 10
_PROBLEMS_OF_UNKNOWN_FILE = 5
_PROBLEMS_OF_MISTAKEN_FILE = 20
_REQUIRED = ("media", "question")
_ONLY_NATIVE = ("version", "options", "reference", "boxes", "pixel_boxes", "labelled_by")


def format_by_place(path: Path, columns: Mapping[str, str], known: Readers) -> str | None:
    """Return the format, if it is plain before any record is read."""
    # Only tables are told how to read a column, as in `answer:letter`, or where to keep it.
    if any(":" in field or "." in field for field in columns):
        return "table"
    return next((name for name, reader in known.items() if reader.owns(path)), None)


def detect(
    path: Path,
    records: Iterator[SourceRecord],
    seen: list[SourceRecord],
    problems: list[Problem],
    known: Readers,
    mapped: bool,
) -> str:
    """Return the format of the first record that a reader knows.

    Records used up are put in `seen`.
    """
    for source in records:
        seen.append(source)
        name = next((name for name, one in known.items() if one.recognises(source.fields)), None)
        if name in ("native", "table") and not source.is_row:
            seen += islice(records, _RECORDS_TO_DETECT - len(seen))
            return _native_or_table(seen, mapped)
        if name:
            return "table" if source.is_row and not known[name].reads_rows else name
        if len(seen) >= (_ROWS_TO_DETECT if source.is_row else _RECORDS_TO_DETECT):
            break
    if seen and seen[0].is_row:
        return "table"
    if not seen and not any(problem.severity == "error" for problem in problems):
        raise DataError([nothing_in(path)])
    keys = f" Its first record has the keys {listing(seen[0].fields)}." if seen else ""
    message = (
        f"no record is of a known format ({', '.join(known)}).{keys} Write one JSON object a "
        "line, or a list of them, each with `media` and `question`. If those have other names, "
        "give --map media=KEY --map question=KEY."
    )
    raise DataError([Problem(str(path), None, message), *problems[:_PROBLEMS_OF_UNKNOWN_FILE]])


def _native_or_table(sample: list[SourceRecord], mapped: bool) -> str:
    # A native file stays one in spite of a slip, so that the slip is named as one.
    records = [source.fields for source in sample]
    if mapped:
        return "table"
    keys = {key for record in records for key in record}
    meant = {probably_meant(key, _REQUIRED) for key in keys}
    if not meant >= set(_REQUIRED) and (keys - set(ITEM_KEYS) - {native.PROTOCOL_KEY}):
        # Its keys are someone else's, and the table's reader says which to map.
        return "table"
    if not any(has_any(record, ("media",)) for record in records):
        return "table" if any(map(table.READER.recognises, records)) else "native"
    if any(has_any(record, _ONLY_NATIVE) for record in records):
        return "native"
    return "table" if any(map(table.has_options, records)) else "native"


def refuse_if_mistaken(path: Path, format: str, problems: list[Problem]) -> None:
    # Where no record of many could be read, the file is probably of another format.
    if format not in ("native", "table") and len(problems) > _PROBLEMS_OF_MISTAKEN_FILE:
        message = (
            f"it was taken for the format `{format}`, but no record could be read. If it is your "
            "own table, give --format table, and --map media=KEY --map question=KEY for keys of "
            f"other names. If not, --format {format} lists every problem."
        )
        raise DataError([Problem(str(path), None, message), *problems[:_PROBLEMS_OF_UNKNOWN_FILE]])


def nothing_in(path: Path) -> Problem:
    return Problem(
        str(path),
        None,
        "the file is empty of questions. Write a row for each below a header, or one a line: "
        '{"media": "a.mp4", "question": "..."}',
    )
