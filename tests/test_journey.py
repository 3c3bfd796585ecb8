"""The tutorial by its commands, and the guide to Python in a running loop, as they are printed."""

import asyncio
import csv
import json
import logging
import os
import shlex
import shutil
import signal
import subprocess
import sys
import threading
from collections import Counter
from functools import partial
from pathlib import Path

import pytest

import anchor_av
from anchor_av.running.config import read_config
from support.docs import blocks
from support.journey import judge, prepare, refine, student

ANCHOR = [sys.executable, "-c", "from anchor_av.cli import main; main()"]


class Interrupter:
    """Sends a real SIGINT from the server, so that a request is in flight when it comes."""

    def __init__(self, server):
        self._server, self._victims = server, []
        self._lock = threading.Lock()

    def aim_at(self, pid):
        self._server.requests.clear()
        self._victims.append(pid)

    def __call__(self, request):
        with self._lock:
            if self._victims:
                os.kill(self._victims.pop(), signal.SIGINT)
        return student(request)


@pytest.fixture
def interrupter(server, monkeypatch):
    interrupter = Interrupter(server)
    server.models |= {
        "builder": student,
        "large": interrupter,
        "small": partial(student, misplaces=True),
        "judge-a": partial(judge, rating=4),
        "judge-b": partial(judge, rating=5),
    }
    # The guide's last example sets up logging, which must not outlast the test.
    monkeypatch.setattr(logging.root, "handlers", [])
    return interrupter


def assert_resumed(server, before):
    """Of four items for two models, and of their verdicts, nothing was bought twice."""
    assert 0 < before < len(server.requests)
    assert len(server.to("large")) == len(server.to("small")) == 4
    assert set(Counter(request.raw for request in server.requests).values()) == {1}


def by_commands(anchor, server, interrupter):
    """What each command printed."""
    printed = {}
    for line in "".join(blocks("docs/own-benchmark.md", "sh")).splitlines():
        _, *words = shlex.split(line)
        if words[0] == "studio":
            in_studio(words)
            continue
        if "--max-cost" in words:
            with subprocess.Popen([*ANCHOR, *words], stderr=subprocess.PIPE, text=True) as process:
                interrupter.aim_at(process.pid)
                said = process.communicate(timeout=300)[1]
            assert process.returncode == 130, said
            assert "The same command goes on" in said
        before = len(server.requests)
        done = printed[line] = anchor(*words)
        assert done.status == 0, f"{line}\n{done.err}{done.out}"
        if "--max-cost" in words:
            assert_resumed(server, before)
        if "--dry-run" in words:
            assert len(server.requests) == before
    return printed


def in_studio(words):
    command = [*ANCHOR, *words, "--port", "0", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            refine(process.stdout.readline().strip())
        finally:
            process.send_signal(signal.SIGINT)
    assert process.returncode == 0


async def by_cells(server, interrupter):
    """The names that the cells leave behind."""
    names = {}
    for cell in blocks("docs/python.md", "python"):
        if "max_cost" in cell:
            interrupter.aim_at(os.getpid())
            with pytest.raises(KeyboardInterrupt):
                exec(cell, names)
        before = len(server.requests)
        exec(cell, names)
        if "max_cost" in cell:
            assert_resumed(server, before)
        if "serve_studio" in cell:
            refine(names["studio"].url)
    return names


def numbers():
    """All of the report but the calls' latencies."""
    report = anchor_av.report("runs/main", format="json")
    rows = {name: report.rows(name) for name in report.tables}
    # Its models stand in the order in which they first answered, and they are asked at once.
    usage = (row for row in rows["usage"] if "(s)" not in row["column"])
    return rows | {"usage": sorted(usage, key=lambda row: row["Model"])}


def test_a_spreadsheet_becomes_a_paper_by_commands_and_alike_from_python(
    anchor, server, interrupter, tmp_path, monkeypatch
):
    prepare(tmp_path / "commands")
    shutil.copytree(tmp_path / "commands", tmp_path / "notebook")

    monkeypatch.chdir(tmp_path / "commands")
    printed = by_commands(anchor, server, interrupter)
    commanded, table = numbers(), Path("paper/gap.tex").read_text()
    dropped = map(json.loads, Path("curated/dropped.jsonl").read_text().splitlines())
    assert [line["reason"].split()[-1] for line in dropped][1:] == ["guessable."]
    refined = anchor_av.load("refined.jsonl")
    assert [step.description for item in refined for step in item.reference] == ["Checked."] * 4
    with Path("paper/replies.csv").open(newline="", encoding="utf-8-sig") as file:
        assert len(list(csv.DictReader(file))) == 4 * 2 * 5
    told = "".join(done.err for done in printed.values())
    assert "Next: anchor build ground curated/items.jsonl" in told
    assert "Next: anchor studio drafts/items.jsonl" in told
    audited = printed["anchor audit runs/main --condition full"].out
    assert ("Audit of the citations" in audited, "Leaderboard" in audited) == (True, False)
    compile_paper()

    monkeypatch.chdir(tmp_path / "notebook")
    # Not `asyncio.run`, which unlike a kernel would take the signal for itself.
    loop = asyncio.new_event_loop()
    try:
        names = loop.run_until_complete(by_cells(server, interrupter))
    finally:
        loop.close()
    assert numbers() == commanded
    assert Path("paper/gap.tex").read_text() == table

    # Two questions are seen and two heard. Both models are right, but one misplaces each sound.
    value = names["report"].value
    assert [value("gap", "Gap", model, "full") for model in ("large", "small")] == [0, 0.5]
    assert r"small & 100.0\% & 50.0\% & 0.0\%" in table
    assert value("leaderboard", "Hallucination", "large", "full") == 4.5
    assert value("audit", "Relied on", "large") == 1
    assert value("audit", "Wrong reasons", "small") == 0.5
    assert (names["accuracy"], names["choice"], names["answer"].answer) == (0.5, 0, "red")
    assert 0 < names["dollars"] < 1
    assert repr(names["answer"]) == "<Answer 'red': cites visual 0.5-1.5 s.>"


def compile_paper():
    (paper,) = blocks("docs/own-benchmark.md", "latex")
    Path("paper/paper.tex").write_text(paper)
    assert Path("paper/plots/cue-removal.pdf").read_bytes().startswith(b"%PDF")
    if shutil.which("pdflatex"):
        command = ["pdflatex", "-interaction=nonstopmode", "-no-shell-escape", "paper.tex"]
        done = subprocess.run(command, cwd="paper", capture_output=True, errors="replace")
        assert done.returncode == 0, done.stdout
        assert "Overfull" not in done.stdout


def test_the_tutorials_models_are_validly_defined():
    (config,) = blocks("docs/own-benchmark.md", "toml")
    Path("anchor.toml").write_text(config)
    assert read_config(None).models["large"].transcriber == "openai/gpt-transcribe"
