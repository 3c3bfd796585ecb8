"""Media in the Files API, found again by its content.

An upload's display name holds the key of its content, so a later command finds it by listing the
project's files. The service chooses the file's own name: a renewed upload then never collides with
the old one, which another command may still be using.
"""

import io
import math
import re
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from weakref import WeakValueDictionary

from google.genai import types

from anchor_av.core.digests import digest
from anchor_av.models.base import CallError
from anchor_av.models.gemini.endpoint import Endpoint
from anchor_av.models.gemini.refusals import FileGoneError, StorageFullError

_OURS = re.compile(r"anchor-av upload [0-9a-f]{32}")
_LISTING_LASTS_SECONDS = 60
_LIST_TIMEOUT_SECONDS = 30
# An upload must outlive the call that uses it, by this much more in case a clock is wrong.
_SPARE_SECONDS = 3600
_CLEARINGS = 3
_FIRST_POLL_SECONDS, _LONGEST_POLL_SECONDS = 0.25, 5.0


@dataclass(frozen=True)
class Media:
    mime_type: str
    content: bytes | Path = field(repr=False)
    # The key of a file's content. Bytes are their own key.
    key: str = ""

    @property
    def size_bytes(self) -> int:
        return self.content.stat().st_size if isinstance(self.content, Path) else len(self.content)

    def read(self) -> bytes:
        return self.content.read_bytes() if isinstance(self.content, Path) else self.content


@dataclass(frozen=True)
class Upload:
    """One of our files, as the service last described it. Times are seconds since 1970."""

    name: str
    uri: str
    label: str
    state: types.FileState | None
    problem: str
    size_bytes: int
    created: float
    expires: float


class _Ledger:
    """What all models with one key know of their uploads, by label."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.names: dict[str, str] = {}
        self.users: Counter[str] = Counter()
        self.turns: dict[str, threading.Lock] = defaultdict(threading.Lock)
        # Names that a listing may still show, but that are not to be used.
        self.dropped: set[str] = set()
        # Held while the project's files are listed, or deleted to make room.
        self.listing = threading.Lock()
        self.listed_at = -float("inf")


_LEDGERS: WeakValueDictionary[str, _Ledger] = WeakValueDictionary()


class Uploads:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._ledger = _LEDGERS.setdefault(endpoint.account, _Ledger())

    @contextmanager
    def hold(self, media: Media) -> Iterator[Upload]:
        """An upload of `media` that is ready for use, and is not deleted to make room meanwhile."""
        label = f"anchor-av upload {digest(media.key or media.content)}"
        with self._ledger.lock:
            self._ledger.users[label] += 1
            turn = self._ledger.turns[label]
        try:
            with self._turn(turn):
                upload = self._reuse(label) or self._upload(label, media)
            yield upload
        finally:
            with self._ledger.lock:
                self._ledger.users[label] -= 1

    def drop(self, upload: Upload) -> None:
        """Never use this upload again."""
        with self._ledger.lock:
            self._ledger.dropped.add(upload.name)

    @contextmanager
    def _turn(self, lock: threading.Lock) -> Iterator[None]:
        """Without a limit, requests would wait out each other's timeouts, one after another."""
        if not lock.acquire(timeout=self._endpoint.timeout_seconds):
            raise CallError("Another request's upload is taking long.", "retry")
        try:
            yield
        finally:
            lock.release()

    def _reuse(self, label: str) -> Upload | None:
        name = self._find(label)
        if name is None:
            return None
        try:
            upload = self._processed(self._get(name))
        except FileGoneError:
            return None
        if upload.state == types.FileState.FAILED:
            self._delete(upload)
            return None
        needed_until = time.time() + self._endpoint.timeout_seconds + _SPARE_SECONDS
        return upload if upload.expires > needed_until else None

    def _find(self, label: str) -> str | None:
        ledger = self._ledger
        if label not in ledger.names:
            with self._turn(ledger.listing):
                if time.monotonic() - ledger.listed_at > _LISTING_LASTS_SECONDS:
                    # The list only saves uploading again, so we can do without it.
                    with suppress(CallError):
                        # The newest upload of the same content wins, and what is known stays.
                        listed = {upload.label: upload.name for upload in self._list()}
                        with ledger.lock:
                            ledger.names = listed | ledger.names
                    ledger.listed_at = time.monotonic()
        name = ledger.names.get(label)
        return None if name in ledger.dropped else name

    def _upload(self, label: str, media: Media) -> Upload:
        upload = self._store(label, media)
        with self._ledger.lock:
            self._ledger.names[label] = upload.name
        upload = self._processed(upload)
        if upload.state == types.FileState.FAILED:
            self._delete(upload)
            problem = self._endpoint.secrets.excerpt(upload.problem or "no reason given")
            raise CallError(
                f"{self._endpoint.address} could not process an upload: {problem}", "retry"
            )
        return upload

    def _store(self, label: str, media: Media) -> Upload:
        # Other requests may take the room that was made for this one, or make some meanwhile.
        any_ours = False
        for _ in range(_CLEARINGS):
            with suppress(StorageFullError):
                return self._send(label, media)
            with self._turn(self._ledger.listing):
                ours = self._list()
                self._make_room(ours, label, media.size_bytes)
            any_ours |= bool(ours)
        if not any_ours:
            raise CallError(
                "The Gemini project's file storage is full of files that anchor did not upload. "
                "Delete some, or wait: they expire after 48 hours.",
                "fatal",
            )
        return self._send(label, media)

    def _processed(self, upload: Upload) -> Upload:
        """Wait until it is active or has failed. After the deadline, a retry waits some more."""
        deadline = time.monotonic() + self._endpoint.timeout_seconds
        pause = _FIRST_POLL_SECONDS
        while upload.state not in (types.FileState.ACTIVE, types.FileState.FAILED):
            if (left := deadline - time.monotonic()) <= 0:
                raise CallError(
                    f"{self._endpoint.address} was still processing an upload after "
                    f"{self._endpoint.timeout_seconds:g} s. Raise `timeout_seconds`.",
                    "retry",
                )
            time.sleep(min(pause, left))
            pause = min(2 * pause, _LONGEST_POLL_SECONDS)
            upload = self._get(upload.name)
        return upload

    def _make_room(self, ours: list[Upload], label: str, size_bytes: int) -> None:
        """Delete the oldest idle uploads. A command that needed one of them uploads it again."""
        for upload in ours:
            with self._ledger.lock:
                # An older upload of the media that needs the room is about to be replaced.
                if self._ledger.users[upload.label] and upload.label != label:
                    continue
                self._ledger.dropped.add(upload.name)
            self._delete(upload)
            size_bytes -= upload.size_bytes
            if size_bytes <= 0:
                return

    def _send(self, label: str, media: Media) -> Upload:
        file = media.content if isinstance(media.content, Path) else io.BytesIO(media.content)
        config = types.UploadFileConfig(mime_type=media.mime_type, display_name=label)
        return self._endpoint.send(lambda sdk: _read(sdk.files.upload(file=file, config=config)))

    def _get(self, name: str) -> Upload:
        return self._endpoint.send(lambda sdk: _read(sdk.files.get(name=name)))

    def _list(self) -> list[Upload]:
        """Our own uploads, and nobody else's, the oldest first."""
        seconds = min(self._endpoint.timeout_seconds, _LIST_TIMEOUT_SECONDS)
        options = types.HttpOptions(timeout=math.ceil(seconds * 1000))
        config = types.ListFilesConfig(page_size=100, http_options=options)
        ours = self._endpoint.send(
            lambda sdk: [
                _read(file)
                for file in sdk.files.list(config=config)
                if _OURS.fullmatch(file.display_name or "")
            ]
        )
        return sorted(ours, key=lambda upload: upload.created)

    def _delete(self, upload: Upload) -> None:
        self.drop(upload)
        with suppress(FileGoneError):
            self._endpoint.send(lambda sdk: sdk.files.delete(name=upload.name))


def _read(file: types.File) -> Upload:
    if not file.name or not file.uri:
        raise ValueError("a file without a name")
    return Upload(
        name=file.name,
        uri=file.uri,
        label=file.display_name or "",
        state=file.state,
        problem=(file.error and file.error.message) or "",
        size_bytes=file.size_bytes or 0,
        created=_seconds(file.create_time, 0),
        expires=_seconds(file.expiration_time, float("inf")),
    )


def _seconds(moment: datetime | None, default: float) -> float:
    return moment.timestamp() if moment else default
