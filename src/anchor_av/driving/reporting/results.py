"""What the tables need of one or more driving runs: the counts of each reply, and no text."""

from collections import Counter
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from anchor_av.core.errors import SetupError
from anchor_av.core.geometry import Size
from anchor_av.core.results import Verdict
from anchor_av.driving.chain.target import reference_chain
from anchor_av.driving.evaluation.cards import Card, DrivingArm, DrivingInfo
from anchor_av.driving.evaluation.runs import DrivingRun
from anchor_av.driving.metrics.frames import (
    REFERENCES,
    FrameScore,
    measure,
    measure_pointing,
    reference_scores,
)
from anchor_av.driving.metrics.pooling import Pointing, borrowed_points, estimates
from anchor_av.driving.motion import motion_class
from anchor_av.driving.records import Sample
from anchor_av.reporting.results import run_names
from anchor_av.scoring.intervals import Estimate


@dataclass(frozen=True)
class Facts:
    """Of one frame, and the first run that has it."""

    run: DrivingRun
    key: str
    scene: str
    cluster: str | None
    motion: str | None
    size: Size


@dataclass
class FrameSeries:
    """A row of the tables: a model or a reference."""

    label: str
    scores: dict[str, FrameScore] = field(default_factory=dict)
    # For each failed call, the metrics in which a right reply would have had a part.
    lost: dict[str, set[str]] = field(default_factory=dict)

    def among(self, frames: Container[str]) -> "FrameSeries":
        return FrameSeries(
            self.label,
            {name: score for name, score in self.scores.items() if name in frames},
            {name: metrics for name, metrics in self.lost.items() if name in frames},
        )

    def estimates(self) -> dict[str, Estimate]:
        failed = Counter(name for metrics in self.lost.values() for name in metrics)
        # A recall that has counts and no value lacks large classes, which is no call's failure.
        counted = {name for score in self.scores.values() for name in metrics_in(score)}
        return {
            name: replace(found, attempted=found.scored + failed[name])
            if found.scored or name not in counted
            else found
            for name, found in estimates(self.scores.values()).items()
        }


@dataclass
class DrivingModelResults:
    run: DrivingRun
    info: DrivingInfo
    arm: DrivingArm
    series: FrameSeries
    # By frame, without their chains, and with only the verdicts that a report remarks on.
    cards: dict[str, Card] = field(default_factory=dict)
    # The elements that it named without a readable point.
    elements_without_point: int = 0
    # Its points on frames of other scenes, if it was asked for any and there are two scenes.
    chance: FrameSeries | None = None

    @property
    def panel(self) -> tuple[frozenset[str], tuple[str, ...]]:
        """Its judges and their replaced rubrics."""
        return frozenset(self.info.judges), self.info.replaced_rubrics

    @property
    def label(self) -> str:
        return self.series.label


@dataclass(frozen=True)
class DrivingResults:
    runs: dict[str, DrivingRun]
    frames: dict[str, Facts]
    systems: list[DrivingModelResults]
    references: dict[str, FrameSeries]
    # How often the labels are not what a metric's name suggests.
    caveats: Counter[Literal["no mask", "repaired plan"]] = field(default_factory=Counter)


def metrics_in(score: FrameScore) -> set[str]:
    return {key.partition(":")[0] for key in score.tallies}


def read_results(runs: Sequence[DrivingRun]) -> DrivingResults:
    named = dict(zip(run_names([run.store for run in runs]), runs, strict=True))
    references = {
        key: FrameSeries(f"Reference: {title.lower()}") for key, title in REFERENCES.items()
    }
    results = DrivingResults(named, {}, [], references)
    models = Counter(arm.model for run in runs for arm in run.info().arms)
    for title, run in named.items():
        info, systems = run.info(), {}
        for arm in info.arms:
            label = arm.model if models[arm.model] == 1 else f"{arm.model} ({title})"
            systems[arm.model] = DrivingModelResults(run, info, arm, FrameSeries(label))
        for name in run.keys:
            _add_frame(results, run, name)
        pointing: dict[str, dict[str, Pointing]] = {model: {} for model in systems}
        for row, card in run.cards():
            _add_card(systems[row.model], row.frame, card)
            if card.chain and systems[row.model].arm.style.chain == "grounded":
                facts = results.frames[row.frame]
                pointing[row.model][row.frame] = Pointing(
                    facts.scene, facts.size, card.chain.sightings
                )
        for model, system in systems.items():
            system.chance = _chance(system, pointing[model])
        results.systems.extend(systems.values())
    return results


def _chance(system: DrivingModelResults, replies: Mapping[str, Pointing]) -> FrameSeries | None:
    scores = {
        name: measure_pointing(system.run.sample(name), others)
        for name, others in borrowed_points(replies)
    }
    return FrameSeries(f"Chance for {system.label}", scores) if scores else None


def _add_frame(results: DrivingResults, run: DrivingRun, name: str) -> None:
    sample = run.sample(name)
    if known := results.frames.get(name):
        both = f"{known.run.store.folder} and {run.store.folder}"
        if known.key != run.keys[name]:
            raise SetupError(
                f"{both} show different things as frame {name}. Report them apart, or ask both "
                "about the same data."
            )
        if _truth(known.run.sample(name)) != _truth(sample):
            raise SetupError(
                f"{both} were scored on different labels of frame {name}, so they do not compare. "
                "Repeat each one's `anchor drive predict` on today's data: it buys no answer."
            )
        return
    frame = sample.frame
    if labels := sample.annotation:
        results.caveats["no mask"] += sum(element.mask is None for element in labels.elements)
        results.caveats["repaired plan"] += labels.plan_repaired
    facts = Facts(
        run, run.keys[name], frame.scene_id, frame.cluster, motion_class(frame), sample.size
    )
    results.frames[name] = facts
    for key, score in reference_scores(frame).items():
        results.references[key].scores[name] = score


def _truth(sample: Sample) -> object:
    """Return all that a reply is scored against."""
    logged = sample.frame.model_dump(include={"past", "future", "rated", "cluster"})
    if (labels := sample.annotation) is None:
        return logged
    elements = [one.model_dump(exclude={"extra", "description"}) for one in labels.elements]
    return logged, labels.context, set(labels.events), elements, labels.reason, labels.plan


def _add_card(system: DrivingModelResults, name: str, card: Card) -> None:
    marks = tuple(
        text.model_copy(update={"verdicts": tuple(v for v in text.verdicts if _is_noted(v))})
        for text in card.judged
    )
    system.cards[name] = card.model_copy(update={"chain": None, "judged": marks})
    if card.chain:
        system.elements_without_point += sum(seen.point is None for seen in card.chain.sightings)
    if card.score:
        system.series.scores[name] = card.score
    else:
        sample = system.run.sample(name)
        right = measure(sample, reference_chain(sample), system.arm.style)
        system.series.lost[name] = metrics_in(right)


def _is_noted(verdict: Verdict) -> bool:
    return verdict.value is None or verdict.vetting == "waived"
