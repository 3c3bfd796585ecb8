import asyncio
import itertools
import json
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx2
import pytest

from anchor_av import SetupError
from anchor_av.studio import app
from anchor_av.studio.serving import Address
from support.clips import tone, write_clip
from support.studio import Caller, serving, write_records

COMMAND = [sys.executable, "-c", "from anchor_av.cli import main; main()", "studio", "items.jsonl"]


@pytest.fixture(autouse=True)
def items(isolated):
    Path("clip.mp4").touch()
    return write_records([{}, {}, {}, {"id": "a/../<b> ?#é"}])


@contextmanager
def process():
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*COMMAND, "--port", "0", "--no-browser"], **pipes) as child:
        try:
            yield child, child.stdout.readline().strip()
        finally:
            child.kill()


def invite(anchor, name):
    return anchor("studio", "items.jsonl", "--invite", name).out.split("#")[1].strip()


def test_a_killed_server_loses_nothing_acknowledged_and_ctrl_c_is_clean():
    acknowledged, enough = [], threading.Event()

    def keep_saving(url, id):
        with Caller(url) as caller, suppress(httpx2.TransportError):
            for number in itertools.count():
                entry = caller.edit(id, answer=str(number))
                acknowledged.append((id, entry["revision"], str(number)))
                if len(acknowledged) > 30:
                    enough.set()

    with ThreadPoolExecutor() as pool, process() as (child, url):
        saving = [pool.submit(keep_saving, url, f"q{number}") for number in range(3)]
        assert enough.wait(60)
    assert not any(each.exception() for each in saving)
    with process() as (child, url), Caller(url) as caller:
        for id, revision, answer in acknowledged:
            assert caller.read("revision", id=id, revision=revision)["document"]["answer"] == answer
            assert caller.read("document", id=id)["revision"] >= revision
        child.send_signal(signal.SIGINT)
        assert "Traceback" not in child.communicate(timeout=60)[1]
        assert child.returncode == 0


def test_of_people_saving_at_once_one_wins_and_every_version_is_kept(items):
    with serving(items) as studio, Caller(studio.url, "Zoë; 李") as caller:
        entry = caller.read("document", id="a/../<b> ?#é")
        with ThreadPoolExecutor(8) as pool:
            sent = list(pool.map(lambda answer: caller.save(entry, answer=answer), "abcdefgh"))
        assert sorted(each.status_code for each in sent) == [200] + [409] * 7
        kept = [caller.read("revision", id=entry["id"], revision=n) for n in range(2, 10)]
        assert sorted(each["document"]["answer"] for each in kept) == list("abcdefgh")
        assert caller.read("history", id=entry["id"])[0]["by"] == "Zoë; 李"


def test_it_starts_in_a_running_loop_and_a_download_finds_its_media(items):
    write_clip("clip.mp4", sound=tone(4))

    async def cell():
        with serving(items) as studio, Caller(studio.url) as caller:
            caller.edit("q1", finish=True)
            caller.edit("q2", finish=True, question_in_media=True)
            assert "Left+out+%28q2%29" in caller.get("export?format=anchor").headers["X-Notes"]
            revision = caller.read("document", id="q2")["revision"]
            caller.post("reopen?id=q2", json={"base": revision}).raise_for_status()
            return caller.get("export").text

    # In a thread of its own, since Playwright may have a loop running in this one.
    with ThreadPoolExecutor(1) as thread:
        exported = thread.submit(asyncio.run, cell()).result()
    assert json.loads(exported)["media"] == str(Path("clip.mp4").resolve())
    items.unlink()
    with serving("items.jsonl.studio") as studio, Caller(studio.url) as caller:
        assert caller.read("queue", state="finished")["total"] == 1


def test_bad_requests_get_a_reason(items, monkeypatch):
    monkeypatch.setattr(app, "MAX_BODY_BYTES", 5000)
    as_json = {"headers": {"Content-Type": "application/json"}}
    with serving(items) as studio, Caller(studio.url) as caller:
        entry = caller.read("document", id="q0")
        answers = [
            (404, caller.get("document?id=absent")),
            (404, caller.get("revision?id=q0&revision=9")),
            (404, caller.get(f"{studio.url}/docs")),
            (404, caller.get(f"{studio.url}/static/%2e%2e/app.py")),
            (400, caller.get("queue?limit=-1")),
            (400, caller.put("verification?id=q0", json={"answer_correct": "perhaps"})),
            (400, caller.put("document?id=q0", content=b"{", **as_json)),
            (400, caller.post("assign", json={"people": ["ann"]})),
            (422, caller.post("session", json={"user": " "})),
            (422, caller.save(entry, finish=True, question="")),
            (413, caller.save(entry, question="x" * 5000)),
            (413, caller.put("document?id=q0", content=iter([b" " * 3000] * 2), **as_json)),
        ]
    assert [got.status_code for _, got in answers] == [status for status, _ in answers]
    assert all(got.json()["error"] for _, got in answers)
    assert all("default-src 'none'" in got.headers["Content-Security-Policy"] for _, got in answers)


def test_other_hosts_sites_and_proxies_are_refused(items):
    with serving(items) as studio, Caller(studio.url) as caller:
        for headers, status in [
            ({"Host": "localhost:9", "Origin": "http://localhost:9"}, 200),
            ({"Host": "rebound.test"}, 400),
            ({"Host": "127.0.0.1.rebound.test"}, 400),
            ({"Origin": "http://127.0.0.1:1"}, 403),
            ({"Origin": "null"}, 403),
            ({"Sec-Fetch-Site": "same-site"}, 403),
            ({"X-Forwarded-For": "127.0.0.1"}, 403),
        ]:
            assert caller.get("queue", headers=headers).status_code == status, headers
        with pytest.raises(SetupError, match="is in use"):
            serving(items, port=int(studio.url.rpartition(":")[2]), workspace="other")


def test_only_loopback_goes_without_tokens(items):
    hosts = {"127.0.0.2": True, "::1": True, "localhost": True, "0.0.0.0": False, "": False}
    assert {host: Address(host, 0).is_private for host in hosts} == hosts
    with pytest.raises(SetupError, match="--invite"):
        serving(items, public_url="https://studio.test")
    with pytest.raises(SetupError, match="no path"):
        serving(items, public_url="studio.test/path")


def test_a_token_names_its_holder_until_it_is_revoked(items, anchor):
    token = invite(anchor, "ann")
    with serving(items, tokens=True) as studio, Caller(studio.url) as caller:
        for route in ("session", "queue", "export", "media/file?key=x"):
            assert caller.get(route).status_code == 401
        assert caller.post("join", json={"token": token[1:]}).status_code == 401
        assert "HttpOnly" in caller.post("join", json={"token": token}).headers["Set-Cookie"]
        assert caller.post("session", json={"user": "bo"}).status_code == 403
        assert caller.edit("q0", answer="a")["updated_by"] == "ann"
        invite(anchor, "bo")
        assert anchor("studio", items, "--revoke", "ann", "--people").out == "bo\n"
        assert caller.get("queue").status_code == 401
    assert not any(token.encode() in file.read_bytes() for file in studio.folder.iterdir())


def test_a_reverse_proxy_may_use_the_public_name(items, anchor):
    token = invite(anchor, "ann")
    with Address("127.0.0.1", 0).listen() as free:
        port = free.getsockname()[1]
    headers = {"Host": "studio.test", "Origin": "https://studio.test", "X-Real-IP": "127.0.0.1"}
    with (
        serving(items, port=port, public_url="HTTPS://Studio.test:443/"),
        Caller(f"http://127.0.0.1:{port}") as caller,
    ):
        joined = caller.post("join", json={"token": token}, headers=headers)
    assert "Secure" in joined.headers["Set-Cookie"]


def test_a_personal_link_leaves_no_token_in_the_address_bar(items, anchor, visit):
    token = invite(anchor, "ann")
    with serving(items, tokens=True) as studio:
        page = visit(f"{studio.url}/join#{token}")
        page.get_by_text("Question 0?").wait_for()
        assert token not in page.url
        assert page.evaluate("document.cookie") == ""
        assert page.faults == []
