"""What is known of the models of OpenAI, Anthropic and xAI, and when it applies."""

import math
import re
import tomllib
from datetime import date
from pathlib import Path

import pytest
from openai.types import audio_model
from openai.types.shared import chat_model

from anchor_av.core.requests import Usage
from anchor_av.models.base import ModelConfig, TokenRates
from anchor_av.models.catalogue import FOLDER, known_settings
from anchor_av.models.prices import Prices, list_prices
from anchor_av.models.registry import describe_model
from support.docs import ROOT
from support.manual import PAGES


def config_of(name, **stated):
    return describe_model("m", {"m": ModelConfig(model=name, **stated)}).config


@pytest.mark.parametrize("provider", ["openai", "anthropic", "xai", "gemini", "bedrock"])
def test_every_entry_is_valid_and_each_successor_has_a_price_and_no_end(provider):
    for entry in tomllib.loads((FOLDER / f"{provider}.toml").read_text())["models"]:
        del entry["names"]
        if ModelConfig(model="m", **entry).shutdown:
            successor = config_of(entry["successor"])
            assert (successor.shutdown, successor.prices is None) == (None, False)


def test_the_shut_down_dates_are_those_in_the_sdks_notes():
    notes = "".join(Path(module.__file__).read_text() for module in (chat_model, audio_model))
    entries = re.findall(r'- ("[^:]*): Announced shutdown date: ([\d-]+)', " ".join(notes.split()))
    dates = {name: day for names, day in entries for name in re.findall(r'"(.+?)"', names)}
    ours = {name: known_settings(f"openai/{name}").get("shutdown") for name in dates}
    assert {name for name, day in ours.items() if day and str(day) != dates[name]} == set()
    missing = {name for name, day in ours.items() if not day and dates[name] >= "2026-10"}
    assert (missing, str(ours["gpt-5-nano"])) == (set(), "2026-12-11")


def test_a_shut_down_date_holds_only_at_the_provider():
    for name in ("openai/gpt-5-nano", "gemini/gemini-2.5-pro"):
        assert "shutdown" in known_settings(name)
        assert "shutdown" not in known_settings(name, "http://localhost:8000/v1")


def test_the_manual_names_no_model_that_was_shut_down():
    text = "".join((ROOT / page).read_text("utf-8") for page in PAGES if page != "CHANGELOG.md")
    names = set(re.findall(r"\b(?:openai|anthropic|gemini)/[\w.-]*\w", text))
    ends = {name: known_settings(name).get("shutdown") for name in names}
    assert "openai/gpt-6-luna" in names
    assert [name for name, day in ends.items() if day and day < date(2027, 2, 1)] == []


@pytest.mark.parametrize(
    "name",
    ["openai/gpt-6.9-sol", "anthropic/claude-opus-5-9", "xai/grok-4.7-heavy"],
)
def test_a_relative_of_a_known_model_has_no_price(name):
    assert config_of(name).prices is None


def test_prices_cover_caches_batches_long_prompts_and_minutes():
    cached = Usage(input=10**6, cache_read=10**6, cache_write=10**6, output=10**6)
    haiku = config_of("anthropic/claude-haiku-4-5").prices
    assert haiku.cost(cached, batched=True) == pytest.approx((1 + 0.1 + 1.25 + 5) / 2)
    assert config_of("openai/gpt-5.4").prices.cost(Usage(input=10**6)) == pytest.approx(5)
    assert config_of("openai/whisper-1").prices.cost(Usage(seconds=3600)) == pytest.approx(0.36)


def test_prices_follow_the_tier_of_service_and_bedrocks_profile():
    assert config_of("openai/gpt-5.2", extra_body={"service_tier": "priority"}).prices.output == 28
    haiku = "anthropic.claude-haiku-4-5-20251001-v1:0"
    prices = [list_prices(f"bedrock/{profile}.{haiku}", {}) for profile in ("global", "us", "eu")]
    assert [one and one.output for one in prices] == [5, 5.5, None]
    assert config_of("gemini/models/gemini-2.5-flash-lite").prices.sound == 0.3


def test_openais_prices_hold_only_at_openai(monkeypatch):
    assert config_of("openai/gpt-4o", base_url="http://localhost:8000/v1").prices is None
    monkeypatch.setenv("OPENAI_BASE_URL", "http://localhost:8000/v1")
    assert config_of("openai/gpt-4o").prices is None
    assert config_of("openai/gpt-4o", base_url="https://api.openai.com/v1/").prices.input == 2.5


@pytest.mark.parametrize("name", ["m", "gpt-oss-120b", "openai/gpt-oss-20b", "olmo-3"])
def test_an_unknown_compatible_model_has_only_vllms_ceiling_on_video_frames(name):
    name, url = f"openai/{name}", "http://localhost:8000/v1"
    expected = ModelConfig(model=name, base_url=url, max_video_frames=32)
    assert config_of(name, base_url=url) == expected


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
