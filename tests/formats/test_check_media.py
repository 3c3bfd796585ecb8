import wave
from pathlib import Path

import pytest
from PIL import Image

import anchor_av
from anchor_av.benchmarks.registry import read_dataset
from anchor_av.formats.dataset import check_media
from anchor_av.media import probe
from support.records import native, said

BOX = {"seconds": 1, "xyxy": [0, 0, 1, 1]}


def cites(*span, cue="visual"):
    return [{"cue": cue, "spans": [span]}]


def test_the_real_items_are_clean_and_each_file_is_opened_once(clips, monkeypatch):
    opened, real = [], probe.probe
    monkeypatch.setattr(probe, "probe", lambda path: opened.append(path) or real(path))
    dataset = check_media(read_dataset(clips / "items.jsonl"))
    assert (len(dataset.items), dataset.problems, len(opened)) == (7, (), 5)
    assert (dataset.format, dataset.protocol) == ("native", "grounded")


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"segment": [2, 30]}, "segment ends at 30 s, but bikes.mp4 lasts 10 s"),
        ({"reference": cites(2, 93)}, "evidence ends at 93 s"),
        ({"boxes": [BOX | {"seconds": 11}]}, "evidence ends at 11 s"),
        ({"segment": [5, 8], "reference": cites(0, 3)}, "0-3 s goes outside the segment"),
        ({"reference": cites(1, 2, cue="audio")}, "no sound track"),
        ({"reference": [{"cue": "visual", "alternatives": cites(2, 93)}]}, "evidence ends at 93 s"),
        ({"reference": [{"cue": "visual", "alternatives": cites(1, 2, cue="audio")}]}, "no sound"),
        ({"question_in_media": True}, "no sound track"),
    ],
)
def test_a_doubt_keeps_the_item_and_is_said_once(fields, cause, read, clips):
    dataset = check_media(check_media(read(native(media="bikes.mp4", **fields), media=clips)))
    [warning] = said(dataset, "warning")
    assert cause in warning
    assert len(dataset.items) == 1


def test_rounded_times_and_a_cue_that_claims_no_sound_are_no_doubt(read, clips):
    reference = [*cites(5, 9), {"cue": "audio", "description": "Nothing is audible."}]
    record = native(media="bikes.mp4", segment=[5.3, 8.3], reference=reference)
    assert check_media(read(record, media=clips)).problems == ()


def test_a_segment_that_starts_past_the_end_sets_the_item_aside(read, clips):
    late, good = native(media="dog.mp4", segment=[5, 6]), native(id="good", media="dog.mp4")
    dataset = check_media(read(late, good, media=clips))
    assert ([item.id for item in dataset.items], dataset.lines) == (["good"], {"good": 2})
    assert "starts at 5 s" in said(dataset, "error")[0]


def test_undecodable_and_missing_files_are_one_media_problem_each(read, tmp_path):
    (tmp_path / "a.mp4").write_text("an error page saved as a video")
    scaled = native(id="scaled", pixel_boxes=[BOX])
    for broken in (native(id="plain"), scaled):
        dataset = check_media(read(broken, native(id="gone", media="gone.mp4")))
        assert [problem.severity for problem in dataset.problems] == ["media", "media"]
        assert set(dataset.unavailable) == {broken["id"], "gone"}
        assert len(dataset.items) == 2


def test_boxes_need_a_picture_and_an_image_has_no_end(read, tmp_path):
    with wave.open(str(tmp_path / "a.wav"), "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(32000))
    Image.new("RGB", (8, 8)).save(tmp_path / "a.png")
    dataset = check_media(read(*(native(media=name, boxes=[BOX]) for name in ("a.wav", "a.png"))))
    [problem] = dataset.problems
    assert "a.wav has no picture" in problem.message


def test_a_problem_in_a_folder_of_files_names_its_own_file(data):
    problems = anchor_av.check(data / "animal-bench").problems
    named = {Path(problem.file).name for problem in problems if problem.severity == "media"}
    assert named == {path.name for path in (data / "animal-bench").glob("*.json")}
