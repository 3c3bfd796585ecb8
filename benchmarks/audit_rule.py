"""The audit's stopping rule on simulated answers, for more cases than real clips leave time for.

Usage: python benchmarks/audit_rule.py [VERDICTS_FOR_EACH_MODEL]

The models are those of audit_verdicts.py at their hardest: they guess, and slip 1 time in 10.
"""

import random
import sys
from collections import Counter
from itertools import product

from anchor_av.core.results import TRIAL_KINDS, Audit, AuditTerms, Trial
from anchor_av.scoring.audit.verdicts import MOST_TRIALS, decide, next_round

TERMS = AuditTerms(repeats=None, seed=0, margin=0.5, judges=())
SLIPS = 0.1
# The trials in which a model that deserves each verdict knows its answer.
KNOWS = {
    "relied on": {"repeat", "control hidden", "cited kept"},
    "redundant": {"repeat", "control hidden", "cited kept", "cited hidden"},
    "wrong reasons": {"repeat", "control hidden", "cited hidden"},
    "prior-driven": set(TRIAL_KINDS),
    "inconclusive": {"repeat"},
    "too wide to test": {"repeat"},
}


def simulate(deserved: str, options: int, chance: random.Random) -> tuple[Audit, int]:
    """An audit and its rounds. An open question is taken to have five likely answers."""

    def answer(kind: str) -> int:
        knows = kind in KNOWS[deserved] and chance.random() >= SLIPS
        return 0 if knows else chance.randrange(options or 5)

    wide = deserved == "too wide to test"
    turns = tuple(number % (options or 1) for number in range(MOST_TRIALS))
    places = dict.fromkeys(("blind", "repeat") if wide else TRIAL_KINDS, turns)
    original, trials, wanted, rounds = answer("repeat"), [], Counter(places.keys()), 0
    while wanted:
        for kind in wanted.elements():
            outcome = "same" if answer(kind) == original else "changed"
            place = turns[sum(trial.kind == kind for trial in trials)]
            trials.append(Trial(kind=kind, recipe="", outcome=outcome, place=place))
        wanted, rounds = next_round(trials, places, wide, options, TERMS.margin), rounds + 1
    return decide(trials, ["visual"] * wide, TERMS, options), rounds


def main(count: str = "200") -> None:
    print("| Options | False | Inconclusive | Trials | Rounds, mean and most |")
    for options in (2, 3, 4, 8, 0):
        chance, total, rounds = random.Random(options), Counter(), []
        for deserved, _ in product(KNOWS, range(int(count))):
            audit, taken = simulate(deserved, options, chance)
            rounds.append(taken)
            total["trials"] += len(audit.trials)
            if audit.verdict != deserved:
                total["unsure" if audit.verdict == "inconclusive" else "false"] += 1
        false, unsure, trials = (
            total[name] / len(rounds) for name in ("false", "unsure", "trials")
        )
        print(
            f"| {options or 'Open'} | {false:.1%} | {unsure:.1%} | {trials:.1f} | "
            f"{sum(rounds) / len(rounds):.1f}, {max(rounds)} |",
            flush=True,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
