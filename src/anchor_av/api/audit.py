"""`anchor audit`."""

import shlex
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from anchor_av.api.reports import report_questions
from anchor_av.benchmarks.registry import OwnBenchmark, Registry
from anchor_av.core.errors import SetupError
from anchor_av.core.protocol import Protocol
from anchor_av.core.results import Arm, AuditTerms, RunInfo
from anchor_av.core.settings import as_list, require_positive
from anchor_av.models.base import Model
from anchor_av.models.registry import model_name
from anchor_av.reporting.money import estimate_report
from anchor_av.reporting.outputs import Output
from anchor_av.reporting.report import Report
from anchor_av.running.asking import Asker
from anchor_av.running.conditions import CONDITIONS, expand
from anchor_av.running.estimates import CostEstimator
from anchor_av.running.forecast import Forecast
from anchor_av.running.models import Models
from anchor_av.running.planning import Task, Unplayable, plan
from anchor_av.running.progress import log
from anchor_av.running.runner import Runner
from anchor_av.running.selection import Tags, tagged
from anchor_av.running.sources import Library
from anchor_av.running.store import RowKey, Store
from anchor_av.scoring.audit.auditor import Auditor
from anchor_av.scoring.audit.verdicts import MOST_TRIALS
from anchor_av.user_code import names_code


def audit(
    run: str | Path,
    *,
    models: Models = (),
    conditions: str | Iterable[str] = (),
    judges: Models = (),
    repeats: int | None = None,
    seed: int = 0,
    tags: Tags | None = None,
    limit: int | None = None,
    benchmark: OwnBenchmark = None,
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
        models: Audit only these; by default all. A model that is your own code must be given.
        conditions: Audit only these; by default all that leave the media unmarked.
        judges: Who compares open answers by meaning; by default those of an earlier audit, or
            else the run's panel.
        repeats: Ask this many trials of each of the six kinds, however sure the verdict is.
        seed: Places the control masks and orders the options.
        tags: Audit only the items that have these.
        limit: Audit only the first so many items.
    """
    require_positive(repeats=repeats, limit=limit)
    registry, given = Registry(benchmark), {model_name(one): one for one in as_list(models)}
    with Runner(
        concurrency=concurrency,
        batch=batch,
        max_cost=max_cost,
        dry_run=dry_run,
        ray=ray,
        gpus_per_worker=gpus_per_worker,
        prompts=prompts,
        config=config,
    ) as runner:
        store = runner.open(run, "write")
        protocol = registry.protocol_of(info := store.info())
        arms = _auditable(info, protocol, given, as_list(conditions), run)
        runner.use(protocol)
        if runner.prompts.asking_key(protocol) != info.prompts:
            raise SetupError(
                f"{run} was asked with other prompts than these, so a changed answer would prove "
                "nothing. Give the same --prompts, or run it again with this version."
            )
        items = tagged(list(store.items().values()), tags)[:limit]
        library = Library(items, {}, runner.media)
        sessions, skipped = [], 0
        for own in _by_model(arms):
            tasks, lost = _tasks(store, plan(info, own, items, library))
            sessions.append((*_reopen(runner, own, given), tasks))
            skipped += lost
        if skipped:
            log.warning("Not audited, because their media is gone or has changed: %d.", skipped)
        if not any(tasks for *_, tasks in sessions):
            raise SetupError(f"{run} has no delivered reply whose media is in place. Run it again.")
        needs_judge = any(not task.item.options for *_, tasks in sessions for task in tasks)
        earlier = next((a.terms.judges for a in store.audits().values() if a.terms.judges), ())
        chosen = as_list(judges) or [_trusted(name, "--judge") for name in earlier or info.judges]
        names = tuple(map(model_name, chosen))
        panel = runner.models.judges(chosen) if needs_judge else []
        if needs_judge and not panel:
            log.warning("Open answers that differ in wording need --judge, and will fail without.")
        rules = runner.config.rules or info.rules
        terms = AuditTerms(repeats=repeats, seed=seed, margin=rules.audit_margin, judges=names)
        if dry_run:
            caveats = ["Verdicts on open answers that differ in wording are not counted."]
            plans = [Auditor(m, store, rules, terms).planned_trials(own) for m, *_, own in sessions]
            reports = []
            # First the trials that are likely to be asked, and then the most that could be.
            for trials in zip(*plans, strict=True):
                runner.estimator = CostEstimator(batch=batch)
                for (_, asked, hearing, _), own in zip(sessions, trials, strict=True):
                    Forecast(protocol, runner.prompts).estimate(
                        runner, own, asked, hearing, "trials"
                    )
                reports.append(estimate_report(runner, *caveats[: len(panel)], unplayable=skipped))
            return reports[0] if repeats else _with_most(*reports)
        # Money that runs out should leave whole verdicts, not the first trials of every reply.
        together = concurrency if max_cost is not None and not batch else None
        for model, asked, hearing, tasks in sessions:
            asker = Asker(asked, hearing, protocol, runner.prompts, runner.caller, runner.media)
            Auditor(model, store, rules, terms).audit(tasks, asker, panel, together)
    written = report_questions([Path(run)], Output(), registry)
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
    info: RunInfo,
    protocol: Protocol,
    models: Collection[str],
    conditions: list[str],
    run: str | Path,
) -> list[Arm]:
    named = [
        part
        for arm in info.arms[:1]
        for part in ("-m", "MODEL" if info.imported else arm.model_name)
    ]
    again = shlex.join(["anchor", "run", info.data, *named, "-o", f"{run}-grounded"])
    if info.imported or not protocol.asks_evidence:
        why = "holds replies made elsewhere" if info.imported else "asked for no citations"
        raise SetupError(
            f"{run} {why}, so it cannot be audited. Ask for them with:\n"
            f"  {again} --protocol grounded"
        )
    if info.parser:
        raise SetupError(
            f"The answers of {run} are read by {info.parser}, and an audit reads them by "
            "our rules. Run it again without the parser, which buys nothing."
        )
    if unknown := set(models) - {arm.model_name for arm in info.arms}:
        present = ", ".join(dict.fromkeys(arm.model_name for arm in info.arms))
        raise SetupError(f"{run} has no model {min(unknown)}. It has {present}.")
    usable = [name for name, condition in CONDITIONS.items() if condition.groundable]
    wanted = set(expand(conditions) if conditions else usable) & set(usable)
    arms = [
        a for a in info.arms if a.condition in wanted and (not models or a.model_name in models)
    ]
    if not arms:
        raise SetupError(
            f"Only replies under {', '.join(usable)} can be audited, and none was chosen from "
            f"{run}. Add them with `anchor run --condition full`."
        )
    return arms


def _by_model(arms: Sequence[Arm]) -> Iterable[list[Arm]]:
    """Group the arms that one opened model and one transcriber can serve."""
    grouped: dict[object, list[Arm]] = {}
    for arm in arms:
        grouped.setdefault((arm.model, str(arm.overrides), arm.transcriber), []).append(arm)
    return grouped.values()


def _trusted(name: str, option: str) -> str:
    """Return a name from a run folder, unless it would run a file that the user has not named."""
    if names_code(name):
        raise SetupError(
            f"{name} is Python code, which is run only if you name it. Add {option} {name}."
        )
    return name


def _reopen(
    runner: Runner, arms: Sequence[Arm], given: Mapping[str, object]
) -> tuple[Model, dict[str, Model], dict[str, Model]]:
    """Return the model of these arms, and then it and its transcriber by the arms' label."""
    first, name = arms[0], arms[0].model_name
    model = runner.models.chat(
        given[name] if name in given else _trusted(name, "-m"), **first.overrides
    )
    transcriber = runner.models.transcriber(first.transcriber) if first.transcriber else None
    generation = runner.versions.begin(model)
    for arm in arms:
        assert arm.setup is not None
        if arm.setup.generation != generation:
            raise SetupError(
                f"{name} has changed, or was asked afresh, since it answered under "
                f"{arm.condition}. Run that condition again before you audit it."
            )
        for opened, then in ((model, arm.setup.identity), (transcriber, arm.setup.transcriber)):
            now = dict(opened.profile.identity) if opened else {}
            if changed := [name for name, value in (then or {}).items() if now.get(name) != value]:
                raise SetupError(
                    f"{opened.name if opened else arm.model} is not set up as it was in the run: "
                    f"its {changed[0]} was {(then or {})[changed[0]]}, and is now "
                    f"{now.get(changed[0])}. Restore that, or run it again."
                )
    return model, {first.model: model}, {first.model: transcriber} if transcriber else {}


def _tasks(
    store: Store, planned: Iterable[tuple[RowKey, Task | Unplayable]]
) -> tuple[list[Task], int]:
    """Return the tasks behind delivered replies, and how many cannot be shown as they were."""
    rows, statuses = store.rows(), store.statuses()
    tasks, lost = {}, 0
    for key, task in planned:
        row = rows.get(key)
        if row is None or not row.has_cue or statuses.get(row.response_key, "failed") == "failed":
            continue
        if isinstance(task, Task) and task.response_key == row.response_key:
            tasks[task.response_key] = task
        else:
            lost += 1
    return list(tasks.values()), lost
