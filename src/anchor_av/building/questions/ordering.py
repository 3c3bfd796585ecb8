"""Ordering questions: the true order of their three events, and labels that do not betray it."""

import random
from collections.abc import Iterable, Sequence
from itertools import permutations

from anchor_av.building.questions.desk import Desk, scene_field, script
from anchor_av.building.questions.fields import Field
from anchor_av.building.questions.quotes import QUOTED, heard, plain, quoted_lines
from anchor_av.building.questions.records import Draft, count
from anchor_av.building.workshop import RejectedError
from anchor_av.core.digests import seed_of
from anchor_av.core.items import Step

_LABELS = "abc"
_KINDS = ("visual", "speech", "voice")
_ABSENT = "absent"


def listing(desk: Desk, events: Sequence[str], shown: Iterable[int]) -> tuple[str, str]:
    """The question that lists these events in the order `shown`, and its answer."""
    labels = dict(zip(shown, _LABELS, strict=True))
    listed = " ".join(f"({label}) {events[index]}" for index, label in labels.items())
    answer = _written(labels[index] for index in range(len(events)))
    return f"{desk.block('tasks', 'order')} {listed}", answer


def wrong_orders(answer: str) -> list[str]:
    return [order for order in map(_written, permutations(_LABELS)) if order != answer]


def put_in_order(desk: Desk, draft: Draft) -> Draft:
    """A wrong order is corrected, not rejected."""
    if len(set(map(plain, draft.events))) < len(draft.events):
        raise RejectedError("Two events are the same")
    placed = _in_a_scene(draft) if draft.task.span == "single" else _across_scenes(desk, draft)
    events = tuple(event for event, _ in placed)
    question, answer = listing(desk, events, range(len(events)))
    changes = {"events": events, "question": question, "answer": answer}
    if events != draft.events:
        # The writer's explanation argues for the wrong order.
        changes["explanation"] = desk.block("tasks", "corrected") + " " + " / ".join(events)
    return draft.model_copy(update=changes | {"evidence": tuple(s for _, s in placed if s)})


def relabelled(desk: Desk, draft: Draft) -> Draft:
    shown = list(range(len(draft.events)))
    random.Random(seed_of(desk.recipe.seed, draft.id, "labels")).shuffle(shown)
    question, answer = listing(desk, draft.events, shown)
    return draft.model_copy(update={"question": question, "answer": answer})


def _written(labels: Iterable[str]) -> str:
    return " ".join(f"({label})" for label in labels)


def _in_a_scene(draft: Draft) -> list[tuple[str, Step | None]]:
    """The transcript times what is said. What is seen has no time, so it must be first or last."""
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


def _across_scenes(desk: Desk, draft: Draft) -> list[tuple[str, Step | None]]:
    """The checker finds each event anew, listed in an order that says nothing."""
    if count(draft.run) < len(draft.events):
        raise RejectedError(f"The interval has too few scenes: {count(draft.run)}.")
    events = dict(zip(_LABELS, sorted(draft.events), strict=True))
    fields = [
        field
        for label in events
        for field in (
            scene_field(f"Scene {label}", draft.run, _ABSENT),
            Field(f"Kind {label}", (*_KINDS, _ABSENT)),
        )
    ]
    prompt = desk.text("locate", scenes=script(draft.scenes, draft.task.audio), events=events)
    chosen, reasoning = desk.choose(prompt, fields)
    if _ABSENT in chosen.values():
        raise RejectedError(f"An event is not in the captions: {reasoning}")
    places = sorted((int(chosen[f"Scene {k}"]), chosen[f"Kind {k}"], e) for k, e in events.items())
    if len({scene for scene, _, _ in places}) < len(places):
        raise RejectedError(f"Two events first occur in the same scene: {reasoning}")
    if len({kind for _, kind, _ in places}) == 1:
        raise RejectedError(f"All events are of one kind: {reasoning}")
    return [(event, _step(draft, scene, kind, event)) for scene, kind, event in places]


def _step(draft: Draft, scene: int, kind: str, event: str) -> Step:
    (own,) = draft.film.within((scene, scene))
    if kind != "visual" and (lines := quoted_lines(event, own.speech)):
        return heard(lines[0], draft.film.span(draft.run))
    spans = ((own.start, own.end),)
    return Step(cue="visual" if kind == "visual" else "audio", spans=spans, description=event)
