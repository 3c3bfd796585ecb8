"""Finding and reading a benchmark's data files, given one file or the folder that they come in."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from anchor_av.core.errors import DataError, Problem
from anchor_av.formats.files.records import read_records
from anchor_av.formats.files.rows import SourceRecord
from anchor_av.formats.files.text import unusable

# A folder is not a benchmark's if none of this many files is.
_FILES_TO_DETECT = 5
_RECORDS_TO_DETECT = 5


@dataclass(frozen=True)
class FolderLayout:
    """The place of a benchmark's files in its folder: the first of `patterns` that has any."""

    patterns: tuple[str, ...]
    recognises: Callable[[dict[str, Any]], bool]

    def holds(self, file: Path) -> bool:
        return any(map(self.recognises, first_records(file)))

    def files(self, folder: Path) -> list[Path]:
        for pattern in self.patterns:
            files = listed(folder, pattern)
            if any(map(self.holds, files[:_FILES_TO_DETECT])):
                return files
        return []

    def owns(self, path: Path) -> bool:
        return path.is_dir() and bool(self.files(path))

    def sources(self, path: Path, problems: list[Problem]) -> Iterator[SourceRecord]:
        if not path.is_dir():
            return read_records(path, problems)
        if not (files := self.files(path)):
            looked = ", ".join(self.patterns)
            raise unusable(path, f"no file of this format is at {looked}. Name the file itself.")
        return each_file(files, problems, self._read_if_recognised)

    def _read_if_recognised(self, file: Path, problems: list[Problem]) -> Iterable[SourceRecord]:
        records = first_records(file)
        if records and not any(map(self.recognises, records)):
            message = "it is not of the folder's format, and was not read."
            problems.append(Problem(str(file), None, message, "warning"))
            return ()
        return read_records(file, problems)


def first_records(path: Path) -> list[dict[str, Any]]:
    """Return the fields of a file's first few records, or none if it cannot be read."""
    try:
        return [record.fields for record in islice(read_records(path, []), _RECORDS_TO_DETECT)]
    except DataError:
        return []


def listed(folder: Path, pattern: str) -> list[Path]:
    """Return the files that match a pattern, without hidden ones such as macOS's `._name`."""
    found = folder.glob(pattern)
    return sorted(path for path in found if path.is_file() and not path.name.startswith("."))


def each_file(
    files: Iterable[Path],
    problems: list[Problem],
    read: Callable[[Path, list[Problem]], Iterable[SourceRecord]],
) -> Iterator[SourceRecord]:
    """Yield the records of each file. An unreadable file adds a problem and stops no other."""
    for file in files:
        try:
            yield from read(file, problems)
        except DataError as error:
            problems += error.problems
