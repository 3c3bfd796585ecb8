import shutil
import signal
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from pathlib import Path

import pytest

import anchor_av
from anchor_av import Settings, StoreError
from anchor_av.running.store import open_store
from support.clips import write_clip
from support.runs import fair_judge, item, reply, rows, write_items
from support.server import Raw

ANCHOR = Path(sys.executable).with_name("anchor")


@pytest.fixture
def run(server, clip):
    """Runs, and returns how many requests that took."""
    server.models |= {"m": reply(), "n": reply("A"), "j": fair_judge}
    write_items(item("a"), item("b"), item("c"))

    def run(models="openai/m", **arguments):
        before = len(server.requests)
        anchor_av.run("items.jsonl", models, "run", **arguments)
        return len(server.requests) - before

    return run


def test_a_finished_run_makes_no_call_and_gives_the_same_report(run):
    assert run(judges="openai/j") == 3 + 9
    page = Path("run/report.html").read_bytes()
    assert run(judges="openai/j") == 0
    assert Path("run/report.html").read_bytes() == page


def test_only_failures_are_asked_again(run, server):
    server.models["m"] = lambda request: Raw(400) if "(b)" in request.text else reply()
    run()
    assert [row["status"] for row in rows()] == ["answered", "failed", "answered"]
    server.models["m"] = reply()
    assert run() == 1
    assert {row["status"] for row in rows()} == {"answered"}


def test_new_media_under_the_old_name_is_asked_again(run):
    run()
    write_clip("clip.mp4", fps=5)
    assert run() == 3


def test_renaming_reordering_and_relabelling_buy_nothing(run):
    run()
    shutil.move("clip.mp4", "moved.mp4")
    edits = [item(name, media="moved.mp4", answer="a dog") | {"id": name * 2} for name in "cba"]
    write_items(*edits)
    assert run() == 0
    assert [(row["item"], row["scores"]["correct"]) for row in rows()] == [
        ("cc", 0),
        ("bb", 0),
        ("aa", 0),
    ]


@pytest.mark.parametrize(
    "change",
    [
        {"settings": Settings(temperature=0.3)},
        {"settings": Settings(fps=1)},
        {"protocol": "anchor"},
    ],
)
def test_a_change_is_asked_again_and_changing_back_is_free(run, change):
    run()
    assert (run(**change), len(rows())) == (3, 3)
    assert run() == 0


def test_the_same_question_on_two_segments_is_two_questions(run):
    write_items(
        *(item(name, question="What now?", segment=[t, t + 2]) for name, t in (("a", 0), ("b", 2)))
    )
    assert run() == 2


def test_identical_requests_are_bought_once_but_repeats_are_distinct(run):
    write_items(item("a", question="Same?"), item("b", question="Same?", segment=[0, 4]))
    assert run(settings=Settings(repeats=3)) == 3
    assert [(row["item"], row["repeat"]) for row in rows()] == [
        (i, r) for i in "ab" for r in range(3)
    ]


def test_a_model_can_be_added_later(run):
    run()
    assert run("openai/n") == 3
    assert [row["model"] for row in rows()] == ["openai/m"] * 3 + ["openai/n"] * 3


def test_an_edited_question_leaves_no_stale_reply_of_a_model_that_was_not_named(run):
    run(["openai/m", "openai/n"])
    write_items(item("a", question="Another question?"), item("b"), item("c"))
    assert run() == 1
    assert [row["item"] for row in rows() if row["model"] == "openai/n"] == ["b", "c"]


def test_a_limit_asks_fewer_items_and_never_shrinks_a_run(run):
    assert (run(limit=1), len(rows())) == (1, 1)
    assert (run(), len(rows())) == (2, 3)
    assert (run(limit=1), len(rows())) == (0, 3)


def test_requests_run_side_by_side_up_to_the_limit(run, server):
    write_items(*(item(str(number)) for number in range(8)))
    together, room = threading.Barrier(4, timeout=20), threading.Semaphore(4)

    def meet(request):
        if not room.acquire(blocking=False):
            return Raw(400)
        together.wait()
        room.release()
        return reply()

    server.models["m"] = meet
    assert run(concurrency=4) == 8
    assert {row["status"] for row in rows()} == {"answered"}


@pytest.mark.parametrize(("stop", "asked_again"), [(signal.SIGKILL, 2), (signal.SIGINT, 1)])
def test_a_stopped_run_keeps_every_reply_that_had_arrived(run, server, stop, asked_again):
    command = [ANCHOR, "run", "items.jsonl", "-m", "openai/m", "-o", "run", "--concurrency", "1"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:

        def stop_at_second(request):
            if len(server.requests) == 2:
                process.send_signal(stop)
                next((line for line in process.stderr if "Stopping" in line), None)
            return reply()

        server.models["m"] = stop_at_second
        assert process.wait(60) in (-signal.SIGKILL, 130)
        assert "Traceback" not in process.stderr.read()
    with pytest.raises(StoreError, match="not scored yet"):
        anchor_av.report("run")
    server.models["m"] = reply()
    assert run() == asked_again


def test_a_second_writer_is_refused_while_readers_are_not(run):
    run()
    with open_store("run", "write"):
        with pytest.raises(StoreError, match="Another command"):
            run()
        assert len(rows()) == 3


def test_a_run_from_a_newer_version_is_refused_untouched(run):
    run()
    with closing(sqlite3.connect("run/run.sqlite")) as db:
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(StoreError, match="newer anchor-av"):
        run()


def test_a_file_that_is_no_database_is_left_as_it_is(run):
    Path("run").mkdir()
    Path("run/run.sqlite").write_text("my notes " * 100)
    with pytest.raises(StoreError, match="not a database"):
        run()
    assert Path("run/run.sqlite").read_text() == "my notes " * 100


def test_a_prompt_counts_only_where_it_is_used_or_included(run, tmp_path):
    run(["openai/m", "openai/n"])
    (tmp_path / "anchor.txt").write_text("Unused.")
    assert (run(prompts=tmp_path), len(rows())) == (0, 6)
    (tmp_path / "boxes.txt").write_text("Included.")
    assert (run(prompts=tmp_path), len(rows())) == (3, 3)
