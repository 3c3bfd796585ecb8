from pathlib import Path
from statistics import fmean

import krippendorff
import numpy as np
import pytest
from scipy.stats import spearmanr
from sklearn.metrics import cohen_kappa_score

from anchor_av.core.items import Item
from anchor_av.core.results import Arm, RunInfo, Scorecard, Verdict
from anchor_av.formats.ratings import read_ratings
from anchor_av.reporting.judges.panel import judge_tables
from anchor_av.reporting.plots import kappa_heatmaps
from anchor_av.reporting.report import Report
from anchor_av.reporting.results import ModelResults, Results, Row
from anchor_av.running.protocols import GROUNDED
from anchor_av.running.store import RowKey
from support.runs import cell


def system(model, given, per_group=1):
    """`given` has each judge's rating of each reply. A name's first letter is its family."""
    arm = Arm(model=model, condition="full", repeats=1, setup=None)
    info = RunInfo(
        toolkit_version="",
        data="",
        protocol="grounded",
        prompts="",
        arms=(arm,),
        judges=tuple(given),
        families={name: name[0] for name in (model, *given)},
    )
    rows = []
    for number, values in enumerate(zip(*given.values(), strict=True)):
        name = f"q{number}"
        verdicts = [
            Verdict(judge=judge, facet="answer", value=value)
            for judge, value in zip(given, values, strict=True)
        ]
        votes = [value for value in values if value is not None]
        scores = {"answer": fmean(votes)} if votes else {}
        card = Scorecard(status="answered", verdicts=verdicts, scores=scores)
        item = Item(id=name, media=f"{number // per_group}.mp4", question="?")
        rows.append(
            Row(RowKey(name, model, "full", 0), "", item, number, number // per_group, card, None)
        )
    return ModelResults(model, model, arm, info, GROUNDED, None, rows, [])


def report(*systems, ratings=None):
    if ratings:
        Path("people.csv").write_text(ratings)
    tables = judge_tables(Results(list(systems), []), read_ratings("people.csv") if ratings else ())
    return Report({table.name: table for table in tables}, (), True)


def simulated(seed, lenient=(), biased=(), models=("a1", "b1", "z1"), judges=("aj", "bj", "cj")):
    """Models of unequal quality, and judges whose whims are shared within each of 15 groups."""
    chance = np.random.default_rng(seed)
    systems = []
    for rank, model in enumerate(models):
        quality = 2 + 0.4 * rank + chance.normal(0, 0.2, 45)
        given = {
            judge: quality
            + (judge in lenient)
            + 0.5 * (judge in biased and judge[0] == model[0])
            + np.repeat(chance.normal(0, 0.2, 15), 3)
            + chance.normal(0, 0.1, 45)
            for judge in judges
        }
        systems.append(system(model, given, per_group=3))
    return report(*systems)


def test_no_judges_give_no_tables():
    assert not report(system("m", {})).tables


def test_alpha_also_uses_replies_with_a_failed_verdict():
    given = {"a": [1, 2, 5, 4, None], "b": [1, 3, 5, None, None], "c": [2, 2, None, 5, 3]}
    built = report(system("m", given))
    row = ("m", "Answer", "all", "Krippendorff's alpha")
    matrix = np.array(list(given.values()), dtype=float)
    expected = krippendorff.alpha(matrix, level_of_measurement="ordinal")
    assert cell(built, "agreement", "Value", *row) == pytest.approx(expected)
    assert cell(built, "agreement", "Replies", *row) == 4
    assert cell(built, "agreement", "Replies", "m", "Answer", "a and b") == 2


def test_the_heat_map_shows_the_tables_kappas_and_what_is_undefined():
    built = report(
        system("m", {"a": [1, 3, 5], "b": [2, 3, 4.6]}), system("n", {"c": [4, 4], "a": [4, 4]})
    )
    kappa = cell(built, "agreement", "Value", "m", "Answer", "a and b")
    assert built.tables["kappas"].rows[1] == ["Answer", "b", kappa, "", "n/a"]
    panel, _ = kappa_heatmaps(built.tables["kappas"]).axes
    assert panel.get_title() == "Answer"
    assert {text.get_position(): text.get_text() for text in panel.texts} == {
        **dict.fromkeys([(0, 1), (1, 0)], f"{kappa:.2f}"),
        **dict.fromkeys([(0, 2), (2, 0)], "undefined"),
        **dict.fromkeys([(1, 2), (2, 1)], "n/a"),
    }


def test_leniency_is_not_bias_and_bias_is_found_at_its_true_size():
    runs = [simulated(seed, lenient=["aj"], biased=["bj"]) for seed in range(100)]
    for judge, true in {"aj": 0, "bj": 0.5}.items():
        found = [cell(run, "bias", "Bias", judge) for run in runs]
        assert fmean(each.mean for each in found) == pytest.approx(true, abs=0.03)
        assert 0.9 <= fmean(each.interval[0] < true < each.interval[1] for each in found) < 1
    leniency = fmean(cell(run, "bias", "Leniency", "aj").mean for run in runs)
    assert leniency == pytest.approx(1, abs=0.03)


def test_two_families_cannot_tell_whose_bias_it_is():
    built = simulated(0, biased=["bj"], models=["a1", "b1"], judges=["aj", "bj"])
    assert cell(built, "bias", "Bias", "aj").mean == pytest.approx(0.5, abs=0.25)
    assert "includes the other judge's bias" in cell(built, "bias", "Remark", "aj")


def test_a_harsh_judges_failures_are_counted_and_make_no_bias():
    built = report(
        system("a1", {"aj": [4, 4, None], "bj": [4, 4, 4], "cj": [1, None, None]}),
        system("z1", {"aj": [4, 4, 4], "bj": [4, 4, 4], "cj": [1, 1, 1]}),
    )
    bias = cell(built, "bias", "Bias", "aj")
    assert (bias.mean, bias.interval, bias.scored, bias.failed) == (pytest.approx(0), None, 5, 1)


@pytest.mark.parametrize(
    ("models", "judges", "remark"),
    [
        (["a1", "b1"], ["aj"], "needs a judge of another family"),
        (["a1", "b1"], ["aj", "ak"], "needs a judge of another family"),
        (["a1", "a2"], ["aj", "bj"], "judged no model of another family"),
        (["b1", "c1"], ["aj", "bj"], "judged no model of its own family"),
    ],
)
def test_bias_says_why_it_does_not_apply(models, judges, remark):
    row = simulated(0, models=models, judges=judges).tables["bias"].rows[0]
    assert row == ["aj", "a", "all", "n/a", "n/a", remark]


def test_judges_and_the_panel_are_set_against_peoples_mean():
    first, second, judged = [1, 2, 4, 5, 3], [1, 4, 4, 3, 3], [2, 3, 5, 5, None]
    lines = [
        f"q{n},{who},{r}"
        for who, own in (("first", first), ("second", second))
        for n, r in enumerate(own)
    ]
    built = report(
        system("m", {"a": judged, "b": [3, 3, 3, 3, 3]}),
        ratings="\n".join(["item,rater,answer", *lines]),
    )
    people = [1, 3, 4, 4]
    kappa = cohen_kappa_score(judged[:4], people, labels=range(1, 6), weights="quadratic")
    assert cell(built, "people", "Kappa", "Answer", "a") == pytest.approx(kappa)
    rho = spearmanr(judged[:4], people).statistic
    assert cell(built, "people", "Spearman", "Answer", "a") == pytest.approx(rho)
    difference = cell(built, "people", "Mean difference", "Answer", "a")
    assert (difference.mean, difference.failed) == (0.75, 1)
    assert cell(built, "people", "Spearman", "Answer", "b") is None
    assert cell(built, "people", "Mean difference", "Answer", "Panel").mean == pytest.approx(0.3)
    alpha = krippendorff.alpha([first, second], level_of_measurement="ordinal")
    assert cell(built, "raters", "Krippendorff's alpha") == pytest.approx(alpha)
    assert cell(built, "raters", "Spearman") == pytest.approx(
        spearmanr(first + second, second + first)[0]
    )
    assert "unused-ratings" not in built.tables


def test_ratings_that_fit_no_one_reply_are_listed():
    ratings = (
        "item,model,condition,facet,rating\nq0,m,,answer,4\ngone,m,,answer,4\nq0,x,,answer,4\n"
        "q0,,,answer,4\nq0,m,full,answer,1\nq0,m,,divergence,4\n"
    )
    built = report(system("m", {"a": [5]}), system("n", {"a": [1]}), ratings=ratings)
    assert cell(built, "people", "Mean difference").mean == 1
    assert [(row[0][:14], row[2]) for row in built.tables["unused-ratings"].rows] == [
        ("No item has th", "people.csv line 3"),
        ("The item has n", "people.csv line 4"),
        ("Several replie", "people.csv line 5"),
        ("The same perso", "people.csv line 6"),
        ("No judge was a", "people.csv line 7"),
    ]
