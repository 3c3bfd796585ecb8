"""Load a checkpoint: its settings at once, and its weights when they are first needed."""

import copy
import gc
import logging
import os
import threading
import traceback
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch
import transformers
from transformers import AutoConfig

from anchor_av.core.errors import SetupError
from anchor_av.models.base import CallError, ModelConfig
from anchor_av.models.local.hub import Checkpoint, locate


def hush() -> None:
    """Leave only errors and download progress, unless TRANSFORMERS_VERBOSITY asks for more.

    These switches belong to the process: undoing them after a call would race with other threads.
    """
    if "TRANSFORMERS_VERBOSITY" in os.environ:
        return
    transformers.logging.set_verbosity_error()
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    warnings.filterwarnings("ignore", module=r"(transformers|silero_vad)\.")
    # `disable_progress_bar` would take the Hub's download bars with it.
    transformers.logging.set_tqdm_hook(
        lambda bar, args, kwargs: bar(*args, **{**kwargs, "disable": True})
    )


def choose_device(wanted: str | None) -> torch.device:
    """Return the device asked for, once it is known to work; else CUDA, MPS or the CPU, in that
    order.
    """
    if wanted is None:
        if torch.cuda.is_available():
            return torch.device("cuda")
        return torch.device("mps" if torch.backends.mps.is_available() else "cpu")
    try:
        torch.zeros(1, device=wanted).item()
    except Exception as error:
        raise SetupError(
            f"Device {wanted!r} cannot be used on this machine. Set `device` to one that is here "
            "(cpu, cuda, cuda:1, mps), or leave it out to take the best one."
        ) from error
    return torch.device(wanted)


def choose_dtype(wanted: str | None, device: torch.device, saved: object) -> str:
    """Return the name of the number format.

    Half precision is slow or missing on most processors.
    """
    if wanted is not None:
        return wanted
    if device.type == "cpu" or saved is None:
        return "float32"
    return str(saved).removeprefix("torch.")


def release_memory(device: torch.device) -> None:
    """Hand back the memory of weights that nothing refers to any more."""
    gc.collect()
    if device.type == "cuda":
        torch.cuda.empty_cache()
    elif device.type == "mps":
        torch.mps.empty_cache()


def is_out_of_memory(error: Exception) -> bool:
    # Only CUDA has a class for it; the CPU and MPS allocators raise a plain RuntimeError.
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or any(
        words in str(error) for words in ("out of memory", "can't allocate memory")
    )


def summarise(error: Exception) -> str:
    """Return a dependency's error on one line."""
    return f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"


def not_a_number() -> CallError:
    return CallError(
        'The model\'s output is not a number. Set `dtype` to "bfloat16" or "float32"; '
        "if that does not help, its weights are damaged."
    )


@contextmanager
def inference(name: str, device: torch.device) -> Iterator[None]:
    """Run a model without gradients, letting out no error but `CallError`."""
    try:
        with torch.inference_mode():
            yield
    except Exception as error:
        # Whoever keeps the error would otherwise keep the weights and activations in its frames.
        traceback.clear_frames(error.__traceback__)
        if isinstance(error, CallError):
            raise
        if is_out_of_memory(error):
            raise CallError(
                f"{name} ran out of memory on {device}. Send fewer or smaller frames or a shorter "
                "segment, or set a smaller `dtype`."
            ) from error
        raise CallError(f"{name} failed on this request. {summarise(error)}") from error


# While it loads a model, transformers stops all models from tying their weights. A transcriber
# that is loaded beside a chat model would come out with some missing.
_loading = threading.Lock()


def load_settings(loader: Any, checkpoint: Checkpoint) -> Any:
    """Load a configuration or a processor through one of transformers' classes."""
    try:
        return loader.from_pretrained(
            checkpoint.path, revision=checkpoint.commit, trust_remote_code=False
        )
    except Exception as error:
        if "trust_remote_code" in str(error):
            raise SetupError(
                f"{checkpoint.path} needs code from its own repository, which is never run. Use a "
                "version that transformers supports itself, or serve it and use openai/NAME."
            ) from error
        raise SetupError(f"{checkpoint.path} cannot be opened. {summarise(error)}") from error


def find_chat_class(checkpoint: Checkpoint, config: Any) -> tuple[Any, Any]:
    """Return the class that continues a conversation in text, and the configuration
    that it takes.
    """
    multimodal: Any = transformers.MODEL_FOR_MULTIMODAL_LM_MAPPING
    text_only: Any = transformers.MODEL_FOR_CAUSAL_LM_MAPPING
    found = multimodal.get(type(config), None) or text_only.get(type(config), None)
    # A classifier shares its configuration class with the chat model that it was made from.
    saved_as = [getattr(transformers, name, None) for name in config.architectures or ()]
    generates = all(saved.can_generate() for saved in saved_as if saved is not None)
    if found is None or config.is_encoder_decoder or not generates:
        raise SetupError(
            f"{checkpoint.path} ({config.model_type}) is not a generative chat model. "
            "Choose an instruction-tuned, decoder-only model."
        )
    if "audio" in found.output_modalities:
        # A model that also speaks wraps one that only writes, and the voice need not be loaded.
        for part in vars(config).values():
            if isinstance(part, transformers.PreTrainedConfig) and type(part) in multimodal:
                return multimodal[type(part)], part
    return found, config


def count_parameters(checkpoint: Checkpoint, model_class: Any, config: Any) -> int:
    """Return the model's size, from a skeleton that holds no numbers."""
    try:
        with torch.device("meta"):
            return int(model_class(copy.deepcopy(config)).num_parameters())
    except Exception as error:
        raise SetupError(f"{checkpoint.path} cannot be built. {summarise(error)}") from error


def load_weights(
    checkpoint: Checkpoint, model_class: Any, config: Any, dtype: str, device: torch.device
) -> Any:
    """Return the model, ready to run.

    Raises a fatal `CallError`, as no later request would do better.
    """
    try:
        with _loading:
            model, report = model_class.from_pretrained(
                checkpoint.path,
                revision=checkpoint.commit,
                config=copy.deepcopy(config),
                dtype=getattr(torch, dtype),
                device_map=device,
                output_loading_info=True,
            )
    except Exception as error:
        cause = (
            f"They do not fit on {device}: set a smaller `dtype` or choose a smaller model."
            if is_out_of_memory(error)
            else summarise(error)
        )
        raise CallError(
            f"The weights of {checkpoint.path} could not be loaded. {cause}", kind="fatal"
        ) from error
    # Weights load long after the model is opened, and their replies would go under the old key.
    if checkpoint.was_overwritten():
        raise CallError(
            f"The weights in {checkpoint.path} changed after this command began. Run it again.",
            kind="fatal",
        )
    # transformers fills such gaps with random numbers, and the model would still answer.
    if missing := sorted(report["missing_keys"]):
        raise CallError(
            f"{checkpoint.path} lacks {len(missing)} of its weights, such as {missing[0]}. "
            "Save or download it again.",
            kind="fatal",
        )
    return model


def find_settings(config: ModelConfig) -> tuple[Checkpoint, Any]:
    hush()
    checkpoint = locate(config.model_id, config.revision)
    return checkpoint, load_settings(AutoConfig, checkpoint)


class LocalNetwork:
    def __init__(
        self, config: ModelConfig, checkpoint: Checkpoint, model_class: Any, settings: Any
    ) -> None:
        self._name = config.model
        self._checkpoint = checkpoint
        self._class = model_class
        self.settings = settings
        self.device = choose_device(config.device)
        self.dtype = choose_dtype(config.dtype, self.device, settings.dtype)
        self.identity: Mapping[str, Any] = {
            "model": config.model,
            "version": checkpoint.version,
            "dtype": self.dtype,
        }
        self._model: Any = None

    @contextmanager
    def running(self) -> Iterator[Any]:
        """Yield the model. No error but `CallError` leaves the block."""
        with inference(self._name, self.device):
            if self._model is None:
                self._model = load_weights(
                    self._checkpoint, self._class, self.settings, self.dtype, self.device
                )
            yield self._model

    def placed(self, inputs: Mapping[str, torch.Tensor]) -> dict[str, torch.Tensor]:
        """Return a processor's output, on the model's device and in its number format."""
        dtype = getattr(torch, self.dtype)
        return {
            name: tensor.to(self.device, dtype if tensor.is_floating_point() else None)
            for name, tensor in inputs.items()
        }

    def close(self) -> None:
        if self._model is not None:
            self._model = None
            release_memory(self.device)
