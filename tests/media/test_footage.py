import random
import shutil
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import psutil
import pytest
from PIL import Image

from anchor_av import cache_usage
from anchor_av.core.errors import MediaError
from anchor_av.media import decoding, reader, workers
from anchor_av.media.cache import cache_folder, entries
from anchor_av.media.decoding import Still
from anchor_av.media.frames import sample_frames
from anchor_av.media.pictures import decode_picture, encode_jpeg
from anchor_av.media.probe import content_digest, probe
from anchor_av.media.reader import FrameSpec, LocalMediaReader, Stretch
from anchor_av.media.sound import read_sound
from support import decoders
from support.clips import number_in, numbered, tone, write_clip

GROUPS_OF_12 = {"x264-params": "bframes=0:scenecut=0", "preset": "ultrafast"}
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX processes")


@pytest.fixture
def jobs(monkeypatch):
    """The function's name and the arguments of each job that is sent to a worker."""
    sent = []

    def record(function, path, *arguments):
        sent.append((function.__name__, *arguments))
        return workers.guarded_at_once(function, path, *arguments)

    for name in ("decoding.guarded_at_once", "reader.guarded_at_once", "reader.guarded"):
        monkeypatch.setattr(f"anchor_av.media.{name}", record)
    return sent


@pytest.fixture
def reel(make_media):
    return reel_of(make_media("clip.mp4", video={"options": GROUPS_OF_12}))


def reel_of(path, max_side=512):
    return FrameSpec(path, content_digest(path), max_side)


def at(*numbers):
    return Stretch((0, 4), tuple(number / 25 + 0.01 for number in numbers))


def numbers_in(stills):
    return [number_in(decode_picture(still.jpeg)) for still in stills]


def direct(reel, stretch):
    return [
        Still(frame.seconds, frame.pixels.shape[1::-1], encode_jpeg(frame.pixels))
        for frame in sample_frames(reel.path, stretch.moments, reel.max_side)
    ]


def decoded(jobs):
    return [job[2] for job in jobs if "still" in job[0]]


def overlapping(count):
    chance = random.Random(0)
    return [at(*chance.choices(range(100), k=8)) for _ in range(count)]


def test_each_group_of_pictures_is_decoded_once_for_all_stretches_and_sizes(
    reel, jobs, monkeypatch
):
    # Holds the scan back until both sizes are expected.
    both = threading.Event()
    monkeypatch.setattr(reader, "content_digest", lambda _: both.wait() and reel.digest)
    reels, stretches = (reel, replace(reel, max_side=80)), overlapping(12)
    asks = [(each, stretch) for stretch in stretches for each in reels]
    local = LocalMediaReader()
    local.expect(reel, stretches)
    local.expect(reels[1], stretches)
    both.set()
    with ThreadPoolExecutor(16) as pool:
        results = list(pool.map(lambda ask: local.stills(*ask), asks * 3))
    assert results == [direct(*ask) for ask in asks] * 3
    groups = Counter(group for job in decoded(jobs) for group in {number // 12 for number in job})
    assert set(groups.values()) == {1}
    assert [job[0] for job in jobs].count("index_bytes") == 1


def test_expected_frames_are_decoded_unasked_and_then_serve_any_copy_of_the_file(reel, jobs):
    LocalMediaReader().expect(reel, [at(3, 3.2, 50), at(50, 97)])
    for _ in range(6000):
        if cache_usage().entries_by_kind.get("frames") == 3 and not [*cache_folder().rglob("*.*")]:
            break
        time.sleep(0.01)
    jobs.clear()
    copy = replace(reel, path=Path(shutil.copy(reel.path, "copy.mp4")))
    warm = LocalMediaReader()
    warm.expect(copy, [at(97, 3)])
    assert warm.stills(copy, at(97, 3, 50, 3)) == direct(reel, at(97, 3, 50, 3))
    assert jobs == []


@pytest.mark.parametrize(
    ("name", "value"),
    [("ANCHOR_CACHE_GB", "0.00003"), ("ANCHOR_CACHE_GB", "0"), ("ANCHOR_CACHE", "clip.mp4/cache")],
)
def test_stills_are_the_same_with_no_room_on_disk_or_in_memory(reel, monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    monkeypatch.setattr(decoding, "_MEMORY_BYTES", 0)
    local, stretches = LocalMediaReader(), overlapping(8)
    local.expect(reel, stretches[:5])
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda stretch: local.stills(reel, stretch), stretches))
    assert results == [direct(reel, stretch) for stretch in stretches]


def test_a_corrupt_cache_is_decoded_again(reel):
    before = LocalMediaReader().stills(reel, at(5, 60))
    for entry in entries():
        Path(entry.path).write_bytes(b"rubbish")
    local = LocalMediaReader()
    local.expect(reel, [at(5, 60)])
    assert local.stills(reel, at(5, 60)) == before


@pytest.mark.parametrize(
    ("window", "moments", "numbers"),
    [
        ((0, 4), (0.1, 0.3, 3.99), [0, 12, 96]),
        ((0.5, 1.92), (0.5, 1.3, 1.9), [24, 36, 36]),
        ((0.48, 0.6), (0.59,), [12]),
        ((0.5, 0.9), (0.53, 0.85), [13, 21]),
    ],
)
def test_key_frames_come_from_within_the_window_or_not_at_all(reel, window, moments, numbers):
    stills = LocalMediaReader().stills(replace(reel, key_frames=True), Stretch(window, moments))
    assert numbers_in(stills) == numbers
    assert [still.seconds for still in stills] == pytest.approx([n / 25 for n in numbers])


def test_an_image_is_a_reel(tmp_path):
    Image.fromarray(numbered(77)).save(tmp_path / "photo.png")
    reel = replace(reel_of(tmp_path / "photo.png", 80), key_frames=True)
    first, second = LocalMediaReader().stills(reel, Stretch((0, 0), (0.0, 9.0)))
    assert (first, first.seconds, first.size, numbers_in([first])) == (second, 0, (80, 60), [77])


def test_rotation_and_pixel_aspect_survive_the_cache(make_media):
    def prepare(stream):
        stream.set_display_rotation(90)
        stream.codec_context.sample_aspect_ratio = Fraction(3, 2)

    reel = reel_of(make_media("clip.mp4", video={"prepare": prepare, "options": GROUPS_OF_12}))
    assert LocalMediaReader().stills(reel, at(1))[0].size == (96, 240)
    assert LocalMediaReader().stills(reel, at(30)) == direct(reel, at(30))


def test_what_has_no_frames_fails_by_name_when_it_is_fetched(reel, make_media):
    local, talk = LocalMediaReader(), reel_of(make_media("talk.m4a", audio={}))
    local.expect(talk, [at(0)])
    local.expect(reel, [at(-5), at(200), at(7)])
    with pytest.raises(MediaError, match=r"talk\.m4a has sound but no picture"):
        local.stills(talk, at(0))
    for number in (-5, 200):
        with pytest.raises(MediaError, match=r"clip\.mp4.* no frame at"):
            local.stills(reel, at(number))
    assert numbers_in(local.stills(reel, at(7))) == [7]


def test_damage_fails_only_the_stretches_that_it_reaches(reel, damage):
    damage(reel.path, "video", 50)
    reel, local = reel_of(reel.path), LocalMediaReader()
    local.expect(reel, [at(3, 55), at(3, 49, 60)])
    with pytest.raises(MediaError, match=r"clip\.mp4: its video track is damaged near 2\.00"):
        local.stills(reel, at(3, 55))
    assert numbers_in(local.stills(reel, at(3, 49, 60))) == [3, 49, 60]


def test_a_damaged_frame_that_none_needs_fails_no_frame_decoded_with_it(make_media):
    options = {"x264-params": "bframes=1:b-adapt=0:scenecut=0"}
    path = make_media("clip.mp4", video={"options": options})
    with path.open("r+b") as file, av.open(str(path)) as container:
        packet = list(container.demux(video=0))[14]
        # Past the header that says that no other frame refers to this one.
        file.seek(packet.pos + 5)
        file.write(b"\x00" * (packet.size - 5))
    reel, local = reel_of(path), LocalMediaReader()
    local.expect(reel, [at(13), at(18)])
    with pytest.raises(MediaError, match=r"clip\.mp4"):
        local.stills(reel, at(13))
    assert numbers_in(local.stills(reel, at(18))) == [18]


@posix
def test_a_crash_fails_its_own_group_of_pictures_and_is_not_stored(reel, monkeypatch):
    local = LocalMediaReader()
    with monkeypatch.context() as patch:
        patch.setattr(decoding, "still_bytes", decoders.stills_but_for_packet_50)
        local.expect(reel, [at(40), at(50), at(61)])
        with pytest.raises(MediaError, match=r"clip\.mp4: its decoder crashed"):
            local.stills(reel, at(40, 50, 61))
        assert numbers_in(local.stills(reel, at(40, 61))) == [40, 61]
    assert numbers_in(LocalMediaReader().stills(reel, at(50))) == [50]


@posix
def test_a_file_that_keeps_killing_its_decoder_is_given_up(reel, monkeypatch, jobs):
    monkeypatch.setattr(decoding, "still_bytes", decoders.no_stills)
    local = LocalMediaReader()
    for number in range(0, 100, 12):
        with pytest.raises(MediaError, match="its decoder crashed"):
            local.stills(reel, at(number))
    assert len(decoded(jobs)) == 3


def test_busy_decoders_hold_up_neither_short_jobs_nor_closing(reel, tmp_path, monkeypatch, jobs):
    monkeypatch.setenv("ANCHOR_DECODERS", "3")
    monkeypatch.setattr(decoding, "still_bytes", decoders.stills_once_deleted)
    monkeypatch.setattr(decoding, "_SMALLEST_JOB_PACKETS", 1)
    monkeypatch.setattr(decoding, "_JOB_PACKETS", 1)
    local = LocalMediaReader()
    Path("gate").touch()
    try:
        local.expect(reel, [at(number) for number in (90, 10, 50, 30, 70)])
        decoders.busy_pids(tmp_path, 3)
        assert probe(reel.path).duration == 4
        local.close()
    finally:
        Path("gate").unlink()
    assert numbers_in(local.stills(reel, at(90, 10, 50, 70))) == [90, 10, 50, 70]
    assert sorted(number for job in decoded(jobs) for number in job) == [10, 50, 70, 90]


def test_a_file_that_changes_is_refused_rather_than_kept_under_its_old_digest(clip):
    reel, local = reel_of(clip), LocalMediaReader()
    local.stills(reel, at(0))
    write_clip(clip, draw=lambda _: numbered(500), sound=tone(4))
    with pytest.raises(MediaError, match="has changed since the run began"):
        local.stills(reel, at(50))
    with pytest.raises(MediaError, match="has changed since the run began"):
        local.sound(clip, reel.digest, 0, 1)
    assert cache_usage().entries_by_kind["frames"] == 1


@pytest.mark.parametrize("limit", ["1", "0"])
def test_sound_is_decoded_once_and_each_caller_has_its_own(monkeypatch, jobs, limit):
    monkeypatch.setenv("ANCHOR_CACHE_GB", limit)
    path = write_clip("clip.mp4", sound=tone(4, [(1, 2)]))
    ask, local = (path, content_digest(path), 0.5, 3), LocalMediaReader()
    with ThreadPoolExecutor(8) as pool:
        first, *others = pool.map(lambda _: local.sound(*ask), range(60))
    first[:] = 0
    if limit != "0":
        others.append(LocalMediaReader().sound(*ask))
    expected = read_sound(path, 0.5, 3)
    assert all(np.array_equal(samples, expected) for samples in others)
    assert len(jobs) == 1


def test_long_sound_is_joined_from_pieces_without_a_seam(monkeypatch):
    monkeypatch.setattr(reader, "_PIECE_SECONDS", 1)
    path = write_clip("clip.mp4", sound=tone(4))
    samples = LocalMediaReader().sound(path, content_digest(path), 0.3, 3.77)
    assert samples == pytest.approx(read_sound(path, 0.3, 3.77), abs=0.01)


@pytest.mark.parametrize(("end", "message"), [(0, "no sound track"), (-1, "Times run forwards")])
def test_sound_that_is_not_there_is_an_error(clip, end, message):
    with pytest.raises(MediaError, match=message):
        LocalMediaReader().sound(clip, content_digest(clip), 0, end)


@posix
def test_a_thousand_files_leave_no_handles_open(tmp_path):
    data = write_clip("clip.mp4", seconds=0.2, size=(32, 16), sound=tone(0.2)).read_bytes()
    paths = [tmp_path / f"{number}.mp4" for number in range(1000)]
    for number, path in enumerate(paths):
        # Each has its own content. Most are cut short, since errors leak most easily.
        path.write_bytes((data[:200] if number % 4 else data) + number.to_bytes(4))
    local, failures, before = LocalMediaReader(), [], psutil.Process().num_fds()
    for number, path in enumerate(paths):
        try:
            probe(path)
            if number % 40 == 0:
                local.stills(reel_of(path), at(0))
                local.sound(path, content_digest(path), 0, 0.2)
        except MediaError as error:
            failures.append(error)
    assert len(failures) == 750
    for process in (psutil.Process(), psutil.Process(workers.guarded(decoders.own_pid, tmp_path))):
        assert [file.path for file in process.open_files() if file.path.endswith(".mp4")] == []
        assert process.num_fds() < before + 20
