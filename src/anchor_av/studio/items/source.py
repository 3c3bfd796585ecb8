"""Where items come from: a data file of any supported format, or bare videos."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from anchor_av.core.digests import digest
from anchor_av.core.errors import DataError
from anchor_av.core.items import Item
from anchor_av.formats.files.hub import SCHEME
from anchor_av.formats.files.shards import data_files, is_pattern
from anchor_av.formats.locate import file_name, stem, videos_at
from anchor_av.running.database import is_workspace
from anchor_av.studio.workspace.kind import Contents, Document, SourceDocument

_SUFFIX = ".studio"
_PROBLEMS_SHOWN = 5


def default_workspace(data: str) -> Path:
    """Return `DATA.studio` beside the source, or in the working folder if that is not one place."""
    path = Path(os.path.abspath(data))  # noqa: PTH100
    if data.startswith(SCHEME) or (is_pattern(data) and not path.exists()):
        return Path(re.sub(r"\W+", "-", data.removeprefix(SCHEME)).strip("-") + _SUFFIX).absolute()
    return path.parent / f"{path.name}{_SUFFIX}"


def as_document(item: Item) -> Document:
    # It names only the file. The entry knows where that is, so a move changes no document.
    return item.model_dump(mode="json") | {"media": file_name(item.media) or item.media}


@dataclass(frozen=True)
class ItemSource:
    data: str
    media: Path | None = None
    format: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)

    def files(self) -> list[Path]:
        path = Path(self.data)
        if self.data.startswith(SCHEME):
            return []
        if not os.path.isdir(path):  # noqa: PTH112
            return [file for file in data_files(path) if os.path.isfile(file)]  # noqa: PTH113
        found: list[Path] = []
        for folder, inner, names in os.walk(path):
            inner[:] = [name for name in inner if not is_workspace(Path(folder, name))]
            found += (Path(folder, name) for name in names if not name.startswith("."))
        return sorted(file for file in found if file.is_file())

    def stamp(self) -> str:
        facts = [(os.path.realpath(file), file.stat()) for file in self.files()]
        files = [(path, status.st_size, status.st_mtime_ns) for path, status in facts]
        media = self.media and str(self.media.resolve())
        return digest(files or self.data, media, self.format, self.columns)

    def read(self) -> Contents:
        # Loading the readers takes longer than opening an indexed workspace.
        from anchor_av.benchmarks.registry import read_dataset

        if self._is_bare():
            return Contents(
                (), [str(path.resolve()) for path in videos_at(Path(self.data), any_media=True)]
            )
        dataset = read_dataset(
            self.data, media=self.media, format=self.format, columns=self.columns
        )
        if not dataset.items:
            raise DataError(dataset.problems)
        drafts = (
            SourceDocument(
                item.id, as_document(item), None if item.id in dataset.unavailable else item.media
            )
            for item in dataset.items
        )
        errors = [str(problem) for problem in dataset.problems if problem.severity == "error"]
        notes = errors[:_PROBLEMS_SHOWN]
        if errors:
            notes.append(f"Problems that keep a record out: {len(errors)}. See `anchor check`.")
        if absent := len(dataset.unavailable):
            notes.append(f"Items whose media was not found: {absent}. Give --media DIR.")
        return Contents(drafts, notes=notes)

    def _is_bare(self) -> bool:
        from anchor_av.benchmarks.registry import Registry
        from anchor_av.formats.detection import format_by_place

        path = Path(self.data)
        if self.format or self.columns or self.data.startswith(SCHEME):
            return False
        if os.path.isdir(path):  # noqa: PTH112
            return data_files(path) == [path] and not format_by_place(path, {}, Registry().readers)
        return stem(path.name) != path.name
