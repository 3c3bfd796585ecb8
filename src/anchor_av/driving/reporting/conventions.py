"""Whether a model's points look as if they were written in other units than it was asked for.

The scores are never changed by it: choosing the units that score best would invent hits.
"""

from collections import Counter
from collections.abc import Iterator

from anchor_av.driving.chain.parser import parse_chain
from anchor_av.driving.chain.points import UNITS
from anchor_av.driving.metrics.matching import Matcher, near_pixels
from anchor_av.driving.reporting.results import Entrant

_MOST_FRAMES = 100
# Other units must put this many more points near an element, and twice as many.
_FEWEST_GAINED = 5


def convention_notices(entrant: Entrant) -> Iterator[str]:
    if entrant.arm.style.chain != "grounded":
        return
    if entrant.pointless:
        yield (
            f"Elements that {entrant.label} named without a readable point: {entrant.pointless}. "
            "They match nothing."
        )
    if entrant.arm.trained:
        return
    near = _near_by_units(entrant)
    own = near[entrant.arm.style.points]
    boxes, units = max(UNITS.items(), key=lambda pair: near[pair[1]])
    if near[units] >= max(2 * own, own + _FEWEST_GAINED):
        yield (
            f"{entrant.label} seems not to write points in {entrant.arm.style.points}, as it was "
            f"asked: in a sample, {own} are near an element, and {near[units]} would be if read as "
            f'{units}. Before you use its grounding, set boxes = "{boxes}" for it in anchor.toml '
            "and ask again."
        )


def _near_by_units(entrant: Entrant) -> Counter[str]:
    scores = entrant.series.scores
    frames = [name for name, score in scores.items() if "element_precision" in score.tallies]
    near: Counter[str] = Counter()
    for name in frames[:: 1 + len(frames) // _MOST_FRAMES]:
        sample = entrant.run.sample(name)
        elements = sample.annotation.elements if sample.annotation else ()
        text = entrant.run.response(entrant.run.card(name, entrant.arm.model)[0]).reply.text
        for units in UNITS.values():
            style = entrant.arm.style_for(sample.size).model_copy(update={"points": units})
            seen = parse_chain(text, style, sample.size).sightings
            near[units] += sum(
                match.distance <= near_pixels(elements[match.element], sample.size)
                for match in Matcher(elements, seen, sample.size).matches()
            )
    return near
