import numpy as np
import pytest

import anchor_av
from anchor_av.media.pictures import decode_picture
from support.browser import open_page
from support.clips import write_clip
from support.runs import SEEN, fair_judge, item, reply, write_items

MARKUP = '</pre></script><img id="injected" src=x onerror=alert(1)> $\\bad{ {{7*7}}'


def blue_where_and_when_the_reference_says(seconds):
    pixels = np.zeros((120, 160, 3), np.uint8)
    if 1 <= seconds < 2:
        pixels[12:60, 16:64, 2] = 255
    return pixels


def test_boxes_and_spans_are_drawn_where_they_belong(server, chromium):
    write_clip("clip.mp4", draw=blue_where_and_when_the_reference_says)
    server.models |= {
        "m": reply(seen="2s - 4s", box="[500, 500, 1000, 1000] at 1.5s"),
        "j": fair_judge,
    }
    report = anchor_av.run(write_items(item()), "openai/m", "run", judges="openai/j")
    with open_page(chromium, report.path) as page:
        reference, cited = page.locator("figure:has(rect.cited) rect").all()
        inside, outside = (
            decode_picture(box.screenshot())[8:-8, 8:-8] for box in (reference, cited)
        )
        assert (inside[..., 2].min() > 180, outside.max() < 80) == (True, True)
        lane = page.locator(".lane").first.bounding_box()
        for kind, expected in (("reference", (0.25, 0.25)), ("cited", (0.5, 0.5))):
            bar = page.locator(f".lane i.{kind}").bounding_box()
            placed = ((bar["x"] - lane["x"]) / lane["width"], bar["width"] / lane["width"])
            assert placed == pytest.approx(expected, abs=0.01)
        assert page.locator(".verdict", has_text="Close.").count() == 3
        assert page.locator("img.plot").first.evaluate("plot => plot.naturalWidth") > 0
        assert page.faults == []


def test_markup_in_any_field_stays_text(server, clip, chromium):
    server.models |= {MARKUP: reply(MARKUP), "j": f'{{"rating": 3}}\n{MARKUP}'}
    step = SEEN | {"description": MARKUP}
    hostile = item(MARKUP, options=[MARKUP, "a bird"], tags={MARKUP: MARKUP}, reference=[step])
    report = anchor_av.run(write_items(hostile), f"openai/{MARKUP}", "run", judges="openai/j")
    with open_page(chromium, report.path) as page:
        assert page.locator("#injected").count() == 0
        for place in ("nav", "tbody th", ".item > summary", ".options", ".reply pre", ".verdict"):
            assert MARKUP in page.locator(place).first.text_content()
        assert page.faults == []


def test_items_can_be_filtered(server, clip, chromium):
    server.models["m"] = lambda request: reply() if "(good)" in request.text else "A"
    report = anchor_av.run(write_items(item("good"), item("poor")), "openai/m", "run")
    with open_page(chromium, report.path) as page:
        page.get_by_label("Show").select_option("cites nothing")
        assert page.locator(".item:visible > summary b").all_inner_texts() == ["What is it? (poor)"]
        page.get_by_label("Search").fill("good")
        assert page.locator(".item:visible").count() == 0


def test_a_report_without_its_media_keeps_its_figures_and_says_so(server, clip):
    server.models["m"] = reply()
    before = anchor_av.run(write_items(item()), "openai/m", "run")
    clip.unlink()
    after = anchor_av.report("run")
    assert after.tables == before.tables
    assert "The frames cannot be drawn" in after.path.read_text()


def test_a_page_with_fewer_items_says_so(server, clip):
    server.models["m"] = reply()
    anchor_av.run(write_items(item("a"), item("b")), "openai/m", "run")
    page = anchor_av.report("run", items=["b"]).path.read_text()
    assert ("(b)" in page, "(a)" in page, "1 of 2 items are shown" in page) == (True, False, True)
