"""Call Gemini's generateContent, and upload large media through the Files API."""

import io
import json
import logging
import math
import os
import re
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any, TypeVar
from weakref import WeakValueDictionary

import httpx2
from google import genai
from google.genai import types

from anchor_av.core.digests import digest
from anchor_av.core.errors import SetupError
from anchor_av.core.requests import Picture, Reply, Request, Sound, Usage, Video
from anchor_av.models.base import CallError, Model, ModelConfig
from anchor_av.models.catalogue import HOMES
from anchor_av.models.hosted import (
    CONNECT_SECONDS,
    DAILY_FIX,
    MISSHAPEN,
    check_parts,
    hosted_profile,
    public_address,
    read_error,
    read_key,
    retry_after,
    setting_fix,
)
from anchor_av.models.replies import count, ended_reply, read_usage, with_version
from anchor_av.models.secrets import Secrets

# From the bodies of generateContent responses to a reply. A long reply comes in several bodies,
# each of which continues the last and has its own counts.

Body = dict[str, Any]


def read_reply(bodies: Sequence[Body], secrets: Secrets) -> Reply:
    """Raise `CallError` for an outcome that is not the model's. The shape is not checked."""
    last, usage = bodies[-1], total_usage(bodies)
    if last.get("error"):
        said = secrets.excerpt(read_error(last)[0])
        raise CallError(f"Gemini sent an error with its reply: {said}", "retry")
    feedback = last.get("promptFeedback") or {}
    if feedback.get("blockReason"):
        words = ("prompt", feedback["blockReason"], feedback.get("blockReasonMessage"))
        reason = secrets.excerpt(": ".join(filter(None, words)))
        return Reply(status="blocked", reason=reason, usage=usage)
    candidates = [body["candidates"][0] for body in bodies]
    parts = [part for one in candidates for part in (one.get("content") or {}).get("parts") or []]
    text = "".join(part.get("text", "") for part in parts if not part.get("thought")).strip()
    thinking = "\n".join(part.get("text", "") for part in parts if part.get("thought")).strip()
    ending, said = (candidates[-1].get(name) or "" for name in ("finishReason", "finishMessage"))
    if ending == "PUP_LIMITED_DISABLED":
        raise CallError("Google has limited this account under its Prohibited Use Policy.", "fatal")
    return ended_reply(secrets, ending, text, thinking, usage, said)


def continuation_token(body: Body) -> str | None:
    """Return the token that buys the rest of a reply which one request could not hold."""
    candidate = (body.get("candidates") or [{}])[0]
    unfinished = candidate.get("finishReason") == "CONTINUATION"
    return candidate.get("continuationToken") if unfinished else None


def total_usage(bodies: Sequence[Body]) -> Usage | None:
    return read_usage(_summed, bodies)


def _summed(bodies: Sequence[Body]) -> Usage:
    each = [_usage(body["usageMetadata"]).model_dump() for body in bodies]
    return Usage(**{name: sum(counts[name] for counts in each) for name in Usage.model_fields})


def _usage(counts: Body) -> Usage:
    # Cached tokens are inside the prompt's count; thoughts are not inside the candidates'.
    cached = count(counts.get("cachedContentTokenCount") or 0)
    fresh = max(0, count(counts["promptTokenCount"]) - cached)
    # A missing entry is no proof that sound was lost: some counts omit a track that is heard.
    heard = _audio(counts.get("promptTokensDetails")) - _audio(counts.get("cacheTokensDetails"))
    sound = min(max(0, heard), fresh)
    return Usage(
        input=fresh - sound + count(counts.get("toolUsePromptTokenCount") or 0),
        sound=sound,
        cache_read=cached,
        output=count(counts.get("candidatesTokenCount") or 0),
        reasoning=count(counts.get("thoughtsTokenCount") or 0),
    )


def _audio(details: list[Body] | None) -> int:
    sounds = (entry for entry in details or () if entry.get("modality") == "AUDIO")
    return sum(count(entry.get("tokenCount") or 0) for entry in sounds)


# Quotas and reasons are looked for in the whole body: proxies wrap the details in their own text.
_BAD_KEY = re.compile(r"API_KEY_|API key (not valid|expired)")
# A file that expired or was deleted is refused with a 403, like a key without access.
_NO_FILE = re.compile(r"\bFile\b.*(not exist|not found|not in an ACTIVE state)")
_STORAGE = re.compile(r"file_storage_bytes|FileStorageBytes")
_NO_QUOTA = re.compile(r'limit: 0(?![\d.]?\d)|"quotaValue":\s*"?0(?!\d)')
_DAILY = re.compile(r"PerDay|per_day")
_NO_CREDIT = re.compile(r"credits are depleted|spending cap")
_BAD_SETTING = re.compile(r"Unknown name|generation_config|thinking[ _]?(level|budget)", re.I)
_DELAY = re.compile(r'"retryDelay":\s*"(\d+(?:\.\d+)?)s"')


class FileGoneError(CallError):
    """An upload that the service no longer has, or cannot use."""


class StorageFullError(CallError):
    """The project has no room for another upload."""


def refusal(response: httpx2.Response, address: str, variable: str, secrets: Secrets) -> CallError:
    """Return the error for any answer but a 200. `variable` is the one that holds the key."""
    status, body = response.status_code, response.text
    said = secrets.excerpt(_message(response))
    message = f"{address} answered HTTP {status}: {said}"
    if status in (400, 403, 404) and _NO_FILE.search(said):
        return FileGoneError(message, "retry")
    if status == 401 or (status in (400, 403) and _BAD_KEY.search(body)):
        # A refusal of a key often quotes part of it.
        return CallError(f"{address} refused the key (HTTP {status}). Check {variable}.", "fatal")
    if status == 429 and _STORAGE.search(body):
        return StorageFullError(message, "busy")
    if fix := _fix(status, body, variable) or (status == 400 and setting_fix(said, ())):
        return CallError(f"{message} {fix}", "fatal")
    delay = _DELAY.search(body)
    wait = float(delay[1]) if delay else retry_after(response.headers)
    if status in (429, 503, 529):
        return CallError(message, "busy", wait)
    if status in (408, 409, 499) or status >= 500:
        return CallError(message, "retry", wait)
    return CallError(message)


def _fix(status: int, body: str, variable: str) -> str | None:
    """Return what the user must do, if no other request would fare better."""
    if status == 402 or (status == 429 and _NO_CREDIT.search(body)):
        return "Add credit to the project."
    # Both of these come with a delay of seconds, which would not help.
    if status == 429 and _NO_QUOTA.search(body):
        return "The project has no quota for this model. Turn on billing, or use another model."
    if status == 429 and _DAILY.search(body):
        return DAILY_FIX
    if status == 403 or (status == 400 and "FAILED_PRECONDITION" in body):
        return f"Check the project that {variable} belongs to."
    if status == 404 or status < 400:
        return "Check the model's name, and the address (it has no /v1beta at its end)."
    if status == 400 and _BAD_SETTING.search(body):
        return "Check the model's settings in anchor.toml."
    return None


def _message(response: httpx2.Response) -> object:
    try:
        return response.json()["error"]["message"]
    except (ValueError, LookupError, TypeError, RecursionError):
        return response.text


T = TypeVar("T")

_GOOGLE = HOMES["gemini"]
_VERTEX_SWITCHES = ("GOOGLE_GENAI_USE_VERTEXAI", "GOOGLE_GENAI_USE_ENTERPRISE")


class GeminiEndpoint:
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
    """Return the variable that the SDK would read the key from."""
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
    # The SDK has one time limit for everything, and a dead address would use all of it.
    request.extensions["timeout"] = {**request.extensions["timeout"], "connect": CONNECT_SECONDS}


# Media in the Files API, found again by its content. An upload's display name holds the key of its
# content, so a later command finds it by listing the project's files. The service chooses the
# file's own name: a renewed upload then never collides with the old one, which another command may
# still be using.

_OURS = re.compile(r"anchor-av upload [0-9a-f]{32}")
_LISTING_LASTS_SECONDS = 60
_LIST_TIMEOUT_SECONDS = 30
# An upload must outlive the call that uses it, by this much more in case a clock is wrong.
_SPARE_SECONDS = 3600
_CLEARINGS = 3
_FIRST_POLL_SECONDS, _LONGEST_POLL_SECONDS = 0.25, 5.0


@dataclass(frozen=True)
class Media:
    mime_type: str
    content: bytes | Path = field(repr=False)
    # The key of a file's content. Bytes are their own key.
    key: str = ""

    @property
    def size_bytes(self) -> int:
        return self.content.stat().st_size if isinstance(self.content, Path) else len(self.content)

    def read(self) -> bytes:
        return self.content.read_bytes() if isinstance(self.content, Path) else self.content


@dataclass(frozen=True)
class Upload:
    """One of our files, as the service last described it. Times are seconds since 1970."""

    name: str
    uri: str
    label: str
    state: types.FileState | None
    problem: str
    size_bytes: int
    created: float
    expires: float


class _Ledger:
    """What all models with one key know of their uploads, by label."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.names: dict[str, str] = {}
        self.users: Counter[str] = Counter()
        self.turns: dict[str, threading.Lock] = defaultdict(threading.Lock)
        # Names that a listing may still show, but that are not to be used.
        self.dropped: set[str] = set()
        # Held while the project's files are listed, or deleted to make room.
        self.listing = threading.Lock()
        self.listed_at = -float("inf")


_LEDGERS: WeakValueDictionary[str, _Ledger] = WeakValueDictionary()


class Uploads:
    def __init__(self, endpoint: GeminiEndpoint) -> None:
        self._endpoint = endpoint
        self._ledger = _LEDGERS.setdefault(endpoint.account, _Ledger())

    @contextmanager
    def hold(self, media: Media) -> Iterator[Upload]:
        """Yield an upload of `media` that is ready for use, and is not deleted to make room
        meanwhile.
        """
        label = f"anchor-av upload {digest(media.key or media.content)}"
        with self._ledger.lock:
            self._ledger.users[label] += 1
            turn = self._ledger.turns[label]
        try:
            with self._turn(turn):
                upload = self._reuse(label) or self._upload(label, media)
            yield upload
        finally:
            with self._ledger.lock:
                self._ledger.users[label] -= 1

    def drop(self, upload: Upload) -> None:
        # Never use this upload again.
        with self._ledger.lock:
            self._ledger.dropped.add(upload.name)

    @contextmanager
    def _turn(self, lock: threading.Lock) -> Iterator[None]:
        # Without a limit, requests would wait out each other's timeouts, one after another.
        if not lock.acquire(timeout=self._endpoint.timeout_seconds):
            raise CallError("Another request's upload is taking long.", "retry")
        try:
            yield
        finally:
            lock.release()

    def _reuse(self, label: str) -> Upload | None:
        name = self._find(label)
        if name is None:
            return None
        try:
            upload = self._processed(self._get(name))
        except FileGoneError:
            return None
        if upload.state == types.FileState.FAILED:
            self._delete(upload)
            return None
        needed_until = time.time() + self._endpoint.timeout_seconds + _SPARE_SECONDS
        return upload if upload.expires > needed_until else None

    def _find(self, label: str) -> str | None:
        ledger = self._ledger
        if label not in ledger.names:
            with self._turn(ledger.listing):
                if time.monotonic() - ledger.listed_at > _LISTING_LASTS_SECONDS:
                    # The list only saves uploading again, so we can do without it.
                    with suppress(CallError):
                        # The newest upload of the same content wins, and what is known stays.
                        listed = {upload.label: upload.name for upload in self._list()}
                        with ledger.lock:
                            ledger.names = listed | ledger.names
                    ledger.listed_at = time.monotonic()
        name = ledger.names.get(label)
        return None if name in ledger.dropped else name

    def _upload(self, label: str, media: Media) -> Upload:
        upload = self._store(label, media)
        with self._ledger.lock:
            self._ledger.names[label] = upload.name
        upload = self._processed(upload)
        if upload.state == types.FileState.FAILED:
            self._delete(upload)
            problem = self._endpoint.secrets.excerpt(upload.problem or "no reason given")
            raise CallError(
                f"{self._endpoint.address} could not process an upload: {problem}", "retry"
            )
        return upload

    def _store(self, label: str, media: Media) -> Upload:
        # Other requests may take the room that was made for this one, or make some meanwhile.
        any_ours = False
        for _ in range(_CLEARINGS):
            with suppress(StorageFullError):
                return self._send(label, media)
            with self._turn(self._ledger.listing):
                ours = self._list()
                self._make_room(ours, label, media.size_bytes)
            any_ours |= bool(ours)
        if not any_ours:
            raise CallError(
                "The Gemini project's file storage is full of files that anchor did not upload. "
                "Delete some, or wait: they expire after 48 hours.",
                "fatal",
            )
        return self._send(label, media)

    def _processed(self, upload: Upload) -> Upload:
        """Wait until it is active or has failed. After the deadline, a retry waits some more."""
        deadline = time.monotonic() + self._endpoint.timeout_seconds
        pause = _FIRST_POLL_SECONDS
        while upload.state not in (types.FileState.ACTIVE, types.FileState.FAILED):
            if (left := deadline - time.monotonic()) <= 0:
                raise CallError(
                    f"{self._endpoint.address} was still processing an upload after "
                    f"{self._endpoint.timeout_seconds:g} s. Raise `timeout_seconds`.",
                    "retry",
                )
            time.sleep(min(pause, left))
            pause = min(2 * pause, _LONGEST_POLL_SECONDS)
            upload = self._get(upload.name)
        return upload

    def _make_room(self, ours: list[Upload], label: str, size_bytes: int) -> None:
        """Delete the oldest idle uploads. A command that needed one of them uploads it again."""
        for upload in ours:
            with self._ledger.lock:
                # An older upload of the media that needs the room is about to be replaced.
                if self._ledger.users[upload.label] and upload.label != label:
                    continue
                self._ledger.dropped.add(upload.name)
            self._delete(upload)
            size_bytes -= upload.size_bytes
            if size_bytes <= 0:
                return

    def _send(self, label: str, media: Media) -> Upload:
        file = media.content if isinstance(media.content, Path) else io.BytesIO(media.content)
        config = types.UploadFileConfig(mime_type=media.mime_type, display_name=label)
        return self._endpoint.send(lambda sdk: _read(sdk.files.upload(file=file, config=config)))

    def _get(self, name: str) -> Upload:
        return self._endpoint.send(lambda sdk: _read(sdk.files.get(name=name)))

    def _list(self) -> list[Upload]:
        """Return our own uploads, and nobody else's, the oldest first."""
        seconds = min(self._endpoint.timeout_seconds, _LIST_TIMEOUT_SECONDS)
        options = types.HttpOptions(timeout=math.ceil(seconds * 1000))
        config = types.ListFilesConfig(page_size=100, http_options=options)
        ours = self._endpoint.send(
            lambda sdk: [
                _read(file)
                for file in sdk.files.list(config=config)
                if _OURS.fullmatch(file.display_name or "")
            ]
        )
        return sorted(ours, key=lambda upload: upload.created)

    def _delete(self, upload: Upload) -> None:
        self.drop(upload)
        with suppress(FileGoneError):
            self._endpoint.send(lambda sdk: sdk.files.delete(name=upload.name))


def _read(file: types.File) -> Upload:
    if not file.name or not file.uri:
        raise ValueError("a file without a name")
    return Upload(
        name=file.name,
        uri=file.uri,
        label=file.display_name or "",
        state=file.state,
        problem=(file.error and file.error.message) or "",
        size_bytes=file.size_bytes or 0,
        created=_seconds(file.create_time, 0),
        expires=_seconds(file.expiration_time, float("inf")),
    )


def _seconds(moment: datetime | None, default: float) -> float:
    return moment.timestamp() if moment else default


log = logging.getLogger(__name__)

# Google's pages give 20 MB and 100 MB for a request.
_REQUEST_BYTES = 19_000_000
# Larger media is uploaded even if it fits, since other questions will be asked about it.
_INLINE_BYTES = 4_000_000
# The JSON around a part, or a reference to an upload.
_WRAPPING_BYTES = 200
# Gemini 4 writes this much in one request, and is then asked to continue, up to the cap.
_TOKENS_PER_REQUEST = 32_768
# The cap if none is set. A model that loops would otherwise be paid to go on for ever.
_MAX_TOKENS = 4 * _TOKENS_PER_REQUEST


class GeminiModel(Model):
    def __init__(self, name: str, config: ModelConfig) -> None:
        super().__init__(name, config)
        if not re.fullmatch(r"(\w+/)?[\w-]+(\.[\w-]+)*", config.model_id, re.ASCII):
            raise SetupError(f"{config.model_id!r} is not the name of a Gemini model.")
        if "contents" in config.extra_body:
            raise SetupError(f"`extra_body` of {name} would replace the question. Remove contents.")
        self._endpoint = GeminiEndpoint(name, config)
        self.missing_key = self._endpoint.missing_key
        self._uploads = Uploads(self._endpoint)
        self._warned = False
        chosen = {
            "temperature": config.temperature,
            "top_p": config.top_p,
            "max_output_tokens": config.max_tokens,
        }
        self._parameters = {k: v for k, v in chosen.items() if v is not None}
        parameters = self._parameters | config.extra_body
        profile = hosted_profile(config, self._endpoint.address, parameters, uploads_video=True)
        self.profile = replace(profile, tokens_per_request=_TOKENS_PER_REQUEST)

    def generate(self, request: Request) -> Reply:
        check_parts(self.name, self.profile.inputs, request)
        bodies: list[Body] = []
        try:
            try:
                self._ask(request, bodies)
            except FileGoneError:
                self._ask(request, bodies)
            reply = read_reply(bodies, self._endpoint.secrets)
            reply = with_version(reply, bodies[-1].get("modelVersion"), self._endpoint.secrets)
            return self._note_stand_in(reply)
        except OSError as error:
            raise CallError(f"The video for this request cannot be read: {error}") from None
        except MISSHAPEN:
            raise self._endpoint.malformed(bodies[-1:], total_usage(bodies)) from None
        except CallError as error:
            error.usage = total_usage(bodies)
            raise

    def close(self) -> None:
        self._endpoint.close()

    def _ask(self, request: Request, bodies: list[Body]) -> None:
        """Add responses to `bodies` until the reply has ended or reached its cap."""
        with ExitStack() as held:
            try:
                parts, uploads = self._parts(request, held)
            except CallError as error:
                raise error.unsent() from None
            try:
                while (fields := self._next_fields(request, bodies)) is not None:
                    bodies.append(self._endpoint.send(partial(self._generate, parts, fields)))
            except FileGoneError as error:
                named = [one for one in uploads if one.name.removeprefix("files/") in str(error)]
                for upload in named or uploads:
                    self._uploads.drop(upload)
                raise

    def _next_fields(self, request: Request, bodies: list[Body]) -> Body | None:
        """Return what to lay over the next request's body, or None if there is to be none."""
        fields = self.config.extra_body
        if request.max_tokens:
            # The SDK lays `extra_body` over the settings, so a cap in there would win.
            cap = {"maxOutputTokens": request.max_tokens}
            fields = fields | {"generationConfig": fields.get("generationConfig", {}) | cap}
        if not bodies:
            return fields
        most = request.max_tokens or self.config.max_tokens or _MAX_TOKENS
        token = continuation_token(bodies[-1])
        if token and len(bodies) * _TOKENS_PER_REQUEST < most:
            return fields | {"continuationToken": token}
        return None

    def _parts(self, request: Request, held: ExitStack) -> tuple[list[types.Part], list[Upload]]:
        """Return each part inline while there is room, and as an upload otherwise."""
        texts = [part for part in request.parts if isinstance(part, str)]
        room = self.config.max_request_bytes or _REQUEST_BYTES
        room -= len(json.dumps([texts, self.config.extra_body]))
        room -= _WRAPPING_BYTES * (len(request.parts) + 1)
        parts, uploads = [], []
        for part in request.parts:
            if isinstance(part, str):
                # The service refuses a part with nothing in it.
                parts += [types.Part(text=part)] if part else []
                continue
            media = _media(part)
            encoded_bytes = 4 * math.ceil(media.size_bytes / 3)
            if media.size_bytes <= _INLINE_BYTES and encoded_bytes <= room:
                room -= encoded_bytes
                sent = types.Part.from_bytes(data=media.read(), mime_type=media.mime_type)
            else:
                uploads.append(held.enter_context(self._uploads.hold(media)))
                sent = types.Part.from_uri(file_uri=uploads[-1].uri, mime_type=media.mime_type)
            if isinstance(part, Video):
                # Without its rate, one frame a second would be taken, whatever the file holds.
                sent.video_metadata = types.VideoMetadata(fps=round(part.fps, 9))
                # Left to choose, a newer model may skim the video and look at only some frames.
                sent.media_processing = types.MediaProcessing.STATIC
            parts.append(sent)
        return parts, uploads

    def _generate(self, parts: list[types.Part], fields: Body, sdk: genai.Client) -> Body:
        config = types.GenerateContentConfig.model_validate(self._parameters)
        config.http_options = types.HttpOptions(extra_body=fields)
        config.automatic_function_calling = types.AutomaticFunctionCallingConfig(disable=True)
        # Given the raw body, the SDK neither warns of new reasons nor continues without end.
        config.should_return_http_response = True
        response = sdk.models.generate_content(
            model=self.config.model_id,
            contents=types.Content(role="user", parts=parts),
            config=config,
        )
        text = (response.sdk_http_response and response.sdk_http_response.body) or ""
        try:
            return dict(json.loads(text))
        except MISSHAPEN:
            raise self._endpoint.malformed(text) from None

    def _note_stand_in(self, reply: Reply) -> Reply:
        # Google points aliases, and the names of retired models, at other models.
        asked, served = (n.rpartition("/")[2] for n in (self.config.model_id, reply.version or ""))
        if not served or re.fullmatch(rf"{re.escape(asked)}(-\d[\d-]*)?", served):
            return reply
        if not self._warned:
            self._warned = True
            log.warning("%s was answered by %s. Report it under that name.", self.name, served)
        return reply.model_copy(update={"reason": f"{reply.reason} (from {served})"})


def _media(part: Picture | Sound | Video) -> Media:
    if isinstance(part, Picture):
        return Media("image/jpeg", part.jpeg)
    if isinstance(part, Sound):
        return Media("audio/wav", part.wav)
    return Media("video/mp4", part.path, part.key)
