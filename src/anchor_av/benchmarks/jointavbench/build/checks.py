"""Have a model check a question and its options, and find the scenes that it needs."""

import random
from collections.abc import Sequence

from anchor_av.benchmarks.jointavbench.build.finishing import named_scenes
from anchor_av.benchmarks.jointavbench.build.records import (
    GENERAL_CHECKS,
    RULES,
    Candidate,
    QuestionDraft,
    Run,
    count,
)
from anchor_av.benchmarks.jointavbench.build.roles import RoleClient, scene_field, script
from anchor_av.benchmarks.jointavbench.build.writing import put_in_order, relabelled
from anchor_av.building.pipeline import RejectedError
from anchor_av.core.digests import seed_of
from anchor_av.parsing.choices import option_letter


def check_generally(client: RoleClient, draft: QuestionDraft) -> QuestionDraft:
    # From the question, the answer and the explanation alone.
    _require(client, draft, GENERAL_CHECKS, with_captions=False)
    return draft


def check_for_task(client: RoleClient, draft: QuestionDraft) -> QuestionDraft:
    if draft.events:
        draft = put_in_order(client, draft)
    if checks := RULES[draft.task.code].checks:
        _require(client, draft, checks, with_captions=True)
    return relabelled(client, draft) if draft.events else draft


def fault_in_options(client: RoleClient, candidate: Candidate) -> str | None:
    # The checker is not told the answer, and must find that it alone is true.
    item, draft = candidate.item, candidate.draft
    if draft.events:
        # Three events in a checked order are in no other.
        return None
    predicted = draft.target[1] if draft.target else 0
    scenes = draft.film.within((draft.run[0], max(draft.run[1], predicted)))
    options = {option_letter(place): option for place, option in enumerate(item.options)}
    prompt = client.text(
        "options",
        scenes=script(scenes, draft.task.audio),
        synopsis=draft.synopsis,
        last_shown=draft.run[1] if predicted > draft.run[1] else None,
        question=item.question,
        options=options,
    )
    verdicts, reasoning = client.decide(prompt, [f"Option {letter}" for letter in options])
    true = [option for option, verdict in zip(item.options, verdicts, strict=True) if verdict]
    if item.answer not in true:
        return f"The captions do not bear out the answer: {reasoning}"
    return f"A distractor is true as well: {reasoning}" if len(true) > 1 else None


def _require(
    client: RoleClient, draft: QuestionDraft, checks: Sequence[str], *, with_captions: bool
) -> None:
    prompt = client.text(
        "check",
        scenes=script(draft.scenes, draft.task.audio) if with_captions else [],
        question=draft.question,
        answer=draft.answer,
        explanation=draft.explanation,
    )
    verdicts, reasoning = client.decide(prompt, checks)
    if not all(verdicts):
        raise RejectedError(f"Fails the {checks[verdicts.index(False)].lower()} check: {reasoning}")


_OPTIONS = 4


def find_interval(client: RoleClient, draft: QuestionDraft) -> QuestionDraft:
    if draft.task.span != "multi":
        return draft
    if RULES[draft.task.code].answer == "next":
        assert draft.target is not None
        run = 0, draft.target[0] - 1
    else:
        # A scene that the question names has to be in the clip.
        named = named_scenes(f"{draft.question}\n{draft.answer}", draft.film)
        runs = [_identified(client, draft), *named]
        if draft.target:
            ranges = _ranges(draft, client.options.seed)
            wrong = [f"scenes {a} to {b}" for a, b in ranges if (a, b) != draft.target]
            draft = draft.model_copy(update={"distractors": tuple(wrong)})
            runs += ranges
        run = min(first for first, _ in runs), max(last for _, last in runs)
    if count(run) < 2:
        raise RejectedError("The interval has fewer than two scenes")
    if run == draft.film.whole:
        raise RejectedError("The interval is the whole film")
    return draft.model_copy(update={"run": run})


def _identified(client: RoleClient, draft: QuestionDraft) -> Run:
    prompt = client.text(
        "interval",
        scenes=script(draft.scenes, draft.task.audio),
        question=draft.question,
        answer=draft.answer,
        explanation=draft.explanation,
    )
    chosen, _ = client.choose(prompt, [scene_field(name, draft.run) for name in ("First", "Last")])
    first, last = sorted(map(int, chosen.values()))
    return first, last


def _ranges(draft: QuestionDraft, seed: int) -> list[Run]:
    """Return four ranges in a row, each of as many scenes, with the answer at a seeded place."""
    assert draft.target is not None
    length, last = count(draft.target), draft.film.whole[1]
    starts = [draft.target[0] - place * length for place in range(_OPTIONS)]
    fitting = [start for start in starts if start >= 0 and start + _OPTIONS * length - 1 <= last]
    if not fitting:
        raise RejectedError("The film has no room for three other ranges")
    start = random.Random(seed_of(seed, draft.id, "ranges")).choice(fitting)
    return [(start + n * length, start + (n + 1) * length - 1) for n in range(_OPTIONS)]
