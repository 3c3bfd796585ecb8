"""What every building stage runs on: the shared runner, and an account of what each stage lost.

A stage is a function of one draft. Its calls are stored by content, so resuming runs it again for
free, and nothing else has to be saved between stages.
"""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import BinaryIO, Protocol, TypeVar

from anchor_av.core.errors import MediaError
from anchor_av.core.items import Item
from anchor_av.core.requests import Reply, Request
from anchor_av.media.footage import Footage
from anchor_av.models.base import Model
from anchor_av.running.calls import Caller
from anchor_av.running.progress import progress
from anchor_av.running.prompts import Prompts
from anchor_av.running.sources import Library, Source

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


def source_of(library: Library, item: Item) -> Source:
    if isinstance(source := library.source(item), MediaError):
        raise FailedError(f"The media cannot be shown: {source}")
    return source


def cut_off_hint(reply: Reply) -> str:
    if reply.status != "truncated":
        return ""
    return " A higher --max-tokens asks again only for the replies that were cut off."


class Workshop:
    """`dropped` gets a line of JSON for each draft that a stage rejected or failed on."""

    def __init__(
        self, caller: Caller, footage: Footage, prompts: Prompts, dropped: BinaryIO
    ) -> None:
        self.caller = caller
        self.footage = footage
        self.prompts = prompts
        # By stage, in the order of the pipeline: how many drafts passed, were rejected or failed.
        self.funnel: dict[str, Counter[str]] = {}
        # How often each stage, outcome and reason came together.
        self.reasons: Counter[tuple[str, str, str]] = Counter()
        self._dropped = dropped

    def stage(
        self, name: str, model: Model | None, drafts: Iterable[In], work: Callable[[In], Out]
    ) -> Iterator[Out]:
        """What `work` makes of each draft, in order. Chain stages, and they stream.

        With the `model` that it calls, `work` runs in many threads, and may be run twice.
        """
        self.funnel.setdefault(name, Counter())
        return self._results(name, model, iter(drafts), work)

    def ask(
        self, model: Model, request: Request, read: Callable[[Reply], Out | None], repeat: int = 0
    ) -> Out:
        """What `read` makes of the reply. One it cannot read is asked again, and then fails."""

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
