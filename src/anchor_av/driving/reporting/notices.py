"""What the reader of a driving report must know before trusting its figures."""

from collections.abc import Iterator

from anchor_av.driving.reporting.conventions import convention_notices
from anchor_av.driving.reporting.results import Entrant, Results
from anchor_av.reporting.judges.withheld import trial_notices


def notices(results: Results) -> tuple[str, ...]:
    own = (notice for entrant in results.entrants for notice in _of_model(entrant))
    return tuple(dict.fromkeys((*own, *_of_all(results))))


def _of_model(entrant: Entrant) -> Iterator[str]:
    info, scores = entrant.info, entrant.series.scores.values()
    if aside := info.set_aside:
        yield f"Frames set aside, and in no figure: {len(aside)}. The first: {aside[0]}"
    yield from convention_notices(entrant)
    if missing := sum(bool(score.value("missing_trajectory")) for score in scores):
        cut = any(card.status == "truncated" for card in entrant.cards.values())
        yield (
            f"{entrant.label} wrote no trajectory in {missing} of {len(scores)} replies. Each "
            "is scored as standing still, as the paper does."
            + " Some reached the limit of tokens: raise --max-tokens to ask only those again."
            * cut
        )
    if not info.judges and entrant.arm.style.chain != "trajectory":
        yield "Implications and rationales are not measured: there was no --judge."
    judged = (text for card in entrant.cards.values() for text in card.judged)
    yield from trial_notices(verdict for text in judged for verdict in text.verdicts)
    if replaced := (*info.replaced_prompts, *info.replaced_rubrics):
        yield f"Prompts that were replaced: {', '.join(replaced)}."


def _of_all(results: Results) -> Iterator[str]:
    chains = {entrant.arm.style.chain for entrant in results.entrants}
    if "grounded" in chains and (count := results.caveats["no mask"]):
        yield f"Elements with no mask, for which a point in the box counts as in the mask: {count}."
    if chains != {"trajectory"} and (count := results.caveats["repaired plan"]):
        yield f"Reference plans that were rewritten to fit the logged motion: {count}."
    if any(len(entrant.cards) < len(results.frames) for entrant in results.entrants):
        yield (
            "The models were not all asked the same frames, and the reference rows cover every "
            "frame. Compare by the paired differences."
        )
    if len({entrant.panel for entrant in results.entrants if entrant.info.judges}) > 1:
        yield "The runs have different judges or rubrics, so their judged texts do not compare."
