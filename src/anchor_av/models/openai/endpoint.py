"""The connection to an OpenAI-compatible server."""

from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

from anchor_av.models.service import Service

if TYPE_CHECKING:
    import openai


class Endpoint(Service["openai.OpenAI"]):
    maker = "openai"
    address_advice = "most end in /v1"

    @property
    def sdk(self) -> ModuleType:
        """It takes a second to load, which a command that makes no call can save."""
        return import_module("openai")

    def _make_client(self, **options: Any) -> "openai.OpenAI":
        client: openai.OpenAI = self.sdk.OpenAI(**options)
        return client
