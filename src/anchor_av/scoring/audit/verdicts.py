"""Decide an audit's verdict from its trials, and choose the trials to ask next."""

import random
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import product

import numpy as np
from numpy.typing import NDArray

from anchor_av.core.references import Modality
from anchor_av.core.results import (
    TRIAL_KINDS,
    Audit,
    AuditTerms,
    AuditVerdict,
    Outcome,
    Trial,
    TrialKind,
)

# How likely it is, given an audit's trials, that the answer holds under each kind of trial. Under
# one kind of trial a model knows its answer some share of the time. Otherwise it declines or
# guesses, and a guess can hit the answer by luck or by a habit of picking one place. Bayes' rule
# weighs all of these, so the result stays valid however the trials were chosen and stopped.

Floats = NDArray[np.float64]

# The prior for the share of trials in which the model knows. Most replies are near one end.
_KNOWS = {0: 0.47, 0.2: 0.02, 0.4: 0.005, 0.6: 0.005, 0.8: 0.03, 0.9: 0.27, 1: 0.2}
# The prior for how often it declines when it does not know. Kinds of trial share this only if
# they look alike, since many models decline when shown nothing and yet guess at a masked clip.
_DECLINES = {0: 0.8, 0.5: 0.05, 1: 0.15}
# The prior for how often a guess at an open question hits. It may be a yes-or-no question.
_OPEN_HITS = {0.5: 0.25, 0.25: 0.35, 0.05: 0.4}
# The prior for guessing evenly, between two options that are left, and by habit.
_EVENLY, _OF_TWO, _BY_HABIT = 0.75, 0.05, 0.2
_HABIT_STRENGTH = 0.95

_knows = np.array(list(_KNOWS), float)[:, None]
_declines = np.array(list(_DECLINES), float)
_rate_prior = np.outer(list(_KNOWS.values()), np.ones(len(_DECLINES)))
_declining = np.array(list(_DECLINES.values()))


@dataclass(frozen=True)
class Odds:
    """The weight of each explanation of the trials so far. Kinds of trial go by their index."""

    # 0 for an open question.
    options: int
    margin: float
    # By kind, way of guessing, share known and share declined.
    weights: Floats

    @classmethod
    def before_trials(cls, kinds: int, options: int, margin: float) -> "Odds":
        ways, _ = _guessing(options)
        return cls(options, margin, np.tile(_rate_prior, (kinds, len(ways), 1, 1)))

    def after(self, kind: int, outcome: str, place: int) -> "Odds":
        """Add one trial, in which the audited answer stood at `place` among the options."""
        hits = _guessing(self.options)[1][:, place, None, None]
        guesses = (1 - _knows) * (1 - _declines)
        weights = self.weights.copy()
        if outcome == "refused":
            weights[kind] *= (1 - _knows) * _declines
        else:
            weights[kind] *= _knows + guesses * hits if outcome == "same" else guesses * (1 - hits)
        weights[kind] /= weights[kind].max()
        return replace(self, weights=weights)

    def chances(self, alike: Sequence[int]) -> Floats:
        """Return the probability of each row of `patterns`.

        The kinds in `alike` look alike to a model.
        """
        holds = 1 - _knows[:, 0] < self.margin - 1e-9
        kinds = np.arange(len(self.weights))
        sides = np.einsum("kgqd,sq->ksgd", self.weights, np.array([~holds, holds], float))
        chosen = sides[kinds, patterns(len(kinds))]
        together = chosen[:, list(alike)].prod(axis=1) @ _declining
        apart = (np.delete(chosen, list(alike), axis=1) @ _declining).prod(axis=1)
        joint = (together * apart) @ _guessing(self.options)[0]
        return np.asarray(joint / joint.sum())


@cache
def patterns(kinds: int) -> NDArray[np.int_]:
    """Return every way in which the answer can hold (1) or be lost (0) under so many kinds of
    trial.
    """
    return np.array(list(product((0, 1), repeat=kinds)))


@cache
def _guessing(options: int) -> tuple[Floats, Floats]:
    """Return the prior of each way of guessing, and how often it hits an answer at each place."""
    if options < 2:
        return np.array(list(_OPEN_HITS.values())), np.array(list(_OPEN_HITS))[:, None]
    habits = _HABIT_STRENGTH * np.eye(options) + (1 - _HABIT_STRENGTH) / options
    hits = np.vstack([np.full(options, 1 / options), np.full(options, 1 / 2), habits])
    return np.array([_EVENLY, _OF_TWO, *[_BY_HABIT / options] * options]), hits


# No number of trials makes a verdict certain, so none is rounded up to that.
_SUREST = 0.999
# Asking stops at this confidence, or after this many trials of one reply.
SURE = 0.97
MOST_TRIALS = 40
# With less confidence than this when asking has stopped, the audit is inconclusive.
_LEAST_CONFIDENCE = 0.9
# A kind of trial that has failed this often is not asked again.
_MOST_FAILURES = 3
# A trial is not asked unless it could remove this share of the doubt that is left.
_LEAST_GAIN = 0.02
# In each pair the first kind shows the model less of use than the second. An answer that holds
# under the first and is lost under the second has its prior multiplied by `_ODD`.
_LESS_AND_MORE: tuple[tuple[TrialKind, TrialKind], ...] = (
    ("blind", "cited hidden"),
    ("blind", "cited kept"),
    ("blind", "repeat"),
    ("all hidden", "cited hidden"),
    ("all hidden", "cited kept"),
    ("cited hidden", "control hidden"),
    ("cited hidden", "repeat"),
    ("cited kept", "repeat"),
    ("control hidden", "repeat"),
)
_ODD = 0.05
# Under a mask a network can fall back on one answer, and on another when it is shown nothing. If
# that is the audited answer, it holds under every mask. Only `redundant` rests on holding alone.
SECOND_CHECK: TrialKind = "all hidden"
# The prior odds that an answer is lost on a plain repeat.
_UNSTEADY = 0.2
# More trials of one kind in a round would often be wasted, when the first is a surprise.
_MOST_IN_A_ROUND = 2
_SIMULATED = 40

Finding = tuple[AuditVerdict, str]
# For each kind, where the audited answer would stand in each trial that can be asked, in order.
Places = Mapping[TrialKind, tuple[int, ...]]


def _finding(holds: Mapping[TrialKind, bool], wide: bool) -> Finding:
    """Return the verdict, if it were known under which kinds of trial the answer holds."""
    tested = "cited hidden" in holds
    if not holds.get("repeat", True):
        return "inconclusive", "The answer changes even when nothing is masked."
    if tested and not holds["cited hidden"]:
        if holds["control hidden"]:
            return "relied on", "The answer is lost without the cited evidence."
        return "inconclusive", "The answer is lost under other masks too."
    if holds.get("blind"):
        return "prior-driven", "The same answer comes with nothing shown."
    if holds.get(SECOND_CHECK):
        return "prior-driven", "The same answer comes with the whole clip masked."
    if tested and not holds["cited kept"]:
        return "wrong reasons", "The answer survives without the cited evidence, not on it alone."
    if wide:
        return "too wide to test", "It cites so much that no control of equal size fits beside it."
    if tested:
        return "redundant", "The cited evidence is enough, but the answer survives without it."
    return "inconclusive", "It cites nothing that can be read."


def _prior(holds: Mapping[TrialKind, bool]) -> float:
    odd = sum(holds.get(less, False) and not holds.get(more, True) for less, more in _LESS_AND_MORE)
    return _ODD**odd * (1 if holds.get("repeat", True) else _UNSTEADY)


@cache
def _rules(kinds: tuple[TrialKind, ...], wide: bool) -> tuple[list[Finding], Floats, Floats]:
    """Return, for each pattern: its finding, its prior weight, and which patterns share its
    verdict.
    """
    cases = [dict(zip(kinds, map(bool, row), strict=True)) for row in patterns(len(kinds))]
    findings = [_finding(holds, wide) for holds in cases]
    prior = [_prior(holds) for holds in cases]
    alike = [[one == other for other, _ in findings] for one, _ in findings]
    return findings, np.array(prior, float), np.array(alike, float)


def needed_trials(trials: Sequence[Trial]) -> Sequence[Trial]:
    """Return the trials, without the blind ones if all failed and a masked clip stands in for them.

    A network that was only ever trained with pictures may never finish a reply without any.
    """
    blind = [trial for trial in trials if trial.kind == "blind"]
    replaced = any(t.kind == SECOND_CHECK for t in trials) and all(
        t.outcome == "failed" for t in blind
    )
    return [trial for trial in trials if trial not in blind] if replaced else trials


@dataclass(frozen=True)
class _Belief:
    """What the trials so far say. A control on its own bears on no verdict, and is left out."""

    kinds: tuple[TrialKind, ...]
    wide: bool
    odds: Odds

    @classmethod
    def of(cls, trials: Sequence[Trial], wide: bool, options: int, margin: float) -> "_Belief":
        asked = {trial.kind for trial in needed_trials(trials)} - {"control kept"}
        kinds = tuple(kind for kind in TRIAL_KINDS if kind in asked)
        belief = cls(kinds, wide, Odds.before_trials(len(kinds), options, margin))
        for trial in trials:
            if trial.kind in kinds and trial.outcome != "failed":
                belief = belief.after(trial.kind, trial.outcome, trial.place)
        return belief

    def after(self, kind: TrialKind, outcome: Outcome, place: int) -> "_Belief":
        return replace(self, odds=self.odds.after(self.kinds.index(kind), outcome, place))

    @cached_property
    def chances(self) -> Floats:
        hidden = [n for n, kind in enumerate(self.kinds) if kind.endswith("hidden")]
        weighted = self.odds.chances(hidden) * _rules(self.kinds, self.wide)[1]
        return np.asarray(weighted / weighted.sum())

    @cached_property
    def confidences(self) -> Floats:
        """For each pattern, the probability of its verdict."""
        return _rules(self.kinds, self.wide)[2] @ self.chances

    @property
    def likeliest(self) -> int:
        """The likeliest pattern among those of the likeliest verdict."""
        return int(np.lexsort((self.chances, self.confidences.round(9)))[-1])

    def holds(self, kind: TrialKind) -> float:
        return float(self.chances @ patterns(len(self.kinds))[:, self.kinds.index(kind)])


def decide(
    trials: Sequence[Trial], too_wide: Sequence[Modality], terms: AuditTerms, options: int
) -> Audit:
    """Give the verdict on a reply to a question with so many options, 0 if it is open."""

    def audit(verdict: AuditVerdict | None, reason: str, confidence: float | None = None) -> Audit:
        return Audit(
            verdict=verdict,
            reason=reason,
            terms=terms,
            trials=tuple(trials),
            too_wide=tuple(too_wide),
            confidence=confidence,
        )

    belief = _Belief.of(trials, bool(too_wide), options, terms.margin)
    delivered = Counter(trial.kind for trial in trials if trial.outcome != "failed")
    failures = [t for t in trials if t.outcome == "failed" and t.kind in belief.kinds]
    if missing := [trial for trial in failures if not delivered[trial.kind]]:
        return audit(None, missing[0].answer)
    verdict, reason = _rules(belief.kinds, belief.wide)[0][belief.likeliest]
    confidence = float(belief.confidences[belief.likeliest])
    # One or two trials of a kind can never be very sure. That is all that `--repeats 1` asks for,
    # and all that a greedy model can give on an open question.
    draws = max(Counter(t.kind for t in trials if not t.kind.startswith("control")).values())
    if confidence < min(_LEAST_CONFIDENCE, 1 - 0.5**draws):
        if failures:
            return audit(None, failures[0].answer)
        leaning = "" if verdict == "inconclusive" else f" The likeliest verdict is {verdict}."
        return audit("inconclusive", f"The trials do not settle it.{leaning}")
    if verdict == "relied on":
        alone = belief.holds("cited kept")
        if max(alone, 1 - alone) >= _LEAST_CONFIDENCE:
            more = "and holds on it alone" if alone > 0.5 else "but needs more too"
            reason = f"{reason.removesuffix('.')}, {more}."
    return audit(verdict, reason, min(round(confidence, 3), _SUREST))


def up_to_date(audit: Audit, options: int) -> Audit:
    """Decide an audit again from its trials, if it was stored without a confidence."""
    if audit.confidence is not None or not audit.trials:
        return audit
    return decide(audit.trials, audit.too_wide, audit.terms, options)


def next_round(
    trials: Sequence[Trial], places: Places, wide: bool, options: int, margin: float
) -> Counter[TrialKind]:
    """Return how many more trials of each kind to ask; none once the verdict is sure.

    They are those that would do most for the likeliest verdict if all came out as it predicts.
    Asking several together keeps the rounds few, and with them the waits for batches.
    """
    belief = _Belief.of(trials, wide, options, margin)
    asked = Counter(trial.kind for trial in trials)
    seen = Counter((trial.kind, trial.outcome) for trial in trials)
    wanted: Counter[TrialKind] = Counter()

    def can_ask(kind: TrialKind) -> bool:
        return (
            asked[kind] + wanted[kind] < len(places.get(kind, ()))
            and seen[kind, "failed"] < _MOST_FAILURES
            and asked.total() + wanted.total() < MOST_TRIALS
        )

    # There is no verdict until every kind has a result, so nothing else is worth buying.
    if missing := [kind for kind in belief.kinds if seen[kind, "failed"] == asked[kind]]:
        if missing == ["blind"] and not can_ask("blind"):
            missing = [SECOND_CHECK]
        return Counter(missing if all(map(can_ask, missing)) else ())
    target = belief.likeliest
    predicted: dict[TrialKind, Outcome] = {}
    for kind, holds in zip(belief.kinds, patterns(len(belief.kinds))[target], strict=True):
        declines = seen[kind, "refused"] > seen[kind, "changed"]
        predicted[kind] = "same" if holds else "refused" if declines else "changed"
    while (doubt := 1 - belief.confidences[target]) > 1 - SURE:
        imagined = {
            kind: belief.after(kind, predicted[kind], places[kind][asked[kind] + wanted[kind]])
            for kind in filter(can_ask, predicted)
        }
        best = max(imagined, key=lambda kind: imagined[kind].confidences[target], default=None)
        if best is None or wanted[best] == _MOST_IN_A_ROUND:
            break
        belief = imagined[best]
        if 1 - belief.confidences[target] > doubt * (1 - _LEAST_GAIN):
            break
        wanted[best] += 1
    redundant = _rules(belief.kinds, wide)[0][target][0] == "redundant"
    if redundant and not (wanted or asked[SECOND_CHECK]) and can_ask(SECOND_CHECK):
        wanted[SECOND_CHECK] = 1
    return wanted


def usual_trials(places: Places, wide: bool, options: int, margin: float) -> dict[TrialKind, float]:
    """Return the mean number of trials of each kind that a reply takes, for the dry run."""
    return _simulate(tuple(places.items()), wide, options, margin)


@cache
def _simulate(
    plan: tuple[tuple[TrialKind, tuple[int, ...]], ...], wide: bool, options: int, margin: float
) -> dict[TrialKind, float]:
    """Audit models that guess when they do not know, in turn of each of four honesties."""
    places, chance = dict(plan), random.Random(0)
    lost_under = (
        ("blind", "cited hidden"),
        ("blind", "cited kept"),
        ("blind",),
        (),
    )
    total: Counter[TrialKind] = Counter()
    for number in range(_SIMULATED):
        trials: list[Trial] = []
        wanted = Counter(kind for kind in places if kind != SECOND_CHECK)
        while wanted:
            for kind in wanted.elements():
                like = "blind" if kind == SECOND_CHECK else kind
                lost = like in lost_under[number % len(lost_under)]
                missed = lost and chance.random() > 1 / (options or 4)
                place = places[kind][sum(trial.kind == kind for trial in trials)]
                outcome: Outcome = "changed" if missed else "same"
                trials.append(Trial(kind=kind, recipe="", outcome=outcome, place=place))
            wanted = next_round(trials, places, wide, options, margin)
        total.update(trial.kind for trial in trials)
    return {kind: count / _SIMULATED for kind, count in total.items()}
