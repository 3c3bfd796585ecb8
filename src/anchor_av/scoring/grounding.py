"""Score how far citations overlap the reference, and check claims against what was shown."""

import math
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import islice
from statistics import fmean
from typing import get_args

from anchor_av.core import geometry, spans
from anchor_av.core.geometry import BoxConvention, Size, box_iou
from anchor_av.core.items import Item, Step, Xyxy
from anchor_av.core.references import MODALITIES, Modality, Reference, reference_of, variants_of
from anchor_av.core.results import Response, Shown
from anchor_av.core.settings import Rules
from anchor_av.core.spans import Span
from anchor_av.parsing.parser import parse_trace
from anchor_av.scoring.evidence import Citation, Cited, CitedBox, cited_in
from anchor_av.scoring.faithfulness import Target

BOX_SCORES = ("box_iou", "point_hit", "point_near")
# AnchorReasoning gives its tolerances in pixels of a 2916 x 1079 panorama: a multiple of the
# reference box's diagonal, kept within limits. Here the limits scale with the picture's diagonal.
_PANORAMA_DIAGONAL = math.hypot(2916, 1079)
_TOLERANCES = {"point_hit": (1.5, 60, 300), "point_near": (0.5, 15, 60)}


def temporal_overlap(cited: Sequence[Span], reference: Sequence[Span]) -> dict[str, float]:
    """Return IoU, precision and recall of the time covered. All are 0 for citing nothing."""
    shared = spans.length(spans.intersect(cited, reference))
    claimed, true = spans.length(cited), spans.length(reference)
    return {
        "iou": shared / (claimed + true - shared),
        "precision": shared / claimed if claimed else 0.0,
        "recall": shared / true,
    }


def extents(cited: Cited, target: Target, shown: Shown) -> dict[str, float]:
    """Return every overlap that the reference allows, and `weakest_iou`, the least of the IoUs."""
    times = {cue: [] if cited.unreadable(cue) else cited.spans(cue) for cue in MODALITIES}
    steps = [_best_fit(choice, times) for choice in target.reference.choices]
    scores: dict[str, float] = {}
    for cue in MODALITIES:
        if true := [span for step in steps if step.cue == cue for span in step.spans]:
            overlap = temporal_overlap(times[cue], true)
            scores |= {f"{cue}_{name}": value for name, value in overlap.items()}
    # An alternative that has no boxes asks for none.
    boxed = target.has_boxes and (target.reference.loose_boxes or any(s.boxes for s in steps))
    if boxed and shown.frame_size and (checked := target.checkable(cited.boxes)) is not None:
        each = [_box_scores(box, true, shown.frame_size) for box, true in checked]
        # A mean, so that scattering boxes in hope of a hit does not pay.
        scores |= {name: fmean([box[name] for box in each] or [0]) for name in BOX_SCORES}
    ious = [value for name, value in scores.items() if name.endswith("_iou")]
    return scores | {"weakest_iou": min(ious)} if ious else scores


def _best_fit(choice: Sequence[Step], times: Mapping[Modality, Sequence[Span]]) -> Step:
    # Of a step and its alternatives, the one that the reply overlaps best.

    def fit(step: Step) -> float:
        if step.cue == "logic" or not step.spans:
            return -1
        return temporal_overlap(times[step.cue], step.spans)["iou"]

    return max(choice, key=fit) if len(choice) > 1 else choice[0]


def _box_scores(box: CitedBox, true: Sequence[Xyxy], size: Size) -> dict[str, float]:
    # Against the best of the reference's boxes.
    if box.xyxy is None or not true:
        return dict.fromkeys(BOX_SCORES, 0.0)
    scores = {"box_iou": max(geometry.box_iou(box.xyxy, target) for target in true)}
    point = geometry.centre(box.xyxy)
    for name in _TOLERANCES:
        hits = (geometry.pixel_distance(point, t, size) <= _tolerance(name, t, size) for t in true)
        scores[name] = float(any(hits))
    return scores


def _tolerance(name: str, box: Xyxy, size: Size) -> float:
    factor, least, most = _TOLERANCES[name]
    scale = math.hypot(*size) / _PANORAMA_DIAGONAL
    diagonal = math.hypot((box[2] - box[0]) * size[0], (box[3] - box[1]) * size[1])
    return min(max(factor * diagonal, least * scale), most * scale)


_CONVENTIONS: tuple[BoxConvention, ...] = get_args(BoxConvention)
_BOX = re.compile(r"\bb?box(?:es|_2d)?\b", re.IGNORECASE)
_DENIAL = re.compile(r"\b(?:no|not|never|without|omit|leave out)\b|n['’]t\b", re.IGNORECASE)
_SENTENCE_END = re.compile(r"[.;!\n]")
_REPLIES_TO_FIT = 200


def has_boxes(item: Item) -> bool:
    return bool(item.boxes) or any(one.boxes for s in item.reference for one in variants_of(s))


def asked_for_boxes(item: Item, response: Response) -> bool:
    """Return whether the prompt that was sent asks for boxes, which a replaced template may not."""
    shown = response.shown
    if shown is None or shown.boxes is None:
        return False
    if shown.guided or not shown.prompt:
        return True
    # A question, a transcript or the model's own notes can speak of a box too.
    quoted = [item.question, *item.options, *(line.text for line in shown.transcript)]
    quoted += [chunk.reply.text for chunk in response.chunks]
    prompt = shown.prompt
    for text in sorted(filter(_BOX.search, quoted), key=len, reverse=True):
        prompt = prompt.replace(text, "", 1)
    return _asks_for_boxes(prompt)


# Replies to one item have one prompt.
@lru_cache(maxsize=8)
def _asks_for_boxes(prompt: str) -> bool:
    sentences = filter(_BOX.search, _SENTENCE_END.split(prompt))
    return any(not _DENIAL.search(sentence) for sentence in sentences)


def better_convention(
    replies: Iterable[tuple[Item, Response]], rules: Rules
) -> BoxConvention | None:
    """Return the convention that fits one model's boxes far better than the declared one, if any
    does.
    """
    fits = (
        (shown.boxes, _fits(item, response.reply.text, shown, rules))
        for item, response in replies
        if (shown := response.shown) and shown.frame_size and asked_for_boxes(item, response)
    )
    sample = [pair for pair in islice(fits, _REPLIES_TO_FIT) if pair[1]]
    if not sample:
        return None
    declared = fmean(fit[name] for name, fit in sample if name)
    means = {name: fmean(fit[name] for _, fit in sample) for name in _CONVENTIONS}
    best = max(_CONVENTIONS, key=means.__getitem__)
    # A few wrong boxes can fit another convention by luck, so few replies need a wider lead.
    lead = 0.1 + 0.5 / math.sqrt(len(sample))
    return best if means[best] > max(declared + lead, 1.5 * declared) else None


def _fits(item: Item, text: str, shown: Shown, rules: Rules) -> dict[BoxConvention, float]:
    """Return the best IoU of a reply's boxes under each convention.

    Empty if none meets a reference's.
    """
    trace, reference = parse_trace(text), reference_of(item, shown.window, rules)
    fits = {}
    for name in _CONVENTIONS:
        boxes = cited_in(trace, shown.model_copy(update={"boxes": name}), rules).boxes
        ious = [
            box_iou(box.xyxy, true) if box.xyxy else 0.0
            for box in boxes
            if box.seconds is not None
            for true in reference.boxes_at(box.seconds)
        ]
        if not ious:
            return {}
        fits[name] = max(ious)
    return fits


# Scripts without spaces count each character as a word.
_WORD = re.compile(
    r"[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]|[^\W_\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]+"
)
# From this match on, a quote is taken to be an attempt at the reference's words.
_SAME_WORDS = 0.5
# Keeps the edit distance quick on a reply that loops inside quotation marks.
_LONGEST_QUOTE = 300


def check_claims(cited: Cited, reference: Reference, shown: Shown) -> dict[str, float]:
    slack = reference.rules.slack_seconds
    heard = [citation for citation in cited.citations if citation.cue == "audio"]
    scores = _quotes(heard, reference, shown)
    if shown.recorded:
        scores["phantom_sound"] = float(any(_in_silence(one, shown, slack) for one in heard))
    blind = shown.recorded and not shown.frame_seconds and shown.sound == "none"
    if shown.window[1] > shown.window[0] and not blind:
        moments = [t for c in cited.citations for span in c.written for t in span]
        moments += [box.seconds for box in cited.boxes if box.seconds is not None]
        inside = all(spans.covers([shown.window], moment, slack) for moment in moments)
        scores["outside_shown"] = float(not inside)
    return scores


def quote_match(quote: str, spoken: str) -> float:
    """Return 1 less the word error rate of the quote against the passage of `spoken` that fits it
    best.

    >>> quote_match("the universal cooking system", "Debian, the universal operating system")
    0.75
    """
    said, words = _words(spoken), _words(quote)[:_LONGEST_QUOTE]
    if not words:
        return 0.0
    # The first row is all zeros because the passage may start anywhere.
    row = [0] * (len(said) + 1)
    for count, word in enumerate(words, start=1):
        above, row = row, [count]
        for index, other in enumerate(said):
            row.append(min(above[index] + (word != other), above[index + 1] + 1, row[-1] + 1))
    return 1 - min(row) / len(words)


def _quotes(heard: Sequence[Citation], reference: Reference, shown: Shown) -> dict[str, float]:
    # The reference's quotes are truth. A transcript is only what the model was told.
    known = sorted(
        (step.spans, step.quote) for step in reference.steps if step.quote and step.spans
    )
    told = [([(line.start, line.end)], line.text) for line in shown.transcript]
    found: dict[str, list[float]] = {}
    for citation in heard:
        when = spans.pad(citation.spans, reference.rules.slack_seconds)
        for quote in citation.quotes:
            true = _said_during(known, when)
            if true or any(quote_match(quote, words) > _SAME_WORDS for _, words in known):
                found.setdefault("quote_match", []).append(quote_match(quote, true))
            elif shown.sound in ("transcript", "subtitles"):
                agreement = quote_match(quote, _said_during(told, when))
                found.setdefault("quote_agreement", []).append(agreement)
    return {name: fmean(values) for name, values in found.items()}


def _said_during(speech: Iterable[tuple[Sequence[Span], str]], when: Sequence[Span]) -> str:
    return " ".join(words for during, words in speech if spans.intersect(during, when))


def _in_silence(citation: Citation, shown: Shown, slack: float) -> bool:
    if not citation.spans:
        return bool(citation.quotes or citation.description) and not shown.audible
    audible = spans.pad(shown.audible, slack)
    return any(not spans.intersect([span], audible) for span in citation.spans)


def _words(text: str) -> list[str]:
    plain = unicodedata.normalize("NFKC", text).casefold()
    return _WORD.findall(re.sub(r"['’]", "", plain))
