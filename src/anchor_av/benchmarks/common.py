"""What the published benchmarks share: their kinds of question, prompts and official figures."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING, Any

from anchor_av.benchmarks.base import BENCHMARK_TAG, Breakdown, Prediction
from anchor_av.core.items import Item, Step
from anchor_av.core.protocol import Protocol
from anchor_av.core.spans import Span
from anchor_av.formats.fields import DefectError, Fields, has_all, span_of
from anchor_av.formats.files.folders import first_records
from anchor_av.formats.values import as_seconds, shown
from anchor_av.parsing.times import only_ranges
from anchor_av.running.protocols import ANSWER, cue_form

if TYPE_CHECKING:
    from anchor_av.scoring.metrics import Answer, Metric

_PROMPTS = Path(__file__).with_name("prompts")
_OUR_WORDING = "The prompt is our own wording, and replies are read by our own rules."
NEXT_OPTIONS = ("a0", "a1", "a2", "a3", "a4")
WHOLE_FILE = "Whole file imported"
UNCHECKED = "Never checked against a real record"
# The values of some figures for one reply, by their headings. One that is absent does not apply.
Figures = Mapping[str, float | bool]


def protocol(name: str, sampling: str, prompt: str = "", **settings: Any) -> Protocol:
    """Return a benchmark's protocol. `sampling` says whose settings these are.

    `prompt` names a template in `prompts`. Those that start with `cite` ask for evidence.
    """
    made = replace(ANSWER, name=name, note=f"{sampling} {_OUR_WORDING}", **settings)
    if not prompt:
        return made
    cites = prompt.startswith("cite")
    form = (lambda outline: cue_form(outline, quotes=False)) if cites else None
    return replace(
        made, prompt=_PROMPTS / f"{prompt}.txt", asks_evidence=cites, guides=cites, form=form
    )


def question(title: str, name: str, media: str, text: str, **fields: Any) -> Item:
    """Return an item of the benchmark with this title. Questions on one file are one group."""
    tags = {BENCHMARK_TAG: title, **fields.pop("tags", {})}
    fields.setdefault("group", media)
    return Item(id=name, media=media, question=text, tags=tags, labelled_by="source", **fields)


def evidence(windows: Any, duration: Any, **extra: Any) -> dict[str, Any]:
    """Return an item's `reference` and `extra` for the labelled windows of its record.

    Official figures use the windows as they were published, so `extra` keeps them.
    """
    if not (isinstance(windows, list) and windows and all(map(_is_pair, windows))):
        raise DefectError(f"its windows are {shown(windows)}. Write [[start, end], ...].")
    spans = tuple(span_of(start, end, "a window's times") for start, end in windows)
    published = [[float(as_seconds(time)) for time in window] for window in windows]
    return {
        "reference": (Step(cue="visual", spans=spans),),
        "extra": {"windows": published, "media_seconds": duration, **extra},
    }


def moment(title: str, name: str, media: str, query: str, windows: Any, duration: Any) -> Item:
    """Return an item that asks when a sentence is true of a video."""
    asked = f'When does this happen in the video? "{query}"'
    return question(title, name, media, asked, **evidence(windows, duration, query=query))


def choice_by_index(fields: Fields, key: str, options: Sequence[str]) -> dict[str, Any]:
    fix = f"Write the right option's index, from 0 to {len(options) - 1}."
    if (index := fields.whole_number(key, fix)) >= len(options):
        raise fields.fault(key, fix)
    return {"options": tuple(options), "answer": options[index]}


def has_keys(path: Path, suffix: str, *keys: str) -> bool:
    """Return whether this is a file with that suffix, whose first record has these keys."""
    records = first_records(path) if path.suffix.lower() == suffix and path.is_file() else []
    return bool(records) and has_all(records[0], *keys)


def predicted_windows(reply: Answer) -> list[Span] | None:
    """Return the windows that a reply gives, in its order. None if its file predicts none."""
    if reply.prediction is not None:
        given = reply.prediction.get("windows")
        return None if given is None else [(window[0], window[1]) for window in given]
    cited = [span for citation in reply.citations for span in citation.written]
    written = [span for step in reply.trace.steps for span in step.spans] if reply.trace else []
    return cited or written or list(only_ranges(reply.text))


def gives_answer(reply: Answer) -> bool:
    """Return false for a file that predicts only windows, which says nothing of accuracy."""
    return set(reply.prediction or ()) != {"windows"}


def is_right(item: Item, reply: Answer) -> bool:
    """Return whether a reply is right. A predicted index is compared with the labelled one."""
    if "choice" in (reply.prediction or {}) and "choice" in item.extra:
        return bool((reply.prediction or {})["choice"] == item.extra["choice"])
    return reply.answer is not None and reply.answer == item.answer


def iou(first: Sequence[float], second: Sequence[float]) -> float:
    """Return the overlap of two windows over the time from the first start to the last end."""
    hull = max(first[1], second[1]) - min(first[0], second[0])
    return max(0, min(first[1], second[1]) - max(first[0], second[0])) / hull if hull > 0 else 0.0


def best_iou(item: Item, windows: Sequence[Span]) -> float:
    """Return the best overlap of the first window with a labelled one. None predicted is a miss."""
    return max(iou(windows[0], true) for true in item.extra["windows"]) if windows else 0.0


def recalls(overlap: float, thresholds: Iterable[float] = (0.3, 0.5, 0.7)) -> dict[str, Any]:
    return {f"R1@{least}": overlap >= least for least in thresholds} | {"mIoU": overlap}


def average_precision(hits: Sequence[bool], labelled: int) -> float:
    """Return the area under the precision curve of ranked hits, interpolated as in PASCAL VOC."""
    precisions = [found / rank for rank, found in enumerate(accumulate(map(int, hits)), 1)]
    best_later = list(accumulate(reversed(precisions), max))[::-1]
    return min(1.0, sum(best for best, hit in zip(best_later, hits, strict=True) if hit) / labelled)


def moment_figures(item: Item, reply: Answer) -> Figures:
    windows = predicted_windows(reply)
    return {} if windows is None else recalls(best_iou(item, windows))


def timechat_predictions(key: str | None, value: Any) -> Iterator[Prediction]:
    """Read TimeChat's `{index: {"timestamp": [[start, end], ...], "query": ..., "vid": ...}}`."""
    if isinstance(value, dict) and value.keys() >= {"timestamp", "query", "vid"}:
        yield (value["vid"], value["query"]), {"windows": value["timestamp"]}


def next_choice(key: str | None, value: Any) -> Iterator[Prediction]:
    """Read the NExT benchmarks' `{"VIDEO_QID": {"prediction": index, ...}}`."""
    if key and isinstance(value, dict) and "prediction" in value:
        yield key, {"choice": value["prediction"]}


@dataclass(frozen=True)
class Official:
    """A benchmark's official figures, which one function works out for each reply.

    Attributes:
        headings: In the order of the authors' table. Each is stored as the score `NAME:HEADING`.
        answers: The headings that need no cited evidence.
    """

    name: str
    figures: Callable[[Item, Answer], Figures]
    headings: Sequence[str]
    answers: Sequence[str] = ()

    def __iter__(self) -> Iterator[Metric]:
        """Yield a metric for each heading. Reading data does not wait for this import."""
        from anchor_av.scoring.metrics import Metric

        # All headings are asked for in turn, and are worked out once.
        last: list[Any] = [None, {}]

        def value(heading: str, item: Item, reply: Answer) -> float | bool | None:
            if last[0] is not reply:
                last[:] = reply, self.figures(item, reply)
            found: float | bool | None = last[1].get(heading)
            return found

        return (
            Metric(
                partial(value, heading),
                name=self.score(heading),
                unit="percent",
                needs_evidence=heading not in self.answers,
                listed=False,
            )
            for heading in self.headings
        )

    def score(self, heading: str) -> str:
        return f"{self.name}:{heading}"

    def table(self, across: str = "", **layout: Any) -> Breakdown:
        """Return a table of every figure, or of the only one by the values of a tag."""
        scores = {"" if across else heading: self.score(heading) for heading in self.headings}
        return Breakdown(across, scores=scores, down=(), official=True, **layout)


def accuracy_table(across: str, **layout: Any) -> Breakdown:
    return Breakdown(across, down=(), official=True, **layout)


def _is_pair(window: Any) -> bool:
    return isinstance(window, list | tuple) and len(window) == 2
