"""`synth_probe` as a user calls it."""

import errno
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from anchor_av.api.data import load
from anchor_av.building.probes import generate
from anchor_av.building.probes.generate import ProbeSpec
from anchor_av.core.errors import DataError, SetupError


def synth_probe(*arguments, **options):
    return load(generate.synth_probe(*arguments, **options))


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


@pytest.fixture
def drawn(monkeypatch):
    """Leaves out the encoding, and lists the clips that were asked for."""
    clips = []

    def write_video(path, pictures, **_):
        clips.append(path)
        path.write_bytes(next(pictures).tobytes())

    monkeypatch.setattr(generate, "write_video", write_video)
    return clips


def test_the_same_seed_gives_the_same_bytes_in_another_process(one_of_each):
    call = "synth_probe('again', 1, seed=3, tasks=['source'], seconds=6.5)"
    code = f"import sys; sys.modules['piper'] = None; from {generate.__name__} import *; {call}"
    subprocess.run([sys.executable, "-c", code], check=True)
    original = Path(one_of_each["source"].media)
    assert contents("again")[original.name] == original.read_bytes()
    assert contents("again")["items.jsonl"] in contents(original.parent)["items.jsonl"]


def test_the_count_is_spread_over_the_tasks(drawn):
    items = synth_probe("a/b", 5, tasks=["sound", "colour", "sound"])
    assert [item.tags["task"] for item in items] == ["colour", "sound"] * 2 + ["colour"]
    assert len({item.group for item in items}) == len(drawn) == 5
    assert {item.labelled_by for item in items} == {"generator"}
    assert items == load("a/b/items.jsonl")


def test_usual_clips_last_8_to_12_seconds():
    assert {ProbeSpec("colour", 0, n).plan().scene.frames for n in range(40)} == {
        *range(80, 121, 10)
    }


def test_seeds_differ_but_lengths_of_one_item_share_a_question_and_a_group(drawn):
    (short,), (long,) = (synth_probe(f"{n}", 1, tasks="source", seconds=n) for n in (6.04, 90))
    (other,) = synth_probe("other", 1, tasks=["source"], seed=-1, seconds=6)
    assert (short.id, long.id) == ("source-0-0000-6s", "source-0-0000-90s")
    assert (short.group, short.options, short.answer) == (long.group, long.options, long.answer)
    assert short.group != other.group
    assert short.options != other.options


def test_a_larger_count_adds_to_a_smaller_one(drawn):
    first = synth_probe("grown", 2, tasks=["order", "motion"])
    Path(first[0].media).unlink()
    assert synth_probe("grown", 5, tasks=["order", "motion"])[:2] == first
    assert len(drawn) == 2 + 1 + 3
    synth_probe("fresh", 5, tasks=["order", "motion"])
    assert contents("grown") == contents("fresh")


def test_an_interrupted_run_keeps_its_clips_and_goes_on(drawn, monkeypatch):
    write_video = generate.write_video

    def interrupted(*arguments, **options):
        write_video(*arguments, **options)
        if len(drawn) == 3:
            raise KeyboardInterrupt

    monkeypatch.setattr(generate, "write_video", interrupted)
    with pytest.raises(KeyboardInterrupt):
        synth_probe("out", 4, tasks=["colour"])
    assert sorted(contents("out")) == ["colour-0-0000.mp4", "colour-0-0001.mp4", "items.jsonl"]
    assert len(load("out/items.jsonl")) == 2
    assert len(synth_probe("out", 4, tasks=["colour"])) == 4
    assert len(drawn) == 5


def test_clips_whose_list_was_lost_are_taken_up_again(drawn):
    items = synth_probe("out", 2, tasks=["colour"])
    Path("out/items.jsonl").unlink()
    assert synth_probe("out", 2, tasks=["colour"]) == items


@pytest.mark.parametrize(
    ("change", "edit", "line"),
    [
        ({"count": 1}, lambda text: text, 2),
        ({"seed": 1}, lambda text: text, 1),
        ({"seconds": 9}, lambda text: text, 1),
        ({}, lambda text: text.replace("What colour", "Which colour"), 1),
        ({}, lambda text: text + '\n{"media": "mine.mp4", "question": "Why?"}\n', 4),
    ],
)
def test_other_items_in_the_folder_are_never_lost(drawn, change, edit, line):
    synth_probe("out", 2, tasks=["colour"])
    listing = Path("out/items.jsonl")
    listing.write_text(edit(listing.read_text()))
    before = contents("out")
    with pytest.raises(DataError, match=f"line {line}: .* would be lost. Choose another folder"):
        synth_probe("out", **{"count": 3, "tasks": ["colour"]} | change)
    assert contents("out") == before


def test_another_file_of_a_clips_name_is_kept(drawn, tmp_path):
    Path("colour-0-0000.mp4").write_bytes(b"mine")
    with pytest.raises(DataError, match="another file has this clip's name"):
        synth_probe(".", 1, tasks=["colour"])
    assert contents(tmp_path) == {"colour-0-0000.mp4": b"mine"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"count": 0}, "at least 1"),
        ({"tasks": ["colour", "color"]}, "no task `color`. Choose from: colour, "),
        ({"seconds": 5.9}, "cannot last 5.9 s. Choose from 6 to 3600"),
        ({"seconds": 3601}, "cannot last 3601 s"),
        ({"seconds": float("nan")}, "cannot last nan s"),
    ],
)
def test_a_bad_argument_writes_nothing(arguments, message):
    with pytest.raises(SetupError, match=message):
        synth_probe("out", **{"count": 1} | arguments)
    assert not Path("out").exists()


@pytest.mark.parametrize("tasks", [(), ("colour", "link")])
def test_without_the_extra_the_tasks_that_work_are_named(monkeypatch, tasks):
    monkeypatch.setitem(sys.modules, "piper", None)
    silent = "colour, motion, counting, sound, source, order"
    with pytest.raises(SetupError, match=f"(?s)needs the `build` extra.*no voice: {silent}"):
        synth_probe("out", 1, tasks=tasks)
    assert not Path("out").exists()


@pytest.mark.parametrize(("out", "reason"), [("file", "it is a file"), ("file/below", "")])
def test_a_file_in_place_of_the_folder_is_kept(tmp_path, out, reason):
    Path("file").write_bytes(b"mine")
    with pytest.raises(DataError, match=rf"items cannot be written here \({reason}"):
        synth_probe(out, 1, tasks=["colour"])
    assert contents(tmp_path) == {"file": b"mine"}


def test_an_unwritable_folder_is_found_before_any_drawing(drawn, monkeypatch):
    # Permission bits do not stop root, which CI often is.
    def refuse(**_):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))

    monkeypatch.setattr(tempfile, "TemporaryFile", refuse)
    with pytest.raises(DataError, match=r"out: .*Permission denied.*Choose a folder"):
        synth_probe("out", 1, tasks=["colour"])
    assert not drawn
