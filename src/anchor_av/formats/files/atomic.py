"""Writing a file whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from anchor_av.formats.files.text import unusable


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once the block ends well. Creates the folder.

    Raises:
        DataError: The file cannot be written.
    """
    # Writing through a link keeps the link.
    target = Path(os.path.realpath(path))
    draft = target.parent / f".anchor-{secrets.token_hex(8)}.tmp"
    try:
        if target.exists() and not target.is_file():
            raise unusable(path, "this is a folder or a device. Name a file.")
        target.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        message = f"cannot be written ({error.strerror}). Choose a folder that you can write to."
        raise unusable(path, message) from error
    finally:
        with suppress(OSError):
            draft.unlink()
