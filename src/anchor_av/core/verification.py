"""JointAVBench's verification of a question: four criteria, and three states.

The paper does not give its cut-offs, nor a rule for several verifiers. Those here are ours.
"""

from collections.abc import Sequence
from statistics import fmean
from typing import Annotated, Literal

from pydantic import Field, StrictBool, StrictInt

from anchor_av.core.items import Item, Record

STATES = ACCEPTED, PENDING, DISCARDED = "accepted", "pending", "discarded"
STATE_TAG = "state"
SCALE = range(1, 6)
# The least mean rating of an accepted question.
CUT_OFFS = {"information": 4, "dependency": 4, "difficulty": 3}

_Rating = Annotated[StrictInt, Field(ge=SCALE[0], le=SCALE[-1])]


class VerificationMarks(Record):
    """One person's judgement of one question, as far as they have got."""

    answer_correct: StrictBool | None = None
    information: _Rating | None = None
    dependency: _Rating | None = None
    difficulty: _Rating | None = None
    note: str = Field(default="", max_length=10_000)

    @property
    def is_whole(self) -> bool:
        return None not in (self.answer_correct, self.information, self.dependency, self.difficulty)

    @property
    def counts(self) -> bool:
        """Whether it bears on the verdict. A wrong answer does, even without the ratings."""
        return self.is_whole or self.answer_correct is False


def mean_ratings(marks: Sequence[VerificationMarks]) -> dict[str, float]:
    given = {name: [n for each in marks if (n := getattr(each, name))] for name in CUT_OFFS}
    return {name: fmean(ratings) for name, ratings in given.items() if ratings}


def verdict_of(marks: Sequence[VerificationMarks]) -> str:
    # Discarded unless most people find the answer right; accepted if all do, and rate it high.
    right = sum(bool(each.answer_correct) for each in marks)
    if 2 * right <= len(marks):
        return DISCARDED
    high = all(mean >= CUT_OFFS[name] for name, mean in mean_ratings(marks).items())
    return ACCEPTED if high and right == len(marks) else PENDING


def in_state(item: Item, state: str, by: Literal["model", "human"], reason: str) -> Item:
    tags = item.tags | {STATE_TAG: state, "state_by": by}
    return item.model_copy(update={"tags": tags, "extra": item.extra | {"state_reason": reason}})
