"""Writing a file whole or not at all: under a temporary name, which is then renamed."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from anchor_av.core.errors import DataError, Problem


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Open a file that replaces `path` if the block ends without an error.

    The folder is created, a link and the old file's permissions are kept, and the bytes reach the
    disk before the file gets its name.

    Raises:
        DataError: The file cannot be written.
    """
    target = Path(os.path.realpath(path))
    try:
        if target.exists() and not target.is_file():
            message = "this is a folder or a device. Name a file."
            raise DataError([Problem(str(path), None, message)])
        target.parent.mkdir(parents=True, exist_ok=True)
        with replacing_path(target) as temporary, temporary.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, temporary)
    except OSError as error:
        message = f"cannot be written ({error.strerror}). Choose a folder that you can write to."
        raise DataError([Problem(str(path), None, message)]) from error


@contextmanager
def replacing_path(path: Path, temporary: Path | None = None) -> Iterator[Path]:
    """Yield a path to write to, and rename it to `path` if the block ends without an error.

    This is the bare step under `replacing`, for writers that need a path or handle `OSError`
    themselves. After an error the temporary file is deleted.

    Args:
        path: The file to create or replace. Its folder must exist.
        temporary: The path to yield, in the same folder. By default it has a random hidden name.
    """
    temporary = temporary or path.parent / f".anchor-{secrets.token_hex(8)}.tmp"
    try:
        yield temporary
        temporary.replace(path)
    except BaseException:
        with suppress(OSError):
            temporary.unlink()
        raise
