"""The judged texts: each implication and the rationale get one mark for cause, one for effect."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import get_args

from anchor_av.driving.evaluation.cards import Judged, Mark, Text
from anchor_av.driving.records import Annotation, Chain, Element, Style
from anchor_av.running.store import Store
from anchor_av.scoring.cases import Case
from anchor_av.scoring.panel import verdicts_on

TEMPLATES = ("judge-driving", "judge-driving-local")


@dataclass(frozen=True, kw_only=True)
class MarkCase(Case):
    """A yes or no on one mark, asked alone so that the other cannot sway it."""

    text: Text
    mark: Mark

    @property
    def templates(self) -> tuple[str, str]:
        return TEMPLATES


@dataclass(frozen=True)
class Passage:
    """A text of the reference, and what the model wrote in its place."""

    text: Text
    element: int | None
    scene: str
    reference: str
    written: str

    def cases(self) -> list[MarkCase]:
        """None for a text that was not written: it scores 0 without a call."""
        parts = (self.scene, self.reference, self.written)
        marks = get_args(Mark) if self.written.strip() else ()
        return [MarkCase("correct", *parts, text=self.text, mark=mark) for mark in marks]


def passages(
    annotation: Annotation | None, chain: Chain, pairs: Mapping[int, int], style: Style
) -> Iterator[Passage]:
    """`pairs` gives, by an element's place, that of the sighting that was matched to it."""
    if annotation is None or style.chain == "trajectory":
        return
    for place, sighting in sorted(pairs.items()):
        element = annotation.elements[place]
        if element.implication:
            written = chain.sightings[sighting].implication or ""
            yield Passage("implication", place, _named(element), element.implication, written)
    if annotation.reason:
        scene = "; ".join(map(_named, annotation.elements)) or "no element of note"
        yield Passage("rationale", None, scene, annotation.reason, chain.reason or "")


def judged(passage: Passage, judges: Sequence[str], store: Store) -> Judged:
    """From the saved verdicts. Every text is marked by the whole panel, or not at all."""
    verdicts = [v for case in passage.cases() for v in verdicts_on(case, judges, store)]
    values = [verdict.value for verdict in verdicts if verdict.value is not None]
    cause = effect = both = None
    if not verdicts:
        cause = effect = both = 0.0
    elif len(values) == len(verdicts):
        causes, effects = values[: len(judges)], values[len(judges) :]
        cause, effect = fmean(causes), fmean(effects)
        both = fmean(a * b for a, b in zip(causes, effects, strict=True))
    return Judged(
        text=passage.text,
        element=passage.element,
        cause=cause,
        effect=effect,
        both=both,
        verdicts=tuple(verdicts),
    )


def _named(element: Element) -> str:
    return ", ".join(filter(None, (element.type, element.location)))
