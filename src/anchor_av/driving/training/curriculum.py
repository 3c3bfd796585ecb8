"""The stages in order, each from the best model of the one before."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

import torch

from anchor_av.core.errors import SetupError, StoreError
from anchor_av.driving.training.folder import Identity, RunFolder
from anchor_av.driving.training.loop import StageRun
from anchor_av.driving.training.plan import Plan
from anchor_av.driving.training.processes import join_processes
from anchor_av.driving.training.recipe import Backbone
from anchor_av.models.base import CallError
from anchor_av.models.local import runtime
from anchor_av.models.local.hub import locate


def follow(plan: Plan, out: Path) -> Path:
    """Run what is left of the plan, and return the last stage's model."""
    runtime.hush()
    job = join_processes(plan.recipe)
    folder, start = RunFolder(out), plan.recipe.backbone
    identity = Identity(
        recipe=plan.recipe.model_dump(mode="json", exclude={"machine"}),
        data=plan.fingerprint,
        backbone=locate(start.model, start.revision).version,
    )
    claim = folder.claimed(identity) if job.is_main_process else nullcontext()
    with _explained(out), claim, torch.random.fork_rng(devices=[]):
        job.wait_for_everyone()
        for course in plan.courses:
            model = folder.model(course.number)
            if not model.exists():
                try:
                    StageRun(plan, course, start, folder, job).run()
                finally:
                    job.free_memory()
            start = Backbone(model=str(model))
    return model


@contextmanager
def _explained(out: Path) -> Iterator[None]:
    try:
        yield
    except CallError as error:
        raise SetupError(str(error)) from error
    except OSError as error:
        raise StoreError(
            f"Training in {out} stopped. {runtime.summarise(error)}. Check that it is a folder "
            "that you can write to, with room left, then run the command again."
        ) from error
    except (MemoryError, RuntimeError) as error:
        if not runtime.is_out_of_memory(error):
            raise
        raise SetupError(
            "Training ran out of memory. Lower machine.micro_batch or style.picture_size, or set "
            "machine.gradient_checkpointing, training.lora_rank or training.zero2."
        ) from error
