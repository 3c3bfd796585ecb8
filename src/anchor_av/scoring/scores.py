"""Name our scores, and gather those of one reply with the reason for each that is missing."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from anchor_av.core.requests import Reply, Status
from anchor_av.core.results import Scorecard, ScoreLabel, Unit, Unscored

BOUNDS: dict[Unit, tuple[float, float] | None] = {
    "percent": (0, 1),
    "points": (-1, 1),
    "ratio": (0, 1),
    "rating": (1, 5),
    "count": None,
    "number": None,
}


SCORES = {
    "correct": ScoreLabel(title="Correct", unit="percent"),
    "relevant": ScoreLabel(title="Relevant", unit="percent"),
    "answer": ScoreLabel(title="Answer", unit="rating"),
    "hallucination": ScoreLabel(title="Hallucination", unit="rating"),
    "divergence": ScoreLabel(title="Divergence", unit="rating"),
    "conciseness": ScoreLabel(title="Conciseness", unit="rating"),
    "tokens": ScoreLabel(title="Tokens", unit="count"),
    "grounded": ScoreLabel(title="Grounded", unit="percent"),
    "evidence_share": ScoreLabel(title="Share in evidence", unit="ratio"),
    "visual_iou": ScoreLabel(title="Visual IoU", unit="ratio"),
    "visual_precision": ScoreLabel(title="Visual precision", unit="ratio"),
    "visual_recall": ScoreLabel(title="Visual recall", unit="ratio"),
    "audio_iou": ScoreLabel(title="Audio IoU", unit="ratio"),
    "audio_precision": ScoreLabel(title="Audio precision", unit="ratio"),
    "audio_recall": ScoreLabel(title="Audio recall", unit="ratio"),
    "box_iou": ScoreLabel(title="Box IoU", unit="ratio"),
    "point_hit": ScoreLabel(title="Point hit", unit="percent"),
    "point_near": ScoreLabel(title="Point near", unit="percent"),
    "quote_match": ScoreLabel(title="Quote match", unit="ratio"),
    "quote_agreement": ScoreLabel(title="Transcript agreement", unit="ratio"),
    "phantom_sound": ScoreLabel(title="Sound in silence", unit="percent"),
    "outside_shown": ScoreLabel(title="Time outside clip", unit="percent"),
}

_LOSSES: dict[Status, tuple[Unscored, str]] = {
    "failed": ("call failed", ""),
    "truncated": ("cut off", "A token cap stopped it before any answer"),
    "blocked": ("filtered", "The provider's filter stopped it before any answer"),
}


@dataclass
class ScoreSet:
    """Scores, with the reason for each that applies but has no value."""

    scores: dict[str, float] = field(default_factory=dict)
    unscored: dict[str, Unscored] = field(default_factory=dict)

    def withhold(self, names: Iterable[str], reason: Unscored) -> None:
        self.unscored.update(dict.fromkeys(names, reason))


def is_lost(reply: Reply, *, has_answer: bool) -> bool:
    """Return whether the call failed, or was stopped before the model could answer."""
    return reply.status == "failed" or (reply.status in _LOSSES and not has_answer)


def why_lost(status: Status) -> Unscored:
    return _LOSSES[status][0]


def lost_scorecard(reply: Reply, names: Iterable[str], has_cue: bool = True) -> Scorecard:
    """Return a scorecard with no values. The reply counts as attempted in each of `names`."""
    unscored, what = _LOSSES[reply.status]
    said = f" ({reply.reason})" if reply.reason else ""
    return Scorecard(
        status=reply.status,
        failure=f"{what}{said}." if what else reply.reason,
        has_cue=has_cue,
        unscored=dict.fromkeys(names, unscored),
    )
