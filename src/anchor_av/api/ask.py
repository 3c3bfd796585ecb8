"""`anchor ask`: one grounded answer about one file."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from anchor_av.core.errors import MediaError, SetupError
from anchor_av.core.items import Item
from anchor_av.core.references import reference_of
from anchor_av.core.requests import Status
from anchor_av.core.results import Response, Shown
from anchor_av.core.settings import Rules, Settings
from anchor_av.core.spans import Span
from anchor_av.running.asking import Asker, refuse_unanswerable
from anchor_av.running.calls import Caller, CallOptions
from anchor_av.running.config import read_config
from anchor_av.running.models import ModelPool
from anchor_av.running.planning import Task
from anchor_av.running.prompts import Prompts
from anchor_av.running.protocols import GROUNDED
from anchor_av.running.setups import make_arm
from anchor_av.running.sources import Library
from anchor_av.running.store import open_store
from anchor_av.scoring.answers import read_reply
from anchor_av.scoring.evidence import Citation, cited_in
from anchor_av.scoring.grounding import check_claims

_DOUBTS = {
    "phantom_sound": "It claims a sound where there was none to hear.",
    "outside_shown": "It cites a time outside what it was shown.",
}


@dataclass(frozen=True, repr=False)
class Answer:
    """A reply, with its citations on the file's clock and its boxes in 0..1.

    Attributes:
        status: `answered`, `truncated`, `blocked`, `empty` or `failed`.
        reason: Why the model stopped, or why the call failed.
        text: The whole reply.
        answer: Its final answer, or the text of the option that it chose; None if it gives none.
        citations: Each has a `cue`, the spans as `written`, `boxes`, `quotes` and a `description`.
        doubts: What the media itself contradicts.
        shown: What the model was sent, such as `frame_seconds` and the `prompt`.
    """

    status: Status
    reason: str
    text: str = ""
    answer: str | None = None
    citations: tuple[Citation, ...] = ()
    doubts: tuple[str, ...] = ()
    shown: Shown | None = None

    def __repr__(self) -> str:
        if self.answer is None:
            return f"<Answer: none, {self.status} ({self.reason})>"
        spans = (f"{c.cue} {a:.1f}-{b:.1f} s" for c in self.citations for a, b in c.written)
        cited = f"cites {', '.join(spans) or 'no time'}."
        return f"<Answer {self.answer!r}: {' '.join([cited, *self.doubts])}>"


def ask(
    media: str | Path,
    question: str,
    model: str,
    *,
    options: Sequence[str] = (),
    segment: Span | None = None,
    settings: Settings | None = None,
    prompts: str | Path | None = None,
    config: str | Path | None = None,
) -> Answer:
    """Ask one question about one file, by the `grounded` protocol. Nothing is stored.

    A failed call raises nothing: the answer's `status` is then `failed`.

    Args:
        media: A video, audio or image file.
        options: The choices, without letters; none for an open question.
        segment: The start and end of the part to show, in seconds.

    Raises:
        AnchorError: The file cannot be read, or the model cannot be set up.
    """
    settings = settings or Settings()
    configured, templates = read_config(config), Prompts(prompts)
    item = _item(media, question, options, segment)
    with open_store(None, "create") as store, ModelPool(configured) as cast:
        source = Library([item], {}, cast.footage).source(item)
        if isinstance(source, MediaError):
            raise source
        models = cast.candidates(model, settings.overrides)
        heard = ["full"] if source.info.has_sound else []
        transcribers = cast.transcribers(models.values(), heard, settings)
        arm = make_arm(models[model], "full", settings, GROUNDED, transcribers.get(model))
        assert arm.setup is not None
        task = Task(item, model, arm.setup, "", source, source, source.view)
        refuse_unanswerable([task], models)
        caller = Caller(store, cast.models, CallOptions())
        response = Asker(models, transcribers, GROUNDED, templates, caller, cast.footage).ask(task)
    return _answer(item, response, configured.rules or Rules())


def _item(media: str | Path, question: str, options: Sequence[str], segment: Span | None) -> Item:
    try:
        return Item(
            id="question",
            media=str(media),
            question=question,
            options=tuple(options),
            segment=segment,
        )
    except ValidationError as error:
        fault = error.errors()[0]
        reason = fault["msg"].removeprefix("Value error, ")
        raise SetupError(" ".join([*(f"{name}:" for name in fault["loc"][:1]), reason])) from None


def _answer(item: Item, response: Response, rules: Rules) -> Answer:
    reply, shown = response.reply, response.shown
    if reply.status == "failed" or shown is None:
        return Answer("failed", reply.reason)
    reading = read_reply(item, reply)
    cited = cited_in(reading.trace, shown, rules)
    flags = check_claims(cited, reference_of(item, shown.window, rules), shown)
    answer = reading.answer if reading.choice is None else item.options[reading.choice]
    doubts = tuple(doubt for name, doubt in _DOUBTS.items() if flags.get(name))
    return Answer(reply.status, reply.reason, reply.text, answer, cited.citations, doubts, shown)
