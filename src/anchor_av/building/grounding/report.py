"""The report on drafted evidence: counts, and the drafts that most need review, on their frames."""

import heapq
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from anchor_av.core.errors import MediaError
from anchor_av.core.items import Item
from anchor_av.core.references import MODALITIES, reference_of
from anchor_av.core.results import Shown
from anchor_av.core.settings import Rules
from anchor_av.core.spans import Span
from anchor_av.reporting.cells import Cell
from anchor_av.reporting.exhibits import Album, Lane, PageFrame
from anchor_av.reporting.report import Report
from anchor_av.reporting.tables import Table
from anchor_av.reporting.views.html import render_tables
from anchor_av.running.presenting import spread

_MAX_SHOWN = 30
_STILLS = 4


@dataclass(frozen=True)
class _Exhibit:
    item: Item
    axis: Span | None
    lanes: Sequence[Lane]
    stills: Sequence[PageFrame]
    # Why there are no stills.
    trouble: str


class Drafts:
    """Counts of drafted items, and the few drafts that most need review."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._reasons: Counter[str] = Counter()
        self._most_in_need: list[tuple[float, int, Item, Shown]] = []

    def add(self, item: Item, shown: Shown) -> None:
        steps, review = item.reference, item.extra["review"]
        self._counts.update(
            {
                "Items drafted": 1,
                "Visual cues": sum(step.cue == "visual" for step in steps),
                "Visual cues with boxes": sum(bool(step.boxes) for step in steps),
                "Tracks": len({box.track for step in steps for box in step.boxes}),
                "Audio cues": sum(step.cue == "audio" for step in steps),
                "Audio cues with a quote": sum(bool(step.quote) for step in steps),
            }
        )
        self._reasons.update(sorted({reason.partition(":")[0] for reason in review["reasons"]}))
        entry = (review["need"], -self._counts["Items drafted"], item, shown)
        heapq.heappush(self._most_in_need, entry)
        if len(self._most_in_need) > _MAX_SHOWN:
            heapq.heappop(self._most_in_need)

    def tables(self) -> Iterator[Table]:
        rows: list[list[Cell]] = [[name, count] for name, count in self._counts.items()]
        if rows:
            yield Table("evidence", "Evidence", ["What", "Count"], rows)
        rows = [[reason, count] for reason, count in self._reasons.most_common()]
        if rows:
            note = "Each item has its own in `extra.review`."
            yield Table("review", "Reasons to review", ["Reason", "Items"], rows, notes=[note])

    def page(self, report: Report, title: str) -> str:
        album = Album()
        ranked = sorted(self._most_in_need, reverse=True)
        return render_tables(
            report,
            title,
            "drafts.html",
            exhibits=[_exhibit(item, shown, album) for _, _, item, shown in ranked],
            total=self._counts["Items drafted"],
            album=album.pictures,
        )


def _exhibit(item: Item, shown: Shown, album: Album) -> _Exhibit:
    reference = reference_of(item, shown.window, Rules())
    lanes = [Lane("Audible", "audible", shown.audible)] if shown.audible else []
    lanes += [
        Lane(f"Drafted, {cue}", "reference", reference.spans(cue))
        for cue in MODALITIES
        if reference.spans(cue)
    ]
    boxes = reference.key_boxes
    middles = [sum(span) / 2 for span in reference.spans("visual") or reference.spans("audio")]
    moments = spread(sorted({box.seconds for box in boxes}) or middles or [0.0], _STILLS)
    stills, trouble = [], ""
    try:
        pictures = album.add(item.media, moments, shown) if shown.frame_seconds else []
        stills = [
            PageFrame(seconds, picture, reference.boxes_at(seconds))
            for seconds, picture in zip(moments, pictures, strict=False)
        ]
    except MediaError as error:
        trouble = f"The frames cannot be drawn. {error}"
    start, end = shown.window
    return _Exhibit(item, shown.window if end > start else None, lanes, stills, trouble)
