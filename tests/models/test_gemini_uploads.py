"""Uploads are made once, found again, renewed, and never cost anyone else a file."""

import dataclasses
import random
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from anchor_av.core.requests import Picture, Request, Sound
from anchor_av.models.base import CallError
from anchor_av.models.registry import open_model
from support.cloud_service import video_part
from support.gemini_service import SECOND_KEY, GeminiService, error, no_file
from support.server import Raw

MODEL = "gemini/gemini-3.5-flash"
# With so little room in a request, even the smallest media is uploaded.
SMALL = 1000


@pytest.fixture
def gemini(monkeypatch):
    # Loading certificates, which plain HTTP does not need, would take most of the time.
    monkeypatch.setattr("ssl.SSLContext.load_verify_locations", lambda *_: None)
    with GeminiService() as service:
        service.max_request_bytes = SMALL
        yield service


@pytest.fixture
def ask(gemini):
    model = open_model(MODEL, {}, max_request_bytes=SMALL)
    return lambda part: model.generate(Request((part, "What?")))


@pytest.fixture
def video():
    return video_part("v.mp4", 2, 2)


def sound(letter):
    return Sound(letter.encode() * 1000)


def test_an_upload_serves_every_model_with_the_videos_rate(gemini, ask, video):
    ask(video)
    open_model("gemini/gemini-4-neon", {}, max_request_bytes=SMALL).generate(Request((video,)))
    assert len(gemini.uploaded) == 1
    assert [(one.video, one.fps) for one in gemini.requests] == [(video.path.read_bytes(), 2)] * 2


def test_a_later_command_finds_the_upload_by_its_content(gemini, ask):
    for letter in "abcde":
        ask(sound(letter))
    command = (
        "from anchor_av.core.requests import Request, Sound\n"
        "from anchor_av.models.registry import open_model\n"
        f"model = open_model({MODEL!r}, {{}}, max_request_bytes={SMALL})\n"
        "model.generate(Request((Sound(b'a' * 1000),)))"
    )
    subprocess.run([sys.executable, "-c", command], check=True)
    assert gemini.requests[-1].every("audio") == [sound("a").wav]
    assert len(gemini.uploaded) == 5


def test_other_content_under_the_same_file_name_is_uploaded_anew(gemini, ask, video):
    ask(video)
    ask(dataclasses.replace(video_part("v.mp4", 3), key="f" * 32))
    assert gemini.requests[0].video != gemini.requests[1].video == video.path.read_bytes()


def test_by_default_long_sound_is_uploaded_and_no_request_is_too_large(gemini):
    gemini.max_request_bytes = 20_000_000
    noise = random.Random(0).randbytes
    parts = (Sound(noise(9_000_000)), *(Picture(noise(3_000_000), n) for n in range(5)))
    open_model(MODEL, {}).generate(Request(parts))
    sent = [parts[0].wav, *(picture.jpeg for picture in parts[1:])]
    assert [content for _, content in gemini.requests[0].parts] == sent
    assert [file.mime_type for file in gemini.uploaded] == ["audio/wav", "image/jpeg"]


def test_many_threads_upload_once_and_wait_until_it_is_processed(gemini, ask, video):
    gemini.states = ["PROCESSING", "ACTIVE"]
    with ThreadPoolExecutor(16) as pool:
        assert [reply.text for reply in pool.map(ask, [video] * 16)] == ["B"] * 16
    assert len(gemini.uploaded) == 1
    assert sum("generateContent" in path for _, path in gemini.log) == 16


def test_processing_has_a_deadline_and_the_retry_takes_up_the_same_upload(gemini, ask, video):
    gemini.states = ["PROCESSING"]
    impatient = open_model(MODEL, {}, max_request_bytes=SMALL, timeout_seconds=1)
    with pytest.raises(CallError, match="still processing") as raised:
        impatient.generate(Request((video,)))
    assert raised.value.kind == "retry"
    (file,) = gemini.uploaded
    file.states = ["ACTIVE"]
    assert ask(video).text == "B"
    assert gemini.uploaded == [file]


@pytest.mark.parametrize(
    ("hours_old", "state", "uploads"),
    [(46, "ACTIVE", 1), (47.5, "ACTIVE", 2), (49, "ACTIVE", 2), (0, "FAILED", 2)],
)
def test_an_upload_is_checked_before_reuse(gemini, ask, video, hours_old, state, uploads):
    ask(video)
    gemini.uploaded[0].created -= timedelta(hours=hours_old)
    gemini.uploaded[0].states = [state]
    ask(video)
    ask(video)
    assert len(gemini.uploaded) == uploads
    assert sum("generateContent" in path for _, path in gemini.log) == 3


def test_an_upload_that_fails_is_reported_and_deleted(gemini, ask, video):
    gemini.states = ["FAILED"]
    with pytest.raises(CallError, match="could not process an upload: Bad video"):
        ask(video)
    assert (gemini.files, gemini.requests) == ({}, [])


def test_a_file_that_the_call_finds_gone_is_renewed_once(gemini, ask, video):
    gemini.answer = lambda asked: no_file(gemini.uploaded[-1].name)
    with pytest.raises(CallError, match="may not exist") as raised:
        ask(video)
    assert (raised.value.kind, len(gemini.uploaded)) == ("retry", 2)
    gemini.answer = [no_file("files/unnamed"), "B"]
    assert ask(video).text == "B"


def test_full_storage_loses_our_oldest_idle_upload_and_nobody_elses_file(gemini, ask):
    for name in ("holiday.mp4", "anchor-av upload notes", None):
        gemini.add_file(name, b"x" * 1000)
    gemini.storage_bytes = 6000
    in_use, finish = threading.Event(), threading.Event()

    def answer(asked):
        if asked.every("audio") == [sound("a").wav]:
            in_use.set()
            finish.wait()
        return "B"

    gemini.answer = answer
    with ThreadPoolExecutor(1) as pool:
        slow = pool.submit(ask, sound("a"))
        try:
            assert in_use.wait(30)
            for letter in "bcd":
                ask(sound(letter))
        finally:
            finish.set()
    assert slow.result().text == "B"
    assert [file.content for file in gemini.deleted] == [sound("b").wav]


def test_many_threads_take_turns_in_a_small_storage(gemini, ask):
    gemini.storage_bytes = 6000

    def persist(letter):
        """Being told to wait is allowed. Nothing else is."""
        while True:
            try:
                return ask(sound(letter)).text
            except CallError as failure:
                if failure.kind != "busy":
                    raise

    gemini.answer = lambda asked: asked.every("audio")[0][:1].decode()
    letters = random.Random(0).choices("abcdefghijkl", k=40)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(persist, letters)) == letters
    assert sum("generateContent" in path for _, path in gemini.log) == 40
    assert gemini.deleted


def test_storage_that_others_have_filled_stops_the_model(gemini, ask):
    gemini.add_file("holiday.mp4", b"x" * 1000)
    gemini.storage_bytes = 1500
    with pytest.raises(CallError, match="files that anchor did not upload") as raised:
        ask(sound("a"))
    assert (raised.value.kind, gemini.deleted) == ("fatal", [])


def test_storage_held_by_calls_in_flight_means_waiting(gemini, ask):
    gemini.storage_bytes = 1500
    failures = []

    def answer(asked):
        try:
            ask(sound("b"))
        except CallError as failure:
            failures.append((failure.kind, failure.retry_after_seconds))
        return "B"

    gemini.answer = answer
    ask(sound("a"))
    assert (failures, gemini.deleted) == ([("busy", None)], [])


def test_an_upload_that_another_command_deleted_is_made_again(gemini, ask, monkeypatch):
    gemini.storage_bytes = 1500
    ask(sound("a"))
    monkeypatch.setenv("GEMINI_API_KEY", SECOND_KEY)
    open_model(MODEL, {}, max_request_bytes=SMALL).generate(Request((sound("b"),)))
    assert ask(sound("a")).text == "B"
    assert [file.content[:1] for file in gemini.uploaded] == [b"a", b"b", b"a"]


@pytest.mark.parametrize("step", ["POST /upload/", "POST /session/"])
@pytest.mark.parametrize(
    ("fault", "kind"),
    [
        (Raw(None), "unreachable"),
        (error(503, "UNAVAILABLE", "Try later."), "busy"),
        (Raw(200, "<html>", {"x-goog-upload-status": "final"}), "retry"),
    ],
)
def test_a_fault_at_any_step_of_an_upload_fails_one_attempt(gemini, ask, step, fault, kind):
    gemini.faults[step] = [fault]
    with pytest.raises(CallError) as raised:
        ask(sound("a"))
    assert raised.value.kind == kind
    assert ask(sound("a")).text == "B"


@pytest.mark.parametrize("fault", [Raw(None), Raw(500), Raw(403), Raw(200, "<html>")])
def test_a_list_that_fails_does_not_hold_up_uploads(gemini, ask, fault):
    gemini.faults["GET /v1beta/files?"] = [fault] * 9
    assert [ask(sound(letter)).text for letter in "aab"] == ["B"] * 3
    assert (len(gemini.uploaded), len(gemini.faults["GET /v1beta/files?"])) == (2, 8)


def test_a_video_that_has_vanished_fails_its_request(ask, video):
    video.path.unlink()
    with pytest.raises(CallError, match="cannot be read"):
        ask(video)
