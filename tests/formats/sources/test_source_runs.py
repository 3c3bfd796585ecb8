"""From a benchmark's own files to its paper's table. Every figure is worked out by hand."""

import re

import pytest

import anchor_av
from support import benchmarks as made
from support.benchmarks import write
from support.clips import number_in, write_clip
from support.runs import reply
from support.server import Raw

REFUSED = Raw(400, {"error": {"message": "No."}})


@pytest.fixture
def run(anchor, server, clip):
    """Runs the command, and gives the benchmark's table as one dict of printed values a row."""

    def run(data, name, script, *options, status=0):
        server.models["m"] = script
        done = anchor("run", data, "-m", "openai/m", "-o", "run", "--fps", 1, *options)
        assert done.status == status, done.err
        table = anchor_av.report("run").tables[name]
        assert table.headline
        assert table.title in done.out
        run.notes = table.notes
        printed = ([getattr(cell, "value", cell) for cell in row] for row in table.rows)
        return [dict(zip(table.columns[2:], row[2:], strict=True)) for row in printed]

    return run


def by_mark(**replies):
    """Answers the question that ends in `(mark)`. Any other is answered rightly."""
    return lambda request: replies.get(re.search(r"\? \((\w+)", request.text)[1], "Final Answer: B")


def test_avqa_by_type_and_relation(run):
    asked = {"a": ("Which", "View"), "b": ("Which", "Both"), "c": ("Why", "Both")}
    records = [
        made.avqa(id, video_name="clip", question_type=kind, question_relation=relation)
        for id, (kind, relation) in asked.items()
    ]
    rows = run(write("val_qa.json", records), "avqa", by_mark(a="Final Answer: A"))
    assert rows == [{"Split": "val", "Which": "50.0%", "Why": "100.0%", "Overall": "66.7%"}]
    relations = anchor_av.report("run").tables["avqa:relation"]
    assert [cell.value for cell in relations.rows[0][3:]] == ["0.0%", "100.0%", "66.7%"]


def test_animal_bench_by_task_with_both_means(run):
    write("set/AK_pm.json", [made.animal("What? (a)"), made.animal("What? (b)")])
    write("set/mmnet_pm.json", [made.animal("What? (c)", candidates=["x", "a bird", "a bird"])])
    write("set/reasoning.json", [made.animal("What? (d)"), made.animal(answer="a cow")])
    script = by_mark(c="Final Answer: C", d="I cannot tell.")
    rows = run("set", "animal-bench", script, "--media", ".", status=1)
    assert rows == [{"Reasoning": "0.0%", "PM": "100.0%", "Overall": "75.0%", "Task mean": "50.0%"}]


@pytest.mark.parametrize("audio", ["none", "subtitles"])
def test_video_mme_by_duration_in_one_request_a_question(audio, run, server):
    write_clip("long.mp4", seconds=300, fps=1, size=(32, 32))
    write("subtitle/long.srt", "1\n00:04:00,000 --> 00:04:02,000\nIt sings.\n")
    records = [made.mme("a"), made.mme("b", duration="medium")]
    records += [made.mme(id, duration="long", videoID="long") for id in "cd"]
    script = by_mark(b="Final Answer: A", d="Final Answer: D")
    rows = run(write("test.parquet", records), "video-mme", script, "--audio", audio)
    assert rows == [{"Short": "100.0%", "Medium": "0.0%", "Long": "50.0%", "Overall": "50.0%"}]
    assert sorted(len(request.frames) for request in server.to("m")) == [4, 4, 32, 32]
    heard = sum("It sings." in request.text for request in server.to("m"))
    assert heard == (2 if audio == "subtitles" else 0)
    assert ("Subtitles were found for 2 of 4 questions." in run.notes) == (audio == "subtitles")


def test_lvbench_counts_a_question_under_each_type_and_once_overall(run, anchor, server):
    both = ["reasoning", "entity recognition"]
    questions = [made.lvbench("a", question_type=both), made.lvbench("b"), made.lvbench("c")]
    path = write("video_info.meta.jsonl", [{"key": "clip", "qa": questions}])
    rows = run(path, "lvbench", by_mark(a="Final Answer: A"))
    assert rows == [{"ER": "0.0%", "Rea": "66.7%", "Overall": "66.7%"}]
    server.models["m"] = reply(seen="1s - 3s", box=None)
    anchor("run", path, "-m", "openai/m", "-o", "cited", "--protocol", "grounded")
    assert {row["scores"]["visual_iou"] for row in anchor_av.export("cited")} == {0.5}


def test_moviechat_by_mode_and_a_breakpoint_ends_at_its_frame(run, server):
    def judge(request):
        right = "Who?" in request.text
        if '{"correct"' in request.text:
            return f'{{"correct": {str(right).lower()}}}'
        return f'{{"rating": {5 if right else 2}}}'

    server.models["j"] = judge
    video = {
        "info": {"video_path": "clip.mp4", "fps": 10},
        "global": [{"question": "Who?", "answer": "Al."}, {"question": "Why?", "answer": "Fun."}],
        "breakpoint": [{"time": 19, "question": "Where?", "answer": "Home."}],
    }
    [row] = run(write("v.json", video), "moviechat-1k", "Final Answer: Al.", "--judge", "openai/j")
    assert list(row)[:4] == [
        f"{mode} {what}" for mode in ("Global", "Breakpoint") for what in ("accuracy", "score")
    ]
    assert list(row.values()) == ["50.0%", "3.50", "0.0%", "2.00", "33.3%", "3.00"]
    [request] = [request for request in server.to("m") if "Where?" in request.text]
    assert [number_in(picture) for picture in request.pictures] == [2, 7, 12, 17]


def test_maverix_keeps_its_two_forms_apart(run, server):
    server.models["j"] = lambda r: (
        '{"correct": true}' if '{"correct"' in r.text else '{"rating": 4}'
    )
    eight = [f"option {letter}" for letter in "stuvwxyz"]
    records = [
        {"video": "clip", "question": "Who? (a)", "options": eight, "answer": "H"},
        {"video": "clip", "question": "Who? (b)", "options": eight, "answer": "G"},
        {"video": "clip", "question": "Who? (c)", "answer": "The baker."},
    ]
    path = write("maverix/test.jsonl", records)
    rows = run(path, "maverix", "Final Answer: H", "--media", ".", "--judge", "openai/j")
    assert [(row["Form"], row["Accuracy"]) for row in rows] == [
        ("multiple-choice", "50.0%"),
        ("open-ended", "100.0%"),
    ]


@pytest.mark.parametrize("present", ["clip", "full"])
def test_ego4d_recall_is_the_same_on_either_clock(present, run):
    write_clip(f"videos/{present}.mp4", seconds=4 if present == "clip" else 9)
    queries = [made.query(f"Where? ({mark})") for mark in "abcde"]
    path = write("set/nlq_val.json", made.ego4d_file(made.ego4d(made.nlq(*queries), start=5)))
    # IoU 1, 1/2 and 1/3; nothing cited, which is a miss; a failed call, which is not.
    cited = {"a": "1s - 2s", "b": "1s - 3s", "c": "0s - 3s", "d": None}
    script = by_mark(e=REFUSED, **{m: reply("Here", seen, box=None) for m, seen in cited.items()})
    [row] = run(path, "ego4d", script, "--media", "videos", status=1)
    assert row == {
        "Split": "val",
        "Task": "NLQ",
        "Recall at IoU 0.3": "60.0% to 80.0%",
        "Recall at IoU 0.5": "40.0% to 60.0%",
        "Mean IoU": "0.37 to 0.57",
        "Accuracy": "n/a",
    }


def test_coin_keeps_its_splits_apart(run):
    write_clip("other.mp4", seconds=5)
    database = {
        "clip": made.coin(("sip", (1, 2))),
        "other": made.coin(("sip", (3, 4)), subset="training"),
    }
    rows = run(write("COIN.json", {"database": database}), "coin", reply("Now", box=None))
    assert [(row["Split"], row["Recall at IoU 0.5"]) for row in rows] == [
        ("testing", "100.0%"),
        ("training", "0.0%"),
    ]


def test_thumos_scores_the_answer_and_all_of_the_label_s_time(run):
    write("set/Diving_test.txt", "clip  1 2\nclip  2.5 4\n")
    [row] = run("set", "thumos-14", reply("Diving", box=None), "--media", ".")
    assert list(row.values()) == ["test", "which", "100.0%", "0.0%", "0.40", "100.0%"]
