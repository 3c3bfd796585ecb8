"""From the writer's words to a viewer's, who has only the clip and knows no scene numbers."""

import re
from collections.abc import Callable

from anchor_av.building.questions.quotes import QUOTED
from anchor_av.building.questions.records import Draft, Film, Run
from anchor_av.building.questions.tasks import RULES
from anchor_av.building.workshop import RejectedError
from anchor_av.core.times import THROUGH, scan_times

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


def rewritten(draft: Draft) -> Draft:
    """With ranges from the segment's start, such as `51.05s-80.79s`, in place of scene numbers."""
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


def _question(draft: Draft) -> str:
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


def _timed(draft: Draft, text: str, *, shown: bool = True) -> str:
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


def _refuse_film_clock(draft: Draft, text: str) -> None:
    """The writer saw the whole film, and the clip may start or end elsewhere.

    A time could as well be a length or the hour of the day, so none is shifted on a guess.
    """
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
