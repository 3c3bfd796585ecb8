"""The processes of a job: one, several under DDP, or several under ZeRO-2."""

import os
from datetime import timedelta

import torch
from accelerate import Accelerator, DeepSpeedPlugin, InitProcessGroupKwargs
from accelerate.state import AcceleratorState

from anchor_av.core.errors import SetupError
from anchor_av.driving.training.recipe import Recipe
from anchor_av.extras import installed

# The others wait while the first process writes a checkpoint of a hundred gigabytes.
_PATIENCE = timedelta(hours=2)


def join_processes(recipe: Recipe) -> Accelerator:
    training, micro_batch = recipe.training, recipe.machine.micro_batch
    processes = int(os.environ.get("WORLD_SIZE", "1"))
    passes, left_over = divmod(training.batch, processes * micro_batch)
    if left_over:
        raise SetupError(
            f"training.batch ({training.batch}) must be a multiple of machine.micro_batch "
            f"({micro_batch}) times the number of processes ({processes}). Change either setting."
        )
    # Its settings belong to the process, and a notebook may train twice with different ones.
    AcceleratorState._reset_state()
    accelerator = Accelerator(
        mixed_precision="bf16" if training.precision == "bf16" else "no",
        gradient_accumulation_steps=passes,
        deepspeed_plugin=_zero2(recipe, passes) if training.zero2 else None,
        kwargs_handlers=[InitProcessGroupKwargs(backend=None, timeout=_PATIENCE)],
    )
    if accelerator.num_processes != processes or accelerator.gradient_accumulation_steps != passes:
        raise SetupError(
            "The launcher's settings differ from the recipe's. Launch with torchrun, or leave "
            "gradient accumulation and DeepSpeed out of accelerate's configuration."
        )
    return accelerator


def _zero2(recipe: Recipe, passes: int) -> DeepSpeedPlugin:
    if not installed("deepspeed") or not torch.cuda.is_available():
        raise SetupError(
            "This recipe uses ZeRO-2, which needs NVIDIA GPUs and `pip install deepspeed`. "
            "To train without it, set training.zero2=false."
        )
    return DeepSpeedPlugin(
        hf_ds_config={
            "zero_optimization": {"stage": 2},
            "bf16": {"enabled": recipe.training.precision == "bf16"},
            "train_micro_batch_size_per_gpu": recipe.machine.micro_batch,
            "gradient_accumulation_steps": passes,
            "gradient_clipping": recipe.training.clip,
        }
    )
