"""A network that does not chat: its checkpoint, its device, and weights loaded on first use."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch
from transformers import AutoConfig

from anchor_av.models.base import ModelConfig
from anchor_av.models.local import loading, runtime
from anchor_av.models.local.hub import Checkpoint, locate


def find_settings(config: ModelConfig) -> tuple[Checkpoint, Any]:
    runtime.hush()
    checkpoint = locate(config.model_id, config.revision)
    return checkpoint, loading.load_settings(AutoConfig, checkpoint)


class LocalNetwork:
    def __init__(
        self, config: ModelConfig, checkpoint: Checkpoint, model_class: Any, settings: Any
    ) -> None:
        self._name = config.model
        self._checkpoint = checkpoint
        self._class = model_class
        self.settings = settings
        self.device = runtime.choose_device(config.device)
        self.dtype = runtime.choose_dtype(config.dtype, self.device, settings.dtype)
        self.identity: Mapping[str, Any] = {
            "model": config.model,
            "version": checkpoint.version,
            "dtype": self.dtype,
        }
        self._model: Any = None

    @contextmanager
    def running(self) -> Iterator[Any]:
        """The model. No error but `CallError` leaves the block."""
        with runtime.inference(self._name, self.device):
            if self._model is None:
                self._model = loading.load_weights(
                    self._checkpoint, self._class, self.settings, self.dtype, self.device
                )
            yield self._model

    def placed(self, inputs: Mapping[str, torch.Tensor]) -> dict[str, torch.Tensor]:
        """A processor's output, on the model's device and in its number format."""
        dtype = getattr(torch, self.dtype)
        return {
            name: tensor.to(self.device, dtype if tensor.is_floating_point() else None)
            for name, tensor in inputs.items()
        }

    def close(self) -> None:
        if self._model is not None:
            self._model = None
            runtime.release_memory(self.device)
