"""Look up providers' addresses and their models' abilities, limits and shut-down dates."""

import os
import tomllib
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Home:
    url: str
    url_variable: str
    key_variables: tuple[str, ...]

    def chosen_url(self, base_url: str | None) -> str:
        return base_url or os.environ.get(self.url_variable) or self.url

    def is_at(self, url: str) -> bool:
        return url.rstrip("/").lower() == self.url

    def key_variable(self) -> str:
        """Return the first that is set, or else the usual one."""
        return next(filter(os.environ.get, self.key_variables), self.key_variables[0])


HOMES = {
    "openai": Home("https://api.openai.com/v1", "OPENAI_BASE_URL", ("OPENAI_API_KEY",)),
    "anthropic": Home(
        "https://api.anthropic.com",
        "ANTHROPIC_BASE_URL",
        ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
    ),
    "xai": Home("https://api.x.ai/v1", "XAI_BASE_URL", ("XAI_API_KEY",)),
    "gemini": Home(
        "https://generativelanguage.googleapis.com",
        "GOOGLE_GEMINI_BASE_URL",
        ("GEMINI_API_KEY",),
    ),
}


def is_elsewhere(provider: str, base_url: str | None) -> bool:
    """Return whether requests go to another address than the provider's own."""
    home = HOMES.get(provider)
    return home is not None and not home.is_at(home.chosen_url(base_url))


FOLDER = Path(__file__).with_name("known")


def known_settings(model: str, base_url: str | None = None) -> dict[str, Any]:
    """Return the settings of every entry that matches `PROVIDER/NAME`, later entries over earlier
    ones.
    """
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
