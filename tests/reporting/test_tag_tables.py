import pytest

from anchor_av.benchmarks.registry import Registry
from anchor_av.reporting.leaderboard import leaderboard, tag_tables
from support.scoresheets import RIGHT, Scoresheets


@pytest.mark.parametrize(
    ("protocol", "tags", "kept"),
    [
        ("jointavbench", {"task": "MPO", "detected_scenes": 3, "deprecated": True}, ["deprecated"]),
        ("jointavbench", {"task": "my own"}, ["task"]),
        ("answer", {"task": "MPO"}, ["task"]),
        ("art", {"task": "AA", "template": "AA_0", "voice": "x"}, ["voice"]),
        ("answer", {"benchmark": "Video-MME", "duration": "long", "domain": "x"}, ["domain"]),
        ("grounded", {"benchmark": "COIN", "split": "test", "class": "x"}, ["class"]),
        # LVBench's own table says nothing of grounding.
        (
            "grounded",
            {"benchmark": "LVBench", "question_type": "x"},
            ["benchmark", "question_type"],
        ),
    ],
)
def test_a_tag_that_a_benchmark_breaks_down_gets_no_second_table(protocol, tags, kept):
    sheets = Scoresheets(protocol)
    sheets.add("q", RIGHT, **tags)
    tables = tag_tables(sheets.results(), Registry().covered_tags)
    assert [table.name for table in tables] == [f"tag:{tag}" for tag in kept]


def test_a_tag_table_has_only_the_models_and_the_scores_that_it_applies_to():
    sheets = Scoresheets("answer")
    sheets.add("q", RIGHT, kind="x")
    sheets.add("r", RIGHT, model="asked other items")
    (table,) = tag_tables(sheets.results())
    assert table.columns == ["kind", "Model", "Correct"]
    assert [row[:2] for row in table.rows] == [["x", "m"]]


@pytest.mark.parametrize(
    ("places", "told"), [([3] * 20, True), ([3] * 5, False), ([2, 3] * 10, False)]
)
def test_the_leaderboard_tells_if_the_right_option_is_always_the_same_letter(places, told):
    sheets = Scoresheets("answer")
    for number, place in enumerate(places):
        sheets.add(str(number), RIGHT.model_copy(update={"right_place": place}))
    assert any("right option was D" in note for note in leaderboard(sheets.results()).notes) is told
