"""The benchmarks' own figures, on real records and against what their official scorers gave."""

import json
import re
from pathlib import Path

import pytest

import anchor_av
from support.clips import write_clip

FILES = {
    "activitynet-captions": "val_2.json",
    "cg-bench": "cgbench_mini.json",
    "charades-sta": "charades_sta_test.txt",
    "daily-omni": "qa.json",
    "longvideobench": "include_frame_idx.json",
    "mlvu": "1_plotQA.json",
    "mmau": "mmau-test-mini.json",
    "music-avqa": "avqa-test.json",
    "next-gqa": "test.csv",
    "next-qa": "val.csv",
    "qvhighlights": "highlight_val_release.jsonl",
    "rextime": "rextime_val.jsonl",
    "tvqa-plus": "tvqa_plus_val.json",
}
TIMED = ("activitynet-captions", "cg-bench", "charades-sta", "next-gqa", "qvhighlights")
TIMED += ("rextime", "tvqa-plus")
STAR = {
    "vid": "clip",
    "fps": 10,
    "frame_count": 40,
    "width": 200,
    "height": 100,
    "question": "What moves?",
    "answer": "a bar",
    "temporal_question": "When does it?",
    "spatial_question": "Where is it?",
    "spatial_question_2": "Where?",
    "timestamps": [1, 3],
    "bboxes": [{"timestamp": t, "xmin": 0, "ymin": 0, "xmax": 100, "ymax": 50} for t in (1, 2)],
}


@pytest.fixture
def file(data):
    return lambda name: data / name / FILES[name]


def saved(content, name="predictions.json"):
    lines = content if name.endswith("l") else [content]
    Path(name).write_text("".join(json.dumps(line) + "\n" for line in lines))
    return name


def figures(report, table=None):
    """The first table's first row, in per cent."""
    table = report.tables[table] if table else next(iter(report.tables.values()))
    cells = list(zip(table.columns, table.rows[0], strict=True))[table.labels :]
    means = {column: getattr(cell, "mean", None) for column, cell in cells}
    return {column: 100 * mean for column, mean in means.items() if mean is not None}


def imported(files, data, **options):
    return anchor_av.import_replies(files, "run", data=data, model="m", **options)


def oracle(data, name):
    return json.loads((data / name / "oracle.json").read_text())


@pytest.mark.parametrize("name", FILES)
def test_real_records_are_detected_and_keep_their_evidence(file, name):
    checked = anchor_av.check(file(name))
    assert checked.format == name
    assert len(checked.items) >= 8
    assert [str(one) for one in checked.problems if one.severity != "media"] == []
    assert checked.with_evidence == (len(checked.items) if name in TIMED else 0)
    assert not any(re.search(r"<\w+>", item.question) for item in checked.items)


@pytest.mark.parametrize("name", FILES)
def test_a_flawless_model_gets_every_figure_and_an_empty_reply_none(file, name):
    def flawless(item):
        if name == "mmau":
            return item.answer
        windows = item.extra.get("windows", [])
        cited = "".join(f"Visual Cue:\n- Timeframe: {a}s - {b}s\n" for a, b in windows)
        return cited + (f"Final Answer: {item.answer}" if item.answer else "")

    items = anchor_av.load(file(name))
    for reply, expected in ((flawless, 100), (lambda item: "", 0)):
        rows = [{"item": item.id, "text": reply(item)} for item in items]
        found = figures(imported(saved(rows, "replies.jsonl"), file(name)))
        assert found
        assert found == pytest.approx(dict.fromkeys(found, expected))


def test_next_gqa_equals_its_official_scorer(file, data):
    given = oracle(data, "next-gqa")
    files = [saved(given["pred_ground"], "spans.json"), saved(given["pred_qa"], "answers.json")]
    found = figures(imported(files, file("next-gqa")))
    ours = {name.replace("T", "").replace("&", "@"): v for name, v in given["official"].items()}
    assert {name: round(found[name], 1) for name in ours} == ours
    rows = {row["item"].removeprefix("next-gqa-"): row["scores"] for row in anchor_av.export("run")}
    for key, each in given["per_question"].items():
        assert rows[key]["next-gqa:mIoP"] == pytest.approx(each["IoP"])
        assert rows[key]["next-gqa:mIoU"] == pytest.approx(each["IoU"])


def test_a_missing_prediction_is_left_out_of_the_official_figure_and_bounds_ours(file, data):
    given = oracle(data, "next-gqa")
    half = dict(list(given["pred_ground"].items())[:5])
    report = imported(saved(half), file("next-gqa"))
    expected = sum(given["per_question"][key]["IoP"] for key in half) / 5
    assert figures(report)["mIoP"] == pytest.approx(100 * expected)
    assert "Acc@GQA" not in figures(report)
    assert "no prediction for 5 of 10" in report.tables["next-gqa"].notes[-1]
    assert " to " in report.value("leaderboard", "Correct")


def test_charades_equals_timechats_scorer(file, data):
    given = oracle(data, "charades-sta")
    found = figures(imported(saved(dict(enumerate(given["predictions"]))), file("charades-sta")))
    assert found == pytest.approx(given["official"] | {"mIoU": given["mIoU_computed_here"]})


def test_qvhighlights_equals_its_official_scorer(file, data):
    given = oracle(data, "qvhighlights")
    found = figures(imported(saved(given["predictions"], "p.jsonl"), file("qvhighlights")))
    names = ("R1@0.5", "R1@0.7", "mAP", "mAP@0.5", "mAP@0.75")
    official = {name: given["official"]["brief"][f"MR-full-{name}"] for name in names}
    assert {name: round(found[name], 2) for name in names} == official


def test_windows_without_scores_have_no_map(file):
    first = anchor_av.load(file("qvhighlights"))[0]
    row = {"qid": int(first.id.split("-")[1]), "pred_relevant_windows": first.extra["windows"]}
    assert set(figures(imported(saved([row], "p.jsonl"), file("qvhighlights")))) == {
        *("R1@0.3", "R1@0.5", "R1@0.7", "mIoU")
    }


def test_tvqa_boxes_score_by_word_and_a_whole_frame_box_does_not_pass(file):
    records = json.loads(file("tvqa-plus").read_text())

    def corners(box):
        return [box["left"], box["top"], box["left"] + box["width"], box["top"] + box["height"]]

    for place, least, most in ((corners, 100, 100), (lambda box: [0, 0, 640, 360], 0, 15)):
        boxes = {
            f"{one['vid_name']}_{one['qid']}_{int(frame):05d}": [
                [box["label"].lower(), 1, place(box)] for box in own
            ]
            for one in records
            for frame, own in one["bbox"].items()
        }
        answers = {one["qid"]: [one["ts"], int(one["answer_idx"])] for one in records}
        report = imported(saved({"ts_answer": answers, "bbox": boxes}), file("tvqa-plus"))
        assert least <= figures(report, "tvqa+:boxes")["Grd. mAP"] <= most
        assert figures(report)["ASA"] == 100


@pytest.mark.parametrize(
    ("prediction", "message"),
    [
        ({"2779340329_2": [1, "x"]}, "Write [start, end] in seconds"),
        ({"2779340329_2": {"prediction": 5}}, "Write an option's index"),
        ({"1_1": [1, 2]}, "Give --data the split that was predicted"),
    ],
)
def test_a_bad_prediction_is_set_aside_with_its_fix(file, caplog, prediction, message):
    report = imported(saved({"2774457371_3": [10, 12]} | prediction), file("next-gqa"))
    assert figures(report)["mIoU"] == 100
    assert message in caplog.text


def test_next_gqa_without_its_evidence_is_refused(file):
    Path("test.csv").write_bytes(file("next-gqa").read_bytes())
    with pytest.raises(anchor_av.DataError, match=r"gsub_test.json, which is not beside it"):
        anchor_av.load("test.csv")


def test_next_gqa_keeps_its_evidence_under_a_retyped_header(file):
    source = file("next-gqa")
    header, _, rest = source.read_text().partition("\n")
    Path("test.csv").write_text(f"{header.replace('_', ' ').title()}\n{rest}")
    Path("gsub_test.json").write_text(source.with_name("gsub_test.json").read_text())
    assert anchor_av.load("test.csv") == anchor_av.load(source)


def test_a_record_without_its_id_is_refused(file):
    first, second = file("qvhighlights").read_text().splitlines()[:2]
    Path("two.jsonl").write_text(f"{first}\n{json.dumps(json.loads(second) | {'qid': None})}\n")
    with pytest.raises(anchor_av.DataError, match="`qid` is missing"):
        anchor_av.load("two.jsonl")


def test_lmms_evals_logs_are_joined_by_their_prompts_in_any_order(file):
    def logged(number, item):
        options = [f"{letter}. {text}" for letter, text in zip("ABCDE", item.options, strict=True)]
        letter = "ABCDE"[item.options.index(item.answer) - (number < 3)]
        prompt = "\n".join([item.question, *options, "Answer with the letter."])
        return {"doc_id": number, "target": "?", "filtered_resps": [letter], "input": prompt}

    rows = [logged(*pair) for pair in enumerate(reversed(anchor_av.load(file("next-gqa"))))]
    Path("qwen").mkdir()
    log = saved(rows, "qwen/20260101_samples_nextqa.jsonl")
    report = anchor_av.import_replies(log, "run", data=file("next-gqa"))
    assert figures(report) == pytest.approx({"Acc@QA": 70})
    assert report.tables["leaderboard"].rows[0][0] == "qwen"


@pytest.mark.parametrize(
    "form",
    ["The event happens in {} - {} seconds.", "{} - {}", "From {}s to {}s", "{} - {} seconds"],
)
def test_lmms_evals_moments_are_read_from_prose(file, form):
    rows = [
        {
            "input": f"Find the event. {item.extra['query']} Give its times.",
            "filtered_resps": form.format(*item.extra["windows"][0]),
        }
        for item in anchor_av.load(file("charades-sta"))
    ]
    assert figures(imported(saved(rows, "log.jsonl"), file("charades-sta")))["mIoU"] == 100


def test_a_run_asks_with_the_benchmarks_settings_and_our_baseline_stands_beside_it():
    write_clip("AB123.mp4")
    Path("charades.txt").write_text("AB123 1.0 2.0##a bar moves.\n")

    def exact(request):
        return "Visual Cue:\n- Timeframe: 1s - 2s"

    def everything(request):
        return "Visual Cue:\n- Timeframe: 0s - 4s"

    report = anchor_av.run("charades.txt", [exact, everything], "run")
    assert [report.value("charades-sta", "mIoU", name) for name in ("exact", "everything")] == [
        1,
        0.25,
    ]
    assert [report.value("leaderboard", "Grounded", name) for name in ("exact", "everything")] == [
        1,
        0,
    ]
    assert report.value("grounding", "Visual IoU", "exact", "whole clip") == 0.25
    shown = next(anchor_av.export("run"))["shown"]
    assert (shown["sound"], len(shown["frame_seconds"])) == ("none", 8)


def test_v_star_asks_five_steps_and_its_means_follow_the_papers_formulas():
    write_clip("clip.mp4")

    def model(request):
        box = "- Box: [0, 0, 500, 500] at 1s"
        return f"Visual Cue:\n- Timeframe: 1s - 2s\n{box}\nFinal Answer: a bar"

    judge = lambda request: '{"correct": false, "rating": 1}'  # noqa: E731
    Path("anchor.toml").write_text('[models."<lambda>"]\ntrial = false\n')
    report = anchor_av.run(saved([STAR]), model, "run", judges=judge)
    found = figures(report, "v-star")
    assert [found[f"{name} (1)"] for name in ("m_tIoU", "m_vIoU", "AP@0.5")] == [50, 50, 50]
    assert report.value("v-star:means", "mAM") == pytest.approx(100 / 3)
    assert report.value("v-star:means", "mLGM") == pytest.approx(46.2098, abs=1e-4)


def test_long_video_benchs_subtitles_are_moved_to_the_clips_clock(file):
    record = json.loads(file("longvideobench").read_text())[0]
    record |= {"video_path": "clip.mp4", "starting_timestamp_for_subtitles": 60}
    write_clip("clip.mp4")
    lines = [
        {"start": "00:00:10.000", "end": "00:00:11.000", "line": "Too early."},
        {"start": "00:01:01.000", "end": "00:01:02.500", "line": "Hello."},
        {"timestamp": [63.0, None], "text": " Bye."},
    ]
    Path("subtitles").mkdir()
    saved(lines, f"subtitles/{record['subtitle_path']}")
    anchor_av.run(saved([record]), lambda request: "A", "run")
    shown = next(anchor_av.export("run"))["shown"]
    assert shown["transcript"][0] == {"start": 1, "end": 2.5, "text": "Hello."}
    assert (shown["sound"], len(shown["frame_seconds"])) == ("subtitles", 32)
    assert "Too early" not in shown["prompt"]


def test_mvbench_and_worldsense_are_read_in_their_authors_layouts():
    asked = {"question": "Which?", "candidates": ["A. x", "B. y"], "answer": "B"}
    task = asked | {"task_type": "t", "task_domain": "d"}
    video = {
        "domain": "Music",
        "audio_class": ["Speech"],
        "task0": task,
        "task1": task | {"question": "Who?"},
    }
    items = anchor_av.load(saved({"abc": video}, "worldsense_qa.json"))
    assert [(one.media, one.options, one.answer) for one in items] == [("abc", ("x", "y"), "y")] * 2

    Path("json").mkdir()
    record = {"video": "v.mp4", "question": "Which?", "candidates": ["x", "y"], "answer": "y"}
    saved([record | {"start": 1.5, "end": 3}], "json/action_sequence.json")
    saved(
        [record, record | {"video": "w.mp4"}, record | {"video": "z.mp4"}], "json/moving_count.json"
    )
    items = anchor_av.load("json")
    assert (items[0].media, items[0].segment) == ("star/Charades_v1_480/v.mp4", (1.5, 3))
    rows = [{"item": item.id, "text": "x" if item.segment else "y"} for item in items]
    assert figures(imported(saved(rows, "r.jsonl"), "json")) == {"AS": 0, "MC": 100, "Avg": 50}
