"""The errors that callers can catch. A message gives the cause and the fix."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

_PROBLEMS_IN_MESSAGE = 20


class AnchorError(Exception):
    """Base of every error that the toolkit raises on purpose."""


class SetupError(AnchorError):
    """A job could not start: a bad setting, an unknown model, a missing key or extra."""


class MediaError(AnchorError):
    """A media file is missing or cannot be decoded."""


class StoreError(AnchorError):
    """A run folder cannot be opened or written."""


class UserCodeError(AnchorError):
    """Your own function or file raised an error. The message has its traceback."""


@dataclass(frozen=True)
class Problem:
    """Something wrong with one record of a data file.

    An `error` sets the record aside. A `media` problem keeps the item, which cannot be asked until
    its file can be read. A `warning` keeps the item and says what was made of it.
    """

    file: str
    line: int | None
    message: str
    severity: Literal["error", "media", "warning"] = "error"

    def __str__(self) -> str:
        place = self.file if self.line is None else f"{self.file} line {self.line}"
        return f"{place}: {self.message}"


class DataError(AnchorError):
    """A data file cannot be used as it is. `problems` lists every reason."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = tuple(problems)
        super().__init__(self.problems)

    def __str__(self) -> str:
        lines = [str(problem) for problem in self.problems[:_PROBLEMS_IN_MESSAGE]]
        if more := len(self.problems) - len(lines):
            lines.append(f"... and {more} more. `anchor check` lists them all.")
        return "\n".join(lines)
