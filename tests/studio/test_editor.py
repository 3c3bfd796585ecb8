"""The editor, as a person uses it in Chromium."""

import re
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from anchor_av.media.sound import encode_wav
from anchor_av.studio import assistant
from support.clips import number_in, tone
from support.editing import drag, edit, exported, field, press, says, shows, stored
from support.studio import Caller, serving, write_records

pytestmark = pytest.mark.usefixtures("clip")

CAT = {"seconds": 1.0, "xyxy": [0.1, 0.1, 0.3, 0.5], "label": "cat"}
DRAFT = {
    "options": ["cat", "cats", "dog"],
    "answer": "cats",
    "reference": [
        {"cue": "visual", "spans": [[1, 3]], "boxes": [CAT], "description": "A cat."},
        {"cue": "audio", "spans": [[3.2, 3.6]], "quote": "made up"},
        {"cue": "logic", "analysis": "So it is a cat."},
        {"cue": "logic", "analysis": "Never looked at."},
    ],
    "subtitles": [{"start": 0.0, "end": 1.0, "text": "hello"}],
    "tags": {"domain": "pets"},
    "extra": {"row": 2**60 + 1},
    "labelled_by": "model",
}


def test_an_item_is_refined_from_start_to_export(visit):
    source = write_records([DRAFT, {}])
    before = source.read_bytes()
    with serving(source) as studio:
        page = edit(visit, studio)
        shows(page, "0:01.000")

        # The right option stays right, though on the way its text equals another's.
        field(page, "Option B").click()
        press(page, "End", "Backspace")
        page.keyboard.type("fish")
        press(page, "Alt+ArrowDown", "Escape")

        # Moving a box a second later makes a key frame; between the two it is interpolated.
        press(page, "Shift+ArrowRight")
        page.wait_for_selector(".stage-box.dashed")
        drag(page, ".stage", (0.2, 0.3), (0.6, 0.3))
        press(page, *["ArrowLeft"] * 5)
        shows(page, "0:01.500")
        expect(page.locator(".stage-box")).to_have_class(re.compile("dashed"))
        press(page, "k", "Control+z", "Control+Shift+z", "Delete", ".")
        page.wait_for_selector(".stage-box:not(.dashed)")
        shows(page, "0:02.000")
        press(page, "]", "n")
        drag(page, ".stage", (0.1, 0.6), (0.4, 0.9))
        page.keyboard.type("mat")
        press(page, "Enter")
        field(page, "Span 1 start").fill("0:00,5")
        press(page, "Enter", "Escape", "ArrowDown")
        shows(page, "0:03.200")
        press(page, "x", "a", "ArrowUp", "Shift+ArrowUp", "Control+Enter")
        expect(page.get_by_role("heading", name="q1")).to_be_visible()
        (item,) = exported(studio)

    assert (item["options"], item["answer"]) == (["cat", "dog", "catfish"], "catfish")
    assert item["labelled_by"] == "human"
    accepted, fixed, unsettled = item["reference"]
    assert [step.get("labelled_by") for step in item["reference"]] == [None, None, "model"]
    assert (accepted["analysis"], unsettled["analysis"]) == ("So it is a cat.", "Never looked at.")
    assert fixed["spans"] == [[0.5, 2.0]]
    assert {(box["label"], box["seconds"]): box["xyxy"] for box in fixed["boxes"]} == {
        ("cat", 1.0): CAT["xyxy"],
        ("cat", 2.0): pytest.approx([0.5, 0.1, 0.7, 0.5], abs=0.005),
        ("mat", 2.0): pytest.approx([0.1, 0.6, 0.4, 0.9], abs=0.005),
    }
    assert (item["subtitles"], item["tags"]) == (DRAFT["subtitles"], DRAFT["tags"])
    assert item["extra"]["row"] == DRAFT["extra"]["row"]
    assert source.read_bytes() == before
    assert page.faults == []


def test_a_new_item_is_written_on_a_bare_video_and_keys_sleep_while_typing(visit):
    with serving("clip.mp4") as studio:
        page = visit(f"{studio.url}/#/library", user="ann")
        page.get_by_role("button", name="New item on clip.mp4").click()
        page.wait_for_selector('.player[aria-busy="false"]')
        press(page, "Control+Enter")
        expect(page.get_by_text("Mend 1 problem to finish.")).to_be_visible()

        # Every character here is a shortcut, and the caret outlasts a save.
        press(page, "q")
        page.keyboard.type("sn [x], k.?")
        press(page, "ArrowLeft", "Control+s")
        says(page, "Saved")
        page.keyboard.type("a 2")
        expect(field(page, "Question")).to_have_value("sn [x], k.a 2?")
        expect(page.locator(".steps li, dialog, .problems li")).to_have_count(0)
        shows(page, "0:00.000")

        field(page, "Answer").press_sequentially("oops")
        press(page, "Control+z")
        page.keyboard.type("bars")
        page.get_by_role("button", name="Add option").click()
        page.keyboard.type("dots")
        press(page, "Escape", "s")
        page.keyboard.type("Bars change.")
        drag(page, ".timeline-lane.editable .timeline-track", (0.25, 0.5), (0.75, 0.5))
        press(page, "Control+Enter")
        page.wait_for_url("**/#/queue")
        (item,) = exported(studio)

    assert (item["options"], item["answer"]) == (["bars", "dots"], "bars")
    (step,) = item["reference"]
    assert (step["description"], step["spans"]) == ("Bars change.", [[1.0, 3.0]])


def test_two_people_merge_or_choose_and_can_go_back(visit):
    with serving(write_records([{"answer": "old"}])) as studio:
        ann, bob = edit(visit, studio), edit(visit, studio, user="bob")
        field(ann, "Question").fill("Ann's question?")
        says(ann, "Saved")
        field(bob, "Answer").fill("Bob's answer")
        expect(bob.get_by_text("ann also saved this")).to_be_visible()
        expect(field(bob, "Question")).to_have_value("Ann's question?")
        expect(field(bob, "Answer")).to_be_focused()
        says(bob, "Saved")

        field(ann, "Answer").fill("Ann's answer")
        says(ann, "Conflict, not saved")
        expect(ann.locator("dialog mark")).to_have_text(["Ann's answer", "Bob's answer"])
        assert stored(studio)["answer"] == "Bob's answer"
        ann.get_by_role("radio", name="Yours").check()
        ann.get_by_role("button", name="Keep these").click()
        says(ann, "Saved")
        assert stored(studio)["answer"] == "Ann's answer"

        ann.get_by_role("tab", name="History").click()
        ann.locator(".history li", has_text="bob saved").get_by_role("button").click()
        ann.get_by_role("button", name="Revert").click()
        expect(ann.locator(".history li").first).to_contain_text("ann reverted")
        document = stored(studio)
        assert (document["question"], document["answer"]) == ("Ann's question?", "Bob's answer")

        with closing(Caller(studio.url, "ann")) as caller:
            caller.edit("q0", finish=True)
        third = edit(visit, studio, "q0&review=1", user="cy")
        expect(field(third, "Answer")).to_have_value("old")
        expect(third.get_by_role("tab")).to_have_count(0)
        field(third, "Answer").fill("second")
        press(third, "Control+Enter")
        third.wait_for_url("**/#/compare?id=q0")
        assert stored(studio)["answer"] == "Bob's answer"


def test_work_outlasts_a_lost_reply_a_dead_server_and_a_closed_tab(visit):
    source = write_records([{}])
    with serving(source) as studio:
        page, port = edit(visit, studio), int(studio.url.rpartition(":")[2])
        page.route("**/api/document?*", lambda route: (route.fetch(), route.abort()), times=1)
        field(page, "Answer").fill("once")
        says(page, "Saved")
        with Caller(studio.url) as caller:
            assert [row["action"] for row in caller.read("history", id="q0")][:-1] == ["saved"]

    field(page, "Answer").fill("while away")
    says(page, "Offline, retrying")
    with serving(source, port=port) as studio:
        says(page, "Saved")
        assert stored(studio)["answer"] == "while away"

    field(page, "Question").fill("Kept in the browser?")
    says(page, "Offline, retrying")
    assert page.evaluate("!dispatchEvent(new Event('beforeunload', {cancelable: true}))")
    later = page.context.new_page()
    # A closing tab makes a last try, which on a busy machine could reach the next server.
    page.evaluate("() => { window.fetch = () => Promise.reject(new TypeError()) }")
    page.close()
    with serving(source, port=port) as studio:
        later.goto(f"{studio.url}/#/edit?id=q0")
        later.get_by_role("button", name="Restore").click()
        says(later, "Saved")
        assert stored(studio)["question"] == "Kept in the browser?"
        assert later.evaluate("Object.keys(localStorage).filter(k => /unsaved/.test(k))") == []


def test_markup_stays_text_and_every_control_has_a_name(visit):
    bad = "<img src=x onerror=alert(1)><blink>"
    texts = dict.fromkeys(["quote", "description", "analysis"], bad)
    step = {"cue": "audio", "spans": [[1, 2]], "boxes": [CAT | {"label": bad}], **texts}
    record = DRAFT | {
        "id": bad,
        "question": bad,
        "options": [bad, "b"],
        "answer": bad,
        "reference": [step, step],
        "subtitles": [{"start": 0, "end": 4, "text": bad}],
        "trace": bad,
        "tags": {bad: bad},
        "extra": {"review": {"need": 1, "reasons": [bad]}},
    }
    with serving(write_records([record])) as studio:
        page = edit(visit, studio, id=bad)
        expect(page.locator(".stage-box")).to_have_text(bad)
        for label in ("Question", "Option A", "Quote", "Description", "Analysis", "Label of box 1"):
            expect(field(page, label)).to_have_value(bad)
        tree = page.locator(".editor").aria_snapshot()
        controls = re.findall(r"- '?(?:button|textbox|slider|link|tab|combobox|radio)\b(.*)", tree)
        assert len(controls) > 40
        assert [rest for rest in controls if not rest.startswith(' "')] == []
        assert page.locator(".timeline").bounding_box()["y"] < 720 - 200

        press(page, "x")
        says(page, "Saved")
        page.get_by_role("tab", name="History").click()
        page.get_by_role("button", name="Compare with revision").click()
        expect(page.get_by_role("dialog")).to_contain_text(f"Box “{bad}”")
        assert page.locator("blink, img[src=x]").count() == 0
    assert page.faults == []


def test_a_still_image_and_a_sound_are_edited_too(visit):
    Image.new("RGB", (120, 80), "teal").save("still.png")
    Path("sound.wav").write_bytes(encode_wav(tone(3)))
    twins = [CAT | {"seconds": 0}, CAT | {"seconds": 0, "xyxy": [0.6, 0.1, 0.8, 0.5]}]
    records = [{"media": "still.png", "boxes": twins}, {"media": "sound.wav"}]
    with serving(write_records(records)) as studio:
        page = edit(visit, studio)
        # Two boxes with one label at one moment are two objects: moving one leaves the other.
        drag(page, ".stage", (0.2, 0.3), (0.2, 0.7))
        says(page, "Saved")
        moved, other = (box["xyxy"] for box in stored(studio)["boxes"])
        assert (moved, other) == (pytest.approx([0.1, 0.5, 0.3, 0.9], abs=0.005), twins[1]["xyxy"])

        page.goto(f"{studio.url}/#/edit?id=q1")
        page.wait_for_selector('.player[aria-busy="false"][data-kind="audio"]')
        press(page, "n", "[", "Shift+ArrowRight", "]")
        says(page, "Saved")
        (step,) = stored(studio, "q1")["reference"]
        assert (step["cue"], step["spans"]) == ("audio", [[0, 1]])
    assert page.faults == []


def test_tags_are_edited_and_keep_their_types(visit):
    tags = {"task": "a", "scenes": 2, "topics": ["x"], "old": True, "state": "pending"}
    with serving(write_records([{"tags": tags}])) as studio:
        page = edit(visit, studio)
        page.get_by_text("Tags and source").click()
        typed = {"Tag task": "7, 8", "Tag scenes": "3", "Tag topics": "x, y", "Tag old": ""}
        for label, text in (typed | {"New tag": "at: 1:30"}).items():
            field(page, label).fill(text)
            press(page, "Enter")
        expect(field(page, "Tag state")).to_be_disabled()
        says(page, "Saved")
        changed = {"task": "7, 8", "scenes": 3, "topics": ["x", "y"], "at": "1:30"}
        assert stored(studio)["tags"] == changed | {"state": "pending"}


def test_a_box_is_shown_for_as_long_as_the_scorer_is_set_to_count_it(visit):
    Path("anchor.toml").write_text("[scoring]\nbox_seconds = 0.35\n")
    with serving(write_records([{"boxes": [CAT]}])) as studio:
        page = edit(visit, studio)
        shows(page, "0:01.000")
        for presses, clock, count in ((3, "0:01.300", 1), (1, "0:01.400", 0)):
            press(page, *["ArrowRight"] * presses)
            shows(page, clock)
            expect(page.locator(".stage-box")).to_have_count(count)


def test_a_click_becomes_a_box_on_the_frame_that_was_clicked(visit, monkeypatch):
    def follow(pictures, first, point):
        mask = np.zeros((100, 100), bool)
        left, top = (round(100 * share) for share in point)
        mask[top : top + 10, left : left + number_in(pictures[first])] = True
        return [mask]

    monkeypatch.setattr(assistant, "installed", lambda *names: True)
    monkeypatch.setattr(assistant.Assistant, "_tracker", SimpleNamespace(follow=follow))
    with serving(write_records([{"reference": [{"cue": "visual", "spans": [[2, 3]]}]}])) as studio:
        page = edit(visit, studio)
        shows(page, "0:02.000")
        press(page, "c")
        drag(page, ".stage", (0.3, 0.4), (0.3, 0.4))
        expect(field(page, "Label of box 1")).to_be_focused()
        says(page, "Saved")
        (box,) = stored(studio)["reference"][0]["boxes"]
    assert (box["seconds"], box["xyxy"]) == (2, pytest.approx([0.3, 0.4, 0.5, 0.5]))


def test_marks_are_not_given_to_a_wording_that_nobody_read(visit):
    with serving(write_records([{"answer": "old"}])) as studio, Caller(studio.url) as caller:
        page = edit(visit, studio)
        page.get_by_role("tab", name="Verify").click()
        panel = page.locator(".verification")
        marks = panel.get_by_role("button", name=re.compile("^(Right|5)$"))
        for wording, given, verdict in (("old", 1, None), ("new", 4, "accepted")):
            expect(panel.locator(".wording")).to_contain_text(wording)
            expect(panel.get_by_role("button", pressed=True)).to_have_count(0)
            caller.edit("q0", answer="new")
            for button in marks.all()[:given]:
                with page.expect_response(lambda response: response.request.method == "PUT"):
                    button.click()
            assert caller.read("document", id="q0")["verdict"] == verdict
