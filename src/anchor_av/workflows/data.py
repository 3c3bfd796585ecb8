"""`anchor check` and `anchor import`."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from anchor_av.core.errors import DataError, Problem, SetupError
from anchor_av.core.items import Item
from anchor_av.formats.dataset import Dataset, check_media, read_dataset
from anchor_av.formats.files.shards import data_files
from anchor_av.formats.native import write_items


@dataclass(frozen=True)
class Checked:
    """The usable items of a data file, and everything that is wrong with it."""

    format: str
    items: tuple[Item, ...]
    problems: tuple[Problem, ...]


def check(
    data: str | Path,
    *,
    media: str | Path | None = None,
    format: str | None = None,
    columns: Mapping[str, str] | None = None,
) -> Checked:
    """Validate a data file and open each of its media files."""
    dataset = check_media(read_dataset(data, media=as_path(media), format=format, columns=columns))
    return Checked(dataset.format, dataset.items, dataset.problems)


def import_items(
    data: str | Path,
    out: str | Path,
    *,
    media: str | Path | None = None,
    format: str | None = None,
    columns: Mapping[str, str] | None = None,
) -> Checked:
    """Write the usable items of any supported format as native items, media present or not."""
    out = Path(out)
    dataset = read_dataset(data, media=as_path(media), format=format, columns=columns)
    refuse_overwriting(dataset, out)
    if not dataset.items:
        raise DataError(dataset.problems)
    write_items(dataset.items, out)
    return Checked(dataset.format, dataset.items, dataset.problems)


def refuse_overwriting(dataset: Dataset, out: Path) -> None:
    if out.exists() and any(map(out.samefile, data_files(Path(dataset.file)))):
        raise SetupError(f"{out} is the file being read. Give -o another name.")


def as_path(path: str | Path | None) -> Path | None:
    return None if path is None else Path(path)
