"""What tokens cost."""

from pydantic import Field

from anchor_av.core.items import Record
from anchor_av.core.requests import Usage

_MILLION = 1_000_000


class Rates(Record):
    """US dollars for a million tokens. Reasoning is priced as output; what is unset, as input."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)
    sound: float | None = Field(None, ge=0)
    cache_read: float | None = Field(None, ge=0)
    cache_write: float | None = Field(None, ge=0)


class LongRates(Rates):
    """The rates for all of a request whose prompt has more than `above` tokens."""

    above: int = Field(ge=1)


class Prices(Rates):
    long: LongRates | None = None
    # The share of the price that a batch API charges.
    batch: float = Field(1, gt=0, le=1)
    # For a transcriber that charges by time.
    minute: float | None = Field(None, ge=0)

    def cost(self, usage: Usage, *, batched: bool = False) -> float:
        rates: Rates = self.long if self.long and usage.prompt > self.long.above else self
        dollars = usage.input * rates.input + (usage.output + usage.reasoning) * rates.output
        for count, rate in (
            (usage.sound, rates.sound),
            (usage.cache_read, rates.cache_read),
            (usage.cache_write, rates.cache_write),
        ):
            dollars += count * (rates.input if rate is None else rate)
        timed = usage.seconds / 60 * (self.minute or 0)
        return (dollars / _MILLION + timed) * (self.batch if batched else 1)
