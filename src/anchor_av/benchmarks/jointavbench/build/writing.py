"""Make briefs from a film's captions, and have a model write questions from them."""

import random
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import permutations
from pathlib import Path

from anchor_av.benchmarks.jointavbench.build.captions import prose
from anchor_av.benchmarks.jointavbench.build.records import (
    PAIRS_PER_FILM,
    QUOTED,
    RULES,
    Brief,
    Film,
    QuestionDraft,
    QuestionOptions,
    count,
    heard,
    plain,
    quoted_lines,
)
from anchor_av.benchmarks.jointavbench.build.roles import (
    ReplyField,
    RoleClient,
    read_records,
    scene_field,
    script,
)
from anchor_av.benchmarks.jointavbench.tasks import JointTask
from anchor_av.building.pipeline import FailedError, RejectedError
from anchor_av.core.digests import seed_of
from anchor_av.core.errors import SetupError
from anchor_av.core.items import Step
from anchor_av.running.config import read_text

_LABELS = "abc"
_KINDS = ("visual", "speech", "voice")
_ABSENT = "absent"


def listing(client: RoleClient, events: Sequence[str], shown: Iterable[int]) -> tuple[str, str]:
    """Return the question that lists these events in the order `shown`, and its answer."""
    labels = dict(zip(shown, _LABELS, strict=True))
    listed = " ".join(f"({label}) {events[index]}" for index, label in labels.items())
    answer = _written(labels[index] for index in range(len(events)))
    return f"{client.block('tasks', 'order')} {listed}", answer


def wrong_orders(answer: str) -> list[str]:
    return [order for order in map(_written, permutations(_LABELS)) if order != answer]


def put_in_order(client: RoleClient, draft: QuestionDraft) -> QuestionDraft:
    # A wrong order is corrected, not rejected.
    if len(set(map(plain, draft.events))) < len(draft.events):
        raise RejectedError("Two events are the same")
    placed = _in_a_scene(draft) if draft.task.span == "single" else _across_scenes(client, draft)
    events = tuple(event for event, _ in placed)
    question, answer = listing(client, events, range(len(events)))
    changes = {"events": events, "question": question, "answer": answer}
    if events != draft.events:
        # The writer's explanation argues for the wrong order.
        changes["explanation"] = client.block("tasks", "corrected") + " " + " / ".join(events)
    return draft.model_copy(update=changes | {"evidence": tuple(s for _, s in placed if s)})


def relabelled(client: RoleClient, draft: QuestionDraft) -> QuestionDraft:
    shown = list(range(len(draft.events)))
    random.Random(seed_of(client.options.seed, draft.id, "labels")).shuffle(shown)
    question, answer = listing(client, draft.events, shown)
    return draft.model_copy(update={"question": question, "answer": answer})


def _written(labels: Iterable[str]) -> str:
    return " ".join(f"({label})" for label in labels)


def _in_a_scene(draft: QuestionDraft) -> list[tuple[str, Step | None]]:
    # The transcript times what is said.
    # What is seen has no time, so it must be first or last.
    spoken = [event for event in draft.events if QUOTED.search(event)]
    if len(spoken) != len(draft.events) - 1:
        raise RejectedError("It needs two spoken events and one that is seen")
    if draft.events[1] not in spoken:
        raise RejectedError("The event that is seen is neither first nor last")
    found = {event: quoted_lines(event, draft.lines) for event in spoken}
    if unheard := [event for event in spoken if not found[event]]:
        raise RejectedError(f"An event is not in the captions: {unheard[0]}")
    if len({lines[0].start for lines in found.values()}) < len(spoken):
        raise RejectedError("The spoken events share a line, so their order is not timed")
    timed = iter(sorted(spoken, key=lambda event: found[event][0].start))
    events = [next(timed) if event in found else event for event in draft.events]
    segment = draft.film.span(draft.run)
    return [(e, heard(found[e][0], segment) if e in found else None) for e in events]


def _across_scenes(client: RoleClient, draft: QuestionDraft) -> list[tuple[str, Step | None]]:
    # The checker finds each event anew, listed in an order that says nothing.
    if count(draft.run) < len(draft.events):
        raise RejectedError(f"The interval has too few scenes: {count(draft.run)}.")
    events = dict(zip(_LABELS, sorted(draft.events), strict=True))
    fields = [
        field
        for label in events
        for field in (
            scene_field(f"Scene {label}", draft.run, _ABSENT),
            ReplyField(f"Kind {label}", (*_KINDS, _ABSENT)),
        )
    ]
    prompt = client.text("locate", scenes=script(draft.scenes, draft.task.audio), events=events)
    chosen, reasoning = client.choose(prompt, fields)
    if _ABSENT in chosen.values():
        raise RejectedError(f"An event is not in the captions: {reasoning}")
    places = sorted((int(chosen[f"Scene {k}"]), chosen[f"Kind {k}"], e) for k, e in events.items())
    if len({scene for scene, _, _ in places}) < len(places):
        raise RejectedError(f"Two events first occur in the same scene: {reasoning}")
    if len({kind for _, kind, _ in places}) == 1:
        raise RejectedError(f"All events are of one kind: {reasoning}")
    return [(event, _step(draft, scene, kind, event)) for scene, kind, event in places]


def _step(draft: QuestionDraft, scene: int, kind: str, event: str) -> Step:
    (own,) = draft.film.within((scene, scene))
    if kind != "visual" and (lines := quoted_lines(event, own.speech)):
        return heard(lines[0], draft.film.span(draft.run))
    spans = ((own.start, own.end),)
    return Step(cue="visual" if kind == "visual" else "audio", spans=spans, description=event)


_QUESTION, _ANSWER, _WHY = (
    ReplyField("Question"),
    ReplyField("Answer", tokens=24),
    ReplyField("Explanation"),
)
_EVENTS = tuple(ReplyField(f"Event {number}", tokens=24) for number in (1, 2, 3))
_DECLINED = ReplyField("Declined")
_SYNOPSIS = ReplyField("Synopsis", tokens=96)
# A multi-scene question spans two scenes or more, and not the whole film.
_FEWEST_SCENES = {"single": 1, "multi": 3, "full": 2}
_SENTENCE = re.compile(r"\w[^.!?。！？]*")
_ROUNDING_SECONDS = 0.001


def briefs(film: Film, tasks: Sequence[JointTask], options: QuestionOptions) -> Iterator[Brief]:
    """Yield one for each scene and single-scene task, and one for each other task."""
    for task in tasks:
        name = f"{film.id}_task{task.number}"
        if task.span != "single":
            yield Brief(id=name, film=film, task=task, run=film.whole)
            continue
        numbers = [scene.number for scene in film.scenes]
        every = [Brief(id=f"{name}_{n}", film=film, task=task, run=(n, n)) for n in numbers]
        # Each scene has its own lot, so that a larger `per_task` keeps what was bought.
        usable = sorted(
            (brief for brief in every if not _lack(brief, options)),
            key=lambda brief: random.Random(seed_of(options.seed, brief.id)).random(),
        )
        spare = {brief.id for brief in usable[options.per_task or len(usable) :]}
        yield from (brief for brief in every if brief.id not in spare)


def require_captions(brief: Brief, options: QuestionOptions) -> Brief:
    if missing := count(brief.run) - len(brief.scenes):
        # What was written around a gap would be bought again once it is filled.
        raise FailedError(f"Some scenes have no captions yet: {missing} of {count(brief.run)}.")
    if lack := _lack(brief, options):
        raise RejectedError(lack)
    return brief


def write(client: RoleClient, brief: Brief, synopses: Path | None) -> list[QuestionDraft]:
    task, fields = brief.task, _fields(brief)
    wanted = 1 if task.span == "single" else client.options.per_task or PAIRS_PER_FILM
    synopsis = _synopsis(client, brief.film, synopses) if task.span == "full" else ""
    prompt = client.text(
        "write",
        task=client.block("tasks", task.code),
        single=task.span == "single",
        count=1 if client.model.profile.guided else wanted,
        may_decline=not client.model.profile.guided,
        scenes=script(brief.scenes, task.audio),
        synopsis=synopsis,
    )

    def read(text: str) -> list[dict[str, str]] | None:
        return read_records(text, fields) or read_records(text, [_DECLINED])

    records = client.ask(prompt, fields, read)
    if reason := records[0].get(_DECLINED.name):
        raise RejectedError(f"The writer declined: {reason}")
    return [
        _draft(client, brief, place, record).model_copy(update={"synopsis": synopsis})
        for place, record in enumerate(records[:wanted])
    ]


class Repeats:
    """Refuses a question that its film already has on the same scenes. Films come one by one."""

    def __init__(self) -> None:
        self._film = ""
        self._seen: dict[object, str] = {}

    def __call__(self, draft: QuestionDraft) -> QuestionDraft:
        if draft.film.id != self._film:
            self._film, self._seen = draft.film.id, {}
        # Predictions may be worded alike, and differ in where the clip ends.
        ending = draft.target if RULES[draft.task.code].answer == "next" else None
        asked = frozenset(map(plain, draft.events or [draft.question]))
        if (first := self._seen.setdefault((draft.run, ending, asked), draft.id)) != draft.id:
            raise RejectedError(f"It repeats a question: {first}.")
        return draft


def _lack(brief: Brief, options: QuestionOptions) -> str | None:
    task, rules, lines = brief.task, RULES[brief.task.code], brief.lines
    if count(brief.run) < _FEWEST_SCENES[task.span]:
        return f"Too few scenes: {count(brief.run)} of {_FEWEST_SCENES[task.span]}."
    start, end = brief.film.span(brief.run)
    if end - start < options.min_scene_seconds - _ROUNDING_SECONDS:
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


def _fields(brief: Brief) -> tuple[ReplyField, ...]:
    return {
        "text": (_QUESTION, _ANSWER, _WHY),
        "order": (*_EVENTS, _WHY),
        "range": (_QUESTION, scene_field("From", brief.run), scene_field("To", brief.run), _WHY),
        "next": (_QUESTION, _ANSWER, scene_field("Outcome", brief.run), _WHY),
    }[RULES[brief.task.code].answer]


def _draft(client: RoleClient, brief: Brief, place: int, record: dict[str, str]) -> QuestionDraft:
    question, answer = record.get(_QUESTION.name, ""), record.get(_ANSWER.name, "")
    events = tuple(record[field.name] for field in _EVENTS if field.name in record)
    scenes = sorted(int(record[name]) for name in ("From", "To", "Outcome") if name in record)
    if events:
        question, answer = listing(client, events, range(len(events)))
    elif not answer:
        answer = f"scenes {scenes[0]} to {scenes[-1]}"
    return QuestionDraft(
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


def _synopsis(client: RoleClient, film: Film, folder: Path | None) -> str:
    """Return the user's, or one written from the picture and the speech.

    All tasks share that call.
    """
    if folder and (path := folder / f"{film.id}.txt").exists():
        try:
            if given := " ".join(read_text(path).split()):
                return given
        except SetupError as error:
            raise FailedError(f"The synopsis cannot be read: {error}") from None
    prompt = client.text("synopsis", scenes=script(film.scenes, ["speech"]))
    return client.ask(prompt, [_SYNOPSIS], prose)
