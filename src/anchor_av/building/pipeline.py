"""Run the stages of a build, count what each one drops, and read models' labelled lines.

A stage is a function of one draft. Its calls are stored by content, so resuming runs it again for
free, and nothing else has to be saved between stages.
"""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import BinaryIO, Protocol, TypeVar

from anchor_av.core.errors import MediaError
from anchor_av.core.items import Item
from anchor_av.core.requests import Reply, Request
from anchor_av.media.reader import MediaReader
from anchor_av.models.base import Model
from anchor_av.running.calls import Caller
from anchor_av.running.progress import progress
from anchor_av.running.prompts import Prompts
from anchor_av.running.sources import ItemMedia, Library

DROPPED_VERSION = 1
# Drafts in memory at a time. A local model is loaded, and a batch awaited, once for so many.
AT_ONCE = 2000


class Draft(Protocol):
    """A record on its way to becoming an item."""

    @property
    def id(self) -> str: ...

    def model_dump_json(self, *, exclude_defaults: bool) -> str: ...


In = TypeVar("In", bound=Draft)
Out = TypeVar("Out")


class RejectedError(Exception):
    """The draft is not good enough. The text is the reason; what follows a colon is detail."""


class FailedError(Exception):
    """The draft could not be judged. The same command tries it again."""


class BlockedError(FailedError):
    """The provider barred the request or the reply. That is stored, and not bought again."""


def source_of(library: Library, item: Item) -> ItemMedia:
    if isinstance(source := library.source(item), MediaError):
        raise FailedError(f"The media cannot be shown: {source}")
    return source


def cut_off_hint(reply: Reply) -> str:
    if reply.status != "truncated":
        return ""
    return " A higher --max-tokens asks again only for the replies that were cut off."


class Pipeline:
    """`dropped` gets a line of JSON for each draft that a stage rejected or failed on."""

    def __init__(
        self, caller: Caller, media_reader: MediaReader, prompts: Prompts, dropped: BinaryIO
    ) -> None:
        self.caller = caller
        self.media_reader = media_reader
        self.prompts = prompts
        # By stage, in the order of the pipeline: how many drafts passed, were rejected or failed.
        self.funnel: dict[str, Counter[str]] = {}
        # How often each stage, outcome and reason came together.
        self.reasons: Counter[tuple[str, str, str]] = Counter()
        self._dropped = dropped

    def stage(
        self, name: str, model: Model | None, drafts: Iterable[In], work: Callable[[In], Out]
    ) -> Iterator[Out]:
        """Return what `work` makes of each draft, in order. Chain stages, and they stream.

        With the `model` that it calls, `work` runs in many threads, and may be run twice.
        """
        self.funnel.setdefault(name, Counter())
        return self._results(name, model, iter(drafts), work)

    def ask(
        self, model: Model, request: Request, read: Callable[[Reply], Out | None], repeat: int = 0
    ) -> Out:
        """Return what `read` makes of the reply.

        One it cannot read is asked again, and then fails.
        """

        def usable(reply: Reply) -> bool:
            return reply.status == "blocked" or read(reply) is not None

        reply = self.caller.call(model, request, repeat=repeat, usable=usable)
        if reply.status == "failed":
            raise FailedError(reply.reason)
        if reply.status == "blocked":
            raise BlockedError(f"{model.name} blocked it, and is not asked again: {reply.reason}")
        if (value := read(reply)) is None:
            raise FailedError(f"{model.name} gave no readable reply ({reply.status}).")
        return value

    def _results(
        self, name: str, model: Model | None, drafts: Iterator[In], work: Callable[[In], Out]
    ) -> Iterator[Out]:
        while some := list(islice(drafts, AT_ONCE)):
            for draft, result in zip(some, self._work_on(name, model, some, work), strict=True):
                if isinstance(result, RejectedError | FailedError | MediaError):
                    self._drop(name, draft, result)
                else:
                    self.funnel[name]["passed"] += 1
                    yield result

    def _work_on(
        self, name: str, model: Model | None, drafts: list[In], work: Callable[[In], Out]
    ) -> list[Out | RejectedError | FailedError | MediaError]:
        results: dict[int, Out | RejectedError | FailedError | MediaError] = {}

        def attempt(place: int) -> None:
            try:
                results[place] = work(drafts[place])
            except (RejectedError, FailedError, MediaError) as error:
                # Its frames would keep the draft's pictures and sound alive.
                results[place] = type(error)(str(error))

        if model:
            self.caller.run(f"{name}:", [(model, place) for place in range(len(drafts))], attempt)
        else:
            with progress(name, len(drafts), announced=False) as advance:
                for place in range(len(drafts)):
                    attempt(place)
                    advance()
        return [results[place] for place in range(len(drafts))]

    def _drop(self, stage: str, draft: Draft, error: Exception) -> None:
        outcome = "rejected" if isinstance(error, RejectedError) else "failed"
        self.funnel[stage][outcome] += 1
        self.reasons[stage, outcome, str(error).partition(":")[0].removesuffix(".")] += 1
        line = {
            "version": DROPPED_VERSION,
            "stage": stage,
            "outcome": outcome,
            "id": draft.id,
            "reason": str(error),
            "draft": json.loads(draft.model_dump_json(exclude_defaults=True)),
        }
        self._dropped.write(json.dumps(line).encode() + b"\n")


_LINE = re.compile(r"[\s>#*_•-]*(?:\d+[.)]\s*)?[*_]*([A-Za-z][A-Za-z\d ]{0,24})[*_]*[:：](.*)")
_MEDIA = r"(?:audio|video|clip|images?|pictures?|frames|recording|file)"
_REFUSAL = re.compile(
    r"(?:unfortunately |i m afraid |it (?:seems|appears|looks like) (?:that )?)?"
    r"(?:(?:i m |i am )?(?:so |very |really )?sorry|i apologi[sz]e|(?:my )?apologies"
    r"|as an? (?:\w+ ){0,3}(?:ai|language model)"
    r"|i (?:can ?not|can t|won t|will not|a?m (?:unable|not able)|(?:do not|don t) (?:have|see))"
    rf"|(?:there (?:is|was) )?no {_MEDIA} (?:\w+ ){{0,3}}(?:provided|attached|shared|received)"
    r"|please (?:provide|upload|share|attach))\b"
)
# "I cannot identify people, but the clip shows" goes on to do what was asked.
_ONLY_NAMES = re.compile(r"\b(?:identify|recogni[sz]e)\b.*\b(?:but|however)\b")
_OPENING_CHARACTERS = 200


def labelled(line: str) -> tuple[str, str]:
    """Return the name in lower case and the value, without list marks or emphasis.

    Empty if none.
    """
    found = _LINE.fullmatch(line)
    return (found[1].strip().casefold(), found[2].strip(" \t*_")) if found else ("", "")


def last_values(text: str) -> dict[str, str]:
    # Only the last line of each name counts: an earlier one may be quoted from the material.
    return dict(map(labelled, text.splitlines()))


def refuses(text: str) -> bool:
    """Return whether a text opens by saying that the model will not, or has nothing to go by.

    >>> refuses("I can't hear audio."), refuses("A man says sorry."), refuses('"Sorry," he says.')
    (True, False, False)
    """
    opening = " ".join(re.findall(r"\w+", text[:_OPENING_CHARACTERS].casefold()))
    quoted = text.lstrip().startswith(('"', "“"))
    return not quoted and bool(_REFUSAL.match(opening)) and not _ONLY_NAMES.search(opening)
