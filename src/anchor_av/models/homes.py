"""Where providers are found, and the variables that hold their keys or name another server."""

import os
from dataclasses import dataclass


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
        """The first that is set, or else the usual one."""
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
    """Whether requests go to another address than the provider's own."""
    home = HOMES.get(provider)
    return home is not None and not home.is_at(home.chosen_url(base_url))
