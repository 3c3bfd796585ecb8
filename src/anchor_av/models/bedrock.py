"""Call Bedrock's Converse API, with pictures, sound and video."""

import json
import os
import re
import threading
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import boto3
import botocore
from botocore import exceptions
from botocore.config import Config
from botocore.parsers import ResponseParserError

from anchor_av.core.errors import SetupError
from anchor_av.core.requests import Part, Picture, Reply, Request, Sound, Usage, Video
from anchor_av.models.base import CallError, Model, ModelConfig, default_family
from anchor_av.models.hosted import (
    CONNECT_SECONDS,
    DAILY_FIX,
    MISSHAPEN,
    check_parts,
    hosted_profile,
    is_daily_quota,
    public_address,
    read_key,
    retry_after,
    setting_fix,
)
from anchor_av.models.replies import count, ended_reply, read_usage, status_of
from anchor_av.models.secrets import Secrets
from anchor_av.parsing.markup import split_thinking

_TOKEN_VARIABLE = "AWS_BEARER_TOKEN_BEDROCK"
# The SDK keeps ten connections, and would shake hands anew for every other request in flight.
_CONNECTIONS = 1024
_ARN_REGION = re.compile(r"arn:[^:]+:[^:]+:([^:]+):")
_FILTERED = re.compile(r"content filter", re.IGNORECASE)
# These arrive as a ValidationException, but no other request would fare better.
_HOPELESS = {
    r"on-demand throughput": "Put the profile's prefix, such as us. or global., before the name.",
    r"model identifier is invalid|end of its life": "Check the model's name and the region.",
    r"support the \w+ (content )?block": "Set the model's `inputs` in anchor.toml.",
    r"cachePoint|prompt caching": "Set `prefix_cache = false` in anchor.toml.",
    r"extraneous key|Extra inputs": "Check the model's settings in anchor.toml.",
    r"Operation not allowed|Access to .* not allowed": "Check the account's access to the model.",
}


class InputBlockedError(CallError):
    """Nova's filter refused the request, which it reports like an invalid one."""


class BedrockEndpoint:
    """A region's service and its credentials. The SDK's retries are off: the runner owns them."""

    def __init__(self, name: str, config: ModelConfig) -> None:
        if config.base_url and not config.api_key_env:
            # AWS credentials must not travel to another server that anchor.toml happens to name.
            raise SetupError(
                f"{name} has a `base_url`, so it needs `api_key_env` in anchor.toml too. "
                "To use your AWS credentials there, set AWS_ENDPOINT_URL_BEDROCK_RUNTIME instead."
            )
        self._config = config
        self._variable = config.api_key_env or _TOKEN_VARIABLE
        self._token = read_key(self._variable)
        self._by_token = bool(self._token or config.api_key_env)
        self._keys = {self._token}
        self._lock = threading.Lock()
        try:
            session = boto3.Session(region_name=_region(config))
            self._client = self._new_client(name, session)
            self._credentials = None if self._by_token else session.get_credentials()
        except exceptions.NoRegionError:
            fix = "set AWS_REGION, or `region` in anchor.toml"
            raise SetupError(f"{name} needs a region: {fix}.") from None
        except (exceptions.BotoCoreError, ValueError) as error:
            said = Secrets("").excerpt(error)
            raise SetupError(f"The AWS settings for {name} cannot be used: {said}") from None
        self.missing_key = ""
        if self._by_token and not self._token:
            self.missing_key = f"{name} needs a key: set {self._variable}."
        elif not (self._token or self._credentials):
            self.missing_key = (
                f"{name} needs credentials: set {_TOKEN_VARIABLE} or AWS_PROFILE, "
                "or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
            )
        self.address = public_address(name, self._client.meta.endpoint_url)

    @property
    def secrets(self) -> Secrets:
        """All that were in use so far: temporary credentials change during a long run."""
        with self._lock:
            return Secrets(self._client.meta.endpoint_url, *self._keys)

    def converse(self, **fields: Any) -> dict[str, Any]:
        """Make one call and return what came back."""
        self._renew_credentials()
        try:
            body: dict[str, Any] = self._client.converse(modelId=self._config.model_id, **fields)
        except exceptions.ClientError as error:
            status = error.response["ResponseMetadata"]["HTTPStatusCode"]
            raise self._refusal(error.response).after_status(status) from None
        except exceptions.ReadTimeoutError:
            message = f"{self.address} did not answer within {self._config.timeout_seconds:g} s."
            raise CallError(message, "unreachable") from None
        except (exceptions.ConnectionError, exceptions.HTTPClientError) as error:
            raise CallError(
                f"No connection to {self.address} ({type(error).__name__}). "
                "Check the network and the region.",
                "unreachable",
            ).unsent(sure=isinstance(error, exceptions.ConnectionError)) from None
        except exceptions.BotoCoreError as error:
            said = self.secrets.excerpt(error)
            raise CallError(f"The AWS SDK refused the call: {said}", "fatal") from None
        except (ResponseParserError, *MISSHAPEN) as error:
            raise self.malformed(type(error).__name__) from None
        del body["ResponseMetadata"]
        return body

    def malformed(self, body: object, usage: Usage | None = None) -> CallError:
        message = f"{self.address} sent something that is not a reply: {self.secrets.excerpt(body)}"
        return CallError(message, "retry", usage=usage)

    def close(self) -> None:
        # The client opens new connections when it is used again.
        self._client.close()

    def _new_client(self, name: str, session: Any) -> Any:
        if self._config.base_url:
            public_address(name, self._config.base_url)
        options = Config(
            connect_timeout=CONNECT_SECONDS,
            read_timeout=self._config.timeout_seconds,
            retries={"mode": "standard", "total_max_attempts": 1},
            max_pool_connections=_CONNECTIONS,
            # Gateways drop a connection that is silent while the model thinks.
            tcp_keepalive=True,
            # Left to itself, the SDK takes an empty variable for a token, and looks for
            # credentials even when it has one.
            signature_version=botocore.UNSIGNED if self._by_token else "v4",
        )
        client = session.client(
            "bedrock-runtime", endpoint_url=self._config.base_url, config=options
        )
        client.meta.events.register("before-parse", _pass_usage_on)
        if self._token:
            client.meta.events.register("before-send", self._add_token)
        return client

    def _add_token(self, request: Any, **_: Any) -> None:
        request.headers["Authorization"] = f"Bearer {self._token}"

    def _renew_credentials(self) -> None:
        if self._credentials is None:
            return
        try:
            current = self._credentials.get_frozen_credentials()
        except (exceptions.ConnectionError, exceptions.HTTPClientError):
            message = "No connection to renew the AWS credentials."
            raise CallError(message, "unreachable").unsent() from None
        except (exceptions.BotoCoreError, exceptions.ClientError, RuntimeError) as error:
            said = self.secrets.excerpt(error)
            raise CallError(f"The AWS credentials cannot be renewed: {said}", "fatal") from None
        with self._lock:
            self._keys |= {current.secret_key, current.token or ""}

    def _refusal(self, response: dict[str, Any]) -> CallError:
        status = response["ResponseMetadata"]["HTTPStatusCode"]
        code = self.secrets.excerpt(response["Error"].get("Code") or "")
        said = self.secrets.excerpt(response["Error"].get("Message") or "")
        message = f"{self.address} answered HTTP {status} ({code}): {said}"
        if status == 400 and _FILTERED.search(said):
            return InputBlockedError(said)
        if status in (401, 403) or code.startswith("ExpiredToken"):
            ours = self._variable if self._token else "the AWS credentials"
            fix = f"Check {ours}, and the account's access to the model in this region."
            return CallError(f"{message} {fix}", "fatal")
        if fix := _fix(status, said, self._config.extra_body):
            return CallError(f"{message} {fix}", "fatal")
        wait = retry_after(response["ResponseMetadata"]["HTTPHeaders"])
        if status in (429, 503) or code == "ThrottlingException":
            return CallError(message, "busy", wait)
        # A 424 is an error inside the model, which often does not recur.
        if status in (408, 424) or status >= 500:
            return CallError(message, "retry", wait)
        return CallError(message)


def _pass_usage_on(
    response_dict: dict[str, Any], customized_response_dict: dict[str, Any], **_: Any
) -> None:
    """Take the counts past the SDK's parser, which drops the whole reply for one such as "7.5"."""
    with suppress(*MISSHAPEN):
        body = json.loads(response_dict["body"])
        customized_response_dict["usage"] = body.pop("usage")
        response_dict["body"] = json.dumps(body).encode()


def _fix(status: int, said: str, extra_fields: Iterable[str]) -> str:
    """Return what the user must do, if no other request would fare better."""
    if status == 429 and is_daily_quota(said):
        return DAILY_FIX
    if status == 404 or status < 400:
        return "Check the model's name, the region and the address."
    fixes = (fix for pattern, fix in _HOPELESS.items() if re.search(pattern, said))
    return next(fixes, setting_fix(said, extra_fields)) if status == 400 else ""


def _region(config: ModelConfig) -> str | None:
    # None leaves it to AWS_DEFAULT_REGION and the profile.
    named = _ARN_REGION.match(config.model_id)
    return config.region or (named[1] if named else os.environ.get("AWS_REGION")) or None


# The region and the maker in us.anthropic.claude-sonnet-4-6.
_PREFIXES = re.compile(r"^([a-z][a-z-]*\d*\.(?=[a-z]))+")


class BedrockModel(Model):
    """Taken to accept text and images unless `inputs` says otherwise."""

    def __init__(self, name: str, config: ModelConfig) -> None:
        super().__init__(name, config)
        self._endpoint = BedrockEndpoint(name, config)
        self.missing_key = self._endpoint.missing_key
        chosen = {
            "temperature": config.temperature,
            "topP": config.top_p,
            "maxTokens": config.max_tokens,
        }
        fields = {
            "inferenceConfig": {k: v for k, v in chosen.items() if v is not None},
            "additionalModelRequestFields": config.extra_body,
        }
        self._parameters = {field: values for field, values in fields.items() if values}
        # The default cap is not among the parameters: a reply that ends by itself does not need it.
        cap = config.max_tokens or config.default_max_tokens
        address = self._endpoint.address
        self.profile = hosted_profile(config, address, self._parameters, max_tokens=cap)

    @property
    def family(self) -> str:
        own = self.config.model_id.rpartition("/")[2]
        return self.config.family or default_family(_PREFIXES.sub("", own))

    def generate(self, request: Request) -> Reply:
        check_parts(self.name, self.profile.inputs, request)
        sounding = any(isinstance(part, Video) and part.has_sound for part in request.parts)
        if sounding and not self.config.video_sound:
            raise CallError(f"{self.name} would ignore the sound in a video.")
        content = _blocks(request.parts[: request.shared])
        if content and self.config.prefix_cache:
            content.append({"cachePoint": {"type": "default"}})
        content += _blocks(request.parts[request.shared :])
        parameters = dict(self._parameters)
        if most := request.max_tokens or self.profile.max_tokens:
            cap = {"maxTokens": most}
            parameters["inferenceConfig"] = parameters.get("inferenceConfig", {}) | cap
        try:
            body = self._endpoint.converse(
                messages=[{"role": "user", "content": content}], **parameters
            )
        except InputBlockedError as error:
            return Reply(status="blocked", reason=f"prompt: {error}")
        usage = read_usage(_usage, body.get("usage"))
        try:
            return _reply(body, usage, self._endpoint.secrets)
        except MISSHAPEN:
            raise self._endpoint.malformed(body, usage) from None

    def close(self) -> None:
        self._endpoint.close()


def _blocks(parts: tuple[Part, ...]) -> list[dict[str, Any]]:
    # The service refuses a text block that is blank.
    return [_block(part) for part in parts if not isinstance(part, str) or part.strip()]


def _block(part: Part) -> dict[str, Any]:
    if isinstance(part, str):
        return {"text": part}
    if isinstance(part, Picture):
        return {"image": {"format": "jpeg", "source": {"bytes": part.jpeg}}}
    if isinstance(part, Sound):
        return {"audio": {"format": "wav", "source": {"bytes": part.wav}}}
    try:
        return {"video": {"format": "mp4", "source": {"bytes": part.path.read_bytes()}}}
    except OSError as error:
        raise CallError(f"The video for this request cannot be read: {error}") from None


def _reply(body: dict[str, Any], usage: Usage | None, secrets: Secrets) -> Reply:
    stop = body["stopReason"]
    blocks = body["output"]["message"].get("content") or []
    written = "".join(block.get("text", "") for block in blocks)
    if status_of(stop) == "blocked":
        # The text is the filter's notice, not the model's words.
        return ended_reply(secrets, stop, "", "", usage, written)
    text, tagged = split_thinking(written)
    # Redacted reasoning has no text.
    thoughts = [
        block.get("reasoningContent", {}).get("reasoningText", {}).get("text") for block in blocks
    ]
    return ended_reply(secrets, stop, text, "\n".join(filter(None, [*thoughts, tagged])), usage)


def _usage(counts: dict[str, Any]) -> Usage:
    # The counts of input do not overlap. Reasoning is not counted apart from output.
    return Usage(
        input=count(counts["inputTokens"]),
        cache_read=count(counts.get("cacheReadInputTokens") or 0),
        cache_write=count(counts.get("cacheWriteInputTokens") or 0),
        output=count(counts["outputTokens"]),
    )
