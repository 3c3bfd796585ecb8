"""Train one stage from its last checkpoint to its end, scoring it on the dev frames."""

import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Any

import torch
from accelerate import Accelerator
from accelerate.utils import gather_object
from torch.utils.data import DataLoader

from anchor_av.core.digests import seed_of
from anchor_av.core.errors import AnchorError, SetupError, StoreError
from anchor_av.driving.chain.parser import parse_chain
from anchor_av.driving.chain.prompt import build_request
from anchor_av.driving.data.folders import read_sample
from anchor_av.driving.evaluation.asking import TRAJECTORY_TAG
from anchor_av.driving.metrics.frames import FrameScore, measure
from anchor_av.driving.metrics.pooling import Pooled, pool, stage_one_score, stage_two_score
from anchor_av.driving.metrics.table import METRICS
from anchor_av.driving.training import backbones
from anchor_av.driving.training.examples import Encoder, ExampleDataset, TrainingBatch, frame_losses
from anchor_av.driving.training.folder import Progress, RunFolder
from anchor_av.driving.training.index import IndexedFrame
from anchor_av.driving.training.plan import StagePlan, TrainingPlan
from anchor_av.driving.training.recipe import Backbone
from anchor_av.models.base import ModelConfig
from anchor_av.models.local.chat import LocalModel
from anchor_av.models.local.loading import summarise
from anchor_av.running.progress import log, progress


def score_model(
    folder: Path, plan: TrainingPlan, stage: int, accelerator: Accelerator
) -> tuple[float | None, Pooled]:
    """Score a saved model on the dev frames, through the adapter that `predict` uses.

    Return the stage's score and every metric that has a value. The processes share the frames.
    """
    style = plan.recipe.style
    config = ModelConfig(
        model=f"hf/{folder}",
        device=str(accelerator.device),
        max_tokens=plan.recipe.training.max_tokens,
        guard_until=TRAJECTORY_TAG,
    )

    def score_frame(row: IndexedFrame) -> FrameScore:
        sample = read_sample(row.folder)
        request = build_request(sample, style, ask="perceive" if stage == 1 else "drive")
        return measure(sample, parse_chain(model.generate(request).text, style, sample.size), style)

    model = LocalModel("The checkpoint", config)
    with ThreadPoolExecutor(model.profile.batch_size) as threads, closing(model):
        own = list(
            threads.map(
                score_frame, plan.dev[accelerator.process_index :: accelerator.num_processes]
            )
        )
    scores = sorted(gather_object(own), key=lambda score: score.frame)
    pooled = {name: value for name, value in pool(scores).items() if value is not None}
    if stage == 2:
        return stage_two_score(pooled), pooled
    return stage_one_score(pooled), {
        name: pooled[name] for name in filter(_is_stage_one_metric, pooled)
    }


class StageRun:
    def __init__(
        self,
        plan: TrainingPlan,
        stage_plan: StagePlan,
        start: Backbone,
        folder: RunFolder,
        accelerator: Accelerator,
    ) -> None:
        self._plan = plan
        self._recipe = recipe = plan.recipe
        self._stage_plan = stage_plan
        self._folder = folder
        self._accelerator = accelerator
        self._processor = backbones.load_processor(start, recipe.style)
        self._dataset = ExampleDataset(plan, stage_plan, Encoder(self._processor, start.model))
        torch.manual_seed(seed_of(recipe.training.seed, stage_plan.number))
        self._unwrapped = backbones.load_model(start, recipe, stage_plan.settings.encoder_rate)
        groups = backbones.parameter_groups(self._unwrapped, stage_plan.settings.encoder_rate)
        self._rate_shares = [group.pop("share") for group in groups]
        optimiser = torch.optim.AdamW(
            groups,
            betas=recipe.training.betas,
            weight_decay=recipe.training.weight_decay,
            # The default's temporaries would take as much memory again as the weights.
            fused=True,
        )
        self._model, self._optimiser = accelerator.prepare(self._unwrapped, optimiser)

    def run(self) -> None:
        stage_plan, is_main = self._stage_plan, self._accelerator.is_main_process
        done = self._resume()
        batches = self._batches(done.step)
        with progress(f"Stage {'I' * stage_plan.number}", stage_plan.steps - done.step) as advance:
            for step in range(done.step, stage_plan.steps):
                entry = self._update(step, batches)
                done = done.model_copy(update={"step": step + 1})
                if is_main:
                    self._folder.log(stage_plan.number, done.step, entry)
                last = done.step == stage_plan.steps
                due = done.step % self._recipe.training.score_every == 0
                scored = due and bool(self._plan.dev) and stage_plan.phase_at(step) != "Ia"
                if last or scored:
                    done = self._evaluate(done)
                if not last and (scored or done.step % self._recipe.machine.save_every == 0):
                    self._save(done)
                advance()
        if is_main:
            self._folder.finish(stage_plan.number, done.best_step or done.step)
        self._accelerator.wait_for_everyone()

    def _resume(self) -> Progress:
        stage = self._stage_plan.number
        done = self._folder.progress(stage)
        if done.step:
            state = self._folder.state(stage, done.step)
            log.info("Resuming after step %d of %d.", done.step, self._stage_plan.steps)
            try:
                self._accelerator.load_state(str(state))
            except Exception as error:
                raise StoreError(
                    f"{state} cannot be loaded. Restore it, or remove it to start this stage "
                    f"again. {summarise(error)}"
                ) from error
        # The count of passes, which means nothing if the micro-batch has since been changed.
        self._accelerator.step = 0
        self._accelerator.wait_for_everyone()
        if self._accelerator.is_main_process:
            self._folder.rewind(stage, done)
        self._accelerator.wait_for_everyone()
        return done

    def _batches(self, first_step: int) -> Iterator[TrainingBatch]:
        size, accelerator = self._recipe.machine.micro_batch, self._accelerator
        starts = range(0, self._recipe.training.batch, size)[
            accelerator.process_index :: accelerator.num_processes
        ]
        keys = (
            (step, range(start, start + size))
            for step in range(first_step, self._stage_plan.steps)
            for start in starts
        )
        # With a generator of its own, the loader leaves the random numbers of dropout alone.
        for batch in DataLoader(
            self._dataset,
            batch_size=None,
            sampler=keys,
            num_workers=self._recipe.machine.workers,
            generator=torch.Generator(),
        ):
            if isinstance(batch, AnchorError):
                raise batch
            yield batch.to(accelerator.device)

    def _update(self, step: int, batches: Iterator[TrainingBatch]) -> dict[str, Any]:
        accelerator, training = self._accelerator, self._recipe.training
        torch.manual_seed(
            seed_of(training.seed, self._stage_plan.number, step, accelerator.process_index)
        )
        rate = self._stage_plan.rate_at(step, training.warmup)
        for group, share in zip(self._optimiser.param_groups, self._rate_shares, strict=True):
            group["lr"] = rate * share
        mix = torch.tensor([1, self._recipe.stage2.trajectory_weight], device=accelerator.device)
        passes = []
        for _ in range(accelerator.gradient_accumulation_steps):
            with accelerator.accumulate(self._model):
                # Micro-batches are all of one size, so the mean of their means is that of frames.
                losses = frame_losses(self._model, next(batches)).mean(0)
                accelerator.backward(losses @ mix)
                passes.append(losses.detach())
        norm = float(accelerator.clip_grad_norm_(self._model.parameters(), training.clip) or 0)
        self._optimiser.step()
        self._optimiser.zero_grad()
        text, trajectory = accelerator.reduce(torch.stack(passes).mean(0), "mean").tolist()
        if not math.isfinite(text + trajectory + norm):
            raise SetupError(
                f"The loss or its gradient is not a number at step {step + 1}. "
                f"Lower stage{self._stage_plan.number}.rate, and train in a new folder."
            )
        return {
            "phase": self._stage_plan.phase_at(step),
            "rate": rate,
            "text_loss": text,
            "trajectory_loss": trajectory if self._stage_plan.number == 2 else None,
            "gradient_norm": norm,
        }

    def _evaluate(self, done: Progress) -> Progress:
        """Score the model just as it would be saved, and keep it if it is the best so far."""
        folder, stage, is_main = (
            self._folder,
            self._stage_plan.number,
            self._accelerator.is_main_process,
        )
        if is_main:
            backbones.export(self._unwrapped, self._processor, self._recipe, folder.draft)
        self._accelerator.wait_for_everyone()
        score = None
        if self._plan.dev:
            score, metrics = score_model(folder.draft, self._plan, stage, self._accelerator)
            if is_main and score is not None:
                folder.log(stage, done.step, {"dev_score": score, "dev": metrics})
                log.info("Step %d: dev score %.3f.", done.step, score)
        # Of equal scores the later wins.
        better = score is None or done.best_score is None or score >= done.best_score
        if is_main and better:
            folder.keep_candidate(stage, done.step)
        elif is_main:
            folder.discard_draft()
        self._accelerator.wait_for_everyone()
        return Progress(step=done.step, best_step=done.step, best_score=score) if better else done

    def _save(self, done: Progress) -> None:
        # Safetensors would drop one name of a tied weight, with a warning at every checkpoint.
        self._accelerator.save_state(str(self._folder.draft), safe_serialization=False)
        self._accelerator.wait_for_everyone()
        if self._accelerator.is_main_process:
            self._folder.keep_state(self._stage_plan.number, done)
        self._accelerator.wait_for_everyone()


def _is_stage_one_metric(metric: str) -> bool:
    """Return whether Stage I has this metric. It is not asked to plan or drive."""
    drives = METRICS[metric].section in ("trajectory", "coherence")
    return not (drives or metric.startswith("plan_"))
