"""The queue, the library, verification, second review and the team's page, in a real browser."""

import json
import re
from contextlib import closing
from pathlib import Path

from playwright.sync_api import expect

from anchor_av.studio.workspace.roster import Roster
from support.runs import SEEN
from support.studio import Caller, serving, write_records

MARKUP = '<img src=x onerror="alert(1)"><b id=planted>'
ASKED = {"options": ["a dog", MARKUP], "answer": "a dog", "reference": [SEEN]}


def test_queue_is_filtered_paged_and_dealt_out(clip, visit):
    records = [ASKED | {"tags": {"half": ["even", MARKUP][n % 2]}} for n in range(120)]
    write_records([*records, {"id": MARKUP, "question": MARKUP}])
    with serving("items.jsonl") as studio, Caller(studio.url) as caller:
        page = visit(studio.url)
        page.get_by_text("Set your name").click()
        page.get_by_label("Your name").fill("first")
        page.keyboard.press("Enter")
        expect(page.locator("#bar").get_by_role("button", name="first", exact=True)).to_be_visible()
        (neediest,) = caller.read("queue", limit=1)["rows"]
        expect(page.locator("tbody tr").first).to_contain_text(neediest["reasons"][0])
        assert neediest["id"] == MARKUP

        page.get_by_label("Tag").select_option(f"half:{MARKUP}")
        expect(page.get_by_text("1–50 of 60")).to_be_visible()
        page.get_by_label("Next page").click()
        expect(page.get_by_text("51–60 of 60")).to_be_visible()
        page.reload()
        expect(page.locator("tbody tr")).to_have_count(10)
        page.locator("tbody input").nth(1).click()
        page.locator("tbody input").nth(4).click(modifiers=["Shift"])
        expect(page.get_by_text("4 selected")).to_be_visible()
        page.get_by_role("button", name="Select all 60").click()
        page.get_by_role("button", name="Assign…").click()
        page.get_by_role("dialog").get_by_role("button", name="Assign").click()
        expect(page.get_by_role("alert")).to_have_text("Choose at least one person.")
        page.get_by_role("checkbox", name="first").check()
        page.get_by_label("Other names").fill("second")
        page.keyboard.press("Enter")
        expect(page.get_by_text("Assigned 60 items.")).to_be_visible()
        dealt = {each["name"]: each["assigned"] for each in caller.read("progress")["people"]}
        assert dealt == {"first": 30, "second": 30}

        page.get_by_label("Search").fill("nowhere")
        page.get_by_role("button", name="Clear the filters").click()
        expect(page.get_by_text("1–50 of 121")).to_be_visible()
        assert not page.locator("#planted").count()
        page.get_by_role("button", name="Start next").click()
        page.wait_for_url(re.compile("#/edit"))
        assert caller.read("document", id=page.url.partition("id=")[2])["assignee"] == "first"
        assert page.faults == []


def test_second_review_is_verified_compared_settled_and_exported(clip, visit):
    write_records([ASKED | {"question": MARKUP}])
    with serving("items.jsonl") as studio:
        with closing(Caller(studio.url, "first")) as first:
            moved = SEEN | {"spans": [[1, 3]], "description": MARKUP}
            first.edit("q0", finish=True, reference=[moved], answer=MARKUP)
            marks = {"answer_correct": True, "information": 5, "dependency": 5, "difficulty": 3}
            first.put("verification?id=q0", json=marks | {"note": MARKUP}).raise_for_status()
        page = visit(studio.url, user="second")
        page.get_by_role("link", name="Second review").click()
        page.get_by_role("button", name="Finish", exact=True).click()
        measures = page.locator(".measures > div")
        expect(measures).to_contain_text(["Different", "0.50", "n/a", "1.00"])
        page.get_by_role("article", name="First").get_by_label("Show the box at 1.5 s").click()
        expect(page.locator(".stage-box:visible")).to_have_text(["first", "second"])
        assert not page.locator("#planted").count()

        page.get_by_role("button", name="Verify…").click()
        panel = page.locator(".verification")
        expect(panel.locator(".right")).to_have_text(MARKUP)
        for criterion, mark in {"Answer": "Right", "Information": "4", "Audio-visual": "2"}.items():
            panel.get_by_role("group", name=criterion).get_by_role("button", name=mark).click()
        expect(panel).to_contain_text("Picture or sound alone is enough.")
        expect(panel).not_to_contain_text(re.compile("first|accepted"))
        panel.get_by_role("group", name="Difficulty").get_by_role("button", name="3").click()
        expect(panel.get_by_role("status")).to_contain_text("pending")
        expect(panel.locator(".others")).to_contain_text(MARKUP)
        assert not page.locator("#planted").count()
        page.keyboard.press("Escape")
        page.get_by_role("button", name="Keep the second").click()

        page.get_by_role("button", name="Export").click()
        with page.expect_download() as download:
            page.get_by_role("button", name="Native items").click()
        kept = json.loads(Path(download.value.path()).read_text())
        assert (kept["answer"], kept["reference"][0]["spans"]) == ("a dog", [[1, 2]])
        page.get_by_role("link", name="Team").click()
        expect(page.get_by_role("row", name="second").locator("td.number")).to_have_text(
            ["0", "0", "1", "1"]
        )
        expect(page.get_by_role("row", name="Visual spans")).to_contain_text("0.50")
        assert page.faults == []


def test_item_is_begun_on_a_bare_video(clip, visit):
    with serving("clip.mp4") as studio, Caller(studio.url) as caller:
        page = visit(studio.url)
        page.get_by_role("link", name="Open the library").click()
        page.get_by_role("button", name="New item on clip.mp4").click()
        page.wait_for_url(re.compile("#/edit"))
        assert [row["items"] for row in caller.read("library")["rows"]] == [1]
        assert page.faults == []


def test_visitor_without_a_token_is_told_to_open_their_link(clip, visit):
    Roster(Path("work")).invite("first")
    with serving("clip.mp4", workspace="work", tokens=True) as studio:
        expect(visit(studio.url).get_by_role("alert")).to_contain_text("Open your personal link")
