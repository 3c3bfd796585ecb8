"""Turn a draft into an item: reword it for a viewer, and add three wrong options."""

import random
import re
from collections.abc import Callable, Iterator

from anchor_av.benchmarks.jointavbench.build.records import (
    QUOTED,
    RULES,
    Candidate,
    Film,
    QuestionDraft,
    Run,
    Scene,
    count,
    heard,
    plain,
    quoted_lines,
)
from anchor_av.benchmarks.jointavbench.build.roles import (
    ReplyField,
    RoleClient,
    read_records,
    script,
)
from anchor_av.benchmarks.jointavbench.build.writing import wrong_orders
from anchor_av.benchmarks.jointavbench.tasks import SCENES_TAG, TASK_TAG, AudioType
from anchor_av.building.pipeline import RejectedError
from anchor_av.core.digests import seed_of
from anchor_av.core.items import Item, Line, Step
from anchor_av.parsing.times import THROUGH, scan_times

_NUMBER = r"#?\d{1,6}(?!\w|\.\d)"
_RUN = rf"{_NUMBER}(?:\s*{THROUGH}\s*(?:scene )?{_NUMBER})?"
# Only the plural takes a list: "in scene 2, 3 men leave" names one scene.
_SCENES = re.compile(
    rf"(?P<before>\b(?:in|during|at|by) )?\b(?:the )?"
    rf"(?P<named>scenes {_RUN}(?:(?:,| and|, and| &) {_RUN})*|scene {_RUN})",
    re.IGNORECASE,
)
_ORDINALS = "second|third|fourth|fifth|sixth|seventh|eighth|ninth|tenth|first|last|final|opening"
_NUMBER_WORDS = "zero|one|two|three|four|five|six|seven|eight|nine|ten"
_COUNTED = re.compile(
    rf"\b(?:(?:{_ORDINALS}|\d+(?:st|nd|rd|th)) scene|scenes? (?:{_NUMBER_WORDS}))\b", re.IGNORECASE
)
_DECADE = re.compile(r"\b(?:his|her|their|the|early|mid|late)[ -]\d*0s\Z", re.IGNORECASE)
_TONE = re.compile(
    r",? (?:in|with) (?:an? )?(?:(?!(?:in|with)\b)[\w-]+,? ){1,4}(?:tone(?: of voice)?|voice)\b,?",
    re.IGNORECASE,
)
_ELSEWHERE = re.compile(r"\b(?:another|(?:the |any )?other|a different) scenes?\b", re.IGNORECASE)
_REST, _NEXT = "the rest of the clip", "just after the clip ends"


def named_scenes(text: str, film: Film) -> list[Run]:
    runs = [run for mention in _SCENES.finditer(text) for run in _runs(mention)]
    if beyond := [last for _, last in runs if last > film.whole[1]]:
        raise RejectedError(f"It names a scene that the film lacks: {beyond[0]}.")
    return runs


def rewritten(draft: QuestionDraft) -> QuestionDraft:
    # With ranges from the segment's start, such as `51.05s-80.79s`, in place of scene numbers.
    if draft.task.span == "multi":
        for text in (draft.question, draft.answer, *draft.distractors):
            _refuse_film_clock(draft, text)
    changes = {
        "question": _question(draft),
        "answer": _timed(draft, draft.answer),
        "distractors": tuple(_timed(draft, text) for text in draft.distractors),
        "explanation": _timed(draft, draft.explanation, shown=False),
    }
    return draft.model_copy(update=changes)


def _question(draft: QuestionDraft) -> str:
    rules, question = RULES[draft.task.code], _timed(draft, draft.question)
    if rules.answer == "next":
        return _saying(_NEXT, question, _NEXT.capitalize())
    if rules.rewording == "no tone":
        # It would let a listener pick out the speaker without the words.
        return _outside_quotes(question, lambda text: _TONE.sub("", text))
    if rules.rewording == "rest of the clip":
        if not _SCENES.search(draft.question):
            raise RejectedError("It names no scene for the action")
        return _saying(_REST, _ELSEWHERE.sub(_REST, question), f"Considering {_REST}")
    return question


def _saying(phrase: str, question: str, opening: str) -> str:
    if phrase in question.casefold():
        return question
    return f"{opening}, {question[0].lower()}{question[1:]}"


def _timed(draft: QuestionDraft, text: str, *, shown: bool = True) -> str:
    first, last = draft.run
    origin = draft.film.span(draft.run)[0]
    outcome = draft.target if RULES[draft.task.code].answer == "next" else None

    def as_range(run: Run) -> str:
        start, end = draft.film.span(run)
        return f"{start - origin:.2f}s-{end - origin:.2f}s"

    def replace(mention: re.Match[str]) -> str:
        runs, before = _runs(mention), mention["before"] or ""
        if runs == [outcome]:
            return _NEXT if mention.start() else _NEXT.capitalize()
        if all(first <= run[0] and run[1] <= last for run in runs):
            return before + " and ".join(map(as_range, runs))
        if shown:
            raise RejectedError(f"It names a scene outside the clip: {mention['named']}.")
        return f"{before}a part outside the clip"

    return _SCENES.sub(replace, text)


def _runs(mention: re.Match[str]) -> list[Run]:
    parts = re.findall(_RUN, mention["named"], re.IGNORECASE)
    numbers = ([int(number) for number in re.findall(r"\d+", part)] for part in parts)
    return [(min(each), max(each)) for each in numbers]


def _refuse_film_clock(draft: QuestionDraft, text: str) -> None:
    # The writer saw the whole film, and the clip may start or end elsewhere.
    # A time could as well be a length or the hour of the day, so none is shifted on a guess.
    text = QUOTED.sub("", text)
    if counted := _COUNTED.search(text):
        raise RejectedError(f"It counts scenes or seconds from the film's start: {counted[0]}.")
    for time in scan_times(text) if draft.run[0] else ():
        if not time.bare and not _DECADE.search(text[: time.end]):
            stated = text[time.start : time.end]
            raise RejectedError(f"It counts scenes or seconds from the film's start: {stated}.")


def _outside_quotes(text: str, change: Callable[[str], str]) -> str:
    pieces = re.split(r"([\"“][^\"“”]+[\"”])", text)
    return "".join(piece if place % 2 else change(piece) for place, piece in enumerate(pieces))


def finish(draft: QuestionDraft, seed: int, writer: str) -> Candidate:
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


def _evidence(draft: QuestionDraft) -> Iterator[Step]:
    """Yield the scenes that are named and the lines that are quoted.

    The whole clip would say nothing.
    """
    said = f"{draft.question}\n{draft.answer}"
    if RULES[draft.task.code].answer != "next":
        for run in dict.fromkeys(named_scenes(said, draft.film)):
            if run != draft.run:
                yield Step(cue="visual", spans=(draft.film.span(run),))
    for line in quoted_lines(f"{said}\n{draft.explanation}", draft.lines):
        yield heard(line, draft.film.span(draft.run))


def _subtitles(draft: QuestionDraft) -> Iterator[Line]:
    """Yield what the condition `vt` shows, as for the released benchmark."""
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


_WRONG = tuple(ReplyField(f"Wrong {number}", tokens=24) for number in (1, 2, 3))


def add_distractors(client: RoleClient, draft: QuestionDraft) -> QuestionDraft:
    # Orders and ranges need no writer. The ranges were chosen with the interval.
    if draft.distractors:
        return draft
    if draft.events:
        chance = random.Random(seed_of(client.options.seed, draft.id, "orders"))
        wrong = chance.sample(wrong_orders(draft.answer), len(_WRONG))
    else:
        prompt = client.text(
            "distractors",
            scenes=script(draft.scenes, draft.task.audio),
            single=draft.task.span == "single",
            question=draft.question,
            answer=draft.answer,
        )
        written = client.ask(prompt, _WRONG, lambda text: read_records(text, _WRONG))
        wrong = list(written[-1].values())
    return draft.model_copy(update={"distractors": tuple(wrong)})
