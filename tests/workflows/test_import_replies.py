import json
from pathlib import Path

import pytest

import anchor_av
from anchor_av import DataError, SetupError
from anchor_av.api.replies import import_replies
from anchor_av.running.store import open_store
from support.runs import cell, fair_judge, item, reply, rows, write_items

TRACE = "1. Visual Cue:\n- Timeframe: 00:{}-00:{}\n- Description: A bird.\nFinal Answer: a bird"


def write(path, *records):
    return write_items(*records, path=path)


def annotations(*questions, video="/theirs/clip.mp4"):
    return write("data.jsonl", {"videoID": video, "QAs": list(questions)})


def asked(start, end, question="What happens?", answer="a bird"):
    trace = TRACE.format(f"{start + 1:02}", f"{start + 2:02}")
    return {"question": question, "answer": answer, "start": start, "end": end} | {
        "gemini_analysis": trace
    }


def inferred(start, end, question="What happens?", video="/other/clip.mp4", **answers):
    return {"video_path": video, "question": question, "ground_truth_answer": "a bird"} | {
        "clip_start": start,
        "clip_end": end,
        "model_answers": answers,
    }


def judged(question="Why?", text="Final Answer: a bird", start=1, **extra):
    trace = TRACE.format(f"{start:02}", f"{start + 1:02}")
    return {"question": question, "llm_output": text, "correct_answer": trace, **extra}


def info():
    with open_store("run") as store:
        return store.info()


def test_inference_output_joins_by_span_and_counts_from_the_clip():
    data = annotations(asked(10, 14), asked(20, 24))
    early, late = reply(seen="1s - 2s", box=None), reply(seen="2s - 3s", box=None)
    replies = write("out.jsonl", inferred(20, 24, chatgpt=late), inferred(10, 14, chatgpt=early))
    assert import_replies(replies, "run", data=data).complete
    assert [(row["shown"]["clock_origin"], row["scores"]["visual_iou"]) for row in rows()] == [
        (10, 1),
        (20, 0),
    ]
    assert (info().protocol, info().families) == ("anchor", {"chatgpt": "gpt"})
    assert "A bird lands." in Path("run/report.html").read_text()


def test_an_error_is_a_failure_until_a_resumed_line_replaces_it():
    error = "ERROR: Timeout: too slow"
    lines = [inferred(0, 4, a=error, b=error, c="first"), inferred(0, 4, a="later", c=error)]
    report = import_replies(write("out.jsonl", *lines), "run")
    assert [(row["model"], row["status"], row["text"], row["reason"]) for row in rows()] == [
        ("a", "answered", "later", ""),
        ("b", "failed", "", error),
        ("c", "answered", "first", ""),
    ]
    assert cell(report, "leaderboard", "Tokens", "b").mean is None


def test_options_that_were_moved_out_of_the_question_still_join():
    question = "What is it?\n(A) a dog\n(B) a bird"
    replies = write("out.jsonl", inferred(0, 4, question, m="Final Answer: B"))
    native = write_items(item(question="What is it?", options=["a dog", "a bird"], segment=[0, 4]))
    for run, data in enumerate([annotations(asked(0, 4, question, "B")), native, None]):
        import_replies(replies, str(run), data=data)
        assert [row["scores"]["correct"] for row in rows(str(run))] == [1]


def test_a_span_that_overshoots_the_video_joins_the_item_that_was_cut(clip):
    replies = write("out.jsonl", inferred(0, 6.5, m=reply(box=None)))
    import_replies(replies, "run", data=annotations(asked(0, 6.5), asked(0, 3)), media=".")
    assert [(row["status"], row["shown"]["window"]) for row in rows()] == [
        ("answered", [0, 4]),
        ("failed", [0, 3]),
    ]


def test_videos_of_one_name_are_told_apart_by_their_folders():
    same = {"question": "What happens?", "options": []}
    data = write_items(*(item(name, media=f"{name}/1.mp4", **same) for name in "ab"))
    lines = [inferred(None, None, video=f"/x/{name}/1.mp4", m=name) for name in "bac"]
    import_replies(write("out.jsonl", *lines), "run", data=data)
    assert [(row["item"], row["text"]) for row in rows()] == [("a", "a"), ("b", "b")]
    assert info().set_aside[0].startswith("out.jsonl line 3: 2 items have")


def test_public_records_join_to_replies_in_their_own_words(data):
    lines = []
    for line in (data / "anchor/sample.jsonl").read_text().splitlines():
        record = json.loads(line)["annotation"]
        lines += [
            inferred(qa["start"], qa["end"], qa["question"], record["video"]["src"], m=qa["answer"])
            for qa in record["actionAnnotationList"]
        ]
    sample = data / "anchor/sample.jsonl"
    assert import_replies(write("out.jsonl", *lines[::-1]), "run", data=sample).complete
    assert [row["text"] for row in rows()] == [line["model_answers"]["m"] for line in lines]


def test_scoring_input_alone_gives_facets_but_no_interval_or_grounding(server):
    server.models["judge"] = fair_judge
    records = [judged(f"Why {n}?") for n in range(12)] + [judged(text="ERROR: Boom: no")]
    Path("grok_vs_gt.json").write_text(json.dumps(records, indent=2))
    report = import_replies("grok_vs_gt.json", "run", judges="openai/judge")
    found = cell(report, "leaderboard", "Divergence", "grok")
    assert (found.mean, found.interval, found.scored, found.attempted) == (4, None, 12, 13)
    assert not {"gap", "grounding"} & report.tables.keys()


@pytest.mark.parametrize(("clock", "overlap"), [(None, None), ("segment", 1), ("media", 0)])
def test_scoring_input_joins_by_trace_and_its_clock_is_never_guessed(clock, overlap):
    data = annotations(asked(10, 14), asked(20, 24))
    records = [judged("What happens?", reply(box=None), start) for start in (21, 11)]
    assert import_replies(write("m_vs_gt.json", *records), "run", data=data, clock=clock).complete
    assert [row["scores"]["visual_iou"] for row in rows()] == [overlap] * 2


def test_bad_rows_are_named_and_their_items_stay_in_the_denominator(clip):
    Path("mine.csv").write_text(
        "Replies\n\nItem;Text;Status;Repeat\na;B;;\na;A;;\nnobody;B;;\nb;B;fine;\nc;B;;x\nd;;;\n"
    )
    report = import_replies("mine.csv", "run", data=write_items(*map(item, "abcde")))
    correct = cell(report, "leaderboard", "Correct", "mine")
    assert (correct.mean, correct.scored, correct.attempted, report.complete) == (0.5, 2, 5, False)
    starts = ["5: mine already has", "6: no item has", "7: `status` is", "8: `repeat` is"]
    for said, start in zip(info().set_aside, starts, strict=True):
        assert said.startswith(f"mine.csv line {start}")


@pytest.mark.parametrize(("boxes", "overlap"), [(None, None), ("xyxy-1000", 1), ("xyxy-1", None)])
def test_boxes_are_read_only_in_the_convention_that_is_given(clip, boxes, overlap):
    replies = write("m.jsonl", {"item": "q", "text": reply()})
    import_replies(replies, "run", data=write_items(item()), boxes=boxes)
    (row,) = rows()
    assert (row["scores"]["box_iou"], row["scores"]["visual_iou"]) == (overlap, 1)


@pytest.mark.parametrize(("fields", "boxes"), [({}, None), ({"segment": [0, 4]}, "xyxy-1000")])
def test_grounding_that_needs_absent_media_does_not_apply(fields, boxes):
    replies = write("m.jsonl", {"item": "q", "text": reply()})
    report = import_replies(replies, "run", data=write_items(item(**fields)), boxes=boxes)
    assert cell(report, "leaderboard", "Correct", "m").mean == 1
    assert "gap" not in report.tables


def test_later_imports_add_models_and_fill_gaps(clip):
    data = write_items(item("a"), item(1))
    first = write("one.jsonl", {"item": "a", "text": "B"}, {"item": "typo", "text": "A"})
    assert not import_replies(first, "run", data=data).complete
    write("one.jsonl", {"item": "a", "text": None}, {"item": 1, "text": "A"})
    import_replies(first, "run")
    both = [{"item": name, "text": "B", "repeat": n} for name in ("a", "1") for n in (1, 2)]
    report = import_replies(write("x.jsonl", *both), "run", model="two")
    assert report.complete
    means = [cell(report, "leaderboard", "Correct", model) for model in ("one", "two")]
    assert [(found.mean, found.attempted) for found in means] == [(0.5, 2), (1, 4)]
    assert anchor_av.score("run").tables["leaderboard"] == report.tables["leaderboard"]


def test_an_import_cannot_change_what_a_run_was_asked(server, clip):
    server.models["m"] = reply()
    data, replies = write_items(item()), write("m.jsonl", {"item": "q", "text": "B"})
    anchor_av.run(data, "openai/m", "asked")
    with pytest.raises(SetupError, match="made by `anchor run`"):
        import_replies(replies, "asked", data=data)
    import_replies(replies, "run", data=data)
    with pytest.raises(SetupError, match="one protocol"):
        import_replies(replies, "run", protocol="answer")
    with pytest.raises(SetupError, match="words differently"):
        import_replies(replies, "run", data=write_items(item(question="Another?")))
    assert [row["text"] for row in rows()] == ["B"]


@pytest.mark.parametrize(
    ("records", "keywords", "error", "message"),
    [
        ([{"item": "q", "text": "B"}], {}, SetupError, "with --data"),
        ([{"id": "q", "reply": "B"}], {}, DataError, "line 1: the row has"),
        ([{"item": "q", "text": None, "status": "answered"}], {}, DataError, "`text` is empty"),
        ([inferred(0, 1, a="x", b="y")], {"model": "m"}, SetupError, "several models"),
        ([inferred("soon", 1, a="x")], {}, DataError, "`clip_start` is"),
        ([inferred(0, 1, a=["x"])], {}, DataError, "Write the reply as text"),
        ([inferred(0, 1, a="x"), judged()], {}, SetupError, "share nothing"),
        ([judged()], {"data": "items.jsonl"}, DataError, "no reply has an item"),
        ([judged()], {"clock": "wall"}, SetupError, "Choose: media, segment"),
    ],
)
def test_what_cannot_start_says_why(records, keywords, error, message):
    write_items(item())
    with pytest.raises(error, match=message):
        import_replies(write("m.jsonl", *records), "run", **keywords)
