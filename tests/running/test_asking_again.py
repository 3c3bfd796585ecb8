"""What a later command asks again, and in which order."""

import shutil
from pathlib import Path

import pytest

import anchor_av
from anchor_av import Settings, driving
from support.clips import write_clip
from support.runs import cell, fair_judge, item, reply, rows, write_items
from support.server import Raw, completion


@pytest.fixture
def run(server, clip):
    def run(cap=None, chunk_seconds=None, **named):
        settings = Settings(max_tokens=cap, chunk_seconds=chunk_seconds)
        return anchor_av.run("items.jsonl", "openai/m", "run", settings=settings, **named)

    write_items(*(item(name) for name in "abc"))
    return run


def statuses():
    return [row["status"] for row in rows()]


def needing(tokens, when):
    """A model that needs so many tokens where the text has `when`, and 50 elsewhere."""

    def answer(request):
        wanted = tokens if when in request.text else 50
        written = min(wanted, request.body.get("max_tokens", 100))
        usage = {"prompt_tokens": 600, "completion_tokens": written}
        cut = written < wanted
        return completion("" if cut else reply(), "length" if cut else "stop", usage)

    return answer


@pytest.mark.parametrize("first", [100, None])
def test_a_higher_cap_asks_only_what_was_cut_off_and_the_dry_run_agrees(run, server, first):
    server.models["m"] = needing(300, "(b)")
    for cap, asked, last in [(first, 3, "truncated"), (200, 1, "truncated"), (400, 1, "answered")]:
        server.requests.clear()
        assert cell(run(cap, dry_run=True), "estimate", "Requests", "openai/m") == asked
        run(cap)
        assert (len(server.requests), statuses()) == (asked, ["answered", last, "answered"])


def test_a_lower_cap_asks_everything(run, server):
    server.models["m"] = needing(300, "(b)")
    run(400)
    run(100)
    assert (len(server.requests), statuses()) == (6, ["answered", "truncated", "answered"])


def test_a_higher_cap_keeps_the_parts_before_one_that_was_cut_off(run, server):
    server.models["m"] = needing(300, "Frame at 3")
    run(100, chunk_seconds=2, limit=1)
    assert (len(server.requests), statuses()) == (2, ["truncated"])
    run(400, chunk_seconds=2, limit=1)
    assert (len(server.requests), statuses()) == (4, ["answered"])


def test_a_judges_higher_cap_buys_no_verdict_again(run, server):
    server.models |= {"m": reply(), "j": fair_judge}
    run(judges="openai/j", limit=1)
    server.requests.clear()
    Path("anchor.toml").write_text('[models."openai/j"]\nmax_tokens = 999')
    assert cell(run(judges="openai/j", limit=1, dry_run=True), "estimate", "Requests", "All") == 0
    assert run(judges="openai/j", limit=1).complete
    assert not server.requests


def test_replies_of_the_first_release_stand_under_a_higher_cap():
    """Dry runs, which call nothing: the address in `anchor.toml` is only a part of the keys."""
    shutil.copytree(Path(__file__).parents[1] / "released" / "v1", ".", dirs_exist_ok=True)
    asked = {"settings": Settings(max_tokens=9999), "judges": "judge", "dry_run": True}
    report = anchor_av.run("items.jsonl", "model", "run", **asked)
    assert report.value("estimate", "Requests", "All") == 0
    report = driving.predict("scenes", "driver", "driving-run", max_tokens=9999, dry_run=True)
    assert report.value("estimate", "Requests", "driver") == 0


def test_a_reply_that_a_filter_stopped_before_any_answer_is_asked_again(run, server):
    texts = {"(a)": "", "(b)": "I see a", "(c)": reply()}
    server.models["m"] = lambda request: next(
        completion(text, "content_filter") for mark, text in texts.items() if mark in request.text
    )
    run()
    assert (len(server.requests), statuses()) == (3, ["blocked"] * 3)
    server.models["m"] = reply()
    assert cell(run(dry_run=True), "estimate", "Requests", "openai/m") == 2
    run()
    assert (len(server.requests), statuses()) == (5, ["answered", "answered", "blocked"])


def write_videos(bad, fault, server):
    """`bad` has the number of questions on each video that gets `fault`. A good one comes last."""
    items = []
    for number, count in enumerate([*bad, 2]):
        write_clip(f"{number}.mp4", seconds=1 + number, fps=2)
        kind = "bad" if number < len(bad) else "good"
        items += (
            item(f"{kind}{number}.{n}", media=f"{number}.mp4", reference=[]) for n in range(count)
        )
    write_items(*items)
    Path("anchor.toml").write_text('[models."openai/m"]\nattempts = 1')
    server.models["m"] = lambda request: fault if "(bad" in request.text else reply()


def test_a_server_that_fails_on_one_videos_40_questions_is_still_sent_the_next(run, server):
    write_videos([40], Raw(500), server)
    run(concurrency=2)
    assert statuses() == ["failed"] * 40 + ["answered"] * 2


def test_videos_that_stop_the_model_go_last_when_the_run_is_resumed(run, server):
    write_videos([3, 3], Raw(404), server)
    for _ in range(3):
        run(concurrency=1)
    assert "answered" in statuses()
