"""`anchor drive train`."""

import logging
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from anchor_av.driving.training.plan import make_plan
from anchor_av.driving.training.recipe import read_recipe
from anchor_av.extras import require
from anchor_av.running.progress import log


@dataclass(frozen=True)
class Trained:
    # The frames, steps and sampling shares, in words.
    plan: str
    # The folder to load as hf/FOLDER. None after a dry run.
    model: Path | None


def train(
    data: str | Path,
    out: str | Path,
    *,
    recipe: str | Path,
    overrides: Mapping[str, Any] | None = None,
    dry_run: bool = False,
) -> Trained:
    """Train a model on the frame folders in `data`. The same call resumes a run that was stopped.

    Args:
        recipe: The name of a shipped recipe, or a TOML file.
        overrides: Settings to lay over it, such as {"style.chain": "ungrounded"}.
        dry_run: Only work out the plan. No model is fetched and nothing is written.

    Raises:
        SetupError: The recipe is not valid, or `out` holds a different run.
        DataError: A frame cannot be read.
        StoreError: `out` cannot be written, or a checkpoint in it is damaged.
    """
    if os.environ.get("RANK", "0") != "0":
        # Of a job's processes, the first speaks for all.
        log.setLevel(logging.WARNING)
    settings = read_recipe(recipe, overrides)
    if not dry_run:
        require("Training", "train", "accelerate", "peft", "torch", "transformers")
    plan = make_plan(Path(data).expanduser(), settings)
    described = plan.describe()
    if dry_run:
        return Trained(described, None)
    log.info("%s", described)

    from anchor_av.driving.training.curriculum import run_stages

    return Trained(described, run_stages(plan, Path(out).expanduser()))
