"""The inside of a worker process: take a job, show that it is moving, send back what came of it."""

import faulthandler
import os
import pickle
import sys
import threading
import time
import traceback
from contextlib import suppress
from queue import SimpleQueue
from typing import IO, NamedTuple, NoReturn

from anchor_av.core.errors import AnchorError

# The message that says only that the job is moving.
PROGRESS = bytearray()
_LENGTH_BYTES = 8
_REPORTS_PER_DEADLINE = 10
_GRACE_SECONDS = 10


class Job(NamedTuple):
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
    """The next message. Raises `EOFError` if the other end has gone."""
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
    jobs: SimpleQueue[Job] = SimpleQueue()
    threading.Thread(target=_listen, args=(requests, jobs), daemon=True).start()
    with suppress(BrokenPipeError):
        while True:
            job = jobs.get()
            _reporter.begin(job.seconds)
            _reporter.finish(_outcome(job))
    os._exit(0)


def _listen(requests: IO[bytes], jobs: SimpleQueue[Job]) -> NoReturn:
    """The pipe closes however the parent ends, and then so does this process, busy or not."""
    try:
        while True:
            jobs.put(pickle.loads(receive(requests)))
    finally:
        os._exit(0)


def _outcome(job: Job) -> bytes:
    """The pickled result and error, one of which is None."""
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
