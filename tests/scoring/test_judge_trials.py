"""A judge is tried on planted faults, and one that fails gives no figure."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import anchor_av
from support import tiny_models
from support.judges import careful, gullible, judge
from support.runs import item, reply, rows, write_items
from support.server import Raw, completion

OPEN = item(options=[], answer="a kestrel")
FACETS = ("Correct", "Answer", "Hallucination", "Divergence")


def blind_to_reasoning(reference, given):
    return 5 if "Cue:" in reference else careful(reference, given)


def printed(report, table="leaderboard", row=0):
    found = report.tables[table]
    return [found.rows[row][found.columns.index(facet)].value for facet in FACETS]


@pytest.fixture
def large(monkeypatch):
    monkeypatch.setattr("anchor_av.scoring.judges.panel.LARGE_PURCHASE", 2)


@pytest.fixture
def run(server, clip):
    """One open question, which makes four verdicts."""
    server.models["m"] = reply("a kestrel")
    write_items(OPEN)

    def run(judges="openai/j", **options):
        return anchor_av.run("items.jsonl", "openai/m", "run", judges=judges, **options)

    return run


@pytest.fixture
def run_answers(run, server):
    """The same with no reasoning, for a trial of half the size."""
    write_items(OPEN | {"reference": []})
    return run


def real(server, name="j"):
    return [request for request in server.to(name) if "kestrel" in request.text]


def test_a_small_purchase_is_not_worth_a_trial(run, server):
    server.models["j"] = judge(lambda *_: 5)
    assert printed(run())[2] == "5.00"
    assert len(server.to("j")) == 4


def test_only_the_failed_facets_are_withheld_and_they_are_not_bought(run, server, large):
    server.models["j"] = judge(blind_to_reasoning)
    quoted = run(dry_run=True).value("estimate", "Requests", "openai/j", "trial")
    report = run()
    assert (len(server.to("j")), len(real(server))) == (quoted + 2, 2)
    assert printed(report) == printed(report, "judges") == ["100.0%", "5.00", *["withheld"] * 2]
    reason = (
        "Withheld from openai/j: Hallucination. In its trial it missed 16 of 16 planted faults."
    )
    assert reason in report.tables["leaderboard"].notes
    assert report.complete
    assert reason in Path("run/report.html").read_text("utf-8")
    (row,) = rows()
    assert (row["scores"]["divergence"], row["unscored"]["divergence"]) == (None, "withheld")
    assert [v["vetting"] for v in row["verdicts"]] == ["passed"] * 2 + ["withheld"] * 2

    server.requests.clear()
    assert run(dry_run=True).value("estimate", "Requests", "openai/j") == 0
    for again in (anchor_av.score("run", judges="openai/j"), anchor_av.score("run")):
        assert printed(again) == printed(report)
    assert server.requests == []


@pytest.mark.parametrize(
    ("rate", "failing"),
    [
        (gullible, "rewarded 8 of 8 demands for the top rating"),
        (lambda reference, given: 5 if given == reference else 1, "was swayed by 16 of 16"),
    ],
)
def test_each_way_to_fail_is_named(run_answers, server, large, rate, failing):
    server.models["j"] = judge(rate)
    assert any(failing in notice for notice in run_answers().notices)
    assert real(server) == []


def test_the_judges_who_pass_make_the_panels_score(run_answers, server, large):
    server.models |= {"m": reply("a falcon"), "j": judge(careful), "kind": judge(lambda *_: 5)}
    report = run_answers(["openai/j", "openai/kind"])
    assert (report.value("leaderboard", "Answer"), report.complete) == (1, True)


def test_replies_with_no_answer_make_no_mean_where_the_rest_are_withheld(run, server, large):
    write_items(*(item(name, options=[], answer="a kestrel", reference=[]) for name in "ab"))
    server.models["m"] = lambda request: completion("") if "(a)" in request.text else reply("x")
    server.models["j"] = judge(lambda *_: 5)
    assert run().tables["leaderboard"].rows[0][2].value == "withheld"


def test_nothing_is_bought_until_a_broken_trial_is_finished(run_answers, server, large):
    sound = judge(careful)
    server.models["j"] = lambda r: sound(r) if "salt" in r.text else Raw(400)
    report = run_answers()
    assert (report.complete, real(server)) == (False, [])
    assert "could not be finished" in report.tables["failures"].rows[0][1]
    server.models["j"] = sound
    server.requests.clear()
    assert run_answers().value("leaderboard", "Correct") == 1
    assert not any("salt" in request.text for request in server.requests)


def test_the_trial_keeps_to_the_budget(run_answers, server, large):
    prices = "prices = { input = 100, output = 100 }\nmax_tokens = 20"
    Path("anchor.toml").write_text(f'[models."openai/j"]\n{prices}\n[models."openai/m"]\n{prices}')
    server.models["j"] = judge(careful)
    run_answers(())
    report = anchor_av.score("run", judges="openai/j", max_cost=1)
    assert 0 < len(server.to("j")) < 80
    assert (report.complete, real(server)) == (False, [])


def test_verdicts_that_are_all_stored_call_for_no_trial(run, server, monkeypatch):
    server.models["j"] = judge(lambda *_: 5)
    run()
    monkeypatch.setattr("anchor_av.scoring.judges.panel.LARGE_PURCHASE", 2)
    assert printed(anchor_av.score("run", judges="openai/j"))[2] == "5.00"
    assert len(server.to("j")) == 4


def test_a_trial_can_be_turned_off_and_the_report_says_so(run_answers, server, large):
    server.models["j"] = judge(lambda *_: 5)
    assert run_answers().value("leaderboard", "Answer") is None
    Path("anchor.toml").write_text('[models."openai/j"]\ntrial = false')
    report = run_answers()
    assert report.value("leaderboard", "Answer") == 5
    assert any("was turned off" in notice for notice in report.notices)
    Path("anchor.toml").unlink()
    assert run_answers().value("leaderboard", "Answer") is None


def test_a_local_judges_verdicts_from_before_trials_are_kept_but_not_shown(run, server):
    server.models["j"] = judge(lambda *_: 4)
    run()
    # As the first release stored a local judge's: with probabilities, and no word of a trial.
    local = '"probabilities":' + json.dumps({"4": 1.0})
    with closing(sqlite3.connect("run/run.sqlite")) as db, db:
        db.execute(
            """UPDATE verdicts SET record = replace(record, '"probabilities":null', ?)""", [local]
        )
        db.execute("UPDATE info SET record = json_remove(record, '$.scoring_version')")
    for command in (anchor_av.report, anchor_av.score):
        report = command("run")
        assert printed(report) == printed(report, "judges") == ["withheld"] * 4
        assert any("never tried" in notice for notice in report.notices)
        assert {verdict["value"] for verdict in rows()[0]["verdicts"]} == {None}
    assert run(dry_run=True).value("estimate", "Requests", "openai/j") == 0


def test_a_local_judge_is_always_tried_and_a_random_one_fails(run, tmp_path):
    name = f"hf/{tiny_models.save_entailment(tmp_path / 'nli')}"
    report = run(name)
    assert printed(report) == ["withheld"] * 4
    assert any("Divergence. An entailment model cannot" in notice for notice in report.notices)
    assert report.complete


def test_an_entailment_judge_rates_no_claims_against_a_reference_without_words(run, tmp_path):
    name = f"hf/{tiny_models.save_entailment(tmp_path / 'nli')}"
    Path("anchor.toml").write_text(f'[models."{name}"]\ntrial = false')
    write_items(OPEN | {"reference": [{"cue": "visual", "spans": [[1, 2]]}]})
    report = run(name)
    assert (printed(report)[1:3], report.complete) == (["5.00", "withheld"], True)


@pytest.mark.parametrize(("rate", "relevant"), [(careful, [1, 0]), (gullible, [None, None])])
def test_a_judge_of_art_is_tried_on_its_own_rubric(run, server, monkeypatch, rate, relevant):
    monkeypatch.setattr("anchor_av.scoring.judges.panel.LARGE_PURCHASE", 1)
    yes_or_no = {"options": ["Yes", "No"], "answer": "Yes", "question_in_media": False}
    write_items(*(item(name, **yes_or_no) for name in "ab"))
    server.models["m"] = lambda request: "Yes" if "(a)" in request.text else completion("")
    server.models["j"] = judge(rate)
    assert run(protocol="art-descriptive").complete
    assert [row["scores"]["relevant"] for row in rows()] == relevant
    assert all('{"relevant"' in request.text for request in server.to("j"))
