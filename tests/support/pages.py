"""For tests that make many runs: import the fixture, in their file or in `conftest.py`."""

import pytest


@pytest.fixture(autouse=True)
def page_without_plots(monkeypatch):
    """Plots are still built, but not rendered, which takes most of a small run's time."""

    def build_only(tables, format):
        return {t.name: b"<svg/>" for t in tables if t.plot and t.rows and t.plot(t)}

    monkeypatch.setattr("anchor_av.reporting.views.html.draw_plots", build_only)
