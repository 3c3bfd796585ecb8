"""Driving: AnchorReasoning's data, annotation tools, metrics and training.

The names in `__all__` are the public interface. Each is imported on first use.
"""

from typing import TYPE_CHECKING

from anchor_av.core.exports import lazy_exports

if TYPE_CHECKING:
    from anchor_av.driving.data.checking import check
    from anchor_av.driving.data.importing import import_records
    from anchor_av.driving.evaluation.predicting import predict, score
    from anchor_av.driving.metrics.rfs import rater_feedback_score, rater_feedback_scores
    from anchor_av.driving.submission import submit
    from anchor_av.driving.synthetic.generate import synth
    from anchor_av.driving.tools.annotating import annotate
    from anchor_av.driving.training.run import train

__all__ = [
    "annotate",
    "check",
    "import_records",
    "predict",
    "rater_feedback_score",
    "rater_feedback_scores",
    "score",
    "submit",
    "synth",
    "train",
]

_HOMES = {
    "metrics.rfs": ["rater_feedback_score", "rater_feedback_scores"],
    "evaluation.predicting": ["predict", "score"],
    "submission": ["submit"],
    "data.importing": ["import_records"],
    "data.checking": ["check"],
    "synthetic.generate": ["synth"],
    "tools.annotating": ["annotate"],
    "training.run": ["train"],
}

__getattr__, __dir__ = lazy_exports(__name__, _HOMES)
