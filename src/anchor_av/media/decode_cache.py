"""Where decoded things wait to be used: the disk cache, and a little memory in case it is full."""

import threading
from collections import OrderedDict
from collections.abc import Callable
from weakref import WeakValueDictionary

import av
import PIL

from anchor_av.core.errors import MediaError
from anchor_av.media.cache import Cache

# What is kept must equal what would be decoded now, so each version of a library has its own.
# Raise the first number when our own code would give other bytes.
_MAKER = f"2 av {av.__version__} {av.ffmpeg_version_info} pillow {PIL.__version__}"


class DecodeCache:
    """One kind of entry, for any number of threads. Failures are held in memory only."""

    def __init__(self, kind: str, memory_bytes: int) -> None:
        self._cache = Cache(kind)
        self._room = memory_bytes
        self._recent: OrderedDict[str, bytes] = OrderedDict()
        self._failures: dict[str, str] = {}
        self._turns: WeakValueDictionary[str, threading.Lock] = WeakValueDictionary()
        self._lock = threading.Lock()

    def has(self, key: str) -> bool:
        return key in self._recent or key in self._failures or self._cache.has(f"{_MAKER} {key}")

    def get(self, key: str) -> bytes | None:
        """Raise `MediaError` again if that is what making the entry came to."""
        value = self.get_recent(key)
        return self._cache.get(f"{_MAKER} {key}") if value is None else value

    def get_recent(self, key: str) -> bytes | None:
        # As `get`, without going to the disk.
        with self._lock:
            if key in self._failures:
                raise MediaError(self._failures[key])
            if key in self._recent:
                self._recent.move_to_end(key)
            return self._recent.get(key)

    def put(self, key: str, value: bytes | MediaError) -> None:
        if isinstance(value, MediaError):
            self._failures[key] = str(value)
            return
        self._cache.put(f"{_MAKER} {key}", value)
        with self._lock:
            self._room += len(self._recent.pop(key, b"")) - len(value)
            self._recent[key] = value
            while self._room < 0:
                self._room += len(self._recent.popitem(last=False)[1])

    def fetch(self, key: str, make: Callable[[], bytes]) -> bytes:
        """Return the entry, made by one thread while any others that want it wait."""
        with self._lock:
            turn = self._turns.setdefault(key, threading.Lock())
        with turn:
            if (value := self.get(key)) is None:
                try:
                    value = make()
                except MediaError as error:
                    self.put(key, error)
                    raise
                self.put(key, value)
            return value
