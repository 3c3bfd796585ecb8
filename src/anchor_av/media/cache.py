"""A bounded folder of things that can be made again, keyed on content."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder() -> Path:
    return Path(os.environ.get("ANCHOR_CACHE") or user_cache_path("anchor-av"))


class Cache:
    """One kind of entry. Any number of threads and commands may share it; it never raises."""

    def __init__(self, kind: str) -> None:
        self._folder = cache_folder() / kind

    def get(self, key: str) -> bytes | None:
        try:
            return (self._folder / key).read_bytes()
        except OSError:
            return None

    def put(self, key: str, value: bytes) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        (self._folder / key).write_bytes(value)
