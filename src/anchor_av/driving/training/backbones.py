"""Load a model to train, and save it as a plain transformers folder."""

import copy
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import huggingface_hub as hub
import torch
from peft import LoraConfig, PeftModel, get_peft_model
from safetensors import safe_open
from transformers import AutoConfig, AutoProcessor, GenerationConfig

from anchor_av.core.errors import SetupError
from anchor_av.driving.chain.prompt import sent_size
from anchor_av.driving.records import STYLE_FILE, Style
from anchor_av.driving.training.recipe import Backbone, Recipe
from anchor_av.models.local import loading
from anchor_av.models.local.hub import locate

Tensors = dict[str, torch.Tensor]


def load_processor(backbone: Backbone, style: Style) -> Any:
    """Load the processor. Qwen's is set to leave the picture at the size that the style sends."""
    processor = loading.load_settings(AutoProcessor, locate(backbone.model, backbone.revision))
    reader = getattr(processor, "image_processor", None)
    if reader is None:
        raise SetupError(f"{backbone.model} takes no pictures. Choose a vision-language model.")
    if style.picture_size is not None and hasattr(reader, "merge_size"):
        width, height = sent_size(style, style.picture_size)
        grid = reader.patch_size * reader.merge_size
        if width % grid or height % grid:
            raise SetupError(
                f"{backbone.model} would resize a picture of {width} x {height}. "
                f"Set style.picture_size to multiples of {grid}."
            )
        reader.size = type(reader.size)(shortest_edge=grid * grid, longest_edge=width * height)
    return processor


def load_model(backbone: Backbone, recipe: Recipe, encoder_rate: float) -> Any:
    """Load the model on the CPU, with gradients on for exactly the weights to be tuned."""
    training = recipe.training
    # In bfloat16 an update of 1e-5 is mostly rounded away, so tuned weights are held in float32.
    dtype = "bfloat16" if training.lora_rank and training.precision == "bf16" else "float32"
    checkpoint = locate(backbone.model, backbone.revision)
    model_class, settings = loading.find_chat_class(
        checkpoint, loading.load_settings(AutoConfig, checkpoint)
    )
    if backbone.weights is None:
        model = loading.load_weights(checkpoint, model_class, settings, dtype, torch.device("cpu"))
    else:
        model = _load_foreign(backbone, model_class, settings, dtype)
    encoder = model.get_encoder("image")
    if encoder is model:
        raise SetupError(f"{backbone.model} has no vision encoder that transformers can name.")
    model.set_attn_implementation(recipe.machine.attention)
    if recipe.machine.gradient_checkpointing:
        model.gradient_checkpointing_enable({"use_reentrant": False})
    if rank := training.lora_rank:
        adapters = LoraConfig(r=rank, lora_alpha=2 * rank, target_modules="all-linear")
        model = get_peft_model(model, adapters)
    if not encoder_rate:
        encoder.requires_grad_(False)
    return model.train()


def parameter_groups(model: Any, encoder_rate: float) -> list[dict[str, Any]]:
    """Group the tuned weights for the optimiser. `share` is a group's share of the rate."""
    in_encoder = set(model.get_encoder("image").parameters())
    tuned = [parameter for parameter in model.parameters() if parameter.requires_grad]
    groups: list[dict[str, Any]] = [
        {"params": [p for p in tuned if p not in in_encoder], "share": 1.0},
        {"params": [p for p in tuned if p in in_encoder], "share": encoder_rate},
    ]
    return [group for group in groups if group["params"]]


def export(model: Any, processor: Any, recipe: Recipe, folder: Path) -> None:
    """Write a folder that loads as hf/FOLDER. The model itself is left as it is."""
    dtype = torch.bfloat16 if recipe.training.precision == "bf16" else torch.float32
    plain: Any = model.get_base_model() if isinstance(model, PeftModel) else model
    converted: dict[int, torch.Tensor] = {}
    # By identity, so that tied weights stay one tensor.
    tensors = {
        name: converted.setdefault(key, tensor.detach().to("cpu", dtype))
        for name, key, tensor in _merged_tensors(plain)
    }
    plain.save_pretrained(folder, state_dict=tensors)
    settings = copy.deepcopy(plain.config)
    settings.dtype = dtype
    settings.save_pretrained(folder)
    # The rows past the tokenizer's own are a driving backbone's action tokens, or padding.
    inherited = range(len(processor.tokenizer), settings.get_text_config().vocab_size)
    GenerationConfig(
        eos_token_id=plain.generation_config.eos_token_id,
        pad_token_id=processor.tokenizer.pad_token_id,
        suppress_tokens=list(inherited) or None,
    ).save_pretrained(folder)
    processor.save_pretrained(folder)
    (folder / STYLE_FILE).write_text(recipe.style.model_dump_json(indent=2), encoding="utf-8")


def _merged_tensors(model: Any) -> Iterator[tuple[str, int, torch.Tensor]]:
    """Yield each tensor's name, identity and value, with LoRA merged into a copy.

    Merging in place and undoing it would round the weights that training goes on with.
    """
    for name, tensor in model.state_dict(keep_vars=True).items():
        if ".lora_" in name:
            continue
        owner, wrapped, leaf = name.partition(".base_layer.")
        merged = tensor
        if wrapped and leaf == "weight":
            with torch.no_grad():
                merged = tensor + model.get_submodule(owner).get_delta_weight("default")
        yield name.replace(".base_layer.", "."), id(tensor), merged


def _load_foreign(backbone: Backbone, model_class: Any, settings: Any, dtype: str) -> Any:
    try:
        tensors = _read_tensors(backbone)
        for name, tensor in tensors.items():
            if name.endswith("embed_tokens.weight"):
                settings.get_text_config().vocab_size = len(tensor)
        model, report = model_class.from_pretrained(
            None, config=settings, state_dict=tensors, dtype=dtype, output_loading_info=True
        )
    except SetupError:
        raise
    except Exception as error:
        raise SetupError(
            f"The weights of {backbone.weights} could not be loaded. {loading.summarise(error)}"
        ) from error
    if missing := sorted(report["missing_keys"]):
        raise SetupError(
            f"{backbone.weights} lacks {len(missing)} of the weights of {backbone.model}, such as "
            f"{missing[0]}. Check backbone.files and backbone.prefix."
        )
    return model


def _read_tensors(backbone: Backbone) -> Tensors:
    folder = Path(str(backbone.weights)).expanduser()
    if not folder.is_dir():
        folder = Path(hub.snapshot_download(str(backbone.weights), allow_patterns=backbone.files))
    tensors: Tensors = {}
    for path in sorted(folder.glob(backbone.files)):
        tensors |= _read_file(path, backbone.prefix)
    if not tensors:
        raise SetupError(
            f"{backbone.weights} has no tensors named {backbone.prefix}* in {backbone.files}. "
            "Check backbone.files and backbone.prefix."
        )
    return {name.removeprefix(backbone.prefix): tensor for name, tensor in tensors.items()}


def _read_file(path: Path, prefix: str) -> Tensors:
    if path.suffix == ".safetensors":
        with safe_open(path, "pt") as file:
            names = file.keys()
            return {name: file.get_tensor(name) for name in names if name.startswith(prefix)}
    # Never a full unpickling, which would run the file's code.
    saved = torch.load(path, map_location="cpu", weights_only=True)
    return {k: v for k, v in saved.get("state_dict", saved).items() if k.startswith(prefix)}
