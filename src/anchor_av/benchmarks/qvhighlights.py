"""QVHighlights (Lei et al., NeurIPS 2021): find every moment of a video that fits a query."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from operator import itemgetter
from statistics import fmean
from typing import TYPE_CHECKING, Any

from anchor_av.benchmarks.base import About, Benchmark, Prediction, Source
from anchor_av.benchmarks.common import (
    WHOLE_FILE,
    Figures,
    Official,
    average_precision,
    best_iou,
    iou,
    moment,
    predicted_windows,
    protocol,
    recalls,
)
from anchor_av.core.items import Item
from anchor_av.formats.fields import Fields, RecordFields, has_all, reading
from anchor_av.formats.reader import Reader

if TYPE_CHECKING:
    from anchor_av.scoring.metrics import Answer


_KEYS = ("qid", "query", "vid", "duration", "relevant_windows")
_THRESHOLDS = [round(0.5 + 0.05 * step, 2) for step in range(10)]
_MOST_WINDOWS = 10


def _recognises(fields: dict[str, Any]) -> bool:
    return has_all(fields, *_KEYS) and not has_all(fields, "ans")


def _items(record: RecordFields) -> Iterator[Item]:
    fields = Fields(record.source.fields, _KEYS)
    name, video = f"qvhighlights-{fields.name('qid')}", fields.text("vid")
    windows, duration = fields.members("relevant_windows"), fields.take("duration")
    item = moment("QVHighlights", name, video, fields.text("query"), windows, duration)
    # A name is a YouTube id and the clip's start and end. Clips of one video are alike.
    yield item.model_copy(update={"group": video.rsplit("_", 2)[0]})


def _figures(item: Item, reply: Answer) -> Figures:
    if (windows := predicted_windows(reply)) is None:
        return {}
    found = recalls(best_iou(item, windows))
    # A reply lists its windows in order of confidence. A file gives each a score, or has no ranks.
    given: Any = reply.prediction["windows"][:_MOST_WINDOWS] if reply.prediction else None
    if given is not None and not all(window[2:] for window in given):
        return found
    ranked = sorted(given, key=itemgetter(2), reverse=True) if given else windows[:_MOST_WINDOWS]
    each = {least: _precision(ranked, item.extra["windows"], least) for least in _THRESHOLDS}
    return found | {"mAP@0.5": each[0.5], "mAP@0.75": each[0.75], "mAP": fmean(each.values())}


def _precision(ranked: Sequence[Sequence[float]], true: list[list[float]], least: float) -> float:
    """Return the average precision. Each window takes the best label that is still free."""
    free, hits = list(true), []
    for window in ranked:
        best = max(reversed(free), key=partial(iou, window), default=None)
        hits.append(best is not None and iou(window, best) >= least)
        if best is not None and hits[-1]:
            free.remove(best)
    return average_precision(hits, len(true))


def _predictions(key: str | None, value: Any) -> Iterator[Prediction]:
    if isinstance(value, dict) and value.keys() >= {"qid", "pred_relevant_windows"}:
        yield str(value["qid"]), {"windows": value["pred_relevant_windows"]}


_HEADINGS = ("R1@0.3", "R1@0.5", "R1@0.7", "mIoU", "mAP@0.5", "mAP@0.75", "mAP")
_OFFICIAL = Official("qvhighlights", _figures, _HEADINGS)
_NOTE = (
    "R1 and mIoU take a reply's first window. mAP ranks its first ten, and is the mean over IoU "
    "thresholds from 0.5 to 0.95. Highlight detection is not measured."
)
_FILE = "data/highlight_val_release.jsonl"
BENCHMARK = Benchmark(
    name="qvhighlights",
    title="QVHighlights",
    reader=Reader("", _recognises, reading(_items)),
    protocols=[
        protocol(
            "qvhighlights",
            "A frame for each of the authors' two-second clips, and no sound.",
            "cite-moment",
            fps=0.5,
            max_frames=75,
            audio="none",
        )
    ],
    metrics=_OFFICIAL,
    tables=[_OFFICIAL.table(note=_NOTE)],
    headline=("qvhighlights", "mAP"),
    predictions=_predictions,
    source=Source(
        github="jayleicn/moment_detr@b7e553ac3b0c898ee6b85e03ee507c064eab89ca",
        files=[_FILE],
        path=_FILE,
        advice="Download and unpack nlp.cs.unc.edu/data/jielei/qvh/qvhilights_videos.tar.gz.",
    ),
    about=About(
        "Finding every fitting moment",
        "Times",
        "1,550 queries (validation)",
        "CC BY-NC-SA 4.0",
        f"{WHOLE_FILE}; the published 53.94 and 32.20 of Moment-DETR",
    ),
)
