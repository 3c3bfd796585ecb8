"""`anchor build curate`."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from itertools import chain
from pathlib import Path
from tempfile import TemporaryFile

from anchor_av.api.data import read_items
from anchor_av.building.curation import (
    SPLIT_TAG,
    SPLITS,
    Curator,
    Duplicates,
    label_request,
    require_shares,
)
from anchor_av.building.curation_report import (
    Member,
    needs_table,
    statistics_table,
    taxonomy_tables,
)
from anchor_av.building.folder import open_pipeline, open_screener, write_report
from anchor_av.building.modality import Screener
from anchor_av.building.pipeline import RejectedError, source_of
from anchor_av.core.errors import SetupError
from anchor_av.core.items import Item
from anchor_av.core.modality import CLASSES, NEEDS_MEDIA
from anchor_av.core.results import Case, Response
from anchor_av.core.settings import Settings, as_list, as_settings, require_positive
from anchor_av.formats.dataset import Dataset
from anchor_av.formats.memory import Data
from anchor_av.formats.native import write_items
from anchor_av.models.base import Model
from anchor_av.reporting.cells import plural
from anchor_av.reporting.money import estimate_report
from anchor_av.reporting.report import Report
from anchor_av.running.estimates import SHORT_REPLY_TOKENS
from anchor_av.running.forecast import Forecast
from anchor_av.running.limits import request_size
from anchor_av.running.progress import log
from anchor_av.running.protocols import ANSWER
from anchor_av.running.runner import Runner
from anchor_av.running.selection import Tags, check_selected, tagged
from anchor_av.running.sources import Library
from anchor_av.scoring.estimates import estimate_verdicts, likely_cases
from anchor_av.scoring.scorecards import ScoringOptions, cases_in

_FILES = [f"{name}.jsonl" for name in ("items", *SPLITS)]


def build_curate(
    data: Data,
    model: str,
    out: str | Path,
    *,
    judge: str | None = None,
    labeller: str | None = None,
    keep: str | Iterable[str] = NEEDS_MEDIA,
    splits: Sequence[float] = (80, 10, 10),
    settings: Settings | None = None,
    media: str | Path | None = None,
    format: str | None = None,
    columns: Mapping[str, str] | None = None,
    tags: Tags | None = None,
    limit: int | None = None,
    concurrency: int = 8,
    batch: bool = False,
    max_cost: float | None = None,
    dry_run: bool = False,
    prompts: str | Path | None = None,
    config: str | Path | None = None,
) -> Report:
    """Keep the questions that `model` needs the media for, label them, and split them.

    Writes `items.jsonl`, a file for each split, `dropped.jsonl` and `report.html` in `out`. The
    same call again buys nothing twice, and retries what failed.

    The arguments that are not listed are those of `run`.

    Args:
        judge: Decides whether open answers are right. Without one, those items fail.
        labeller: Assigns the category and the domain; by default `model`.
        keep: Of joint, visual, audio, either, guessable and unsolved; by default the first four.
        splits: The shares of train, validation and test.
        limit: Curate only the first so many items.

    Raises:
        AnchorError: It could not start.
    """
    out, settings, classes = Path(out), as_settings(settings), _classes(keep)
    require_positive(limit=limit)
    require_shares(splits)
    whole = read_items(data, media, format, columns)
    dataset = check_selected(whole, tagged(whole.items, tags)[:limit])
    if not judge and (count := sum(bool(i.answer and not i.options) for i in dataset.items)):
        log.warning("Open questions, which cannot be tested without --judge: %d.", count)
    with Runner(
        concurrency=concurrency,
        batch=batch,
        max_cost=max_cost,
        dry_run=dry_run,
        prompts=prompts,
        config=config,
    ) as runner:
        library = Library(dataset.items, dataset.unavailable, runner.media)
        sounding = any(source.info.has_sound for _, source in library.playable(dataset.items))
        screener = open_screener(runner.models, model, settings, judge, sounding=sounding)
        sorter = screener.model
        if labeller is not None and labeller != model:
            sorter = runner.models.chat(labeller)
        curator = Curator(library, screener, sorter, classes, splits, settings.seed)
        with open_pipeline(runner, "build curate", out, _FILES, whole) as pipeline:
            if dry_run:
                return _estimate(runner, dataset, library, screener, sorter)
            parts = _write(curator.curate(pipeline, dataset.items), library, out, whole.protocol)
            tables = [
                needs_table(curator.classes, classes, model),
                statistics_table(parts),
                *taxonomy_tables(chain(*parts.values()), sorter.name),
            ]
            set_aside = [str(p) for p in dataset.problems if p.severity == "error"]
            notices = [*screener.caveats(), *_empty(parts, splits)]
            return write_report(out, pipeline, tables, notices, set_aside=set_aside)


def _estimate(
    runner: Runner, dataset: Dataset, library: Library, screener: Screener, labeller: Model
) -> Report:
    playable, duplicates, asked = list(library.playable(dataset.items)), Duplicates(), []
    for item, source in playable:
        with suppress(RejectedError):
            asked.append(duplicates.admit(item, source))
    prompts, store, models = runner.prompts, runner.store, {screener.model.name: screener.model}
    trials = [screener.planned(item, prompts.asking_key(ANSWER), library, store) for item in asked]
    tasks = [task for own in trials for task in own]
    forecast = Forecast(ANSWER, prompts)
    wanted = forecast.estimate(runner, tasks, models, screener.transcribers, "trials")

    def cases(item: Item, response: Response) -> list[Case]:
        found = cases_in(item, response, ScoringOptions(evidence=False))
        return [case for case in found if case.facet == "correct"]

    real = (case for task in tasks for case in cases(task.item, store.response(task.response_key)))
    likely = likely_cases(wanted, cases, forecast.reply_tokens)
    estimate_verdicts(runner, [screener.judge] if screener.judge else [], real, likely)
    for item in (item for item, own in zip(asked, trials, strict=True) if own):
        size = request_size(label_request(item, labeller, prompts))
        runner.estimator.add(labeller, "labels", size, SHORT_REPLY_TOKENS)
    return estimate_report(
        runner,
        "A label is counted for every item. Only those that are kept, and have none yet, need one.",
        unplayable=len(dataset.items) - len(playable),
        set_aside=any(problem.severity == "error" for problem in dataset.problems),
    )


def _classes(keep: str | Iterable[str]) -> list[str]:
    names = [name.strip().lower() for given in as_list(keep) for name in given.split(",")]
    unknown = [name for name in names if name not in CLASSES]
    if unknown or not names:
        fault = f"There is no class {unknown[0]!r}." if unknown else "No class is kept."
        raise SetupError(f"{fault} Keep some of {', '.join(CLASSES)}.")
    return names


def _write(
    kept: Iterable[Item], library: Library, out: Path, protocol: str
) -> dict[str, list[Member]]:
    # An empty split is written too, so that none is left over from an earlier command.
    parts: dict[str, list[Member]] = {name: [] for name in SPLITS}
    with ExitStack() as stack:
        spools = {name: stack.enter_context(TemporaryFile()) for name in SPLITS}

        def noted(item: Item) -> Item:
            split, source = str(item.tags[SPLIT_TAG]), source_of(library, item)
            parts[split].append(Member.of(item, source.digest, source.window))
            spools[split].write(item.model_dump_json().encode() + b"\n")
            return item

        write_items(map(noted, kept), out / "items.jsonl", protocol)
        for name, spool in spools.items():
            spool.seek(0)
            write_items(map(Item.model_validate_json, spool), out / f"{name}.jsonl", protocol)
    return parts


def _empty(parts: Mapping[str, Sequence[Member]], shares: Sequence[float]) -> Iterator[str]:
    files = len({member.digest for members in parts.values() for member in members})
    empty = [name for name, share in zip(SPLITS, shares, strict=True) if share and not parts[name]]
    if not files:
        yield "No item was kept. dropped.jsonl says why."
    elif empty:
        yield (
            f"Empty splits: {', '.join(empty)}. Whole files and groups are dealt out by lot, and "
            f"the items are on {plural(files, 'file')}."
        )
