"""The scores of one reply while they are gathered, and the scorecard of one that has none."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from anchor_av.core.requests import Reply, Status
from anchor_av.core.results import Scorecard, Unscored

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
    """Whether the call failed, or was stopped before the model could answer."""
    return reply.status == "failed" or (reply.status in _LOSSES and not has_answer)


def lost_scorecard(reply: Reply, names: Iterable[str], has_cue: bool) -> Scorecard:
    """`names` are the scores that the reply would have had. It counts as attempted in each."""
    unscored, what = _LOSSES[reply.status]
    said = f" ({reply.reason})" if reply.reason else ""
    return Scorecard(
        status=reply.status,
        failure=f"{what}{said}." if what else reply.reason,
        has_cue=has_cue,
        unscored=dict.fromkeys(names, unscored),
    )
