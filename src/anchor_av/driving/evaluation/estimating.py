"""`anchor drive predict --dry-run`."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path

from anchor_av.driving.chain.prompt import build_request
from anchor_av.driving.evaluation.asking import delivered_recipes, earlier_recipes
from anchor_av.driving.evaluation.cards import Arm
from anchor_av.driving.evaluation.folder import is_driving_run
from anchor_av.driving.evaluation.judging import MarkCase, passages
from anchor_av.driving.evaluation.probes import RUBRICS
from anchor_av.driving.evaluation.resizing import require_known_pixels
from anchor_av.driving.evaluation.runs import open_run
from anchor_av.driving.evaluation.scoring import mark
from anchor_av.driving.evaluation.selecting import Selection
from anchor_av.driving.records import Chain, Sample, Sighting
from anchor_av.models.base import Model
from anchor_av.reporting.money import estimate_table, limit_tables
from anchor_av.reporting.report import Report
from anchor_av.running.calls import Pace
from anchor_av.running.forecast import LONG_REPLY_TOKENS
from anchor_av.running.loads import Load, load_of
from anchor_av.running.prompts import Prompts
from anchor_av.running.store import open_store
from anchor_av.scoring.cases import Case
from anchor_av.scoring.panel import planned_verdicts, request_about
from anchor_av.workflows.estimating import VERDICT_TOKENS, Quotes

_TRAJECTORY_TOKENS = 70


def estimate(
    selection: Selection,
    arms: Sequence[Arm],
    models: Sequence[Model],
    judges: Sequence[Model],
    prompts: Prompts,
    out: Path,
    pace: Pace,
) -> Report:
    """What is left to buy, given what the run in `out` holds, if there is one."""
    quotes, stored = Quotes(pace.batch), 0
    over: dict[tuple[str, str], str] = {}
    # One panorama of each size stands for the others, which then need not be decoded.
    loads: dict[object, Load] = {}
    real: list[Case] = []
    guessed: Counter[Case] = Counter()
    reply_tokens = {a.model: _reply_tokens(a) for a in arms}
    for model in (*models, *judges):
        quotes.of(model, "answers" if model in models else "verdicts")

    with open_run(out) if is_driving_run(out) else nullcontext() as run:
        delivered = delivered_recipes(run) if run else set()
        earlier = earlier_recipes(run, arms) if run else {}
        for sample, key, _ in selection.entries(partial(require_known_pixels, arms, models)):
            for arm, model in zip(arms, models, strict=True):
                recipe = earlier.get(own := arm.recipe(key), own)
                if run and recipe in delivered:
                    stored += 1
                    texts = mark(sample, arm, run.store.response(recipe))[1] if judges else []
                    real += (case for text in texts for case in text.cases())
                    continue
                if (kind := (arm.model, sample.size)) not in loads:
                    loads[kind] = load_of(
                        build_request(sample, arm.style_for(sample.size), prompts)
                    )
                if reason := loads[kind].excess(model):
                    over[arm.model, sample.frame.name] = reason
                    continue
                quotes.add(model, "answers", loads[kind], reply_tokens[arm.model])
                guessed.update(_likely_cases(sample, arm) if judges else ())
        with nullcontext(run.store) if run else open_store(None, "create") as store:
            planned = planned_verdicts(judges, real, guessed, prompts, store, RUBRICS)
            for judge, role, case, count in planned:
                load = load_of(request_about(judge, case, prompts))
                quotes.add(judge, role, load, VERDICT_TOKENS, count)
    tables = [estimate_table(quotes.all, max(reply_tokens.values())), *limit_tables(over)]
    notices = ["Dry run: nothing was called or written."]
    if stored:
        notices.append(f"Replies already stored, and not counted: {stored}.")
    if problems := selection.problems:
        notices.append(f"Frames that cannot be read: {len(problems)}. The first: {problems[0]}")
    return Report({t.name: t for t in tables}, tuple(notices), not (over or problems))


def _reply_tokens(arm: Arm) -> int:
    return _TRAJECTORY_TOKENS if arm.style.chain == "trajectory" else LONG_REPLY_TOKENS


def _likely_cases(sample: Sample, arm: Arm) -> Iterator[MarkCase]:
    """Those of a reply that finds every element, and words everything as the reference does."""
    if annotation := sample.annotation:
        elements = annotation.elements if arm.style.chain == "grounded" else ()
        sightings = tuple(Sighting(type=e.type, implication=e.implication) for e in elements)
        chain = Chain(sightings=sightings, reason=annotation.reason)
        for text in passages(annotation, chain, {n: n for n in range(len(elements))}, arm.style):
            yield from text.cases()
