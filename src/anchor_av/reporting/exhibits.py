"""Lay out the evidence of single replies for the page: frames, a timeline and the audit."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from anchor_av.core import spans
from anchor_av.core.errors import MediaError, SetupError
from anchor_av.core.geometry import Size
from anchor_av.core.items import Item, Xyxy
from anchor_av.core.references import MODALITIES, Reference, reference_of
from anchor_av.core.results import (
    TRIAL_KINDS,
    Audit,
    Response,
    Scorecard,
    ScoreLabel,
    Shown,
    TrialKind,
    Verdict,
)
from anchor_av.core.spans import Span
from anchor_av.core.views import Paint
from anchor_av.media.pictures import decode_picture, encode_jpeg, painted
from anchor_av.media.probe import content_digest
from anchor_av.media.reader import FrameSpec, LocalMediaReader, Stretch
from anchor_av.parsing.parser import parse_trace
from anchor_av.reporting.cells import written
from anchor_av.reporting.results import ModelResults, Results, Row
from anchor_av.running.conditions import condition_named
from anchor_av.running.presenting import spread
from anchor_av.scoring.evidence import Cited, cited_in
from anchor_av.scoring.scores import SCORES

_STILLS = 4
_SIDE = 384
_QUALITY = 72


@dataclass(frozen=True)
class PageFrame:
    seconds: float
    # An index into the album.
    picture: int
    reference: Sequence[Xyxy] = ()
    cited: Sequence[Xyxy] = ()
    was_shown: bool = True


class Album:
    """The page's pictures, each held once however many replies use it."""

    def __init__(self) -> None:
        self.pictures: list[tuple[bytes, Size]] = []
        self._known: dict[tuple[str, float, Paint], int] = {}
        self._media = LocalMediaReader()

    def add(self, media: str, moments: Sequence[float], shown: Shown) -> list[int]:
        paints = dict(zip(shown.frame_seconds, shown.paints, strict=False))
        keys = [(media, seconds, paints.get(seconds, Paint())) for seconds in moments]
        if new := [key for key in keys if key not in self._known]:
            # At the size that was sent, the frames are still in the cache.
            side = max([_SIDE, *(shown.frame_size or ())])
            spec = FrameSpec(Path(media), content_digest(media), side)
            stretch = Stretch(shown.window, tuple(seconds for _, seconds, _ in new))
            for key, still in zip(new, self._media.stills(spec, stretch), strict=True):
                pixels = decode_picture(still.jpeg, _SIDE)
                height, width = pixels.shape[:2]
                self._known[key] = len(self.pictures)
                jpeg = encode_jpeg(painted(pixels, key[2]), _QUALITY)
                self.pictures.append((jpeg, (width, height)))
        return [self._known[key] for key in keys]


def evidence_stills(
    item: Item, reference: Reference, cited: Cited, shown: Shown, album: Album
) -> list[PageFrame]:
    """Return the frames that say most: those with cited boxes, a reference box, or paint."""
    times, window = shown.frame_seconds, [shown.window]
    if not (times or shown.recorded):
        # Which frames a reply from elsewhere was sent is not known, so these stand for them.
        start, end = shown.window
        middles = (sum(span) / 2 for span in (*reference.spans("visual"), *cited.spans("visual")))
        evenly = (start + (n + 0.5) * (end - start) / _STILLS for n in range(_STILLS))
        times = tuple(sorted({t for t in (*middles, *evenly) if start <= t <= end}))
    if not times:
        return []
    if list(times) != sorted(times):
        # Shuffled: a cited time names a place in the order, not a moment of the clip.
        first = times[:_STILLS]
        return [
            PageFrame(*each)
            for each in zip(first, album.add(item.media, first, shown), strict=True)
        ]

    def nearest(seconds: float) -> float:
        return min(times, key=lambda real: abs(real - seconds))

    # Only frames that were sent are known to be painted as the model saw them.
    boxes = [
        (nearest(box.seconds) if shown.paints else box.seconds, box.xyxy)
        for box in cited.boxes
        if box.xyxy and box.seconds is not None and spans.covers(window, box.seconds)
    ]
    keys = sorted({box.seconds for box in reference.key_boxes if spans.covers(window, box.seconds)})
    candidates = [
        *spread(sorted({seconds for seconds, _ in boxes}), _STILLS - 1),
        *spread(keys, 1),
        *spread(_marked(shown), 2),
        *(nearest(sum(span) / 2) for span in (*reference.spans("visual"), *cited.spans("visual"))),
        *spread(times, _STILLS),
    ]
    moments = sorted(list(dict.fromkeys(candidates))[:_STILLS])
    return [
        PageFrame(
            seconds,
            picture,
            reference.boxes_at(seconds, held=False),
            [xyxy for moment, xyxy in boxes if moment == seconds],
            was_shown=seconds in times or not shown.recorded,
        )
        for seconds, picture in zip(moments, album.add(item.media, moments, shown), strict=True)
    ]


def masked_stills(item: Item, shown: Shown, album: Album) -> list[PageFrame]:
    """Return a masked frame among others that were sent with it, or none if nothing is masked."""
    if not shown.paints:
        return []
    candidates = [*spread(_marked(shown), 1), *spread(shown.frame_seconds, _STILLS)]
    moments = sorted(list(dict.fromkeys(candidates))[:_STILLS])
    pictures = album.add(item.media, moments, shown)
    return [PageFrame(*each) for each in zip(moments, pictures, strict=True)]


def _marked(shown: Shown) -> list[float]:
    paints = zip(shown.frame_seconds, shown.paints, strict=False)
    return [seconds for seconds, paint in paints if paint.outlined or paint.hidden or paint.kept]


# Keeps the page quick to open however large the run.
_MOST_REPLIES = 400
_FEWEST_ITEMS = 10
_YES_OR_NO = ("phantom_sound", "outside_shown", "relevant", "lenient_relevant", "lenient_correct")


@dataclass(frozen=True)
class Lane:
    """One row of a timeline."""

    title: str
    kind: str
    spans: Sequence[Span]


@dataclass(frozen=True)
class TrialExhibit:
    """An audit's trials of one kind, with what the first of them was shown."""

    kind: TrialKind
    # How many trials came to each outcome and answer.
    outcomes: Mapping[tuple[str, str], int]
    stills: Sequence[PageFrame]
    shown: Shown | None


@dataclass(frozen=True)
class Exhibit:
    """One reply with its evidence."""

    label: str
    card: Scorecard
    response: Response
    axis: Span | None = None
    lanes: Sequence[Lane] = ()
    stills: Sequence[PageFrame] = ()
    # Why there are no stills, though frames were shown.
    trouble: str = ""
    audit: Audit | None = None
    trials: Sequence[TrialExhibit] = ()
    # A later turn or repeat, of which the page shows only the outcome at first.
    folded: bool = False


def item_exhibits(
    results: Results, album: Album, wanted: Sequence[str], most: int | None
) -> tuple[list[tuple[Item, list[Exhibit]]], int]:
    """Return the chosen items with their replies, and how many items there are in all."""
    replies: dict[int, list[tuple[ModelResults, Row]]] = {}
    for system in results.systems:
        for row in system.all_rows:
            replies.setdefault(row.subject, []).append((system, row))
    chosen = list(replies.values())
    if wanted:
        chosen = [group for group in chosen if group[0][1].item.id in wanted]
        if unknown := set(wanted) - {group[0][1].item.id for group in chosen}:
            raise SetupError(f"No item has the id {min(unknown)!r}. `anchor export` lists the ids.")
    elif chosen:
        each = max(len(group) for group in chosen)
        chosen = spread(chosen, max(_FEWEST_ITEMS, _MOST_REPLIES // each) if most is None else most)
    exhibits = [(g[0][1].item, [_exhibit(system, row, album) for system, row in g]) for g in chosen]
    return exhibits, len(replies)


def reply_label(system: ModelResults, row: Row) -> str:
    arm = system.arm
    if arm.repeats > 1 or arm.circular:
        return f"{system.label} · {'turn' if arm.circular else 'repeat'} {row.key.repeat + 1}"
    return system.label


def outcome(card: Scorecard) -> str | None:
    """Return None where correctness does not apply, or no judge decided it."""
    if card.lost:
        return "failed"
    if "correct" not in card.scores:
        return None
    return "right" if card.scores["correct"] else "wrong"


def standing(card: Scorecard) -> str | None:
    """Return which side of the faithfulness gap a right answer is on."""
    if outcome(card) != "right" or "grounded" not in card.scores:
        return None
    return "right and grounded" if card.scores["grounded"] else "right but not grounded"


def why(card: Scorecard) -> str:
    """Return a sentence on why a reply got its finding."""
    share = card.scores.get("evidence_share", 0.0)
    if card.testimony and card.testimony.verdict in ("supported", "unsupported"):
        gives = "gives" if card.finding == "grounded" else "does not give"
        return f"The witness, shown only what this cites, {gives} the same answer."
    if card.finding == "grounded" or (card.finding == "cites elsewhere" and share):
        return f"{share:.0%} of what it cites lies in the evidence, and more than half must."
    return _REASONS.get(card.finding or "", "")


_REASONS = {
    "cites elsewhere": "It misses a step of the evidence, in time or with its boxes.",
    "cites nothing": "It gives no time and no box.",
    "unreadable": "A time or a box that it gives cannot be read.",
    "not shown": "The evidence was in none of the frames or the sound that were sent.",
}


def written_scores(card: Scorecard, labels: Mapping[str, ScoreLabel]) -> list[tuple[str, str]]:
    """Return the title and value of each score that the reply's badges do not already give."""
    found = []
    for name, metric in labels.items():
        if name in ("correct", "grounded", "point_hit", "point_near"):
            continue
        if name in card.unscored:
            found.append((metric.title, str(card.unscored[name])))
        elif name in card.scores and name in _YES_OR_NO:
            found.append((metric.title, "yes" if card.scores[name] else "no"))
        elif name in card.scores:
            best = " (5 is best)" * (metric.unit == "rating")
            found.append((metric.title + best, written(card.scores[name], metric.unit)))
    if card.testimony:
        found.append(("Witness", card.testimony.reason))
    return found


def written_verdict(verdict: Verdict) -> tuple[str, str]:
    """Return what a judge was asked, and what it found."""
    irrelevant = verdict.irrelevance or verdict.facet == "kind"
    title = "Irrelevant" if irrelevant else SCORES[verdict.facet].title
    if verdict.value is None:
        return title, "no verdict" if verdict.failed else "withheld"
    if verdict.irrelevance:
        return title, verdict.irrelevance
    if verdict.facet == "correct":
        return title, "yes" if verdict.value else "no"
    return title, written(verdict.value, "rating")


def scored_reference(system: ModelResults, row: Row, shown: Shown) -> Reference:
    """Return the reference that a reply's citations are measured against; empty if they are not."""
    if not condition_named(system.arm.condition).groundable:
        return Reference((), (), system.info.rules)
    return reference_of(row.item, shown.window, system.info.rules)


def _exhibit(system: ModelResults, row: Row, album: Album) -> Exhibit:
    response = system.response(row)
    label, shown = reply_label(system, row), response.shown
    if shown is None or row.card.status == "failed":
        return Exhibit(label, row.card, response)
    reference = scored_reference(system, row, shown)
    cited = cited_in(parse_trace(response.reply.text), shown, system.info.rules, row.item)
    try:
        stills, trouble = evidence_stills(row.item, reference, cited, shown, album), ""
        trials = _trials(system, row, album)
    except MediaError as error:
        stills, trials, trouble = [], [], f"The frames cannot be drawn. {error}"
        # Replies from elsewhere often come without their media, or are about a sound.
        trouble = trouble if shown.recorded else ""
    if shown.changed_by:
        stills, trouble = [], f"The frames are not drawn, because {shown.changed_by} changed them."
    lanes = list(_lanes(reference, cited, shown))
    return Exhibit(
        label,
        row.card,
        response,
        _axis(shown, lanes),
        lanes,
        stills,
        trouble,
        row.audit,
        trials,
        folded=row.key.repeat > 0,
    )


def _lanes(reference: Reference, cited: Cited, shown: Shown) -> Iterable[Lane]:
    yield Lane("Shown", "shown", [shown.window])
    for cue in MODALITIES:
        if cue == "audio" and shown.audible:
            yield Lane("Audible", "audible", shown.audible)
        if reference.spans(cue):
            yield Lane(f"Reference, {cue}", "reference", reference.spans(cue))
        if reference.spans(cue) or cited.spans(cue):
            yield Lane(f"Cited, {cue}", "cited", cited.spans(cue))


def _axis(shown: Shown, lanes: Sequence[Lane]) -> Span | None:
    """Return the window, stretched by up to half its length for times that were cited
    outside it.
    """
    start, end = shown.window
    times = [time for lane in lanes for span in lane.spans for time in span]
    room = (end - start) / 2
    return (max(min(times), start - room), min(max(times), end + room)) if room else None


def _trials(system: ModelResults, row: Row, album: Album) -> list[TrialExhibit]:
    exhibits = []
    for kind in TRIAL_KINDS:
        if trials := [t for t in (row.audit.trials if row.audit else ()) if t.kind == kind]:
            shown = system.store.response(trials[0].recipe).shown
            stills = masked_stills(row.item, shown, album) if shown else []
            outcomes = Counter((str(trial.outcome), trial.answer) for trial in trials)
            exhibits.append(TrialExhibit(kind, outcomes, stills, shown))
    return exhibits
