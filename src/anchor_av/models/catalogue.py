"""What is known of providers' models: abilities, limits and shut-down dates, as dated data."""

import tomllib
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Any

from anchor_av.models.homes import is_elsewhere

FOLDER = Path(__file__).with_name("known")


def known_settings(model: str, base_url: str | None = None) -> dict[str, Any]:
    """The settings of every entry that matches `PROVIDER/NAME`, later entries over earlier ones."""
    provider, _, name = model.partition("/")
    settings = settings_everywhere(name) | _matching(provider, name)
    # A gateway may reach the model through a cloud that keeps it for longer.
    if is_elsewhere(provider, base_url):
        settings.pop("shutdown", None)
    return settings


def settings_everywhere(name: str) -> dict[str, Any]:
    """Return what holds for the model of this name, whoever serves it."""
    return _matching("everywhere", name.casefold())


def _matching(file: str, name: str) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for entry in _entries(file):
        if any(fnmatchcase(name, pattern) for pattern in entry["names"]):
            settings |= entry
    settings.pop("names", None)
    return settings


@cache
def _entries(provider: str) -> list[dict[str, Any]]:
    files = {path.stem: path for path in FOLDER.glob("*.toml")}
    if provider not in files:
        return []
    entries: list[dict[str, Any]] = tomllib.loads(files[provider].read_text("utf-8"))["models"]
    return entries
