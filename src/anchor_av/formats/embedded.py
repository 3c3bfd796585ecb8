"""Saving audio that is embedded in a data file as lasting files.

Imported items and saved runs name these files, so they cannot live in the cache, which evicts, or
beside the data, whose folder may be read-only.
"""

import hashlib
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from platformdirs import user_data_path

from anchor_av.core.errors import DataError
from anchor_av.files import replacing
from anchor_av.formats.files.text import unusable

_SUFFIXES = {b"RIFF": ".wav", b"fLaC": ".flac", b"OggS": ".ogg", b"ID3": ".mp3", b"\xff": ".mp3"}


def keep_audio(content: bytes) -> Path:
    """Return the path of a file with these bytes, and write it unless it exists.

    Raises:
        DataError: It cannot be written.
    """
    name = hashlib.sha256(content).hexdigest()[:32]
    suffix = next((end for mark, end in _SUFFIXES.items() if content.startswith(mark)), ".audio")
    path = _folder() / name[:2] / f"{name}{suffix}"
    with suppress(OSError):
        if path.stat().st_size == len(content):
            return path
    try:
        with replacing(path) as file:
            file.write(content)
    except DataError as error:
        cause = getattr(error.__cause__, "strerror", None) or "a folder is in the way"
        message = (
            f"embedded audio cannot be written here ({cause}). Set ANCHOR_DATA to a folder that "
            "you can write to, with room for a copy of the audio."
        )
        raise unusable(_folder(), message) from error
    return path


def _folder() -> Path:
    chosen = os.environ.get("ANCHOR_DATA")
    return (
        Path(chosen).expanduser().absolute() if chosen else user_data_path("anchor-av")
    ) / "audio"


def embedded_bytes(cell: Any) -> bytes | None:
    """Return the file in a cell: its bytes alone, or Hugging Face's pair of `bytes` and `path`."""
    content = cell.get("bytes") if isinstance(cell, dict) else cell
    return content if isinstance(content, bytes) else None
