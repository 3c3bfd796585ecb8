"""The connection to the Gemini Developer API."""

import os
import threading
from collections.abc import Callable
from typing import TypeVar

import httpx2
from google import genai
from google.genai import types

from anchor_av.core.digests import digest
from anchor_av.core.errors import SetupError
from anchor_av.core.requests import Usage
from anchor_av.models.base import CallError, ModelConfig
from anchor_av.models.gemini.refusals import refusal
from anchor_av.models.homes import HOMES
from anchor_av.models.hosted import CONNECT_SECONDS, MISSHAPEN, public_address, read_key
from anchor_av.models.secrets import Secrets

T = TypeVar("T")

_GOOGLE = HOMES["gemini"]
_VERTEX_SWITCHES = ("GOOGLE_GENAI_USE_VERTEXAI", "GOOGLE_GENAI_USE_ENTERPRISE")


class Endpoint:
    """The service and its key. The SDK's retries are off: the runner owns them."""

    def __init__(self, name: str, config: ModelConfig) -> None:
        self._url = _GOOGLE.chosen_url(config.base_url)
        self.address = public_address(name, self._url)
        self.timeout_seconds = config.timeout_seconds
        self._variable = config.api_key_env or _usual_variable(name, config, self.address)
        self._key = read_key(self._variable)
        self.missing_key = "" if self._key else f"{name} needs a key: set {self._variable}."
        # Equal for models that see the same uploads.
        self.account = digest(self.address, self._key)
        self.secrets = Secrets(self._url, self._key)
        self._clients: tuple[genai.Client, httpx2.Client] | None = None
        self._lock = threading.Lock()

    def send(self, call: Callable[[genai.Client], T]) -> T:
        """Make one call through the SDK."""
        client = self._connect()
        try:
            return call(client)
        except (httpx2.ReadTimeout, httpx2.WriteTimeout):
            message = f"{self.address} did not answer within {self.timeout_seconds:g} s."
            raise CallError(message, "unreachable") from None
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            raise CallError(
                f"No connection to {self.address} ({self.secrets.excerpt(error)}). "
                "Check the network and the address.",
                "unreachable",
            ).unsent(sure=isinstance(error, (httpx2.ConnectError, httpx2.ConnectTimeout))) from None
        except MISSHAPEN as error:
            # A parser's message quotes a shortened body, in which a key would not be recognised.
            raise self.malformed(type(error).__name__) from None

    def malformed(self, body: object, usage: Usage | None = None) -> CallError:
        message = f"{self.address} sent something that is not a reply: {self.secrets.excerpt(body)}"
        return CallError(message, "retry", usage=usage)

    def close(self) -> None:
        with self._lock:
            for client in self._clients or ():
                client.close()
            self._clients = None

    def _connect(self) -> genai.Client:
        with self._lock:
            self._clients = self._clients or self._new_clients()
            return self._clients[0]

    def _new_clients(self) -> tuple[genai.Client, httpx2.Client]:
        # Unlike the SDK's own client, this one follows no redirect with the key, and leaves the
        # number of connections to the runner.
        http = httpx2.Client(
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=None),
            event_hooks={"request": [_limit_connecting], "response": [self._raise_refusal]},
        )
        options = types.HttpOptions(
            base_url=self._url,
            # The SDK's default, v1, lacks some of the models.
            api_version=None if os.environ.get("GOOGLE_GENAI_API_VERSION") else "v1beta",
            timeout=max(1, round(self.timeout_seconds * 1000)),
            retry_options=types.HttpRetryOptions(attempts=1),
            httpx_client=http,
        )
        # With Vertex off and a key given, the SDK looks for no cloud credentials.
        return genai.Client(vertexai=False, api_key=self._key, http_options=options), http

    def _raise_refusal(self, response: httpx2.Response) -> None:
        """Raise before the SDK sees it: even with retries off, it repeats pieces of uploads."""
        if response.status_code != 200:
            response.read()
            error = refusal(response, self.address, self._variable, self.secrets)
            raise error.after_status(response.status_code)


def _usual_variable(name: str, config: ModelConfig, address: str) -> str:
    """The variable that the SDK would read the key from."""
    if config.base_url and address != _GOOGLE.url:
        # Google's key must not travel to another server that anchor.toml happens to name.
        raise SetupError(f"{name} has a `base_url`, so it needs `api_key_env` in anchor.toml too.")
    for switch in _VERTEX_SWITCHES:
        if os.environ.get(switch, "").lower() in ("true", "1"):
            raise SetupError(
                f"{switch} is set, but Vertex AI is not supported. Unset it, and set "
                f"GEMINI_API_KEY to ask {name} through the Gemini Developer API."
            )
    return "GOOGLE_API_KEY" if read_key("GOOGLE_API_KEY") else "GEMINI_API_KEY"


def _limit_connecting(request: httpx2.Request) -> None:
    """The SDK has one time limit for everything, and a dead address would use all of it."""
    request.extensions["timeout"] = {**request.extensions["timeout"], "connect": CONNECT_SECONDS}
