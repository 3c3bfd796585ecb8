"""Price tokens from the table that comes with genai-prices. Nothing is fetched."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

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


_PROVIDERS = {
    "openai": "openai",
    "anthropic": "anthropic",
    "gemini": "google",
    "xai": "x-ai",
    "bedrock": "aws",
}
_RATES = {
    "input": "input_mtok",
    "output": "output_mtok",
    "sound": "input_audio_mtok",
    "cache_read": "cache_read_mtok",
    "cache_write": "cache_write_mtok",
}
# The fields of a request that choose a dearer or a cheaper service.
_TIERS = ("service_tier", "speed")
# Bedrock's prices differ by region, and the table has those of these profiles.
_BEDROCK_PROFILES = ("us.", "global.")


def list_prices(model: str, extra_body: Mapping[str, Any]) -> Prices | None:
    """Return today's prices of `PROVIDER/NAME`, or None if the table lacks them."""
    provider, _, name = model.partition("/")
    if provider not in _PROVIDERS or (
        provider == "bedrock" and not name.startswith(_BEDROCK_PROFILES)
    ):
        return None
    # The table takes a third of a second to load.
    from genai_prices import Usage, calc_price

    def listed(**context: str) -> dict[str, Any]:
        found = calc_price(
            Usage(),
            name.removeprefix("models/"),
            provider_id=_PROVIDERS[provider],
            genai_request_timestamp=datetime.now(UTC),
            price_context=context,
        )
        return {key: price for key, price in vars(found.model_price).items() if price is not None}

    try:
        usual = listed(**{key: str(extra_body[key]) for key in _TIERS if key in extra_body})
        batched = listed(processing="batch")
    except LookupError:
        return None
    if "audio_hours" in usual:
        return Prices(input=0, output=0, minute=float(usual["audio_hours"] / 60))
    if not usual.keys() >= {"input_mtok", "output_mtok"}:
        return None
    rates, long = _rates(usual), None
    if tiers := getattr(usual["input_mtok"], "tiers", None):
        long = _rates(usual, long=True) | {"above": tiers[0].start}
    share = _rates(batched)["output"] / rates["output"] if rates["output"] else 1
    return Prices.model_validate(rates | {"long": long, "batch": min(1, share)})


def _rates(listed: Mapping[str, Any], *, long: bool = False) -> dict[str, float]:
    def rate(price: Any) -> float:
        if not hasattr(price, "tiers"):
            return float(price)
        return float(price.tiers[-1].price if long else price.base)

    return {ours: rate(listed[theirs]) for ours, theirs in _RATES.items() if theirs in listed}
