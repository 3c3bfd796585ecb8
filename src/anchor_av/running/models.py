"""Open the models of a command, and refuse before any call what they cannot do."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from typing import Any

from anchor_av.core.errors import SetupError
from anchor_av.core.settings import Settings, as_list
from anchor_av.media.reader import LocalMediaReader, MediaReader
from anchor_av.models.base import Model, ModelConfig
from anchor_av.models.registry import Role, describe_model, model_name, names_a_model, open_model
from anchor_av.running.cluster import open_cluster
from anchor_av.running.conditions import condition_named
from anchor_av.running.config import Config
from anchor_av.running.progress import log
from anchor_av.running.setups import delivery

# A name, a function of a request, or an object with a `__call__` or `batch` method.
OneModel = str | Callable[..., Any] | object
Models = OneModel | Iterable[OneModel]


class ModelPool(ExitStack):
    """The models and the media reader of one command. Leaving the block closes them.

    With `ray`, decoding and `hf/` models are on that cluster. A `dry_run` needs no keys.
    """

    def __init__(
        self,
        config: Config,
        ray: str | None = None,
        gpus_per_worker: float | None = None,
        *,
        dry_run: bool = False,
    ) -> None:
        super().__init__()
        self._adapter = describe_model if dry_run else open_model
        self._configured = config.models
        self._transcribers: dict[str, Model] = {}
        self.models: list[Model] = []
        self._cluster = open_cluster(ray, gpus_per_worker)
        self.media_reader: MediaReader = (
            self._cluster.media_reader if self._cluster else LocalMediaReader()
        )
        self.callback((self._cluster or self.media_reader).close)

    def candidates(self, given: object, overrides: Mapping[str, Any]) -> dict[str, Model]:
        """Open one model or several, and return them by name."""
        names = [model_name(one) for one in as_list(given)]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise SetupError(f"Two models are named {repeated[0]}. Give each its own `name`.")
        opened = (self._open(one, "chat", **overrides) for one in as_list(given))
        return {model.name: model for model in opened}

    def chat(self, given: object, **overrides: Any) -> Model:
        return self._open(given, "chat", **overrides)

    def add(self, model: Model) -> None:
        """Take in a model that was opened elsewhere, to be called and closed with the others."""
        self.models.append(model)
        self.callback(model.close)

    def judges(self, names: object, **overrides: object) -> list[Model]:
        return [self._open(name, "judge", **overrides) for name in as_list(names)]

    def witness(self, name: object) -> Model | None:
        return self._open(name, "chat") if name not in (None, "") else None

    def transcribers(
        self, models: Iterable[Model], conditions: Sequence[str], settings: Settings
    ) -> dict[str, Model]:
        """Return the transcriber of each model that needs one for media that has sound."""
        found = {}
        for model in models:
            if any(
                delivery(model, settings, name) == "transcript"
                and condition_named(name).plays_sound
                for name in conditions
            ):
                try:
                    name = model.config.transcriber or settings.transcriber
                    found[model.name] = self.transcriber(name)
                except SetupError as error:
                    raise SetupError(
                        f"Sound reaches {model.name} as a transcript, and no transcriber is "
                        f"available. {error}\nOr name a hosted one with --transcriber "
                        "openai/gpt-transcribe, or leave the sound out with --audio none."
                    ) from error
        return found

    def transcriber(self, name: str) -> Model:
        if name not in self._transcribers:
            self._transcribers[name] = self._open(name, "transcriber")
        return self._transcribers[name]

    def _open(self, given: object, role: Role, **overrides: object) -> Model:
        name = model_name(given)
        configured = self._configured | self._cascade(name)
        own = configured.get(name) or ModelConfig(model=name)
        if self._cluster and isinstance(given, str) and own.provider == "hf":
            model = self._cluster.open_model(name, own, role, overrides)
        else:
            model = self._adapter(given, configured, role, **overrides)
            self.callback(model.close)
        if model.missing_key and all(name != other.name for other in self.models):
            log.warning("Without --dry-run, %s", model.missing_key)
        self.models.append(model)
        return model

    def _cascade(self, name: str) -> dict[str, ModelConfig]:
        """Return the entry that a name of the form TRANSCRIBER+MODEL stands for."""
        first, _, second = name.partition("+")
        known = self._configured
        if name in known or not (names_a_model(first, known) and names_a_model(second, known)):
            return {}
        config = known.get(second) or ModelConfig(model=second)
        return {name: config.model_copy(update={"transcriber": first})}
