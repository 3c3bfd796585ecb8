"""One record of a data file, before any reader has made sense of it."""

from dataclasses import dataclass, field
from typing import Any

from anchor_av.core.errors import Problem


@dataclass(frozen=True, slots=True)
class Source:
    """One object or row of a file, and the way to say what is wrong with it."""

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
