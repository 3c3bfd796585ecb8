"""The scores by which training keeps its best checkpoint. Both take the result of `pool`."""

from collections.abc import Iterable, Mapping

Pooled = Mapping[str, float | None]

_STAGE_ONE = {
    "context_accuracy": 0.15,
    "event_f1": 0.15,
    "presence_accuracy": 0.10,
    "rank1_recall": 0.20,
    "near_rate": 0.20,
    "attribute_accuracy": 0.10,
    "rank_accuracy": 0.10,
}


def stage_one_score(pooled: Pooled) -> float | None:
    """From 0 to 1. A term without a value drops out, and the other weights are renormalised."""
    return _weighted((weight, pooled.get(name)) for name, weight in _STAGE_ONE.items())


def stage_two_score(pooled: Pooled) -> float | None:
    """From 0 to 1, with the same rule for a term without a value."""
    missing_text = pooled.get("missing_text")
    has_text = None if missing_text is None else 1 - missing_text
    return _weighted(
        [
            (0.35, pooled.get("closeness")),
            (0.25, _mean(pooled.get("start_accuracy"), has_text)),
            (0.25, stage_one_score(pooled)),
            (0.15, _mean(pooled.get("motion_agreement"), pooled.get("ego_state_accuracy"))),
        ]
    )


def _mean(*values: float | None) -> float | None:
    return _weighted((1.0, value) for value in values)


def _weighted(terms: Iterable[tuple[float, float | None]]) -> float | None:
    known = [(weight, value) for weight, value in terms if value is not None]
    total = sum(weight for weight, _ in known)
    return sum(weight * value for weight, value in known) / total if known else None
