"""The scores of one reply while they are gathered."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from anchor_av.core.results import Unscored


@dataclass
class Marks:
    """Scores, with the reason for each that applies but has no value."""

    scores: dict[str, float] = field(default_factory=dict)
    unscored: dict[str, Unscored] = field(default_factory=dict)

    def withhold(self, names: Iterable[str], reason: Unscored) -> None:
        self.unscored.update(dict.fromkeys(names, reason))
