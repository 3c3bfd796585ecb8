"""The run of scenes that a multi-scene question is asked on."""

import random

from anchor_av.building.questions.desk import Desk, scene_field, script
from anchor_av.building.questions.records import Draft, Run, count
from anchor_av.building.questions.rewriting import named_scenes
from anchor_av.building.questions.tasks import RULES
from anchor_av.building.workshop import RejectedError
from anchor_av.core.digests import seed_of

_OPTIONS = 4


def find_interval(desk: Desk, draft: Draft) -> Draft:
    if draft.task.span != "multi":
        return draft
    if RULES[draft.task.code].answer == "next":
        assert draft.target is not None
        run = 0, draft.target[0] - 1
    else:
        # A scene that the question names has to be in the clip.
        named = named_scenes(f"{draft.question}\n{draft.answer}", draft.film)
        runs = [_identified(desk, draft), *named]
        if draft.target:
            ranges = _ranges(draft, desk.recipe.seed)
            wrong = [f"scenes {a} to {b}" for a, b in ranges if (a, b) != draft.target]
            draft = draft.model_copy(update={"distractors": tuple(wrong)})
            runs += ranges
        run = min(first for first, _ in runs), max(last for _, last in runs)
    if count(run) < 2:
        raise RejectedError("The interval has fewer than two scenes")
    if run == draft.film.whole:
        raise RejectedError("The interval is the whole film")
    return draft.model_copy(update={"run": run})


def _identified(desk: Desk, draft: Draft) -> Run:
    prompt = desk.text(
        "interval",
        scenes=script(draft.scenes, draft.task.audio),
        question=draft.question,
        answer=draft.answer,
        explanation=draft.explanation,
    )
    chosen, _ = desk.choose(prompt, [scene_field(name, draft.run) for name in ("First", "Last")])
    first, last = sorted(map(int, chosen.values()))
    return first, last


def _ranges(draft: Draft, seed: int) -> list[Run]:
    """Four ranges in a row, each of as many scenes, with the answer at a seeded place."""
    assert draft.target is not None
    length, last = count(draft.target), draft.film.whole[1]
    starts = [draft.target[0] - place * length for place in range(_OPTIONS)]
    fitting = [start for start in starts if start >= 0 and start + _OPTIONS * length - 1 <= last]
    if not fitting:
        raise RejectedError("The film has no room for three other ranges")
    start = random.Random(seed_of(seed, draft.id, "ranges")).choice(fitting)
    return [(start + n * length, start + (n + 1) * length - 1) for n in range(_OPTIONS)]
