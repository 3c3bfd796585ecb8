"""Files that name frames, for `predict` and `submit` alike."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from anchor_av.core.errors import SetupError
from anchor_av.driving.data.documents import listed
from anchor_av.formats.values import as_text, shown
from anchor_av.running.config import read_text

_FORMS = (
    'Give one name a line, a JSON list of names, {"SCENE": FRAME_NUMBER, ...} or an rfs_index.json.'
)


def read_frame_names(file: Path) -> list[str]:
    """Each once, in the order of the file. Raises `SetupError`."""
    text = read_text(file).strip()
    entries: Any = text.splitlines()
    if text.startswith(("[", "{")):
        try:
            entries = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise SetupError(f"{file} is not valid JSON: {error}. {_FORMS}") from None
    if isinstance(entries, dict):
        entries = listed(entries["frames"]) if "frames" in entries else _by_scene(entries, file)
    names: list[Any] = [one.get("frame_name") if isinstance(one, dict) else one for one in entries]
    if not all(isinstance(name, str) for name in names) or not any(map(str.strip, names)):
        raise SetupError(f"{file} is not a list of frames. {_FORMS}")
    return list(dict.fromkeys(filter(None, map(str.strip, names))))


def _by_scene(scenes: dict[str, Any], file: Path) -> Iterator[str]:
    for scene, value in scenes.items():
        for entry in listed(value) or [value]:
            number = str(as_text(entry)).strip().removeprefix(f"{scene}-")
            if not number.isdecimal():
                raise SetupError(f"{file}: {shown(scene)} has {shown(entry)}. {_FORMS}")
            yield f"{scene.strip()}-{number}"
