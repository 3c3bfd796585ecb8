"""Which frames the page shows: each model at its best, its usual and its worst."""

from collections.abc import Iterator, Sequence
from itertools import chain, zip_longest

from anchor_av.core.errors import SetupError
from anchor_av.driving.reporting.results import Entrant, Results

_USUAL_FRAMES = 12
_USUAL_REPLIES = 60


def chosen_frames(results: Results, names: Sequence[str], most: int | None) -> dict[str, str]:
    """Each frame with why it is there. No scene comes twice while another has not come."""
    if unknown := [name for name in names if name not in results.frames]:
        raise SetupError(
            f"This report has no frame {unknown[0]!r}. Names are like {next(iter(results.frames))}."
        )
    if names:
        return dict.fromkeys(names, "")
    if most is None:
        most = max(1, min(_USUAL_FRAMES, _USUAL_REPLIES // len(results.entrants)))
    turns = zip_longest(*(_telling(entrant, results) for entrant in results.entrants))
    frames = list(results.frames)
    spread = [(name, "") for name in (*frames[:: max(1, len(frames) // max(1, most))], *frames)]
    chosen: dict[str, str] = {}
    scenes: set[str] = set()
    for name, why in chain(filter(None, chain.from_iterable(turns)), spread):
        if len(chosen) < most and (scene := results.frames[name].scene) not in scenes:
            chosen[name] = why
            scenes.add(scene)
    return chosen | dict([pair for pair in spread if pair[0] not in chosen][: most - len(chosen)])


def _telling(entrant: Entrant, results: Results) -> Iterator[tuple[str, str]]:
    scores, steady = entrant.series.scores, results.references["constant_velocity"].scores
    whose = f": {entrant.label}" if len(results.entrants) > 1 else ""
    errors = {
        n: error for n, score in scores.items() if (error := score.value("ade_5s")) is not None
    }
    if ranked := sorted(errors, key=errors.__getitem__):
        gains = {name: (steady[name].value("ade_5s") or 0) - errors[name] for name in ranked}
        yield ranked[len(ranked) // 2], f"median error{whose}"
        if gains[best := max(gains, key=gains.__getitem__)] > 0:
            yield best, f"most gained on constant velocity{whose}"
        yield ranked[-1], f"largest error{whose}"
    for metric, value, why in (
        ("rank1_recall", 0, "missed the first element"),
        ("red_green_confusion", 1, "confused red and green"),
        ("missing_trajectory", 1, "no trajectory"),
    ):
        if name := next((n for n, score in scores.items() if score.value(metric) == value), None):
            yield name, why + whose
    if found := [name for name, score in scores.items() if score.matches]:
        yield max(found, key=lambda name: len(scores[name].matches)), f"most elements found{whose}"
