"""Driving frames in the studio, as a person labels them in Chromium."""

import re
import threading
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from anchor_av import driving, export_refined
from anchor_av.driving.data.folders import read_samples
from anchor_av.driving.data.masks import to_pixels
from anchor_av.driving.records import Annotation, Element, Flag
from anchor_av.studio import assistant
from support.frame_folders import BLOCK, SIZE, block_mask, snapshot, write_frames
from support.studio import Caller, serving

MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"
CAR = Element(category="vehicle", type="Car", box=BLOCK, mask=block_mask(), rank=1, state="parking")


@pytest.fixture
def no_models(monkeypatch):
    monkeypatch.setattr(assistant, "installed", lambda *names: False)


class RedTracker:
    """Finds what is red, and waits while `released` is clear."""

    identity = {"tracker": "red"}  # noqa: RUF012

    def __init__(self):
        self.released = threading.Event()
        self.released.set()

    def follow(self, pictures, start, prompt):
        assert self.released.wait(30)
        return [pictures[start][..., 0].astype(int) - pictures[start][..., 1] > 100]


@pytest.fixture
def tracker(monkeypatch):
    monkeypatch.setattr(assistant, "installed", lambda *names: True)
    monkeypatch.setattr(assistant.Assistant, "_tracker", made := RedTracker())
    yield made
    made.released.set()


def edit(visit, studio, id="s-1", user="ann", more=""):
    return shown(visit(f"{studio.url}/#/edit?id={id}{more}", user=user), id)


def shown(page, id):
    expect(page.get_by_role("heading", level=1)).to_have_text(id)
    page.wait_for_selector('.panorama[aria-busy="false"]')
    return page


def spot(page, x, y):
    """Where the middle of a pixel of the panorama is on screen."""
    area = page.locator(".panorama img").bounding_box()
    return (
        area["x"] + (x + 0.5) / SIZE[0] * area["width"],
        area["y"] + (y + 0.5) / SIZE[1] * area["height"],
    )


def drag(page, start, end):
    """Between the top left corners of two pixels."""
    for (x, y), button in ((start, page.mouse.down), (end, page.mouse.up)):
        page.mouse.move(*spot(page, x - 0.5, y - 0.5), steps=2)
        button()


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def field(page, name):
    return page.locator(f':is(input, textarea, select)[aria-label="{name}"]')


def is_finish(request):
    return request.method == "PUT" and request.post_data_json["finish"]


def finish(page):
    with page.expect_response(lambda r: r.ok and is_finish(r.request)):
        press(page, "Control+Enter")
    expect(page.locator(".toast", has_text=re.compile("Finished")).last).to_be_visible()


def stored(page, studio, id="s-1"):
    expect(page.locator(".save-state")).to_have_text("Saved")
    with Caller(studio.url) as caller:
        return caller.read("driving/glance", id=id)


def exported(studio):
    export_refined(studio.folder, "out")
    samples, problems = read_samples(Path("out"))
    assert not problems
    return {sample.frame.name: sample.annotation for sample in samples}


@pytest.mark.usefixtures("no_models")
def test_a_bare_frame_is_labelled_exported_and_read_back(visit):
    source = snapshot(write_frames({"s-1": None, "s-2": None}))
    with serving("frames") as studio:
        page = edit(visit, studio)
        page.mouse.click(*spot(page, 300, 60))
        press(page, "Control+Enter")
        expect(page.locator(".toast")).to_contain_text("Element 1 needs a type")
        button(page, "Pedestrian").click()
        field(page, "State").fill("crossing")
        field(page, "Implication").fill(MARKUP)
        drag(page, (100, 50), (140, 80))
        button(page, "Car").click()
        field(page, "State").fill("parking")
        press(page, "Escape")
        field(page, "Type").select_option(label="Traffic light")
        expect(field(page, "State")).to_be_hidden()
        button(page, "red").click()
        button(page, "Rank higher").click()
        field(page, "Weather").select_option("Rainy")
        field(page, "Scenario").fill("Urban Bridge")
        button(page, "Construction").click()
        finish(page)
        shown(page, "s-2")
        (annotation,) = (found := exported(studio)).values()
    assert list(found) == ["s-1"]
    assert annotation == Annotation(
        context={"weather": "Rainy", "scenario": "Urban Bridge"},
        events=("Construction",),
        elements=(
            Element(
                category="traffic control", type="Traffic light", box=BLOCK, rank=1, content="red"
            ),
            Element(
                category="vulnerable user",
                type="Pedestrian",
                box=(300, 60, 0, 0),
                rank=2,
                state="crossing",
                implication=MARKUP,
            ),
        ),
        labelled_by="human",
    )
    (problem,) = driving.check("out").problems
    assert (problem.severity, "element 2 is only a click" in problem.message) == ("warning", True)
    assert snapshot(Path("frames")) == source
    assert [fault for fault in page.faults if "422" not in str(fault)] == []


@pytest.mark.usefixtures("no_models")
def test_a_click_lands_on_the_pixel_that_is_seen_under_it(visit):
    picture = next(write_frames({"s-1": None}).rglob("*.png"))
    pixels = np.zeros((1079, 2916, 3), np.uint8)
    pixels[701, 2203] = (0, 255, 0)
    Image.fromarray(pixels).save(picture)
    with serving("frames") as studio:
        page = edit(visit, studio)
        area = page.locator(".panorama img").bounding_box()
        page.mouse.move(area["x"] + 0.755 * area["width"], area["y"] + 0.65 * area["height"])
        for _ in range(9):
            page.mouse.wheel(0, -150)
        expect(page.locator(".player-zoom")).to_contain_text("16.0")
        page.screenshot(path="seen.png")
        seen = np.asarray(Image.open("seen.png").convert("RGB"), float)
        rows, columns = np.nonzero((seen[..., 1] > 100) & (seen[..., 0] + seen[..., 2] < 20))
        page.mouse.click(columns.mean() + 0.5, rows.mean() + 0.5)
        assert [each["box"] for each in stored(page, studio)["elements"]] == [[2203, 701, 0, 0]]


@pytest.mark.usefixtures("no_models")
def test_five_elements_are_the_most_and_keys_rank_them(visit):
    write_frames({"s-1": Annotation(elements=(CAR,))})
    with serving("frames") as studio:
        page = edit(visit, studio)
        page.mouse.click(*spot(page, 120, 65))
        expect(page.locator(".picks .head")).to_have_count(1)
        press(page, "n")
        for x in (120, 200, 240, 280, 320):
            page.mouse.click(*spot(page, x, 65))
        expect(page.locator(".toast")).to_contain_text("at most 5")
        press(page, "1", "Shift+ArrowDown", "ArrowDown", "x", "x", "Control+z")
        assert [each["box"][0] for each in stored(page, studio)["elements"]] == [100, 280, 200, 240]


@pytest.mark.usefixtures("no_models")
def test_a_mask_is_drawn_on_its_pixels_and_goes_when_its_box_is_edited(visit):
    covered = np.zeros(SIZE[::-1], bool)
    covered[:, 30:33] = covered[20:40, 33:90] = True
    covered[25:30, 50:60] = False
    odd = CAR.model_copy(update={"box": (30, 0, 60, SIZE[1]), "mask": block_mask(covered)})
    write_frames({"s-1": Annotation(elements=(odd, CAR.model_copy(update={"rank": 2})))})
    with serving("frames") as studio:
        page = edit(visit, studio)
        expect(page.locator(".masks .area")).to_have_count(2)
        drawn = page.locator(".masks .area").first.evaluate(
            """(path, [width, height]) => Array.from({length: height}, (_, y) => Array.from(
                {length: width}, (_, x) => path.isPointInFill(new DOMPoint(x + .5, y + .5))))""",
            [100, SIZE[1]],
        )
        assert np.array_equal(drawn, covered[:, :100])
        drag(page, (120, 65), (130, 65))
        expect(page.locator(".masks .area")).to_have_count(1)
        finish(page)
        first, second = exported(studio)["s-1"].elements
    assert first.mask == odd.mask
    assert (second.box, second.mask) == ((110, 50, 40, 30), None)


def test_a_click_proposes_a_mask_which_follows_its_box(visit, tracker):
    write_frames({"s-1": None, "s-2": None})
    with serving("frames") as studio:
        page = edit(visit, studio)
        page.mouse.click(*spot(page, 120, 65))
        button(page, "Car").click()
        expect(page.locator(".picks .badge")).to_have_text("Mask")
        assert stored(page, studio)["elements"][0]["box"] == list(BLOCK)
        tracker.released.clear()
        drag(page, (140, 65), (130, 65))
        expect(page.locator(".masks .area")).to_have_count(0)
        tracker.released.set()
        expect(page.locator(".picks .badge")).to_have_text("Mask")
        # Finishing neither drops a mask that is on its way, nor takes it unseen.
        tracker.released.clear()
        press(page, "n")
        page.mouse.click(*spot(page, 135, 65))
        button(page, "Animal").click()
        press(page, "Control+Enter")
        expect(page.locator(".toast", has_text="A mask is on its way")).to_be_visible()
        tracker.released.set()
        expect(page.locator(".picks .badge")).to_have_text(["Mask", "Mask"])
        finish(page)
        car, animal = exported(studio)["s-1"].elements
    assert (car.type, car.box) == ("Car", (100, 50, 30, 30))
    assert to_pixels(car.mask).sum() == to_pixels(car.mask)[50:80, 100:130].sum() == 900
    # JPEG dulls the block's four corners.
    assert (animal.box, to_pixels(animal.mask).sum()) == (BLOCK, 40 * 30 - 4)


@pytest.mark.usefixtures("no_models")
def test_flagged_frames_come_first_and_are_settled_flag_by_flag(visit):
    light = Element(category="traffic control", type="Traffic light", box=(9, 9, 9, 9), rank=2)
    flags = (Flag(tool="lights", reason=MARKUP, element=0), Flag(tool="plans", reason="Conflict."))
    flagged = Annotation(elements=(light, CAR), flags=flags, plan="keep lane and stop")
    write_frames({"s-1": None, "s-2": flagged})
    with serving("frames") as studio:
        page = visit(studio.url, user="ann")
        expect(page.locator("tbody tr").first).to_contain_text(f"Flagged: {MARKUP}")
        expect(page.get_by_label("Verdict")).to_have_count(0)
        button(page, "Start next").click()
        shown(page, "s-2")
        expect(page.locator(".flags li").first).to_contain_text(f"Element 2{MARKUP}")
        field(page, "Content").fill("yellow")
        press(page, "Escape", "1")
        expect(page.locator(".flags li").first).to_contain_text("Element 1")
        press(page, "f", "Control+Enter")
        expect(page.locator(".toast")).to_contain_text("Settle each flag")
        expect(page.locator(".consistency")).to_contain_text("The ego does not stop")
        button(page, "keep lane and cruise").click()
        expect(page.locator(".consistency")).to_have_text("Agrees with the path")
        button(page, "Settle").click()
        finish(page)
        annotation = exported(studio)["s-2"]
    assert (annotation.flags, annotation.plan) == ((), "keep lane and cruise")
    assert [(e.rank, e.content) for e in annotation.elements] == [(1, "yellow"), (2, None)]
    assert [fault for fault in page.faults if "422" not in str(fault)] == []


@pytest.mark.usefixtures("no_models")
def test_the_next_frame_copies_the_elements_but_not_their_masks(visit):
    car = CAR.model_copy(update={"implication": "It is in the way."})
    before = Annotation(elements=(car,), context={"weather": "Fog", "road": "Merge"})
    write_frames({"s-9": before, "s-10": Annotation(context={"road": "Diverge"}), "s-x-1": None})
    with serving("frames") as studio:
        page = edit(visit, studio, "s-9")
        press(page, "ArrowRight")
        shown(page, "s-10")
        expect(button(page, "Next frame")).to_be_disabled()
        press(page, "c")
        expect(field(page, "State")).to_have_value("parking")
        sheet = stored(page, studio, "s-10")
    assert sheet["context"] == {"weather": "Fog", "road": "Diverge"}
    assert [(e["box"], e["mask"], e["implication"]) for e in sheet["elements"]] == [
        (list(BLOCK), None, "")
    ]


@pytest.mark.usefixtures("no_models")
def test_a_second_person_labels_blind_and_their_version_can_be_kept(visit):
    write_frames({"s-1": None})
    with serving("frames") as studio:
        page = edit(visit, studio)
        drag(page, (100, 50), (140, 80))
        button(page, "Car").click()
        finish(page)
        page = edit(visit, studio, user="bo", more="&review=1")
        expect(page.locator(".picks .head")).to_have_count(0)
        for x, name in ((120, "Truck"), (300, "Animal")):
            page.mouse.click(*spot(page, x, 65))
            button(page, name).click()
        finish(page)
        values = ["0.67", "0.00", "1.00", "n/a", "n/a", "n/a"]
        expect(page.locator(".measures dd")).to_have_text(values)
        expect(page.locator(".both-picks .stage-box")).to_have_count(3)
        expect(page.locator("main")).not_to_contain_text("Verif")
        button(page, "Keep the second").click()
        page.get_by_role("link", name="Team").click()
        expect(page.locator(".team")).to_contain_text("Elements matched")
        for word in ("Verification", "discarded"):
            expect(page.locator(".team")).not_to_contain_text(word)
        assert [each.type for each in exported(studio)["s-1"].elements] == ["Truck", "Animal"]
    assert page.faults == []


@pytest.mark.real_model
def test_the_real_segmenter_outlines_what_was_clicked():
    write_frames({"s-1": None})
    with serving("frames") as studio, Caller(studio.url) as caller:
        click = {"key": "k", "box": [120, 65, 0, 0]}
        found = caller.post("driving/outline?id=s-1", json=click, timeout=600).json()
    assert found["mask"]["box"] == pytest.approx(BLOCK, abs=2)
