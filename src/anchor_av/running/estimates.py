"""Add up what a command would buy, for `--dry-run`."""

import threading
from dataclasses import dataclass

from anchor_av.core.errors import SetupError
from anchor_av.core.requests import Request, Usage
from anchor_av.models.base import BatchModel, Model
from anchor_av.models.prices import Prices
from anchor_av.running.limits import WAV_BYTES_PER_SECOND, RequestSize, request_size

# Of a reply that reasons or takes notes, of a verdict, and of an answer alone.
LONG_REPLY_TOKENS = 400
VERDICT_TOKENS = 60
SHORT_REPLY_TOKENS = 30
MORE_OUTPUT_TOKENS = 1000
_TOKENS_PER_SPOKEN_SECOND = 4


@dataclass
class CostEstimate:
    """The requests that one model would get in one role."""

    model: str
    role: str
    local: bool
    prices: Prices | None
    batched: bool
    requests: int = 0
    input: int = 0
    output: int = 0
    dollars: float = 0.0
    # What it adds if each reply is longer by `MORE_OUTPUT_TOKENS` tokens.
    more_dollars: float = 0.0

    def add(self, usage: Usage, times: int) -> None:
        self.requests += times
        self.input += usage.prompt * times
        self.output += usage.output * times
        if self.prices:
            cost = self.prices.cost(usage, batched=self.batched)
            longer = usage.model_copy(
                update={"reasoning": 0 if usage.seconds else MORE_OUTPUT_TOKENS}
            )
            self.dollars += cost * times
            self.more_dollars += (self.prices.cost(longer, batched=self.batched) - cost) * times

    @property
    def priced(self) -> bool:
        return self.local or self.prices is not None or not self.requests


class CostEstimator:
    """The requests that a command would make, by model and role.

    Attributes:
        role: What the requests are for that a dry run's `Caller` is given.
        reply_tokens: How long their replies are taken to be.
        stored: The number of replies that need not be bought.
        over_limit: For a model and an item, the limit that its request would pass.
    """

    def __init__(self, *, batch: bool) -> None:
        self.role, self.reply_tokens = "answers", LONG_REPLY_TOKENS
        self.stored = 0
        self.over_limit: dict[tuple[str, str], str] = {}
        self._batch = batch
        self._estimates: dict[tuple[str, str], CostEstimate] = {}
        self._lock = threading.Lock()

    @property
    def estimates(self) -> list[CostEstimate]:
        return list(self._estimates.values())

    def of(self, model: Model, role: str) -> CostEstimate:
        """Return a model's estimate in one role, which from then on has a row in the table."""
        batched = self._batch and isinstance(model, BatchModel)
        new = CostEstimate(model.name, role, model.profile.local, model.config.prices, batched)
        return self._estimates.setdefault((model.name, role), new)

    def add(self, model: Model, role: str, size: RequestSize, output: int, times: int = 1) -> None:
        if notice := model.shutdown_notice():
            raise SetupError(notice)
        output = min(output, model.config.max_tokens or output)
        usage = size.usage(model.config.tokens).model_copy(update={"output": output})
        with self._lock:
            self.of(model, role).add(usage, times)

    def add_answer(
        self, model: Model, role: str, item: str, size: RequestSize, output: int
    ) -> bool:
        """Add a request about an item, unless it is over a limit. Return whether it was added."""
        if reason := size.excess(model):
            self.over_limit.setdefault((model.name, item), reason)
        else:
            self.add(model, role, size, output)
        return not reason

    def add_transcript(self, model: Model, seconds: float) -> None:
        size = RequestSize(sound_seconds=seconds, media_bytes=seconds * WAV_BYTES_PER_SECOND)
        self.add(model, "transcripts", size, round(_TOKENS_PER_SPOKEN_SECOND * seconds))

    def add_request(self, model: Model, request: Request) -> None:
        if (size := request_size(request)).sound_seconds and not size.text_bytes:
            self.add_transcript(model, size.sound_seconds)
        else:
            self.add(model, self.role, size, self.reply_tokens)
