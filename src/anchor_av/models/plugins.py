"""Models that other packages add."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

from anchor_av.core.errors import SetupError
from anchor_av.core.requests import Reply, Request
from anchor_av.models.base import CallError, Input, Model, ModelConfig
from anchor_av.models.hosted import check_parts, hosted_profile, public_address, read_key
from anchor_av.models.secrets import Secrets


class ModelPlugin(ABC):
    """A provider of chat models. Making one must be cheap: load weights on the first call.

    Attributes:
        name: What follows the provider in `PROVIDER/NAME`.
        options: `extra_body`, with `temperature`, `top_p`, `max_tokens` and `base_url` where set.
        key: The value of the variable that `api_key_env` names, or "".
    """

    inputs: ClassVar[tuple[Input, ...]] = ("text", "image")
    # A local model is asked one request at a time, and closed before the next model is used.
    local: ClassVar[bool] = False
    # Raise it when a change could alter a reply, or stored replies will be used in their place.
    version: ClassVar[int] = 1

    def __init__(self, name: str, options: Mapping[str, Any], key: str) -> None:
        self.name = name
        self.options = options
        self.key = key

    @abstractmethod
    def generate(self, request: Request) -> Reply:
        """Make one attempt, from any thread. Raise `CallError` to say whether to try again."""

    def close(self) -> None:  # noqa: B027
        """Free weights and connections. A later call may take them up again."""


class PluggedModel(Model):
    """Holds a plug-in to what the runner expects of an adapter."""

    def __init__(self, name: str, config: ModelConfig, kind: type[ModelPlugin]) -> None:
        super().__init__(name, config)
        key = read_key(config.api_key_env) if config.api_key_env else ""
        if config.api_key_env and not key:
            self.missing_key = f"{name} needs a key: set {config.api_key_env}."
        self._secrets = Secrets(config.base_url or "", key)
        sampling = config.model_dump(
            include={"temperature", "top_p", "max_tokens"}, exclude_none=True
        )
        parameters = sampling | config.extra_body
        address = public_address(name, config.base_url) if config.base_url else ""
        profile = hosted_profile(config, address, parameters)
        self.profile = replace(
            profile,
            inputs=frozenset(config.inputs or kind.inputs),
            identity={**profile.identity, "version": kind.version},
            local=kind.local,
        )
        options = parameters | config.model_dump(include={"base_url"}, exclude_none=True)
        try:
            # Without its key it is never called, and might refuse to start.
            self._plugin = None if self.missing_key else kind(config.model_id, options, key)
        except Exception as error:
            raise SetupError(f"{name} cannot start. {self._fault(error)}") from None

    def generate(self, request: Request) -> Reply:
        check_parts(self.name, self.profile.inputs, request)
        assert self._plugin is not None
        try:
            reply = self._plugin.generate(request)
        except CallError as error:
            message = self._secrets.excerpt(error)
            raise CallError(message, error.kind, error.retry_after_seconds, error.usage) from None
        except Exception as error:
            raise CallError(self._fault(error)) from None
        if not isinstance(reply, Reply):
            raise CallError(f"Its plug-in gave a {type(reply).__name__}, not a Reply.", "fatal")
        if reply.status == "failed":
            # Returned, it would be stored as an answer and never tried again.
            message = self._secrets.excerpt(reply.reason or "Its plug-in failed.")
            raise CallError(message, usage=reply.usage)
        texts = reply.model_dump(include={"text", "thinking", "reason"})
        clean = {name: self._secrets.hide_in_reply(text) for name, text in texts.items()}
        if reply.status == "answered" and not reply.text.strip():
            clean["status"] = "empty"
        return reply.model_copy(update=clean)

    def close(self) -> None:
        if self._plugin is not None:
            self._plugin.close()

    def _fault(self, error: Exception) -> str:
        return f"Its plug-in raised {type(error).__name__}: {self._secrets.excerpt(error)}"
