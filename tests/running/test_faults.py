"""Whatever happens to a run, it ends with the report of one that was left in peace."""

import json
import random
import signal
import sqlite3
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest

import anchor_av
from anchor_av.core.digests import digest
from support.clips import write_clip
from support.runs import fair_judge, item, reply, rows, write_items
from support.server import Raw

ANCHOR = Path(sys.executable).with_name("anchor")
OPTIONS = ["-m", "openai/m", "--judge", "openai/j", "--chunk-seconds", "2", "--concurrency", "3"]
AGAIN = {"retry-after-ms": "1"}
KILLS = 14


def answer(request):
    """It depends on all of the request, so that a reply in the wrong place would show."""
    mark = digest(request.raw)
    text = fair_judge(request) if request.model == "j" else reply("ABC"[int(mark, 16) % 3])
    return f"Note {mark}.\n{text}" if request.model == "m" else f"{text} Note {mark}."


def outcome(run):
    tables = anchor_av.report(run, format="json").tables
    # Latency is the one thing that differs from run to run.
    usage = [row[:-2] for row in tables.pop("usage").rows]
    exported = json.dumps(rows(run))
    return tables, usage, json.loads(exported, object_hook=lambda o: o | {"latency_seconds": 0})


def stored_marks():
    with closing(sqlite3.connect("run/run.sqlite")) as db:
        records = db.execute("SELECT record FROM calls").fetchall()
    return {record.partition("Note ")[2][:32] for (record,) in records}


@pytest.fixture
def calm(server, anchor):
    """The outcome of an undisturbed run of 72 calls."""
    for number in range(3):
        write_clip(f"{number}.mp4", fps=5 + number)
    write_items(*(item(str(number), media=f"{number % 3}.mp4") for number in range(12)))
    server.models |= {"m": answer, "j": answer}
    assert anchor("run", "items.jsonl", "-o", "calm", *OPTIONS).status == 0
    server.requests.clear()
    return outcome("calm")


def test_many_kills_lose_no_stored_reply_and_buy_none_twice(calm, server, anchor):
    chance, stored, bought_again = random.Random(4), set(), []
    for kill in range(KILLS):
        # Most kills fall just after some request, and the last ones in scoring or reporting.
        left, due = [chance.randint(1, 9)], threading.Event()

        def script(request, left=left, due=due, stored=stored):
            if digest(request.raw) in stored:
                bought_again.append(request)
            left[0] -= 1
            if left[0] <= 0:
                due.set()
            return answer(request)

        server.models |= {"m": script, "j": script}
        command = [ANCHOR, "run", "items.jsonl", "-o", "run", *OPTIONS]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as child:
            while child.poll() is None and not due.wait(0.01):
                if kill and len(stored) == 72 and Path("run/.scratch/reserve").exists():
                    break
            time.sleep(chance.uniform(0, 0.02 if len(stored) < 72 else 0.5))
            child.send_signal(signal.SIGINT if kill % 5 == 4 else signal.SIGKILL)
            assert b"Traceback" not in child.stderr.read()
        now = stored_marks()
        assert stored <= now
        stored |= now
    assert anchor("run", "items.jsonl", "-o", "run", *OPTIONS).status == 0
    assert not bought_again
    assert len(stored) > 30
    assert len(server.requests) <= 72 + 3 * KILLS
    assert outcome("run") == calm


def test_a_server_that_hangs_drops_and_sends_rubbish_changes_nothing(calm, server, anchor):
    Path("anchor.toml").write_text('[models."openai/m"]\ntimeout_seconds = 3')
    faults = [Raw(None), Raw(200, "<html>"), Raw(200, {"choices": []}), Raw(502, "", AGAIN), "hang"]
    tries = Counter()

    def script(request):
        tries[request.raw] += 1
        if tries[request.raw] == 1 and len(tries) > 2 and faults:
            fault = faults.pop()
            return fault if isinstance(fault, Raw) else time.sleep(3.5) or "Too late."
        return answer(request)

    server.models["m"] = script
    assert anchor("run", "items.jsonl", "-o", "run", *OPTIONS).status == 0
    assert not faults
    assert outcome("run") == calm


def test_a_second_command_is_turned_away_and_disturbs_nothing(calm, server, anchor):
    second = []

    def script(request):
        if request is server.requests[0]:
            command = [ANCHOR, "run", "items.jsonl", "-o", "run", *OPTIONS]
            second.append(subprocess.run(command, capture_output=True, text=True, check=False))
        return answer(request)

    server.models["m"] = script
    assert anchor("run", "items.jsonl", "-o", "run", *OPTIONS).status == 0
    assert (second[0].returncode, "Another command" in second[0].stderr) == (2, True)
    assert (len(server.requests), outcome("run")) == (72, calm)


def test_a_full_disk_stops_the_run_with_even_the_replies_in_flight_saved(calm, server, anchor):
    if subprocess.run(["sh", "-c", "unshare -Urm true"], check=False).returncode:
        pytest.skip("a small disk of its own needs Linux's user namespaces")
    Path("disk").mkdir()
    script = """
        mount -t tmpfs -o size=9300k tmpfs disk
        "$@"; status=$?
        cp -r disk/run run; exit $status
    """
    command = ["unshare", "-Urm", "sh", "-c", script, "sh", ANCHOR, "run", "items.jsonl"]
    full = subprocess.run([*command, "-o", "disk/run", *OPTIONS], capture_output=True, text=True)
    assert (full.returncode, "is full" in full.stderr, "Traceback" in full.stderr) == (
        2,
        True,
        False,
    )
    assert 0 < len(server.requests) < 72
    assert anchor("run", "items.jsonl", "-o", "run", *OPTIONS).status == 0
    assert (len(server.requests), outcome("run")) == (72, calm)
