"""Plan a run before any model is loaded: its stages, sampling odds and loss weights."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from anchor_av.core.digests import digest
from anchor_av.core.errors import SetupError
from anchor_av.core.geometry import Point
from anchor_av.driving.chain.target import TargetPart
from anchor_av.driving.motion import past_velocities
from anchor_av.driving.records import Sample
from anchor_av.driving.training import index
from anchor_av.driving.training.index import IndexedFrame
from anchor_av.driving.training.recipe import Recipe, Stage
from anchor_av.driving.vocabulary import is_rare

Phase = Literal["Ia", "Ib", "II"]
# By (field, value).
Rarities = Mapping[tuple[str, str], float]

_BASE_WEIGHTS = {
    "struct": 0.2,
    **dict.fromkeys(("ego_state", "context", "events", "presence"), 1.0),
    **dict.fromkeys(("intention", "state", "rank", "implication", "reason", "final_plan"), 1.5),
    **dict.fromkeys(("count", "type", "location", "content", "motion"), 2.0),
    **dict.fromkeys(("obj_open", "point", "traj"), 3.0),
}
_REPAIRED_REASON = 0.5
_SCENE = {"struct", "context", "events", "presence"}
_ELEMENTS = {"count", "obj_open", "type", "point", "rank"}
_ATTRIBUTES = {"location", "intention", "state", "content"}
_TRAINED_FIELDS = {"Ia": _SCENE, "Ib": _SCENE | _ELEMENTS | _ATTRIBUTES, "II": set(_BASE_WEIGHTS)}

Weights = NDArray[np.float64]

_MOTION_WEIGHTS = {"stay": 1.2, "start": 1.8, "stop": 3.0, "decel": 2.0, "accel": 1.0, "keep": 1.0}

_GROUPS: dict[str, Callable[[IndexedFrame], str]] = {
    "intent": lambda row: row.intent,
    "motion": lambda row: row.motion or "unknown",
    "elements": lambda row: str(row.elements) if row.elements < 3 else "3+",
}


def rarity_weights(values: Iterable[tuple[str, str]]) -> Rarities:
    """Weigh each (field, value) by how rare it is within its field, from 0.5 to 3."""
    counts = Counter(values)
    by_field = defaultdict(list)
    for (field, _), count in counts.items():
        by_field[field].append(count)
    medians = {field: median(found) for field, found in by_field.items()}
    return {
        (field, value): min(max(math.sqrt(medians[field] / count), 0.5), 3.0)
        for (field, value), count in counts.items()
    }


def token_weight(
    segment: TargetPart,
    phase: Phase,
    sample: Sample,
    waypoints: Sequence[Point],
    rarities: Rarities,
) -> float:
    """Return the loss weight of each of a segment's tokens: gate x base x informativeness."""
    if segment.field not in _TRAINED_FIELDS[phase]:
        return 0.0
    if segment.field == "reason" and sample.annotation and sample.annotation.plan_repaired:
        return _REPAIRED_REASON
    if segment.field == "traj" and segment.waypoint is not None:
        seconds = segment.waypoint + 1
        coasting = [speed * seconds for speed in past_velocities(sample.frame)[-1]]
        surprise_metres = math.dist(waypoints[segment.waypoint], coasting)
        return _BASE_WEIGHTS["traj"] * min(1 + surprise_metres / 2, 3.0)
    return _BASE_WEIGHTS[segment.field] * rarities.get((segment.field, segment.value or ""), 1.0)


def probabilities(rows: Sequence[IndexedFrame], phase: Phase) -> Weights:
    """Return how likely each frame is to be drawn in a phase."""
    intents = Counter(row.intent for row in rows)
    weights: Weights = np.array([1 / intents[row.intent] for row in rows])
    if phase != "Ib":
        weights *= _context(rows)
    if phase != "Ia":
        weights *= [np.clip(row.elements, 1, 4) * (2 if row.elements >= 3 else 1) for row in rows]
    if phase == "II":
        weights = np.minimum(weights / weights.mean(), 8)
        weights *= [_MOTION_WEIGHTS[str(row.motion)] for row in rows]
        weights *= [1.5 if any(is_rare(value) for _, value in row.values) else 1 for row in rows]
    return weights / float(weights.sum())


@dataclass(frozen=True)
class StagePlan:
    """A plan for one stage, which is a run of its own with one schedule."""

    number: int
    settings: Stage
    rows: list[IndexedFrame]
    # The steps of each phase, in order.
    phases: dict[Phase, int]

    @property
    def steps(self) -> int:
        return sum(self.phases.values())

    def phase_at(self, step: int) -> Phase:
        """Return the phase of a step, counting from 0."""
        return "Ia" if step < self.phases.get("Ia", 0) else list(self.phases)[-1]

    def draws(self, batch: int, seed: int) -> NDArray[np.int64]:
        """Return the place in `rows` of every frame that will be seen, as (steps, batch)."""
        rng = np.random.default_rng([seed, self.number])
        return np.concatenate(
            [
                rng.choice(len(self.rows), (steps, batch), p=probabilities(self.rows, phase))
                for phase, steps in self.phases.items()
            ]
        )

    def rate_at(self, step: int, warmup: float) -> float:
        """Return the learning rate: linear up to the peak, then half a cosine, and never 0."""
        rising = math.ceil(warmup * self.steps)
        if step < rising:
            return self.settings.rate * (step + 1) / rising
        angle = math.pi * (step - rising) / (self.steps - rising)
        return self.settings.rate * (1 + math.cos(angle)) / 2


@dataclass(frozen=True)
class TrainingPlan:
    recipe: Recipe
    annotated: int
    stages: tuple[StagePlan, ...]
    dev: list[IndexedFrame]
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
        for stage_plan in self.stages:
            for phase, steps in stage_plan.phases.items():
                yield (
                    f"Stage {phase}: {steps} steps of {self.recipe.training.batch}, drawn from "
                    f"{len(stage_plan.rows)} frames. Share of frames -> share of draws:"
                )
                yield from _shares(stage_plan.rows, phase)


def make_plan(root: Path, recipe: Recipe) -> TrainingPlan:
    rows = index.read_index(root, recipe.machine.workers)
    if not rows:
        raise SetupError(f"{root} has no annotated frames. `anchor drive check` shows what it has.")
    training, dev = index.split_dev(rows, recipe.data)
    indexed = index.subsample(training, recipe.data)
    if not indexed:
        raise SetupError(
            f"No frame in {root} has an element, and frames without are limited to a share of "
            "those with. Set data.max_empty_share=1 to train on them anyway."
        )
    stages = tuple(_stage_plans(indexed, recipe))
    if not stages:
        raise SetupError("The recipe leaves out every stage. Set stage2.steps above 0.")
    return TrainingPlan(
        recipe,
        len(rows),
        stages,
        dev,
        rarity_weights(value for row in indexed for value in row.values),
        digest([row.fingerprint for row in indexed], [row.fingerprint for row in dev]),
    )


def _context(rows: Sequence[IndexedFrame]) -> Weights:
    rarity = np.maximum(
        _rarity([row.weather for row in rows]), _rarity([row.visibility for row in rows])
    )
    eventful = [2 if set(row.events) - {"Roadside parking"} else 1 for row in rows]
    return np.clip(rarity * eventful, 1, 5)


def _rarity(values: Sequence[str | None]) -> Weights:
    """Weigh each value by how rare it is. A missing label is not a rare condition."""
    counts = Counter(filter(None, values))
    commonest = max(counts.values(), default=1)
    return np.array([(commonest / counts[value]) ** 0.3 if value else 1.0 for value in values])


def _stage_plans(rows: list[IndexedFrame], recipe: Recipe) -> Iterator[StagePlan]:
    # Stage I teaches grounding, which is what the baselines go without.
    if recipe.style.chain == "grounded" and recipe.stage1.steps != 0:
        steps = _steps(recipe.stage1, rows, recipe)
        first = int(round(recipe.stage1.scene_share * steps, 6))
        yield StagePlan(1, recipe.stage1, rows, {"Ia": first, "Ib": steps - first})
    if recipe.stage2.steps != 0:
        pool = [row for row in rows if row.complete]
        if not pool:
            raise SetupError(
                "Stage II needs frames with a future, a reason, a plan and an implication for "
                "every element, and there are none. Annotate some, or set stage2.steps=0."
            )
        yield StagePlan(2, recipe.stage2, pool, {"II": _steps(recipe.stage2, pool, recipe)})


def _steps(stage: Stage, rows: list[IndexedFrame], recipe: Recipe) -> int:
    return stage.steps or math.ceil(stage.epochs * len(rows) / recipe.training.batch)


def _shares(rows: list[IndexedFrame], phase: Phase) -> Iterator[str]:
    chances = probabilities(rows, phase)
    for title, group_of in _GROUPS.items():
        groups = np.array([group_of(row) for row in rows])
        shares = (
            f"{group} {frames / len(rows):.0%} -> {chances[groups == group].sum():.0%}"
            for group, frames in sorted(Counter(groups.tolist()).items())
        )
        yield f"  {title}: {', '.join(shares)}"
