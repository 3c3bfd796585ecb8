import random
from collections import Counter
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

from anchor_av.building.curation import assign_splits, read_labels
from anchor_av.core.items import Item
from anchor_av.core.modality import NEEDS_MEDIA, class_of, enough_right, screening_warnings
from anchor_av.core.requests import Reply
from anchor_av.core.results import Arm

GIVEN = ("both", "picture", "sound", "neither")


def trials(*counts, of=4):
    return {g: [True] * n + [False] * (of - n) for g, n in zip(GIVEN, counts, strict=True)}


@pytest.mark.parametrize(
    ("counts", "needs"),
    [
        ((4, 2, 2, 2), "joint"),
        # One slip without the sound does not make the sound needed.
        ((4, 3, 1, 1), "visual"),
        ((3, 4, 1, 1), "unsolved"),
        ((0, 0, 0, 3), "guessable"),
    ],
)
def test_doubt_counts_against_keeping(counts, needs):
    assert class_of(trials(*counts), enough=3) == needs


@pytest.mark.parametrize(
    ("options", "count", "enough", "kept", "lost"),
    [
        (2, 4, 4, 0.059, 0.063),
        (3, 6, 5, 0.001, 0.018),
        (4, 4, 3, 0.004, 0.051),
        (5, 5, 3, 0, 0.058),
    ],
)
def test_a_guesser_passes_as_seldom_as_the_manual_says(options, count, enough, kept, lost):
    odds = binom(count, 1 / options).pmf(range(count + 1))
    shares = Counter()
    for counts in product(range(count + 1), repeat=4):
        shares[class_of(trials(*counts, of=count), enough)] += odds[list(counts)].prod()

    assert enough_right(count, 1 / options) == enough
    assert sum(shares[name] for name in NEEDS_MEDIA) == pytest.approx(kept, abs=6e-4)
    assert shares["guessable"] == pytest.approx(lost, abs=6e-4)


_FILES = st.sampled_from("abcdefgh")
_MEMBERS = st.lists(st.tuples(_FILES, st.none() | st.sampled_from("abcd")))


@given(_MEMBERS, st.integers())
def test_no_group_spans_two_splits_in_any_order(members, seed):
    splits = assign_splits(members, (1, 1, 1), seed)

    for group in {group for _, group in members} - {None}:
        assert len({splits[content] for content, own in members if own == group}) == 1
    assert assign_splits(reversed(members), (1, 1, 1), seed) == splits


def test_splits_have_their_shares_depend_on_the_seed_and_stay_when_items_are_added():
    chance = random.Random(0)
    members = [(f"{n}", f"film {chance.randrange(900)}" if n % 2 else None) for n in range(4000)]
    few, many = (assign_splits(members[:end], (70, 10, 20), 0) for end in (1000, 4000))

    assert few.items() <= many.items()
    shares = {name: count / 4000 for name, count in Counter(many.values()).items()}
    assert shares == pytest.approx({"train": 0.7, "validation": 0.1, "test": 0.2}, abs=0.03)
    assert assign_splits(members, (70, 10, 20), 1) != many


@pytest.mark.parametrize(
    ("text", "domain"),
    [
        ("- **Category:** sports.\n- **Domain**: Pets and animals", "Pets & Animals"),
        (
            "Domain: Pets & Animals\nNo.\nCategory: Sports\nDomain: Sports & Adventure",
            "Sports & Adventure",
        ),
        ("Domain: Pets & Animals\nCategory: Sports\nDomain: none fits", None),
        ("Category: Sports or Gaming\nDomain: Pets & Animals", None),
        ("It is about Sports, and Pets & Animals.", None),
    ],
)
def test_labels_are_read_from_the_last_line_of_each_name(text, domain):
    expected = domain and {"category": "Sports", "domain": domain}
    assert read_labels(Reply(status="answered", text=text)) == expected


@pytest.mark.parametrize(
    ("screener", "evaluated", "same"),
    [
        ("openai/gpt-5", "openai/gpt-5-2025-08-07", True),
        ("hf/Qwen/Qwen3-Omni", "openai/qwen/qwen3-omni", True),
        ("anthropic/claude-haiku-4-5", "bedrock/us.anthropic.claude-haiku-4-5-20251001-v1:0", True),
        ("openai/gpt-5", "openai/gpt-5-nano", False),
        ("openai/gpt-4.1", "openai/gpt-5.1", False),
    ],
)
def test_a_screener_is_known_on_another_host_or_date(screener, evaluated, same):
    evidence = [{"model": "mine", "identity": {"model": screener}}, "someone else's field"]
    items = [Item(id="q", media="m", question="?", extra={"screening": e}) for e in evidence]
    arm = Arm(model=evaluated, condition="full", repeats=1, setup=None)

    assert len(list(screening_warnings(items, [arm]))) == same
