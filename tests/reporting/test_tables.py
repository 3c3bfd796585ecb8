from statistics import fmean

import pytest

import anchor_av
from support.runs import SEEN, cell, item, reply, rows, write_items
from support.server import Raw

WIDE = {"cue": "visual", "spans": [[0, 4]]}
CASES = {
    "grounded": (reply(), {"labelled_by": "human", "tags": {"kind": ["x", "y"]}}),
    "loose": (reply(seen="1s - 4s"), {"labelled_by": "human", "tags": {"kind": "x"}}),
    "silent": ("B", {}),
    "garbled": (reply(seen="00:75 - 00:80"), {}),
    "vague": (reply(seen="0s - 4s"), {"reference": [WIDE]}),
    "wrong": (reply("A"), {"tags": {"kind": "y"}}),
    "unparsed": ("I cannot tell.", {}),
    "machine": (
        reply("C"),
        {"reference": [SEEN | {"labelled_by": "model"}], "labelled_by": "human"},
    ),
    "failed": (Raw(400), {}),
    "unreferenced": ("B", {"reference": []}),
}


@pytest.fixture
def report(server, clip):
    server.models["m"] = lambda r: next(
        s for name, (s, _) in CASES.items() if f"({name})" in r.text
    )
    items = write_items(*(item(name, **fields) for name, (_, fields) in CASES.items()))
    return anchor_av.run(items, "openai/m", "run")


def test_right_answers_are_split_by_their_evidence(report):
    shares = {
        column: 8 * cell(report, "gap", column).mean for column in report.tables["gap"].columns[1:]
    }
    assert 1 < shares.pop("At random") < 3
    assert shares == {
        "Right": 5,
        "Grounded": 4,
        "Right and grounded": 2,
        "Cites elsewhere": 1,
        "Cites nothing": 1,
        "Unreadable": 1,
        "Gap": 3,
        "Whole clip": 1,
    }
    assert (cell(report, "gap", "Right").attempted, cell(report, "gap", "Right").failed) == (9, 1)
    assert cell(report, "leaderboard", "Correct").mean == pytest.approx(6 / 9)
    assert cell(report, "gap-thresholds", "Passes", "openai/m", "0.3").mean == 5 / 8


def test_grounded_is_the_same_in_the_table_and_the_export(report):
    exported = [row for row in rows() if row["scores"]["grounded"] is not None]
    assert cell(report, "gap", "Grounded").mean == fmean(
        row["scores"]["grounded"] for row in exported
    )
    assert all(row["scores"]["grounded"] == (row["finding"] == "grounded") for row in exported)


def test_without_a_witness_the_gap_is_called_an_upper_bound(report):
    assert "upper bound" in report.tables["gap"].title


def test_no_table_has_a_measure_that_the_whole_frame_matches(report):
    assert rows()[0]["scores"]["baseline_point_hit"] == 1
    assert not [c for table in report.tables.values() for c in table.columns if "Point" in c]


@pytest.mark.parametrize(
    ("subset", "replies", "grounded"),
    [
        ("whole clip fails", 7, 3),
        ("whole clip passes", 1, 1),
        ("labelled by human", 2, 1),
        ("labelled by model", 1, 1),
    ],
)
def test_subsets_are_counted_apart(report, subset, replies, grounded):
    found = cell(report, "gap-subsets", "Grounded", "openai/m", subset)
    assert (found.scored, found.mean) == (replies, pytest.approx(grounded / replies))


def test_the_baseline_covers_the_same_replies_as_the_score_beside_it(report):
    own, vague = (
        cell(report, "grounding", "Visual IoU", "openai/m", c) for c in ("its own", "whole clip")
    )
    assert (own.scored, own.attempted, vague.scored) == (8, 9, 8)
    assert vague.mean == pytest.approx((7 * 0.25 + 1) / 8)


def test_outcomes_and_failures_are_counted(report):
    assert list(report.tables["outcomes"].rows[0]) == ["openai/m", 10, 9, 0, 0, 0, 1, 1]
    assert cell(report, "failures", "First item") == "failed"


def test_an_item_counts_under_each_of_its_tag_values(report):
    assert [cell(report, "tag:kind", "Correct", value).mean for value in "xy"] == [1, 0.5]
    assert cell(report, "tag:kind", "Correct", "(none)").attempted == 7


def test_an_exported_row_says_why_a_score_is_null(report):
    exported = {row["item"]: row for row in rows()}
    assert (exported["garbled"]["scores"]["visual_iou"], exported["garbled"]["unscored"]) == (0, {})
    assert exported["failed"]["unscored"]["visual_iou"] == "call failed"
    assert exported["unreferenced"]["scores"]["visual_iou"] is None
    assert "visual_iou" not in exported["unreferenced"]["unscored"]


def test_intervals_count_groups_not_items(server, clip):
    server.models["m"] = reply()
    by_file = anchor_av.run(write_items(*(item(str(n)) for n in range(10))), "openai/m", "run")
    named = anchor_av.run(
        write_items(*(item(str(n), group=str(n)) for n in range(10))), "openai/m", "run"
    )
    by_file, named = (cell(report, "leaderboard", "Correct") for report in (by_file, named))
    assert (by_file.groups, by_file.interval, named.groups) == (1, None, 10)
    assert named.interval[0] < 1


def test_agreement_uses_only_replies_that_every_judge_rated(server, clip):
    def judge(**ratings):
        return lambda r: next(
            f'{{"rating": {v}}}' for k, v in ratings.items() if f"({k})" in r.text
        )

    server.models |= {"m": reply(), "j": judge(a=1, b=5, c=3), "k": judge(a=2, b=5, c=9)}
    items = write_items(item("a"), item("b"), item("c"))
    report = anchor_av.run(items, "openai/m", "run", judges=["openai/j", "openai/k"])
    pair = ("openai/m", "Answer", "openai/j and openai/k")
    assert cell(report, "agreement", "Replies", *pair) == 2
    assert cell(report, "agreement", "Value", *pair) == pytest.approx(1 - 1 / 13)


def test_runs_that_differ_are_named_and_flagged(server, clip):
    server.models["m"] = reply()
    for protocol in ("grounded", "anchor"):
        anchor_av.run(write_items(item()), "openai/m", protocol, protocol=protocol)
    report = anchor_av.report(["grounded", "anchor"])
    assert [row[0] for row in report.tables["gap"].rows] == [
        "openai/m (grounded)",
        "openai/m (anchor)",
    ]
    assert any("differ in protocol" in notice for notice in report.notices)
