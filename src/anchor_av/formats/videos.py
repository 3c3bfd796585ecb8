"""Bare videos, which no data file lists."""

from collections.abc import Iterator
from pathlib import Path

from anchor_av.core.errors import SetupError
from anchor_av.formats.locate import VIDEO_SUFFIXES


def videos_at(given: Path) -> Iterator[Path]:
    """A file as it is given, or a folder's videos in order of name, at any depth."""
    if not given.exists():
        raise SetupError(f"{given} does not exist. Name a video, or a folder of them.")
    if not given.is_dir():
        yield given
        return
    found = sorted(
        path
        for path in given.rglob("*")
        if path.suffix.lower()[1:] in VIDEO_SUFFIXES
        and not path.is_dir()
        and not any(part.startswith(".") for part in path.relative_to(given).parts)
    )
    if not found:
        raise SetupError(f"{given} holds no video. Name files that end in .mp4, .mkv or the like.")
    yield from found
