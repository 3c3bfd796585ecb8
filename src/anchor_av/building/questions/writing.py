"""From a film's captions to briefs, and from each brief to questions."""

import random
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from anchor_av.building.questions.captions import prose
from anchor_av.building.questions.desk import Desk, scene_field, script
from anchor_av.building.questions.fields import Field, read_records
from anchor_av.building.questions.ordering import listing
from anchor_av.building.questions.quotes import plain
from anchor_av.building.questions.records import Brief, Draft, Film, Recipe, count
from anchor_av.building.questions.tasks import PAIRS_PER_FILM, RULES
from anchor_av.building.workshop import FailedError, RejectedError
from anchor_av.core.digests import seed_of
from anchor_av.core.errors import SetupError
from anchor_av.core.joint_tasks import JointTask
from anchor_av.running.config import read_text

_QUESTION, _ANSWER, _WHY = Field("Question"), Field("Answer", tokens=24), Field("Explanation")
_EVENTS = tuple(Field(f"Event {number}", tokens=24) for number in (1, 2, 3))
_DECLINED = Field("Declined")
_SYNOPSIS = Field("Synopsis", tokens=96)
# A multi-scene question spans two scenes or more, and not the whole film.
_FEWEST_SCENES = {"single": 1, "multi": 3, "full": 2}
_SENTENCE = re.compile(r"\w[^.!?。！？]*")
_ROUNDING_SECONDS = 0.001


def briefs(film: Film, tasks: Sequence[JointTask], recipe: Recipe) -> Iterator[Brief]:
    """One for each scene and single-scene task, and one for each other task."""
    for task in tasks:
        name = f"{film.id}_task{task.number}"
        if task.span != "single":
            yield Brief(id=name, film=film, task=task, run=film.whole)
            continue
        numbers = [scene.number for scene in film.scenes]
        every = [Brief(id=f"{name}_{n}", film=film, task=task, run=(n, n)) for n in numbers]
        # Each scene has its own lot, so that a larger `per_task` keeps what was bought.
        usable = sorted(
            (brief for brief in every if not _lack(brief, recipe)),
            key=lambda brief: random.Random(seed_of(recipe.seed, brief.id)).random(),
        )
        spare = {brief.id for brief in usable[recipe.per_task or len(usable) :]}
        yield from (brief for brief in every if brief.id not in spare)


def require_captions(brief: Brief, recipe: Recipe) -> Brief:
    if missing := count(brief.run) - len(brief.scenes):
        # What was written around a gap would be bought again once it is filled.
        raise FailedError(f"Some scenes have no captions yet: {missing} of {count(brief.run)}.")
    if lack := _lack(brief, recipe):
        raise RejectedError(lack)
    return brief


def write(desk: Desk, brief: Brief, synopses: Path | None) -> list[Draft]:
    task, fields = brief.task, _fields(brief)
    wanted = 1 if task.span == "single" else desk.recipe.per_task or PAIRS_PER_FILM
    synopsis = _synopsis(desk, brief.film, synopses) if task.span == "full" else ""
    prompt = desk.text(
        "write",
        task=desk.block("tasks", task.code),
        single=task.span == "single",
        count=1 if desk.model.profile.guided else wanted,
        may_decline=not desk.model.profile.guided,
        scenes=script(brief.scenes, task.audio),
        synopsis=synopsis,
    )

    def read(text: str) -> list[dict[str, str]] | None:
        return read_records(text, fields) or read_records(text, [_DECLINED])

    records = desk.ask(prompt, fields, read)
    if reason := records[0].get(_DECLINED.name):
        raise RejectedError(f"The writer declined: {reason}")
    return [
        _draft(desk, brief, place, record).model_copy(update={"synopsis": synopsis})
        for place, record in enumerate(records[:wanted])
    ]


class Repeats:
    """Refuses a question that its film already has on the same scenes. Films come one by one."""

    def __init__(self) -> None:
        self._film = ""
        self._seen: dict[object, str] = {}

    def __call__(self, draft: Draft) -> Draft:
        if draft.film.id != self._film:
            self._film, self._seen = draft.film.id, {}
        # Predictions may be worded alike, and differ in where the clip ends.
        ending = draft.target if RULES[draft.task.code].answer == "next" else None
        asked = frozenset(map(plain, draft.events or [draft.question]))
        if (first := self._seen.setdefault((draft.run, ending, asked), draft.id)) != draft.id:
            raise RejectedError(f"It repeats a question: {first}.")
        return draft


def _lack(brief: Brief, recipe: Recipe) -> str | None:
    task, rules, lines = brief.task, RULES[brief.task.code], brief.lines
    if count(brief.run) < _FEWEST_SCENES[task.span]:
        return f"Too few scenes: {count(brief.run)} of {_FEWEST_SCENES[task.span]}."
    start, end = brief.film.span(brief.run)
    if end - start < recipe.min_scene_seconds - _ROUNDING_SECONDS:
        return f"The scene is too short: {end - start:.1f} s. Lower --min-scene-seconds."
    if all("picture" in scene.blocked for scene in brief.scenes):
        return "The caption of the picture was blocked"
    for kind in task.audio:
        if not any(scene.has(kind, (start, end)) for scene in brief.scenes):
            return f"No {kind}"
    if len(lines) < rules.fewest_lines:
        return f"Too little speech: {len(lines)} of {rules.fewest_lines} lines."
    if (said := sum(len(_SENTENCE.findall(line.text)) for line in lines)) < rules.fewest_sentences:
        return f"Too little speech: {said} of {rules.fewest_sentences} sentences."
    return None


def _fields(brief: Brief) -> tuple[Field, ...]:
    return {
        "text": (_QUESTION, _ANSWER, _WHY),
        "order": (*_EVENTS, _WHY),
        "range": (_QUESTION, scene_field("From", brief.run), scene_field("To", brief.run), _WHY),
        "next": (_QUESTION, _ANSWER, scene_field("Outcome", brief.run), _WHY),
    }[RULES[brief.task.code].answer]


def _draft(desk: Desk, brief: Brief, place: int, record: dict[str, str]) -> Draft:
    question, answer = record.get(_QUESTION.name, ""), record.get(_ANSWER.name, "")
    events = tuple(record[field.name] for field in _EVENTS if field.name in record)
    scenes = sorted(int(record[name]) for name in ("From", "To", "Outcome") if name in record)
    if events:
        question, answer = listing(desk, events, range(len(events)))
    elif not answer:
        answer = f"scenes {scenes[0]} to {scenes[-1]}"
    return Draft(
        id=brief.id if brief.task.span == "single" else f"{brief.id}_{place}",
        film=brief.film,
        task=brief.task,
        run=brief.run,
        question=question,
        answer=answer,
        explanation=record[_WHY.name],
        events=events,
        target=(scenes[0], scenes[-1]) if scenes else None,
    )


def _synopsis(desk: Desk, film: Film, folder: Path | None) -> str:
    """The user's, or one written from the picture and the speech. All tasks share that call."""
    if folder and (path := folder / f"{film.id}.txt").exists():
        try:
            if given := " ".join(read_text(path).split()):
                return given
        except SetupError as error:
            raise FailedError(f"The synopsis cannot be read: {error}") from None
    prompt = desk.text("synopsis", scenes=script(film.scenes, ["speech"]))
    return desk.ask(prompt, [_SYNOPSIS], prose)
