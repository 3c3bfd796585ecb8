"""From JointAVBench's files to its tables, through a real server."""

import logging
import re
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest

import anchor_av
from anchor_av import Settings
from anchor_av.reporting.cells import cell_text
from anchor_av.running.store import open_store
from support.clips import number_in, tone, write_clip
from support.jointavbench import (
    FILM,
    NUMBERS,
    OPTIONS,
    asked,
    cut,
    letter_of,
    offered,
    question,
    write_questions,
    write_scenes,
    write_subtitles,
)
from support.runs import cell, rows
from support.server import Raw

RUN = ("run", "jointavbench.json", "-m", "openai/m", "-o", "run", "--media", ".")
WRONG = {"SPER", "PTG", "CRI"}


@pytest.fixture
def film(isolated):
    """Sixteen seconds of numbered frames, with a tone from 11 s to 12 s."""
    hears = 'inputs = ["text", "image", "audio"]'
    Path("anchor.toml").write_text("".join(f'[models."openai/{n}"]\n{hears}\n' for n in "mn"))
    return write_clip(f"{FILM}.mp4", seconds=16, size=(80, 48), sound=tone(16, [(11, 12)]))


def run(*records, models="openai/m", conditions=(), **settings):
    return anchor_av.run(
        write_questions(*records),
        models,
        "run",
        media=".",
        conditions=conditions,
        settings=Settings(max_frames=4, **settings),
    )


def mostly_right(request):
    return letter_of(request, OPTIONS[0] if asked(request)[0] in WRONG else OPTIONS[-1])


@pytest.mark.parametrize("release", [dict, cut])
def test_either_release_runs_to_the_papers_table(anchor, server, film, release):
    records = [release(question(code)) for code in NUMBERS]
    if release is cut:
        clip = write_clip("videos/clip.mp4", size=(80, 48), sound=tone(4)).read_bytes()
        for record in records:
            Path(record["clip_path"]).write_bytes(clip)
    write_questions(*records)
    server.models["m"] = mostly_right
    done = anchor(*RUN, "--max-frames", "2")
    assert done.status == 0
    title, header, _, values = done.out.splitlines()[:4]
    assert (title.strip(), header.split()) == ("JointAVBench", ["Model", "Average", *NUMBERS])
    expected = ["0.0" if code in WRONG else "100.0" for code in NUMBERS]
    assert values.split() == ["openai/m", "80.0", *expected]


def test_imported_items_give_the_same_requests_and_tables(server, film):
    write_subtitles((11, 12, "Hello."))
    server.models["m"] = mostly_right
    records = [question(code) for code in ("STL", "SPER", "PTG", "MESI")]
    direct = run(*records, conditions=["av", "vt"])
    sent, server.requests = sorted(request.raw for request in server.requests), []
    anchor_av.import_items("jointavbench.json", "elsewhere/items.jsonl", media=".")
    imported = anchor_av.run(
        "elsewhere/items.jsonl",
        "openai/m",
        "again",
        protocol="jointavbench",
        conditions=["av", "vt"],
        settings=Settings(max_frames=4),
    )
    assert sorted(request.raw for request in server.requests) == sent
    assert "jointavbench" in direct.tables
    # Latency and the name of the file are all that may differ.
    apart = {"usage": None, "methods": None}
    assert imported.tables | apart == direct.tables | apart


@pytest.mark.parametrize(("release", "first_frame"), [(dict, 100), (cut, 0)])
def test_frames_sound_and_subtitles_are_on_the_questions_clock(server, film, release, first_frame):
    record = release(question())
    write_clip(cut(record)["clip_path"], size=(80, 48), sound=tone(4, [(1, 2)]))
    write_subtitles((2, 3, "Too early."), (11.5, 12, "A broom!"), (15, 16, "Too late."))
    server.models["m"] = "A"
    run(record, conditions=["av", "vt"])
    heard, read = sorted(server.requests, key=lambda request: request.sound is None)
    for request in (heard, read):
        assert [(label, number_in(pixels) - first_frame) for label, pixels in request.frames] == [
            (0.5, 5),
            (1.5, 15),
            (2.5, 25),
            (3.5, 35),
        ]
    loud = np.flatnonzero(np.abs(heard.sound) > 0.1) / 16_000
    assert (loud[0], loud[-1]) == pytest.approx((1, 2), abs=0.05)
    assert re.findall(r"^\[.*", read.text, re.MULTILINE) == ["[1.5s - 2.0s] A broom!"]


def test_each_setting_sends_its_own_modalities_and_none_the_explanation(server, film):
    write_subtitles((11, 12, "Hello."))
    write_scenes((0, 10, 14, {"music": "A harp", "sound_event": "A bang"}))
    server.models["m"] = "A"
    sent = {}
    for name in ("av", "v", "a", "vt"):
        run(question("MPTI"), conditions=name)
        request = server.requests[-1]
        words = re.findall("Hello|harp|bang|kitchen|cupboard|films.example", request.raw.decode())
        sent[name] = (len(request.pictures), request.sound is not None, words)
    assert sent == {
        "av": (4, True, []),
        "v": (4, False, []),
        "a": (0, True, []),
        "vt": (4, False, ["harp", "Hello"]),
    }


def test_every_model_and_condition_gets_one_shuffled_order(server, film):
    server.models |= {"m": letter_of, "n": "D"}
    records = [question(index=index) for index in range(12)]
    report = run(*records, models=["openai/m", "openai/n"], conditions="modalities")
    orders = defaultdict(set)
    for request in server.requests:
        orders[asked(request)].add(tuple(offered(request).values()))
    assert (len(server.requests), [len(each) for each in orders.values()]) == (72, [1] * 12)
    last = sum(order[-1] == OPTIONS[-1] for (order,) in orders.values())
    assert last < 8
    assert cell(report, "jointavbench", "Average", "openai/m · full").mean == 1
    assert cell(report, "jointavbench", "Average", "openai/n · full").mean == last / 12
    assert cell(report, "jointavbench-modalities", "N_o", "openai/m") == 0


def test_a_long_segment_goes_in_one_request_of_32_frames(server):
    write_clip(f"{FILM}.mp4", seconds=700, fps=1, size=(32, 32))
    server.models["m"] = "A"
    path = write_questions(question("CRI", segment_timestamp=[0, 700]))
    anchor_av.run(path, "openai/m", "run", media=".")
    assert [len(request.pictures) for request in server.requests] == [32]


def test_a_defective_record_and_a_failed_call_become_no_number(anchor, server, film):
    server.models["m"] = lambda r: Raw(400) if asked(r)[0] == "SPL" else letter_of(r)
    write_questions(question(), question("SPL"), question("SPER", answer_label="A"))
    done = anchor(*RUN, "--max-frames", "2")
    assert (done.status, "jointavbench.json line 40: `answer_label`" in done.err) == (1, True)
    first = next(line for line in done.out.splitlines() if line.startswith("openai/m "))
    assert first.split()[1:7] == ["50.0", "to", "100.0*", "100.0", "–*", "n/a"]


def test_scenes_are_detected_only_where_the_table_needs_them(server):
    def draw(time):
        return np.full((32, 32, 3), 220 if time // 6 % 2 else 40, np.uint8)

    write_clip(f"{FILM}.mp4", seconds=140, fps=1, draw=draw)
    server.models["m"] = letter_of
    report = run(
        question("PTG", segment_timestamp=[6, 126]),
        question("PTG", 1, segment_timestamp=[6, 132]),
        question("CSA", segment_id=[0, 70]),
        question("STL"),
    )
    tags = [item.tags for item in stored_items()]
    assert [each.get("detected_scenes") for each in tags] == [20, 21, None, None]
    (row,) = report.tables["jointavbench-scenes"].rows
    assert [figure.estimate.scored for figure in row[1:]] == [1, 1, 0, 1]


def stored_items():
    with open_store("run") as store:
        return list(store.items().values())


def test_without_the_extra_the_run_says_how_to_get_it_and_goes_on(
    server, film, monkeypatch, caplog
):
    server.models["m"] = letter_of
    with monkeypatch.context() as patch, caplog.at_level(logging.WARNING):
        patch.setitem(sys.modules, "scenedetect", None)
        report = run(question("PTG"), question("CSA"))
    assert (report.complete, caplog.text.count("anchor-av[build]")) == (True, 1)
    assert not report.tables["jointavbench-scenes"].rows
    report = run(question("PTG"), question("CSA"))
    assert (cell(report, "jointavbench-scenes", "1-20").scored, len(server.requests)) == (2, 2)


def test_circular_evaluation_tells_a_perfect_model_from_one_that_always_says_a(server, film):
    server.models |= {"m": letter_of, "n": "A"}
    report = run(question(), question("SPL"), models=["openai/m", "openai/n"], circular=True)
    table = report.tables["circular"]
    assert [[cell_text(each) for each in row] for row in table.rows] == [
        ["openai/m", "100.0%", "100.0%", "100.0%", "0.00"],
        ["openai/n", "25.0%", "0.0%", "0.0%", "1.00"],
    ]
    assert len(rows()) == 16
