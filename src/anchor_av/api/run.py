"""`anchor run` and `anchor score`."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from anchor_av.api.data import read_items
from anchor_av.api.estimates import estimate, estimate_scoring
from anchor_av.api.jobs import Job, Tags, checked, in_shard, sampled, tagged, with_media_tags
from anchor_av.api.reports import Output, report_questions
from anchor_av.benchmarks.registry import find_protocol
from anchor_av.core.errors import SetupError
from anchor_av.core.modality import screening_warnings
from anchor_av.core.settings import Settings
from anchor_av.reporting.report import Report
from anchor_av.running.asking import Asker, unanswered
from anchor_av.running.calls import Caller, CallOptions
from anchor_av.running.conditions import expand
from anchor_av.running.config import read_config
from anchor_av.running.models import ModelPool, listed
from anchor_av.running.planning import Task
from anchor_av.running.progress import log
from anchor_av.running.prompts import Prompts
from anchor_av.running.store import Store, open_store
from anchor_av.running.updating import update_run
from anchor_av.scoring.scorer import score_run


def run(
    data: str | Path,
    models: str | Iterable[str],
    out: str | Path,
    *,
    judges: str | Iterable[str] = (),
    witness: str | None = None,
    conditions: str | Iterable[str] = (),
    protocol: str | None = None,
    settings: Settings | None = None,
    media: str | Path | None = None,
    format: str | None = None,
    columns: Mapping[str, str] | None = None,
    tags: Tags | None = None,
    limit: int | None = None,
    sample: int | None = None,
    shard: tuple[int, int] | None = None,
    concurrency: int = 8,
    batch: bool = False,
    max_cost: float | None = None,
    ray: str | None = None,
    gpus_per_worker: float | None = None,
    dry_run: bool = False,
    prompts: str | Path | None = None,
    config: str | Path | None = None,
) -> Report:
    """Ask each model every item, score the replies, and write `out/report.html`.

    The same call again resumes: it buys nothing twice, and retries only what failed. A failed call
    or verdict raises nothing; it is counted in the report, whose `complete` is then false.

    Args:
        data: A file of items in any supported format, or `hf://datasets/ORG/NAME`.
        models: Names such as `openai/gpt-5.2`, or names from `anchor.toml`.
        out: The run's folder, new or to resume.
        judges: The panel. With none, saved verdicts stand and no judge is called.
        witness: A second model, which is shown only what a reply cited and says whether that
            shows the answer. It is asked where the reference does not ground a reply, or is absent.
        conditions: What is shown, such as `no-audio` or `cue-removal`; by default `full`.
        protocol: By default the data's own, or else `grounded`.
        settings: Frames, sound, sampling, repeats and the seed.
        media: A folder to search by name when a stored path does not resolve.
        format: The format of `data`; by default it is detected.
        columns: For a field, the column of `data` that holds it, as `--map` gives.
        tags: Make the run the items that have, for each key, this value or one of these.
        limit: Ask only the first so many items. Those that the run already has stay in it.
        sample: Make the run a seeded subset of so many items; for a benchmark, so many a task.
        shard: `(i, n)`, from 1: ask only that part of the media files, for `merge` to join.
        concurrency: Requests in flight to hosted models.
        batch: Use the batch API of each model that has one, and wait for it.
        max_cost: The most dollars that the run folder may have spent, earlier commands included.
        ray: Decode, and run `hf/` models, on the Ray cluster at `HOST:PORT`, `auto` or `local`.
        gpus_per_worker: For each copy of an `hf/` model there; by default 1 if there are any.
        dry_run: Call and write nothing, and give an estimate of what is left to do as the report.
            It needs no keys.
        prompts: A folder of templates that replace those of the same name.
        config: A file to read in place of `./anchor.toml`.

    Raises:
        AnchorError: The run could not start.
    """
    require_positive(limit=limit, sample=sample)
    if shard and not 1 <= shard[0] <= shard[1]:
        raise SetupError(f"There is no shard {shard[0]}/{shard[1]}. Count from 1, as in 1/4.")
    pace, settings = CallOptions(concurrency, batch, max_cost), settings or Settings()
    names = expand(listed(conditions))
    configured, templates = read_config(config), Prompts(prompts)
    whole = read_items(data, media, format, columns)
    chosen = find_protocol(protocol or whole.protocol)
    scope = tagged(whole.items, tags)
    scope = sampled(scope, sample, chosen.strata, settings.seed) if sample else scope
    asked = in_shard(scope[:limit], shard) if shard else scope[:limit]
    with ModelPool(configured, ray, gpus_per_worker, dry_run=dry_run) as cast:
        job = Job.of(
            cast,
            data=str(data),
            whole=whole,
            scope=scope[:limit],
            shard=shard,
            asked=checked(whole, asked),
            models=cast.candidates(models, settings.overrides),
            judges=cast.judges(judges),
            witness=cast.witness(witness),
            conditions=names,
            protocol=chosen,
            settings=settings,
            prompts=templates,
        )
        for warning in screening_warnings(job.items, job.info.arms):
            log.warning("%s", warning)
        if dry_run:
            return estimate(job, Path(out), pace, configured.rules)
        store = cast.enter_context(open_store(out, "create"))
        command = job.key(configured.rules, limit, [item.id for item in scope])
        page = Path(out, "report.html")
        if store.finished() == command and page.is_file():
            log.info("The run is finished: there is nothing to ask or to score.")
            return replace(report_questions([Path(out)], Output(format="json")), path=page)
        store.set_finished(None)
        caller = Caller(store, cast.models, pace)
        # A smaller limit asks fewer items; it does not take the others out of the run.
        beyond = store.items().keys() & {item.id for item in scope[limit:]} if limit else set()
        done = _ask(job, beyond, store, caller, cast)
        score_run(
            chosen, job.judges, job.witness, configured.rules, templates, caller, cast.footage
        )
        caller.log_tally()
        written = report_questions([Path(out)], Output())
        if done and caller.flawless:
            store.set_finished(command)
    return written


def score(
    run: str | Path,
    *,
    judges: str | Iterable[str] = (),
    witness: str | None = None,
    concurrency: int = 8,
    batch: bool = False,
    max_cost: float | None = None,
    dry_run: bool = False,
    ray: str | None = None,
    gpus_per_worker: float | None = None,
    prompts: str | Path | None = None,
    config: str | Path | None = None,
) -> Report:
    """Score a run's saved replies and write its report. No answer is bought.

    `judges` become the run's panel, and `witness` its witness. Without them, what the earlier ones
    said stands and no call is made. Only a witness needs the media. The rest is as for `run`.
    """
    pace = CallOptions(concurrency, batch, max_cost)
    configured, templates = read_config(config), Prompts(prompts)
    with (
        open_store(run, "read" if dry_run else "write") as store,
        ModelPool(configured, ray, gpus_per_worker, dry_run=dry_run) as cast,
    ):
        protocol = find_protocol(store.info().protocol)
        scorers = (
            protocol,
            cast.judges(judges),
            cast.witness(witness),
            configured.rules,
            templates,
        )
        if dry_run:
            return estimate_scoring(store, pace, *scorers)
        caller = Caller(store, cast.models, pace)
        score_run(*scorers, caller, cast.footage)
        caller.log_tally()
    return report_questions([Path(run)], Output())




def _ask(job: Job, beyond: set[str], store: Store, caller: Caller, cast: ModelPool) -> bool:
    """Whether nothing is left to try again. `beyond` names items that stay without being asked."""
    rows = job.rows()
    tasks = [row for row in rows.values() if isinstance(row, Task)]
    kept = beyond | {item.id for item in job.items}
    positions = {item.id: place for place, item in enumerate(job.all_items) if item.id in kept}
    items = [job.all_items[place] for place in positions.values()]
    update_run(store, job.info, rows, items, job.library, positions)
    caller.try_out(
        [*job.judges, *filter(None, [job.witness])], len(unanswered(tasks, store.statuses()))
    )
    asker = Asker(job.models, job.transcribers, job.protocol, job.prompts, caller, cast.footage)
    asker.ask_all(tasks)
    # This can take long, and so waits until a bad key or a batch has had its turn.
    marked, measured = with_media_tags(items, job.protocol, job.library)
    store.replace_items(new for new, old in zip(marked, items, strict=True) if new != old)
    return measured and not unanswered(tasks, store.statuses())
