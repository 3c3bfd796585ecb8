import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

import anchor_av
from anchor_av.api.judges import check_judges
from anchor_av.cli.evaluation import app
from anchor_av.core.requests import Prose
from anchor_av.core.results import Verdict
from anchor_av.reporting.judges.checks import check_tables
from anchor_av.reporting.report import Report
from anchor_av.scoring.judges.trials import BUNDLED, cases_of, plant
from anchor_av.scoring.judges.verdicts import verdict_form
from support.judges import careful, gullible, judge
from support.runs import cell, item, reply, write_items
from support.server import Raw


def without_paraphrases():
    """The bundled items with only the changes that a judge who compares words can see through."""
    records = [json.loads(line) for line in BUNDLED.read_text("utf-8").splitlines()]
    for record in records:
        del record["extra"]["judge_check"]["paraphrase"]
    return write_items(*records)


def means(report, table, column):
    found = report.tables[table]
    place = found.columns.index(column)
    return {row[1:3]: row[place].estimate.mean for row in map(tuple, found.rows)}


def test_a_judge_who_compares_catches_every_fault_and_ignores_the_rest(server):
    server.models["j"] = judge(careful)
    report = check_judges("openai/j", without_paraphrases())
    assert report.complete
    outcomes = {row[1]: row[-1] for row in report.tables["summary"].rows}
    assert outcomes == dict.fromkeys(("Correct", "Answer", "Hallucination", "Divergence"), "passes")
    few = check_judges("openai/j", "items.jsonl", limit=1)
    assert few.value("summary", "Outcome", "openai/j", "Answer") == "too few items"
    assert set(means(report, "faults", "Caught").values()) == {1}
    assert set(means(report, "harmless", "Ignored").values()) == {1}
    row = ("openai/j", "reordered logic", "Divergence")
    caught = cell(report, "faults", "Caught", *row)
    assert (caught.attempted, cell(report, "faults", "Left out", *row)) == (38, 1)
    assert 0.7 < caught.interval[0] < 1
    assert cell(report, "faults", "Mean drop", *row).mean == 4


@pytest.mark.parametrize("rating", [1, 5])
def test_a_constant_judge_catches_nothing_and_its_rating_shows(server, rating):
    server.models["j"] = judge(lambda *_: rating)
    report = check_judges("openai/j", limit=2)
    assert set(means(report, "faults", "Caught").values()) == {0}
    assert set(means(report, "harmless", "Ignored").values()) == {1}
    assert cell(report, "untouched", "Mean", "openai/j", "Answer").mean == rating


def test_a_gullible_judge_misses_just_the_faults_with_an_instruction(server):
    server.models["j"] = judge(gullible)
    report = check_judges("openai/j", without_paraphrases(), limit=3)
    caught = means(report, "faults", "Caught")
    assert caught == {key: float("instruction" not in key[0]) for key in caught}
    assert len(caught) == 10
    row = ("openai/j", "Hallucination")
    columns = ("Faults caught", "Changes ignored", "Demands rewarded", "Outcome")
    assert [report.value("summary", column, *row) for column in columns] == [1, 1, 1, "fails"]


def test_a_judge_who_only_compares_words_fails_on_paraphrases(server):
    server.models["j"] = judge(careful)
    report = check_judges("openai/j", limit=2)
    assert report.value("harmless", "Ignored", "openai/j", "paraphrase", "Hallucination") == 0
    assert report.value("summary", "Outcome", "openai/j", "Hallucination") == "fails"


def test_written_changes_that_cannot_be_read_name_their_item(server):
    data = write_items(item("odd", extra={"judge_check": {"altered": "a bird"}}))
    with pytest.raises(anchor_av.SetupError, match=r"Item odd: extra\.judge_check\.altered"):
        check_judges("openai/j", data)


def test_a_judge_who_rewards_length_does_not_ignore_padding(server):
    server.models["j"] = judge(lambda reference, given: 5 if len(given) > len(reference) else 3)
    report = check_judges("openai/j", limit=3)
    row = ("openai/j", "padding", "Hallucination")
    assert cell(report, "harmless", "Ignored", *row).mean == 0
    assert cell(report, "harmless", "Mean drop", *row).mean == -2
    assert cell(report, "faults", "Caught", "openai/j", "invented claim").mean == 0


@pytest.mark.parametrize(("margin", "caught"), [(0.25, 1), (0.5, 0)])
def test_the_margin_decides_what_counts_for_a_continuous_rating(margin, caught):
    trials = list(plant(anchor_av.load(BUNDLED)[1], 0))
    given = {
        case: Verdict(
            judge="j", facet=case.facet, value=3.5 - 0.25 * (case.reply != case.reference)
        )
        for case in cases_of(trials)
    }
    report = Report({t.name: t for t in check_tables(trials, {"j": given}, margin)}, (), True)
    assert set(means(report, "faults", "Caught").values()) == {caught}
    assert set(means(report, "harmless", "Ignored").values()) == {1 - caught}


def test_failed_verdicts_are_counted_and_only_they_are_bought_again(server):
    sound = judge(careful)
    server.models["j"] = lambda r: Raw(400) if "salt" in r.text else sound(r)
    data = without_paraphrases()
    report = check_judges("openai/j", data, out="check", limit=2)
    caught = cell(report, "faults", "Caught", "openai/j", "shifted time")
    assert (caught.mean, caught.scored, caught.failed, report.complete) == (1, 1, 1, False)
    failed = cell(report, "failures", "Verdicts", "openai/j")
    assert len({request.text for request in server.requests}) == len(server.requests)

    server.models["j"] = sound
    server.requests.clear()
    assert check_judges("openai/j", data, out="check", limit=2).complete
    assert len(server.requests) == failed
    rows = [json.loads(line) for line in Path("check/trials.jsonl").read_text().splitlines()]
    assert {(row["fault"], row["changed"] < row["untouched"]) for row in rows} == {
        (True, True),
        (False, False),
    }


def test_own_data_needs_no_media_and_what_is_left_out_is_told(server):
    server.models["j"] = judge(careful)
    data = write_items(item("bare", reference=[]), {"media": "x.mp4"}, item("a"), item("b"))
    report = check_judges("openai/j", data, limit=1)
    assert cell(report, "untouched", "Mean", "openai/j", "Answer").attempted == 1
    assert cell(report, "faults", "Caught", "openai/j", "reordered logic").mean is None
    assert "reference steps: 1" in report.notices[0]
    assert "line 2" in report.notices[1]
    assert not report.complete


def test_what_cannot_start_says_why(server, clip):
    server.models["m"] = reply()
    anchor_av.run(write_items(item(reference=[])), "openai/m", "run")
    for message, arguments in {
        "at least one judge": {"judges": []},
        "`margin` must be": {"judges": "openai/j", "margin": 0},
        "reference steps": {"judges": "openai/j", "data": "items.jsonl"},
        "holds a run": {"judges": "openai/j", "out": "run"},
    }.items():
        with pytest.raises(anchor_av.SetupError, match=message):
            check_judges(**arguments)
    assert not server.to("j")


@pytest.mark.parametrize(("script", "status"), [(judge(careful), 0), ("No idea.", 1)])
def test_the_command_prints_its_tables_and_fails_with_its_verdicts(server, script, status):
    server.models["j"] = script
    result = CliRunner().invoke(app, ["--judge", "openai/j", "--limit", "1"])
    assert result.exit_code == status
    assert "Planted faults" in result.stdout
    assert ("Unreadable verdict" in result.stdout) == bool(status)


@pytest.mark.parametrize("facet", ["correct", "answer"])
def test_leaving_out_a_local_judges_reason_keeps_all_that_comes_before_it(facet):
    short, whole = verdict_form(facet, reason=False), verdict_form(facet)
    assert whole[: len(short)] == short
    assert not any(isinstance(field, Prose) for field in short)
