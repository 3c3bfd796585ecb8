"""A bounded folder of things that can be made again, keyed on content.

An entry is a file, written whole and then renamed, whose time of change is when it was last used.
There is no database and no lock file, so there is nothing for a killed process to leave broken.
"""

import hashlib
import math
import os
import re
import shutil
import threading
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from platformdirs import user_cache_path

from anchor_av.core.errors import SetupError

GIGABYTE = 10**9
_DEFAULT_GB = 20
# The version is in the name, so that releases with different formats never meet.
_ROOT = "anchor-cache-v1"
# Only files named like this are ever deleted. Those with a suffix are being written.
_ENTRY = re.compile(r"[0-9a-f]{40}(\.[0-9a-f]{16})?")
_CHECK_BYTES = 4
_BLOCK_BYTES = 4096
# Each writer appends a byte to this file for each block that it adds, so the file's length gives
# the size of the cache without a walk through it. Every trimming sets it right again.
_TALLY = "tally"
# Trimming walks through the whole cache, so it makes room for many entries at once.
_SHARE_KEPT = 0.8
# The last of a disk is left for what cannot be made again.
_SPARE_BYTES = 200 * 10**6

_trimming = threading.Lock()


class CacheEntry(NamedTuple):
    used_ns: int
    path: str
    kind: str
    size: int


def cache_folder() -> Path:
    chosen = os.environ.get("ANCHOR_CACHE")
    return Path(chosen).expanduser().absolute() if chosen else user_cache_path("anchor-av")


def limit_bytes() -> int:
    """Raise `SetupError` if `ANCHOR_CACHE_GB` is not a size."""
    text = os.environ.get("ANCHOR_CACHE_GB", "").strip()
    with suppress(ValueError):
        if 0 <= (limit := float(text or _DEFAULT_GB) * GIGABYTE) < math.inf:
            return round(limit)
    raise SetupError(
        f"ANCHOR_CACHE_GB is {text!r}. Set it to a number of gigabytes, or to 0 to keep nothing."
    )


class Cache:
    """One kind of entry. Threads and commands may share it, and its own faults are silent."""

    def __init__(self, kind: str) -> None:
        self._root = cache_folder() / _ROOT
        self._kind = kind
        self._limit = limit_bytes()

    def get(self, key: str) -> bytes | None:
        path = self._path(key)
        try:
            with path.open("rb", buffering=0) as file:
                check, value = file.read(_CHECK_BYTES), file.read()
        except OSError:
            return None
        if check != _check(path, value):
            return None
        _mark_used(path)
        return value

    def has(self, key: str) -> bool:
        """Return whether `get` is likely to find something.

        It counts as a use, but reads nothing.
        """
        return _mark_used(self._path(key))

    def put(self, key: str, value: bytes) -> None:
        size = _on_disk(_CHECK_BYTES + len(value))
        if size > self._limit * _SHARE_KEPT:
            return
        with suppress(OSError):
            path = self._path(key)
            path.parent.mkdir(parents=True, exist_ok=True)
            if shutil.disk_usage(path.parent).free < size + _SPARE_BYTES:
                return
            with (self._root / _TALLY).open("ab", buffering=0) as tally:
                _write(path, value)
                tally.write(bytes(size // _BLOCK_BYTES))
            self._keep_within_limit()

    def get_file(self, key: str) -> Path | None:
        """Return where an entry made by `put_file` lies. It may be deleted at any moment."""
        return path if _mark_used(path := self._path(key)) else None

    def put_file(self, key: str, write: Callable[[Path], None]) -> None:
        """Keep the file that `write` makes, for entries too large for memory. It may raise."""
        path = self._path(key)
        draft = _draft_of(path)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            if not self._limit or shutil.disk_usage(path.parent).free < _SPARE_BYTES:
                return
            write(draft)
            if (size := _on_disk(draft.stat().st_size)) > self._limit * _SHARE_KEPT:
                return
            # It has no check sum, so it must be whole on the disk before it gets its name.
            with draft.open("r+b") as file, (self._root / _TALLY).open("ab", buffering=0) as tally:
                os.fsync(file.fileno())
                tally.write(bytes(size // _BLOCK_BYTES))
            _mark_used(draft.replace(path))
            self._keep_within_limit()
        except OSError:
            return
        finally:
            with suppress(OSError):
                draft.unlink()

    def _path(self, key: str) -> Path:
        name = hashlib.sha256(key.encode(errors="surrogatepass")).hexdigest()[:40]
        return self._root.joinpath(self._kind, name[:2], name)

    def _keep_within_limit(self) -> None:
        if _tallied(self._root) > self._limit and _trimming.acquire(blocking=False):
            try:
                _trim(self._root, int(self._limit * _SHARE_KEPT))
            finally:
                _trimming.release()


def entries() -> Iterator[CacheEntry]:
    return _entries(cache_folder() / _ROOT)


def clear() -> None:
    """Delete every entry that can be deleted, and no other file."""
    with suppress(OSError):
        _trim(cache_folder() / _ROOT, 0)


def _draft_of(path: Path) -> Path:
    return path.with_suffix(f".{os.urandom(8).hex()}")


def _write(path: Path, value: bytes) -> None:
    draft = _draft_of(path)
    try:
        with draft.open("xb") as file:
            file.write(_check(path, value))
            file.write(value)
        _mark_used(draft)
        draft.replace(path)
    except OSError:
        draft.unlink(missing_ok=True)
        raise


def _check(path: Path, value: bytes) -> bytes:
    # Covers the name too, so that neither an empty file nor another entry can pass.
    return zlib.crc32(value, zlib.crc32(path.name.encode())).to_bytes(_CHECK_BYTES)


def _mark_used(path: Path) -> bool:
    # Also says whether the file is there.
    now = time.time_ns()
    try:
        os.utime(path, ns=(now, now))
    except OSError:
        return os.access(path, os.R_OK)
    return True


def _trim(root: Path, kept_bytes: int) -> None:
    # Processes that trim at once choose the same entries, so they need not take turns.
    before = _tallied(root)
    found = sorted(_entries(root))
    total = sum(entry.size for entry in found)
    for entry in found:
        if total <= kept_bytes:
            break
        with suppress(OSError):
            Path(entry.path).unlink()
        total -= entry.size
    added_meanwhile = max(0, _tallied(root) - before)
    os.truncate(root / _TALLY, (total + added_meanwhile) // _BLOCK_BYTES)


def _tallied(root: Path) -> int:
    try:
        return (root / _TALLY).stat().st_size * _BLOCK_BYTES
    except FileNotFoundError:
        return 0


def _entries(root: Path) -> Iterator[CacheEntry]:
    for kind in _listing(root):
        for shard in _listing(kind.path):
            for file in _listing(shard.path):
                if _ENTRY.fullmatch(file.name) and file.name[:2] == shard.name:
                    with suppress(OSError):
                        status = file.stat()
                        size = _on_disk(status.st_size)
                        yield CacheEntry(status.st_mtime_ns, file.path, kind.name, size)


def _listing(folder: str | Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as found:
            return [each for each in found if not each.is_symlink()]
    except OSError:
        return []


def _on_disk(size: int) -> int:
    return max(1, math.ceil(size / _BLOCK_BYTES)) * _BLOCK_BYTES
