import re

import pytest

import anchor_av
from support.clips import write_clip
from support.runs import cell, item, reply, write_items
from support.server import Raw


def right_below(limit, fails=()):
    def answer(request):
        number = int(re.search(r"\((\d+)\)", request.text)[1])
        return Raw(400) if number in fails else reply("B" if number < limit else "A")

    return answer


@pytest.fixture
def items(clip):
    return write_items(*(item(str(number), group=str(number)) for number in range(20)))


def test_models_are_paired_on_the_items_that_both_answered(server, items):
    server.models |= {"a": right_below(20, fails=[0, 19]), "b": right_below(10)}
    report = anchor_av.run(items, ["openai/a", "openai/b"], "run")
    pair = ("full", "openai/a", "openai/b", "Correct")
    found = cell(report, "comparisons", "Difference", *pair)
    assert (found.mean, found.scored, found.attempted, found.groups) == (0.5, 18, 20, 18)
    assert 0 < found.interval[0] < 0.5
    assert float(cell(report, "comparisons", "Holm p", *pair)) < 0.01
    assert cell(report, "comparisons", "Range with failures", *pair) == "40.0 to 50.0"


def test_runs_are_paired_on_their_common_items_and_never_on_an_id_alone(server, items):
    server.models["a"] = right_below(20)
    anchor_av.run(items, "openai/a", "old")
    server.models["a"] = right_below(1)
    anchor_av.run(
        write_items(item("0"), item("1"), item("2", question="Another? (2)")), "openai/a", "new"
    )
    report = anchor_av.report(["old", "new"])
    found = cell(
        report, "comparisons", "Difference", "full", "openai/a (old)", "openai/a (new)", "Correct"
    )
    assert (found.mean, found.attempted, found.interval) == (0.5, 2, None)


def test_conditions_are_paired_across_runs(server, items):
    server.models["a"] = lambda request: right_below(20 if request.pictures else 5)(request)
    for condition in ("full", "blind"):
        anchor_av.run(items, "openai/a", condition, conditions=condition)
    report = anchor_av.report(["full", "blind"])
    assert (
        cell(report, "effects", "Difference", "openai/a", "blind", "full", "Correct").mean == -0.75
    )
    assert len(report.tables["effects"].rows) == 1


def test_facets_from_different_panels_are_not_compared(server, clip):
    server.models |= {"a": reply(), "j": '{"rating": 5}', "k": '{"rating": 1}'}
    for judge in "jk":
        anchor_av.run(write_items(item()), "openai/a", judge, judges=f"openai/{judge}")
    compared = [row[3] for row in anchor_av.report(["j", "k"]).tables["comparisons"].rows]
    assert compared == ["Correct", "Right and grounded"]


def test_conditions_asked_with_other_settings_are_not_compared(server, clip):
    server.models["a"] = reply()
    anchor_av.run(write_items(item()), "openai/a", "run", settings=anchor_av.Settings(max_frames=4))
    report = anchor_av.run("items.jsonl", "openai/a", "run", conditions="random-boxes")
    assert "effects" not in report.tables
    assert any("also differ in max_frames" in notice for notice in report.notices)


def test_a_changed_rubric_is_named_and_its_facets_are_not_compared(server, clip, tmp_path):
    server.models |= {"a": reply(), "j": '{"rating": 5}'}
    for run in ("usual", "strict"):
        anchor_av.run(write_items(item()), "openai/a", run, judges="openai/j")
    (tmp_path / "judge-answer.txt").write_text("Be strict. {{ reply }}")
    anchor_av.score("strict", judges="openai/j", prompts=tmp_path)
    report = anchor_av.report(["usual", "strict"])
    assert "Answer" not in [row[3] for row in report.tables["comparisons"].rows]
    assert "Prompts replaced by the user: judge-answer." in report.tables["setup"].notes


def test_failed_repeats_widen_the_bounds(server, clip):
    server.models |= {"a": ["B", Raw(400)], "b": "A"}
    settings = anchor_av.Settings(repeats=2)
    report = anchor_av.run(write_items(item()), ["openai/a", "openai/b"], "run", settings=settings)
    pair = ("full", "openai/a", "openai/b", "Correct")
    assert cell(report, "comparisons", "Range with failures", *pair) == "50.0 to 100.0"


def test_equal_items_on_other_media_are_flagged(server, clip):
    server.models["a"] = reply()
    for run, fps in (("one", 10), ("same", 10), ("other", 5)):
        write_clip(clip, fps=fps)
        anchor_av.run(write_items(item()), "openai/a", run)
    flagged = [
        "the media" in " ".join(anchor_av.report(["one", run]).notices) for run in ("same", "other")
    ]
    assert flagged == [False, True]
