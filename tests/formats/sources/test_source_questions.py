"""The readers of the benchmarks that come with questions."""

import csv
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from anchor_av.api.data import load
from anchor_av.benchmarks.registry import read_dataset
from anchor_av.formats.native import write_items
from support.benchmarks import animal, avqa, lvbench, mme, write
from support.clips import write_clip
from support.records import said

SRT = "1\n00:00:01,000 --> 00:00:02,500\nHello there.\n"


def write_tsv(path, *rows):
    with Path(path).open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), delimiter="\t")
        writer.writeheader()
        writer.writerows(rows)
    return path


@pytest.mark.parametrize(
    ("folder", "file", "format", "count"),
    [
        ("avqa", "qa.json", "avqa", 2),
        ("animal-bench", "reasoning.json", "animal-bench", 4),
        ("lvbench", "video_info.meta.jsonl", "lvbench", 1),
        ("moviechat", "QWF-19.json", "moviechat", 5),
        ("coin", "COIN.json", "coin", 2),
        ("thumos14", "BaseballPitch_val.txt", "thumos-14", 3),
    ],
)
def test_real_records_are_detected_and_survive_import(data, folder, file, format, count):
    whole, one = read_dataset(data / folder), read_dataset(data / folder / file)
    assert (whole.format, one.format, len(whole.items)) == (format, format, count)
    assert one.items
    assert all(item in whole.items for item in one.items)
    write_items(whole.items, Path(f"{format}.jsonl"))
    assert read_dataset(f"{format}.jsonl").items == whole.items


def test_real_answers_and_evidence(data):
    yacht = load(data / "avqa")[0]
    assert (yacht.answer, yacht.group) == ("Yacht consignment", "-HG3Omg_89c")
    [year] = load(data / "lvbench")
    assert year.question == "What year appears in the opening caption of the video?"
    assert (year.answer, year.reference[0].spans) == ("1633", ((15, 19),))
    [still] = load(data / "animal-bench" / "action_localization.json")
    assert (still.segment, still.clock) == ((4.7, 20.9), "segment")
    assert still.reference[0].spans == ((14.8, 20.9),)


def test_the_real_answer_that_is_no_candidate_is_named_and_set_aside(data):
    dataset = read_dataset(data / "animal-bench")
    [fault] = [problem for problem in dataset.problems if problem.severity == "error"]
    assert 'action_prediction.json line 15: `answer` is "Shaking its head"' in str(fault)
    assert dataset.items[0].tags == {
        "benchmark": "Animal-Bench",
        "task": "BM",
        "video_source": "LoTE-Animal",
    }


def test_animal_bench_tells_its_files_apart_and_takes_repeated_candidates():
    record = animal(candidates=["4", "two", 4, "one"], answer="4")
    for name in ("AK_bm", "mmnet_bm", "action_count"):
        write(f"set/data/{name}.json", [record, record])
    items = load("set")
    assert len({item.id for item in items}) == 6
    assert {(item.options, item.answer) for item in items} == {(("4", "two", "4", "one"), "4")}


def test_the_same_fields_in_another_data_set_are_not_called_animal_bench():
    write("mine.json", [animal()])
    for name in ("action_count", "moving_direction"):
        write(f"mvbench/{name}.json", [animal()])
    assert read_dataset("mine.json").format == "table"
    assert read_dataset("mvbench/action_count.json").format == "mvbench"


def test_an_unreadable_file_of_a_folder_costs_no_other():
    write("set/AK_bm.json", [animal()])
    Path("set/AK_pd.json").write_bytes(b"\0\1\2" * 9)
    dataset = read_dataset("set")
    assert len(dataset.items) == 1
    assert [Path(p.file).name for p in dataset.problems if p.severity == "error"] == ["AK_pd.json"]


def test_avqa_s_folder_is_its_validation_set_and_an_uncut_video_is_cut(touch):
    write("set/train_qa.json", [avqa(1)])
    write("set/val_qa.json", [avqa(2.0), avqa(3, video_name="c_000030"), avqa(4, answer=4)])
    cut, uncut = touch("set/v/-a_b_000002.mp4"), touch("set/v/c.webm")
    dataset = read_dataset("set")
    assert [(i.id, i.media, i.segment) for i in dataset.items] == [
        ("avqa-2", cut, None),
        ("avqa-3", uncut, (30, 40)),
    ]
    assert dataset.items[0].extra == {"video_id": 7}
    assert said(dataset, "error") == ["`answer` is 4. Write the right option's index, from 0 to 3."]


def test_video_mme_s_copies_give_the_same_questions():
    row = mme(options=["A. B", "B. A", "C. C", "D. C"], answer="A")
    [parquet] = load(write("set/videomme/test-00000-of-00001.parquet", [row]).parents[1])
    flat = {key: value for key, value in row.items() if key not in ("videoID", "options")}
    [listed] = load(write_tsv("a.tsv", flat | {"video": "clip", "candidates": row["options"]}))
    question = "\n".join([row["question"], *row["options"]])
    [inline] = load(write_tsv("b.tsv", flat | {"video": "clip", "question": question}))
    assert (parquet.media, parquet.options, parquet.answer) == ("clip", ("B", "A", "C", "C"), "B")
    assert parquet == listed == inline


@pytest.mark.parametrize(
    ("place", "media"), [("set/subtitle", None), ("disk/subtitle", "disk/data"), ("far/x", "far")]
)
def test_subtitles_are_found_beside_the_data_or_the_videos(place, media, touch):
    path = write("set/videomme/test.parquet", [mme(), mme("002-1", videoID="other")])
    touch("disk/data/clip.mp4"), touch("far/clip.mp4"), write(f"{place}/clip.srt", SRT)
    with_lines, without = load(path, media)
    assert [(one.start, one.end, one.text) for one in with_lines.subtitles] == [
        (1, 2.5, "Hello there.")
    ]
    assert without.subtitles == ()


def test_items_imported_without_media_are_completed_when_it_is_there():
    write("a.json", {"info": {"video_path": "clip.mp4"}, "breakpoint": [moment(29)]})
    write_items(load("a.json") + load(write("b.jsonl", [mme()])), Path("items.jsonl"))
    write_clip("later/clip.mp4", fps=10), write("later/clip.srt", SRT)
    timed, subtitled = load("items.jsonl", "later")
    assert (timed.segment, len(subtitled.subtitles)) == ((0, 3), 1)
    assert "pending" not in timed.extra | subtitled.extra


@pytest.mark.parametrize(
    ("written", "spans"),
    [
        ("75:10-1:20:00", [(4510, 4800)]),
        ("00:05 - 00:05", [(5, 5)]),
        (None, []),
        ("05:00-04:00", []),
        ("00:10-None", []),
    ],
)
def test_lvbench_s_time_reference_is_evidence_and_a_bad_one_costs_no_question(written, spans):
    dataset = read_dataset(
        write("a.jsonl", [{"key": "v", "qa": [lvbench(time_reference=written)]}])
    )
    assert [span for step in dataset.items[0].reference for span in step.spans] == spans
    assert len(said(dataset, "warning")) == bool(written and not spans)


def test_lvbench_s_flat_copies_match_and_a_bad_question_costs_no_other():
    good = lvbench(7, question_type=["reasoning", "summarization"])
    video = {"key": "v", "type": "tv"}
    dataset = read_dataset(write("a.jsonl", [video | {"qa": [lvbench(answer="E"), good]}]))
    assert said(dataset, "error") == [
        'question 1 of v: `answer` is "E". Write a letter from A to D.'
    ]
    row = video | good | {"video_path": "v"}
    assert list(dataset.items) == load(write("b.parquet", [row])) == load(write_tsv("c.tsv", row))


def moment(time, question="Who?"):
    return {"time": time, "question": question, "answer": "A man."}


def test_a_breakpoint_shows_the_seconds_up_to_its_frame_and_the_answers_are_preferred():
    video = {"info": {"video_path": "AWA-1.mp4", "fps": 25}, "caption": "A war."}
    write("set/gt/gt/AWA-1.json", video | {"breakpoint": [moment(749), moment(24), moment(1.5)]})
    write("set/annotations/AWA-1.json", video | {"breakpoint": [{"time": 749, "question": "Who?"}]})
    dataset = read_dataset("set")
    assert [(i.segment, i.answer) for i in dataset.items] == [
        ((14, 30), "A man."),
        ((0, 1), "A man."),
    ]
    assert "breakpoint question 3: `time` is 1.5" in said(dataset, "error")[0]
    assert load("set/annotations")[0].id == dataset.items[0].id


def test_flat_moviechat_takes_the_frame_rate_from_the_video_and_other_tables_are_left_alone():
    write_clip("1.mp4", fps=10)
    rows = [{"video_name": "1.mp4", **moment(19)}]
    [item] = load(write("lmms_MovieChat_test/test.parquet", rows), ".")
    assert (item.segment, item.tags["mode"]) == ((0, 2), "breakpoint")
    assert read_dataset(write("mine.parquet", rows)).format == "table"
    row = {"video": "1.mp4", "question": "Who?", "answer": "A man.", "mode": "breakpoint"}
    dataset = read_dataset(write_tsv("kit.tsv", row))
    assert (dataset.format, dataset.items[0].segment) == ("moviechat", None)
    assert "has no `time`" in said(dataset, "warning")[0]


def test_maverix_takes_a_mapping_and_eight_letters():
    eight = [f"option {number}" for number in range(8)]
    rows = [{"src": "v", "ask": "Who?", "picks": eight, "key": "H", "free": "The last."}]
    write("set/maverix/test.jsonl", rows), write("set/subtitle/v.srt", SRT)
    columns = {"media": "src", "question": "ask"}
    [chosen] = load("set", columns=columns | {"options": "picks", "answer": "key"})
    [free] = load("set", columns=columns | {"answer": "free"})
    assert (chosen.answer, chosen.tags["form"]) == ("option 7", "multiple-choice")
    assert (free.answer, free.tags["form"], len(free.subtitles)) == ("The last.", "open-ended", 1)


words = st.text("abcé (),.?'\"-5", min_size=1, max_size=12).map(str.strip).filter(bool)


@settings(max_examples=40)
@given(st.lists(words, min_size=4, max_size=4).filter(lambda o: len(set(o)) > 1), st.integers(0, 3))
def test_options_and_answer_come_through_every_layout_unchanged(options, right):
    letter = "ABCD"[right]
    lettered = [f"{mark}. {text}" for mark, text in zip("ABCD", options, strict=True)]
    for path in (
        write("qa.json", [avqa(multi_choice=options, answer=right)]),
        write("reasoning.json", [animal(candidates=options, answer=options[right])]),
        write_tsv("mme.tsv", mme(options=lettered, answer=letter)),
        write("lv.jsonl", [{"key": "v", "qa": [lvbench(options=options, answer=letter)]}]),
    ):
        [item] = load(path)
        assert (list(item.options), item.answer) == (options, options[right])
