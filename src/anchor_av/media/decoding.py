"""Queue frames for decoding, awaited ones first, and keep them as JPEG files."""

import struct
import threading
from collections import Counter, deque
from collections.abc import Callable, Collection, Iterable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Self

from anchor_av.core.errors import MediaError
from anchor_av.media.decode_cache import DecodeCache
from anchor_av.media.frames import Frame, decode_frames
from anchor_av.media.index import Index, load_index
from anchor_av.media.pictures import encode_jpeg, read_still
from anchor_av.media.source import require_file
from anchor_av.media.workers import WorkerLostError, decoder_count, guarded_at_once

if TYPE_CHECKING:
    from anchor_av.core.geometry import Size

# Seconds, width and height.
_HEADER = struct.Struct("<dII")


@dataclass(frozen=True)
class Still:
    """A frame, and when it really appears."""

    seconds: float
    size: "Size"
    jpeg: bytes = field(repr=False)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        seconds, width, height = _HEADER.unpack_from(data)
        return cls(seconds, (width, height), data[_HEADER.size :])


def index_bytes(path: Path) -> bytes:
    """Return empty for an image, whose one frame is number 0."""
    require_file(path)
    return b"" if read_still(path) is not None else load_index(path).to_bytes()


def still_bytes(
    path: Path, index: Index | None, wanted: Mapping[int, Collection[int]]
) -> dict[tuple[int, int], bytes | MediaError]:
    # As `decode_frames`, in the form that `Still.from_bytes` reads.
    if index is not None:
        return decode_frames(path, index, wanted, _packed)
    pictures = {side: read_still(path, side) for side in wanted[0]}
    gone = MediaError(f"{path} is no longer an image. Run the command again.")
    return {
        (0, side): gone if pixels is None else _packed(Frame(0.0, pixels))
        for side, pixels in pictures.items()
    }


def _packed(frame: Frame) -> bytes:
    height, width = frame.pixels.shape[:2]
    return _HEADER.pack(frame.seconds, width, height) + encode_jpeg(frame.pixels)


_MEMORY_BYTES = 24 * 2**20
# Work is counted in packets. Shrinking and compressing a frame costs about as much as this many.
_PACKETS_PER_STILL = 6
# A job has to be worth opening the file for, which takes longer the longer the file is, and yet
# short enough that an awaited frame soon gets its turn.
_SMALLEST_JOB_PACKETS = 150
_JOB_PACKETS = 1000
_JOBS_PER_LONG_FILE = 60
# Every hang costs a whole deadline, so a file that keeps causing them is given up.
_LOSSES_PER_FILE = 3


@dataclass(frozen=True, eq=False)
class VideoFile:
    """A file and its index, which is None for an image. `check` raises if the file has changed."""

    path: Path
    digest: str
    index: Index | None
    check: Callable[[], None]

    def key(self, number: int, side: int) -> str:
        return f"{self.digest} {number} {side}"


@dataclass(eq=False)
class _Group:
    """The frames wanted of one group of pictures, each with its `max_side`s."""

    film: VideoFile
    entry: int
    wanted: dict[int, set[int]] = field(default_factory=dict)
    work: int = 0


class Decoding:
    """Threads that each keep one worker busy for as long as there is something to decode."""

    def __init__(self) -> None:
        self._shelf = DecodeCache("frames", _MEMORY_BYTES)
        self._lock = threading.Lock()
        self._awaited: dict[tuple[str, int], _Group] = {}
        self._expected: dict[tuple[str, int], _Group] = {}
        self._plans: deque[Callable[[], object]] = deque()
        # Frames that are queued or being decoded. One that nobody awaits is let go once shelved.
        self._coming: dict[str, Future[bytes]] = {}
        self._losses: Counter[str] = Counter()
        self._last_loss: dict[str, str] = {}
        self._free_threads = self._threads = decoder_count()

    def plan_later(self, plan: Callable[[], object]) -> None:
        """Call `plan`, which calls `expect`, when the queue has run dry."""
        with self._lock:
            self._plans.append(plan)
            self._start_threads()

    def expect(self, film: VideoFile, frames: Iterable[tuple[int, int]]) -> None:
        """Queue those that are not on the shelf. Each is a packet's number and a `max_side`."""
        new = [frame for frame in dict.fromkeys(frames) if not self._shelf.has(film.key(*frame))]
        with self._lock:
            for number, side in new:
                with suppress(MediaError):
                    self._order(film, number, side, awaited=False)
            self._start_threads()

    def fetch(self, film: VideoFile, numbers: Iterable[int], side: int) -> dict[int, bytes]:
        shelved = {n: self._shelf.get(film.key(n, side)) for n in sorted(set(numbers))}
        with self._lock:
            try:
                coming = {
                    number: self._order(film, number, side, awaited=True)
                    for number, data in shelved.items()
                    if data is None
                }
            finally:
                self._start_threads()
        return {number: data or coming[number].result() for number, data in shelved.items()}

    def drop_expected(self) -> None:
        with self._lock:
            for group in self._expected.values():
                for key in _keys(group).values():
                    del self._coming[key]
            self._expected.clear()
            self._plans.clear()

    def _order(self, film: VideoFile, number: int, side: int, *, awaited: bool) -> Future[bytes]:
        key = film.key(number, side)
        place = film.digest, film.index.entry(number) if film.index else 0
        if key not in self._coming:
            future: Future[bytes] = Future()
            # It may have been finished since the caller looked.
            if (data := self._shelf.get_recent(key)) is not None:
                future.set_result(data)
                return future
            self._coming[key] = future
            queue = self._awaited if place in self._awaited else self._expected
            group = queue.setdefault(place, _Group(film, place[1]))
            group.wanted.setdefault(number, set()).add(side)
            group.work = max(group.work, number - group.entry) + _PACKETS_PER_STILL
        if awaited and place in self._expected:
            self._awaited[place] = self._expected.pop(place)
        return self._coming[key]

    def _start_threads(self) -> None:
        waiting = len(self._awaited) + len(self._expected) + len(self._plans)
        for _ in range(min(self._free_threads, waiting)):
            threading.Thread(target=self._serve, daemon=True).start()
            self._free_threads -= 1

    def _serve(self) -> None:
        while True:
            with self._lock:
                job = self._next_job()
                plan = self._plans.popleft() if self._plans and not job else None
                if not job and plan is None:
                    self._free_threads += 1
                    return
            if plan is None:
                self._run(job)
            else:
                # Whatever goes wrong here goes wrong again for the thread that needs the frames.
                with suppress(Exception):
                    plan()

    def _next_job(self) -> list[_Group]:
        # Groups of one file from the head of the queue, fewer as its end nears.
        if not (queue := self._awaited or self._expected):
            return []
        film = next(iter(queue.values())).film
        groups = list(takewhile(lambda group: group.film.digest == film.digest, queue.values()))
        length = len(film.index.sizes) if film.index else 0
        share = sum(group.work for group in groups) // (2 * self._threads)
        most = max(_JOB_PACKETS, length // _JOBS_PER_LONG_FILE)
        room = min(most, max(share, _SMALLEST_JOB_PACKETS))
        job = []
        for group in groups:
            job.append(queue.pop((film.digest, group.entry)))
            if (room := room - group.work) <= 0:
                break
        return job

    def _run(self, job: list[_Group]) -> None:
        film = job[0].film
        keys = {frame: key for group in job for frame, key in _keys(group).items()}
        results: dict[tuple[int, int], bytes | Exception] = {}
        try:
            results |= self._decode(film, job)
            # Frames of other content must never be kept under this digest.
            film.check()
        except Exception as error:
            if isinstance(error, WorkerLostError) and len(job) > 1:
                for group in job:
                    self._run([group])
                return
            results = dict.fromkeys(keys, error)
        for frame, key in keys.items():
            self._deliver(key, results[frame])

    def _decode(
        self, film: VideoFile, job: list[_Group]
    ) -> dict[tuple[int, int], bytes | MediaError]:
        if self._losses[film.digest] >= _LOSSES_PER_FILE:
            raise MediaError(self._last_loss[film.digest])
        wanted = {number: sides for group in job for number, sides in group.wanted.items()}
        try:
            return guarded_at_once(still_bytes, film.path, film.index, wanted)
        except WorkerLostError as error:
            with self._lock:
                self._last_loss[film.digest] = str(error)
                self._losses[film.digest] += len(job) == 1
            raise

    def _deliver(self, key: str, result: bytes | Exception) -> None:
        if isinstance(result, bytes | MediaError):
            self._shelf.put(key, result)
        with self._lock:
            future = self._coming.pop(key)
        if isinstance(result, bytes):
            future.set_result(result)
        else:
            future.set_exception(result)


def _keys(group: _Group) -> dict[tuple[int, int], str]:
    frames = ((number, side) for number, sides in group.wanted.items() for side in sides)
    return {frame: group.film.key(*frame) for frame in frames}
