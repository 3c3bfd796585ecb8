"""Read the scored rows of one or more runs, average them, and pair them by item."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from anchor_av.core.collector import collector_paused
from anchor_av.core.items import Item
from anchor_av.core.protocol import Protocol
from anchor_av.core.results import Arm, Audit, Response, RunInfo, Scorecard, ScoreLabel, Unit
from anchor_av.reporting.cells import EstimateCell
from anchor_av.running.conditions import condition_named
from anchor_av.running.store import RowKey, Store
from anchor_av.scoring.audit.verdicts import up_to_date
from anchor_av.scoring.conciseness import conciseness, cut_points
from anchor_av.scoring.intervals import Difference, Floats, estimate_numbered, paired_difference
from anchor_av.scoring.judges.trials import with_withholding
from anchor_av.scoring.metrics import add_values, reply_key, stored_values
from anchor_av.scoring.scorer import current_scores
from anchor_av.scoring.scores import BOUNDS, SCORES

_ALL = slice(None)


@dataclass(frozen=True, slots=True)
class Row:
    """`card` also gets the one score that is made at report time, `conciseness`."""

    key: RowKey
    response_key: str
    item: Item
    # Equal for the same question in different runs, and only then: ids alone can collide.
    subject: int
    group: int
    card: Scorecard
    audit: Audit | None

    def applies(self, name: str) -> bool:
        return name in self.card.scores or name in self.card.unscored


@dataclass(frozen=True, eq=False)
class ModelResults:
    """One arm of one run."""

    label: str
    # The model, with its run's name if several runs have it under one condition.
    model_label: str
    arm: Arm
    info: RunInfo
    protocol: Protocol
    store: Store
    # The rows whose items have the cue of the arm's condition, and those counted apart.
    rows: list[Row]
    apart: list[Row]

    @property
    def sound(self) -> str:
        """How sound reached the model."""
        if self.arm.setup is None:
            return "unknown"
        return self.arm.setup.sound if condition_named(self.arm.condition).plays_sound else "none"

    @property
    def all_rows(self) -> list[Row]:
        return self.rows + self.apart

    def where(self, wanted: Callable[[Item], bool]) -> "ModelResults":
        """Return the same results with only the rows of the `wanted` items."""
        rows, apart = ([row for row in own if wanted(row.item)] for own in (self.rows, self.apart))
        return replace(self, rows=rows, apart=apart)

    def response(self, row: Row) -> Response:
        return self.store.response(row.response_key)


@dataclass(frozen=True)
class Pool:
    """The replies whose lengths set the conciseness scale of one condition."""

    condition: str
    models: tuple[str, ...]
    items: int
    cuts: tuple[float, ...]


@dataclass(frozen=True)
class Results:
    systems: list[ModelResults]
    pools: list[Pool]

    @property
    def by_arm(self) -> dict[tuple[str, str], ModelResults]:
        """The entrants by contender and condition."""
        return {(system.model_label, system.arm.condition): system for system in self.systems}

    @property
    def metrics(self) -> dict[str, ScoreLabel]:
        """The scores that users and benchmarks add, by name."""
        found: dict[str, ScoreLabel] = {}
        for system in self.systems:
            own = system.protocol.scorer.labels if system.protocol.scorer else {}
            for name, label in {**own, **system.info.metrics}.items():
                if found.setdefault(name, label).unit != label.unit:
                    found[name] = label.model_copy(update={"unit": "number"})
        return found

    @property
    def labels(self) -> dict[str, ScoreLabel]:
        """The title and unit of every score."""
        return SCORES | self.metrics

    @property
    def listed_metrics(self) -> list[str]:
        return [name for name, label in self.metrics.items() if label.listed]

    @property
    def infos(self) -> list[RunInfo]:
        return list({system.store: system.info for system in self.systems}.values())


def read_results(stores: Sequence[Store], protocol_of: Callable[[RunInfo], Protocol]) -> Results:
    infos = [store.info() for store in stores]
    arms = Counter((arm.model, arm.condition) for info in infos for arm in info.arms)
    repeated = {model for (model, _), count in arms.items() if count > 1}
    conditions = {arm.condition for info in infos for arm in info.arms}
    subjects: dict[object, tuple[int, int]] = {}
    groups: dict[str, int] = {}
    systems = []
    for store, stored, name in zip(stores, infos, run_names(stores), strict=True):
        store.require_scored("anchor run", "anchor score")
        protocol = protocol_of(stored)
        with collector_paused():
            info, cards = current_scores(store, protocol)
            rows = _rows(store, info, cards, subjects, groups)
        for arm in info.arms:
            model_label = f"{arm.model} ({name})" if arm.model in repeated else arm.model
            label = model_label if conditions == {"full"} else f"{model_label} · {arm.condition}"
            own = rows.get((arm.model, arm.condition), [])
            cued, apart = ([r for r in own if r.card.has_cue is flag] for flag in (True, False))
            systems.append(
                ModelResults(label, model_label, arm, info, protocol, store, cued, apart)
            )
    pools = (
        _pool(condition, [system for system in systems if system.arm.condition == condition])
        for condition in dict.fromkeys(system.arm.condition for system in systems)
    )
    return Results(systems, [pool for pool in pools if pool])


def run_names(stores: Sequence[Store]) -> list[str]:
    folders = [Path(store.folder or "").resolve() for store in stores]
    names = [folder.name for folder in folders]
    return names if len(set(names)) == len(names) else [str(store.folder) for store in stores]


def score_figures(
    rows: Sequence[Row], names: Sequence[str], labels: Mapping[str, ScoreLabel] = SCORES
) -> list[EstimateCell]:
    """Return the mean of each score over the rows that it applies to."""
    means, values = Means(rows), score_matrix(rows, names)
    applies = ~np.isnan(values)
    for index, row in enumerate(rows):
        if names and row.card.unscored:
            applies[index] |= [name in row.card.unscored for name in names]
    return [
        means.of(values[:, column], labels[name].unit, among=applies[:, column]).withheld_if(
            row.card.unscored.get(name) == "withheld" for row in rows
        )
        for column, name in enumerate(names)
    ]


def score_matrix(rows: Sequence[Row], names: Sequence[str]) -> Floats:
    """Return a column for each score, NaN where a row has none.

    One pass, since rows can be many.
    """
    found = [list(map(row.card.scores.get, names)) for row in rows]
    return np.array(found, float).reshape(len(rows), len(names))


def mean_figure(
    rows: Iterable[Row], value: Callable[[Row], float | None], unit: Unit, *, counted: bool = True
) -> EstimateCell:
    rows = list(rows)
    return Means(rows).of(np.array([value(row) for row in rows], float), unit, counted=counted)


class Means:
    """For several means over the same rows."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self._items = np.array([row.subject for row in rows], int)
        self._groups = np.array([row.group for row in rows], int)

    def of(
        self,
        values: Floats,
        unit: Unit,
        *,
        among: NDArray[np.bool_] | slice = _ALL,
        counted: bool = True,
    ) -> EstimateCell:
        # `values` has one for each row, NaN where it failed. Only the rows `among` count.
        found = estimate_numbered(
            values[among], self._items[among], self._groups[among], BOUNDS[unit]
        )
        return EstimateCell(found, unit, counted)


def _rows(
    store: Store,
    info: RunInfo,
    cards: Iterable[tuple[RowKey, str, Scorecard]],
    subjects: dict[object, tuple[int, int]],
    groups: dict[str, int],
) -> dict[tuple[str, str], list[Row]]:
    # By arm. `subjects` and `groups` hold the numbers given so far, to this run's and others'.
    items, audits = store.items(), store.audits()
    values = stored_values(store, info.metrics)
    item_keys = store.item_keys() if values else {}
    numbers = {}
    for name, item in items.items():
        group = groups.setdefault(item.group_or_media, len(groups))
        content = (name, item.question, item.options, item.answer, item.segment)
        numbers[name] = subjects.setdefault(content, (len(subjects), group))
    rows: dict[tuple[str, str], list[Row]] = {}
    for key, response_key, card in cards:
        if values:
            add_values(card, reply_key(item_keys[key.item], response_key), values)
        # Rows of other conditions share a recipe where the item lacks their cue.
        audit = audits.get(response_key) if card.has_cue else None
        audit = audit and up_to_date(audit, len(items[key.item].options))
        row = Row(
            key, response_key, items[key.item], *numbers[key.item], with_withholding(card), audit
        )
        rows.setdefault((key.model, key.condition), []).append(row)
    for own in rows.values():
        _withhold_unjudged(
            [row.card for row in own if not row.item.options or row.applies("relevant")]
        )
    return rows


def _withhold_unjudged(cards: Sequence[Scorecard]) -> None:
    # If no open answer got a verdict, the replies that gave none would alone make a mean of 0.
    verdicts = [v.value for card in cards for v in card.verdicts if v.facet == "correct"]
    if verdicts and all(value is None for value in verdicts):
        withheld = any(card.unscored.get("correct") == "withheld" for card in cards)
        for card, name in product(cards, ("correct", "relevant")):
            if card.scores.pop(name, None) is not None:
                card.unscored[name] = "withheld" if withheld else "verdict failed"


def _pool(condition: str, systems: Sequence[ModelResults]) -> Pool | None:
    """Score conciseness over the items that every model answered, so that all face the same ones.

    A model with no reply at all is left out, or it would empty the pool for the others.
    """
    answered = {
        e.model_label: {r.subject for r in e.rows if "tokens" in r.card.scores} for e in systems
    }
    members = {name: subjects for name, subjects in answered.items() if subjects}
    common = set.intersection(*members.values()) if members else set()
    cards = [(row.subject in common, row.card) for system in systems for row in system.rows]
    counts = [card.scores["tokens"] for pooled, card in cards if pooled and "tokens" in card.scores]
    cuts = cut_points(counts) if counts else ()
    for pooled, card in cards:
        if pooled and "tokens" in card.scores:
            card.scores["conciseness"] = conciseness(card.scores["tokens"], cuts)
        elif "tokens" in card.unscored and pooled:
            card.unscored["conciseness"] = card.unscored["tokens"]
    return Pool(condition, tuple(members), len(common), cuts) if counts else None


@dataclass(frozen=True)
class Series:
    """One value for each item of a report: its mean over repeats, or NaN."""

    values: Floats
    attempted: NDArray[np.bool_]
    # The share of the item's repeats that failed.
    missing: Floats


class Pairing:
    def __init__(self, results: Results) -> None:
        groups = {row.subject: row.group for e in results.systems for row in e.all_rows}
        self._groups = np.zeros(max(groups, default=0) + 1, dtype=np.intp)
        self._groups[list(groups)] = list(groups.values())

    def series(self, rows: Iterable[Row], value: Callable[[Row], float | None]) -> Series:
        found = [(row.subject, value(row)) for row in rows]
        places = np.array([place for place, _ in found], dtype=np.intp)
        values = np.array([each for _, each in found], dtype=float)
        scored, size = ~np.isnan(values), len(self._groups)
        sums = np.bincount(places[scored], values[scored], size)
        counts = np.bincount(places[scored], minlength=size)
        means = np.divide(sums, counts, out=np.full(size, np.nan), where=counts > 0)
        asked = np.bincount(places, minlength=size)
        return Series(means, asked > 0, 1 - counts / np.maximum(asked, 1))

    def difference(
        self, first: Series, second: Series, bounds: tuple[float, float] | None
    ) -> Difference:
        """Return the paired difference. A score with no `bounds` is taken to span what was seen."""
        common = first.attempted & second.attempted
        missing = first.missing[common], second.missing[common]
        values = first.values[common], second.values[common]
        if bounds:
            return paired_difference(*values, self._groups[common], bounds, missing)
        seen = np.concatenate(values)
        seen = seen[~np.isnan(seen)]
        reach = float(np.ptp(seen)) if seen.size else 0.0
        found = paired_difference(*values, self._groups[common], (0, reach or 1e-12), missing)
        return replace(found, extremes=None)


def condition_pairs(results: Results) -> Iterator[tuple[ModelResults, ModelResults]]:
    """Yield each arm with each arm of the same model that its condition's effect is
    measured from.
    """
    arms = results.by_arm
    for (model_label, condition), system in arms.items():
        for against in condition_named(condition).against:
            if base := arms.get((model_label, against)):
                yield system, base


def setup_differences(first: ModelResults, second: ModelResults) -> list[str]:
    """Return the settings in which two conditions of one model differ, and so confound their
    effect.
    """
    differences = []
    if (first.info.protocol, first.info.prompts) != (second.info.protocol, second.info.prompts):
        differences.append("protocol or prompts")
    if first.arm.setup is None or second.arm.setup is None:
        return differences
    own, other = dict(first.arm.setup), dict(second.arm.setup)
    ignored = set() if own["transcriber"] and other["transcriber"] else {"transcriber"}
    if any(condition_named(system.arm.condition).words for system in (first, second)):
        ignored |= {"sound", "sound_in_video", "clock", "chunk_seconds"}
    return differences + [name for name in own if name not in ignored and own[name] != other[name]]
