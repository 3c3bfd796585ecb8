"""Items as `jointavbench.json`."""

import json
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import Any

from anchor_av.benchmarks.jointavbench import reader
from anchor_av.benchmarks.jointavbench.tasks import TASK_TAG, JointTask, find_task
from anchor_av.core.items import Item
from anchor_av.formats.attaching import inspect
from anchor_av.formats.files.rows import SourceRecord
from anchor_av.formats.locate import stem
from anchor_av.formats.native import portable
from anchor_av.formats.writing import Losses, UnfitError, depends_on_clock, passed_on
from anchor_av.parsing.choices import option_letter

_TAKEN = (
    *("qid", "video_name", "task", "question", "options"),
    *("correct_answer", "answer_label", "clip_path", "segment_timestamp"),
)
_NO_PLACE = ("reference", "trace", "boxes", "pixel_boxes", "subtitles")
_USUAL_OPTIONS = 4


def jointavbench_text(
    items: Sequence[Item], folder: Path, losses: Losses, task: JointTask | None
) -> Iterator[str]:
    """Yield the pieces of a file in `folder`.

    `task` is for the items that have none of the fifteen.
    """
    writer = _Writer(items, folder, losses, task)
    yield "["
    for place, record in enumerate(losses.fitting(items, writer.record)):
        yield f"{',' if place else ''}\n{json.dumps(record)}"
    yield "\n]\n"


class _Writer:
    def __init__(
        self, items: Sequence[Item], folder: Path, losses: Losses, task: JointTask | None
    ) -> None:
        self._folder = folder
        self._losses = losses
        self._task = task
        self._qids = {item.id for item in items}
        self._numbers: dict[str, Iterator[int]] = {}
        # The file that each film's name stands for.
        self._films: dict[str, str] = {}

    def record(self, item: Item) -> dict[str, Any]:
        choice = _choice(item)
        task = find_task(item.tags.get(TASK_TAG)) or self._task
        if task is None:
            raise UnfitError("`tags.task` is none of JointAVBench's tasks. Name one with --task.")
        if item.clock == "media" and depends_on_clock(item):
            raise UnfitError(
                "Its times count from the start of the file, and JointAVBench's from the start of "
                'the segment. Rewrite them, and set `clock` to "segment".'
            )
        film, place = self._place(item, task)
        qid = self._qid(item, f"{film}_task{task.number}_")
        self._note(item, film, task)
        renamed = {} if qid == item.id else {"item_id": item.id}
        return {
            "qid": qid,
            "video_name": film,
            "task": task.code,
            "question": item.question,
            **choice,
            **place,
            **renamed,
            **passed_on(item, (*_TAKEN, *renamed), () if item.segment else place, self._losses),
        }

    def _place(self, item: Item, task: JointTask) -> tuple[str, dict[str, Any]]:
        """Return the film's name, and what is shown: a segment of it, or a whole file as a clip."""
        film = stem(item.media).strip()
        if item.segment or (task.span == "full" and film == item.group):
            if self._films.setdefault(film, item.media) != item.media:
                raise UnfitError("A film is known by its name, which another file has. Rename one.")
            return film, {"segment_timestamp": item.segment} if item.segment else {}
        place: dict[str, Any] = {"clip_path": portable(item.media, self._folder)}
        if item.group and "segment_timestamp" in item.extra:
            return item.group, place | {"segment_timestamp": item.extra["segment_timestamp"]}
        info = inspect(item.media)
        if not isinstance(info, str) and info.duration:
            place["segment_timestamp"] = (0.0, info.duration)
        return item.group if item.group and item.id.startswith(
            f"{item.group}_task"
        ) else film, place

    def _qid(self, item: Item, prefix: str) -> str:
        if item.id.startswith(prefix) and item.id.removeprefix(prefix).isdecimal():
            return item.id
        self._losses.note(item, "The id becomes a `qid`, and is kept as `item_id`.")
        names = (f"{prefix}{number}" for number in self._numbers.setdefault(prefix, count()))
        return next(name for name in names if name not in self._qids)

    def _note(self, item: Item, film: str, task: JointTask) -> None:
        self._losses.drop(item, _NO_PLACE)
        changes = {
            "`tags` are not written, except the task.": item.tags.keys() - {TASK_TAG},
            f"The task is written as {task.code}.": find_task(item.tags.get(TASK_TAG)) != task,
            "`group` is not written: the film takes its place.": item.group not in (None, film),
            "`labelled_by` is not written, and reads back as `source`.": item.labelled_by
            not in (None, "source"),
            "It has other than four options, which JointAVBench's own tools expect.": len(
                item.options
            )
            != _USUAL_OPTIONS,
        }
        for change in filter(changes.get, changes):
            self._losses.note(item, change)


def _choice(item: Item) -> dict[str, Any]:
    if not item.options or item.answer is None:
        raise UnfitError("JointAVBench holds only multiple choice with a known answer.")
    choice = {
        "options": item.options,
        "correct_answer": item.answer,
        "answer_label": option_letter(item.options.index(item.answer)),
    }
    if reader.choice_of(SourceRecord(choice, "", 0)) != (item.options, item.answer):
        raise UnfitError("Its options repeat, or open with letters, and would not read back.")
    return choice
