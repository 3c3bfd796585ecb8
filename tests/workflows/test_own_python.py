"""A user's own data, models, metrics, conditions and prompts, as a notebook would give them."""

import io
import json
import logging
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy import stats

import anchor_av
from anchor_av import AnchorError, Item, Settings, UserCodeError
from anchor_av.plugins import CallError, Metric, Picture
from support import runs
from support.runs import cell, item, rows

pytestmark = pytest.mark.usefixtures("clip")
ITEMS = [item(f"q{number}", group=f"g{number}") for number in range(12)]
FEW = Settings(max_frames=4, max_side=32)


def run(data=ITEMS[:2], models=None, out="run", **options):
    return anchor_av.run(data, models or right, out, **{"settings": FEW} | options)


def right(request):
    return runs.reply()


def wrong(request):
    return "Final Answer: A"


def length(item, reply):
    return len(reply.text) + int(item.id[1:]) ** 2


def pictures(request):
    return [part for part in request.parts if isinstance(part, Picture)]


class Recorder:
    def __init__(self, text="Final Answer: B"):
        self.text, self.requests = text, []

    def __call__(self, request):
        self.requests.append(request)
        return self.text


def as_data_set(records):
    import datasets

    found = datasets.Dataset.from_list([records[0] | {"id": "x", "answer": "x"}, *records])
    return found.select([1, 2]).class_encode_column("answer")


@pytest.mark.parametrize(
    "form",
    [list, iter, pd.DataFrame, as_data_set, lambda records: [Item(**one) for one in records]],
)
def test_data_in_memory_gives_the_items_that_a_file_would(form):
    records = [
        {
            "id": name,
            "media": "clip.mp4",
            "question": "Which?",
            "options": ["x", "y"],
            "answer": "y",
        }
        for name in "ab"
    ]
    assert anchor_av.load(form(records)) == anchor_av.load(runs.write_items(*records))


def test_a_data_frames_gaps_paths_and_arrays_are_read_as_a_files_would_be():
    frame = pd.DataFrame(
        {
            "video": [Path("clip.mp4")] * 2,
            "Frage": ["One?", "Two?"],
            "options": [np.array(["x", "y"]), None],
            "answer": ["x", np.nan],
        }
    )
    first, second = anchor_av.load(frame, columns={"question": "Frage"})
    assert (first.options, first.answer, second.options, second.answer) == (
        ("x", "y"),
        "x",
        (),
        None,
    )


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"data": 7}, "type int is not data"),
        ({"data": ITEMS[0]}, "type dict is not data"),
        ({"data": ["clip.mp4"]}, "Record 1 of the data is of type str"),
        ({"data": []}, "empty"),
        ({"data": [item(answer="a cat")]}, "<data> line 1: .*not one of the options"),
        ({"models": [7]}, "not a model"),
        ({"models": [partial(right), right]}, "Two models are named right"),
        ({"metrics": [7]}, "7 is not a metric"),
        ({"metrics": [lambda item, reply: 1]}, "needs a name"),
        ({"metrics": [right]}, r"must take \(item, reply\)"),
        ({"metrics": [Metric(length, name="correct")]}, "named correct already"),
        ({"conditions": [right]}, r"must take \(frames, sound\)"),
        ({"conditions": [7]}, "7 is not a condition"),
        ({"parser": 7}, "7 is not a parser"),
        ({"prompt": 7}, "The prompt is 7"),
        ({"prompt": "{% if %}"}, "The prompt line"),
        ({"benchmark": 7}, "not a benchmark"),
        ({"settings": {"fps": 1}}, "Settings"),
    ],
)
def test_a_wrong_type_is_refused_before_anything_is_written(given, message):
    with pytest.raises(AnchorError, match=message):
        run(**given)
    assert not Path("run").exists()


def test_a_metric_gets_the_interval_paired_test_plot_and_latex_that_ours_do():
    def correct_again(item, reply):
        return reply.answer == item.answer

    report = run(ITEMS, [right, wrong], metrics=[length, correct_again])
    values = [row["scores"]["length"] for row in rows() if row["model"] == "right"]
    assert values == [len(runs.reply()) + number**2 for number in range(12)]
    mean = cell(report, "leaderboard", "length", "right")
    assert mean.mean == pytest.approx(np.mean(values))
    by_t = stats.t.interval(0.95, 11, np.mean(values), stats.sem(values))
    assert mean.interval == pytest.approx(by_t, rel=0.1)
    paired = {row[3]: row[4:6] for row in report.tables["comparisons"].rows}
    assert paired["correct_again"] == paired["Correct"]
    assert paired["length"][0].mean == len(runs.reply()) - len(wrong(None))
    assert report.value("comparisons", "Holm p", "correct_again") < 0.001
    assert r"correct\_again" in anchor_av.render_report(report, "tex")
    anchor_av.report("run", format="json", plots="plots")
    assert "length" in Path("plots/metric_length.svg").read_text()


def test_a_metric_is_missing_for_a_failed_call_and_absent_where_it_returns_none():
    def flaky(request):
        if "(q0)" in request.parts[-1]:
            raise CallError("No.", "request")
        return runs.reply()

    def start(item, reply):
        return None if item.id == "q1" else reply.citations[0].written[0][0]

    found = cell(run(ITEMS[:3], flaky, metrics=start), "leaderboard", "start", "flaky")
    assert (found.mean, found.attempted, found.scored) == (1, 2, 1)
    assert [row["unscored"].get("start") for row in rows()] == ["call failed", None, None]


def test_values_outlive_their_code_but_never_stand_for_a_changed_item():
    before = run(metrics=[length]).value("leaderboard", "length", "right")
    assert anchor_av.score("run").value("leaderboard", "length", "right") == before
    report = run([ITEMS[0], ITEMS[1] | {"answer": "a dog"}])
    assert [row["unscored"].get("length") for row in rows()] == [None, "not measured"]
    assert "The metric length has no value for 1 reply" in " ".join(report.notices)
    assert "length" not in anchor_av.score("run", metrics=[]).tables["leaderboard"].columns


def test_two_versions_of_a_metric_are_not_compared():
    run(out="a", metrics=[length])
    run(out="b", metrics=[Metric(lambda item, reply: 1, name="length")])
    report = anchor_av.report(["a", "b"], format="json")
    assert "the code of the metric length" in " ".join(report.notices)
    assert "length" not in [row[3] for row in report.tables["comparisons"].rows]


@pytest.mark.parametrize(
    ("metric", "message"),
    [
        (Metric(lambda item, reply: 1 / 0, name="m"), r"(?s)on item q0.*1 / 0.*ZeroDivisionError"),
        (Metric(lambda item, reply: float("nan"), name="m"), "returned nan"),
        (Metric(lambda item, reply: "high", name="m"), "returned 'high'"),
        (Metric(lambda item, reply: 80, name="m", unit="percent"), "from 0 to 1"),
    ],
)
def test_a_faulty_metric_is_blamed_and_loses_no_reply(metric, message):
    model = Recorder()
    with pytest.raises(UserCodeError, match=message):
        run(models=model, metrics=[metric])
    assert run(models=model).complete
    assert len(model.requests) == 2


def test_a_condition_changes_what_is_sent_and_is_recorded_and_keyed_on_its_code():
    def painted(level):
        def flat(frames, sound):
            for frame in frames:
                frame.pixels[:] = level
            return frames[:2], sound

        return flat

    model = Recorder()
    for level in (10, 10, 200):
        report = run(ITEMS[:1], model, conditions=["full", painted(level)])
    sent = [
        [np.asarray(Image.open(io.BytesIO(p.jpeg))) for p in pictures(r)] for r in model.requests
    ]
    assert sorted(len(frames) for frames in sent) == [2, 2, 4]
    assert [round(frames[0].mean()) for frames in sent if len(frames) == 2] == [10, 200]
    assert all(frames[0].std() > 5 for frames in sent if len(frames) == 4)
    full, changed = (row["shown"] for row in rows())
    assert (changed["changed_by"], changed["frame_seconds"]) == ("flat", full["frame_seconds"][:2])
    assert report.value("effects", "Difference", "flat", "Correct") == 0


def test_a_prompt_and_its_parser_decide_what_is_asked_and_read():
    def boxed(text):
        return text.partition("<<")[2].partition(">>")[0] or None

    model = Recorder("Final Answer: A <<B>>")
    report = run(models=model, prompt="Q: {question}\n{options}\nUse <<letter>>.", parser=boxed)
    asked = min(request.parts[-1] for request in model.requests)
    assert asked.endswith("Q: What is it? (q0)\nA. a dog\nB. a bird\nC. a fish\nUse <<letter>>.")
    assert report.value("leaderboard", "Correct", "Recorder") == 1
    assert "gap" not in report.tables
    assert anchor_av.score("run").value("leaderboard", "Correct", "Recorder") == 1
    assert anchor_av.score("run", parser=lambda text: "C").value("leaderboard", "Correct") == 0
    assert len(model.requests) == 2


def test_frames_sends_exactly_so_many_and_several_make_a_sweep():
    def needs_eight(request):
        return f"Final Answer: {'B' if len(pictures(request)) >= 8 else 'A'}"

    model = Recorder()
    run(ITEMS[:1], model, "exact", settings=Settings(frames=32, max_side=32))
    assert len(pictures(model.requests[0])) == 32
    run(models=needs_eight, settings=Settings(frames=8, max_side=32))
    report = run(models=needs_eight, settings=Settings(frames=(2, 8, 16), max_side=32))
    table = report.tables["frames"]
    assert (table.columns, [c.mean for c in table.rows[0][1:]]) == (
        ["Model", "2", "8", "16"],
        [0, 1, 1],
    )
    assert list(table.plot(table).axes[0].lines[0].get_ydata()) == [0, 1, 1]
    assert cell(report, "usage", "Calls", "needs_eight") == 6
    assert len(report.tables["leaderboard"].rows) == 3


def test_exported_rows_hold_the_question_the_answer_and_both_sets_of_spans():
    run([item(segment=[0.5, 4])], settings=Settings(clock="segment", max_side=32))
    (row,) = rows()
    assert (row["question"], row["right_answer"]) == ("What is it? (q)", "a bird")
    assert row["reference_spans"] == [{"cue": "visual", "start": 1, "end": 2}]
    assert row["cited_spans"] == [{"cue": "visual", "start": 1.5, "end": 2.5}]
    flat = pd.read_csv(io.StringIO("".join(anchor_av.export_lines("run", "csv"))))
    assert json.loads(flat["cited_spans"][0]) == row["cited_spans"]


def test_an_audit_runs_a_models_file_only_if_the_user_names_it(anchor):
    Path("mine.py").write_text(f"def model(request):\n    return {runs.reply('a bird')!r}\n")
    assert anchor("run", runs.write_items(item()), "-m", "mine.py:model", "-o", "run").status == 0
    assert "Add -m mine.py:model" in anchor("audit", "run").err
    assert anchor("audit", "run", "-m", "mine.py:model").status == 0
    assert rows()[0]["audit"]["verdict"] == "prior-driven"


def test_a_run_that_asks_nothing_says_how_old_its_replies_are(caplog):
    with caplog.at_level(logging.WARNING):
        run()
        assert "old" not in caplog.text
        run()
    assert "Nothing was asked of right: its stored replies are under a minute old" in caplog.text
