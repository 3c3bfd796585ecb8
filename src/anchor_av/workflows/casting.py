"""Opening the models of a job, and refusing before any call what they cannot do."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from typing import Any

from anchor_av.core.errors import SetupError
from anchor_av.core.settings import Settings
from anchor_av.models.base import Model
from anchor_av.models.registry import Role, open_model
from anchor_av.running.conditions import CONDITIONS
from anchor_av.running.config import Config
from anchor_av.running.planning import Task
from anchor_av.running.setups import delivery


def listed(names: str | Iterable[str]) -> list[str]:
    """One name or several, each once."""
    return [names] if isinstance(names, str) else list(dict.fromkeys(names))


class Cast(ExitStack):
    """The models of one command. Leaving the block closes them."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self._config = config

    def candidates(
        self, names: str | Iterable[str], overrides: Mapping[str, Any]
    ) -> dict[str, Model]:
        return {name: self._open(name, "chat", **overrides) for name in listed(names)}

    def judges(self, names: str | Iterable[str], **overrides: object) -> list[Model]:
        return [self._open(name, "chat", **overrides) for name in listed(names)]

    def transcriber(
        self, models: Iterable[Model], conditions: Sequence[str], settings: Settings
    ) -> Model | None:
        """The transcriber, if one of the models would need it for media that has sound."""
        deaf = [
            model.name
            for model in models
            for condition in conditions
            if delivery(model, settings, condition) == "transcript"
            and CONDITIONS[condition].plays_sound
        ]
        if not deaf:
            return None
        try:
            return self.named_transcriber(settings.transcriber)
        except SetupError as error:
            raise SetupError(
                f"Sound reaches {deaf[0]} as a transcript, and no transcriber is available. "
                f"{error}\nOr name a hosted one with --transcriber openai/whisper-1, or leave the "
                "sound out with --audio none."
            ) from error

    def named_transcriber(self, name: str) -> Model:
        return self._open(name, "transcriber")

    def _open(self, name: str, role: Role, **overrides: object) -> Model:
        model = open_model(name, self._config.models, role, **overrides)
        self.callback(model.close)
        return model


def refuse_unanswerable(tasks: Sequence[Task], models: dict[str, Model]) -> None:
    """A model that cannot see, or is not told the question, would still answer, and be scored."""
    for task in tasks:
        if task.item.question_in_media and task.setup.sound == "none":
            raise SetupError(
                f"The question of item {task.item.id} is spoken. Leave out --audio none."
            )
        if task.view.pictures and "image" not in models[task.model].profile.inputs:
            raise SetupError(
                f"{task.model} does not take pictures, and item {task.item.id} has them. "
                "Choose a model that does, or a condition without them, such as audio-only."
            )
