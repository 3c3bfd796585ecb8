import numpy as np
import pytest

from anchor_av.benchmarks.jointavbench.tables import jointavbench_tables, sheet_of
from anchor_av.benchmarks.registry import BUILT_IN
from anchor_av.reporting.published import published_tables
from anchor_av.reporting.report import Report
from anchor_av.reporting.subsets import task_average
from support.jointavbench import NUMBERS
from support.runs import cell
from support.scoresheets import FAILED, RIGHT, UNPARSED, WRONG, Scoresheets

# Estimated from a fifth of the questions, and good to about four each.
SIZES = (115, 225, 295, 360, 300, 275, 230, 120, 105, 150, 175, 95, 110, 135, 165)
PUBLISHED = {
    table.name: table
    for table in published_tables(one.published for one in BUILT_IN if one.published)
}
PAPER = {n: [*map(float, row)] for n, *row in PUBLISHED["published:jointavbench-tasks"].rows}


@pytest.fixture
def sheets():
    return Scoresheets("jointavbench")


def report_of(sheets):
    return Report({table.name: table for table in jointavbench_tables(sheets.results())}, (), True)


def add(sheets, task, *cards, **fields):
    for index, card in enumerate(cards):
        sheets.add(f"{task} {index}", card, task=task, **fields)


def add_published(sheets, name, sizes, **fields):
    for code, size, percent in zip(NUMBERS, sizes, PAPER[name], strict=False):
        right = round(size * percent / 100)
        add(sheets, code, *[RIGHT] * right, *[WRONG] * (size - right), **fields)


def test_the_papers_three_qwen_rows_give_its_eight_and_one(sheets):
    for suffix, condition in (("", "full"), (", v", "no-audio"), (", a", "audio-only")):
        add_published(sheets, f"Qwen2.5-Omni 7B{suffix}", [1000] * 15, condition=condition)
    (row,) = report_of(sheets).tables["jointavbench-modalities"].rows
    assert row[-3:] == [15, 8, 1]
    assert PUBLISHED["published:jointavbench-modalities"].rows[0][:3] == ["Qwen2.5-Omni", "8", "1"]


def test_the_published_average_is_the_one_per_question(sheets):
    add_published(sheets, "VideoLLaMA2 7B", SIZES)
    report = report_of(sheets)
    per_question, per_task = (
        100 * cell(report, "jointavbench-averages", f"Per {each}, all").mean
        for each in ("question", "task")
    )
    assert (per_question, per_task) == pytest.approx((46.6, 43.8), abs=0.1)


@pytest.mark.parametrize("name", PAPER)
def test_each_published_row_was_copied_so_that_it_gives_its_own_average(name):
    *tasks, average = PAPER[name]
    assert np.average(tasks, weights=SIZES) == pytest.approx(average, abs=0.25)


def test_both_averages_on_both_denominators(sheets):
    add(sheets, "STL", RIGHT, RIGHT, RIGHT, WRONG, UNPARSED, UNPARSED, FAILED)
    add(sheets, "CRI", RIGHT, UNPARSED)
    report = report_of(sheets)
    (row,) = report.tables["jointavbench-averages"].rows
    estimates = [figure.estimate for figure in row[1:5]]
    assert [each.mean for each in estimates] == [4 / 8, 4 / 5, 1 / 2, (3 / 4 + 1) / 2]
    assert ([each.failed for each in estimates], row[5:]) == ([1] * 4, [2, 3])
    assert cell(report, "jointavbench", "STL").mean == 3 / 6
    assert cell(report, "jointavbench-parsed", "STL").mean == 3 / 4


def test_a_task_whose_calls_all_failed_leaves_no_average_per_task(sheets):
    add(sheets, "STL", RIGHT)
    add(sheets, "CRI", FAILED)
    report = report_of(sheets)
    assert cell(report, "jointavbench-averages", "Per task, all").mean is None
    (row,) = report.tables["jointavbench"].rows
    assert [row[column].value for column in (1, 2, 3, 16)] == [
        "50.0 to 100.0*",
        "100.0",
        "n/a",
        "–*",
    ]


def test_classes_are_pooled_over_questions_and_a_task_counts_under_each_of_its_sounds(sheets):
    add(sheets, "MPO", RIGHT)
    add(sheets, "SPL", WRONG, WRONG, RIGHT)
    add(sheets, "AVDM", WRONG)
    add(sheets, "AFA", RIGHT, RIGHT, WRONG)
    tables = report_of(sheets).tables

    def means(name):
        table = tables[f"jointavbench-{name}"]
        cells = zip(table.columns[1:], table.rows[0][1:], strict=True)
        return {column: f.estimate.mean for column, f in cells if f.estimate.attempted}

    assert means("dimension") == {"Spatial": 1 / 3, "Plot": 3 / 4, "Long-form": 0}
    assert means("span") == {"Single": 1 / 3, "Multi": 3 / 4, "Full": 0}
    assert means("audio") == {
        "Speech": 1 / 2,
        "Vocal traits": 2 / 5,
        "Sound event": 2 / 4,
        "Music": 2 / 4,
    }


def test_a_failure_under_one_condition_cannot_tip_a_task(sheets):
    add(sheets, "STL", RIGHT, FAILED)
    add(sheets, "STL", RIGHT, WRONG, condition="no-audio")
    add(sheets, "STL", RIGHT, WRONG, condition="audio-only")
    (row,) = report_of(sheets).tables["jointavbench-modalities"].rows
    assert [(f.estimate.mean, f.estimate.failed) for f in row[1:4]] == [(1, 1)] * 3
    assert row[4:] == [1, 0, 0]


def test_with_no_question_in_common_there_are_no_counts(sheets):
    for condition, card in (("full", RIGHT), ("no-audio", WRONG), ("audio-only", FAILED)):
        add(sheets, "STL", card, condition=condition)
    assert report_of(sheets).tables["jointavbench-modalities"].rows[0][4:] == [0, None, None]


def test_scene_bins_hold_the_multi_scene_tasks_and_a_gap_is_not_drawn_as_zero(sheets):
    for scenes, card in ((1, RIGHT), (20, WRONG), (21, RIGHT), (61, WRONG)):
        sheets.add(str(scenes), card, task="PTG", scenes=scenes, detected_scenes=50)
    add(sheets, "CSA", RIGHT)
    add(sheets, "CRI", RIGHT, scenes=50)
    table = report_of(sheets).tables["jointavbench-scenes"]
    assert [figure.estimate.mean for figure in table.rows[0][1:]] == [0.5, 1, None, 0, 1]
    assert "No count for 1 question" in table.notes[-1]
    line = table.plot(table).axes[0].lines[0]
    np.testing.assert_equal(line.get_ydata(), [0.5, 1, np.nan, 0])


def test_questions_that_are_left_out_or_deprecated_are_told(sheets):
    add(sheets, "STL", RIGHT, deprecated=True)
    add(sheets, "SPL", WRONG.model_copy(update={"has_cue": False}))
    add(sheets, "counting", WRONG, WRONG)
    table = report_of(sheets).tables["jointavbench"]
    assert table.rows[0][1].estimate.attempted == 1
    for told in ("1 question without the sound", "2 questions without an", "1 question reported"):
        assert told in " ".join(table.notes)


def test_other_protocols_get_no_such_tables():
    sheets = Scoresheets("grounded")
    add(sheets, "STL", RIGHT)
    assert jointavbench_tables(sheets.results()) == []


def average_of_draw(random, films):
    """Tasks of unequal size, on films that are easy or hard for all of them."""
    sheets = Scoresheets("jointavbench")
    for film, ease in enumerate(random.uniform(-0.25, 0.25, films)):
        for task, size, chance in (("STL", 1, 0.3), ("SOER", 6, 0.7), ("CRI", 1, 0.5)):
            for index, draw in enumerate(random.random(size)):
                card = RIGHT if draw < chance + ease else WRONG
                sheets.add(f"{film} {task} {index}", card, task=task, group=film)
    return task_average(sheet_of(sheets.results().systems[0]).tasks.values()).estimate


def test_the_interval_per_task_covers_the_truth_and_is_not_needlessly_wide():
    random = np.random.default_rng(0)
    estimates = [average_of_draw(random, 25) for _ in range(300)]
    low, high = np.array([estimate.interval for estimate in estimates]).T
    assert np.mean((low <= 0.5) & (high >= 0.5)) >= 0.93
    assert np.mean(high - low) < 1.25 * 2 * 1.96 * np.std([each.mean for each in estimates])
    assert average_of_draw(random, 9).interval is None


def test_each_plot_has_its_tables_accuracy(sheets):
    add(sheets, "PTG", RIGHT, scenes=3)
    tables = report_of(sheets).tables
    for name in ("tasks", "dimension", "audio", "span", "scenes"):
        table = tables[f"jointavbench-{name}"]
        assert np.nanmax(table.plot(table).axes[0].lines[0].get_ydata()) == 1
