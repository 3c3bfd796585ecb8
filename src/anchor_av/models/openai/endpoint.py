"""The connection to an OpenAI-compatible server."""

import re
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from anchor_av.models.base import CallError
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

    @property
    def at_azure(self) -> bool:
        host = urlsplit(self.address).hostname or ""
        return "api-version" in self._query or host.endswith((".azure.com", ".azure.us"))

    def _make_client(self, **options: Any) -> "openai.OpenAI":
        if self.at_azure:
            options["default_headers"] |= {"api-key": options["api_key"]}
        client: openai.OpenAI = self.sdk.OpenAI(**options)
        return client

    def inner_error(self, error: object) -> CallError:
        """Return the meaning of an error that came with HTTP 200. Its code may be a status."""
        code = str(error.get("code")) if isinstance(error, dict) else ""
        return self.refusal(int(code) if re.fullmatch(r"[45]\d\d", code) else 500, {"error": error})
