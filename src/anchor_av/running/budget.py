"""`--max-cost`: the most that an attempt can cost is reserved first, and its cap is sent."""

import math
import threading
from bisect import bisect_right
from collections import Counter, defaultdict, deque
from collections.abc import Iterable

from anchor_av.core.errors import SetupError
from anchor_av.core.requests import Reply, Usage
from anchor_av.models.base import CallError, Model
from anchor_av.running.ledger import Call, Hold, Ledger
from anchor_av.running.limits import RequestSize, cap_of, written_tokens
from anchor_av.running.progress import log

# Where the user set no cap. Nearly every server accepts the first. A single call to a model that
# is known to accept more gets more, since a reply that is cut off is paid for twice.
_SAFE_CAP = 4096
_ROOMY_CAP = 32_000
# The last of the money is not spent on a call with less room than this.
_LOWEST_CAP = 256
_REPLIES_REMEMBERED = 100
# Times our estimate of the input, until the provider has counted one of the model's requests.
_FIRST_MARGIN = 4
# Times the estimate, as corrected by the provider's counts.
_MARGIN = 1.1


class UnaffordableError(Exception):
    def __init__(self, most: float | None, dollars: float) -> None:
        super().__init__(
            f"Its next call could cost ${dollars:,.2f} and pass --max-cost {most:g}. "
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
        # By model: how far real counts have exceeded estimates and caps, and its latest outputs.
        self._excess: dict[str, float] = {}
        self._overrun: Counter[str] = Counter()
        self._written: dict[str, deque[int]] = defaultdict(
            lambda: deque([0], maxlen=_REPLIES_REMEMBERED)
        )
        self._answered: set[str] = set()
        self._on_trial: set[str] = set()
        # By a request's key: our cap that cut its reply off.
        self._cut_at: Counter[str] = Counter()
        self._changed = threading.Condition()

    def open(self, models: Iterable[Model]) -> None:
        """Refuse a model whose spending could not be counted."""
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
            self._spent += bill.counted_dollars
            if not bill.priced:
                log.warning("Earlier calls to %s have no price, and are not counted.", bill.model)
        self._batched = sum(batch.dollars for batch in self._ledger.batches())

    def limits(self, model: Model) -> bool:
        return self._most is not None and not model.profile.local

    def hold(self, model: Model, key: str, size: RequestSize) -> Hold:
        """Wait until one attempt is sure to fit, and reserve its cost until `release`.

        A model's first call goes alone, since only its reply shows how good the estimates are.
        """
        with self._changed:
            while True:
                hold = self._worst_case(model, size, self._cap(model, key))
                if not self.limits(model) or (
                    model.name not in self._on_trial and self._fits(hold)
                ):
                    break
                if not self._flying:
                    hold = self._with_what_is_left(model, key, size)
                    break
                self._changed.wait()
            if model.name not in self._answered:
                self._on_trial.add(model.name)
            self._flying.append(hold.dollars)
            return hold

    def release(self, model: Model, hold: Hold) -> None:
        with self._changed:
            self._flying.remove(hold.dollars)
            self._on_trial.discard(model.name)
            self._changed.notify_all()

    def hold_for_batch(self, model: Model, key: str, size: RequestSize) -> Hold:
        with self._changed:
            hold = self._worst_case(model, size, self._cap(model, key, batched=True), batched=True)
            self._changed.wait_for(lambda: self._fits(hold) or not self._flying)
            if not self._fits(hold):
                hold = self._with_what_is_left(model, key, size, batched=True)
            self._batched += hold.dollars
            return hold

    def release_batch(self, dollars: float) -> None:
        with self._changed:
            self._batched = max(0.0, round(self._batched - dollars, 9))

    def charge(
        self,
        model: Model,
        key: str,
        estimate: Usage,
        hold: Hold,
        outcome: Reply | CallError,
        *,
        batched: bool = False,
    ) -> Call | None:
        """Count what an attempt cost or may have cost, and return what to store, if anything.

        A reply that our cap cut off is returned as failed, and its request then gets a higher cap.
        """
        with self._changed:
            if isinstance(outcome, Reply):
                self._learn(model, estimate, hold, outcome)
                reply = self._unless_cut_off(model, key, hold, outcome)
                # A server that reports no usage may have billed for thinking that we cannot see.
                guess = estimate.model_copy(update={"output": written_tokens(reply)})
                usage = reply.usage or (hold.usage if hold.cap else guess)
            elif outcome.may_be_billed and not model.profile.local:
                # After a timeout, any usage is only that of the requests before it.
                known = outcome.usage if outcome.declined or outcome.kind != "unreachable" else None
                reply = Reply(status="failed", reason=str(outcome), usage=known, batched=batched)
                usage = known or hold.usage
            else:
                return None
            self._spent += _cost(model, usage, batched)
            return key, reply, usage

    def _learn(self, model: Model, estimate: Usage, hold: Hold, reply: Reply) -> None:
        name, written = model.name, written_tokens(reply)
        self._answered.add(name)
        self._written[name].append(written)
        if hold.cap:
            self._overrun[name] = max(self._overrun[name], written - hold.cap)
        if reply.usage:
            excess = reply.usage.prompt / max(1, estimate.prompt)
            self._excess[name] = max(self._excess.get(name, 1), excess)

    def _unless_cut_off(self, model: Model, key: str, hold: Hold, reply: Reply) -> Reply:
        if reply.status != "truncated" or not hold.cap or hold.cap >= _highest_cap(model):
            return reply
        # One that ends far short of our cap has met another limit, such as the context.
        if reply.usage and 2 * written_tokens(reply) < hold.cap:
            return reply
        self._cut_at[key] = hold.cap
        reason = f"Cut off at the {hold.cap:,} tokens that were reserved under --max-cost."
        return reply.model_copy(update={"status": "failed", "reason": reason})

    def _cap(self, model: Model, key: str, *, batched: bool = False) -> int:
        highest = _highest_cap(model)
        usual = _SAFE_CAP if batched or math.isinf(highest) else _ROOMY_CAP
        longest = max(self._cut_at[key], *self._written[model.name])
        wanted = model.config.max_tokens or _thinking_budget(model) + usual
        return int(min(highest, max(wanted, 2 * longest)))

    def _with_what_is_left(
        self, model: Model, key: str, size: RequestSize, *, batched: bool = False
    ) -> Hold:
        """Reserve the highest cap that fits. Raises if it is too low, or money may come back."""
        lowest = max(_thinking_budget(model) + _LOWEST_CAP, self._cut_at[key] + 1)
        caps = range(lowest, self._cap(model, key, batched=batched))

        def hold(cap: int) -> Hold:
            return self._worst_case(model, size, cap, batched=batched)

        fitting = bisect_right(caps, False, key=lambda cap: not self._fits(hold(cap)))
        if not fitting or self._batched:
            raise UnaffordableError(self._most, hold(caps.stop).dollars)
        return hold(caps[fitting - 1])

    def _worst_case(
        self, model: Model, size: RequestSize, cap: int, *, batched: bool = False
    ) -> Hold:
        prices, name = model.config.prices, model.name
        margin = _MARGIN * self._excess[name] if name in self._excess else _FIRST_MARGIN
        step = model.profile.tokens_per_request or cap
        requests = math.ceil(cap / step)
        usage = size.most_usage(model.config.tokens, margin, requests)
        # Each further request reads what the earlier ones wrote.
        fresh = usage.input + step * math.comb(requests, 2)
        dearest = "cache_write" if prices and (prices.cache_write or 0) > prices.input else "input"
        # Some servers let thinking run past the cap.
        beyond = max(model.config.uncapped_tokens, 2 * self._overrun[name])
        output = requests * min(cap, step) + beyond
        usage = usage.model_copy(update={"input": 0, dearest: fresh, "output": output})
        capped = self.limits(model) and prices and prices.output
        return Hold(usage=usage, cap=cap if capped else None, dollars=_cost(model, usage, batched))

    def _fits(self, hold: Hold) -> bool:
        held = sum(self._flying) + self._batched
        return self._most is None or self._spent + held + hold.dollars <= self._most


def _cost(model: Model, usage: Usage, batched: bool) -> float:
    prices = model.config.prices
    return prices.cost(usage, batched=batched) if prices and not model.profile.local else 0.0


def _highest_cap(model: Model) -> float:
    """Return the cap under which the model would write without `--max-cost`."""
    own = cap_of(model.profile.identity) or model.profile.max_tokens
    return own or model.config.max_output_tokens or math.inf


def _thinking_budget(model: Model) -> int:
    # Claude refuses a cap that does not exceed this.
    match model.config.extra_body:
        case {"thinking": {"budget_tokens": int(tokens)}}:
            return tokens
    return 0
