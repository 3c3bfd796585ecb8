"""`anchor audit`."""

import shlex
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from anchor_av.api.estimates import CostEstimator
from anchor_av.api.jobs import Tags, tagged
from anchor_av.api.reports import Output, report_questions
from anchor_av.api.run import require_positive
from anchor_av.benchmarks.registry import find_protocol
from anchor_av.core.errors import SetupError
from anchor_av.core.results import Arm, AuditTerms, RunInfo
from anchor_av.models.base import Model
from anchor_av.reporting.report import Report
from anchor_av.running.asking import Asker
from anchor_av.running.calls import Caller, CallOptions
from anchor_av.running.conditions import CONDITIONS, expand
from anchor_av.running.config import read_config
from anchor_av.running.forecast import Forecast
from anchor_av.running.models import ModelPool, listed
from anchor_av.running.planning import Task, Unplayable, plan
from anchor_av.running.progress import log
from anchor_av.running.prompts import Prompts
from anchor_av.running.sources import Library
from anchor_av.running.store import RowKey, Store, open_store
from anchor_av.scoring.audit.auditor import Auditor
from anchor_av.scoring.audit.verdicts import MOST_TRIALS


def audit(
    run: str | Path,
    *,
    models: str | Iterable[str] = (),
    conditions: str | Iterable[str] = (),
    judges: str | Iterable[str] = (),
    repeats: int | None = None,
    seed: int = 0,
    tags: Tags | None = None,
    limit: int | None = None,
    concurrency: int = 8,
    batch: bool = False,
    max_cost: float | None = None,
    dry_run: bool = False,
    ray: str | None = None,
    gpus_per_worker: float | None = None,
    prompts: str | Path | None = None,
    config: str | Path | None = None,
) -> Report:
    """Test each reply's own citations by asking again without them, and write the report.

    Each reply is asked again until its verdict is sure: about 12 times with four options, and at
    most 40. The same call again resumes.
    The arguments that are not listed are those of `run`.

    Args:
        run: A run whose protocol asked for citations.
        models: Audit only these; by default all.
        conditions: Audit only these; by default all that leave the media unmarked.
        judges: Who compares open answers by meaning; by default those of an earlier audit, or
            else the run's panel.
        repeats: Ask this many trials of each of the six kinds, however sure the verdict is.
        seed: Places the control masks and orders the options.
        tags: Audit only the items that have these.
        limit: Audit only the first so many items.
    """
    require_positive(repeats=repeats, limit=limit)
    pace = CallOptions(concurrency, batch, max_cost)
    configured, templates = read_config(config), Prompts(prompts)
    with (
        open_store(run, "read" if dry_run else "write") as store,
        ModelPool(configured, ray, gpus_per_worker, dry_run=dry_run) as cast,
    ):
        info = store.info()
        arms = _auditable(info, listed(models), listed(conditions), run)
        protocol = find_protocol(info.protocol)
        if templates.asking_key(protocol) != info.prompts:
            raise SetupError(
                f"{run} was asked with other prompts than these, so a changed answer would prove "
                "nothing. Give the same --prompts, or run it again with this version."
            )
        items = tagged(list(store.items().values()), tags)[:limit]
        library = Library(items, {}, cast.footage)
        sessions, skipped = [], 0
        for own in _by_model(arms):
            tasks, lost = _tasks(store, plan(info, own, items, library))
            sessions.append((*_reopen(cast, own), tasks))
            skipped += lost
        if skipped:
            log.warning("Not audited, because their media is gone or has changed: %d.", skipped)
        if not any(tasks for *_, tasks in sessions):
            raise SetupError(f"{run} has no delivered reply whose media is in place. Run it again.")
        needs_judge = any(not task.item.options for *_, tasks in sessions for task in tasks)
        earlier = next((a.terms.judges for a in store.audits().values() if a.terms.judges), ())
        names = tuple(listed(judges)) or earlier or info.judges
        panel = cast.judges(names) if needs_judge else []
        if needs_judge and not panel:
            log.warning("Open answers that differ in wording need --judge, and will fail without.")
        rules = configured.rules or info.rules
        terms = AuditTerms(repeats=repeats, seed=seed, margin=rules.audit_margin, judges=names)
        if dry_run:
            likely, most = (
                CostEstimator(store, Forecast(protocol, templates), pace) for _ in range(2)
            )
            for model, transcriber, tasks in sessions:
                hearing = {model.name: transcriber} if transcriber else {}
                planned = Auditor(model, store, rules, terms).planned_trials(tasks)
                for basket, trials in zip((likely, most), planned, strict=True):
                    basket.ask(trials, {model.name: model}, hearing, "trials")
            caveats = ["Verdicts on open answers that differ in wording are not counted."]
            estimate = likely.report(*(caveats if panel else ()), unplayable=skipped)
            return estimate if repeats else _with_most(estimate, most.report())
        caller = Caller(store, cast.models, pace)
        # Money that runs out should leave whole verdicts, not the first trials of every reply.
        together = concurrency if max_cost is not None and not batch else None
        for model, transcriber, tasks in sessions:
            hearing = {model.name: transcriber} if transcriber else {}
            asker = Asker({model.name: model}, hearing, protocol, templates, caller, cast.footage)
            Auditor(model, store, rules, terms).audit(tasks, asker, panel, together)
        caller.log_tally()
    written = report_questions([Path(run)], Output())
    return replace(written, complete=written.complete and not skipped)


def _with_most(likely: Report, most: Report) -> Report:
    note = (
        "How often a reply is asked depends on its answers. The first table is the mean for a "
        f"model that guesses when it cannot tell. This one has every reply reach {MOST_TRIALS} "
        "trials, where asking stops."
    )
    table = replace(most.tables["estimate"], name="estimate-most", title="At most", notes=[note])
    return replace(likely, tables={**likely.tables, table.name: table})


def _auditable(
    info: RunInfo, models: list[str], conditions: list[str], run: str | Path
) -> list[Arm]:
    named = [
        part for arm in info.arms[:1] for part in ("-m", "MODEL" if info.imported else arm.model)
    ]
    again = shlex.join(["anchor", "run", info.data, *named, "-o", f"{run}-grounded"])
    if info.imported or not find_protocol(info.protocol).asks_evidence:
        why = "holds replies made elsewhere" if info.imported else "asked for no citations"
        raise SetupError(
            f"{run} {why}, so it cannot be audited. Ask for them with:\n"
            f"  {again} --protocol grounded"
        )
    if unknown := set(models) - {arm.model for arm in info.arms}:
        present = ", ".join(dict.fromkeys(arm.model for arm in info.arms))
        raise SetupError(f"{run} has no model {min(unknown)}. It has {present}.")
    usable = [name for name, condition in CONDITIONS.items() if condition.groundable]
    wanted = set(expand(conditions) if conditions else usable) & set(usable)
    arms = [a for a in info.arms if a.condition in wanted and (not models or a.model in models)]
    if not arms:
        raise SetupError(
            f"Only replies under {', '.join(usable)} can be audited, and none was chosen from "
            f"{run}. Add them with `anchor run --condition full`."
        )
    return arms


def _by_model(arms: Sequence[Arm]) -> Iterable[list[Arm]]:
    """Arms that one opened model and one transcriber can serve."""
    grouped: dict[object, list[Arm]] = {}
    for arm in arms:
        grouped.setdefault((arm.model, str(arm.overrides), arm.transcriber), []).append(arm)
    return grouped.values()


def _reopen(cast: ModelPool, arms: Sequence[Arm]) -> tuple[Model, Model | None]:
    first = arms[0]
    model = cast.candidates(first.model, first.overrides)[first.model]
    transcriber = cast.transcriber(first.transcriber) if first.transcriber else None
    for arm in arms:
        assert arm.setup is not None
        for opened, then in ((model, arm.setup.identity), (transcriber, arm.setup.transcriber)):
            now = dict(opened.profile.identity) if opened else {}
            if changed := [name for name, value in (then or {}).items() if now.get(name) != value]:
                raise SetupError(
                    f"{opened.name if opened else arm.model} is not set up as it was in the run: "
                    f"its {changed[0]} was {(then or {})[changed[0]]}, and is now "
                    f"{now.get(changed[0])}. Restore that, or run it again."
                )
    return model, transcriber


def _tasks(
    store: Store, planned: Iterable[tuple[RowKey, Task | Unplayable]]
) -> tuple[list[Task], int]:
    """The tasks behind delivered replies, and how many cannot be shown again as they were."""
    rows, statuses = store.rows(), store.statuses()
    tasks, lost = {}, 0
    for key, task in planned:
        row = rows.get(key)
        if row is None or not row.has_cue or statuses.get(row.recipe, "failed") == "failed":
            continue
        if isinstance(task, Task) and task.recipe == row.recipe:
            tasks[task.recipe] = task
        else:
            lost += 1
    return list(tasks.values()), lost
