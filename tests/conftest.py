import atexit
import gc
import logging
import os
import shutil
import signal
import sys
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import httpx2._transports.default
import pytest
from hypothesis import settings

from anchor_av.cli import main
from support.clips import write_clip
from support.server import Server

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# A test run in the background starts with Ctrl+C ignored, and its children would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

# Workers fill the cores already, and torch's threads would only spin against each other.
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ.setdefault("OMP_NUM_THREADS", "1")

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
_PROVIDERS = ("ANCHOR_", "ANTHROPIC_", "AWS_", "GEMINI_", "GOOGLE_", "OPENAI_", "XAI_")


# Each client would read every certificate again, which takes longer than most tests' requests.
httpx2._transports.default.create_ssl_context = cache(httpx2.create_ssl_context)


def pytest_collection_finish():
    # With torch and transformers loaded, every full collection of garbage would walk them.
    gc.freeze()
    atexit.register(gc.unfreeze)


@pytest.fixture(scope="session")
def unavailable():
    """Skip for want of something that a contributor may lack. CI must have it, so fails."""
    return pytest.fail if os.environ.get("CI") else pytest.skip


@pytest.fixture(scope="session")
def data(unavailable):
    """Third-party clips and records, which are not ours to commit."""
    if not DATA.is_dir():
        unavailable(f"third-party test data is not at {DATA}")
    return DATA


@pytest.fixture(scope="session")
def clips(data):
    return data / "clips"


@pytest.fixture(scope="session")
def chromium(unavailable):
    # The headless shell opens a page at a fraction of the whole browser's cost.
    names = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
    return next(filter(None, map(shutil.which, names)), None) or unavailable(
        "Chromium is not on PATH"
    )


@pytest.fixture(autouse=True)
def isolated(monkeypatch, tmp_path, tmp_path_factory):
    """No test sees the user's keys, endpoints, cache or `anchor.toml`, or looks for a cloud."""
    for name in list(os.environ):
        if name.startswith(_PROVIDERS):
            monkeypatch.delenv(name)
    home = tmp_path_factory.mktemp("home")
    for name, value in {
        "ANCHOR_CACHE": home / "cache",
        "ANCHOR_DATA": home / "data",
        "AWS_CONFIG_FILE": home / "aws-config",
        "AWS_SHARED_CREDENTIALS_FILE": home / "aws-credentials",
        "AWS_EC2_METADATA_DISABLED": "true",
        "NO_GCE_CHECK": "true",
        "ANCHOR_GITHUB_ENDPOINT": "http://127.0.0.1:1",
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "RAY_USAGE_STATS_ENABLED": "0",
    }.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def server(isolated, monkeypatch):
    """Where every `openai/` model lives for this test."""
    with Server() as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", "sk-dummy-0123456789")
        yield server


@pytest.fixture
def clip(isolated):
    """`clip.mp4` in the working folder: four seconds of numbered frames, with no sound track."""
    return write_clip("clip.mp4")


@pytest.fixture
def anchor(monkeypatch, capsys):
    """Runs a command line in this process. Anything but a clean exit fails the test."""
    log = logging.getLogger("anchor_av")
    for name in ("handlers", "propagate"):
        monkeypatch.setattr(log, name, getattr(log, name))

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["anchor", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        out, err = capsys.readouterr()
        return SimpleNamespace(status=stopped.value.code or 0, out=out, err=err)

    return run
