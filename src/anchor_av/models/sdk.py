"""Connect through the `openai` or the `anthropic` SDK, which are built alike."""

import json
import os
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from datetime import datetime
from email.utils import parsedate_to_datetime
from types import ModuleType
from typing import Any, ClassVar, Generic, Protocol, TypeVar
from urllib.parse import parse_qsl

import httpx2

from anchor_av.core.requests import Reply, Usage
from anchor_av.models.base import BatchLostError, CallError, ModelConfig
from anchor_av.models.catalogue import HOMES
from anchor_av.models.hosted import (
    CONNECT_SECONDS,
    DAILY_FIX,
    MISSHAPEN,
    cause_of,
    is_daily_quota,
    public_address,
    read_error,
    read_key,
    retry_after,
    setting_fix,
)
from anchor_av.models.secrets import Secrets

Json = dict[str, Any]

# Servers that check no key still need the header.
_NO_KEY = "none"
# Providers round the time of a batch, and their machines' clocks differ a little.
_SLACK_SECONDS = 120


class _Closable(Protocol):
    def close(self) -> None: ...


Client = TypeVar("Client", bound=_Closable)


class FilteredError(CallError):
    """A content filter's verdict that came as an error. Like any other, it is an outcome."""

    def as_reply(self, *, batched: bool = False) -> Reply:
        return Reply(status="blocked", reason=str(self), usage=self.usage, batched=batched)


class NoSoundError(CallError):
    """The model takes no request without sound."""


class MissingError(CallError):
    """The server knows no such model, batch or path."""


class Service(ABC, Generic[Client]):
    """A server and its key. The SDK's retries are off: the runner owns them."""

    # The provider that made the SDK, whose variables the SDK reads by itself.
    maker: ClassVar[str]
    address_advice: ClassVar[str]

    def __init__(self, name: str, config: ModelConfig) -> None:
        home = HOMES[config.provider]
        url = home.chosen_url(config.base_url)
        # The SDK would put each route after the query, in which Azure wants its `api-version`.
        self._url, _, query = url.partition("?")
        self._query = dict(parse_qsl(query))
        self._extra_fields = tuple(config.extra_body)
        self.timeout_seconds = config.timeout_seconds
        self.address = public_address(name, self._url)
        self.at_home = home.is_at(self._url)
        # A provider's key must not travel to another server that anchor.toml happens to name.
        elsewhere = bool(config.base_url) and not self.at_home
        self._foreign = elsewhere or config.provider != self.maker
        self._variable = config.api_key_env or (None if elsewhere else home.key_variable())
        self._key = read_key(self._variable) if self._variable else ""
        self.missing_key = ""
        if not self._key and (self.at_home or config.api_key_env):
            self.missing_key = (
                f"{name} needs a key: set {self._variable}. For a server of your own, "
                f"set {home.url_variable}, or `base_url` in anchor.toml."
            )
        self.secrets = Secrets(url, self._key)
        self._client: Client | None = None
        self._lock = threading.Lock()

    @property
    @abstractmethod
    def sdk(self) -> ModuleType: ...

    @abstractmethod
    def _make_client(self, **options: Any) -> Client: ...

    def send(self, call: Callable[[Client], httpx2.Response]) -> Json:
        """Make one call and return the JSON object that came back."""
        with self._errors():
            return self.parse(call(self._connect()).read())

    def lines(self, call: Callable[[Client], httpx2.Response]) -> Iterator[bytes]:
        """Make one call and give the lines that come back as they arrive, less empty ones."""
        with self._errors():
            response = call(self._connect())
        with self._errors(answering=True), closing(response):
            yield from filter(bytes.strip, _split_lines(response.iter_bytes()))

    def listed_since(
        self,
        since: datetime,
        page_after: Callable[[Client, str | None], httpx2.Response],
        created: Callable[[Json], float],
    ) -> Iterator[Json]:
        # From a list that comes in pages, newest first: what may have been made after `since`.
        cursors: list[str | None] = [None]
        while True:
            with self._errors():
                response = page_after(self._connect(), cursors[-1])
            earliest = since.timestamp() - _seconds_ahead(response.headers) - _SLACK_SECONDS
            page = self.parse(response.content)
            with self.reading(page):
                recent = [entry for entry in page["data"] if created(entry) >= earliest]
                yield from recent
                if not page["has_more"] or len(recent) < len(page["data"]):
                    return
                if recent[-1]["id"] in cursors:
                    raise self.malformed(page)
                cursors.append(recent[-1]["id"])

    def parse(self, raw: bytes) -> Json:
        text = raw.decode("utf-8-sig", "replace")
        with self.reading(text):
            body = json.loads(text)
        if not isinstance(body, dict):
            raise self.malformed(text)
        return body

    @contextmanager
    def reading(self, body: object, usage: Usage | None = None) -> Iterator[None]:
        # Whatever goes wrong in picking `body` apart is the server's fault.
        try:
            yield
        except MISSHAPEN:
            raise self.malformed(body, usage) from None

    def malformed(self, body: object, usage: Usage | None = None) -> CallError:
        message = f"{self.address} sent something that is not a reply: {self.secrets.excerpt(body)}"
        return CallError(message, "retry", usage=usage)

    def timed_out(self) -> CallError:
        message = f"{self.address} did not answer within {self.timeout_seconds:g} s."
        return CallError(message, "unreachable")

    def refusal(
        self, status: int, body: object, headers: Mapping[str, str] | None = None
    ) -> CallError:
        words, codes = read_error(body)
        message = f"{self.address} answered HTTP {status}: {self.secrets.excerpt(words)}"
        cause = cause_of(status, words, codes)
        if cause == "key":
            fix = f"Check {self._variable}." if self._variable else "Set `api_key_env`."
            # A refusal of a key adds nothing but a quotation of it. A 403 has other causes too.
            said = message if status == 403 else f"{self.address} refused access (HTTP {status})."
            return CallError(f"{said} {fix}", "fatal")
        if cause == "credit":
            return CallError(f"{message} Add credit to the account, or raise its limit.", "fatal")
        if cause == "missing":
            fix = f"Check the model's name, and the address ({self.address_advice})."
            return MissingError(f"{message} {fix}", "fatal")
        if cause == "blocked":
            return FilteredError(message)
        if cause == "no_sound":
            return NoSoundError(f"{message} Ask this model only under conditions that have sound.")
        wait = retry_after(headers or {})
        # A quota that is counted over the last 24 hours frees up bit by bit, and says when.
        if status == 429 and cause == "busy" and wait is None and is_daily_quota(words):
            return CallError(f"{message} {DAILY_FIX}", "fatal")
        if cause == "request" and (fix := setting_fix(words, self._extra_fields)):
            return CallError(f"{message} {fix}", "fatal")
        return CallError(message, cause, wait)

    def close(self) -> None:
        with self._lock:
            if self._client:
                self._client.close()
            self._client = None

    def _connect(self) -> Client:
        with self._lock:
            self._client = self._client or self._make_client(
                base_url=self._url,
                default_query=self._query,
                api_key=self._key or _NO_KEY,
                max_retries=0,
                timeout=httpx2.Timeout(self.timeout_seconds, connect=CONNECT_SECONDS),
                default_headers=self._without_makers_headers() if self._foreign else {},
            )
            return self._client

    def _without_makers_headers(self) -> Json:
        # The SDK would add its maker's account and custom headers, which can hold keys.
        custom = os.environ.get(f"{self.maker.upper()}_CUSTOM_HEADERS", "").split("\n")
        names = [line.partition(":")[0].strip() for line in custom if ":" in line]
        key = f"Bearer {self._key or _NO_KEY}"
        return {
            name: key if name.lower() == "authorization" else self.sdk.omit
            for name in (*names, "OpenAI-Organization", "OpenAI-Project")
        }

    @contextmanager
    def _errors(self, *, answering: bool = False) -> Iterator[None]:
        # Once a body is being streamed, the HTTP library's errors may come through untranslated.
        try:
            yield
        except (self.sdk.APITimeoutError, httpx2.TimeoutException) as error:
            raise self.timed_out().unsent(sure=_never_connected(error)) from None
        except (self.sdk.APIConnectionError, httpx2.HTTPError) as error:
            cause = self.secrets.excerpt(error.__cause__ or error)
            if answering:
                message = f"The reply from {self.address} broke off ({cause})."
                raise CallError(message, "retry") from None
            raise CallError(
                f"No connection to {self.address} ({cause}). "
                "Check that the server is running and that the address is right.",
                "unreachable",
            ).unsent(sure=_never_connected(error)) from None
        except self.sdk.APIStatusError as error:
            refusal = self.refusal(error.status_code, error.body, error.response.headers)
            raise refusal.after_status(error.status_code) from None


def _never_connected(error: BaseException) -> bool:
    return isinstance(error.__cause__, (httpx2.ConnectError, httpx2.ConnectTimeout))


def _split_lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    # The HTTP library's own splitter also breaks at U+2028, which a JSON string may hold.
    rest = b""
    for chunk in chunks:
        *whole, rest = (rest + chunk).split(b"\n")
        yield from whole
    yield rest


def _seconds_ahead(headers: Mapping[str, str]) -> float:
    """Return how far this machine's clock is ahead of the server's."""
    with suppress(KeyError, ValueError):
        return max(0.0, time.time() - parsedate_to_datetime(headers["date"]).timestamp())
    return 0.0


Outcome = tuple[str, Reply | CallError]


def json_line(record: Json) -> bytes:
    return json.dumps(record, separators=(",", ":")).encode() + b"\n"


def identifier(service: Service[Any], made: Json) -> str:
    """Return the id of a file or a batch."""
    found = made.get("id")
    if not found or not isinstance(found, str):
        raise service.malformed(made)
    return found


@contextmanager
def offered(service: Service[Any]) -> Iterator[None]:
    # Most compatible servers have no batch API.
    try:
        yield
    except MissingError:
        message = f"{service.address} takes no batches. Run this model without --batch."
        raise CallError(message, "fatal") from None


@contextmanager
def known(service: Service[Any], batch: str) -> Iterator[None]:
    try:
        yield
    except MissingError:
        raise BatchLostError(f"{service.address} no longer has the batch {batch}.") from None


def outcomes(
    service: Service[Any],
    batch: str,
    lines: Iterable[bytes],
    expected: int,
    read: Callable[[Json], Reply],
) -> Iterator[Outcome]:
    """Yield the outcome in each line of results. `read` raises the error of a request that failed.

    Results that are cut short raise, since a request that is left out would be bought again.
    """
    count = 0
    with known(service, batch):
        for line in lines:
            result = service.parse(line)
            if not isinstance(result.get("custom_id"), str):
                raise service.malformed(result)
            count += 1
            yield result["custom_id"], _outcome(service, result, read)
    if count < expected:
        message = f"{service.address} sent {count} of the {expected} results of the batch {batch}."
        raise CallError(message, "retry")


def _outcome(
    service: Service[Any], result: Json, read: Callable[[Json], Reply]
) -> Reply | CallError:
    try:
        with service.reading(result):
            return read(result).model_copy(update={"batched": True})
    except FilteredError as error:
        return error.as_reply(batched=True)
    except CallError as error:
        return error
