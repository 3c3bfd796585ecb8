"""`anchor run` and `anchor score`."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

from anchor_av.core.errors import DataError, Problem, SetupError
from anchor_av.core.results import RunInfo
from anchor_av.core.settings import Settings
from anchor_av.formats.dataset import Dataset, check_media, read_dataset
from anchor_av.protocols.registry import find_protocol
from anchor_av.reporting.report import Report
from anchor_av.running.asking import Asker
from anchor_av.running.calls import Caller
from anchor_av.running.conditions import expand
from anchor_av.running.config import read_config
from anchor_av.running.listening import Listener
from anchor_av.running.planning import Task, plan
from anchor_av.running.progress import log
from anchor_av.running.prompts import Prompts
from anchor_av.running.setups import make_arm
from anchor_av.running.sources import Library
from anchor_av.running.store import open_store
from anchor_av.running.updating import update_run
from anchor_av.scoring.scorer import score_run
from anchor_av.workflows.casting import Cast, listed, refuse_unanswerable
from anchor_av.workflows.data import as_path
from anchor_av.workflows.reports import report

_PROBLEMS_SHOWN = 10


def run(
    data: str | Path,
    models: str | Iterable[str],
    out: str | Path,
    *,
    judges: str | Iterable[str] = (),
    conditions: str | Iterable[str] = (),
    protocol: str | None = None,
    settings: Settings | None = None,
    media: str | Path | None = None,
    limit: int | None = None,
    concurrency: int = 8,
    prompts: str | Path | None = None,
    config: str | Path | None = None,
) -> Report:
    """Ask each model every item, score the replies, and write `out/report.html`.

    The same call again resumes: it buys nothing twice, and retries only what failed. A failed call
    or verdict raises nothing; it is counted in the report, whose `complete` is then false.

    Raises:
        AnchorError: The run could not start.
    """
    require_positive(limit=limit, concurrency=concurrency)
    settings, names = settings or Settings(), expand(listed(conditions))
    configured, templates = read_config(config), Prompts(prompts)
    whole = read_dataset(Path(data), media=as_path(media))
    chosen = find_protocol(protocol or whole.protocol)
    dataset = _checked(whole, limit)
    with Cast(configured) as cast:
        candidates, panel = cast.candidates(models, settings.overrides), cast.judges(judges)
        if not candidates:
            raise SetupError("Name at least one model.")
        store = cast.enter_context(open_store(out, "create"))
        # A smaller limit asks fewer items; it does not take the others out of the run.
        asked = {item.id for item in dataset.items}
        kept = asked | (
            store.items().keys() & {item.id for item in whole.items[limit:]} if limit else set()
        )
        items = [item for item in whole.items if item.id in kept]
        library = Library(items, dataset.unavailable, store)
        transcriber = None
        if library.has_sound:
            transcriber = cast.transcriber(candidates.values(), names, settings)
        arms = tuple(
            make_arm(model, condition, settings, chosen, transcriber)
            for model in candidates.values()
            for condition in names
        )
        info = RunInfo(
            toolkit_version=version("anchor-av"),
            data=str(data),
            protocol=chosen.name,
            prompts=templates.asking_key(chosen),
            replaced_prompts=templates.replaced,
            arms=arms,
            families={name: model.family for name, model in candidates.items()},
            set_aside=tuple(str(p) for p in dataset.problems if p.severity == "error"),
        )
        rows = dict(plan(info, arms, dataset.items, library))
        tasks = [row for row in rows.values() if isinstance(row, Task)]
        refuse_unanswerable(tasks, candidates)
        update_run(store, info, rows, items, library)
        caller = Caller(store)
        asker = Asker(candidates, chosen, templates, caller, Listener(caller, transcriber))
        asker.ask_all(tasks, store, concurrency)
        score_run(
            store,
            chosen,
            panel,
            rules=configured.rules,
            prompts=templates,
            caller=caller,
            concurrency=concurrency,
        )
        caller.log_tally()
    return report(out)


def score(
    run: str | Path,
    *,
    judges: str | Iterable[str] = (),
    concurrency: int = 8,
    prompts: str | Path | None = None,
    config: str | Path | None = None,
) -> Report:
    """Score a run's saved replies and write its report. No answer is bought, and no media needed.

    `judges` become the run's panel. With none, the saved verdicts stand and no call is made.
    """
    require_positive(concurrency=concurrency)
    configured, templates = read_config(config), Prompts(prompts)
    with open_store(run, "write") as store, Cast(configured) as cast:
        caller = Caller(store)
        score_run(
            store,
            find_protocol(store.info().protocol),
            cast.judges(judges),
            rules=configured.rules,
            prompts=templates,
            caller=caller,
            concurrency=concurrency,
        )
        caller.log_tally()
    return report(run)


def require_positive(**values: int | None) -> None:
    for name, value in values.items():
        if value is not None and value < 1:
            raise SetupError(f"`{name}` must be at least 1, not {value}.")


def _checked(dataset: Dataset, limit: int | None) -> Dataset:
    """The items to ask, with their problems told before any money is spent."""
    items = dataset.items[:limit]
    lines = {dataset.lines[item.id] for item in items}
    problems = tuple(p for p in dataset.problems if p.severity == "error" or p.line in lines)
    dataset = check_media(replace(dataset, items=items, problems=problems))
    faults = [problem for problem in dataset.problems if problem.severity != "warning"]
    if all(item.id in dataset.unavailable for item in dataset.items):
        raise DataError(faults)
    _tell(faults, "problems")
    _tell([problem for problem in dataset.problems if problem.severity == "warning"], "warnings")
    return dataset


def _tell(problems: Sequence[Problem], kind: str) -> None:
    for problem in problems[:_PROBLEMS_SHOWN]:
        log.warning("%s", problem)
    if len(problems) > _PROBLEMS_SHOWN:
        log.warning(
            "... and %d more %s: see `anchor check`.", len(problems) - _PROBLEMS_SHOWN, kind
        )
