"""Comparing two runs, the methods paragraph, a table's layout, and bundles."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest

import anchor_av
from support.clips import write_clip


@pytest.fixture
def runs(clip):
    step = {"cue": "visual", "spans": [[1, 2]]}
    asked = {"media": clip, "options": ["x", "y"], "answer": "x", "reference": [step]}
    items = [asked | {"id": str(n), "question": f"#{n}#", "group": str(n)} for n in range(40)]

    def run(out, right, grounded, count=40, **options):
        def model(request):
            number = int(request.parts[-1].split("#")[1])
            when = "1s - 2s" if number < grounded else "3s - 4s"
            return f"Visual Cue:\n- Timeframe: {when}\nFinal Answer: {'BA'[number < right]}"

        model.name = out
        return anchor_av.run(items[:count], model, out, **options)

    return run


def test_compare_says_better_worse_or_not_established(runs, anchor):
    runs("base", 30, 10)
    runs("new", 29, 35)
    found = anchor_av.compare("base", "new")
    verdicts = [found.value("changes", "Verdict", s) for s in ("Correct", "Grounded")]
    assert (verdicts, found.dropped) == (["not established", "better"], False)
    assert anchor("compare", "base", "new", "--fail-on-drop", "-o", "figures.json").status == 0
    figures = json.loads(Path("figures.json").read_text())
    assert figures["changes/new/base/Grounded/Difference"] == 25 / 40
    assert figures["changes/new/base/Grounded/Difference/low"] > 0.4
    dropped = anchor("compare", "new", "base", "--fail-on-drop")
    assert (dropped.status, "worse" in dropped.out) == (1, True)
    assert anchor("compare", "new", "base").status == 0


def test_a_gate_that_can_test_nothing_does_not_pass(runs, anchor):
    runs("base", 5, 5, count=5)
    runs("new", 0, 0, count=5)
    done = anchor("compare", "base", "new", "--fail-on-drop")
    assert (done.status, "nothing can be tested" in done.out) == (1, True)


def test_latex_takes_columns_names_and_bold_and_methods_are_from_the_record(runs, anchor):
    runs("base", 30, 10)
    report = runs("new", 20, 35, settings=anchor_av.Settings(frames=8, max_side=100))
    layout = ("--column", "Gap", "--column", "Right", "--name", "new=Ours & co", "--bold-best")
    text = anchor("report", "base", "new", "--format", "tabular", "--table", "gap", *layout).out
    assert "Model & Gap & Right \\\\" in text
    assert "base & 50.0\\% & \\textbf{75.0\\%}" in text
    assert "Ours \\& co & \\textbf{0.0\\%} & 50.0\\%" in text
    assert "no column 'Gaps'" in anchor("report", "base", "--column", "Gaps").err
    (methods,) = report.tables["methods"].notes
    assert re.search(
        "on 40 items .* 8 evenly spaced frames, of up to 100 pixels .* 0 failed", methods
    )


def test_a_bundle_gives_the_same_tables_elsewhere_and_asks_the_same(
    server, anchor, tmp_path, monkeypatch
):
    server.models["m"] = "Visual Cue:\n- Timeframe: 1s - 2s\nSee /usr/bin/x.\nFinal Answer: A"
    Path("anchor.toml").write_text('[models.big]\nmodel = "openai/m"\ntemperature = 0.3\n')
    asked = {"question": "?", "options": ["x", "y"], "answer": "x"}
    asked["reference"] = [{"cue": "visual", "spans": [[1, 2]]}]
    for folder, seconds in (("my films/a", 3), ("my films/b", 4)):
        write_clip(Path(folder, "clip.mp4"), seconds=seconds)
    names = ("a/clip.mp4", "b/clip.mp4", "b/gone.mp4")
    lines = (json.dumps(asked | {"media": str(tmp_path / "my films" / name)}) for name in names)
    Path("data.jsonl").write_text("\n".join(lines))
    anchor(
        "run",
        str(tmp_path / "data.jsonl"),
        "-m",
        "big",
        "-o",
        "run",
        "--fps",
        "3",
        "--shuffle-options",
    )
    anchor("audit", "run", "--repeats", "1")
    first = list(server.requests[:2])

    assert anchor("export", "run", "--format", "bundle", "-o", "bare").status == 0
    anchor("export", "run", "--format", "bundle", "-o", "full", "--with-media")
    assert not list(Path("bare").rglob("*.mp4"))
    for file in filter(Path.is_file, Path("bare").iterdir()):
        assert not re.search(rb"sk-dummy|" + tmp_path.name.encode(), file.read_bytes()), file
    ours, theirs = (anchor_av.report(run, format="json") for run in ("run", "bare"))
    assert {k: v for k, v in theirs.figures().items() if "failures" not in k} == {
        k: v for k, v in ours.figures().items() if "failures" not in k
    }
    assert "/usr/bin/x" in next(anchor_av.export("bare"))["text"]

    shutil.rmtree("my films")
    monkeypatch.chdir(shutil.move("full", "elsewhere"))
    assert "data:image/" in anchor_av.report(".").path.read_text()
    server.requests.clear()
    (command,) = re.findall("^anchor (run .*)", Path("README.md").read_text(), re.MULTILINE)
    anchor(*shlex.split(command))
    assert sorted(map(repr, server.requests)) == sorted(map(repr, first))
