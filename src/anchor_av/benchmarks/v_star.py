"""V-STaR (Cheng et al., 2025): what happens, when, and where, asked in two orders.

Each record makes five items. The first chain asks when, and then where, given the true times. The
second asks where, and then when, given the true boxes.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from statistics import fmean
from typing import TYPE_CHECKING, Any

from anchor_av.benchmarks.base import About, Benchmark, Prediction, Source, TableSpec
from anchor_av.benchmarks.common import (
    UNCHECKED,
    Figures,
    Official,
    best_iou,
    evidence,
    predicted_windows,
    protocol,
    question,
)
from anchor_av.core.geometry import box_iou
from anchor_av.core.items import Box, Item, Xyxy
from anchor_av.formats.fields import DefectError, Fields, RecordFields, has_all, reading
from anchor_av.formats.reader import Reader, derive_id

if TYPE_CHECKING:
    from anchor_av.reporting.results import Results
    from anchor_av.reporting.tables import Table
    from anchor_av.scoring.metrics import Answer


_KEYS = ("vid", "question", "answer", "temporal_question", "spatial_question", "spatial_question_2")
_MORE = ("timestamps", "bboxes", "width", "height", "fps", "frame_count", "domain")
_CORNERS = ("xmin", "ymin", "xmax", "ymax")
# Each step, with the key of its prediction in the authors' results.
_STEPS = {"when-1": "answer_temporal", "where-1": "answer_spatial"}
_STEPS |= {"when-2": "answer_temporal_2", "where-2": "answer_spatial_2"}


def _recognises(fields: dict[str, Any]) -> bool:
    return has_all(fields, "vid", "temporal_question", "spatial_question", "bboxes")


def _name(record: dict[str, Any], step: str) -> str:
    video = str(record["vid"])
    return f"{derive_id(video, [video, record['question'], record['timestamps']])}-{step}"


def _items(record: RecordFields) -> Iterator[Item]:
    fields = Fields(record.source.fields, (*_KEYS, *_MORE))
    text = {key: fields.text(key) for key in _KEYS}
    width, height = (fields.whole_number(key, "Write pixels.") for key in ("width", "height"))
    try:
        duration = round(float(fields.peek("frame_count")) / float(fields.peek("fps")), 2)
        labelled = [
            [box["timestamp"], *(box[key] for key in _CORNERS)] for box in fields.members("bboxes")
        ]
        scaled = [[t, a / width, b / height, c / width, d / height] for t, a, b, c, d in labelled]
    except (LookupError, TypeError, ValueError, ZeroDivisionError):
        raise DefectError(
            "its `fps`, `frame_count` or `bboxes` cannot be read. Fix them."
        ) from None
    found = evidence(
        [fields.members("timestamps")], duration, labelled_boxes=scaled, size=[width, height]
    )
    (start, end), pixels = found["extra"]["windows"][0], [box[1:] for box in labelled]
    each_second = "Give its box at each whole second"
    asked = {
        "what": text["question"],
        "when-1": text["temporal_question"],
        "where-1": f"{text['spatial_question']} {each_second} from {math.ceil(start)} to "
        f"{math.floor(end)}.",
        "where-2": f"{text['spatial_question_2']} {each_second} at which this holds.",
        "when-2": f"{text['temporal_question']} The object has these boxes, in pixels of a "
        f"{width} x {height} picture, a second apart: {pixels}",
    }
    boxes = tuple(_boxes(scaled))
    for step, words in asked.items():
        (timed,) = found["reference"]
        yield question(
            "V-STaR",
            f"v-star-{_name(record.source.fields, step)}",
            text["vid"],
            words,
            answer=text["answer"] if step == "what" else None,
            reference=(timed.model_copy(update={"boxes": () if "when" in step else boxes}),),
            tags={"step": step, **fields.tags("domain")},
            extra=found["extra"],
        )


def _boxes(scaled: Iterable[Sequence[float]]) -> Iterator[Box]:
    for seconds, *corners in scaled:
        left, top, right, bottom = (min(1.0, max(0.0, corner)) for corner in corners)
        if right > left and bottom > top:
            yield Box(seconds=seconds, xyxy=(left, top, right, bottom))


def _figures(item: Item, reply: Answer) -> Figures:
    step = str(item.tags.get("step"))
    if step.startswith("when"):
        overlap = best_iou(item, predicted_windows(reply) or ())
        found = {f"R1@{least}": overlap >= least for least in (0.3, 0.5, 0.7)} | {"m_tIoU": overlap}
    elif step.startswith("where"):
        given = list(_predicted_boxes(item, reply))
        overlaps = [
            max((box_iou(box, tuple(true)) for at, box in given if at == second), default=0.0)
            for second, *true in item.extra["labelled_boxes"]
        ] or [0.0]
        found = {f"AP@{least}": fmean(o >= least for o in overlaps) for least in (0.1, 0.3, 0.5)}
        found["m_vIoU"] = fmean(overlaps)
    else:
        return {}
    return {f"{heading} ({step[-1]})": value for heading, value in found.items()}


def _predicted_boxes(item: Item, reply: Answer) -> Iterator[tuple[float, Xyxy]]:
    """Yield each box with its whole second. One on the frame from within a second counts for it."""
    width, height = item.extra["size"]
    for second, a, b, c, d in (reply.prediction or {}).get("boxes", ()):
        yield second, (a / width, b / height, c / width, d / height)
    for box in (box for citation in reply.citations for box in citation.boxes):
        if box.xyxy and box.seconds is not None:
            yield math.floor(box.seconds + 0.25), box.xyxy


def _predictions(key: str | None, value: Any) -> Iterator[Prediction]:
    if not (isinstance(value, dict) and value.get("answer_vqa") and _recognises(value)):
        return
    yield _name(value, "what"), {"text": value["answer_vqa"]}
    for step, field in _STEPS.items():
        given = value.get(field) or []
        if step.startswith("when"):
            yield _name(value, step), {"windows": [given] if len(given) == 2 else []}
            continue
        boxes = [
            [int(second), *map(float, box)]
            for second, own in (given.items() if isinstance(given, dict) else ())
            for box in (own if own and isinstance(own[0], list) else [own or []])
            if second.isdecimal() and len(box) == 4
        ]
        yield _name(value, step), {"boxes": boxes}


class _Means(TableSpec):
    """The arithmetic and the logarithmic mean of what, when and where."""

    def build(self, title: str, results: Results) -> Iterator[Table]:
        from anchor_av.reporting.breakdowns import as_official
        from anchor_av.reporting.cells import Cell
        from anchor_av.reporting.results import score_figures
        from anchor_av.reporting.tables import Table

        names = [_OFFICIAL.score(f"{mean} ({n})") for n in (1, 2) for mean in ("m_tIoU", "m_vIoU")]
        rows: list[list[Cell]] = []
        for system in results.systems:
            cells = score_figures(system.rows, ["correct", *names], results.labels)
            means = [mean for cell in cells if (mean := cell.estimate.mean) is not None]
            chains = [[means[0], *means[n : n + 2]] for n in (1, 3)] if means[4:] else []
            plain = [100 * fmean(three) for three in chains]
            logs = [-100 * fmean(math.log(1 - m) for m in c) for c in chains if max(c) < 1]
            pairs = ([*two, fmean(two)] if two[1:] else [None] * 3 for two in (plain, logs))
            rows.append([system.label, as_official(cells[0]), *chain.from_iterable(pairs)])
        columns = ["Model", "Acc", "AM (1)", "AM (2)", "mAM", "LGM (1)", "LGM (2)", "mLGM"]
        note = (
            "Acc needs --judge, whose yes or no stands in for the authors' rating of 2 or more by "
            "Qwen2.5-72B. The other columns are times 100, and have no interval."
        )
        yield Table("v-star:means", "V-STaR: all steps", columns, rows, notes=[note], headline=True)


_EACH = ("R1@0.3", "R1@0.5", "R1@0.7", "m_tIoU", "AP@0.1", "AP@0.3", "AP@0.5", "m_vIoU")
_OFFICIAL = Official("v-star", _figures, [f"{name} ({n})" for n in (1, 2) for name in _EACH])
BENCHMARK = Benchmark(
    name="v-star",
    title="V-STaR",
    reader=Reader("", _recognises, reading(_items)),
    protocols=[
        protocol(
            "v-star",
            "A frame a second and no sound, as in the authors' script. The cap of 128 "
            "frames is ours.",
            "cite-step",
            fps=1,
            max_frames=128,
            audio="none",
            asks_boxes=True,
            strata="step",
        )
    ],
    metrics=_OFFICIAL,
    tables=[_Means(), _OFFICIAL.table(note="The number in brackets is the chain.")],
    headline=("v-star:means", "mAM"),
    predictions=_predictions,
    source=Source(hub="V-STaR-Bench/V-STaR", files=["V_STaR_test.json"], path="V_STaR_test.json"),
    about=About(
        "What, when and where",
        "Times, boxes",
        "2,094 records of 5 questions",
        "Not established",
        f"{UNCHECKED}; the official functions on made-up ones",
    ),
)
