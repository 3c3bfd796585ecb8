"""The page on a user's own Python, run as it is printed."""

import re
import shlex
from pathlib import Path

import pytest

import anchor_av
from support.docs import ROOT
from support.runs import item, rows, write_items

_BLOCK = re.compile(r"(?:^`([\w.]+)`\n\n)?^```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)
BLOCKS = _BLOCK.findall((ROOT / "docs/extending.md").read_text("utf-8"))


@pytest.fixture(autouse=True)
def files(clip):
    write_items(item())
    for name, _, text in BLOCKS:
        if name:
            Path(name).write_text(text)


def test_every_example_works(anchor):
    names = {}
    for name, language, text in BLOCKS:
        if language == "python" and not name:
            exec(text, names)
            assert names["report"].complete
        for line in text.splitlines() if language == "sh" else ():
            done = anchor(*shlex.split(line)[1:])
            assert done.status == 0, done.err
    assert "few within one" in done.out
    assert [row["scores"]["length"] for row in rows("runs/c")] == [15, 15]


def test_the_benchmark_is_short_and_scores_a_flawless_model_and_a_constant_one():
    def flawless(request):
        return "3" if "bars" in request.parts[-1] else "I see 8."

    def four(request):
        return "4"

    assert len(Path("counting.py").read_text().splitlines()) <= 40
    report = anchor_av.run("counts.csv", [flawless, four], "run", benchmark="counting.py")
    table = report.tables["counting"]
    assert table.columns[2:4] == ["few exact", "few within one"]
    assert [[one.mean for one in row[2:]] for row in table.rows] == [[1] * 6, [0, 1, 0, 0, 0, 0.5]]
    assert {len(row["shown"]["frame_seconds"]) for row in rows()} == {8}

    Path("counting.py").unlink()
    without = anchor_av.score("run")
    assert without.tables["leaderboard"] == report.tables["leaderboard"]
    assert "Give its file with --benchmark" in without.notices[-1]


def test_a_bad_record_is_blamed_on_the_data_and_a_bug_on_the_reader():
    Path("bad.csv").write_text("film,thing,count\nclip.mp4,bars,3\nclip.mp4,dogs,some\n")
    (problem,) = anchor_av.check("bad.csv", benchmark="counting.py").problems
    assert str(problem) == "bad.csv line 3: `count` is not a whole number. Fix it."
    Path("counting.py").write_text(Path("counting.py").read_text().replace('"film"', '"flim"'))
    with pytest.raises(anchor_av.UserCodeError, match=r"(?s)counting.py\", line \d+.*KeyError"):
        anchor_av.check("counts.csv", benchmark="counting.py")
