"""Open the adapter for a model, given by its name or as the user's own function or object."""

import logging
from collections.abc import Callable, Mapping
from functools import partial
from importlib import import_module
from typing import Any, Literal

from anchor_av.core.errors import SetupError
from anchor_av.extras import missing_extra
from anchor_av.models.base import Model, ModelConfig
from anchor_av.models.catalogue import is_elsewhere, known_settings
from anchor_av.models.plugins import InstalledModel, ModelPlugin, PythonModel, is_plugin
from anchor_av.models.prices import list_prices
from anchor_av.user_code import load_code, load_subclass, names_code, offered

log = logging.getLogger(__name__)

Role = Literal["chat", "judge", "transcriber"]

# Adapters are imported only when they are used, because their SDKs take seconds to load.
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


def model_name(given: object) -> str:
    """Return the name under which a model is reported. Raise `SetupError` if it is not a model."""
    return given if isinstance(given, str) else _code_name(given)


def open_model(
    given: object, configured: Mapping[str, ModelConfig], role: Role = "chat", /, **overrides: Any
) -> Model:
    """Return the adapter for a model, with `overrides` in place of its configured values.

    `given` is `PROVIDER/NAME`, a name from `anchor.toml`, `FILE.py:NAME`, or a function or object.
    """
    model = describe_model(given, configured, role, **overrides)
    if model.missing_key:
        model.close()
        raise SetupError(model.missing_key)
    if ignored := model.config.ignored:
        log.warning("%s ignores %s, and samples in its own way.", model.name, " and ".join(ignored))
    return model


def describe_model(
    given: object, configured: Mapping[str, ModelConfig], role: Role = "chat", /, **overrides: Any
) -> Model:
    """Return the same adapter as `open_model`, but need no key, since it will not be called."""
    name = model_name(given)
    own = configured.get(name) or ModelConfig(model=name)
    stated = {field: getattr(own, field) for field in own.model_fields_set} | overrides
    if isinstance(given, str) and not names_code(own.model):
        config = _with_catalogue(stated, configured)
        _check_role(name, config, role)
        return _open_provider(name, config, role)
    if not isinstance(given, str) and own.model != name:
        raise SetupError(
            f"In anchor.toml, {name} stands for {own.model}. Give your own model another name."
        )
    code = load_code(own.model) if isinstance(given, str) else given
    config = ModelConfig.model_validate(stated | {"model": f"python/{_code_name(code)}"})
    _check_role(name, config, role)
    return PythonModel(name, config, code, from_file=isinstance(given, str))


def names_a_model(name: str, configured: Mapping[str, ModelConfig]) -> bool:
    """Return whether a string has one of the forms that `open_model` takes."""
    has_provider = "/" in name and name.partition("/")[0] in _providers()
    return name in configured or has_provider or names_code(name)


def _code_name(code: object) -> str:
    if isinstance(code, type) and not is_plugin(code):
        raise SetupError(
            f"{code.__name__} is a class. Give an instance of it as the model: {code.__name__}()."
        )
    if not (callable(code) or callable(getattr(code, "batch", None)) or is_plugin(type(code))):
        raise SetupError(
            f"A value of type {type(code).__name__} is not a model. Give a name such as "
            "openai/NAME or FILE.py:NAME, a function that takes a request, an object with a "
            "`__call__` or `batch` method, or a subclass of ModelPlugin."
        )
    for attribute in ("name", "__name__"):
        if isinstance(name := getattr(code, attribute, None), str) and name:
            return name
    return _code_name(code.func) if isinstance(code, partial) else type(code).__name__


def _with_catalogue(stated: dict[str, Any], configured: Mapping[str, ModelConfig]) -> ModelConfig:
    """Return the user's settings over what the catalogue and the price list know of the model."""
    known = known_settings(stated["model"], stated.get("base_url"))
    config = ModelConfig.model_validate(known | stated)
    if config.provider not in _providers() or not config.model_id:
        choices = [*(f"{provider}/NAME" for provider in _providers()), "FILE.py:NAME", *configured]
        raise SetupError(
            f"Unknown model {config.model!r}. Use one of {', '.join(choices)}, or define the name "
            "in anchor.toml. Any OpenAI-compatible server works as openai/NAME with "
            "OPENAI_BASE_URL set."
        )
    # Anyone can serve a model as `openai/NAME`, for another price or for none.
    if config.prices or (config.provider == "openai" and is_elsewhere("openai", config.base_url)):
        return config
    return config.model_copy(update={"prices": list_prices(config.model, config.extra_body)})


def _check_role(name: str, config: ModelConfig, role: Role) -> None:
    if role == "transcriber" and role not in _ADAPTERS.get(config.provider, ()):
        able = [f"{provider}/NAME" for provider, roles in _ADAPTERS.items() if role in roles]
        raise SetupError(f"{name} cannot be the {role}. Use {' or '.join(able)}.")
    if config.guided and config.provider != "hf":
        raise SetupError(f"{name} cannot be guided: only hf/ models fill in a form.")


def _open_provider(name: str, config: ModelConfig, role: Role) -> Model:
    if config.provider not in _ADAPTERS:
        plugin = load_subclass(offered("models")[config.provider], ModelPlugin)
        return InstalledModel(name, config, plugin)
    adapters = _ADAPTERS[config.provider]
    module, _, member = adapters.get(role, adapters["chat"]).partition(":")
    try:
        found = import_module(f"anchor_av.models.{module}")
    except ModuleNotFoundError as error:
        if config.provider not in _EXTRAS:
            raise
        raise missing_extra(f"The model {name}", _EXTRAS[config.provider]) from error
    adapter: Callable[[str, ModelConfig], Model] = getattr(found, member)
    return adapter(name, config)


def _providers() -> list[str]:
    return list(_ADAPTERS | dict(offered("models")))
