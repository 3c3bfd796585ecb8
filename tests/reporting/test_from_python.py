"""A report in a program, a notebook and somebody's own LaTeX."""

import shutil
import subprocess
from pathlib import Path

import pytest

import anchor_av
from anchor_av import Report, SetupError, render_report
from anchor_av.reporting.cells import EstimateCell
from anchor_av.reporting.tables import Table
from anchor_av.running.progress import console, progress
from anchor_av.scoring.intervals import Estimate
from support.runs import item, reply, write_items

NASTY = "<script>&\\input{x}$^^M\n%"
TWO_THIRDS = EstimateCell(
    Estimate(2 / 3, (0.5, 0.8), groups=11, attempted=31, scored=30), "percent"
)
NOTHING = EstimateCell(Estimate(None, None, groups=0, attempted=0, scored=0), "percent")
TABLE = Table(
    "pairs",
    NASTY,
    ["First", "Second", "Right", "Cost"],
    [["a · full", "b · full", TWO_THIRDS, 1.5], ["a · blind", NASTY, NOTHING, "unknown"]],
    labels=2,
    notes=[NASTY],
)
REPORT = Report({"pairs": TABLE}, (NASTY,), complete=False)


def test_a_value_is_found_by_enough_of_its_labels():
    assert REPORT.value("pairs", "Right", "a", "b") == 2 / 3
    assert REPORT.value("pairs", "Cost", "a · full") == 1.5
    assert REPORT.value("pairs", "Right", "blind") is None
    assert REPORT.value("pairs", "Cost", "blind") == "unknown"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("pair", "Right"), "It has: pairs"),
        (("pairs", "right"), "It has: Right, Cost"),
        (("pairs", "Right", "a"), "2 rows"),
        # It would have the wrong sign, were it a difference.
        (("pairs", "Right", "b", "a"), "no such row"),
    ],
)
def test_a_doubtful_value_is_refused(arguments, message):
    with pytest.raises(SetupError, match=message):
        REPORT.value(*arguments)


def test_rows_have_the_same_keys_and_only_numbers_as_values():
    rows = REPORT.rows("pairs")
    assert len({tuple(row) for row in rows}) == 1
    assert [row["value"] for row in rows] == [2 / 3, 1.5, None, None]
    assert rows[0].items() >= {"First": "a · full", "low": 0.5, "scored": 30, "failed": 1}.items()


def test_a_notebook_gets_text_as_text_and_hears_of_failures():
    for html in (REPORT._repr_html_(), TABLE._repr_html_()):
        assert ("<script>" in html, "&lt;script&gt;" in html) == (False, True)
        assert all(text in html for text in ("66.7%", "[50.0, 80.0]", "1 failed"))
    assert all("Incomplete" in text for text in (REPORT._repr_html_(), str(REPORT)))
    assert "66.7%" in str(REPORT)
    assert repr(REPORT) == "<Report, INCOMPLETE. Tables: pairs>"
    assert repr(TABLE) == "<Table pairs: 2 rows of First, Second, Right, Cost>"


def test_a_tabular_prints_intervals_and_failures_and_runs_nothing():
    source = render_report(REPORT, "tabular")
    printed = "\n".join(line for line in source.splitlines() if not line.startswith("%"))
    assert (r"\input" in printed, "^^" in source, source.isascii()) == (False, False, True)
    assert all(text in printed for text in (r"66.7\%", "50.0, 80.0", r"{\scriptsize 1 failed}"))
    if shutil.which("pdflatex"):
        Path("table.tex").write_text(source)
        start = r"\documentclass{article}\usepackage[T1]{fontenc}\usepackage{booktabs}"
        Path("paper.tex").write_text(start + r"\begin{document}\input{table}\end{document}")
        command = ["pdflatex", "-interaction=nonstopmode", "-no-shell-escape", "paper.tex"]
        done = subprocess.run(command, capture_output=True, errors="replace")
        assert done.returncode == 0, done.stdout


def test_the_page_folds_each_turn_after_the_first(server, clip):
    server.models["m"] = reply()
    write_items(item("a"), item("b"))
    report = anchor_av.run(
        "items.jsonl", "openai/m", "run", settings=anchor_av.Settings(circular=True)
    )
    page = report.path.read_text()
    assert (page.count('<article class="reply"'), page.count('<details class="again">')) == (6, 4)


def test_progress_in_a_notebook_is_one_plain_line(monkeypatch, capsys):
    monkeypatch.setattr(console, "is_jupyter", True)
    with progress("Asking", 2) as advance:
        advance()
        advance()
    said = capsys.readouterr().err
    assert (said.count("\n"), said.rpartition("\r")[2]) == (1, "Asking: 2 of 2\n")
