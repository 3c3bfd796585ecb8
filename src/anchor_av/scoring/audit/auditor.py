"""Plan the trials that test each saved reply, and ask them in rounds."""

import random
from collections import Counter
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import islice, takewhile
from typing import NamedTuple

from anchor_av.core.digests import seed_of
from anchor_av.core.errors import MediaError
from anchor_av.core.items import Box
from anchor_av.core.references import Modality
from anchor_av.core.results import Audit, AuditTerms, AuditVerdict, Case, Shown, Trial, TrialKind
from anchor_av.core.settings import Rules
from anchor_av.core.views import Mask, Region, View
from anchor_av.media.frames import sample_frames
from anchor_av.media.workers import guarded
from anchor_av.models.base import Model
from anchor_av.parsing.parser import parse_trace
from anchor_av.running.asking import Asker, unanswered
from anchor_av.running.planning import Task, reorderings
from anchor_av.running.progress import progress
from anchor_av.running.store import Store
from anchor_av.scoring.audit.controls import (
    Footprint,
    footprint_of,
    motion_of,
    sound_controls,
    visual_controls,
)
from anchor_av.scoring.audit.outcomes import answer_in, case_for, outcome_of
from anchor_av.scoring.audit.verdicts import (
    MOST_TRIALS,
    SECOND_CHECK,
    decide,
    next_round,
    usual_trials,
)
from anchor_av.scoring.evidence import cited_in
from anchor_av.scoring.judges.panel import decide_cases, verdicts_on

_MOTION_SIDE = 64
# Far less than the time between two frames.
_INSTANT = 1e-4
# Trials are numbered from here, past any repeat of a run, so that each is a draw of its own.
_FIRST_DRAW = 1000


class PlannedTrial(NamedTuple):
    """One trial of some kind: which of the kind's views it shows, and how it is asked."""

    view: int
    options: tuple[str, ...]
    repeat: int


@dataclass(frozen=True)
class Design:
    """Views are made only when a trial needs them, since most trials are never asked."""

    task: Task
    views: dict[TrialKind, list[Callable[[], View]]]
    draws: dict[TrialKind, list[PlannedTrial]]
    too_wide: tuple[Modality, ...]

    def trial(self, kind: TrialKind, draw: PlannedTrial) -> Task:
        item = self.task.item.model_copy(update={"options": draw.options})
        return replace(self.task, item=item, view=self.views[kind][draw.view](), repeat=draw.repeat)

    def bought(self, kind: TrialKind, stored: Container[str]) -> Iterator[PlannedTrial]:
        """Yield the trials in the run's own order of options whose responses are `stored`.

        They are the run's other repeats, and those of audits from before the order was varied.
        """
        draws = (
            PlannedTrial(number % len(self.views[kind]), self.task.item.options, number)
            for number in range(len(self.draws[kind]))
            if kind != "repeat" or number != self.task.repeat
        )
        return takewhile(lambda draw: self.trial(kind, draw).response_key in stored, draws)


def design_trials(
    task: Task,
    answer: str,
    shown: Shown,
    cited: Footprint | None,
    *,
    count: int,
    seed: int,
    noisy: bool,
) -> Design:
    """Design `count` trials of each kind, each with the next control and order of options.

    A model that is not `noisy` would only repeat itself, so it gets each distinct request once.
    """
    views, too_wide = _views(task, shown, cited, count, seed)
    options = task.item.options
    chance = random.Random(seed_of(seed, task.item.question, options))
    chosen = options.index(answer) if options else 0
    orders = list(islice(reorderings(options, chosen, chance), count))
    draws: dict[TrialKind, list[PlannedTrial]] = {}
    for kind, own in views.items():
        distinct = dict.fromkeys(
            PlannedTrial(
                own.index(own[number % len(own)]), order, _FIRST_DRAW + number if noisy else 0
            )
            for number, order in enumerate(orders)
        )
        if kind == "repeat":
            # To a greedy model, this would be the audited request itself.
            distinct.pop(PlannedTrial(0, options, 0), None)
        if distinct:
            draws[kind] = list(distinct)
    return Design(task, views, draws, too_wide)


def _views(
    task: Task, shown: Shown, cited: Footprint | None, count: int, seed: int
) -> tuple[dict[TrialKind, list[Callable[[], View]]], tuple[Modality, ...]]:
    """Return what each kind of trial shows, and the modalities in which no control fits.

    Such a modality is left as it is, and the other is tested alone.
    """
    views: dict[TrialKind, list[Callable[[], View]]] = {
        "blind": [lambda: View(window=task.view.window, pictures=False, sound=False)],
        "repeat": [lambda: task.view],
    }
    if cited is None:
        return views, ()
    controls, spared = _controls(task, shown, cited, count, seed)
    too_wide: tuple[Modality, ...] = (
        *(("visual",) if spared.patches else ()),
        *(("audio",) if spared.sound else ()),
    )
    tested = Footprint({} if spared.patches else cited.patches, () if spared.sound else cited.sound)
    if too_wide and tested == Footprint():
        return views, too_wide

    def masked(footprint: Footprint, keep: bool) -> View:
        if keep:
            footprint = Footprint(
                footprint.patches | spared.patches, footprint.sound + spared.sound
            )
        return task.view.model_copy(update={"mask": _mask(footprint, shown, keep)})

    def each(footprints: list[Footprint], keep: bool) -> list[Callable[[], View]]:
        # Equal footprints get the same function, by which their trials are known to be equal.
        made = [cache(partial(masked, footprint, keep)) for footprint in footprints]
        return [made[footprints.index(footprint)] for footprint in footprints]

    views["cited hidden"], views["cited kept"] = each([tested], False), each([tested], True)
    views["control hidden"], views["control kept"] = each(controls, False), each(controls, True)
    views[SECOND_CHECK] = each([Footprint()], True)
    return views, too_wide


def _controls(
    task: Task, shown: Shown, cited: Footprint, count: int, seed: int
) -> tuple[list[Footprint], Footprint]:
    """Return the controls, and the part of what is cited for which none fits."""
    chance = random.Random(seed_of(seed, task.source.digest, shown.window, task.item.question))
    visual, sound = [], []
    if cited.patches:
        frames = guarded(sample_frames, task.source.path, shown.frame_seconds, _MOTION_SIDE)
        motion = motion_of([frame.pixels for frame in frames])
        visual = visual_controls(cited.patches, motion, count, chance)
    if cited.sound:
        sound = sound_controls(cited.sound, shown, count, chance)
    controls = [
        Footprint(visual[n] if visual else {}, sound[n] if sound else ()) for n in range(count)
    ]
    return controls, Footprint({} if visual else cited.patches, () if sound else cited.sound)


def _mask(footprint: Footprint, shown: Shown, keep: bool) -> Mask:
    regions = []
    for frame, boxes in footprint.patches.items():
        seconds = shown.frame_seconds[frame]
        keys = tuple(Box(seconds=seconds, xyxy=_tidy(box)) for box in boxes)
        regions.append(Region(boxes=keys, reach=_INSTANT))
    return Mask(regions=tuple(regions), sound=footprint.sound, keep=keep)


def _tidy(box: tuple[float, ...]) -> tuple[float, float, float, float]:
    # Moving a box to the edge can leave it a rounding error beyond.
    x1, y1, x2, y2 = (min(1.0, max(0.0, round(value, 9))) for value in box)
    return x1, y1, x2, y2


# Stored trials of one kind that are taken over. More would leave no room for other kinds.
_MOST_REUSED = 10
# For the most that a reply can cost: a new control may need a new transcript, and blind is cheap.
_DEAREST_FIRST: tuple[TrialKind, ...] = (
    "control hidden",
    "repeat",
    "cited hidden",
    "cited kept",
    "blind",
)


class _ReplyAudit:
    """The audit of one reply while it is under way. `round` has the trials to ask next.

    Each round follows from the stored replies to those before it, so a second command retraces
    the first without buying anything.
    """

    def __init__(
        self, design: Design, answer: str, terms: AuditTerms, opening: Counter[TrialKind]
    ) -> None:
        self.design = design
        self._answer = answer
        self._terms = terms
        self._options = len(design.task.item.options)
        self._places = {
            kind: tuple(draw.options.index(answer) if draw.options else 0 for draw in draws)
            for kind, draws in design.draws.items()
        }
        self._trials: list[Trial] = []
        self.round = self._next(opening)

    def cases(self, store: Store) -> Iterator[Case]:
        for _, task in self.round:
            if case := case_for(task.item, self._answer, store.response(task.response_key).reply):
                yield case

    def advance(self, store: Store) -> bool:
        """Read this round's replies, and choose the next. False if a judge's verdict is missing."""
        panel = partial(verdicts_on, judges=self._terms.judges, store=store)
        judged = True
        for kind, task in self.round:
            reply = store.response(task.response_key).reply
            outcome, answer = outcome_of(task.item, self._answer, reply, panel)
            place = self._places[kind][self._asked()[kind]]
            self._trials.append(
                Trial(
                    kind=kind,
                    recipe=task.response_key,
                    outcome=outcome,
                    answer=answer,
                    place=place,
                )
            )
            judged &= outcome != "failed" or reply.status != "answered"
        self.round = []
        # More answers that no judge compares would be money lost.
        if judged and self._terms.repeats is None:
            self.round = self._next(next_round(self._trials, *self._question()))
        return judged

    def conclude(self) -> Audit:
        return decide(self._trials, self.design.too_wide, self._terms, self._options)

    def still_to_ask(self) -> tuple[list[Task], list[Task]]:
        """Return the trials that are likely to be asked from here on, and the dearest that can."""
        likely = Counter(kind for kind, _ in self.round)
        most, asked = likely.copy(), self._asked()
        if self._terms.repeats is None:
            owed = 0.0
            for kind, mean in usual_trials(*self._question()).items():
                # What rounding takes from one kind goes to the next, to keep the sum.
                owed += max(0, mean - asked[kind] - likely[kind])
                likely[kind] += int(owed + 0.5)
                owed -= int(owed + 0.5)
            for kind in _DEAREST_FIRST:
                left = len(self._places.get(kind, ())) - asked[kind] - most[kind]
                most[kind] += max(0, min(left, MOST_TRIALS - asked.total() - most.total()))
        return [task for _, task in self._next(likely)], [task for _, task in self._next(+most)]

    def _question(self) -> tuple[dict[TrialKind, tuple[int, ...]], bool, int, float]:
        return self._places, bool(self.design.too_wide), self._options, self._terms.margin

    def _asked(self) -> Counter[TrialKind]:
        return Counter(trial.kind for trial in self._trials)

    def _next(self, counts: Counter[TrialKind]) -> list[tuple[TrialKind, Task]]:
        asked = self._asked()
        return [
            (kind, self.design.trial(kind, draw))
            for kind, count in counts.items()
            for draw in islice(self.design.draws[kind], asked[kind], asked[kind] + count)
        ]


@dataclass(frozen=True)
class Auditor:
    model: Model
    store: Store
    rules: Rules
    terms: AuditTerms

    def audit(
        self, tasks: Sequence[Task], asker: Asker, judges: Sequence[Model], together: int | None
    ) -> None:
        """Audit the delivered reply of each task. Trials that were bought before cost nothing.

        With `together`, that many replies are taken to their verdicts before the next begin.
        """
        audits, untested = self._prepare(tasks)
        self.store.add_audits(untested)
        step = together or len(audits) or 1
        for first in range(0, len(audits), step):
            group = audits[first : first + step]
            while waiting := [audit for audit in group if audit.round]:
                asker.ask_all([task for audit in waiting for _, task in audit.round])
                cases = (case for audit in waiting for case in audit.cases(self.store))
                decide_cases(judges, cases, asker.prompts, asker.caller)
                for audit in waiting:
                    audit.advance(self.store)
            self.store.add_audits(
                {audit.design.task.response_key: audit.conclude() for audit in group}
            )

    def planned_trials(self, tasks: Sequence[Task]) -> tuple[list[Task], list[Task]]:
        """Return the trials that auditing is likely to ask, and the most. Frames are decoded."""
        statuses = self.store.statuses()
        likely: list[Task] = []
        most: list[Task] = []
        for audit in self._prepare(tasks)[0]:
            judged = True
            while audit.round and not unanswered((task for _, task in audit.round), statuses):
                for planned in (likely, most):
                    planned += (task for _, task in audit.round)
                judged = audit.advance(self.store)
            if audit.round or not judged:
                for planned, more in zip((likely, most), audit.still_to_ask(), strict=True):
                    planned += more
        return likely, most

    def _prepare(self, tasks: Sequence[Task]) -> tuple[list[_ReplyAudit], dict[str, Audit]]:
        """Return the audits to ask for, and by recipe those that end without a trial."""
        stored, audits, untested = self.store.statuses(), [], {}
        with progress("Placing masks", len(tasks)) as advance:
            for task in tasks:
                if isinstance(begun := self._begin(task, stored), Audit):
                    untested[task.response_key] = begun
                else:
                    audits.append(begun)
                advance()
        return audits, untested

    def _begin(self, task: Task, stored: Container[str]) -> _ReplyAudit | Audit:
        def untested(verdict: AuditVerdict | None, reason: str) -> Audit:
            return Audit(verdict=verdict, reason=reason, terms=self.terms)

        response = self.store.response(task.response_key)
        answer, shown = answer_in(task.item, response.reply), response.shown
        if answer is None or shown is None:
            return untested("inconclusive", "The reply gives no answer to test.")
        if task.item.question_in_media:
            return untested("inconclusive", "Masks would silence the spoken question too.")
        cited = cited_in(parse_trace(response.reply.text), shown, self.rules, task.item)
        repeats, noisy = self.terms.repeats, not self.model.profile.deterministic
        try:
            footprint = footprint_of(cited, shown, task.source.path)
            design = design_trials(
                task,
                answer,
                shown,
                footprint,
                count=max(repeats or 0, MOST_TRIALS),
                seed=self.terms.seed,
                noisy=noisy,
            )
        except MediaError as error:
            return untested(None, str(error))
        # What is paid for comes first. A greedy model is local, and nothing of its was paid for.
        most = (repeats or _MOST_REUSED) if noisy else 0
        bought = {kind: list(islice(design.bought(kind, stored), most)) for kind in design.draws}
        design = replace(design, draws={k: bought[k] + own for k, own in design.draws.items()})
        opening = Counter({kind: repeats or max(1, len(own)) for kind, own in bought.items()})
        del opening[SECOND_CHECK]
        return _ReplyAudit(design, answer, self.terms, opening)
