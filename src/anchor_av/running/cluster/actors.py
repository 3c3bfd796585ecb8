"""What runs on the nodes."""

import os
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from anchor_av.core.errors import SetupError
from anchor_av.core.requests import Reply, Request
from anchor_av.media.decoding import Still
from anchor_av.media.reader import FrameSpec, LocalMediaReader, Stretch
from anchor_av.media.sound import Samples
from anchor_av.models.base import Model, ModelConfig, Profile
from anchor_av.models.registry import Role, open_model


class _Actor:
    def __init__(self, folder: Path) -> None:
        # So that relative paths mean here what they mean to the user.
        with suppress(OSError):
            os.chdir(folder)

    def ping(self) -> None:
        """Answer once the actor has been given its resources and has started."""


class Decoder(_Actor):
    """A node's footage. `shared` says that the user's machine can read the file."""

    def __init__(self, folder: Path, cores: int) -> None:
        super().__init__(folder)
        os.environ.setdefault("ANCHOR_DECODERS", str(cores))
        self._media_reader = LocalMediaReader()

    def expect(self, spec: FrameSpec, stretches: Sequence[Stretch]) -> None:
        self._media_reader.expect(spec, stretches)

    def stills(self, shared: bool, spec: FrameSpec, stretch: Stretch) -> Sequence[Still]:
        _require_sight(spec.path, shared)
        return self._media_reader.stills(spec, stretch)

    def sound(self, shared: bool, path: Path, digest: str, start: float, end: float) -> Samples:
        _require_sight(path, shared)
        return self._media_reader.sound(path, digest, start, end)


def _require_sight(path: Path, shared: bool) -> None:
    if shared and not os.access(path, os.R_OK):
        raise SetupError(
            f"{path} cannot be read there. Every node needs the media at the same path, "
            "as on a shared file system."
        )


@dataclass(frozen=True)
class ModelSpec:
    """All that a node is told of a model. `number` tells it from the command's other models."""

    number: int
    name: str
    config: ModelConfig
    role: Role
    overrides: Mapping[str, object]


class Host(_Actor):
    """Holds whichever local models are in use, as one process without Ray would."""

    def __init__(self, folder: Path, has_gpu: bool) -> None:
        super().__init__(folder)
        if not has_gpu:
            # Ray leaves a node's GPUs in sight of an actor that asked for none.
            os.environ["CUDA_VISIBLE_DEVICES"] = ""
        self._models: dict[int, Model] = {}
        self._opening = threading.Lock()

    def describe(self, order: ModelSpec) -> tuple[ModelConfig, Profile]:
        model = self._open(order)
        return model.config, model.profile

    def generate(self, order: ModelSpec, identity: Mapping[str, Any], request: Request) -> Reply:
        model = self._open(order)
        for name, value in identity.items():
            if (here := model.profile.identity.get(name)) != value:
                raise SetupError(
                    f"{order.name} is not the same model there: its {name} is {here}, and the "
                    f"run's is {value}. Give every node the same files, or set `revision` and "
                    "`dtype` in anchor.toml."
                )
        return model.generate(request)

    def unload(self, order: ModelSpec) -> None:
        if model := self._models.get(order.number):
            model.close()

    def _open(self, order: ModelSpec) -> Model:
        with self._opening:
            if order.number not in self._models:
                self._models[order.number] = open_model(
                    order.name, {order.name: order.config}, order.role, **order.overrides
                )
            return self._models[order.number]
