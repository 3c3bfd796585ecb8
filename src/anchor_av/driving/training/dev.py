"""Scoring a saved model on the dev frames, through the adapter that `predict` uses."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from accelerate import Accelerator
from accelerate.utils import gather_object

from anchor_av.driving.chain.parser import parse_chain
from anchor_av.driving.chain.prompt import build_request
from anchor_av.driving.data.folders import read_sample
from anchor_av.driving.evaluation.arms import TRAJECTORY_TAG
from anchor_av.driving.metrics.checkpoints import Pooled, stage_one_score, stage_two_score
from anchor_av.driving.metrics.frames import FrameScore, measure
from anchor_av.driving.metrics.pooling import pool
from anchor_av.driving.metrics.table import METRICS
from anchor_av.driving.training.index import Row
from anchor_av.driving.training.plan import Plan
from anchor_av.models.base import ModelConfig
from anchor_av.models.local.chat import LocalModel


def score_model(
    folder: Path, plan: Plan, stage: int, job: Accelerator
) -> tuple[float | None, Pooled]:
    """The stage's score and every metric that has a value. The processes share the frames."""
    style = plan.recipe.style
    config = ModelConfig(
        model=f"hf/{folder}",
        device=str(job.device),
        max_tokens=plan.recipe.training.max_tokens,
        guard_until=TRAJECTORY_TAG,
    )

    def score_frame(row: Row) -> FrameScore:
        sample = read_sample(row.folder)
        request = build_request(sample, style, ask="perceive" if stage == 1 else "drive")
        return measure(sample, parse_chain(model.generate(request).text, style, sample.size), style)

    model = LocalModel("The checkpoint", config)
    with ThreadPoolExecutor(model.profile.batch_size) as threads, closing(model):
        own = list(threads.map(score_frame, plan.dev[job.process_index :: job.num_processes]))
    scores = sorted(gather_object(own), key=lambda score: score.frame)
    pooled = {name: value for name, value in pool(scores).items() if value is not None}
    if stage == 2:
        return stage_two_score(pooled), pooled
    return stage_one_score(pooled), {name: pooled[name] for name in filter(_perceived, pooled)}


def _perceived(metric: str) -> bool:
    """Stage I is not asked to plan or drive, so it is not logged as failing to."""
    drives = METRICS[metric].section in ("trajectory", "coherence")
    return not (drives or metric.startswith("plan_"))
