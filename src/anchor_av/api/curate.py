"""`anchor build curate`."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from tempfile import TemporaryFile

from anchor_av.api.data import read_items
from anchor_av.api.estimates import estimate_curation
from anchor_av.api.jobs import Tags, checked, tagged
from anchor_av.api.run import require_positive
from anchor_av.building.curation import SPLIT_TAG, SPLITS, Curator, require_shares
from anchor_av.building.curation_report import (
    Member,
    needs_table,
    statistics_table,
    taxonomy_tables,
)
from anchor_av.building.folder import open_pipeline, open_screener, require_own_folder, write_report
from anchor_av.building.pipeline import source_of
from anchor_av.core.errors import SetupError
from anchor_av.core.items import Item
from anchor_av.core.modality import CLASSES, NEEDS_MEDIA
from anchor_av.core.settings import Settings
from anchor_av.formats.native import write_items
from anchor_av.reporting.report import Report
from anchor_av.reporting.tables import plural
from anchor_av.running.calls import CallOptions
from anchor_av.running.config import read_config
from anchor_av.running.models import ModelPool, listed
from anchor_av.running.progress import log
from anchor_av.running.prompts import Prompts
from anchor_av.running.sources import Library


def build_curate(
    data: str | Path,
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
    out, settings, classes = Path(out), settings or Settings(), _classes(keep)
    require_positive(limit=limit)
    require_shares(splits)
    pace, configured, templates = (
        CallOptions(concurrency, batch, max_cost),
        read_config(config),
        Prompts(prompts),
    )
    whole = read_items(data, media, format, columns)
    dataset = checked(whole, tagged(whole.items, tags)[:limit])
    if not judge and (count := sum(bool(i.answer and not i.options) for i in dataset.items)):
        log.warning("Open questions, which cannot be tested without --judge: %d.", count)
    with ModelPool(configured, dry_run=dry_run) as cast:
        library = Library(dataset.items, dataset.unavailable, cast.footage)
        sounding = any(source.info.has_sound for _, source in library.playable(dataset.items))
        screener = open_screener(cast, model, settings, judge, sounding=sounding)
        sorter = screener.model
        if labeller is not None and labeller != model:
            sorter = cast.candidates(labeller, {})[labeller]
        if dry_run:
            require_own_folder("curate", out, whole)
            return estimate_curation(dataset, library, screener, sorter, templates, out, pace)
        curator = Curator(library, screener, sorter, classes, splits, settings.seed)
        with open_pipeline("curate", out, cast, templates, pace, whole) as workshop:
            parts = _write(curator.curate(workshop, dataset.items), library, out, whole.protocol)
            tables = [
                needs_table(curator.classes, classes, model),
                statistics_table(parts),
                *taxonomy_tables(chain(*parts.values()), sorter.name),
            ]
            set_aside = [str(p) for p in dataset.problems if p.severity == "error"]
            notices = [*screener.caveats(), *_empty(parts, splits)]
            return write_report(out, workshop, tables, notices, set_aside=set_aside)


def _classes(keep: str | Iterable[str]) -> list[str]:
    names = [name.strip().lower() for given in listed(keep) for name in given.split(",")]
    unknown = [name for name in names if name not in CLASSES]
    if unknown or not names:
        fault = f"There is no class {unknown[0]!r}." if unknown else "No class is kept."
        raise SetupError(f"{fault} Keep some of {', '.join(CLASSES)}.")
    return names


def _write(
    kept: Iterable[Item], library: Library, out: Path, protocol: str
) -> dict[str, list[Member]]:
    """An empty split is written too, so that none is left over from an earlier command."""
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
