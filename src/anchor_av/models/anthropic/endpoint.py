"""The connection to Anthropic."""

from typing import Any

import anthropic

from anchor_av.models.base import CallError, ModelConfig
from anchor_av.models.service import Json, Service

# Inside a stream or a batch an error has no HTTP status of its own, only one of these types.
_STATUSES = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
    "rate_limit_error": 429,
    "timeout_error": 504,
    "overloaded_error": 529,
}
# The SDK asks for a later version of the API, which refuses sampling parameters for every model.
_SAMPLING_VERSION = {"anthropic-version": "2023-06-01"}


class Endpoint(Service[anthropic.Anthropic]):
    sdk = anthropic
    maker = "anthropic"
    address_advice = "it must not end in /v1"

    def __init__(self, name: str, config: ModelConfig, *, samples: bool) -> None:
        super().__init__(name, config)
        self._version = _SAMPLING_VERSION if samples else {}

    def _make_client(self, **options: Any) -> anthropic.Anthropic:
        options["default_headers"] |= self._version
        return anthropic.Anthropic(**options)

    def inner_error(self, body: Json) -> CallError:
        return self.refusal(_STATUSES.get(body["error"]["type"], 500), body)
