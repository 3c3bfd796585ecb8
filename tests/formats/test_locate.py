import unicodedata
from pathlib import Path

import pytest

from anchor_av.api.data import load
from anchor_av.benchmarks.registry import read_dataset
from support.records import native, said


def test_a_relative_path_is_read_from_the_items_file_and_not_the_working_directory(save, touch):
    touch("a.mp4")
    wanted = touch("set/clips/a.mp4")
    save(native(media="clips/a.mp4"), native(media="clips\\a.mp4"), name="set/items.jsonl")
    assert [item.media for item in load("set/items.jsonl")] == [wanted, wanted]


@pytest.mark.parametrize(
    "stored",
    [
        "/scr/someone/café.mp4",
        "D:\\videos\\café.mp4",
        "old/CAFÉ.MP4",
        unicodedata.normalize("NFD", "café.mp4"),
        "https://example.org/café.mp4",
    ],
)
def test_a_foreign_path_is_found_by_name(stored, read, touch):
    wanted = touch("videos/deep/down/café.mp4")
    dataset = read(native(media=stored), media=Path("videos"))
    assert (dataset.items[0].media, dataset.problems) == (wanted, ())


def test_the_media_folder_comes_before_the_data_file_s(read, touch):
    beside, under = touch("a.mp4"), touch("videos/a.mp4")
    assert read(native(media="/x/a.mp4"), media=Path("videos")).items[0].media == under
    assert read(native(media="/x/a.mp4")).items[0].media == beside


def test_the_longest_matching_tail_decides_and_a_tie_is_no_guess(read, touch):
    touch("videos/one/val/a.mp4")
    wanted = touch("videos/two/val/a.mp4")
    dataset = read(
        native(media="C:\\two\\val\\a.mp4"), native(media="/x/val/a.mp4"), media="videos"
    )
    assert [item.media for item in dataset.items] == [wanted, "/x/val/a.mp4"]
    [problem] = said(dataset, "media")
    assert "any of 2 files" in problem


@pytest.mark.parametrize("prefix", ["/x", "videos"])
def test_a_missing_file_is_not_replaced_by_its_namesake(prefix, read, touch):
    train = touch("videos/train/1.mp4")
    records = [native(id=split, media=f"{prefix}/{split}/1.mp4") for split in ("train", "test")]
    dataset = read(*records, media="videos")
    assert [item.media for item in dataset.items] == [train, f"{prefix}/test/1.mp4"]
    assert list(dataset.unavailable) == ["test"]


def test_two_paths_that_share_one_file_are_warned_of(read, touch):
    only = touch("videos/1.mp4")
    dataset = read(native(media="/x/1.mp4"), native(media="/y/1.mp4"), media="videos")
    assert [item.media for item in dataset.items] == [only, only]
    assert len(said(dataset, "warning")) == 2


def test_links_are_followed_once_and_keep_their_names(read, touch, tmp_path):
    (tmp_path / "videos").mkdir()
    (tmp_path / "videos" / "a.mp4").symlink_to(touch("blobs/3f9c"))
    (tmp_path / "videos" / "loop").symlink_to(tmp_path / "videos")
    dataset = read(native(media="/x/a.mp4"), media="videos")
    assert dataset.items[0].media == str(tmp_path / "videos" / "a.mp4")


@pytest.mark.parametrize("stored", ["gone.mp4", "x" * 5000, "nul\0.mp4", ".", "/"], ids=range(5))
def test_missing_media_is_one_problem_an_item_and_no_error(stored, save):
    path = save(native(media=stored), native(media=stored))
    dataset = read_dataset(path)
    assert [(problem.line, problem.severity) for problem in dataset.problems] == [
        (1, "media"),
        (2, "media"),
    ]
    assert [item.media for item in load(path)] == [stored, stored]


@pytest.mark.parametrize("media", [None, "videos"])
def test_a_name_without_an_extension_finds_the_video_before_its_sound(media, read, touch):
    folder = f"{media}/deep" if media else "."
    wanted = touch(f"{folder}/-a.b_01.MKV")
    for other in ("-a.b_01.wav", "-a.b_01.srt", "-a.b_01.jpg", "-a.b_012.mp4"):
        touch(f"{folder}/{other}")
    dataset = read(native(media="-a.b_01"), media=media)
    assert (dataset.items[0].media, dataset.problems) == (wanted, ())


def test_a_name_without_an_extension_keeps_its_folder_and_a_tie_is_no_guess(read, touch):
    train = touch("videos/train/1.mp4")
    touch("videos/2.mp4"), touch("videos/2.webm")
    stored = ["train/1", "test/1", "2"]
    dataset = read(*(native(media=name) for name in stored), media="videos")
    assert [item.media for item in dataset.items] == [train, "test/1", "2"]
    assert "any of 2 files" in said(dataset, "media")[1]
