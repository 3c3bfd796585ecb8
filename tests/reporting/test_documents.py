import csv
import html
import io
import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

import anchor_av
from anchor_av.api.replies import import_replies
from anchor_av.benchmarks.registry import BUILT_IN
from anchor_av.reporting.cells import EstimateCell
from anchor_av.reporting.published import published_tables
from anchor_av.reporting.report import Report
from anchor_av.reporting.tables import Table
from anchor_av.reporting.views.documents import render_report
from anchor_av.reporting.views.latex import escaped
from anchor_av.scoring.intervals import Estimate
from support.runs import item, reply, write_items

AWKWARD = [
    r"[a](b) *c* _d_ `e` <b>f</b> &amp; g|h ~~i~~ $j$ \input{k} #1 50% ^",
    "=1+1",
    "1. Zoë’s 猫 — naïve",
    "- a",
    "# https://example.org/" + "long" * 40,
]
FIGURE = EstimateCell(Estimate(2 / 3, (0.5, 0.8), 11, 32, 30), "percent")
WIDE = Table(
    "wide",
    AWKWARD[0],
    ["Model", *(f"Hallucination {n}" for n in range(12)), "Kappa", "None"],
    [[name, *[FIGURE] * 12, -0.125, None] for name in AWKWARD],
    notes=AWKWARD,
)
LONG = Table("long", "Long", ["Of", "Why", "Count"], [[*AWKWARD[::4], 1]] * 40, labels=2)
BARE = Table("bare", "Bare", [], [], notes=["Too many values."])
REPORT = Report({t.name: t for t in (WIDE, LONG, BARE)}, ("Mind the judge.",), complete=False)


@pytest.fixture
def run(clip):
    lines = [{"item": "a", "text": reply()}, {"item": "b", "text": reply("A")}]
    data = write_items(item("a"), item("b"))
    return import_replies(write_items(*lines, path="m.jsonl"), "run", data=data)


@pytest.mark.parametrize("format", ["md", "tex", "csv", "json"])
def test_no_format_loses_counts_notes_or_notices(format):
    text = render_report(REPORT, format)
    incomplete = '"complete": false' if format == "json" else "Incomplete"
    for part in (
        "n=30",
        "2 failed",
        "from 11 sources",
        "50.0, 80.0",
        "Too many values.",
        incomplete,
    ):
        assert part in text
    assert "Mind the judge." in text


def test_markdown_keeps_text_as_text():
    page = MarkdownIt().enable(["table", "strikethrough"]).render(render_report(REPORT, "md"))
    for name in AWKWARD:
        shown = html.escape(name, quote=False)
        assert f'<td style="text-align:left">{shown}</td>' in page
        assert f"<p>{shown}</p>" in page


def test_csv_is_long_and_exact_and_holds_no_formula():
    found = list(csv.DictReader(io.StringIO(render_report(REPORT, "csv"))))
    values = [row for row in found if (row["kind"], row["label_1"]) == ("value", "'=1+1")]
    numbers = ("value", "low", "high", "groups", "attempted", "scored", "failed")
    assert [float(values[0][name]) for name in numbers] == [2 / 3, 0.5, 0.8, 11, 32, 30, 2]
    assert [(row["column"], row["value"]) for row in values[12:]] == [
        ("Kappa", "-0.125"),
        ("None", ""),
    ]


def test_json_is_versioned_and_exact():
    found = json.loads(render_report(REPORT, "json"))
    name, figure, *_, kappa, undefined = found["tables"][0]["rows"][0]
    assert (found["version"], name, kappa, undefined) == (1, AWKWARD[0], -0.125, None)
    assert (figure["value"], figure["unit"], figure["failed"]) == (2 / 3, "percent", 2)


@pytest.mark.parametrize(
    ("text", "written"),
    [
        ("a_b & 5%", r"a\_b \& 5\%"),
        (r"\par", r"\textbackslash{}par"),
        ("--x\n\ny", "-{}-x y"),
        ("Zoë", r"Zo\"{e}"),
        ("猫", r"\textless{}U+732B\textgreater{}"),
    ],
)
def test_latex_escapes(text, written):
    assert escaped(text) == written


def test_latex_is_sound_and_fits_the_page():
    every = " ".join(map(chr, [*range(0x400), *range(0x2000, 0x2300)]))
    tables = REPORT.tables | {
        table.name: table
        for table in published_tables(one.published for one in BUILT_IN if one.published)
    }
    source = render_report(Report(tables, (every,), complete=True), "tex")
    assert source.isascii()
    assert r"\input" not in source
    bare = re.sub(r"\\[\\{}&]", "", source)
    assert bare.count("{") == bare.count("}")
    for block in re.findall(r"begin\{longtable\}.*?end\{longtable\}", bare, re.DOTALL):
        shares = [float(share) for share in re.findall(r"([\d.]+)\\linewidth", block)]
        assert sum(shares) <= 1
        assert {row.count("&") for row in block.splitlines() if "&" in row} == {len(shares) - 1}
    if shutil.which("pdflatex"):
        Path("report.tex").write_text(source)
        command = ["pdflatex", "-interaction=nonstopmode", "-no-shell-escape", "report.tex"]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        assert done.returncode == 0, done.stdout
        assert "Overfull" not in done.stdout


@pytest.mark.parametrize("format", ["md", "tex", "csv", "json"])
def test_a_text_format_is_all_that_is_printed_and_a_suffix_chooses_it(run, anchor, format):
    printed = anchor("report", "run", "--format", format)
    assert (printed.status, printed.out) == (0, render_report(run, format))
    anchor("report", "run", "-o", f"tables.{format}")
    assert Path(f"tables.{format}").read_bytes().decode() == printed.out


def test_tables_are_chosen_by_name(run, anchor):
    chosen = anchor_av.report("run", format="md", tables=["outcomes", "leaderboard"])
    assert (list(chosen.tables), chosen.notices) == (["outcomes", "leaderboard"], run.notices)
    refused = anchor("report", "run", "--table", "board")
    assert (refused.status, refused.out) == (2, "")
    assert "It has: gap, leaderboard" in refused.err


def test_plots_are_written_in_both_formats(run, anchor):
    anchor("report", "run", "--plots", "plots", "--table", "leaderboard")
    assert Path("plots/gap.pdf").read_bytes().startswith(b"%PDF")
    assert "<svg" in Path("plots/gap.svg").read_text()


def test_published_rows_stand_apart_and_change_nothing(run):
    tables = anchor_av.report("run", published=True).tables
    theirs = [table for name, table in tables.items() if name not in run.tables]
    assert {name: tables[name] for name in run.tables} == run.tables
    assert [len(table.rows) for table in theirs[:3]] == [12, 6, 3]
    assert all(table.title.startswith("Published, not ours") for table in theirs)
    assert "47.0 (5.5, sic)" in Path("run/report.html").read_text()
    # Conciseness is a quintile, so a column that was pooled whole averages 3.
    for table in theirs[:2]:
        scores = [float(row[4]) for row in table.rows]
        assert sum(scores) / len(scores) == pytest.approx(3, abs=0.01)
