import multiprocessing
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from anchor_av.core.errors import MediaError, SetupError
from anchor_av.media.workers import decoder_count, guarded
from support import decoders

CLIP = Path("clip.mp4")
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
# No `__main__` guard, and the support package is found only through a change to `sys.path`.
SCRIPT = f"""
import signal, sys
from pathlib import Path
sys.path.append({str(Path(__file__).parents[1])!r})
from anchor_av.media.workers import guarded
from support.decoders import wait_until_deleted
signal.signal(signal.SIGINT, lambda *_: print("interrupted"))
print("started")
print(guarded(wait_until_deleted, Path("gate")))
"""


@pytest.fixture
def script(tmp_path):
    """A running script, and its worker, which is busy until `gate` is deleted."""
    Path("gate").touch()
    Path("script.py").write_text(SCRIPT)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen([sys.executable, "script.py"], start_new_session=True, **pipes) as parent:
        try:
            yield parent, *decoders.busy_pids(tmp_path)
        finally:
            Path("gate").unlink(missing_ok=True)


def has_ended(pid):
    with suppress(psutil.NoSuchProcess):
        for _ in range(1000):
            if psutil.Process(pid).status() == psutil.STATUS_ZOMBIE:
                break
            time.sleep(0.01)
        else:
            return False
    return True


def test_a_worker_is_kept_for_the_next_job_even_after_an_error():
    first = guarded(decoders.own_pid, CLIP)
    with pytest.raises(FileNotFoundError, match=r"clip\.mp4"):
        guarded(Path.read_bytes, CLIP)
    assert guarded(decoders.own_pid, CLIP) == first != os.getpid()


def test_a_decoder_that_never_returns_is_killed_and_later_jobs_go_on():
    stuck = guarded(decoders.own_pid, CLIP)
    with pytest.raises(MediaError, match=r"clip\.mp4: its decoder made no progress for 0\.2 s"):
        guarded(decoders.spin, CLIP, seconds=0.2)
    assert has_ended(stuck)
    assert guarded(decoders.own_pid, CLIP) != stuck


@posix
def test_a_crash_names_the_file_and_a_worker_that_died_idle_harms_no_job():
    with pytest.raises(MediaError, match=r"clip\.mp4: its decoder crashed \(Killed"):
        guarded(decoders.crash, CLIP)
    idle = guarded(decoders.own_pid, CLIP)
    os.kill(idle, signal.SIGKILL)
    os.waitid(os.P_PID, idle, os.WEXITED | os.WNOWAIT)
    assert guarded(decoders.own_pid, CLIP) != idle


def test_slow_work_that_moves_outlasts_the_deadline():
    guarded(decoders.own_pid, CLIP)
    assert guarded(decoders.plod, CLIP, 2.5, seconds=1.5) == "done"


def test_relative_paths_follow_the_working_folder(tmp_path, monkeypatch):
    for name in ("one", "two"):
        (tmp_path / name).mkdir()
        monkeypatch.chdir(tmp_path / name)
        CLIP.write_text(name)
        assert guarded(Path.read_text, CLIP) == name


def test_threads_each_get_their_own_result():
    paths = [Path(f"{number}.bin") for number in range(40)]
    for number, path in enumerate(paths):
        path.write_bytes(bytes([number]) * 200_000)
    with ThreadPoolExecutor(16) as pool:
        results = list(pool.map(lambda path: guarded(Path.read_bytes, path), paths))
    assert results == [path.read_bytes() for path in paths]


@posix
def test_ctrl_c_does_not_reach_the_worker_of_an_unguarded_script(script):
    parent, worker = script
    os.killpg(parent.pid, signal.SIGINT)
    Path("gate").unlink()
    assert parent.communicate(timeout=60)[0].split() == ["started", "interrupted", str(worker)]
    assert has_ended(worker)


def test_a_busy_worker_dies_with_its_parent(script):
    parent, worker = script
    parent.kill()
    assert has_ended(worker)


@posix
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_gets_workers_of_its_own():
    ours = guarded(decoders.own_pid, CLIP)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(guarded, (decoders.own_pid, CLIP)).get(60) != ours
    assert guarded(decoders.own_pid, CLIP) == ours


@pytest.mark.parametrize("text", ["0", "many", "1.5"])
def test_a_bad_number_of_decoders_is_refused(monkeypatch, text):
    monkeypatch.setenv("ANCHOR_DECODERS", text)
    with pytest.raises(SetupError, match="ANCHOR_DECODERS"):
        decoder_count()
