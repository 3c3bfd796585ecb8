"""From a draft to an item that the JointAVBench protocol can ask."""

import random
from collections.abc import Iterator

from anchor_av.building.questions.quotes import heard, plain, quoted_lines
from anchor_av.building.questions.records import Candidate, Draft, Scene, count
from anchor_av.building.questions.rewriting import named_scenes, rewritten
from anchor_av.building.questions.tasks import RULES
from anchor_av.building.workshop import RejectedError
from anchor_av.core.digests import seed_of
from anchor_av.core.items import Item, Line, Step
from anchor_av.core.joint_tasks import SCENES_TAG, TASK_TAG, AudioType


def finish(draft: Draft, seed: int, writer: str) -> Candidate:
    final, segment = rewritten(draft), draft.film.span(draft.run)
    options = [final.answer, *final.distractors]
    if len(set(map(plain, options))) < len(options):
        raise RejectedError(f"Two options are the same: {' / '.join(options)}")
    random.Random(seed_of(seed, draft.id, "options")).shuffle(options)
    extra = {"explanation": final.explanation, "writer": writer}
    item = Item(
        id=draft.id,
        media=draft.film.media,
        segment=segment,
        question=final.question,
        options=tuple(options),
        answer=final.answer,
        clock="segment",
        reference=draft.evidence or tuple(_evidence(draft)),
        subtitles=tuple(sorted(_subtitles(draft), key=lambda line: line.start)),
        group=draft.film.id,
        tags={TASK_TAG: draft.task.code, SCENES_TAG: count(draft.run)},
        labelled_by="model",
        extra=extra | ({"synopsis": draft.synopsis} if draft.synopsis else {}),
    )
    return Candidate(item=item, draft=final)


def _evidence(draft: Draft) -> Iterator[Step]:
    """The scenes that are named and the lines that are quoted. The whole clip would say nothing."""
    said = f"{draft.question}\n{draft.answer}"
    if RULES[draft.task.code].answer != "next":
        for run in dict.fromkeys(named_scenes(said, draft.film)):
            if run != draft.run:
                yield Step(cue="visual", spans=(draft.film.span(run),))
    for line in quoted_lines(f"{said}\n{draft.explanation}", draft.lines):
        yield heard(line, draft.film.span(draft.run))


def _subtitles(draft: Draft) -> Iterator[Line]:
    """What the condition `vt` shows, as for the released benchmark."""
    start, end = draft.film.span(draft.run)
    for line in draft.lines:
        yield Line(start=max(line.start, start), end=min(line.end, end), text=line.text)
    for scene in draft.scenes:
        for kind, text in _captions(scene).items():
            if text and kind in draft.task.audio:
                yield Line(start=scene.start, end=scene.end, text=f"({kind}: {text})")


def _captions(scene: Scene) -> dict[AudioType, str | None]:
    voices = (f'"{each.text}" {each.emotion}, {each.speaker}' for each in scene.vocal_traits or ())
    return {
        "vocal traits": "; ".join(voices),
        "sound event": scene.sound_event,
        "music": scene.music,
    }
