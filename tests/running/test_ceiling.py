"""`--max-cost` against servers that keep their own bill, at $1 a million in and $10 out."""

import itertools
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import anchor_av
from anchor_av import Settings, SetupError
from support.loopback import HANG
from support.runs import cell, item, reply, rows, write_items
from support.server import Raw, completion

SOON = {"retry-after-ms": "1"}


@pytest.fixture
def run(server, clip):
    def run(table="", **named):
        Path("anchor.toml").write_text(
            f'[models."openai/m"]\nprices = {{ input = 1, output = 10 }}\n{table}'
        )
        return anchor_av.run("items.jsonl", "openai/m", "run", **named)

    write_items(*(item(str(number)) for number in range(8)))
    return run


def writing(lengths, bill, finish="stop", prompt=600):
    """A model that wants to write so many tokens, in turn, and stops at the cap that it is sent."""
    lengths = iter(lengths)

    def answer(request):
        wanted = next(lengths)
        written = min(wanted, request.body.get("max_tokens", wanted))
        bill.append((prompt + 10 * written) / 1e6)
        usage = {"prompt_tokens": prompt, "completion_tokens": written}
        cut = written < wanted
        return completion("So" if cut else reply(), "length" if cut else finish, usage)

    return answer


def test_long_replies_after_a_short_one_stay_within_the_limit_and_none_is_kept_cut_off(run, server):
    bill = []
    server.models["m"] = writing(itertools.chain([10], itertools.repeat(9000)), bill)
    report = run(max_cost=0.5)
    assert 0.4 < sum(bill) <= 0.5
    assert cell(report, "usage", "Cost ($)", "openai/m") == pytest.approx(sum(bill))
    assert {row["status"] for row in rows()} == {"answered", "failed"}

    # The caps were no part of the keys: without a limit, only the rest is asked, and with no cap.
    left, sent = [row["status"] for row in rows()].count("failed"), len(server.requests)
    assert run().complete
    assert ["max_tokens" in request.body for request in server.requests[sent:]] == [False] * left


@pytest.mark.parametrize("own", ["max_tokens = 6000", "max_output_tokens = 6000"])
def test_a_reply_that_reaches_the_models_own_cap_is_kept_as_cut_off(run, server, own):
    server.models["m"] = writing(itertools.repeat(9000), [])
    run(own, max_cost=1, limit=1)
    assert (rows()[0]["status"], len(server.requests)) == ("truncated", 1)


def test_the_last_of_the_money_buys_a_call_with_a_lower_cap(run, server):
    server.models["m"] = writing(itertools.repeat(10), [])
    assert run(max_cost=0.02, limit=1).complete
    assert 1000 < server.requests[0].body["max_tokens"] < 2000


def test_thinking_that_no_cap_holds_is_reserved_too(run, server):
    usage = {"prompt_tokens": 600, "completion_tokens": 9000}
    server.models["m"] = completion(reply(), usage=usage)
    run("max_tokens = 50\nuncapped_tokens = 9000", max_cost=0.15)
    run("max_tokens = 50\nuncapped_tokens = 9000", max_cost=0.15)
    assert len(server.requests) == 1


def test_rejected_replies_count_with_their_usage(run, server):
    bill = []
    answer = writing(itertools.repeat(1000), bill, finish="error")
    server.models["m"] = answer
    for _ in range(2):
        report = run("attempts = 1\nmax_tokens = 1000", max_cost=0.05)
    assert 0.03 < sum(bill) <= 0.05
    assert cell(report, "usage", "Cost ($)", "openai/m") == pytest.approx(sum(bill))


@pytest.mark.parametrize("fault", [HANG, Raw(None), Raw(200, "<html>"), Raw(504, "", SOON)])
def test_attempts_that_may_have_been_billed_count_at_their_most(run, server, fault):
    server.serve = lambda *request: server.requests.append(request) or fault
    for _ in range(2):
        report = run("max_tokens = 1000\ntimeout_seconds = 0.3\nattempts = 1", max_cost=0.017)
    assert len(server.requests) == 1
    assert "may have billed 1 attempt" in " ".join(report.tables["usage"].notes)


def test_each_retry_needs_its_own_money(run, server):
    server.models["m"] = Raw(504, "", SOON)
    run("max_tokens = 1000", max_cost=0.03, limit=1)
    assert len(server.requests) == 2
    assert "--max-cost 0.03" in rows()[0]["reason"]


def test_refused_attempts_cost_nothing(run, server):
    server.models["m"] = [Raw(429, "", SOON), Raw(500, "", SOON), Raw(503, "", SOON), reply()]
    assert run("max_tokens = 1000", max_cost=0.017, limit=1).complete


def test_a_first_request_that_is_counted_at_thrice_our_estimate_stays_within_the_limit(run, server):
    bill = []
    server.models["m"] = writing(itertools.repeat(1), bill, prompt=1800)
    for limit in (0.0015, 0.006):
        run("max_tokens = 1", max_cost=limit)
        assert sum(bill) <= limit
    assert bill


def test_a_call_in_flight_at_a_kill_is_counted(run, server):
    run("max_tokens = 1000", dry_run=True)
    anchor, killed = Path(sys.executable).with_name("anchor"), threading.Event()
    command = [anchor, "run", "items.jsonl", "-m", "openai/m", "-o", "run", "--max-cost", "0.017"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        server.models["m"] = lambda request: process.kill() or (killed.wait(120) and Raw(None))
        assert process.wait(120) == -signal.SIGKILL
        killed.set()
    server.models["m"] = reply()
    assert not run("max_tokens = 1000", max_cost=0.017).complete
    assert len(server.requests) == 1


def test_a_model_that_was_shut_down_is_refused_but_its_stored_replies_stay(run, server):
    server.models["m"] = reply()
    gone = 'shutdown = 2020-01-31\nsuccessor = "openai/next"'
    for dry_run in (True, False):
        with pytest.raises(SetupError, match=r"shut down on 2020-01-31\. Use openai/next"):
            run(gone, dry_run=dry_run)
    assert not server.requests
    run(limit=1)
    run(gone, limit=2)
    assert [row["status"] for row in rows()] == ["answered", "failed"]
    assert ("openai/next" in rows()[1]["reason"], len(server.requests)) == (True, 1)


def test_a_judge_that_does_not_answer_is_found_before_many_replies_are_bought(run, server):
    with pytest.raises(SetupError, match=r"openai/absent failed a trial(.|\n)*No such model"):
        run(judges="openai/absent", settings=Settings(repeats=13))
    assert [request.model for request in server.requests] == ["absent"]
