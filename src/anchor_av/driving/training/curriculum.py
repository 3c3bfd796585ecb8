"""Run the stages in order, each from the best model of the one before."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from datetime import timedelta
from pathlib import Path

import torch
from accelerate import Accelerator, DeepSpeedPlugin, InitProcessGroupKwargs
from accelerate.state import AcceleratorState

from anchor_av.core.errors import SetupError, StoreError
from anchor_av.driving.training.folder import Identity, RunFolder
from anchor_av.driving.training.loop import StageRun
from anchor_av.driving.training.plan import TrainingPlan
from anchor_av.driving.training.recipe import Backbone, Recipe
from anchor_av.extras import installed
from anchor_av.models.base import CallError
from anchor_av.models.local import loading
from anchor_av.models.local.hub import locate

# The others wait while the first process writes a checkpoint of a hundred gigabytes.
_BARRIER_TIMEOUT = timedelta(hours=2)


def _make_accelerator(recipe: Recipe) -> Accelerator:
    """Set up this process's part of the job: alone, under DDP, or under ZeRO-2."""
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
        kwargs_handlers=[InitProcessGroupKwargs(backend=None, timeout=_BARRIER_TIMEOUT)],
    )
    if accelerator.num_processes != processes or accelerator.gradient_accumulation_steps != passes:
        raise SetupError(
            "The launcher's settings differ from the recipe's. Launch with torchrun, or leave "
            "gradient accumulation and DeepSpeed out of accelerate's configuration."
        )
    return accelerator


def run_stages(plan: TrainingPlan, out: Path) -> Path:
    """Run what is left of the plan, and return the last stage's model."""
    loading.hush()
    accelerator = _make_accelerator(plan.recipe)
    folder, start = RunFolder(out), plan.recipe.backbone
    identity = Identity(
        recipe=plan.recipe.model_dump(mode="json", exclude={"machine"}),
        data=plan.fingerprint,
        backbone=locate(start.model, start.revision).version,
    )
    claim = folder.claimed(identity) if accelerator.is_main_process else nullcontext()
    with _translating_errors(out), claim, torch.random.fork_rng(devices=[]):
        accelerator.wait_for_everyone()
        for stage_plan in plan.stages:
            model = folder.model(stage_plan.number)
            if not model.exists():
                try:
                    StageRun(plan, stage_plan, start, folder, accelerator).run()
                finally:
                    accelerator.free_memory()
            start = Backbone(model=str(model))
    return model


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


@contextmanager
def _translating_errors(out: Path) -> Iterator[None]:
    try:
        yield
    except CallError as error:
        raise SetupError(str(error)) from error
    except OSError as error:
        raise StoreError(
            f"Training in {out} stopped. {loading.summarise(error)}. Check that it is a folder "
            "that you can write to, with room left, then run the command again."
        ) from error
    except (MemoryError, RuntimeError) as error:
        if not loading.is_out_of_memory(error):
            raise
        raise SetupError(
            "Training ran out of memory. Lower machine.micro_batch or style.picture_size, or set "
            "machine.gradient_checkpointing, training.lora_rank or training.zero2."
        ) from error
