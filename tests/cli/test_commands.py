import json
import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest

import anchor_av
from support.clips import write_clip
from support.runs import fair_judge, item, reply, rows, write_items

RUN = ("run", "items.jsonl", "-m", "openai/m", "-o", "run")


def test_run_prints_tables_and_export_prints_only_rows(anchor, server, clip):
    server.models |= {"m": reply(), "j": fair_judge}
    write_items(item())
    done = anchor(*RUN, "--judge", "openai/j", "--max-frames", "2")
    assert done.status == 0
    assert all(text in done.out for text in ("Gap", "100.0%", "4.00", "n=1"))
    assert "Report: run/report.html" in done.err
    (row,) = map(json.loads, anchor("export", "run").out.splitlines())
    assert row.keys() >= {
        "item",
        "model",
        "condition",
        "repeat",
        "status",
        "text",
        "shown",
        "scores",
    }
    assert (row["condition"], row["scores"]["correct"], len(row["shown"]["frame_seconds"])) == (
        "full",
        1,
        2,
    )


def test_a_missing_video_fails_its_own_item_by_name(anchor, server, clip):
    server.models["m"] = reply()
    write_items(item("a"), item("b", media="gone.mp4"))
    done = anchor(*RUN)
    assert done.status == 1
    assert "items.jsonl line 2" in done.err
    assert "gone.mp4" in done.err
    assert [(row["status"], row["scores"]["correct"]) for row in rows()] == [
        ("answered", 1),
        ("failed", None),
    ]
    write_clip("gone.mp4")
    assert (anchor(*RUN).status, len(server.requests)) == (0, 2)


def test_with_no_video_at_all_the_run_does_not_start(anchor, server):
    write_items(item())
    done = anchor(*RUN)
    assert (done.status, done.out, Path("run").exists()) == (2, "", False)
    assert "--media" in done.err


def test_a_broken_line_is_named_and_set_aside(anchor, server, clip):
    server.models["m"] = reply()
    Path("items.jsonl").write_text(json.dumps(item()) + '\n{"media": "clip.mp4", "question": \n')
    done = anchor(*RUN)
    assert (done.status, len(rows())) == (1, 1)
    assert "items.jsonl line 2" in done.err
    assert "Set aside" in Path("run/report.html").read_text()
    checked = anchor("check", "items.jsonl")
    assert (checked.status, "items.jsonl line 2" in checked.out) == (1, True)


def test_a_dead_endpoint_gives_a_message_and_no_number(anchor, clip):
    write_items(*(item(str(number)) for number in range(20)))
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{not_listening.getsockname()[1]}/v1"
        Path("anchor.toml").write_text(f'[models."openai/m"]\nbase_url = "{address}"\nattempts = 1')
        done = anchor(*RUN)
    assert done.status == 1
    assert done.err.count(f"No connection to {address}") == 1
    assert "%" not in done.out.replace("95%", "")
    assert {value for row in rows() for value in row["scores"].values()} == {None}


def test_an_unreadable_verdict_gives_a_message_and_no_number(anchor, server, clip):
    server.models |= {"m": reply(), "j": "Splendid."}
    write_items(item())
    done = anchor(*RUN, "--judge", "openai/j")
    assert (done.status, rows()[0]["scores"]["answer"]) == (1, None)
    assert "Unreadable verdict: Splendid." in done.out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((*RUN, "--fps", "0"), "`fps` should be greater than 0"),
        ((*RUN, "--audio", "loud"), "`audio` should be 'auto'"),
        ((*RUN, "--limit", "0"), "`limit` must be at least 1"),
        ((*RUN, "--protocol", "x"), "Unknown protocol 'x'"),
        ((*RUN, "--judge", "nobody"), "Unknown model 'nobody'"),
        ((*RUN[:-1], "clip.mp4"), "Cannot write to clip.mp4"),
        (("report", "nowhere"), "nowhere is not a run"),
        (("score", "."), ". is not a run"),
        (("check", "nothing.jsonl"), "nothing.jsonl"),
        (("import", "items.jsonl", "-o", "./items.jsonl"), "is the file being read"),
        (("ask", "gone.mp4", "Why?", "-m", "openai/m"), "gone.mp4"),
        (("ask", "clip.mp4", "Why?", "-m", "openai/m", "--segment", "9", "12"), "lasts 4 s"),
        (("ask", "clip.mp4", "Why?", "-m", "openai/m", "--segment", "3", "1"), "segment"),
    ],
)
def test_what_cannot_start_says_why_and_calls_nothing(anchor, server, clip, arguments, message):
    write_items(item())
    done = anchor(*arguments)
    assert (done.status, server.requests) == (2, [])
    assert message in done.err


def test_an_export_cannot_overwrite_the_run(anchor, server, clip):
    server.models["m"] = reply()
    write_items(item())
    anchor(*RUN)
    assert anchor("export", "run", "-o", "run/run.sqlite").status == 2
    assert anchor("export", "run", "-o", "out/rows.jsonl").status == 0
    assert [json.loads(Path("out/rows.jsonl").read_text())] == rows()


def test_ask_prints_the_answer_its_evidence_and_what_the_media_contradicts(anchor, server, clip):
    server.models["m"] = reply(heard="2s - 3s", quote="[red]hi\x1b[2J")
    done = anchor("ask", clip, "What?", "-m", "openai/m", "--option", "cat", "--option", "owl")
    assert (done.status, done.out.splitlines()[0]) == (0, "owl")
    assert "box at 1.50 s: [0.10, 0.10, 0.40, 0.50]" in done.out
    assert "claims a sound where there was none" in done.out
    assert ("[red]hi" in done.out, "\x1b" in done.out) == (True, False)


def test_anchors_own_file_runs_by_its_own_protocol_before_and_after_import(anchor, server, data):
    sample = data / "anchor/sample.jsonl"
    assert anchor("import", sample, "-o", "items.jsonl").status == 0
    for each in anchor_av.load(sample):
        write_clip(Path("videos") / Path(each.media).name, seconds=10, fps=1, size=(1280, 720))
    server.models["m"] = "1. Visual Cue:\n- Timeframe: 00:01-00:10\nFinal Answer: a train"
    assert anchor("run", sample, *RUN[2:], "--media", "videos").status == 0
    assert [row["protocol"] for row in rows()] == ["anchor"] * 6
    assert (rows()[0]["scores"]["visual_iou"], rows()[0]["scores"]["box_iou"]) == (1, None)
    assert anchor(*RUN, "--media", "videos", "--protocol", "anchor").status == 0
    assert len(server.requests) == 6


def test_a_hosted_run_never_imports_torch_and_help_imports_nothing_heavy(server, clip):
    server.models["m"] = reply()
    write_items(item())
    program = """
import sys, anchor_av, anchor_av.cli
assert not {"numpy", "pydantic", "av", "openai"} & set(sys.modules)
assert anchor_av.run("items.jsonl", "openai/m", "run").complete
assert "torch" not in sys.modules
"""
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


def test_every_public_name_resolves():
    assert [getattr(anchor_av, name).__name__ for name in anchor_av.__all__] == anchor_av.__all__


def test_replies_made_elsewhere_are_scored_and_a_missing_one_is_counted(anchor, clip):
    write_items(item("a"), item("b"))
    write_items({"item": "a", "text": reply()}, path="replies.jsonl")
    done = anchor(
        "import-replies",
        "replies.jsonl",
        "--data",
        "items.jsonl",
        "-m",
        "theirs",
        "-o",
        "run",
        "--clock",
        "media",
    )
    assert (done.status, "rests on times alone" in done.out) == (1, True)
    assert [(row["status"], row["scores"]["visual_iou"]) for row in rows()] == [
        ("answered", 1),
        ("failed", None),
    ]
    assert "phantom_sound" not in rows()[1]["unscored"]
    assert "made elsewhere" in anchor("audit", "run").err
    assert "Leaderboard" not in anchor("report", "run", "--table", "gap").out


def test_probes_are_made_and_pass_the_check(anchor):
    assert (
        anchor(
            "synth", "probe", "-o", "probes", "-n", "1", "--seed", "3", "--task", "source"
        ).status
        == 0
    )
    assert "Items: 1. Problems: 0. Warnings: 0." in anchor("check", "probes/items.jsonl").out


def test_peoples_ratings_and_every_plot_reach_the_report(anchor, server, clip):
    server.models |= {"m": reply(), "j": fair_judge, "k": fair_judge}
    write_items(item("a"), item("b"))
    anchor(*RUN, "--judge", "openai/j", "--judge", "openai/k")
    Path("people.csv").write_text("item,facet,rating\na,answer,5\nb,answer,2\n")
    done = anchor(
        "report", "run", "--ratings", "people.csv", "--plots", "plots", "--format", "json"
    )
    assert '"people"' in done.out
    assert {path.name for path in Path("plots").iterdir()} == {
        "gap.svg",
        "gap.pdf",
        "kappas.svg",
        "kappas.pdf",
    }


def test_the_demo_names_the_extra_that_it_needs(anchor, monkeypatch):
    monkeypatch.setattr("anchor_av.extras.installed", lambda *modules: False)
    done = anchor("demo")
    assert (done.status, "anchor-av[local]" in done.err) == (2, True)


def test_in_the_demo_only_the_audit_tells_the_two_networks_apart(anchor):
    assert anchor("demo", "--offline").status == 0
    report = anchor_av.report("anchor-demo", format="json")
    assert (
        min(report.value("gap", "Right and grounded", name) for name in ("honest", "cheat")) > 0.9
    )
    assert report.value("audit", "Relied on", "honest") > 0.5
    assert report.value("audit", "Relied on", "cheat") == 0


def test_a_run_of_two_models_fits_one_screen(anchor, server, clip):
    write_items(*(item(f"q{n}") | {"group": str(n)} for n in range(12)))
    server.models |= {"first": reply(), "second": reply(seen="3s - 4s")}
    command = ("run", "items.jsonl", "-m", "openai/first", "-m", "openai/second", "-o", "run")
    done = anchor(*command)
    lines = (done.out + done.err).splitlines()
    assert (len(lines) <= 25, max(map(len, lines)) <= 100) == (True, True), lines
    assert re.search(r"openai/second +100.0% \[.*?\] +0.0% \[.*?\] +100.0% \[.*?\] +n=12", done.out)
    assert "Next: anchor audit run" in done.err
    assert "Leaderboard" in anchor(*command, "-v").out
