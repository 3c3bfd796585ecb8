"""`anchor import-replies`."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import get_args

from anchor_av.core.digests import digest
from anchor_av.core.errors import DataError, Problem, SetupError
from anchor_av.core.geometry import BoxConvention
from anchor_av.core.items import Item
from anchor_av.core.requests import Reply
from anchor_av.core.results import Arm, Response, RunInfo
from anchor_av.formats.dataset import Dataset, read_dataset
from anchor_av.formats.files.text import unusable
from anchor_av.formats.replies.reading import Outside, read_replies
from anchor_av.models.base import default_family
from anchor_av.protocols.registry import find_protocol
from anchor_av.reporting.report import Report
from anchor_av.running.progress import log
from anchor_av.running.store import Planned, RowKey, Store, open_store
from anchor_av.workflows.data import as_path
from anchor_av.workflows.evaluation import require_positive, score
from anchor_av.workflows.reply_matching import choose_replies, find_items, with_extras
from anchor_av.workflows.reply_windows import Clock, Windows
from anchor_av.workflows.selecting import tell

_ABSENT = Reply(status="failed", reason="The imported files hold no usable reply to this item.")
# ANCHOR's files label OpenAI's model by the product's name.
_FAMILIES = {"chatgpt": "gpt"}


def import_replies(
    files: str | Path | Iterable[str | Path],
    out: str | Path,
    *,
    data: str | Path | None = None,
    media: str | Path | None = None,
    model: str | None = None,
    protocol: str | None = None,
    clock: Clock | None = None,
    boxes: BoxConvention | None = None,
    judges: str | Iterable[str] = (),
    concurrency: int = 8,
    prompts: str | Path | None = None,
    config: str | Path | None = None,
) -> Report:
    """Store replies that were made elsewhere as a run, score them and write its report.

    A row that cannot be used is set aside, and an item with no reply counts as a failed call.
    Either makes the report's `complete` false.

    Args:
        files: ANCHOR's inference output or `<model>_vs_gt.json`, or rows of `item` and `text`.
        out: The run. Replies are added to one that was imported before.
        data: The items that were asked. ANCHOR's two formats can do without.
        model: The name of the model, for files that hold one.
        protocol: What the model was asked for. By default what the files or the data imply.
        clock: Whether the replies count time from the start of the media or of the segment.
        boxes: How the replies write boxes. Without it they are not scored.

    Raises:
        AnchorError: Nothing could be imported, or a judge could not start.
    """
    require_positive(concurrency=concurrency)
    _require_valid(model, clock, boxes, as_path(media))
    paths = [Path(files)] if isinstance(files, str | Path) else list(map(Path, files))
    if not paths:
        raise SetupError("Name at least one file of replies.")
    problems: list[Problem] = []
    replies = [r for path in dict.fromkeys(paths) for r in read_replies(path, problems, model)]
    dataset = None if data is None else read_dataset(data, media=as_path(media))
    windows = Windows(clock, boxes)
    with open_store(out, "create") as store:
        before = store.find_info()
        if before and not before.imported:
            raise SetupError(
                f"{out} was made by `anchor run`. Import into another folder, and compare the two "
                "with `anchor report`."
            )
        protocol = _protocol(protocol, replies, dataset, before)
        earlier = store.items()
        asked = dataset.items if dataset else None
        items, found = find_items(replies, asked, earlier, as_path(media), windows, problems)
        chosen = choose_replies(replies, found, problems)
        problems = sorted(dict.fromkeys(problems), key=lambda p: (p.file, p.line or 0))
        problems += [p for p in dataset.problems if p.severity == "error"] if dataset else []
        if not chosen:
            refused = [problem for problem in problems if problem.severity == "error"]
            raise DataError([Problem(str(paths[0]), None, "no reply has an item."), *refused[:5]])
        rows = _store_replies(store, chosen, items, earlier, windows)
        sources = [*paths, *([] if dataset is None else [Path(dataset.file)])]
        info = _info(protocol, rows, problems, before, sources, data)
        store.set_plan(info, with_extras(items, earlier, chosen), rows)
    _tell(problems)
    windows.log_unknown()
    if find_protocol(protocol).asks_boxes and not (boxes or all(r.shown for r in replies)):
        log.warning("Boxes are not scored, so grounding rests on times alone. Give --boxes.")
    return score(out, judges=judges, concurrency=concurrency, prompts=prompts, config=config)


def _require_valid(
    model: str | None, clock: str | None, boxes: str | None, media: Path | None
) -> None:
    for name, value, kind in (("clock", clock, Clock), ("boxes", boxes, BoxConvention)):
        if value not in (None, *get_args(kind)):
            raise SetupError(f"`{name}` cannot be {value!r}. Choose: {', '.join(get_args(kind))}.")
    if model is not None and not model.strip():
        raise SetupError("The model's name is empty. Give -m a name, or leave it out.")
    if media and not media.is_dir():
        raise unusable(media, "this is not a folder. Give --media the folder of the media files.")


def _protocol(
    named: str | None, replies: Sequence[Outside], dataset: Dataset | None, before: RunInfo | None
) -> str:
    implied = {named} if named else {reply.protocol for reply in replies if reply.protocol}
    implied |= {before.protocol} if before else set()
    if len(implied) > 1:
        raise SetupError(
            f"A run has one protocol, and this one would have {' and '.join(sorted(implied))}. "
            "Import into different runs, or name the run's own with --protocol."
        )
    return find_protocol(
        implied.pop() if implied else dataset.protocol if dataset else "anchor"
    ).name


def _store_replies(
    store: Store,
    chosen: Mapping[RowKey, Outside],
    items: Mapping[str, Item],
    earlier: Mapping[str, Item],
    windows: Windows,
) -> dict[RowKey, Planned]:
    """The run's rows: every item for every model, so that none leaves a denominator unseen."""
    statuses = store.statuses()
    rows = store.rows()
    delivered = {key for key, row in rows.items() if statuses[row.recipe] != "failed"}
    for name in sorted({key.item for key in delivered}):
        if name not in items or _asking(items[name]) != _asking(earlier[name]):
            raise SetupError(
                f"{store.folder} holds replies to the item {name}, which this data lacks or words "
                "differently. Give the same data as before, or import into another folder."
            )
    responses: dict[str, Response] = {}

    def planned(response: Response, has_cue: bool = True) -> Planned:
        recipe = digest("imported", response.model_dump_json())
        responses[recipe] = response
        return Planned(recipe, has_cue)

    replaced = 0
    for key, outside in chosen.items():
        if outside.reply.status != "failed" or key not in delivered:
            shown = outside.shown or windows.shown(items[key.item], outside.clock_origin)
            row = planned(Response(reply=outside.reply, shown=shown), outside.has_cue)
            replaced += key in delivered and row != rows[key]
            rows[key] = row
    if replaced:
        log.warning("Replies of an earlier import that this one replaces: %d.", replaced)
    absent: Counter[str] = Counter()
    # A missing reply counts against the grounding scores only if it could have had them.
    timed = any(outside.shown or outside.clock_origin is not None for outside in chosen.values())
    grid = {}
    series = dict.fromkeys(key[1:] for key in rows)
    for name, item in items.items():
        for key in (RowKey(name, *each) for each in series):
            if key not in rows:
                absent[key.model] += 1
                shown = windows.shown(item, 0.0 if timed else None)
                rows[key] = planned(Response(reply=_ABSENT, shown=shown))
            grid[key] = rows[key]
    for model, count in absent.items():
        log.warning("Replies of %s that are missing, and count as failed: %d.", model, count)
    store.add_responses(responses)
    return grid


def _asking(item: Item) -> object:
    """What a reply depends on. A segment's end is left out: finding the media can cut it."""
    return item.question, item.options, item.segment and item.segment[0]


def _info(
    protocol: str,
    rows: Iterable[RowKey],
    problems: Iterable[Problem],
    before: RunInfo | None,
    sources: Sequence[Path],
    data: str | Path | None,
) -> RunInfo:
    repeats = Counter(
        (model, condition) for model, condition, _ in dict.fromkeys(k[1:] for k in rows)
    )
    families = {model: default_family(model) for model, _ in repeats}
    # What was wrong with a file that has now been read again no longer holds.
    reread = tuple(f"{path}{mark}" for path in sources for mark in (":", " line "))
    standing = [said for said in before.set_aside if not said.startswith(reread)] if before else []
    return RunInfo(
        toolkit_version=version("anchor-av"),
        data=str(data or (before.data if before else sources[0])),
        protocol=protocol,
        prompts="",
        arms=tuple(
            Arm(model=model, condition=condition, repeats=count, setup=None)
            for (model, condition), count in repeats.items()
        ),
        set_aside=(*standing, *(str(p) for p in problems if p.severity == "error")),
        families={model: _FAMILIES.get(family, family) for model, family in families.items()}
        | (before.families if before else {}),
        **(before.scoring if before else {}),
    )


def _tell(problems: Sequence[Problem]) -> None:
    """Every row that was set aside is named here, since no other command can list them."""
    tell([f"warning: {one}" for one in problems if one.severity == "warning"], "warnings")
    for problem in problems:
        if problem.severity == "error":
            log.warning("Set aside: %s", problem)
