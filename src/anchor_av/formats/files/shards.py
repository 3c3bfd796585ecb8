"""Finding the files that a folder or a pattern stands for, and grouping shards into tables."""

import re
from collections import defaultdict
from collections.abc import Iterable
from glob import glob
from pathlib import Path, PurePath

from anchor_av.formats.files.text import unusable

_SHARD_NUMBER = re.compile(r"(?:\d+-of-\d+.*|(?:^|(?<=[-_.]))\d{4,5}|(?<=^part-)\d.*)$")
_WILDCARD = re.compile(r"[*?\[]")
_WITH_SHEET = re.compile(r".+?\.xls[xm]#(.+)", re.IGNORECASE)
CHOICES_SHOWN = 30


def is_pattern(path: str) -> bool:
    return bool(_WILDCARD.search(path))


def tables_among(files: Iterable[PurePath]) -> dict[str, list[PurePath]]:
    """Group files by the name or pattern of their table, such as `data/test-*.parquet`."""
    groups = defaultdict(list)
    for file in sorted(files):
        groups[file.with_name(_SHARD_NUMBER.sub("*", file.stem) + file.suffix)].append(file)
    return {
        (name if shards[1:] else shards[0]).as_posix(): shards for name, shards in groups.items()
    }


def ask_which(names: list[str]) -> str:
    """Return the message for a place that holds several tables."""
    listed = "".join(f"\n  {name}" for name in names[:CHOICES_SHOWN])
    more = f"\n  ... and {len(names) - CHOICES_SHOWN} more" if names[CHOICES_SHOWN:] else ""
    return f"this holds several splits or configurations. Name one, in quotes:{listed}{more}"


def sheet_in(path: Path) -> str | None:
    """Return the sheet that `BOOK.xlsx#SHEET` names."""
    named = _WITH_SHEET.fullmatch(path.name)
    return named[1] if named and not path.exists() else None


def data_files(path: Path) -> list[Path]:
    """Return the file itself, the Parquet shards under a folder, or a pattern's matches."""
    if sheet := sheet_in(path):
        return [path.with_name(path.name.removesuffix(f"#{sheet}"))]
    if path.is_dir():
        shards = [file for file in path.rglob("*.parquet") if not file.name.startswith((".", "_"))]
        if len(tables := tables_among(shards)) > 1:
            raise unusable(path, ask_which(list(tables)))
        return sorted(shards) or [path]
    if is_pattern(str(path)) and not path.exists():
        return sorted(map(Path, glob(str(path)))) or [path]  # noqa: PTH207
    return [path]
