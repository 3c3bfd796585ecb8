"""What the tables need of one or more driving runs: the counts of each reply, and no text."""

from collections import Counter
from collections.abc import Container, Sequence
from dataclasses import dataclass, field, replace

from anchor_av.core.errors import SetupError
from anchor_av.core.intervals import Estimate
from anchor_av.driving.chain.target import reference_chain
from anchor_av.driving.evaluation.cards import Arm, Card, DrivingInfo
from anchor_av.driving.evaluation.runs import Run
from anchor_av.driving.metrics.frames import FrameScore, measure
from anchor_av.driving.metrics.pooling import estimates
from anchor_av.driving.metrics.references import REFERENCES, reference_scores
from anchor_av.driving.motion import motion_class
from anchor_av.reporting.results import run_names


@dataclass(frozen=True)
class Facts:
    """Of one frame, and the first run that has it."""

    run: Run
    key: str
    scene: str
    cluster: str | None
    motion: str | None


@dataclass
class Series:
    """A row of the tables: a model or a reference."""

    label: str
    scores: dict[str, FrameScore] = field(default_factory=dict)
    # For each failed call, the metrics in which a right reply would have had a part.
    lost: dict[str, set[str]] = field(default_factory=dict)

    def among(self, frames: Container[str]) -> "Series":
        return Series(
            self.label,
            {name: score for name, score in self.scores.items() if name in frames},
            {name: metrics for name, metrics in self.lost.items() if name in frames},
        )

    def estimates(self) -> dict[str, Estimate]:
        failed = Counter(name for metrics in self.lost.values() for name in metrics)
        return {
            name: replace(found, attempted=found.scored + failed[name])
            for name, found in estimates(self.scores.values()).items()
        }


@dataclass
class Entrant:
    run: Run
    info: DrivingInfo
    arm: Arm
    series: Series
    # By frame, without their chains.
    cards: dict[str, Card] = field(default_factory=dict)

    @property
    def label(self) -> str:
        return self.series.label


@dataclass(frozen=True)
class Results:
    runs: dict[str, Run]
    frames: dict[str, Facts]
    entrants: list[Entrant]
    references: dict[str, Series]


def read_results(runs: Sequence[Run]) -> Results:
    named = dict(zip(run_names([run.store for run in runs]), runs, strict=True))
    references = {key: Series(f"Reference: {title.lower()}") for key, title in REFERENCES.items()}
    results = Results(named, {}, [], references)
    models = Counter(arm.model for run in runs for arm in run.info().arms)
    for title, run in named.items():
        info, entrants = run.info(), {}
        for arm in info.arms:
            label = arm.model if models[arm.model] == 1 else f"{arm.model} ({title})"
            entrants[arm.model] = Entrant(run, info, arm, Series(label))
        for name in run.names():
            _add_frame(results, run, name)
        for row, card in run.cards():
            _add_card(entrants[row.model], row.frame, card)
        results.entrants.extend(entrants.values())
    return results


def _add_frame(results: Results, run: Run, name: str) -> None:
    if known := results.frames.get(name):
        if known.key != run.key(name):
            raise SetupError(
                f"{known.run.store.folder} and {run.store.folder} show different things as frame "
                f"{name}. Report them apart, or ask both about the same data."
            )
        return
    frame = run.sample(name).frame
    facts = Facts(run, run.key(name), frame.scene_id, frame.cluster, motion_class(frame))
    results.frames[name] = facts
    for key, score in reference_scores(frame).items():
        results.references[key].scores[name] = score


def _add_card(entrant: Entrant, name: str, card: Card) -> None:
    entrant.cards[name] = card.model_copy(update={"chain": None})
    if card.score:
        entrant.series.scores[name] = card.score
    else:
        sample = entrant.run.sample(name)
        right = measure(sample, reference_chain(sample), entrant.arm.style)
        entrant.series.lost[name] = {key.partition(":")[0] for key in right.tallies}
