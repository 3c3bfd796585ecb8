"""Bringing a run's table in line with a new command."""

from collections.abc import Mapping, Sequence

from anchor_av.core.errors import SetupError
from anchor_av.core.items import Item
from anchor_av.core.requests import Reply
from anchor_av.core.results import Arm, Response, RunInfo
from anchor_av.running.planning import Task, Unplayable, plan
from anchor_av.running.progress import log
from anchor_av.running.reuse import Reuse
from anchor_av.running.sources import Library
from anchor_av.running.store import Planned, RowKey, Store


def update_run(
    store: Store,
    info: RunInfo,
    planned: Mapping[RowKey, Task | Unplayable],
    items: Sequence[Item],
    library: Library,
    positions: Mapping[str, int],
) -> None:
    """Make the run consist of the `planned` rows, and of what earlier commands left that holds.

    An earlier row holds while it answers one of `items`, about the same media, by the same prompt.
    The run's judges and rules stay too.
    """
    rows = dict(planned)
    if before := store.find_info():
        if before.imported:
            raise SetupError(
                f"{store.folder} holds replies that were made elsewhere. Run into another folder, "
                "and compare the two with `anchor report`."
            )
        # A number of frames that was run alone is the same row as that number in a sweep.
        arms = {
            (arm.model, arm.condition): arm
            for arm in (*before.arms, *info.arms)
            if not any(_is_renamed(arm, new) for new in info.arms)
        }
        earlier = store.rows()
        rows = dict(plan(info, list(arms.values()), items, library))
        tasks = (row for row in rows.values() if isinstance(row, Task))
        reused = Reuse(store).earlier_tasks(info, tasks)
        store.add_responses(
            {response_key: store.response(one.response_key) for response_key, one in reused.items()}
        )
        tried = store.statuses().keys() | {row.response_key for row in earlier.values()}
        rows = {
            key: row
            for key, row in rows.items()
            if key in planned
            or (row.response_key in tried if isinstance(row, Task) else key in earlier)
        }
        if dropped := len(earlier.keys() - rows.keys()):
            log.warning(
                "%d earlier rows do not match this command's items or settings, and leave the "
                "tables. Their replies stay stored: the earlier command brings them back for free.",
                dropped,
            )
        present = {(key.model, key.condition) for key in rows}
        kept = tuple(arm for name, arm in arms.items() if name in present)
        families = before.families | info.families
        info = info.model_copy(update={"arms": kept, "families": families, **before.scoring})
    store.add_responses(
        {
            row.response_key: Response(reply=Reply(status="failed", reason=row.reason))
            for row in rows.values()
            if isinstance(row, Unplayable)
        }
    )
    digests = {item.id: source.digest for item, source in library.playable(items)}
    planned_rows = {key: Planned(row.response_key, row.has_cue) for key, row in rows.items()}
    store.set_plan(info, items, planned_rows, digests, positions)


def _is_renamed(old: Arm, new: Arm) -> bool:
    same = (old.model_name, old.condition, old.setup) == (new.model_name, new.condition, new.setup)
    return same and old.model != new.model
