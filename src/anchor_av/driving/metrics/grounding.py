"""Whether a model pointed at the elements that matter, and named them."""

from collections.abc import Iterator, Sequence

from anchor_av.core.geometry import Size
from anchor_av.driving.metrics.matching import Matcher, near_pixels
from anchor_av.driving.metrics.table import Count
from anchor_av.driving.records import Element, Sighting
from anchor_av.driving.vocabulary import category_of, fine_type, same_label


def grounding_counts(
    elements: Sequence[Element], sightings: Sequence[Sighting], matcher: Matcher, size: Size
) -> Iterator[Count]:
    matches = matcher.matches()
    yield "element_recall", len(matches), len(elements)
    yield "element_recall_tight", len(matcher.matches(0.5)), len(elements)
    yield "element_recall_loose", len(matcher.matches(2.0)), len(elements)
    yield "element_precision", len(matches), len(sightings)
    first = {index for index, element in enumerate(elements) if element.rank == 1}
    yield "rank1_recall", sum(match.element in first for match in matches), len(first)
    for match in matches:
        element, seen = elements[match.element], sightings[match.sighting]
        in_picture = _in_picture(seen, size)
        yield "point_in_mask", in_picture and match.distance == 0, 1
        yield "near_rate", in_picture and match.distance <= near_pixels(element, size), 1
        yield "category_accuracy", same_label(category_of(seen.type) or "", element.category), 1
        yield "type_accuracy", fine_type(seen.type) == fine_type(element.type), 1
        if element.rank is not None:
            yield "rank_accuracy", seen.rank == element.rank, 1


def _in_picture(seen: Sighting, size: Size) -> bool:
    return seen.point is not None and 0 <= seen.point[0] < size[0] and 0 <= seen.point[1] < size[1]
