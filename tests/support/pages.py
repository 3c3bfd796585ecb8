"""For tests that make many runs: import the fixture."""

import pytest


@pytest.fixture(autouse=True)
def page_without_plots(monkeypatch):
    """They take most of a small run's time, and have tests of their own."""
    monkeypatch.setattr("anchor_av.reporting.views.html.draw_plots", lambda *_: {})
