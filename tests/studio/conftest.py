import pytest

from support.browser import launched, watch
from support.pages import page_without_plots  # noqa: F401
from support.playing import rig
from support.studio import Caller, serving, write_records

# No name resolves, and no address but the studio's own can be reached.
_LOOPBACK_ONLY = "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"


# Not for the whole session: Playwright leaves an event loop running in the main thread, which
# other packages' tests cannot share.
@pytest.fixture(scope="package")
def browser(chromium):
    with launched(chromium, _LOOPBACK_ONLY) as browser:
        yield browser


@pytest.fixture
def visit(browser):
    """`visit(url, user=...)` gives a page with cookies of its own, and with `faults`.

    Other options go to Playwright's `new_context`, such as `color_scheme="dark"`.
    """
    contexts = []

    def open_page(url, user=None, accepting=False, **options):
        origin = "/".join(url.split("/")[:3])
        context = browser.new_context(**{"viewport": {"width": 1280, "height": 720}, **options})
        contexts.append(context)
        if user:
            assert context.request.post(f"{origin}/api/session", data={"user": user}).ok
        page = watch(context.new_page(), f"{origin}/", f"blob:{origin}/", accepting=accepting)
        page.goto(url)
        return page

    yield open_page
    for context in contexts:
        context.close()


@pytest.fixture
def play(visit):
    """`play(path, segment=...)` gives a page of a player, a stage and a timeline: see `rig`."""
    studios = []

    def open_file(path, segment=None, **options):
        studios.append(studio := serving(write_records([{"media": str(path)}])))
        with Caller(studio.url) as caller:
            key = caller.read("document", id="q0")["media"]
        return rig(visit(f"{studio.url}/#/library", **options), key, segment)

    yield open_file
    for studio in studios:
        studio.close()
