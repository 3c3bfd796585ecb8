"""`anchor run` and `anchor score`."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from anchor_av.api.data import read_items
from anchor_av.api.evaluation import QuestionEvaluation, Questions, open_scoring, rescore
from anchor_av.benchmarks.registry import OwnBenchmark, Registry
from anchor_av.core.errors import SetupError
from anchor_av.core.protocol import Protocol
from anchor_av.core.settings import Settings, as_list, as_settings
from anchor_av.formats.memory import Data
from anchor_av.reporting.money import DRY_RUN
from anchor_av.reporting.report import Report
from anchor_av.running.conditions import read_conditions
from anchor_av.running.config import read_text
from anchor_av.running.models import Models, OneModel
from anchor_av.running.protocols import ANSWER
from anchor_av.running.runner import Runner
from anchor_av.running.selection import ItemChoice, Tags, check_selected
from anchor_av.running.setups import with_defaults
from anchor_av.scoring.metrics import Metric

# A function, or its name as `FILE.py:NAME`.
Function = str | Callable[..., Any]
_NEEDS_MEDIA = (
    "The cost depends on the media, which a dry run does not download. Get it first with `anchor "
    "download {}` and the same choice of items."
)


def run(
    data: Data,
    models: Models,
    out: str | Path,
    *,
    judges: Models = (),
    witness: OneModel | None = None,
    conditions: Function | Iterable[Function] = (),
    metrics: Metric | Function | Iterable[Metric | Function] | None = None,
    protocol: str | None = None,
    prompt: str | Path | None = None,
    parser: Function | None = None,
    benchmark: OwnBenchmark = None,
    settings: Settings | None = None,
    media: str | Path | None = None,
    format: str | None = None,
    columns: Mapping[str, str] | None = None,
    tags: Tags | None = None,
    limit: int | None = None,
    sample: int | None = None,
    shard: tuple[int, int] | None = None,
    fresh: bool = False,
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
        data: A benchmark's name, a file of items in any supported format,
            `hf://datasets/ORG/NAME`, a list of items or dictionaries, a data frame, or a `datasets`
            data set.
        models: Names such as `openai/gpt-5.2` or from `anchor.toml`, or your own functions or
            objects. Wherever a function is taken, so is its name as `FILE.py:NAME`.
        out: The run's folder, new or to resume.
        judges: The panel. With none, saved verdicts stand and no judge is called.
        witness: A second model, which is shown only what a reply cited and says whether that
            shows the answer. It is asked where the reference does not ground a reply, or is absent.
        conditions: What is shown, such as `no-audio` or `cue-removal`, or your own function of
            `(frames, sound)`; by default `full`.
        metrics: Your own functions of `(item, reply)`. By default the run keeps those that it has.
        protocol: By default the data's own, or else `grounded`.
        prompt: Your own prompt, as text or as the `Path` of a file. It asks for no citations,
            unless you name a protocol that does.
        parser: Your own function from a reply's text to its answer.
        benchmark: Your own `Benchmark`, or the path of a file or folder that defines one.
        settings: Frames, sound, sampling, repeats and the seed.
        media: A folder to search by name when a stored path does not resolve.
        format: The format of `data`; by default it is detected.
        columns: For a field, the column of `data` that holds it, as `--map` gives.
        tags: Make the run the items that have, for each key, this value or one of these.
        limit: Ask only the first so many items. Those that the run already has stay in it.
        sample: Make the run a seeded subset of so many items; for a benchmark, so many a task.
        shard: `(i, n)`, from 1: ask only that part of the media files, for `merge` to join.
        fresh: Ask the models again. Their earlier replies stay stored.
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
    choice = ItemChoice(tags, limit, sample, shard, as_settings(settings).seed)
    registry, shown = Registry(benchmark), read_conditions(as_list(conditions))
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
        whole = read_items(data, media, format, columns, registry)
        chosen = registry.protocol(protocol or whole.protocol)
        if prompt is not None:
            chosen = _with_prompt(
                ANSWER if chosen.asks_evidence and not protocol else chosen, prompt
            )
        runner.use(chosen)
        settings = with_defaults(as_settings(settings), chosen, shown)
        if prompt is not None and settings.guided:
            raise SetupError("A guided model fills in a form, and never sees the prompt. Give one.")
        scope, asked = choice.of(whole, chosen.strata)
        candidates = runner.models.candidates(models, settings.overrides)
        scoring = open_scoring(
            runner,
            registry,
            chosen,
            scope,
            judges=judges,
            witness=witness,
            parser=parser,
            metrics=metrics,
        )
        # After the models, so that a missing key shows before a long download.
        if media is None and (download := registry.download(data)):
            fetched = download.fetch_media(asked, whole.unavailable, dry_run=dry_run)
            if dry_run and fetched and all(item.id in whole.unavailable for item in asked):
                return Report({}, (DRY_RUN, _NEEDS_MEDIA.format(download.name)), complete=False)
            if fetched and not dry_run:
                whole = registry.read(data)
                scope, asked = choice.of(whole, chosen.strata)
            download.require_media(asked, whole.unavailable)
        name = whole.origin or (str(data) if isinstance(data, str | Path) else whole.file)
        questions = Questions(
            name, whole, scope, limit, shard, check_selected(whole, asked), shown, settings
        )
        evaluation = QuestionEvaluation(runner, registry, scoring, questions, candidates)
        return evaluation.resume(out, fresh=fresh)


def _with_prompt(protocol: Protocol, prompt: str | Path) -> Protocol:
    text = read_text(prompt) if isinstance(prompt, Path) else prompt
    note = "The user's own prompt, with this protocol's frames and scores."
    return replace(protocol, prompt=text, template="", note=note, guides=False)


def score(
    run: str | Path,
    *,
    judges: Models = (),
    witness: OneModel | None = None,
    metrics: Metric | Function | Iterable[Metric | Function] | None = None,
    parser: Function | None = None,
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
    """Score a run's saved replies and write its report. No answer is bought.

    `judges` become the run's panel, and `witness` its witness. Without them, what the earlier ones
    said stands and no call is made. The same holds for `metrics` and `parser`. Only a witness needs
    the media. The rest is as for `run`.
    """
    registry = Registry(benchmark)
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
        runner.open(run, "write")
        return rescore(
            runner, registry, judges=judges, witness=witness, parser=parser, metrics=metrics
        )
