"""`anchor drive predict` and `anchor drive score`."""

from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path
from typing import Literal

from anchor_av.core.settings import Settings, validated
from anchor_av.driving.evaluation.arms import make_arm, open_models
from anchor_av.driving.evaluation.asking import ask, plan
from anchor_av.driving.evaluation.cards import DrivingInfo
from anchor_av.driving.evaluation.estimating import estimate
from anchor_av.driving.evaluation.runs import open_run
from anchor_av.driving.evaluation.scoring import score_run
from anchor_av.driving.evaluation.selecting import Selection
from anchor_av.driving.reporting.outputs import report_driving
from anchor_av.reporting.report import Report
from anchor_av.running.calls import Caller, Pace
from anchor_av.running.config import read_config
from anchor_av.running.prompts import Prompts
from anchor_av.workflows.casting import Cast
from anchor_av.workflows.evaluation import require_positive
from anchor_av.workflows.reports import Output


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
    pace = Pace(concurrency, batch, max_cost)
    configured, templates = read_config(config), Prompts(prompts)
    selection = Selection(Path(data), frames, rated=rated, limit=limit)
    with Cast(configured, dry_run=dry_run) as cast:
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
    pace = Pace(concurrency, batch, max_cost)
    configured, templates = read_config(config), Prompts(prompts)
    with open_run(run, "write") as opened, Cast(configured) as cast:
        panel = cast.judges(judges)
        caller = Caller(opened.store, panel, pace)
        score_run(opened, panel, templates, caller)
        caller.log_tally()
        return report_driving([Path(run)], Output())
