"""Three wrong options for each question."""

import random

from anchor_av.building.questions.desk import Desk, script
from anchor_av.building.questions.fields import Field, read_records
from anchor_av.building.questions.ordering import wrong_orders
from anchor_av.building.questions.records import Draft
from anchor_av.core.digests import seed_of

_WRONG = tuple(Field(f"Wrong {number}", tokens=24) for number in (1, 2, 3))


def add_distractors(desk: Desk, draft: Draft) -> Draft:
    """Orders and ranges need no writer. The ranges were chosen with the interval."""
    if draft.distractors:
        return draft
    if draft.events:
        chance = random.Random(seed_of(desk.recipe.seed, draft.id, "orders"))
        wrong = chance.sample(wrong_orders(draft.answer), len(_WRONG))
    else:
        prompt = desk.text(
            "distractors",
            scenes=script(draft.scenes, draft.task.audio),
            single=draft.task.span == "single",
            question=draft.question,
            answer=draft.answer,
        )
        written = desk.ask(prompt, _WRONG, lambda text: read_records(text, _WRONG))
        wrong = list(written[-1].values())
    return draft.model_copy(update={"distractors": tuple(wrong)})
