"""Decode in worker processes, which can be killed if a file makes them hang.

They are plain child interpreters. `multiprocessing` would either fork a process that has threads,
or import the user's script a second time.
"""

import atexit
import faulthandler
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import IO, Any, NamedTuple, NoReturn, TypeVar, cast

from anchor_av.core.errors import AnchorError, MediaError, SetupError

# The message that says only that the job is moving.
PROGRESS = bytearray()
_LENGTH_BYTES = 8
_REPORTS_PER_DEADLINE = 10
_GRACE_SECONDS = 10


class WorkerJob(NamedTuple):
    """`call` is a pickled function and its arguments, which need `import_path` to be read."""

    call: bytes
    import_path: list[str]
    folder: str | None
    seconds: float


def send(pipe: IO[bytes], message: bytes | bytearray) -> None:
    for part in (len(message).to_bytes(_LENGTH_BYTES), message):
        rest = memoryview(part)
        while rest:
            rest = rest[pipe.write(rest) :]


def receive(pipe: IO[bytes]) -> bytearray:
    """Return the next message. Raises `EOFError` if the other end has gone."""
    return _read(pipe, int.from_bytes(_read(pipe, _LENGTH_BYTES)))


def _read(pipe: IO[bytes], count: int) -> bytearray:
    data = bytearray()
    while len(data) < count:
        if not (piece := pipe.read(min(count - len(data), 1 << 16))):
            raise EOFError
        data += piece
    return data


class _Reporter:
    def __init__(self, pipe: IO[bytes]) -> None:
        self._pipe = pipe
        self._lock = threading.Lock()
        self._seconds = self._due = 0.0

    def begin(self, seconds: float) -> None:
        self._seconds, self._due = seconds, 0.0
        self.report()

    def report(self) -> None:
        if (now := time.monotonic()) < self._due:
            return
        with self._lock:
            self._due = now + self._seconds / _REPORTS_PER_DEADLINE
            send(self._pipe, PROGRESS)
            # Ends a worker that spins with the interpreter locked after its parent has died.
            faulthandler.dump_traceback_later(2 * self._seconds + _GRACE_SECONDS, exit=True)

    def finish(self, outcome: bytes) -> None:
        faulthandler.cancel_dump_traceback_later()
        send(self._pipe, outcome)


_reporter: _Reporter | None = None


def in_worker() -> bool:
    return _reporter is not None


def report_progress() -> None:
    """Start the running job's deadline afresh. Cheap, and does nothing outside a worker."""
    if _reporter is not None:
        _reporter.report()


def serve() -> NoReturn:
    global _reporter
    # Libraries print and read as they please, so the pipes are moved out of their reach.
    requests, replies = os.fdopen(os.dup(0), "rb", 0), os.fdopen(os.dup(1), "wb", 0)
    nowhere = os.open(os.devnull, os.O_RDWR)
    os.dup2(nowhere, 0)
    os.dup2(nowhere, 1)
    _reporter = _Reporter(replies)
    jobs: SimpleQueue[WorkerJob] = SimpleQueue()
    threading.Thread(target=_listen, args=(requests, jobs), daemon=True).start()
    with suppress(BrokenPipeError):
        while True:
            job = jobs.get()
            _reporter.begin(job.seconds)
            _reporter.finish(_outcome(job))
    os._exit(0)


def _listen(requests: IO[bytes], jobs: SimpleQueue[WorkerJob]) -> NoReturn:
    # The pipe closes however the parent ends, and then so does this process, busy or not.
    try:
        while True:
            jobs.put(pickle.loads(receive(requests)))
    finally:
        os._exit(0)


def _outcome(job: WorkerJob) -> bytes:
    """Return the pickled result and error, one of which is None."""
    try:
        sys.path[:] = job.import_path
        if job.folder is not None:
            os.chdir(job.folder)
        function, arguments = pickle.loads(job.call)
        return pickle.dumps((function(*arguments), None), pickle.HIGHEST_PROTOCOL)
    except Exception as error:
        trace = traceback.format_exc()
        if not isinstance(error, AnchorError):
            error.add_note(f"In the worker:\n{trace}")
        try:
            pickle.loads(outcome := pickle.dumps((None, error)))
        except Exception:
            return pickle.dumps((None, RuntimeError(trace)))
        return outcome


Value = TypeVar("Value")

DEADLINE_SECONDS = 120.0
_START_SECONDS = 120.0
_TICK_SECONDS = 0.1
# A worker holds up to 130 MB, so more than this are used only on request.
_MOST_DECODERS = 4
_SHORT_JOBS_AT_ONCE = 2
_SETTINGS = {
    "OPENBLAS_NUM_THREADS": "1",
    # Left to choose these, glibc keeps the tables of a long file after the file is closed.
    "MALLOC_MMAP_THRESHOLD_": str(2**20),
    "MALLOC_TRIM_THRESHOLD_": str(8 * 2**20),
}
_BOOT = (
    "import sys; sys.path[:] = sys.argv[1:]; "
    "import anchor_av.media.reader, anchor_av.media.workers as w; w.serve()"
)


class WorkerLostError(MediaError):
    """The decoder hung or crashed, so nothing says which part of its job was to blame."""


def guarded(
    function: Callable[..., Value],
    path: Path,
    *arguments: object,
    seconds: float = DEADLINE_SECONDS,
) -> Value:
    """Call `function(path, *arguments)` in a worker. A hang or a crash is a `MediaError`.

    A hang is `seconds` without progress: a packet read from a `Source`, or a call of
    `report_progress`. Waiting for a free worker does not count. The function has to be importable,
    and its arguments and result have to survive pickling. What it raises is raised here.
    """
    with _pool.turns:
        return guarded_at_once(function, path, *arguments, seconds=seconds)


def guarded_at_once(
    function: Callable[..., Value],
    path: Path,
    *arguments: object,
    seconds: float = DEADLINE_SECONDS,
) -> Value:
    """Run `guarded` without waiting for a turn, for callers that limit their own number."""
    if in_worker():
        return function(path, *arguments)
    job = WorkerJob(
        pickle.dumps((function, (path, *arguments))), _import_path(), _folder(), seconds
    )
    worker = _pool.take()
    try:
        result, error = worker.run(job, path)
    except BaseException:
        _pool.discard(worker)
        raise
    _pool.give_back(worker)
    if error is not None:
        raise error
    return cast(Value, result)


def start_workers() -> None:
    """Start the first workers ahead of their jobs, so that they load while the caller does."""
    for worker in [_pool.take() for _ in range(_SHORT_JOBS_AT_ONCE)]:
        _pool.give_back(worker)


def decoder_count() -> int:
    """Return how many groups of pictures to decode side by side."""
    if text := os.environ.get("ANCHOR_DECODERS", "").strip():
        if not text.isdecimal() or int(text) < 1:
            raise SetupError(f"ANCHOR_DECODERS is {text!r}. Set it to a whole number from 1 up.")
        return int(text)
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
    return min(cores or 1, _MOST_DECODERS)


class _Worker:
    def __init__(self) -> None:
        try:
            self.process = subprocess.Popen(
                [sys.executable, "-c", _BOOT, *_import_path()],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=os.environ | _SETTINGS,
                # Out of reach of Ctrl-C, which is for the parent to act on.
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
            )
        except OSError as error:
            raise SetupError(
                f"A decoding process cannot be started ({error.strerror}). "
                "Free some memory, or raise the limits on processes and open files."
            ) from error
        assert self.process.stdin is not None
        assert self.process.stdout is not None
        self._requests, self._replies = self.process.stdin, self.process.stdout

    def run(self, job: WorkerJob, path: Path) -> tuple[Any, Exception | None]:
        messages: SimpleQueue[bytearray | None] = SimpleQueue()
        threading.Thread(target=self._exchange, args=(job, messages), daemon=True).start()
        try:
            message = _next(messages, max(job.seconds, _START_SECONDS))
            while message == PROGRESS:
                message = _next(messages, job.seconds)
        except Empty:
            raise _lost(path, f"made no progress for {job.seconds:g} s and was stopped") from None
        if message is None:
            raise _lost(path, f"crashed ({_ending(self.process.wait())})")
        return cast(tuple[Any, Exception | None], pickle.loads(message))

    def _exchange(self, job: WorkerJob, messages: SimpleQueue[bytearray | None]) -> None:
        # In a thread, because a pipe to a stuck process blocks both reading and writing.
        try:
            send(self._requests, pickle.dumps(job))
            while (message := receive(self._replies)) == PROGRESS:
                messages.put(message)
            messages.put(message)
        except (EOFError, OSError, ValueError):
            messages.put(None)

    def stop(self) -> None:
        self.process.kill()
        # A process that waits on a dead disk cannot even be killed.
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(5)
        self.hang_up()

    def hang_up(self) -> None:
        self._requests.close()
        self._replies.close()


class _Pool:
    def __init__(self) -> None:
        self.turns = threading.Semaphore(_SHORT_JOBS_AT_ONCE)
        self.workers: set[_Worker] = set()
        self._idle: list[_Worker] = []

    def take(self) -> _Worker:
        with suppress(IndexError):
            while (worker := self._idle.pop()).process.poll() is not None:
                self.discard(worker)
            return worker
        worker = _Worker()
        self.workers.add(worker)
        return worker

    def give_back(self, worker: _Worker) -> None:
        self._idle.append(worker)

    def discard(self, worker: _Worker) -> None:
        self.workers.discard(worker)
        worker.stop()


_pool = _Pool()


@atexit.register
def _stop_workers() -> None:
    for worker in list(_pool.workers):
        _pool.discard(worker)


def _disown_workers() -> None:
    # A forked child must neither talk to its parent's workers nor keep them alive.
    global _pool
    for worker in _pool.workers:
        worker.hang_up()
    _pool = _Pool()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_disown_workers)


def _next(messages: SimpleQueue[bytearray | None], seconds: float) -> bytearray | None:
    """Count ticks rather than reading a clock, so that time spent suspended is not a hang."""
    for _ in range(int(seconds / _TICK_SECONDS)):
        with suppress(Empty):
            return messages.get(timeout=_TICK_SECONDS)
    return messages.get(timeout=_TICK_SECONDS)


def _import_path() -> list[str]:
    return [entry for entry in sys.path if isinstance(entry, str)]


def _folder() -> str | None:
    """Return where relative paths start, unless that folder has been deleted."""
    try:
        return str(Path.cwd())
    except OSError:
        return None


def _ending(status: int) -> str:
    return (signal.strsignal(-status) if status < 0 else None) or f"exit status {status}"


def _lost(path: Path, what: str) -> WorkerLostError:
    return WorkerLostError(
        f"{path}: its decoder {what}. Download the file again, or convert it to H.264 and AAC."
    )
