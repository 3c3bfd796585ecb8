"""Which frames a run asks about, read one at a time."""

import hashlib
from collections.abc import Callable, Container, Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from anchor_av.core.digests import digest
from anchor_av.core.errors import DataError, Problem, SetupError
from anchor_av.core.geometry import Size
from anchor_av.driving.data.folders import stream_samples
from anchor_av.driving.data.layout import find_frames, read_frame_names
from anchor_av.driving.records import Sample


class SelectedFrame(NamedTuple):
    sample: Sample
    key: str
    # False beyond the limit, where a frame only stays in the run that already has it.
    asked: bool


class Selection:
    def __init__(
        self, root: Path, names: str | Path | None, *, rated: bool, limit: int | None
    ) -> None:
        self.root = root
        self._problems: list[Problem] = []
        self._rated = rated
        self._limit = limit
        self._folders = find_frames(root.absolute(), self._problems)
        if names is not None:
            self._folders = _named(self._folders, Path(names), root)

    @property
    def problems(self) -> list[Problem]:
        """Why frames were set aside, once `entries` has been read."""
        return [problem for problem in self._problems if problem.severity == "error"]

    def entries(
        self, vet: Callable[[Size], None], kept: Container[str] = ()
    ) -> Iterator[SelectedFrame]:
        # `vet` sees each size of panorama once. With no frame at all, raises an `AnchorError`.
        vet = cache(vet)
        count = 0

        def asking() -> bool:
            return self._limit is None or count < self._limit

        folders = (folder for folder in self._folders if asking() or folder.name in kept)
        names = set()
        for sample in stream_samples(folders, self._problems):
            if self._rated and not sample.frame.rated:
                continue
            if sample.frame.name in names:
                message = f"another folder holds frame {sample.frame.name} too. Remove one."
                self._problems.append(Problem(str(sample.picture.parent), None, message))
                continue
            try:
                entry = SelectedFrame(sample, frame_key(sample), asking())
            except OSError as error:
                self._problems.append(Problem(str(sample.picture), None, f"{error.strerror}."))
                continue
            vet(sample.size)
            names.add(sample.frame.name)
            count += 1
            yield entry
        if not count and self.problems:
            raise DataError(self.problems)
        if not count:
            raise SetupError(f"None of these frames of {self.root} is rated. Leave out --rated.")


def frame_key(sample: Sample) -> str:
    """Return the key of all that a model is shown. Mending a label buys nothing."""
    with sample.picture.open("rb") as file:
        picture = hashlib.file_digest(file, "sha256").hexdigest()
    return digest(picture, sample.frame.past.positions, sample.frame.intent)


def _named(folders: list[Path], file: Path, root: Path) -> list[Path]:
    names = set(read_frame_names(file))
    if unknown := sorted(names - {folder.name for folder in folders}):
        raise SetupError(
            f"{file} names frames that {root} lacks: {len(unknown)}, such as {unknown[0][:80]!r}. "
            "A frame's name is that of its folder, SCENE-NUMBER."
        )
    return [folder for folder in folders if folder.name in names]
