"""`anchor check` and `anchor import`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from shlex import quote

from anchor_av.benchmarks.registry import OwnBenchmark, Registry
from anchor_av.core.errors import DataError, Problem, SetupError
from anchor_av.core.items import Item
from anchor_av.formats.dataset import Dataset, check_media, refuse_overwriting
from anchor_av.formats.memory import Data
from anchor_av.formats.native import write_items
from anchor_av.running.database import is_workspace
from anchor_av.running.progress import log

_PROBLEMS_IN_REPR = 10


@dataclass(frozen=True, repr=False)
class Checked:
    """The usable items of a data file, and everything that is wrong with it."""

    format: str
    items: tuple[Item, ...]
    problems: tuple[Problem, ...]
    # For a table, each column's name to how it was read.
    columns: Mapping[str, str] = field(default_factory=dict)

    @property
    def with_evidence(self) -> int:
        """The number of items that have a time, a box or a quote to score citations against."""
        return sum(
            bool(item.boxes or item.pixel_boxes)
            or any(
                step.spans or step.boxes or step.quote or step.alternatives
                for step in item.reference
            )
            for item in self.items
        )

    @property
    def complete(self) -> bool:
        """Whether every record can be asked. Warnings do not count."""
        return all(problem.severity == "warning" for problem in self.problems)

    @property
    def summary(self) -> str:
        warnings = sum(problem.severity == "warning" for problem in self.problems)
        return (
            f"Format: {self.format}. Items: {len(self.items)}. "
            f"Problems: {len(self.problems) - warnings}. Warnings: {warnings}."
        )

    def __repr__(self) -> str:
        return "\n".join(
            [f"<Checked. {self.summary}>", *map(str, self.problems[:_PROBLEMS_IN_REPR])]
        )


def check(
    data: Data,
    *,
    media: str | Path | None = None,
    format: str | None = None,
    columns: Mapping[str, str] | None = None,
    benchmark: OwnBenchmark = None,
) -> Checked:
    """Validate a data file and open each of its media files. The arguments are those of `run`.

    Returns:
        The `format`, the usable `items`, and the `problems`, each with its `file`, `line`,
        `message` and `severity`. `complete` is true if there is nothing worse than a warning.
        `columns` says how each column of a table was read, and `with_evidence` counts the items
        that have a time, a box or a quote.

    Raises:
        AnchorError: The file as a whole cannot be read.
    """
    dataset = check_media(read_items(data, media, format, columns, Registry(benchmark)))
    return Checked(dataset.format, dataset.items, dataset.problems, dataset.columns)


def import_items(
    data: Data,
    out: str | Path,
    *,
    media: str | Path | None = None,
    format: str | None = None,
    columns: Mapping[str, str] | None = None,
    benchmark: OwnBenchmark = None,
) -> Checked:
    """Write the usable items of any supported format as native items, media present or not.

    A benchmark's items keep its protocol. The result is as that of `check`.

    Raises:
        AnchorError: No item can be read, or `out` cannot be written.
    """
    out = Path(out)
    dataset = read_items(data, media, format, columns, Registry(benchmark))
    refuse_overwriting(dataset, out)
    if not dataset.items:
        raise DataError(dataset.problems)
    write_items(dataset.items, out, dataset.protocol)
    return Checked(dataset.format, dataset.items, dataset.problems, dataset.columns)


def load(
    path: Data,
    media: str | Path | None = None,
    *,
    format: str | None = None,
    columns: Mapping[str, str] | None = None,
    benchmark: OwnBenchmark = None,
) -> list[Item]:
    """Return the items of data in any supported format.

    An item whose media is not found keeps its stored path; every other path is absolute.

    Raises:
        DataError: The file cannot be read, or any record in it is defective.
    """
    dataset = Registry(benchmark).read(path, media, format, columns)
    if errors := [problem for problem in dataset.problems if problem.severity == "error"]:
        raise DataError(errors)
    return list(dataset.items)


def read_items(
    data: Data,
    media: str | Path | None,
    format: str | None,
    columns: Mapping[str, str] | None,
    registry: Registry | None = None,
) -> Dataset:
    """Read a command's data, and warn if the studio holds edits that are not in it."""
    if isinstance(data, str | Path):
        if is_workspace(data):
            raise SetupError(f"{data} is a studio's workspace. {_export_first(data)}")
        if is_workspace(beside := f"{data}.studio"):
            log.warning("Edits made in the studio are not in %s. %s", data, _export_first(beside))
    return (registry or Registry()).read(data, media, format, columns)


def _export_first(workspace: str | Path) -> str:
    return f"For its finished items: anchor export {quote(str(workspace))} -o refined.jsonl"
