"""Add what judges and a witness would be asked to a dry run's estimate."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence

from anchor_av.core.items import Item
from anchor_av.core.requests import Reply
from anchor_av.core.results import Case, Response
from anchor_av.models.base import Model
from anchor_av.running.estimates import SHORT_REPLY_TOKENS, VERDICT_TOKENS
from anchor_av.running.limits import request_size
from anchor_av.running.planning import Task
from anchor_av.running.reuse import Reuse
from anchor_av.running.runner import Runner
from anchor_av.scoring.judges.panel import USUAL, Rubrics, planned_verdicts, request_about
from anchor_av.scoring.witness.asking import stand_in_trials, trial_size, unasked
from anchor_av.scoring.witness.testimony import WitnessTrial


def likely_cases(
    tasks: Iterable[Task], cases: Callable[[Item, Response], Iterable[Case]], tokens: int
) -> Counter[Case]:
    """Count the cases of replies still to come, as if each were right and `tokens` long."""
    items: dict[str, list[Item]] = {}
    for task in tasks:
        items.setdefault(task.item.id, []).append(task.item)
    found: Counter[Case] = Counter()
    for item, *others in items.values():
        text = "so " * tokens + f"\nFinal Answer: {item.answer or 'unknown'}"
        for case in cases(item, Response(reply=Reply(status="answered", text=text))):
            found[case] += 1 + len(others)
    return found


def estimate_verdicts(
    runner: Runner,
    judges: Sequence[Model],
    real: Iterable[Case],
    likely: Mapping[Case, int],
    rubrics: Rubrics = USUAL,
) -> None:
    """Add the `real` cases that are undecided, and each `likely` one as often as it says."""
    reuse, prompts = Reuse(runner.store), runner.prompts
    for judge in judges:
        runner.estimator.of(judge, "verdicts")
    planned = planned_verdicts(judges, real, likely, prompts, runner.store, rubrics)
    for judge, role, case, count in planned if judges else ():
        request = request_about(judge, case, prompts)
        if not reuse.find_call(judge, reuse.call_keys(judge, request)):
            runner.estimator.add(judge, role, request_size(request), VERDICT_TOKENS, count)


def estimate_witness(
    runner: Runner, witness: Model, trials: Iterable[WitnessTrial], coming: Iterable[Item]
) -> list[str]:
    """Add the witness's unasked trials, and return the caveats on them.

    `coming` has the item of each reply that is still to be bought.
    """
    runner.estimator.of(witness, "witness")
    guessed = [trial for item in coming for trial in stand_in_trials(item, witness)]
    asked = [*unasked(trials, runner.store), *guessed]
    for trial in asked:
        if not (trial.repeat and witness.profile.deterministic):
            size = trial_size(witness, trial, runner.prompts)
            runner.estimator.add(witness, "witness", size, SHORT_REPLY_TOKENS)
    caveats = {
        "The witness is counted for every reply still to come, though it is not asked about "
        "those that the reference grounds.": bool(guessed),
        "The witness's comparisons of open answers are not counted: up to three short requests "
        "for a reply.": any(not trial.item.options for trial in asked),
    }
    return [caveat for caveat, applies in caveats.items() if applies]
