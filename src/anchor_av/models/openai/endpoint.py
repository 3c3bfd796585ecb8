"""The connection to an OpenAI-compatible server, and the meaning of its errors."""

import json
import os
import re
import threading
from collections.abc import Callable
from typing import Any, Protocol

import openai

from anchor_av.core.errors import SetupError
from anchor_av.models.base import CallError, ModelConfig
from anchor_av.models.hosted import CONNECT_SECONDS, Secrets, public_address, read_key, retry_after

_OPENAI = "https://api.openai.com/v1"
# Servers that check no key still need the header.
_NO_KEY = "none"
# llama.cpp refuses a part that it cannot take with a 500, which no retry will mend.
_UNSUPPORTED = re.compile(r"not supported|unsupported", re.IGNORECASE)


class _RawResponse(Protocol):
    @property
    def text(self) -> str: ...


class Endpoint:
    """A server and its key. The SDK's retries are off: the runner owns them."""

    def __init__(self, name: str, config: ModelConfig) -> None:
        self._url = config.base_url or os.environ.get("OPENAI_BASE_URL") or _OPENAI
        self._timeout = config.timeout_seconds
        self.address = public_address(name, self._url)
        self.is_openai = self.address == _OPENAI
        # OpenAI's key must not travel to another server that anchor.toml happens to name.
        elsewhere = config.base_url is not None and not self.is_openai
        self._variable = config.api_key_env or (None if elsewhere else "OPENAI_API_KEY")
        self._key = read_key(self._variable) if self._variable else ""
        if not self._key and (self.is_openai or config.api_key_env):
            raise SetupError(
                f"{name} needs a key: set {self._variable}. For a server of your own, "
                "set OPENAI_BASE_URL, or `base_url` in anchor.toml."
            )
        self._secrets = Secrets(self._url, self._key)
        self._client: openai.OpenAI | None = None
        self._lock = threading.Lock()

    def send(self, call: Callable[[openai.OpenAI], _RawResponse]) -> dict[str, Any]:
        """Make one call and return the JSON object that came back."""
        try:
            text = call(self._connect()).text
        except openai.APITimeoutError:
            message = f"{self.address} did not answer within {self._timeout:g} s."
            raise CallError(message, "unreachable") from None
        except openai.APIConnectionError as error:
            raise CallError(
                f"No connection to {self.address} ({self._secrets.excerpt(error.__cause__)}). "
                "Check that the server is running and that the address is right.",
                "unreachable",
            ) from None
        except openai.APIStatusError as error:
            raise self._refusal(error) from None
        text = self._secrets.hide_in_reply(text)
        try:
            body = json.loads(text)
        except (ValueError, RecursionError):
            body = None
        if not isinstance(body, dict):
            raise self.malformed(text)
        return body

    def malformed(self, body: object) -> CallError:
        excerpt = self._secrets.excerpt(body)
        return CallError(f"{self.address} sent something that is not a reply: {excerpt}", "retry")

    def close(self) -> None:
        with self._lock:
            if self._client:
                self._client.close()
            self._client = None

    def _connect(self) -> openai.OpenAI:
        with self._lock:
            self._client = self._client or openai.OpenAI(
                base_url=self._url,
                api_key=self._key or _NO_KEY,
                max_retries=0,
                timeout=openai.Timeout(self._timeout, connect=CONNECT_SECONDS),
            )
            return self._client

    def _refusal(self, error: openai.APIStatusError) -> CallError:
        status = error.status_code
        said = error.body.get("message", error.body) if isinstance(error.body, dict) else error.body
        detail = self._secrets.excerpt(said or "")
        message = f"{self.address} answered HTTP {status}: {detail}"
        if status in (401, 403):
            # A refusal of a key often quotes part of it.
            fix = f"Check {self._variable}." if self._variable else "Set `api_key_env`."
            return CallError(f"{self.address} refused access (HTTP {status}). {fix}", "fatal")
        if status == 402 or "insufficient_quota" in (error.code, error.type):
            return CallError(f"{message} Add credit to the account.", "fatal")
        if status == 404:
            fix = "Check the model's name, and the address (most end in /v1)."
            return CallError(f"{message} {fix}", "fatal")
        if status in (408, 409, 429) or (status >= 500 and not _UNSUPPORTED.search(detail)):
            return CallError(message, "retry", retry_after(error.response.headers))
        return CallError(message)
