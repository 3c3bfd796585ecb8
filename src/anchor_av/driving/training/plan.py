"""What a run will do, worked out before any model is loaded."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from anchor_av.core.digests import digest
from anchor_av.core.errors import SetupError
from anchor_av.driving.training import index, sampling
from anchor_av.driving.training.index import Row
from anchor_av.driving.training.recipe import Recipe, Stage
from anchor_av.driving.training.weights import Phase, Rarities, rarities

_GROUPS: dict[str, Callable[[Row], str]] = {
    "intent": lambda row: row.intent,
    "motion": lambda row: row.motion or "unknown",
    "elements": lambda row: str(row.elements) if row.elements < 3 else "3+",
}


@dataclass(frozen=True)
class Course:
    """One stage: a run of its own, with one schedule."""

    number: int
    settings: Stage
    rows: list[Row]
    # The steps of each phase, in order.
    phases: dict[Phase, int]

    @property
    def steps(self) -> int:
        return sum(self.phases.values())

    def phase_at(self, step: int) -> Phase:
        """Steps count from 0."""
        return "Ia" if step < self.phases.get("Ia", 0) else list(self.phases)[-1]

    def draws(self, batch: int, seed: int) -> NDArray[np.int64]:
        """The place in `rows` of every frame that will be seen, as (steps, batch)."""
        rng = np.random.default_rng([seed, self.number])
        return np.concatenate(
            [
                rng.choice(
                    len(self.rows), (steps, batch), p=sampling.probabilities(self.rows, phase)
                )
                for phase, steps in self.phases.items()
            ]
        )

    def rate_at(self, step: int, warmup: float) -> float:
        """Linear up to the peak, then half a cosine. No step has a rate of 0."""
        rising = math.ceil(warmup * self.steps)
        if step < rising:
            return self.settings.rate * (step + 1) / rising
        angle = math.pi * (step - rising) / (self.steps - rising)
        return self.settings.rate * (1 + math.cos(angle)) / 2


@dataclass(frozen=True)
class Plan:
    recipe: Recipe
    annotated: int
    courses: tuple[Course, ...]
    dev: list[Row]
    rarities: Rarities
    # Of the frames that are trained on and scored.
    fingerprint: str

    def describe(self) -> str:
        return "\n".join(self._lines())

    def _lines(self) -> Iterator[str]:
        backbone = self.recipe.backbone
        yield f"Backbone: {backbone.weights or backbone.model}. Chain: {self.recipe.style.chain}."
        yield f"Annotated frames: {self.annotated}."
        if self.dev:
            scenes = len({row.scene for row in self.dev})
            yield f"Dev: {len(self.dev)} frames of {scenes} scenes that are not trained on."
        else:
            yield "Dev: no frames, so each stage keeps its last checkpoint."
        for course in self.courses:
            for phase, steps in course.phases.items():
                yield (
                    f"Stage {phase}: {steps} steps of {self.recipe.training.batch}, drawn from "
                    f"{len(course.rows)} frames. Share of frames -> share of draws:"
                )
                yield from _shares(course.rows, phase)


def make_plan(root: Path, recipe: Recipe) -> Plan:
    rows = index.read_rows(root, recipe.machine.workers)
    if not rows:
        raise SetupError(f"{root} has no annotated frames. `anchor drive check` shows what it has.")
    training, dev = index.split_dev(rows, recipe.data)
    indexed = index.thin(training, recipe.data)
    if not indexed:
        raise SetupError(
            f"No frame in {root} has an element, and frames without are limited to a share of "
            "those with. Set data.max_empty_share=1 to train on them anyway."
        )
    courses = tuple(_courses(indexed, recipe))
    if not courses:
        raise SetupError("The recipe leaves out every stage. Set stage2.steps above 0.")
    return Plan(
        recipe,
        len(rows),
        courses,
        dev,
        rarities(value for row in indexed for value in row.values),
        digest([row.fingerprint for row in indexed], [row.fingerprint for row in dev]),
    )


def _courses(rows: list[Row], recipe: Recipe) -> Iterator[Course]:
    # Stage I teaches grounding, which is what the baselines go without.
    if recipe.style.chain == "grounded" and recipe.stage1.steps != 0:
        steps = _steps(recipe.stage1, rows, recipe)
        first = int(round(recipe.stage1.scene_share * steps, 6))
        yield Course(1, recipe.stage1, rows, {"Ia": first, "Ib": steps - first})
    if recipe.stage2.steps != 0:
        pool = [row for row in rows if row.complete]
        if not pool:
            raise SetupError(
                "Stage II needs frames with a future, a reason, a plan and an implication for "
                "every element, and there are none. Annotate some, or set stage2.steps=0."
            )
        yield Course(2, recipe.stage2, pool, {"II": _steps(recipe.stage2, pool, recipe)})


def _steps(stage: Stage, rows: list[Row], recipe: Recipe) -> int:
    return stage.steps or math.ceil(stage.epochs * len(rows) / recipe.training.batch)


def _shares(rows: list[Row], phase: Phase) -> Iterator[str]:
    chances = sampling.probabilities(rows, phase)
    for title, group_of in _GROUPS.items():
        groups = np.array([group_of(row) for row in rows])
        shares = (
            f"{group} {frames / len(rows):.0%} -> {chances[groups == group].sum():.0%}"
            for group, frames in sorted(Counter(groups.tolist()).items())
        )
        yield f"  {title}: {', '.join(shares)}"
