"""Devices, number formats and memory, and the translation of what goes wrong with them."""

import gc
import logging
import os
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import torch
import transformers

from anchor_av.core.errors import SetupError
from anchor_av.models.base import CallError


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
    """The device asked for, once it is known to work; else CUDA, MPS or the CPU, in that order."""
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
    """The name of the number format. Half precision is slow or missing on most processors."""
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
    """A dependency's error on one line."""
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
