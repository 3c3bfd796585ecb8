import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import anchor_av
from anchor_av.scoring.conciseness import conciseness, count_tokens, cut_points
from support.runs import cell, item, write_items
from support.server import Raw


@pytest.mark.parametrize(
    ("text", "tokens"),
    [("tiktoken is great!", 6), ("お誕生日おめでとう", 9), ("<|endoftext|>", 7), ("", 0)],
)
def test_counts_are_those_of_cl100k_base(text, tokens):
    assert count_tokens(text) == tokens


def test_a_huge_reply_is_counted_too():
    assert count_tokens(" word" * 300_000) == 300_000


@given(st.lists(st.integers(1, 4096), min_size=1))
def test_cut_points_are_linear_percentiles(counts):
    assert cut_points(counts) == pytest.approx(np.percentile(counts, [20, 40, 60, 80]))


def test_a_count_on_a_cut_point_takes_the_better_score():
    counts = [10, 20, 30, 40, 50, 60]
    assert [conciseness(count, cut_points(counts)) for count in counts] == [5, 5, 4, 3, 2, 1]
    assert conciseness(7, cut_points([7, 7, 7])) == 5


def test_the_pool_is_the_reports_models_on_their_common_items(server, clip):
    server.models["terse"] = "B"
    server.models["wordy"] = lambda r: Raw(400) if "(c)" in r.text else "Well then, I choose B."
    write_items(item("a"), item("b"), item("c"))
    for name in ("terse", "wordy"):
        alone = anchor_av.run("items.jsonl", f"openai/{name}", name)
        assert "Conciseness" not in alone.tables["leaderboard"].columns
    both = anchor_av.report(["terse", "wordy"])
    terse, wordy = (
        cell(both, "leaderboard", "Conciseness", f"openai/{n}") for n in ("terse", "wordy")
    )
    assert (terse.mean, terse.scored, wordy.mean) == (5, 2, 2)
    assert "openai/terse, openai/wordy on 2 common items" in both.tables["leaderboard"].notes[1]
