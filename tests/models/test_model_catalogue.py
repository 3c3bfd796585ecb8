"""What is known of the models of OpenAI, Anthropic and xAI, and when it applies."""

import math
import re
import tomllib
from pathlib import Path

import pytest

from anchor_av.core.money import Prices
from anchor_av.core.requests import Usage
from anchor_av.models.base import ModelConfig, TokenRates
from anchor_av.models.catalogue import FOLDER
from anchor_av.models.registry import open_model


@pytest.fixture(autouse=True)
def keys(isolated, monkeypatch):
    """Opening a model makes no call."""
    for provider in ("OPENAI", "ANTHROPIC", "XAI"):
        monkeypatch.setenv(f"{provider}_API_KEY", "dummy")


def config_of(name, **stated):
    return open_model("m", {"m": ModelConfig(model=name, **stated)}).config


@pytest.mark.parametrize("provider", ["openai", "anthropic", "xai"])
def test_every_entry_is_valid_and_each_price_belongs_to_exact_names(provider):
    priced = []
    for entry in tomllib.loads((FOLDER / f"{provider}.toml").read_text())["models"]:
        names = entry.pop("names")
        ModelConfig(model="m", **entry)
        priced += names if "prices" in entry else []
    assert len(priced) == len(set(priced)) > 0
    assert not re.search(r"[*?\[]", "".join(priced))


@pytest.mark.parametrize(
    "name",
    ["openai/gpt-5-pro", "openai/gpt-6.9-sol", "anthropic/claude-opus-5-9", "xai/grok-4.7-heavy"],
)
def test_a_relative_of_a_known_model_has_no_price(name):
    assert config_of(name).prices is None


def test_prices_cover_caches_batches_long_prompts_and_minutes():
    cached = Usage(input=10**6, cache_read=10**6, cache_write=10**6, output=10**6)
    haiku = config_of("anthropic/claude-haiku-4-5").prices
    assert haiku.cost(cached, batched=True) == pytest.approx((1 + 0.1 + 1.25 + 5) / 2)
    assert config_of("openai/gpt-5.4").prices.cost(Usage(input=10**6)) == pytest.approx(5)
    assert config_of("openai/whisper-1").prices.cost(Usage(seconds=3600)) == pytest.approx(0.36)


def test_openais_prices_hold_only_at_openai(monkeypatch):
    assert config_of("openai/gpt-4o", base_url="http://localhost:8000/v1").prices is None
    monkeypatch.setenv("OPENAI_BASE_URL", "http://localhost:8000/v1")
    assert config_of("openai/gpt-4o").prices is None
    assert config_of("openai/gpt-4o", base_url="https://api.openai.com/v1/").prices.input == 2.5


@pytest.mark.parametrize("name", ["m", "gpt-oss-120b", "openai/gpt-oss-20b", "olmo-3"])
def test_an_unknown_compatible_model_has_only_vllms_ceiling_on_video_frames(name):
    name = f"openai/{name}"
    assert config_of(name) == ModelConfig(model=name, max_video_frames=32)


def test_a_table_of_the_users_replaces_the_catalogues_and_the_rest_stays():
    mine = {"prices": Prices(input=1, output=2), "tokens": TokenRates(picture=9)}
    config = config_of("openai/gpt-5.4", **mine)
    assert (config.prices, config.tokens, config.max_images) == (*mine.values(), 500)


@pytest.mark.parametrize(
    ("name", "most_tiles"),
    [("haiku-4-5", 1568), ("opus-4-5-20251101", 1568), ("opus-4-7", 4784), ("sonnet-5-5", 4784)],
)
def test_claude_is_sent_the_largest_pictures_that_it_does_not_shrink(name, most_tiles):
    side = config_of(f"anthropic/claude-{name}").max_image_side
    assert math.ceil(side / 28) ** 2 <= most_tiles < math.ceil((side + 1) / 28) ** 2


def test_the_manual_names_every_setting():
    page = (Path(__file__).parents[2] / "docs" / "models.md").read_text()
    fields = [*ModelConfig.model_fields, *Prices.model_fields, *TokenRates.model_fields]
    assert [field for field in fields if f"`{field}`" not in page] == []
