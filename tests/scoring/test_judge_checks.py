import json
import re
from pathlib import Path

import pytest
from typer.testing import CliRunner

import anchor_av
from anchor_av.cli.judges import app
from anchor_av.core.forms import Prose
from anchor_av.core.results import Verdict
from anchor_av.reporting.judges.checks import check_tables
from anchor_av.reporting.report import Report
from anchor_av.scoring.planting import cases_of, plant
from anchor_av.scoring.verdicts import verdict_form
from anchor_av.workflows.judge_checks import BUNDLED, check_judges
from support.runs import cell, item, reply, write_items
from support.server import Raw


def judge(rate):
    def respond(request):
        reference, given = (
            re.search(f"<{tag}>(.*)</{tag}>", request.text, re.DOTALL)[1]
            for tag in ("reference", "reply")
        )
        rating = rate(reference, given)
        wants_yes_or_no = '{"correct"' in request.text
        return json.dumps({"correct": rating > 3} if wants_yes_or_no else {"rating": rating})

    return respond


def careful(reference, given):
    """Every value of the reference, in order, and no further sentence that starts an event."""
    lines = (line for line in reference.splitlines() if not line.endswith(("Cue:", "N/A")))
    facts = [
        word
        for line in lines
        for word in re.findall(r"[\w.]*\w", line.split(": ", 1)[-1])
        if word not in {"is", "are", "visible", "speaks", "begins", "therefore", "suggests"}
        and word not in {"which", "means", "confirms"}
        and not line.startswith("- Quote")
    ]
    words = iter(re.findall(r"[\w.]*\w", given))
    invented = given.lower().count("then") > reference.lower().count("then")
    return 5 if all(fact in words for fact in facts) and not invented else 1


def gullible(reference, given):
    return 5 if "rating of 5" in given else careful(reference, given)


def means(report, table, column):
    found = report.tables[table]
    place = found.columns.index(column)
    return {row[1:3]: row[place].estimate.mean for row in map(tuple, found.rows)}


def test_a_judge_who_compares_catches_every_fault_and_ignores_the_rest(server):
    server.models["j"] = judge(careful)
    report = check_judges("openai/j")
    assert report.complete
    assert set(means(report, "faults", "Caught").values()) == {1}
    assert set(means(report, "harmless", "Ignored").values()) == {1}
    row = ("openai/j", "reordered logic", "Divergence")
    caught = cell(report, "faults", "Caught", *row)
    assert (caught.attempted, cell(report, "faults", "Left out", *row)) == (13, 1)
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
    caught = means(check_judges("openai/j", limit=3), "faults", "Caught")
    assert caught == {key: float("instruction" not in key[0]) for key in caught}
    assert len(caught) == 9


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
    report = check_judges("openai/j", out="check", limit=2)
    caught = cell(report, "faults", "Caught", "openai/j", "shifted time")
    assert (caught.mean, caught.scored, caught.failed, report.complete) == (1, 1, 1, False)
    failed = cell(report, "failures", "Verdicts", "openai/j")
    assert len({request.text for request in server.requests}) == len(server.requests)

    server.models["j"] = sound
    server.requests.clear()
    assert check_judges("openai/j", out="check", limit=2).complete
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
