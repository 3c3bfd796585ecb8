"""The connection to an OpenAI-compatible server."""

from typing import Any

import openai

from anchor_av.models.service import Service


class Endpoint(Service[openai.OpenAI]):
    sdk = openai
    maker = "openai"
    address_advice = "most end in /v1"

    def _make_client(self, **options: Any) -> openai.OpenAI:
        return openai.OpenAI(**options)
