"""Whether a reply's boxes can be scored: were they asked for, and written as declared?"""

import math
import re
from collections.abc import Iterable
from itertools import islice
from statistics import fmean
from typing import get_args

from anchor_av.core.geometry import BoxConvention, box_iou
from anchor_av.core.items import Item
from anchor_av.core.references import reference_of, variants_of
from anchor_av.core.results import Response, Shown
from anchor_av.core.settings import Rules
from anchor_av.core.traces.parser import parse_trace
from anchor_av.scoring.evidence import cited_in

_CONVENTIONS: tuple[BoxConvention, ...] = get_args(BoxConvention)
_BOX = re.compile(r"\bb?box(?:es|_2d)?\b", re.IGNORECASE)
_DENIAL = re.compile(r"\b(?:no|not|never|without|omit|leave out)\b|n['’]t\b", re.IGNORECASE)
_SENTENCE_END = re.compile(r"[.;!\n]")
_REPLIES_TO_FIT = 200


def has_boxes(item: Item) -> bool:
    return bool(item.boxes) or any(one.boxes for s in item.reference for one in variants_of(s))


def asked_for_boxes(item: Item, response: Response) -> bool:
    """Whether the prompt that was sent asks for boxes, which a replaced template may not."""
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
    sentences = filter(_BOX.search, _SENTENCE_END.split(prompt))
    return any(not _DENIAL.search(sentence) for sentence in sentences)


def better_convention(
    replies: Iterable[tuple[Item, Response]], rules: Rules
) -> BoxConvention | None:
    """The convention that fits one model's boxes far better than the declared one, if any does."""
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
    """The best IoU of a reply's boxes under each convention. Empty if none meets a reference's."""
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
