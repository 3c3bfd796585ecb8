"""Telling driving frames from other data, without loading the code that reads them."""

import os
from pathlib import Path

from anchor_av.driving.data.layout import ANNOTATION_FILE, PICTURE_FILE
from anchor_av.running.database import is_workspace
from anchor_av.studio.workspace.store import kind_held

KIND = "driving frames"

# As deep as `find_frames` looks.
_DEEPEST = 6


def holds_frames(data: str | Path) -> bool:
    """Return whether it is a folder of frames, or the workspace of one."""
    return kind_held(Path(data)) == KIND if is_workspace(data) else _has_frame(data, _DEEPEST)


def _has_frame(folder: str | Path, depth: int) -> bool:
    try:
        with os.scandir(folder) as listing:
            entries = [entry for entry in listing if not entry.name.startswith(".")]
        return any(entry.name in (PICTURE_FILE, ANNOTATION_FILE) for entry in entries) or any(
            depth and entry.is_dir() and _has_frame(entry.path, depth - 1) for entry in entries
        )
    except OSError:
        return False
