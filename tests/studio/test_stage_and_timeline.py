"""Boxes and spans under a real mouse, and tracks against the scorer's own."""

import json
import random
from pathlib import Path

import numpy as np
import pytest

from anchor_av.core.geometry import boxes_at
from anchor_av.core.items import Box
from anchor_av.core.settings import Rules
from support.clips import tone, write_clip
from support.playing import drag, shot, until

MARKUP = "<img src=x onerror=alert(1)>"
BOX = {"id": "a", "xyxy": [0.2, 0.2, 0.6, 0.6], "label": MARKUP, "selected": True, "editable": True}
LANE = {"id": "s", "label": MARKUP, "tone": "audio", "spans": [[1, 2]], "keys": [3.3]}


@pytest.fixture
def page(play):
    clip = write_clip("clip.mp4", sound=tone(4, [(1, 2)]))
    page = play(clip, device_scale_factor=2)
    page.evaluate("(box) => stage.show([box])", BOX)
    page.evaluate("(lane) => timeline.show({lanes: [{...lane, editable: true}]})", LANE)
    until(page, "timeline.element.querySelector('.timeline-span').offsetWidth > 100")
    yield page
    assert page.faults == []


def told(page):
    return page.evaluate("told.splice(0)")


def test_boxes_are_drawn_moved_and_resized_within_the_picture(page):
    area = page.locator(".player-picture").bounding_box()

    def at(x, y):
        return area["x"] + x * area["width"], area["y"] + y * area["height"]

    def reported(start, end):
        drag(page, at(*start), at(*end))
        ((*_, xyxy),) = told(page)
        return pytest.approx(xyxy, abs=0.003)

    assert reported((0.4, 0.4), (1.2, 0.5)) == [0.6, 0.3, 1, 0.7]
    assert reported((0.6, 0.6), (0.1, 0.9)) == [0.1, 0.2, 0.2, 0.9]
    assert reported((0.3, 0.2), (0.9, 0.1)) == [0.2, 0.1, 0.6, 0.6]
    drag(page, at(0.4, 0.4), at(0.5, 0.5), release=False)
    page.keyboard.press("Escape")
    page.mouse.up()
    page.mouse.click(*at(0.9, 0.9))
    assert told(page) == [["onSelect", None]]
    page.get_by_role("button", name=f"Box: {MARKUP}").press("Alt+ArrowRight")
    assert told(page)[0][2][0] == pytest.approx(0.2 + 1 / area["width"], abs=1e-4)

    page.evaluate("stage.setTool('draw')")
    assert reported((0.5, 0.5), (-0.2, 0.1)) == [0, 0.1, 0.5, 0.5]
    page.mouse.move(*at(0.25, 0.25))
    page.mouse.wheel(0, -150)
    until(page, f"player.picture.offsetWidth > {area['width'] * 1.2}")
    area = page.locator(".player-picture").bounding_box()
    assert reported((0.3, 0.3), (0.5, 0.4)) == [0.3, 0.3, 0.5, 0.4]


def test_spans_snap_to_frames_and_to_the_playhead(page):
    track = page.locator(".timeline-track").bounding_box()

    def at(seconds):
        return track["x"] + seconds / 4 * track["width"], track["y"] + track["height"] / 2

    drag(page, at(1.5), at(1.83))
    drag(page, at(2), at(2.68))
    drag(page, at(1), at(-1))
    drag(page, at(3.02), at(2.48))
    page.mouse.click(*at(1.5))
    assert told(page) == [
        ["onSpan", "s", 0, [1.3, 2.3]],
        ["onSpan", "s", 0, [1, 2.7]],
        ["onSpan", "s", 0, [0, 2]],
        ["onNewSpan", "s", [2.5, 3]],
        ["onSelect", "s", 0],
    ]
    page.mouse.click(*at(3.3))
    until(page, "player.seconds === 3.3")
    page.get_by_role("slider", name="Playhead").press("Home")
    until(page, "player.seconds === 0")


def test_the_timeline_zooms_about_the_pointer_and_draws_sound_where_it_is(page):
    canvas = page.locator(".timeline-sound canvas")
    area, span = canvas.bounding_box(), page.locator(".timeline-span")
    until(page, "document.querySelector('.timeline-sound canvas').width > 2000")

    def loud():
        """From where to where the waveform is tall, in CSS pixels, once it has come."""
        while True:
            row = shot(page, area | {"y": area["y"] + 8, "height": 1})[0].astype(int)
            if len(columns := np.flatnonzero(row[:, 0] - row[:, 1] > 40)):
                return pytest.approx(area["x"] + columns[[0, -1]] / 2, abs=8)

    before = span.bounding_box()
    assert [before["x"], before["x"] + before["width"]] == loud()
    page.mouse.move(before["x"], area["y"] + 30)
    page.mouse.wheel(0, -150)
    until(page, f"document.querySelector('.timeline-span').offsetWidth > {before['width'] * 1.2}")
    after = span.bounding_box()
    assert after["x"] == pytest.approx(before["x"], abs=1)
    assert [after["x"], after["x"] + after["width"]] == loud()
    page.get_by_role("button", name="Fit the timeline").click()
    until(page, f"document.querySelector('.timeline-span').offsetWidth < {before['width'] + 1}")


def test_tracks_agree_with_the_scorers(play):
    chance = random.Random(7)

    def moment():
        return chance.choice([chance.randrange(40) / 20, chance.uniform(0, 2)])

    def box():
        left, top = chance.random() / 2, chance.random() / 2
        return {
            "seconds": moment(),
            "xyxy": [left, top, left + 0.25, top + 0.5],
            "label": chance.choice(["", "cat", "1"]),
            "track": chance.choice([None, None, 0, 1, "1"]),
        }

    cases = [
        (
            [box() for _ in range(chance.randrange(12))],
            [sorted([moment(), moment()]) for _ in range(chance.randrange(3))],
            moment(),
        )
        for _ in range(1500)
    ]
    found = play(Path("missing.mp4")).evaluate(
        """async (text) => {
          const { boxesAt } = await import("/static/media/tracks.js");
          const all = JSON.parse(text).map((each) => boxesAt(...each).map(({ xyxy }) => xyxy));
          return JSON.stringify(all);
        }""",
        json.dumps(cases),
    )
    expected = [
        [list(xyxy) for xyxy in boxes_at([Box(**b) for b in boxes], spans, at, Rules().box_seconds)]
        for boxes, spans, at in cases
    ]
    assert json.loads(found) == expected
    assert sum(map(len, expected)) > 1500
