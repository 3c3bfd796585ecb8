"""TVQA+ (Lei et al., ACL 2020): questions on a television series, with times and boxes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import TYPE_CHECKING, Any

from anchor_av.benchmarks.base import About, Benchmark, Prediction, Source, TableSpec
from anchor_av.benchmarks.common import (
    NEXT_OPTIONS,
    WHOLE_FILE,
    Figures,
    Official,
    average_precision,
    best_iou,
    choice_by_index,
    evidence,
    is_right,
    predicted_windows,
    protocol,
    question,
)
from anchor_av.core.geometry import box_iou
from anchor_av.core.items import Box, Item
from anchor_av.formats.fields import Fields, RecordFields, has_all, reading
from anchor_av.formats.pending import Pending
from anchor_av.formats.reader import Reader

if TYPE_CHECKING:
    from anchor_av.reporting.results import Results
    from anchor_av.reporting.tables import Table
    from anchor_av.scoring.metrics import Answer


_KEYS = ("qid", "q", "answer_idx", "ts", "vid_name", "bbox", *NEXT_OPTIONS)
_WIDTH, _HEIGHT = 640, 360
# Frames are numbered from 1.
_FRAMES_PER_SECOND = 3
# The validation labels that the authors' vocabulary lacks. Their scorer leaves these out.
_UNSCORED = (
    "aerosol blossum breifcase celery chessboard cloths condiments d'onofio devices er ester "
    "gablerhauser gurney hseldon koothraplli leonrd marshmellow mikayla mits musks panini "
    "paramedics peeny pillowcases pinecones preschooler preya procession raf railing restraurant "
    "rosenblatt sextant sheen sheldont sherry sketchpad squares steamer steeple stretcher "
    "suitecase tye underbelly workbench"
)


def _recognises(fields: dict[str, Any]) -> bool:
    return has_all(fields, "q", "answer_idx", "ts", "vid_name", "bbox")


def _items(record: RecordFields) -> Iterator[Item]:
    fields = Fields(record.source.fields, _KEYS)
    video, options = fields.text("vid_name"), [fields.text(key) for key in NEXT_OPTIONS]
    try:
        labelled: list[list[Any]] = [
            [
                int(frame),
                b["label"],
                b["left"],
                b["top"],
                b["left"] + b["width"],
                b["top"] + b["height"],
            ]
            for frame, boxes in fields.peek("bbox").items()
            for b in boxes
        ]
        boxes = tuple(_box(*one) for one in labelled)
    except (AttributeError, LookupError, TypeError, ValueError):
        raise fields.fault("bbox", "Give each box a label, left, top, width and height.") from None
    choice = choice_by_index(fields, "answer_idx", options)
    index = fields.whole_number("answer_idx", "")
    found = evidence([fields.members("ts")], None, choice=index, labelled_boxes=labelled)
    yield question(
        "TVQA+",
        f"tvqa-plus-{fields.name('qid')}",
        video,
        fields.text("q"),
        reference=(found["reference"][0].model_copy(update={"boxes": boxes}),),
        extra=Pending(subtitles=video).added_to(found["extra"]),
        **choice,
    )


def _box(frame: int, label: str, *corners: float) -> Box:
    sides = zip(corners, (_WIDTH, _HEIGHT) * 2, strict=True)
    left, top, right, bottom = (min(1.0, corner / side) for corner, side in sides)
    seconds = (frame - 1) / _FRAMES_PER_SECOND
    return Box(seconds=seconds, xyxy=(left, top, right, bottom), label=label, track=label)


def _figures(item: Item, reply: Answer) -> Figures:
    right, overlap = is_right(item, reply), best_iou(item, predicted_windows(reply) or ())
    return {"QA Acc.": right, "Temp. mIoU": overlap, "ASA": right and overlap >= 0.5}


def _predictions(key: str | None, value: Any) -> Iterator[Prediction]:
    if key == "ts_answer":
        for qid, (window, choice) in value.items():
            yield qid, {"windows": [window], "choice": choice}
    elif key == "bbox":
        boxes: dict[str, list[Any]] = {}
        for picture, found in value.items():
            _, qid, frame = picture.rsplit("_", 2)
            own = (
                [int(frame), str(word), float(score), *map(float, box)]
                for word, score, box in found
            )
            boxes.setdefault(qid, []).extend(own)
        yield from ((qid, {"boxes": own}) for qid, own in boxes.items())


class _Detection(TableSpec):
    """The mean over words of each word's average precision, which is no mean over questions."""

    def build(self, title: str, results: Results) -> Iterator[Table]:
        from anchor_av.reporting.cells import Cell, EstimateCell
        from anchor_av.reporting.tables import Table
        from anchor_av.scoring.intervals import Estimate

        rows: list[list[Cell]] = []
        for system in results.systems:
            given = [system.response(row).reply.prediction or {} for row in system.rows]
            if any("boxes" in one for one in given):
                mean = _mean_precision([row.item for row in system.rows], given)
                estimate = Estimate(mean, None, 0, len(given), len(given))
                rows.append([system.label, EstimateCell(estimate, "percent", counted=False)])
        if rows:
            note = "It needs a scored box for each word, which only a file of predictions has."
            columns = ["Model", "Grd. mAP"]
            yield Table("tvqa+:boxes", "TVQA+ boxes", columns, rows, notes=[note], headline=True)


def _mean_precision(items: Sequence[Item], predictions: Sequence[dict[str, Any]]) -> float | None:
    labelled: Counter[str] = Counter()
    ranked: dict[str, list[tuple[float, bool]]] = {}
    unscored = set(_UNSCORED.split())
    for item, prediction in zip(items, predictions, strict=True):
        true: dict[tuple[int, str], list[list[float]]] = {}
        for frame, label, *corners in item.extra.get("labelled_boxes", ()):
            word = label.replace("\u2019", "'").replace("\u2018", "'").lower()
            if word not in unscored:
                true.setdefault((frame, word), []).append(corners)
                labelled[word] += 1
        frames, taken = {frame for frame, _ in true}, set()
        for frame, word, score, *box in sorted(prediction.get("boxes", ()), key=lambda b: -b[2]):
            overlaps = [_pixel_iou(box, other) for other in true.get((frame, word), ())] or [0]
            best = (frame, word, overlaps.index(max(overlaps)))
            if frame in frames:
                ranked.setdefault(word, []).append(
                    (score, max(overlaps) >= 0.5 and best not in taken)
                )
            if max(overlaps) >= 0.5:
                taken.add(best)
    each = [
        average_precision(
            [hit for _, hit in sorted(ranked.get(word, ()), key=lambda r: -r[0])], count
        )
        for word, count in labelled.items()
    ]
    return fmean(each) if each else None


def _pixel_iou(first: Sequence[float], second: Sequence[float]) -> float:
    # The authors' scorer adds a pixel to each side twice: once to the corners, once to the sides.
    a, b = ((x1, y1, x2 + 2, y2 + 2) for x1, y1, x2, y2 in (first, second))
    return box_iou(a, b)


_OFFICIAL = Official("tvqa-plus", _figures, ("QA Acc.", "Temp. mIoU", "ASA"), answers=["QA Acc."])
_FILE = "eval/data/tvqa_plus_val.json"
BENCHMARK = Benchmark(
    name="tvqa-plus",
    title="TVQA+",
    reader=Reader("", _recognises, reading(_items)),
    protocols=[
        protocol(
            "tvqa-plus",
            "A frame every two seconds with subtitles, as the authors' model has.",
            "cite-answer",
            fps=0.5,
            max_frames=100,
            audio="subtitles",
            asks_boxes=True,
        )
    ],
    metrics=_OFFICIAL,
    tables=[
        _OFFICIAL.table(note="ASA is a right answer with an IoU of at least 0.5."),
        _Detection(),
    ],
    headline=("tvqa+", "ASA"),
    predictions=_predictions,
    source=Source(
        github="jayleicn/TVQAplus@d2dc7211732cfd31fe1a5416432003551b63f5df",
        files=[_FILE],
        path=_FILE,
        advice="Its authors give frames on request, at tvqa.cs.unc.edu. Join each clip's "
        "into CLIP.mp4 at 3 a second, with CLIP.srt beside it.",
    ),
    about=About(
        "Answers, with when and where",
        "Times, boxes",
        "3,017 questions (validation)",
        "MIT; frames on request",
        f"{WHOLE_FILE}; the official scorer",
    ),
)
