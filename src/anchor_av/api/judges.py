"""`anchor judges check`."""

import json
from pathlib import Path

from anchor_av.benchmarks.registry import read_dataset
from anchor_av.core.errors import DataError, SetupError
from anchor_av.core.settings import require_positive
from anchor_av.formats.dataset import Dataset
from anchor_av.reporting.judges.checks import check_tables, trial_rows
from anchor_av.reporting.money import estimate_report
from anchor_av.reporting.outputs import write_output
from anchor_av.reporting.report import Report
from anchor_av.running.estimates import VERDICT_TOKENS
from anchor_av.running.models import Models
from anchor_av.running.runner import Runner
from anchor_av.scoring.judges.panel import collect_verdicts, inability
from anchor_av.scoring.judges.trials import BUNDLED, JudgeTrial, cases_of, plant
from anchor_av.scoring.scores import SCORES


def check_judges(
    judges: Models,
    data: str | Path | None = None,
    out: str | Path | None = None,
    *,
    limit: int | None = None,
    seed: int = 0,
    margin: float = 0.5,
    concurrency: int = 8,
    batch: bool = False,
    max_cost: float | None = None,
    dry_run: bool = False,
    prompts: str | Path | None = None,
    config: str | Path | None = None,
) -> Report:
    """Measure how often each judge catches planted faults and ignores harmless changes.

    A failed verdict raises nothing; it is counted in the report, whose `complete` is then false.
    The arguments that are not listed are those of `run`.

    Args:
        judges: The models to check.
        data: Items with reference traces; their media is not needed. By default the bundled ones.
        out: A folder that keeps the verdicts, so that the same call resumes, and `trials.jsonl`.
        limit: Use only the first so many items that have a reference trace.
        seed: Decides which fault or wording each item gets.
        margin: The least change in a rating that counts as one.

    Raises:
        AnchorError: The check could not start.
    """
    require_positive(limit=limit)
    if not 0 < margin <= 4:
        raise SetupError(f"`margin` must be above 0 and at most 4, not {margin:g}.")
    dataset = read_dataset(data or BUNDLED)
    trials, notices = _trials(dataset, limit, seed)
    cases = cases_of(trials)
    with Runner(
        concurrency=concurrency,
        batch=batch,
        max_cost=max_cost,
        dry_run=dry_run,
        prompts=prompts,
        config=config,
    ) as runner:
        panel = runner.models.judges(judges, reasons=False)
        if not panel:
            raise SetupError("Name at least one judge.")
        if batch and out is None and not dry_run:
            raise SetupError("A batch outlives its command. Give -o a folder to collect it in.")
        if runner.open(out).find_info():
            raise SetupError(f"{out} holds a run. Give the check a folder of its own.")
        runner.estimator.role, runner.estimator.reply_tokens = "verdicts", VERDICT_TOKENS
        verdicts = collect_verdicts(panel, cases, runner.prompts, runner.caller)
        if dry_run:
            return estimate_report(runner, *notices)
    notices += dict.fromkeys(
        f"{judge.name} gives no {SCORES[case.facet].title}. {reason}"
        for judge in panel
        for case in cases
        if (reason := inability(judge, case))
    )
    path = None if out is None else Path(out) / "trials.jsonl"
    if path:
        write_output(path, (json.dumps(row) + "\n" for row in trial_rows(trials, verdicts)))
    tables = {table.name: table for table in check_tables(trials, verdicts, margin)}
    set_aside = [f"Set aside: {p}" for p in dataset.problems if p.severity == "error"]
    complete = not set_aside and "failures" not in tables
    return Report(tables, (*notices, *set_aside), complete, path)


def _trials(dataset: Dataset, limit: int | None, seed: int) -> tuple[list[JudgeTrial], list[str]]:
    if not dataset.items:
        raise DataError(problem for problem in dataset.problems if problem.severity == "error")
    planted: list[list[JudgeTrial]] = []
    traceless = 0
    for item in dataset.items:
        if len(planted) == limit:
            break
        if own := list(plant(item, seed)):
            planted.append(own)
        else:
            traceless += 1
    if not planted:
        raise SetupError(
            f"No item in {dataset.file} has reference steps to plant faults in. Give items with a "
            "`reference` or a `trace`, or name no data to use the bundled ones."
        )
    notices = [f"Items left out for want of reference steps: {traceless}."] if traceless else []
    return [trial for own in planted for trial in own], notices
