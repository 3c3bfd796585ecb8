"""From a model's name to its adapter."""

import logging
from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any, Literal

from anchor_av.core.errors import SetupError
from anchor_av.extras import missing_extra
from anchor_av.models.base import Model, ModelConfig
from anchor_av.models.catalogue import is_elsewhere, known_settings
from anchor_av.models.plugins import ModelPlugin, PluggedModel
from anchor_av.models.prices import list_prices
from anchor_av.user_code import load_subclass, offered

log = logging.getLogger(__name__)

Role = Literal["chat", "judge", "transcriber"]
_Opener = Callable[[str, ModelConfig], Model]

# Adapters are named, not imported, because their SDKs take seconds to load.
_ADAPTERS: dict[str, dict[Role, str]] = {
    "openai": {
        "chat": "openai:OpenAIModel",
        "transcriber": "openai:OpenAITranscriber",
    },
    "anthropic": {"chat": "anthropic:AnthropicModel"},
    "gemini": {"chat": "gemini:GeminiModel"},
    "xai": {"chat": "openai:XAIModel"},
    "bedrock": {"chat": "bedrock:BedrockModel"},
    "hf": {
        "chat": "local.chat:LocalModel",
        "judge": "local.entailment:open_judge",
        "transcriber": "local.whisper:LocalTranscriber",
    },
}
_EXTRAS = {"hf": "local", "bedrock": "bedrock"}


def open_model(
    name: str, configured: Mapping[str, ModelConfig], role: Role = "chat", /, **overrides: Any
) -> Model:
    """The adapter for `PROVIDER/NAME`, or for a name from `anchor.toml`.

    `overrides` take the place of the configured values.
    """
    model = describe_model(name, configured, role, **overrides)
    if model.missing_key:
        model.close()
        raise SetupError(model.missing_key)
    if ignored := model.config.ignored:
        log.warning("%s ignores %s, and samples in its own way.", name, " and ".join(ignored))
    return model


def describe_model(
    name: str, configured: Mapping[str, ModelConfig], role: Role = "chat", /, **overrides: Any
) -> Model:
    """As `open_model`, for an adapter that will not be called and so needs no key."""
    own = configured.get(name) or ModelConfig(model=name)
    stated = {field: getattr(own, field) for field in own.model_fields_set}
    known = known_settings(own.model, (stated | overrides).get("base_url"))
    config = ModelConfig.model_validate(known | stated | overrides)
    if config.provider not in _providers() or not config.model_id:
        choices = [f"{provider}/NAME" for provider in _providers()] + list(configured)
        raise SetupError(
            f"Unknown model {config.model!r}. Use one of {', '.join(choices)}, or define the name "
            "in anchor.toml. Any OpenAI-compatible server works as openai/NAME with "
            "OPENAI_BASE_URL set."
        )
    # Anyone can serve a model as `openai/NAME`, for another price or for none.
    listed = not (config.provider == "openai" and is_elsewhere("openai", config.base_url))
    if config.prices is None and listed:
        config = config.model_copy(update={"prices": list_prices(config.model, config.extra_body)})
    if role == "judge" and role not in _ADAPTERS.get(config.provider, ()):
        role = "chat"
    if role not in _ADAPTERS.get(config.provider, ["chat"]):
        able = [f"{provider}/NAME" for provider, roles in _ADAPTERS.items() if role in roles]
        raise SetupError(f"{name} cannot be the {role}. Use {' or '.join(able)}.")
    if config.guided and config.provider != "hf":
        raise SetupError(f"{name} cannot be guided: only hf/ models fill in a form.")
    if config.provider not in _ADAPTERS:
        plugin = load_subclass(offered("models")[config.provider], ModelPlugin)
        return PluggedModel(name, config, plugin)
    module, _, adapter = _ADAPTERS[config.provider][role].partition(":")
    try:
        kind: _Opener = getattr(import_module(f"anchor_av.models.{module}"), adapter)
    except ModuleNotFoundError as error:
        if config.provider not in _EXTRAS:
            raise
        raise missing_extra(f"The model {name}", _EXTRAS[config.provider]) from error
    return kind(name, config)


def names_a_model(name: str, configured: Mapping[str, ModelConfig]) -> bool:
    return name in configured or ("/" in name and name.partition("/")[0] in _providers())


def _providers() -> list[str]:
    return list(_ADAPTERS | dict(offered("models")))
