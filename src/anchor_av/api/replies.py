"""Import replies that were made elsewhere as a run: `anchor import-replies`."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Literal, get_args

from anchor_av.api.evaluation import rescore
from anchor_av.api.run import Function
from anchor_av.benchmarks.anchor.replies import ById, Catalogue, Outside, Pointer, read_replies
from anchor_av.benchmarks.anchor.result_items import KINDS, MADE_FROM, make_items
from anchor_av.benchmarks.anchor.texts import PASSED_THROUGH
from anchor_av.benchmarks.predictions import Predictions
from anchor_av.benchmarks.registry import OwnBenchmark, Registry, own_protocol
from anchor_av.core.digests import digest
from anchor_av.core.errors import DataError, Problem, SetupError
from anchor_av.core.geometry import BoxConvention
from anchor_av.core.items import Item
from anchor_av.core.protocol import Protocol
from anchor_av.core.requests import Reply
from anchor_av.core.results import Arm, Response, RunInfo, Shown
from anchor_av.formats.attaching import inspect
from anchor_av.formats.dataset import Dataset
from anchor_av.formats.files.text import unusable
from anchor_av.formats.memory import Data
from anchor_av.formats.values import finite, shown
from anchor_av.media.probe import MediaInfo
from anchor_av.models.base import default_family
from anchor_av.reporting.report import Report
from anchor_av.running.conditions import CONDITIONS
from anchor_av.running.models import Models
from anchor_av.running.progress import log
from anchor_av.running.runner import Runner
from anchor_av.running.selection import log_problems
from anchor_av.running.store import Planned, RowKey, Store
from anchor_av.scoring.metrics import Metric

# As much as is known of what a model was shown elsewhere. Nothing is guessed.

Clock = Literal["media", "segment"]

_NO_CLOCK = (
    "they are segments, and it is not known where the model's clock began. "
    "Give --clock media or --clock segment"
)
_NO_LENGTH = "the length of their media is not known. Give --media DIR"
_NO_SIZE = "boxes need the size of the picture. Give --media DIR"
_LATE = "their segments start after the end of their media. Check the files"


class Windows:
    """Opens each media file once, and remembers which items had too little to go on."""

    def __init__(self, clock: Clock | None, boxes: BoxConvention | None) -> None:
        self._clock = clock
        self._boxes = boxes
        self._facts: dict[str, MediaInfo | None] = {}
        self._unknown: dict[str, set[str]] = defaultdict(set)

    def duration(self, media: str) -> float | None:
        facts = self._probe(media)
        return facts.duration if facts else None

    def shown(self, item: Item, clock_origin: float | None) -> Shown | None:
        # None leaves grounding not applicable. `clock_origin` is what the reply's file says.
        found = self._shown(item, clock_origin)
        if isinstance(found, Shown):
            return found
        if item.reference or item.boxes:
            self._unknown[found].add(item.id)
        return None

    def log_unknown(self) -> None:
        for cause, items in self._unknown.items():
            log.warning("Items whose grounding is not scored: %d, as %s.", len(items), cause)

    def _shown(self, item: Item, origin: float | None) -> Shown | str:
        facts = self._probe(item.media)
        if facts is None:
            stated = finite(item.extra.get("media_seconds"))
            if not (item.segment or stated):
                return _NO_LENGTH
            start, end = item.segment or (0.0, stated or 0.0)
        elif facts.kind == "image":
            start = end = 0.0
        else:
            start, end = item.segment or (0.0, facts.duration)
            end = min(end, facts.duration)
            if start >= end:
                return _LATE
        if self._clock or (origin is None and start == 0):
            origin = start if self._clock == "segment" else 0.0
        if origin is None:
            return _NO_CLOCK
        boxed = item.boxes or item.pixel_boxes or any(step.boxes for step in item.reference)
        # Judged on its times alone, the item would be easier to ground than the others.
        if self._boxes and boxed and facts is None:
            return _NO_SIZE
        size = facts.size if facts and self._boxes else None
        return Shown(
            window=(start, end),
            clock_origin=origin,
            frame_size=size,
            boxes=self._boxes if size else None,
            recorded=False,
        )

    def _probe(self, media: str) -> MediaInfo | None:
        if media not in self._facts:
            # A path that was found is absolute. Any other could name a stranger in this folder.
            facts = inspect(media) if Path(media).is_absolute() else None
            self._facts[media] = facts if isinstance(facts, MediaInfo) else None
        return self._facts[media]


def find_items(
    replies: Sequence[Outside],
    data: Sequence[Item] | None,
    earlier: Mapping[str, Item],
    media: Path | None,
    windows: Windows,
    problems: list[Problem],
) -> tuple[dict[str, Item], dict[Pointer, Item | str]]:
    """Return all the run's items, and for each pointer its item or why it has none.

    They are those of `data`, else the run's `earlier` ones. Failing both, and in a run that began
    that way, they are made from the replies' own files.
    """
    items = dict(earlier) if data is None else {item.id: item for item in data}
    found: dict[Pointer, Item | str] = {}
    if data is None and all(MADE_FROM in item.extra for item in earlier.values()):
        _require_one_kind(replies, earlier.values())
        for pointer, item in make_items(replies, media, problems).items():
            if media or item.id not in items:
                items[item.id] = item
            found[pointer] = item
    elif data is None and media:
        raise SetupError("--media finds the files that --data names. Give --data too.")
    catalogue = Catalogue(items.values(), windows.duration)
    for reply in replies:
        if reply.pointer not in found:
            found[reply.pointer] = catalogue.find(reply.pointer)
    return items, found


def choose_replies(
    replies: Iterable[Outside], found: Mapping[Pointer, Item | str], problems: list[Problem]
) -> dict[RowKey, Outside]:
    """Return one reply for each row. A delivered one beats a failure; of two, the first stands."""
    chosen: dict[RowKey, Outside] = {}
    for outside in replies:
        item = found[outside.pointer]
        if outside.condition not in CONDITIONS:
            item = f"there is no condition {shown(outside.condition)}. Write one of: "
            item += f"{', '.join(CONDITIONS)}."
        if isinstance(item, str):
            problems.append(Problem(outside.file, outside.line, item))
            continue
        key = RowKey(item.id, outside.model, outside.condition, outside.repeat)
        first = chosen.get(key)
        if first is None or first.reply.status == "failed":
            chosen[key] = outside
        elif outside.reply.status != "failed" and outside.reply != first.reply:
            message = (
                f"{outside.model} already has another reply to this item, at {first.file} line "
                f"{first.line}. Remove one, or tell them apart by `repeat` or `model`."
            )
            problems.append(Problem(outside.file, outside.line, message))
    return chosen


def with_extras(
    items: Mapping[str, Item], earlier: Mapping[str, Item], chosen: Mapping[RowKey, Outside]
) -> list[Item]:
    """Return the items, holding each model's extra keys so that an export can write them again."""
    kept = {
        name: dict(item.extra[PASSED_THROUGH])
        for name, item in earlier.items()
        if isinstance(item.extra.get(PASSED_THROUGH), dict)
    }
    for key, outside in chosen.items():
        if outside.extra:
            kept.setdefault(key.item, {})[key.model] = dict(outside.extra)
    return [
        item.model_copy(update={"extra": item.extra | {PASSED_THROUGH: kept[name]}})
        if name in kept
        else item
        for name, item in items.items()
    ]


def _require_one_kind(replies: Sequence[Outside], earlier: Iterable[Item]) -> None:
    kinds = {item.extra[MADE_FROM] for item in earlier}
    if not kinds and (named := next((r for r in replies if isinstance(r.pointer, ById)), None)):
        raise SetupError(f"{named.file} names its items by id. Give their file with --data.")
    kinds |= {KINDS[type(r.pointer)] for r in replies if not isinstance(r.pointer, ById)}
    if len(kinds) > 1:
        raise SetupError(
            "ANCHOR's inference output and its scoring input share nothing by which to match "
            "their questions. Give --data, or import them into different runs."
        )


_ABSENT = Reply(status="failed", reason="The imported files hold no usable reply to this item.")
# ANCHOR's files label OpenAI's model by the product's name.
_FAMILIES = {"chatgpt": "gpt"}


def import_replies(
    files: str | Path | Iterable[str | Path],
    out: str | Path,
    *,
    data: Data | None = None,
    media: str | Path | None = None,
    model: str | None = None,
    protocol: str | None = None,
    clock: Clock | None = None,
    boxes: BoxConvention | None = None,
    judges: Models = (),
    metrics: Metric | Function | Iterable[Metric | Function] | None = None,
    parser: Function | None = None,
    benchmark: OwnBenchmark = None,
    concurrency: int = 8,
    batch: bool = False,
    max_cost: float | None = None,
    dry_run: bool = False,
    prompts: str | Path | None = None,
    config: str | Path | None = None,
) -> Report:
    """Store replies that were made elsewhere as a run, score them and write its report.

    A row that cannot be used is set aside, and an item with no reply counts as a failed call.
    Either makes the report's `complete` false. The arguments that are not listed are those of
    `run`.

    Args:
        files: Rows of `item` and `text`, a benchmark's own predictions, lmms-eval's sample logs,
            or ANCHOR's inference output or `<model>_vs_gt.json`.
        out: The run. Replies are added to one that was imported before.
        data: The items that were asked. ANCHOR's two formats can do without.
        model: The name of the model, for files that hold one.
        protocol: What the model was asked for. By default what the files or the data imply.
        clock: Whether the replies count time from the start of the media or of the segment.
        boxes: How the replies write boxes. Without it they are not scored.

    Raises:
        AnchorError: Nothing could be imported, or a judge could not start.
    """
    media, registry = None if media is None else Path(media), Registry(benchmark)
    _require_valid(model, clock, boxes, media)
    paths = [Path(files)] if isinstance(files, str | Path) else list(map(Path, files))
    if not paths:
        raise SetupError("Name at least one file of replies.")
    problems: list[Problem] = []
    dataset = None if data is None else registry.read(data, media)
    replies = _read_files(dict.fromkeys(paths), dataset, registry, model, problems)
    windows = Windows(clock, boxes)
    with Runner(
        concurrency=concurrency,
        batch=batch,
        max_cost=max_cost,
        dry_run=dry_run,
        prompts=prompts,
        config=config,
    ) as runner:
        store = runner.open(out)
        before = store.find_info()
        if before and not before.imported:
            raise SetupError(
                f"{out} was made by `anchor run`. Import into another folder, and compare the two "
                "with `anchor report`."
            )
        asked_by = registry.protocol(_protocol(protocol, replies, dataset, before))
        earlier = store.items()
        asked = dataset.items if dataset else None
        items, found = find_items(replies, asked, earlier, media, windows, problems)
        chosen = choose_replies(replies, found, problems)
        problems = sorted(dict.fromkeys(problems), key=lambda p: (p.file, p.line or 0))
        problems += [p for p in dataset.problems if p.severity == "error"] if dataset else []
        if not chosen:
            refused = [problem for problem in problems if problem.severity == "error"]
            raise DataError([Problem(str(paths[0]), None, "no reply has an item."), *refused[:5]])
        rows = _store_replies(store, chosen, items, earlier, windows)
        sources = [*paths, *([] if dataset is None else [Path(dataset.file)])]
        name = (
            (dataset.origin or str(data if isinstance(data, str | Path) else dataset.file))
            if dataset
            else None
        )
        info = _info(asked_by, registry, rows, problems, before, sources, name)
        store.set_finished(None)
        store.set_plan(info, with_extras(items, earlier, chosen), rows)
        _log_set_aside(problems)
        windows.log_unknown()
        if asked_by.asks_boxes and not (boxes or all(r.shown for r in replies)):
            log.warning("Boxes are not scored, so grounding rests on times alone. Give --boxes.")
        return rescore(runner, registry, judges=judges, parser=parser, metrics=metrics)


def _read_files(
    paths: Iterable[Path],
    dataset: Dataset | None,
    registry: Registry,
    model: str | None,
    problems: list[Problem],
) -> list[Outside]:
    if dataset is None:
        return [reply for path in paths for reply in read_replies(path, problems, model)]
    benchmarks = registry.present(dataset.items, dataset.protocol)
    predictions = Predictions(dataset.items, benchmarks, problems)
    others = [path for path in paths if not predictions.add(path, model)]
    return predictions.replies() + _read_files(others, None, registry, model, problems)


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
    return implied.pop() if implied else dataset.protocol if dataset else "anchor"


def _store_replies(
    store: Store,
    chosen: Mapping[RowKey, Outside],
    items: Mapping[str, Item],
    earlier: Mapping[str, Item],
    windows: Windows,
) -> dict[RowKey, Planned]:
    """Return the run's rows: every item for every model, so that none leaves a
    denominator unseen.
    """
    statuses = store.statuses()
    rows = store.rows()
    delivered = {key for key, row in rows.items() if statuses[row.response_key] != "failed"}
    for name in sorted({key.item for key in delivered}):
        if name not in items or _asking(items[name]) != _asking(earlier[name]):
            raise SetupError(
                f"{store.folder} holds replies to the item {name}, which this data lacks or words "
                "differently. Give the same data as before, or import into another folder."
            )
    responses: dict[str, Response] = {}

    def planned(response: Response, has_cue: bool = True) -> Planned:
        response_key = digest("imported", response.model_dump_json())
        responses[response_key] = response
        return Planned(response_key, has_cue)

    replaced = 0
    for key, outside in chosen.items():
        if outside.reply.status != "failed" or key not in delivered:
            shown = outside.shown or windows.shown(items[key.item], outside.clock_origin)
            response = Response(reply=outside.reply, shown=shown)
            replaced += key in delivered and response != store.response(rows[key].response_key)
            rows[key] = planned(response, outside.has_cue)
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
    """Return what a reply depends on. A segment's end is left out: finding the media can cut it."""
    return item.question, item.options, item.segment and item.segment[0]


def _info(
    protocol: Protocol,
    registry: Registry,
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
        protocol=protocol.name,
        own_protocol=own_protocol(protocol),
        own_benchmark=registry.own and registry.own.name,
        parser=before and before.parser,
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


def _log_set_aside(problems: Sequence[Problem]) -> None:
    # Every row that was set aside is named here, since no other command can list them.
    log_problems([f"warning: {one}" for one in problems if one.severity == "warning"], "warnings")
    for problem in problems:
        if problem.severity == "error":
            log.warning("Set aside: %s", problem)
