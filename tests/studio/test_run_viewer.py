"""`anchor studio RUN`: the list, the evidence that it plays, and blind rating."""

import json
import re
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest
from playwright.sync_api import expect

import anchor_av
from support.clips import write_clip
from support.runs import SEEN, cell, item, reply, rows, write_items
from support.server import Raw
from support.studio import Caller, serving

MARKUP = '<img src=x onerror="alert(1)"><b id=planted>'
FACETS = ("answer", "hallucination", "divergence")


def by_item(replies):
    return lambda request: replies[re.search(r"\((q\d)\)", request.text)[1]]


def judge(request):
    """Rates a reply by its final answer, which is all that the facet `answer` shows it."""
    right = re.search(r"B\s*</reply>", request.text)
    return f'{{"rating": {5 if right else 2}}}\n{MARKUP}'


@pytest.fixture
def run(anchor, server, clip):
    """Two models on three items, with every kind of finding among their replies."""
    write_items(*(item(f"q{n}") for n in range(3)))
    refusal = Raw(400, {"error": {"message": "Too large."}})
    server.models |= {
        "alpha": by_item({"q0": reply(), "q1": reply(seen="3s - 4s"), "q2": reply("A")}),
        "omega": by_item({"q0": reply("C", seen=None), "q1": refusal, "q2": reply(seen=None)}),
        "judge": judge,
    }

    def again(*options):
        models = ["-m", "openai/alpha", "-m", "openai/omega", "--judge", "openai/judge"]
        return anchor("run", "items.jsonl", *models, "-o", "run", "--max-frames", 4, *options)

    again()
    return again


def rate_all(caller, choose):
    while (sheet := caller.read("run/sheet", unrated=True))["reply"]:
        for facet in sheet["reply"]["facets"]:
            body = {"id": sheet["reply"]["id"], "facet": facet["facet"], "value": choose(facet)}
            caller.put("run/rating", json=body).raise_for_status()


def test_filters_count_what_the_report_and_the_export_count(run, anchor):
    run("--condition", "full", "--condition", "no-audio")
    anchor("audit", "run", "--repeats", 1, "--limit", 2)
    report, exported = anchor_av.report("run", format="json"), rows()
    counted = [row for row in exported if row["has_cue"]]
    assert len(counted) < len(exported)
    with serving("run") as studio, Caller(studio.url) as caller:
        page = caller.read("run/replies")
        for name, expected in {
            "finding": Counter(row["finding"] or "unscored" for row in counted),
            "audit": Counter(
                (r["audit"] or {"verdict": "not audited"})["verdict"] for r in counted
            ),
        }.items():
            counts = {each["value"]: each["count"] for each in page["filters"][name]}
            assert +Counter(counts) == expected
            assert len(expected) > 1
        assert page["total"] == len(counted)
        assert caller.read("run/replies", cue="lacks the cue")["total"] == 6
        columns = {"grounded": "Right and grounded", "cites elsewhere": "Cites elsewhere"}
        for finding, column in columns.items():
            wanted = {"model": "openai/alpha", "outcome": "right", "finding": finding}
            share = cell(report, "gap", column, "openai/alpha · full").mean
            assert caller.read("run/replies", **wanted)["total"] == pytest.approx(3 * share) == 1
        around = caller.read("run/item", item="q1", outcome="wrong")
        assert [around[side]["model"] for side in ("previous", "next")] == [
            "openai/omega",
            "openai/alpha",
        ]
        assert caller.get("run/item", params={"item": "q9"}).status_code == 404
        assert caller.get("run/reply", params={"item": "q1", "place": 9}).status_code == 404


def test_cited_evidence_plays_on_the_files_clock_beside_the_reference(anchor, server, visit):
    write_clip("clip.mp4", seconds=8)
    seen = SEEN | {"spans": [[5, 6]], "description": MARKUP, "analysis": MARKUP}
    seen["boxes"] = [{"seconds": 5.5, "xyxy": [0.1, 0.1, 0.4, 0.5], "label": MARKUP}]
    fields = {"options": [MARKUP, "a bird"], "tags": {MARKUP: MARKUP}, "trace": MARKUP}
    write_items(
        item(MARKUP, segment=[4, 8], clock="segment", reference=[seen], **fields),
        item("plain", segment=[4, 8], clock="segment"),
    )
    Path("anchor.toml").write_text('[models."openai/alpha"]\nboxes = "yxyx-1000"\n')
    cites = reply(seen="1s - 2s", box="[200, 100, 500, 400] at 1.5s")
    server.models |= {
        "alpha": cites.replace("A bird lands.", MARKUP),
        "omega": reply(MARKUP, seen="3s - 4s", box=None),
        "judge": judge,
    }
    models = ["-m", "openai/alpha", "-m", "openai/omega", "--judge", "openai/judge"]
    assert anchor("run", "items.jsonl", *models, "-o", "run", "--max-frames", 4).status == 0
    Path("moved").mkdir()
    Path("clip.mp4").rename("moved/clip.mp4")
    with serving("run", media="moved") as studio:
        page = visit(studio.url)
        expect(page.locator("tbody tr")).to_have_count(4)
        page.get_by_role("button", name="Grounded 1", exact=True).click()
        expect(page.locator("tbody tr")).to_have_count(1)
        page.reload()
        page.get_by_role("link", name=MARKUP).click()

        cited = page.get_by_role("button", name="Box: alpha")
        expect(cited).to_be_visible()
        picture = page.locator(".player-picture").bounding_box()
        for name, xyxy in (("alpha", [0.1, 0.2, 0.4, 0.5]), ("Reference", [0.1, 0.1, 0.4, 0.5])):
            box = page.get_by_role("button", name=f"Box: {name}").bounding_box()
            left, top = box["x"] - picture["x"], box["y"] - picture["y"]
            corners = zip(
                (left, top, left + box["width"], top + box["height"]),
                [picture["width"], picture["height"]] * 2,
                strict=True,
            )
            assert [pixels / side for pixels, side in corners] == pytest.approx(xyxy, abs=0.005)
        assert page.evaluate("document.querySelector('video').currentTime") == pytest.approx(
            5.5, abs=0.1
        )
        alpha = page.get_by_role("article", name="openai/alpha")
        expect(alpha.locator(".facts")).to_contain_text(["Box IoU0.75"])

        page.get_by_role("button", name="openai/omega").click()
        omega = page.get_by_role("article", name="openai/omega")
        omega.get_by_role("button", name="Play 7–8 s").click()
        expect(cited).to_be_hidden()
        expect(alpha.get_by_role("button", name="Play 5–6 s")).to_be_visible()
        expect(alpha).to_contain_text(MARKUP)
        assert not page.locator("#planted").count()

        page.get_by_role("link", name="Rate blind").click()
        for number in range(1, 5):
            expect(page.get_by_role("heading", name=f"Reply {number}")).to_be_visible()
            assert not page.locator("#planted").count()
            page.keyboard.press("ArrowRight")
        assert page.faults == []


def test_blind_ratings_by_keyboard_reach_the_report_and_the_download(run, visit):
    before = Path("run/run.sqlite").read_bytes()
    with serving("run") as studio:
        page = visit(f"{studio.url}/#/rate", user="Rater One")
        sent = []
        page.on("response", lambda r: "/api/" in r.url and sent.append(r))
        expect(page.get_by_text("You have rated 0 of 5")).to_be_visible()
        expect(page.get_by_text("It means the same")).to_be_visible()
        page.keyboard.type("1")
        expect(page.get_by_text("Nothing new or false")).to_be_visible()
        page.keyboard.press("ArrowUp")
        page.keyboard.press("Backspace")
        expect(page.get_by_text("not rated")).to_have_count(3)
        for done in range(2):
            right = page.get_by_role("region", name="Reply").inner_text().endswith("B")
            page.keyboard.type("554" if right else "221")
            expect(page.get_by_text(f"You have rated {done + 1} of 5")).to_be_visible()
        told = " ".join(response.text() for response in sent)
        assert "Final Answer" in told
        assert not re.search("alpha|omega|openai|grounded|planted", told)
        assert page.faults == []

    with serving("run") as studio, closing(Caller(studio.url, "Rater One")) as caller:
        sheet = caller.read("run/sheet", unrated=True)
        assert (sheet["position"], sheet["done"]) == (2, 2)
        for bad in ({"value": 6}, {"value": True}, {"facet": "correct"}, {"id": "nothing"}):
            body = {"id": sheet["reply"]["id"], "facet": "answer", "value": 3} | bad
            assert caller.put("run/rating", json=body).status_code in (400, 422)
        scale = {"answer": (2, 5), "hallucination": (2, 5), "divergence": (1, 4)}
        rate_all(caller, lambda facet: scale[facet["facet"]][facet["reply"].endswith("B")])
        Path("ratings.jsonl").write_text(caller.get("run/ratings.jsonl").text)
    assert Path("run/run.sqlite").read_bytes() == before

    given = [json.loads(line) for line in Path("ratings.jsonl").read_text().splitlines()]
    assert len(given) == 15
    assert all(each["rater"] == "Rater One" and each["at"].endswith("Z") for each in given)
    report = anchor_av.report("run", format="json")
    differences = [cell(report, "people", "Mean difference", f.title()).mean for f in FACETS]
    assert differences == pytest.approx([0, 0, 1])
    assert cell(report, "people", "Kappa", "Answer") == pytest.approx(1)
    assert "unused-ratings" not in report.tables
    from_file = anchor_av.report("run", format="json", ratings="ratings.jsonl")
    assert from_file.tables["people"] == report.tables["people"]


def test_rating_of_a_reply_that_was_replaced_counts_for_nothing(run, server):
    with serving("run") as studio:
        for name in ("one", "two"):
            with closing(Caller(studio.url, name)) as caller:
                rate_all(caller, lambda facet: 4)
    assert cell(anchor_av.report("run", format="json"), "raters", "Replies", "Answer") == 5
    server.models["alpha"] = reply("C", seen="0s - 1s")
    run("--max-side", 64)
    report = anchor_av.report("run", format="json")
    with serving("run") as studio, closing(Caller(studio.url, "one")) as caller:
        assert caller.read("run/sheet")["done"] == 2
    assert cell(report, "raters", "Replies", "Answer") == 2
    assert any("18 ratings" in notice for notice in report.notices)


def test_a_blind_studio_serves_nothing_but_the_rating(run, visit):
    with serving("run", blind=True) as studio, Caller(studio.url) as caller:
        page = visit(studio.url)
        expect(page.get_by_text("You have rated 0 of 5")).to_be_visible()
        expect(page.get_by_role("link")).to_have_text(["Rate blind"])
        rate_all(caller, lambda facet: 4)
        for route in ("replies", "item?item=q0", "reply?item=q0&place=0", "ratings.jsonl"):
            assert caller.get(f"run/{route}").status_code == 404
        assert page.faults == []
    assert "people" in anchor_av.report("run", format="json").tables
    with pytest.raises(anchor_av.SetupError, match="not a run"):
        serving("items.jsonl", blind=True)


def test_what_a_condition_hid_is_drawn_where_it_was_hidden(anchor, server, clip, visit):
    write_items(item("q"))
    server.models["alpha"] = reply()
    anchor(
        "run", "items.jsonl", "-m", "openai/alpha", "-o", "run", "--condition", "evidence-masked"
    )
    with serving("run") as studio:
        page = visit(f"{studio.url}/#/reply?item=q&show=0")
        hidden = page.get_by_role("button", name="Hidden from alpha")
        expect(hidden).to_be_visible()
        share = hidden.bounding_box()["width"] / page.locator(".stage").bounding_box()["width"]
        assert share == pytest.approx(0.3, abs=0.01)
        page.get_by_role("slider", name="Playhead").press("End")
        expect(hidden).to_be_hidden()
