"""How each score is titled, bounded and written."""

from dataclasses import dataclass
from typing import Literal

Unit = Literal["percent", "points", "ratio", "rating", "count"]

BOUNDS: dict[Unit, tuple[float, float] | None] = {
    "percent": (0, 1),
    "points": (-1, 1),
    "ratio": (0, 1),
    "rating": (1, 5),
    "count": None,
}


@dataclass(frozen=True)
class Metric:
    title: str
    unit: Unit


METRICS = {
    "correct": Metric("Correct", "percent"),
    "relevant": Metric("Relevant", "percent"),
    "lenient_relevant": Metric("Relevant, lenient rule", "percent"),
    "lenient_correct": Metric("Correct, lenient rule", "percent"),
    "answer": Metric("Answer", "rating"),
    "hallucination": Metric("Hallucination", "rating"),
    "divergence": Metric("Divergence", "rating"),
    "conciseness": Metric("Conciseness", "rating"),
    "tokens": Metric("Tokens", "count"),
    "grounded": Metric("Grounded", "percent"),
    "evidence_share": Metric("Share in evidence", "ratio"),
    "visual_iou": Metric("Visual IoU", "ratio"),
    "visual_precision": Metric("Visual precision", "ratio"),
    "visual_recall": Metric("Visual recall", "ratio"),
    "audio_iou": Metric("Audio IoU", "ratio"),
    "audio_precision": Metric("Audio precision", "ratio"),
    "audio_recall": Metric("Audio recall", "ratio"),
    "box_iou": Metric("Box IoU", "ratio"),
    "point_hit": Metric("Point hit", "percent"),
    "point_near": Metric("Point near", "percent"),
    "quote_match": Metric("Quote match", "ratio"),
    "quote_agreement": Metric("Transcript agreement", "ratio"),
    "phantom_sound": Metric("Sound in silence", "percent"),
    "outside_shown": Metric("Time outside clip", "percent"),
}


def written(value: float, unit: Unit, *, sign: bool = True) -> str:
    """A value as tables print it. `sign` is the per cent sign, which intervals leave out."""
    if unit == "percent":
        return f"{100 * value:.1f}{'%' if sign else ''}"
    if unit == "points":
        return f"{round(100 * value, 1) + 0.0:.1f}"
    return f"{value:.0f}" if unit == "count" else f"{round(value, 2) + 0.0:.2f}"
