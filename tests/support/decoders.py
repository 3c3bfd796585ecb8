"""Jobs that behave as bad decoders do. They live here so that a worker can import them."""

import os
import re
import signal
import time

from anchor_av.media.decoding import still_bytes
from anchor_av.media.workers import report_progress


def own_pid(path):
    print("Chatter on standard output must not reach the pipe.", flush=True)
    return os.getpid()


def spin(path):
    """Never returns, and never lets another thread run."""
    re.fullmatch("(a+)+b", "a" * 100)


def crash(path):
    os.kill(os.getpid(), signal.SIGKILL)


def plod(path, seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        report_progress()
        time.sleep(0.01)
    return "done"


def wait_until_deleted(path):
    path.with_name(f"{os.getpid()}.pid").touch()
    while path.exists():
        time.sleep(0.01)
    return os.getpid()


def stills_once_deleted(path, index, wanted):
    """Holds frames back for as long as there is a file called `gate` beside the video."""
    wait_until_deleted(path.with_name("gate"))
    return still_bytes(path, index, wanted)


def stills_but_for_packet_50(path, index, wanted):
    return crash(path) if 50 in wanted else still_bytes(path, index, wanted)


def no_stills(path, index, wanted):
    crash(path)


def busy_pids(folder, count=1):
    """The workers in `wait_until_deleted`, once there are this many."""
    for _ in range(6000):
        if len(found := list(folder.glob("*.pid"))) >= count:
            return [int(path.stem) for path in found]
        time.sleep(0.01)
    raise TimeoutError
