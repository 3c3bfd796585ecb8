import errno
import random
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from anchor_av import cache_usage, clear_cache
from anchor_av.media.cache import Cache, cache_folder, entries

# With its checksum, this fills 10 blocks of 4,096 bytes.
VALUE = b"x" * 40_000
WRITER = """
import itertools, random
from anchor_av.media.cache import Cache
cache = Cache("frames")
for count in itertools.count():
    number = random.randrange(200)
    cache.put(str(number), bytes([number]) * 40_000)
    if count == 100:
        print(flush=True)
"""


def files():
    return [path for path in cache_folder().rglob("*") if path.is_file() and path.name != "tally"]


@pytest.mark.parametrize("key", ["", "plain", "../../elsewhere", "é\udc80" * 500], ids=range(4))
@pytest.mark.parametrize("value", [b"", VALUE], ids=["empty", "large"])
def test_any_key_gives_back_its_value_within_its_kind(key, value):
    Cache("frames").put(key, value)
    assert Cache("frames").get(key) == value
    assert Cache("sound").get(key) is None
    assert len(files()) == 1


def test_the_least_recently_used_go_first_whatever_their_kind(monkeypatch):
    monkeypatch.setenv("ANCHOR_CACHE_GB", "0.001")
    frames, sound = Cache("frames"), Cache("sound")
    sound.put("used", VALUE)
    sound.put("forgotten", VALUE)
    for number in range(60):
        frames.put(str(number), VALUE)
        assert sound.get("used") == VALUE
        assert sum(path.stat().st_size for path in files()) <= 1_000_000
    kept = [number for number in range(60) if frames.get(str(number))]
    assert kept == list(range(60 - len(kept), 60))
    assert len(kept) >= 18
    assert sound.get("forgotten") is None


def test_a_value_that_is_too_large_pushes_nothing_out(monkeypatch):
    monkeypatch.setenv("ANCHOR_CACHE_GB", "0.001")
    cache = Cache("sound")
    cache.put("small", VALUE)
    cache.put("huge", VALUE * 30)
    assert (cache.get("small"), cache.get("huge")) == (VALUE, None)


@pytest.mark.parametrize(
    "spoil",
    [lambda d: b"", lambda d: d[:-1], lambda d: bytes(len(d)), lambda d: d[:99] + b"y" + d[100:]],
)
def test_a_corrupt_entry_is_a_miss_and_can_be_replaced(spoil):
    cache = Cache("frames")
    cache.put("key", VALUE)
    (path,) = files()
    path.write_bytes(spoil(path.read_bytes()))
    assert cache.get("key") is None
    cache.put("key", VALUE)
    assert cache.get("key") == VALUE


def test_a_folder_that_cannot_be_made_is_an_empty_cache(monkeypatch):
    Path("file").touch()
    monkeypatch.setenv("ANCHOR_CACHE", "file/cache")
    Cache("frames").put("key", VALUE)
    assert Cache("frames").get("key") is None
    assert clear_cache().total_bytes == 0


def test_a_disk_that_fills_during_a_write_keeps_the_old_value_and_no_draft(monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    Cache("frames").put("key", b"old")
    monkeypatch.setattr(Path, "replace", refuse)
    Cache("frames").put("key", VALUE)
    assert (Cache("frames").get("key"), len(files())) == (b"old", 1)


def test_the_last_of_a_disk_is_left_alone(monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=10**8))
    Cache("frames").put("key", VALUE)
    assert files() == []


def test_writers_killed_at_any_moment_leave_a_sound_and_bounded_cache(monkeypatch):
    monkeypatch.setenv("ANCHOR_CACHE_GB", "0.002")
    chance, cache = random.Random(0), Cache("frames")
    command = [sys.executable, "-c", WRITER]
    for writer in [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(4)]:
        with writer:
            writer.stdout.readline()
            time.sleep(chance.uniform(0, 0.02))
            was_running = writer.poll() is None
            writer.kill()
        assert was_running
    found = {number: value for number in range(200) if (value := cache.get(str(number)))}
    assert found == {number: bytes([number]) * 40_000 for number in found}
    assert len(found) == sum(not path.suffix for path in files()) > 10
    for number in range(50):
        cache.put(f"later {number}", VALUE)
    assert sum(path.stat().st_size for path in files()) <= 2_000_000


def test_clearing_deletes_nothing_of_the_user(anchor, monkeypatch, tmp_path):
    monkeypatch.setenv("ANCHOR_CACHE", str(tmp_path))
    Cache("frames").put("key", VALUE)
    (ours,) = (Path(entry.path) for entry in entries())
    lookalike = tmp_path / "frames" / ours.parent.name / ours.name
    lookalike.parent.mkdir(parents=True)
    (ours.parents[2] / "linked").symlink_to(tmp_path / "frames")
    theirs = [tmp_path / "thesis.tex", lookalike, ours.with_name("notes.txt")]
    for path in theirs:
        path.write_text("mine")
    assert anchor("cache", "--clear").status == 0
    assert not ours.exists()
    assert [path.read_text() for path in theirs] == ["mine"] * 3


def test_the_command_shows_the_folder_the_kinds_and_the_limit(anchor):
    for kind, key in (("frames", "a"), ("frames", "b"), ("transcripts", "a")):
        Cache(kind).put(key, VALUE)
    assert cache_usage().bytes_by_kind == {"frames": 81_920, "transcripts": 40_960}
    assert [" ".join(line.split()) for line in anchor("cache").out.splitlines()] == [
        f"Folder: {cache_folder()}",
        "frames 81.9 kB 2 entries",
        "transcripts 41.0 kB 1 entry",
        "Used: 122.9 kB of 20.0 GB",
    ]


@pytest.mark.parametrize("text", ["lots", "-1", "nan", "inf"])
def test_a_limit_that_is_no_size_is_refused(anchor, monkeypatch, text):
    monkeypatch.setenv("ANCHOR_CACHE_GB", text)
    result = anchor("cache")
    assert (result.status, f"ANCHOR_CACHE_GB is '{text}'" in result.err) == (2, True)
