"""Slips of the hand, reloads and stale pages, in a real browser and at a person's own pace."""

import re
import socket
import socketserver
import ssl
import subprocess
import threading
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from select import select

import pytest
from playwright.sync_api import expect

import anchor_av
from anchor_av.driving.records import Annotation, Element, Flag
from anchor_av.media.sound import encode_wav
from anchor_av.studio import assistant
from anchor_av.studio.workspace.roster import Roster
from support.clips import tone
from support.editing import edit, exported, field, press, says, shows, stored
from support.frame_folders import BLOCK, block_mask, write_frames
from support.runs import item, reply, write_items
from support.studio import Caller, serving, write_records

pytestmark = pytest.mark.usefixtures("clip")

BOX = {"seconds": 1.0, "xyxy": [0.1, 0.1, 0.3, 0.5], "label": "cat"}
STEP = {"cue": "visual", "spans": [[1, 3]], "description": "A cat."}
DRAFT = {"answer": "cat", "reference": [STEP] * 3, "labelled_by": "model"}
# In the page, since on a busy machine a key from here could come late enough to be meant.
FINISH_AS_Q2_APPEARS = """() => {
    const watch = setInterval(() => {
        if (!document.querySelector("h1")?.textContent.includes("q2")) return;
        clearInterval(watch);
        const key = { key: "Enter", code: "Enter", ctrlKey: true, bubbles: true };
        document.body.dispatchEvent(new KeyboardEvent("keydown", key));
    }, 100);
}"""


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def states(studio):
    with Caller(studio.url) as caller:
        return [row["state"] for row in caller.read("queue", order="id")["rows"]]


def double_click(page, target, pause=200):
    area = target.bounding_box()
    page.mouse.move(area["x"] + area["width"] / 2, area["y"] + area["height"] / 2)
    for count in (1, 2):
        page.mouse.down(click_count=count)
        page.mouse.up(click_count=count)
        page.wait_for_timeout(pause)


def test_a_second_click_or_key_lands_on_nothing(visit):
    with serving(write_records([DRAFT] * 4)) as studio:
        page = edit(visit, studio)
        double_click(page, page.get_by_role("button", name="Reject"))
        double_click(page, button(page, "Finish"))
        expect(page.get_by_role("heading", name="q1")).to_be_visible()
        page.wait_for_timeout(1000)
        page.evaluate(FINISH_AS_Q2_APPEARS)
        press(page, "Control+Enter")
        expect(page.get_by_text("too quick")).to_be_visible()
        assert states(studio) == ["finished", "finished", "open", "open"]
        assert len(stored(studio)["reference"]) == 2


def test_a_finished_item_takes_no_edit_until_it_is_reopened(visit):
    with serving(write_records([DRAFT | {"boxes": [BOX, BOX | {"label": "mat"}]}])) as studio:
        with closing(Caller(studio.url, "bo")) as caller:
            caller.edit("q0", finish=True)
        page = edit(visit, studio)
        press(page, "x")
        field(page, "Answer").press_sequentially("s")
        expect(field(page, "Answer")).to_have_value("cat")
        says(page, "Saved")
        assert [found["labelled_by"] for found in exported(studio)] == ["model"]

        button(page, "Reopen").click()
        page.locator("button.head", has_text="Item’s boxes").click()
        page.get_by_label("Move box 1 into a step").select_option("Step 2")
        page.locator("button.head", has_text="Item’s boxes").click()
        button(page, "Accept these boxes").click()
        button(page, "Finish").click()
        page.wait_for_url(re.compile("#/queue"))
        (found,) = exported(studio)
        assert (found["labelled_by"], found["boxes"][0]["label"]) == ("human", "mat")
        assert [step["labelled_by"] for step in found["reference"]] == ["model"] * 3
        assert found["reference"][1]["boxes"][0]["label"] == "cat"
        assert page.faults == []


def test_marks_and_a_typed_time_outlast_a_failed_save_and_a_reload(visit):
    with serving(write_records([DRAFT])) as studio, closing(Caller(studio.url, "ann")) as caller:
        page = visit(f"{studio.url}/#/edit?id=q0", user="ann", accepting=True)
        page.wait_for_selector('.player[aria-busy="false"]')
        field(page, "Span 1 start").fill("")
        page.keyboard.type("1.5")
        page.reload()
        page.wait_for_selector('.player[aria-busy="false"]')
        # The new page may have opened before the old one's last save arrived.
        if button(page, "Restore").count():
            button(page, "Restore").click()
        expect(page.get_by_text("1.5–3 s")).to_be_visible()

        page.get_by_role("tab", name="Verify").click()
        expect(button(page, "Wrong")).to_be_visible()
        page.route("**/api/verification*", lambda route: route.abort())
        button(page, "Wrong").click()
        button(page, "Finish").click()
        expect(page.get_by_text("your marks under Verify are not saved")).to_be_visible()
        page.unroute("**/api/verification*")
        page.get_by_label("Note").press_sequentially("A dog.")
        page.reload()
        page.get_by_role("tab", name="Verify").click()
        expect(page.get_by_label("Note")).to_have_value("A dog.")
        assert caller.read("document", id="q0")["verdict"] == "discarded"


def test_stale_pages_show_what_is_new_before_they_act(visit):
    with serving(write_records([DRAFT])) as studio, closing(Caller(studio.url, "bo")) as caller:
        caller.edit("q0", answer="dog")
        page = edit(visit, studio)
        page.get_by_role("tab", name="History").click()
        page.get_by_label("Compare with revision 1").click()
        expect(page.get_by_role("dialog")).to_contain_text("dog")
        caller.edit("q0", finish=True, question="Newer?", tags={"kind": "pets"})
        button(page, "Revert").click()
        expect(page.get_by_role("dialog")).to_contain_text("Newer?")
        assert stored(studio)["question"] == "Newer?"
        press(page, "Escape")

        caller.put("verification?id=q0", json={"answer_correct": False})
        with closing(Caller(studio.url, "cy")) as second:
            second.edit("q0", finish=True, review=True)
            page.goto(f"{studio.url}/#/compare?id=q0")
            expect(page.get_by_role("article", name="First")).to_contain_text("pets")
            second.edit("q0", finish=True, review=True, answer="fox")
        button(page, "Keep the second").click()
        expect(page.get_by_role("article", name="Second")).to_contain_text("fox")
        button(page, "Keep the second").click()
        page.wait_for_url(re.compile("#/queue"))
        assert stored(studio)["answer"] == "fox"


def test_counts_follow_the_team_and_the_export_says_what_it_holds(visit):
    marks = {"answer_correct": True, "information": 5, "dependency": 5, "difficulty": 5}
    with serving(write_records([DRAFT] * 3)) as studio, Caller(studio.url) as caller:
        page = visit(f"{studio.url}/#/queue?verdict=accepted", user="ann")
        expect(page.get_by_text("0 of 3 done")).to_be_visible()
        for id in ("q0", "q1"):
            caller.edit(id, finish=True)
        caller.put("verification?id=q1", json=marks)
        button(page, "Export").click()
        expect(page.get_by_role("dialog")).to_contain_text("will hold 1 finished item")
        with page.expect_download() as download:
            button(page, "Native items").click()
        assert re.findall(r'"id": ?"(\w+)"', Path(download.value.path()).read_text()) == ["q1"]
        expect(page.get_by_text("2 of 3 done")).to_be_visible()

        page.goto(f"{studio.url}/#/queue?state=finished&verdict=-")
        page.get_by_role("button", name="Start next").click()
        expect(button(page, "Wrong")).to_be_visible()


def test_sounds_are_listed_and_an_item_made_by_mistake_is_deleted(visit):
    Path("files").mkdir()
    Path("files/tone.wav").write_bytes(encode_wav(tone(1)))
    with serving("files") as studio:
        page = visit(f"{studio.url}/#/library", user="ann")
        button(page, "New item on tone.wav").click()
        button(page, "Delete the item").click()
        button(page, "Delete").click()
        expect(page.get_by_text("No items yet")).to_be_visible()


def test_the_picture_catches_up_with_a_seek_made_in_an_outage(visit):
    with serving(write_records([DRAFT])) as studio:
        page = edit(visit, studio)
        shows(page, "0:01.000")
        page.evaluate("document.querySelector('video').requestVideoFrameCallback = () => 0")
        press(page, "ArrowRight")
        shows(page, "0:01.100")
        page.route("**/api/**", lambda route: route.abort())
        press(page, "Shift+ArrowRight")
        expect(page.locator(".player-note")).to_contain_text("Waiting for it")
        page.unroute("**/api/**")
        expect(page.locator(".player-note")).to_be_empty()
        press(page, "[")
        expect(field(page, "Span 1 start")).to_have_value("2.1")


def test_driving_keys_sleep_in_a_menu_and_a_slip_keeps_a_mask(visit, monkeypatch):
    monkeypatch.setattr(assistant, "installed", lambda *names: False)
    car = Element(
        category="vehicle", type="Car", box=BLOCK, mask=block_mask(), rank=1, state="parking"
    )
    write_frames({"s-1": Annotation(elements=(car,), flags=(Flag(tool="x", reason="Look."),))})
    with serving("frames") as studio, Caller(studio.url) as caller:
        page = visit(
            f"{studio.url}/#/edit?id=s-1", user="ann", viewport={"width": 960, "height": 700}
        )
        page.wait_for_selector('.panorama[aria-busy="false"]')
        page.locator(".stage-box").hover()
        area = page.locator(".stage-box").bounding_box()
        page.mouse.down()
        page.mouse.move(area["x"] + area["width"] / 2 + 4, area["y"] + area["height"] / 2)
        page.mouse.up()
        page.locator(".step-form select").first.focus()
        press(page, "Backspace", "f")
        says(page, "Saved")
        sheet = caller.read("driving/glance", id="s-1")
        assert (bool(sheet["elements"][0]["mask"]), sheet["flags"][0]["settled"]) == (True, False)
        assert page.get_by_label("Plan", exact=True).bounding_box()["width"] > 200


def test_a_rating_is_given_once_and_taken_back_and_the_gap_can_be_filtered(visit, server):
    write_items(item("q0"), item("q1"))
    server.models["m"] = lambda request: (
        reply(seen="3s - 4s") if "(q0)" in request.text else reply()
    )
    report = anchor_av.run("items.jsonl", "openai/m", "run")
    assert report.path.read_text().count('data-kinds="right-but-not-grounded') == 1
    with serving("run") as studio:
        page = visit(f"{studio.url}/#/rate", user="ann", viewport={"width": 390, "height": 1400})
        assert page.get_by_role("region", name="Reply").bounding_box()["width"] > 300
        double_click(page, page.locator(".rate-scales button.quiet").nth(2))
        expect(page.get_by_text("not rated")).to_have_count(2)
        page.keyboard.type("45")
        expect(page.get_by_text("You have rated 1 of 2")).to_be_visible()
        press(page, "Backspace")
        expect(page.locator(".facet .badge")).to_have_text(["3 of 5", "4 of 5", "not rated"])

        page = visit(studio.url)
        page.get_by_role("button", name="Right but not grounded").click()
        expect(page.locator("tbody tr")).to_have_count(1)
        page.locator("tbody a").click()
        expect(page.get_by_text("It misses a step of the evidence")).to_be_visible()


@contextmanager
def https_proxy(port):
    """Ends TLS on a loopback port, and passes the bytes on to another."""
    made = "req -x509 -newkey rsa:2048 -nodes -subj /CN=127.0.0.1 -keyout key.pem -out cert.pem"
    subprocess.run(["openssl", *made.split()], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("cert.pem", "key.pem")

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with (
                suppress(OSError),
                context.wrap_socket(self.request, server_side=True) as outer,
                socket.create_connection(("127.0.0.1", port)) as inner,
            ):
                ends = {outer: inner, inner: outer}
                while True:
                    source = outer if outer.pending() else select(list(ends), [], [])[0][0]
                    if not (data := source.recv(1 << 16)):
                        return
                    ends[source].sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as proxy:
        proxy.daemon_threads = True
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        yield f"https://127.0.0.1:{proxy.server_address[1]}"
        proxy.shutdown()


def test_an_invited_person_finishes_an_item_behind_an_https_proxy(visit):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    token = Roster(Path("work")).invite("ann")
    source = write_records([DRAFT])
    with https_proxy(port) as url, serving(source, workspace="work", port=port, public_url=url):
        page = visit(f"{url}/join#{token}", ignore_https_errors=True)
        page.get_by_role("button", name="Start next").click()
        shows(page, "0:01.000")
        press(page, "Shift+A", "Control+Enter")
        expect(page.get_by_text("1 of 1 done")).to_be_visible()
        anchor_av.export_refined("work", "out.jsonl")
    assert anchor_av.load("out.jsonl")[0].extra["studio"]["finished_by"] == "ann"


def test_once_anyone_is_invited_only_links_get_in():
    with serving("clip.mp4", workspace="work") as studio, Caller(studio.url) as caller:
        assert caller.read("session")["user"] == "tester"
        token = Roster(Path("work")).invite("ann")
        assert caller.get("session").status_code == 401
        caller.post("join", json={"token": token})
        assert caller.read("session")["user"] == "ann"
        Roster(Path("work")).revoke("ann")
        assert caller.get("session").status_code == 401
