"""anchor export of items, in the formats of the published benchmarks."""

from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from anchor_av.benchmarks.anchor.writer import anchor_text
from anchor_av.benchmarks.jointavbench.tasks import JOINT_TASKS, find_task
from anchor_av.benchmarks.jointavbench.writer import jointavbench_text
from anchor_av.benchmarks.registry import read_dataset
from anchor_av.core.errors import SetupError
from anchor_av.core.items import Item
from anchor_av.core.modality import SCREENING_KEY, Screening
from anchor_av.core.results import Arm
from anchor_av.formats.dataset import refuse_overwriting
from anchor_av.formats.writing import Losses
from anchor_av.reporting.outputs import Exported, require_format, write_output
from anchor_av.running.database import FILE_NAME
from anchor_av.running.planning import offerings

ItemFormat = Literal["jointavbench", "anchor"]

_SHUFFLING = Arm(model="", condition="", repeats=1, shuffled=True, setup=None)


def export_items(
    data: str | Path,
    out: str | Path,
    format: ItemFormat,
    *,
    media: str | Path | None = None,
    task: str | None = None,
    shuffle_options: bool = True,
) -> Exported:
    """Write the items of any supported file as JointAVBench's JSON or as ANCHOR's JSONL.

    An item that the format would turn into another question is left out. The notes name those,
    and every other change.

    Args:
        task: For JointAVBench, the task of the items that have none of its fifteen.
        shuffle_options: Write options in a seeded order. Some sources put the answer last, and
            a file that keeps that order gives it away.

    Raises:
        AnchorError: The data cannot be read, or the format can hold none of it.
    """
    require_format(format, ItemFormat)
    out, losses = Path(out), Losses()
    if task is not None and (format != "jointavbench" or not find_task(task)):
        codes = ", ".join(each.code for each in JOINT_TASKS)
        raise SetupError(f"--task is for the format jointavbench, and is one of {codes}.")
    if Path(data, FILE_NAME).is_file():
        raise SetupError(
            f"The format {format} holds items. Name their file, not the folder {data}."
        )
    dataset = read_dataset(data, media=media)
    refuse_overwriting(dataset, out)
    items = [_shuffled(item, format) if shuffle_options else item for item in dataset.items]
    folder = out.parent.resolve()
    if format == "anchor":
        pieces = list(anchor_text(items, folder, losses))
    else:
        pieces = list(jointavbench_text(items, folder, losses, find_task(task)))
    left_out = {name for names in losses.left_out.values() for name in names}
    for new, old in zip(items, dataset.items, strict=True):
        if new.options != old.options and new.id not in left_out:
            losses.note(new, "The options are shuffled, so that their order gives nothing away.")
    unread = [str(problem) for problem in dataset.problems if problem.severity == "error"]
    notes = (*unread, *losses.messages())
    if len(left_out) == len(items):
        raise SetupError("\n".join([f"{data} has no item that {format} can hold.", *notes]))
    write_output(out, pieces)
    return Exported((out,), notes, complete=not (left_out or unread))


def _shuffled(item: Item, format: ItemFormat) -> Item:
    # A reference that is written out may name the options by their letters.
    if format == "anchor" and (item.trace or item.reference):
        return item
    new = offerings(item, _SHUFFLING)[0]
    try:
        orders = Screening.model_validate(item.extra.get(SCREENING_KEY)).orders
    except ValidationError:
        return new
    places = dict(enumerate(map(new.options.index, item.options)))
    # Orders that do not fit the options are from before an edit, and say nothing any more.
    fit = all(len(order) == len(places) and places.keys() >= set(order) for order in orders)
    moved = [[places[place] for place in order] for order in orders] if fit else []
    screening = item.extra[SCREENING_KEY] | {"orders": moved}
    return new.model_copy(update={"extra": item.extra | {SCREENING_KEY: screening}})
