import threading
import time
from pathlib import Path

import pytest

import anchor_av
from anchor_av.running import retrying
from support.clips import write_clip
from support.runs import item, reply, rows, write_items
from support.server import Raw

BUSY = Raw(429, {"error": {"message": "Slow down."}}, {"retry-after-ms": "5"})


class Narrow:
    """A model that takes `room` requests at a time, and refuses the rest."""

    def __init__(self, room):
        self.room, self.refused = threading.Semaphore(room), 0

    def __call__(self, request):
        if not self.room.acquire(blocking=False):
            self.refused += 1
            return BUSY
        time.sleep(0.03)
        self.room.release()
        return reply()


def run(count, models="openai/m", **arguments):
    write_items(*(item(str(number)) for number in range(count)))
    return anchor_av.run("items.jsonl", models, "run", conditions="blind", **arguments)


def test_a_rate_limit_lowers_the_pace_and_fails_no_item(server, clip):
    Path("anchor.toml").write_text('[models."openai/m"]\nattempts = 4')
    narrow = server.models["m"] = Narrow(3)
    assert run(120, concurrency=32).complete
    # At a fixed 32, some nine requests in ten would be refused.
    assert 0 < narrow.refused < 100


def test_the_pace_recovers_once_the_limit_is_lifted(server, clip):
    together = threading.Barrier(4, timeout=30)

    def script(request):
        if len(server.requests) <= 2:
            return BUSY
        if request.text.count("(last"):
            together.wait()
        return reply()

    server.models["m"] = script
    write_items(*(item(str(n)) for n in range(30)), *(item(f"last{n}") for n in range(4)))
    assert anchor_av.run("items.jsonl", "openai/m", "run", concurrency=4).complete


def test_a_model_that_must_wait_does_not_hold_up_another(server, clip):
    def slow(request):
        return BUSY if len(server.to("n")) < 40 else reply()

    Path("anchor.toml").write_text('[models."openai/m"]\nattempts = 2000')
    server.models |= {"m": slow, "n": reply()}
    assert run(40, ["openai/m", "openai/n"], concurrency=4).complete


def test_a_spent_quota_stops_that_model_alone_and_resumes(server, clip):
    spent = Raw(429, {"error": {"message": "No credit.", "code": "insufficient_quota"}})
    server.models |= {"m": [reply(), reply(), spent], "n": reply()}
    assert not run(10, ["openai/m", "openai/n"], concurrency=1).complete
    assert (len(server.to("m")), len(server.to("n"))) == (3, 10)
    server.models["m"] = reply()
    assert run(10, ["openai/m", "openai/n"]).complete
    assert (len(server.to("m")), len(server.to("n"))) == (11, 10)


def test_a_service_that_only_fails_is_not_tried_for_every_item(server, clip, monkeypatch):
    monkeypatch.setattr(retrying, "_MOST_EXHAUSTED", 3)
    server.models["m"] = Raw(500, "Down.", {"retry-after-ms": "1"})
    run(50, concurrency=1)
    assert len(server.requests) <= 5 * 6
    assert {row["status"] for row in rows()} == {"failed"}


def test_a_video_s_questions_go_together_though_the_file_has_them_apart(server, clip):
    write_clip("other.mp4", seconds=2)
    write_items(*(item(str(n), media=("clip.mp4", "other.mp4")[n % 2]) for n in range(24)))
    server.models["m"] = reply()
    anchor_av.run("items.jsonl", "openai/m", "run", concurrency=1)
    lengths = [len(request.frames) for request in server.requests]
    # Two requests are made ready at a time, so those at the border can change places.
    assert lengths[:10] + lengths[14:] == [8] * 10 + [4] * 10


@pytest.mark.parametrize("cached", [True, False])
def test_an_opening_is_answered_once_before_others_follow_it_to_a_cache(server, clip, cached):
    Path("anchor.toml").write_text(f'[models."openai/m"]\nprefix_cache = {str(cached).lower()}')
    second, followed = threading.Event(), []

    def script(request):
        if request is server.requests[0]:
            followed.append(second.wait(0.5 if cached else 30))
        second.set()
        return reply()

    server.models["m"] = script
    write_items(*(item(str(number)) for number in range(4)))
    anchor_av.run("items.jsonl", "openai/m", "run")
    assert (followed, len(server.requests)) == ([not cached], 4)


def test_a_request_that_a_healthy_server_always_drops_fails_alone(server, clip):
    def script(request):
        time.sleep(0.05)
        return Raw(None) if "(0)" in request.text else reply()

    Path("anchor.toml").write_text('[models."openai/m"]\nattempts = 2')
    server.models["m"] = script
    run(70, concurrency=2)
    assert [row["status"] for row in rows()] == ["failed", *["answered"] * 69]
