"""A real browser, kept off the network."""

from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

# Other tests share the cores, and a page that is only slow has not failed.
expect.set_options(timeout=30_000)

_OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
    "--no-proxy-server",
]


@contextmanager
def launched(chromium, resolver_rules="MAP * ~NOTFOUND"):
    with sync_playwright() as playwright:
        flags = [*_OFFLINE, f"--host-resolver-rules={resolver_rules}"]
        browser = playwright.chromium.launch(executable_path=chromium, args=flags)
        yield browser
        browser.close()


def watch(page, *own, accepting=False):
    """The page, with `faults`: every script error, console error, dialog and outside request."""
    page.faults = faults = []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on(
        "dialog",
        lambda dialog: (
            faults.append(dialog.message) or (dialog.accept() if accepting else dialog.dismiss())
        ),
    )
    page.on("request", lambda r: r.url.startswith((*own, "data:")) or faults.append(r.url))
    return page


@contextmanager
def open_page(chromium, path):
    with launched(chromium) as browser:
        address = Path(path).resolve().as_uri()
        page = watch(browser.new_page(viewport={"width": 1280, "height": 900}), address)
        page.goto(address)
        yield page
