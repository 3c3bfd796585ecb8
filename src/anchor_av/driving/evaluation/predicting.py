"""`anchor drive predict` and `anchor drive score`."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Literal

from anchor_av.api.estimates import VERDICT_TOKENS, CostEstimates
from anchor_av.api.reports import Output
from anchor_av.api.run import require_positive
from anchor_av.core.settings import Settings, validated
from anchor_av.driving.chain.prompt import build_request
from anchor_av.driving.evaluation.asking import (
    ask,
    delivered_recipes,
    earlier_recipes,
    make_arm,
    open_models,
    plan,
    require_known_pixels,
)
from anchor_av.driving.evaluation.cards import DrivingArm, DrivingInfo
from anchor_av.driving.evaluation.folder import is_driving_run
from anchor_av.driving.evaluation.judging import RUBRICS, MarkCase, passages
from anchor_av.driving.evaluation.runs import open_run
from anchor_av.driving.evaluation.scoring import mark, score_run
from anchor_av.driving.evaluation.selecting import Selection
from anchor_av.driving.records import Chain, Sample, Sighting
from anchor_av.driving.reporting.outputs import report_driving
from anchor_av.models.base import Model
from anchor_av.reporting.money import estimate_table, limit_tables
from anchor_av.reporting.report import Report
from anchor_av.running.calls import Caller, CallOptions
from anchor_av.running.config import read_config
from anchor_av.running.forecast import LONG_REPLY_TOKENS
from anchor_av.running.limits import RequestSize, request_size
from anchor_av.running.models import ModelPool
from anchor_av.running.prompts import Prompts
from anchor_av.running.store import open_store
from anchor_av.scoring.judges.cases import Case
from anchor_av.scoring.judges.panel import planned_verdicts, request_about

# MERGED `anchor drive predict --dry-run`.

_TRAJECTORY_TOKENS = 70


def estimate(
    selection: Selection,
    arms: Sequence[DrivingArm],
    models: Sequence[Model],
    judges: Sequence[Model],
    prompts: Prompts,
    out: Path,
    pace: CallOptions,
) -> Report:
    """What is left to buy, given what the run in `out` holds, if there is one."""
    quotes, stored = CostEstimates(pace.batch), 0
    over: dict[tuple[str, str], str] = {}
    # One panorama of each size stands for the others, which then need not be decoded.
    loads: dict[object, RequestSize] = {}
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
                    loads[kind] = request_size(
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
                load = request_size(request_about(judge, case, prompts))
                quotes.add(judge, role, load, VERDICT_TOKENS, count)
    tables = [estimate_table(quotes.all, max(reply_tokens.values())), *limit_tables(over)]
    notices = ["Dry run: nothing was called or written."]
    if stored:
        notices.append(f"Replies already stored, and not counted: {stored}.")
    if problems := selection.problems:
        notices.append(f"Frames that cannot be read: {len(problems)}. The first: {problems[0]}")
    return Report({t.name: t for t in tables}, tuple(notices), not (over or problems))


def _reply_tokens(arm: DrivingArm) -> int:
    return _TRAJECTORY_TOKENS if arm.style.chain == "trajectory" else LONG_REPLY_TOKENS


def _likely_cases(sample: Sample, arm: DrivingArm) -> Iterator[MarkCase]:
    """Those of a reply that finds every element, and words everything as the reference does."""
    if annotation := sample.annotation:
        elements = annotation.elements if arm.style.chain == "grounded" else ()
        sightings = tuple(Sighting(type=e.type, implication=e.implication) for e in elements)
        chain = Chain(sightings=sightings, reason=annotation.reason)
        for text in passages(annotation, chain, {n: n for n in range(len(elements))}, arm.style):
            yield from text.cases()


def predict(
    data: str | Path,
    models: str | Iterable[str],
    out: str | Path,
    *,
    judges: str | Iterable[str] = (),
    rated: bool = False,
    frames: str | Path | None = None,
    limit: int | None = None,
    chain: Literal["grounded", "ungrounded", "trajectory"] | None = None,
    max_side: int | None = None,
    temperature: float | None = None,
    max_tokens: int | None = None,
    concurrency: int = 8,
    batch: bool = False,
    max_cost: float | None = None,
    dry_run: bool = False,
    prompts: str | Path | None = None,
    config: str | Path | None = None,
) -> Report:
    """Ask each model to drive on every frame, score the replies, and write `out/report.html`.

    The same call again resumes: it buys nothing twice, and retries only what failed. A failed call
    or verdict raises nothing; it is counted in the report, whose `complete` is then false.

    Args:
        data: A folder with frame folders anywhere under it.
        rated: Ask only the frames that have rated trajectories.
        frames: A file that names the frames to ask.
        limit: Ask only the first so many frames. Those that the run already has stay in it.
        chain: What a model writes before its trajectory; `grounded` by default. A checkpoint from
            `train` is always asked as it was trained, and at its own size.
        max_side: The longer side of the panorama as sent; by default its own.
        max_cost: The most dollars that the run folder may have spent, earlier commands included.
        dry_run: Call and write nothing, and give an estimate of what is left to do as the report.
            It needs no keys.

    Raises:
        AnchorError: The run could not start.
    """
    require_positive(limit=limit)
    given = {"max_side": max_side, "temperature": temperature, "max_tokens": max_tokens}
    settings = validated(Settings, {k: v for k, v in given.items() if v is not None}, "Options")
    pace = CallOptions(concurrency, batch, max_cost)
    configured, templates = read_config(config), Prompts(prompts)
    selection = Selection(Path(data), frames, rated=rated, limit=limit)
    with ModelPool(configured, dry_run=dry_run) as cast:
        asked, panel = open_models(models, cast, configured, settings), cast.judges(judges)
        info = DrivingInfo(
            toolkit_version=version("anchor-av"),
            data=str(data),
            arms=tuple(make_arm(model, chain, max_side, templates) for model in asked),
            replaced_prompts=templates.replaced,
        )
        if dry_run:
            return estimate(selection, info.arms, asked, panel, templates, Path(out), pace)
        run = cast.enter_context(open_run(out, "create"))
        caller = Caller(run.store, cast.models, pace)
        wanted = plan(run, selection, info, asked)
        caller.try_out(panel, len(wanted))
        ask(run, wanted, asked, templates, caller)
        score_run(run, panel, templates, caller)
        caller.log_tally()
        return report_driving([Path(out)], Output())


def score(
    run: str | Path,
    *,
    judges: str | Iterable[str] = (),
    concurrency: int = 8,
    batch: bool = False,
    max_cost: float | None = None,
    prompts: str | Path | None = None,
    config: str | Path | None = None,
) -> Report:
    """Score a driving run's saved replies and write its report. No answer is bought.

    `judges` become the run's panel. With none, the saved verdicts stand and no call is made.
    """
    pace = CallOptions(concurrency, batch, max_cost)
    configured, templates = read_config(config), Prompts(prompts)
    with open_run(run, "write") as opened, ModelPool(configured) as cast:
        panel = cast.judges(judges)
        caller = Caller(opened.store, panel, pace)
        score_run(opened, panel, templates, caller)
        caller.log_tally()
        return report_driving([Path(run)], Output())
