"""Finding the media files that a data file names, and the videos in a folder."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from unicodedata import normalize

from anchor_av.core.errors import SetupError

# Unlike `Path.is_file`, it answers False for a name that is too long or cannot be reached.
_is_file = os.path.isfile
VIDEO_SUFFIXES = (
    *("mp4", "mkv", "webm", "avi", "mov", "m4v", "mpg", "mpeg"),
    *("flv", "wmv", "ogv", "3gp", "ts", "mts", "m2ts"),
)
# What a name without an extension may stand for. A video comes before the sound or the still that
# was taken from it.
_SUFFIXES = (
    VIDEO_SUFFIXES,
    ("wav", "flac", "mp3", "m4a", "aac", "ogg", "opus"),
    ("jpg", "jpeg", "png", "webp"),
)
_RANKS = {suffix: rank for rank, suffixes in enumerate(_SUFFIXES) for suffix in suffixes}


@dataclass(frozen=True, slots=True)
class Location:
    """A file's absolute path, or None. `note` says why there is none, or holds a warning."""

    path: str | None
    note: str = ""
    by_name: bool = False


def file_name(stored: str) -> str:
    """Return the last part of a POSIX or Windows path."""
    return stored.replace("\\", "/").rpartition("/")[2]


def stem(stored: str) -> str:
    """Return the file's name without its extension, if that is one of a media file."""
    name = file_name(stored)
    return _stem(name) or name


class Finder:
    """Looks for a path as stored, from `folder`; then by name under `media`; then in `folder`.

    A path without an extension, such as a YouTube id, stands for the media file of that stem.
    """

    def __init__(self, folder: Path, media: Path | None) -> None:
        self._folder = str(folder.resolve())
        self._media = media
        self._stems: dict[str, dict[str, list[str]]] = {}

    def locate(self, stored_paths: Iterable[str]) -> dict[str, Location]:
        """Find every path, and check that no two of them are matched to the same file."""
        found = {stored: self.find(stored) for stored in dict.fromkeys(stored_paths)}
        claims = defaultdict(list)
        for stored, location in found.items():
            if location.path:
                claims[location.path].append(stored)
        for path, claimants in claims.items():
            if len(claimants) > 1:
                found |= _resolve_conflict(path, claimants, found)
        return found

    def find(self, stored: str) -> Location:
        for spelling in dict.fromkeys((stored, stored.replace("\\", "/"))):
            if path := self._existing(spelling):
                return Location(path)
        name = file_name(stored)
        if candidates := self._with_extension(stored):
            return _one_of(candidates, stored, by_name=False)
        if candidates := self._best_by_name(stored, name):
            return _one_of(candidates, stored, by_name=True)
        if name != stored and (path := self._existing(name)):
            return Location(path, by_name=True)
        if name != stored and (candidates := self._with_extension(name)):
            return _one_of(candidates, stored, by_name=True)
        if stored.startswith(("http://", "https://")):
            fix = "Addresses are not fetched: download it, and name its folder with --media."
        elif self._media is None:
            fix = "Fix the path, or name the folder that holds it with --media."
        else:
            fix = f"Nothing under {self._media} has that name. Add the file, or fix the path."
        return Location(None, f"the media file {stored} was not found. {fix}")

    def _existing(self, stored: str) -> str | None:
        # Strings, not `Path`: this runs for each of 100,000 files.
        joined = os.path.join(self._folder, stored)  # noqa: PTH118
        if stored.startswith("~/") and not _is_file(joined):
            joined = str(Path(stored).expanduser())
        if not _is_file(joined):
            return None
        # Links are kept, since a cache's links carry the only readable names. But `..` after a
        # linked folder does not cancel it.
        short = os.path.normpath(joined)
        if ".." in stored and os.path.realpath(short) != os.path.realpath(joined):
            return os.path.realpath(joined)
        return short

    def _with_extension(self, stored: str) -> list[str]:
        """Return the files that the path names once an extension is added."""
        if _stem(stored):
            return []
        name = file_name(stored)
        folder = stored.replace("\\", "/").removesuffix(name)
        if folder not in self._stems:
            self._stems[folder] = _by_stem(Path(self._folder, folder))
        names = self._stems[folder].get(name, [])
        paths = [path for found in names if (path := self._existing(folder + found))]
        return paths and _preferred(paths, name)

    def _best_by_name(self, stored: str, name: str) -> list[str]:
        """Return the files under the media folder that share the longest tail with the path."""
        parts = _comparable_parts(stored)
        for start in range(len(parts)):
            if best := self._by_tail.get(tuple(parts[start:])):
                return _preferred(best, name) if len(best) > 1 else best
        return []

    @cached_property
    def _by_tail(self) -> dict[tuple[str, ...], list[str]]:
        """Index the files by every tail of their path, to tell many of one name apart quickly."""
        if self._media is None:
            return {}
        paths: dict[tuple[str, ...], dict[str, str]] = defaultdict(dict)
        for path, real in _walk(self._media.resolve()):
            for parts in map(_comparable_parts, filter(None, (path, _stem(path)))):
                for start in range(len(parts)):
                    paths[tuple(parts[start:])].setdefault(real, path)
        return {tail: sorted(files.values()) for tail, files in paths.items()}


def videos_at(given: Path, *, any_media: bool = False) -> Iterator[Path]:
    """Yield the given file, or a folder's videos or `any_media` in order of name, at any depth."""
    if not given.exists():
        raise SetupError(f"{given} does not exist. Name a video, or a folder of them.")
    if not given.is_dir():
        yield given
        return
    found = sorted(
        path
        for path in given.rglob("*")
        if path.suffix.lower()[1:] in (_RANKS if any_media else VIDEO_SUFFIXES)
        and not path.is_dir()
        and not any(part.startswith(".") for part in path.relative_to(given).parts)
    )
    if not found:
        raise SetupError(f"{given} holds no video. Name files that end in .mp4, .mkv or the like.")
    yield from found


def _comparable_parts(path: str) -> list[str]:
    """Split a path, ignoring letter case and how accents are encoded, as macOS does."""
    plain = normalize("NFC", path).casefold().replace("\\", "/")
    return [part for part in plain.split("/") if part not in ("", ".")]


def _stem(path: str) -> str | None:
    """Return the path without its extension, or None if that is not one of a media file."""
    bare, dot, suffix = path.rpartition(".")
    return bare if dot and suffix.lower() in _RANKS else None


def _preferred(paths: list[str], name: str) -> list[str]:
    """Narrow down files of one name: the same letter case first, then video, sound and image."""
    paths = [p for p in paths if name in (file_name(p), _stem(file_name(p)))] or paths
    ranks = [_RANKS.get(path.rpartition(".")[2].lower(), len(_SUFFIXES)) for path in paths]
    best = min(ranks)
    return [path for path, rank in zip(paths, ranks, strict=True) if rank == best]


def shared_tail(stored: str, path: str) -> int:
    """Count the parts that two paths share at their ends."""
    if not _stem(stored):
        path = _stem(path) or path
    count = 0
    for ours, theirs in zip(
        reversed(_comparable_parts(stored)), reversed(_comparable_parts(path)), strict=False
    ):
        if ours != theirs:
            break
        count += 1
    return count


def _resolve_conflict(
    path: str, claimants: list[str], found: dict[str, Location]
) -> dict[str, Location]:
    """Return new locations for stored paths that were all matched to one file.

    `test/1.mp4` must not be answered with `train/1.mp4` just because only that one is here.
    """
    tails = {stored: shared_tail(stored, path) for stored in claimants}
    spellings = {
        tuple(_comparable_parts(stored)): stored
        for stored in sorted(claimants, key=tails.__getitem__)
    }
    best_two = list(spellings.values())[:-3:-1]
    settled = {}
    for stored in claimants:
        rival = next(
            (other for other in best_two if _comparable_parts(other) != _comparable_parts(stored)),
            None,
        )
        if rival is None or not found[stored].by_name or tails[stored] > tails[rival]:
            continue
        # A path that matches to its first part contradicts nothing.
        if tails[stored] == len(_comparable_parts(stored)):
            continue
        if tails[stored] < tails[rival]:
            settled[stored] = Location(
                None,
                f"the media file {stored} was not found: {path} has its name, but is the file for "
                f"{rival}. Add the missing file, or fix the path.",
            )
        else:
            settled[stored] = Location(
                path,
                f"{stored} and {rival} were both taken to be {path}. "
                "If they are different files, keep each in a folder named as in its path.",
            )
    return settled


def _one_of(candidates: list[str], stored: str, *, by_name: bool) -> Location:
    if len(candidates) == 1:
        return Location(candidates[0], by_name=by_name)
    return Location(
        None,
        f"the media file {stored} could be any of {len(candidates)} files, such as "
        f"{candidates[0]} and {candidates[1]}. Fix the path, or narrow --media.",
    )


def _by_stem(folder: Path) -> dict[str, list[str]]:
    names = defaultdict(list)
    with suppress(OSError, ValueError):
        for name in sorted(path.name for path in folder.iterdir()):
            if bare := _stem(name):
                names[bare].append(name)
    return names


def _walk(root: Path) -> Iterable[tuple[str, str]]:
    """Yield each file and its real path. Linked folders are followed, each folder once."""
    seen = set()
    for folder, subfolders, names in os.walk(root, followlinks=True):
        real_folder = os.path.realpath(folder)
        if real_folder in seen:
            subfolders.clear()
            continue
        seen.add(real_folder)
        subfolders.sort()
        for name in sorted(names):
            path = Path(folder, name)
            if not os.path.islink(path):  # noqa: PTH114
                yield str(path), f"{real_folder}{os.sep}{name}"
            elif _is_file(path):
                yield str(path), os.path.realpath(path)
