"""What a person does in the studio's editor, and what comes of it."""

import json
import re

from playwright.sync_api import expect

from support.studio import Caller


def edit(visit, studio, id="q0", user="ann"):
    page = visit(f"{studio.url}/#/edit?id={id}", user=user)
    page.wait_for_selector('.player[aria-busy="false"]')
    return page


def field(page, label):
    return page.get_by_role("textbox", name=label, exact=True)


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def shows(page, clock):
    expect(page.locator(".player-time")).to_contain_text(re.compile(f"^{clock}"))


def says(page, state):
    expect(page.locator(".save-state")).to_have_text(state)


def drag(page, selector, start, end):
    """From one point to another, each given as shares of an element."""
    area = page.locator(selector).bounding_box()
    for (x, y), button in ((start, page.mouse.down), (end, page.mouse.up)):
        page.mouse.move(area["x"] + x * area["width"], area["y"] + y * area["height"], steps=2)
        button()


def stored(studio, id="q0"):
    with Caller(studio.url) as caller:
        return caller.read("document", id=id)["document"]


def exported(studio):
    with Caller(studio.url) as caller:
        lines = caller.get("export", params={"format": "native"}).raise_for_status().text
    return [json.loads(line) for line in lines.splitlines()]
