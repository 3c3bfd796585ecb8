"""What the judges are asked about one reply. They see text only, as ANCHOR's do."""

from anchor_av.core.items import Item
from anchor_av.core.results import Case, Facet
from anchor_av.parsing.choices import lettered_options
from anchor_av.parsing.parser import parse_trace
from anchor_av.parsing.trace import render_trace
from anchor_av.scoring.answers import Reading

RATED_FACETS: tuple[Facet, ...] = ("answer", "hallucination", "divergence")


def judged_facets(item: Item, reasoned: bool) -> list[Facet]:
    """Return the facets that an item has the material for.

    Two need a reply that was asked to reason.
    """
    facets: list[Facet] = ["correct"] if item.answer is not None and not item.options else []
    if _reference_answer(item) is not None:
        facets.append("answer")
    if reasoned and (item.trace or item.reference):
        facets += ["hallucination", "divergence"]
    return facets


def cases_for(
    item: Item, text: str, reading: Reading, clock_origin: float, reasoned: bool
) -> list[Case]:
    """Return one case for each facet that the reply gives a judge something to read for."""
    if not text.strip():
        return []
    question = "\n".join([item.question, *lettered_options(item.options)])
    true_answer = _reference_answer(item) or ""
    cases = []
    for facet in judged_facets(item, reasoned):
        if facet == "correct":
            if reading.answer is not None:
                cases.append(Case(facet, question, true_answer, reading.answer))
        elif facet == "answer":
            said = reading.trace.final_answer or text
            cases.append(Case(facet, question, true_answer, said, options=item.options))
        else:
            trace = item.trace or render_trace(item.reference, true_answer or None)
            cases.append(Case(facet, question, trace, text, clock_origin))
    return cases


def _reference_answer(item: Item) -> str | None:
    if item.answer is None:
        return parse_trace(item.trace).final_answer if item.trace else None
    if item.options:
        return lettered_options(item.options)[item.options.index(item.answer)]
    return item.answer
