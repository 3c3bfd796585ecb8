"""Reading a checkpoint: its settings at once, its weights when they are needed."""

import copy
import threading
from typing import Any

import torch
import transformers

from anchor_av.core.errors import SetupError
from anchor_av.models.base import CallError
from anchor_av.models.local.hub import Checkpoint
from anchor_av.models.local.runtime import is_out_of_memory, summarise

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
    """The class that continues a conversation in text, and the configuration that it takes."""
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
    """The model's size, from a skeleton that holds no numbers."""
    try:
        with torch.device("meta"):
            return int(model_class(copy.deepcopy(config)).num_parameters())
    except Exception as error:
        raise SetupError(f"{checkpoint.path} cannot be built. {summarise(error)}") from error


def load_weights(
    checkpoint: Checkpoint, model_class: Any, config: Any, dtype: str, device: torch.device
) -> Any:
    """The model, ready to run. Raises a fatal `CallError`, as no later request would do better."""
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
    # transformers fills such gaps with random numbers, and the model would still answer.
    if missing := sorted(report["missing_keys"]):
        raise CallError(
            f"{checkpoint.path} lacks {len(missing)} of its weights, such as {missing[0]}. "
            "Save or download it again.",
            kind="fatal",
        )
    return model
