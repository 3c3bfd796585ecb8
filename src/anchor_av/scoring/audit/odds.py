"""How likely it is, given an audit's trials, that the answer holds under each kind of trial.

Under one kind of trial a model knows its answer some share of the time. Otherwise it declines or
guesses, and a guess can hit the answer by luck or by a habit of picking one place. Bayes' rule
weighs all of these, so the result stays valid however the trials were chosen and stopped.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import product

import numpy as np
from numpy.typing import NDArray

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
_prior = np.outer(list(_KNOWS.values()), np.ones(len(_DECLINES)))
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
        return cls(options, margin, np.tile(_prior, (kinds, len(ways), 1, 1)))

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
        """The probability of each row of `patterns`. The kinds in `alike` look alike to a model."""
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
    """Every way in which the answer can hold (1) or be lost (0) under so many kinds of trial."""
    return np.array(list(product((0, 1), repeat=kinds)))


@cache
def _guessing(options: int) -> tuple[Floats, Floats]:
    """The prior of each way of guessing, and how often it hits an answer at each place."""
    if options < 2:
        return np.array(list(_OPEN_HITS.values())), np.array(list(_OPEN_HITS))[:, None]
    habits = _HABIT_STRENGTH * np.eye(options) + (1 - _HABIT_STRENGTH) / options
    hits = np.vstack([np.full(options, 1 / options), np.full(options, 1 / 2), habits])
    return np.array([_EVENLY, _OF_TWO, *[_BY_HABIT / options] * options]), hits
