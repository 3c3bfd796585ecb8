"""`anchor judges check`."""

import json
from collections.abc import Iterable
from pathlib import Path

from anchor_av.api.reports import write_output
from anchor_av.api.run import require_positive
from anchor_av.core.errors import DataError, SetupError
from anchor_av.formats.dataset import Dataset, read_dataset
from anchor_av.reporting.judges.checks import check_tables, trial_rows
from anchor_av.reporting.report import Report
from anchor_av.reporting.tables import METRICS
from anchor_av.running.calls import Caller, CallOptions
from anchor_av.running.config import read_config
from anchor_av.running.models import ModelPool
from anchor_av.running.prompts import Prompts
from anchor_av.running.store import open_store
from anchor_av.scoring.judges.panel import collect_verdicts, inability
from anchor_av.scoring.judges.trials import BUNDLED, JudgeTrial, cases_of, plant


def check_judges(
    judges: str | Iterable[str],
    data: str | Path | None = None,
    out: str | Path | None = None,
    *,
    limit: int | None = None,
    seed: int = 0,
    margin: float = 0.5,
    concurrency: int = 8,
    prompts: str | Path | None = None,
    config: str | Path | None = None,
) -> Report:
    """Measure how often each judge catches planted faults and ignores harmless changes.

    A failed verdict raises nothing; it is counted in the report, whose `complete` is then false.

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
    pace = CallOptions(concurrency)
    if not 0 < margin <= 4:
        raise SetupError(f"`margin` must be above 0 and at most 4, not {margin:g}.")
    configured, templates = read_config(config), Prompts(prompts)
    dataset = read_dataset(data or BUNDLED)
    trials, notices = _trials(dataset, limit, seed)
    cases = cases_of(trials)
    with ModelPool(configured) as cast:
        panel = cast.judges(judges, reasons=False)
        if not panel:
            raise SetupError("Name at least one judge.")
        store = cast.enter_context(open_store(out, "create"))
        if store.find_info():
            raise SetupError(f"{out} holds a run. Give the check a folder of its own.")
        caller = Caller(store, panel, pace)
        verdicts = collect_verdicts(panel, cases, templates, caller)
        caller.log_tally()
    notices += dict.fromkeys(
        f"{judge.name} gives no {METRICS[case.facet].title}. {reason}"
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
