"""`anchor merge`."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path

from anchor_av.api.run import score
from anchor_av.benchmarks.registry import OwnBenchmark
from anchor_av.core.errors import SetupError
from anchor_av.core.results import RunInfo
from anchor_av.reporting.report import Report
from anchor_av.running.store import Store, open_store
from anchor_av.running.versions import differing_versions

# What may differ from one shard to the next.
_OWN = {"shard", "set_aside", "data", "arms", "box_conventions", "scoring_version", "metrics"}
_WORDS = {"scope": "items, --limit or --sample", "toolkit_version": "version of anchor-av"}


def merge(
    shards: Iterable[str | Path], out: str | Path, *, benchmark: OwnBenchmark = None
) -> Report:
    """Join the folders of `run --shard` into one run, score it, and write its report.

    No call is made, and the shards are left as they are. Merging again brings in what is new.
    `benchmark` is your own, if the shards were run with one.
    """
    folders = list({Path(shard).resolve(): Path(shard) for shard in shards}.values())
    if not folders:
        raise SetupError("Name the folders of the shards.")
    if any(folder.resolve() == Path(out).resolve() for folder in folders):
        raise SetupError(f"{out} is one of the shards. Give -o another folder.")
    with ExitStack() as stack:
        parts = [stack.enter_context(open_store(folder)) for folder in folders]
        info = _joint_info(parts)
        store = stack.enter_context(open_store(out, "create"))
        before = store.find_info()
        if before and (before.imported or _asking(before).keys() - _asking(info).keys()):
            raise SetupError(f"{out} holds another run. Give -o a new folder.")
        store.set_finished(None)
        for part in parts:
            store.absorb(part)
        _set_plan(store, info, parts)
    return score(out, benchmark=benchmark)


def _joint_info(parts: Sequence[Store]) -> RunInfo:
    infos = [part.info() for part in parts]
    _require_all_shards(parts, infos)
    if versions := differing_versions(list(parts)):
        raise SetupError(
            f"The shards were answered by different versions of a model: {', '.join(versions)}. "
            "Run the older ones again with --fresh."
        )
    first, arms = infos[0], _asking(infos[0])
    for part, info in zip(parts, infos, strict=True):
        differing = [
            name for name, value in info if name not in _OWN and value != getattr(first, name)
        ]
        differing += ["metrics"] * (_metric_code(info) != _metric_code(first))
        if differing or _asking(info) != arms:
            what = (
                _WORDS.get(differing[0], differing[0])
                if differing
                else "models, conditions or settings"
            )
            raise SetupError(
                f"{part.folder} and {parts[0].folder} differ in their {what}. "
                "Let every shard finish with the same command."
            )
    set_aside = tuple(dict.fromkeys(problem for info in infos for problem in info.set_aside))
    # A shard to which a metric never applied could not tell its unit.
    labels = [(name, label) for info in infos for name, label in info.metrics.items()]
    metrics = dict(sorted(labels, key=lambda named: named[1].unit == "number"))
    changes = {"set_aside": set_aside, "shard": None, "scope": "", "metrics": metrics}
    return first.model_copy(update=changes)


def _metric_code(info: RunInfo) -> dict[str, str]:
    return {name: label.code for name, label in info.metrics.items() if label.code}


def _asking(info: RunInfo) -> dict[tuple[str, str], object]:
    return {(arm.model, arm.condition): arm.in_generation(0) for arm in info.arms}


def _require_all_shards(parts: Sequence[Store], infos: Sequence[RunInfo]) -> None:
    shards = []
    for part, info in zip(parts, infos, strict=True):
        if info.shard is None:
            raise SetupError(
                f"{part.folder} was not run with --shard. To compare runs, use `anchor report`."
            )
        shards.append(info.shard)
    count = shards[0][1]
    if sorted(shards) != [(number, count) for number in range(1, count + 1)]:
        given = ", ".join(f"{number}/{of}" for number, of in sorted(shards))
        raise SetupError(f"These are shards {given}. Give each of the {count} shards once.")


def _set_plan(store: Store, info: RunInfo, parts: Sequence[Store]) -> None:
    # In the order of the data set, as one command would have had them.
    positions = {name: place for part in parts for name, place in part.positions().items()}
    items = [item for part in parts for item in part.items().values()]
    if len(set(positions.values())) != len(items):
        raise SetupError("The shards overlap, so their data differ. Run them on the same file.")
    rows = sorted(
        (row for part in parts for row in part.rows().items()), key=lambda r: positions[r[0].item]
    )
    digests = {name: content for part in parts for name, content in part.digests().items()}
    store.set_plan(info, items, dict(rows), digests, positions)
