"""`--max-cost`: money is set aside before a call, so that calls in flight cannot overspend."""

import math
import threading
from collections import Counter
from collections.abc import Iterable

from anchor_av.core.errors import SetupError
from anchor_av.core.requests import Usage
from anchor_av.models.base import Model
from anchor_av.running.ledger import Ledger
from anchor_av.running.progress import log

# Held for a reply where `max_tokens` sets no bound, until a longer one has been seen.
_USUAL_LONGEST_OUTPUT = 4096
# Held beyond the estimate of the input.
_MARGIN = 1.1


class UnaffordableError(Exception):
    def __init__(self, most: float | None) -> None:
        super().__init__(
            f"Its next call could pass --max-cost {most:g}. "
            "The same command with a higher limit goes on from here."
        )


class Budget:
    """The limit is for all that the run folder has ever bought, so resuming does not renew it."""

    def __init__(self, ledger: Ledger, most: float | None) -> None:
        self._ledger = ledger
        self._most = most
        self._spent = 0.0
        self._flying: list[float] = []
        self._batched = 0.0
        # By model: how far real counts have exceeded estimates, and its longest output.
        self._excess: dict[str, float] = {}
        self._longest: Counter[str] = Counter()
        self._untried: set[str] = set()
        self._changed = threading.Condition()

    def open(self, models: Iterable[Model]) -> None:
        """Refuses a model whose spending could not be counted."""
        if self._most is None:
            return
        unpriced = [m.name for m in models if not m.profile.local and m.config.prices is None]
        if unpriced:
            raise SetupError(
                f"--max-cost needs the price of {unpriced[0]}, which is unknown. Put it in "
                f'anchor.toml, in dollars for a million tokens:\n[models."{unpriced[0]}"]\n'
                "prices = { input = 1.25, output = 10 }"
            )
        for bill in self._ledger.bills():
            self._spent += bill.dollars + bill.guessed_dollars
            if not bill.priced:
                log.warning("Earlier calls to %s have no price, and are not counted.", bill.model)
        self._batched = sum(batch.dollars for batch in self._ledger.batches())

    def most_for(self, model: Model, estimate: Usage, *, batched: bool = False) -> float:
        """What a call with this input can be expected to cost at worst."""
        if model.profile.local or model.config.prices is None:
            return 0.0
        scale = _MARGIN * self._excess.get(model.name, 1)
        output = model.config.max_tokens or max(_USUAL_LONGEST_OUTPUT, self._longest[model.name])
        counts = {"input": estimate.input * scale, "sound": estimate.sound * scale}
        usage = estimate.model_copy(
            update={k: math.ceil(v) for k, v in counts.items()} | {"output": output}
        )
        return model.config.prices.cost(usage, batched=batched)

    def hold(self, model: Model, estimate: Usage) -> float:
        """Wait until the call is sure to fit, and return what is held for it.

        A model's first call goes alone, since only its reply shows how good the estimates are.
        """
        with self._changed:
            while self._most is not None and not model.profile.local:
                dollars = self.most_for(model, estimate)
                if model.name not in self._untried and self._fits(dollars):
                    break
                if not self._flying:
                    raise UnaffordableError(self._most)
                self._changed.wait()
            else:
                dollars = 0.0
            if model.name not in self._excess:
                self._untried.add(model.name)
            self._flying.append(dollars)
            return dollars

    def release(self, model: Model, held: float, estimate: Usage, usage: Usage | None) -> None:
        """`usage` is None if nothing was delivered."""
        with self._changed:
            self._flying.remove(held)
            self._untried.discard(model.name)
            if usage:
                self.spend(model, estimate, usage)
            self._changed.notify_all()

    def hold_for_batch(self, dollars: float) -> None:
        with self._changed:
            if not self._fits(dollars):
                raise UnaffordableError(self._most)
            self._batched += dollars

    def release_batch(self, dollars: float) -> None:
        with self._changed:
            self._batched = max(0.0, round(self._batched - dollars, 9))

    def spend(self, model: Model, estimate: Usage, usage: Usage, *, batched: bool = False) -> None:
        with self._changed:
            excess = usage.prompt / max(1, estimate.prompt)
            self._excess[model.name] = max(self._excess.get(model.name, 1), excess)
            output = usage.output + usage.reasoning
            self._longest[model.name] = max(self._longest[model.name], output)
            if model.config.prices and not model.profile.local:
                self._spent += model.config.prices.cost(usage, batched=batched)

    def _fits(self, dollars: float) -> bool:
        held = sum(self._flying) + self._batched
        return self._most is None or self._spent + held + dollars <= self._most
