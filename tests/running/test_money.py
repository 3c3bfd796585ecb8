from pathlib import Path

import numpy as np
import pytest

import anchor_av
from anchor_av import Settings, SetupError
from anchor_av.core.requests import Usage
from anchor_av.models.prices import LongRates, Prices
from support.clips import tone, write_clip
from support.runs import cell, fair_judge, item, reply, rows, write_items
from support.server import Raw, completion

PRICED = '[models."openai/m"]\nprices = { input = 10, output = 100, cache_read = 1 }\n'
USAGE = {
    "prompt_tokens": 1000,
    "prompt_tokens_details": {"cached_tokens": 400},
    "completion_tokens": 50,
    "completion_tokens_details": {"reasoning_tokens": 20},
}
# 600 fresh tokens at $10 a million, 400 at $1, and 50 at $100.
EACH = 0.0114


@pytest.fixture
def run(server, clip):
    Path("anchor.toml").write_text(PRICED)
    server.models |= {"m": completion(reply(), usage=USAGE), "j": fair_judge}
    write_items(*(item(str(number)) for number in range(10)))
    return lambda models="openai/m", **named: anchor_av.run("items.jsonl", models, "run", **named)


def test_a_long_prompt_has_its_own_rates_and_a_batch_its_discount():
    long = LongRates(above=100, input=4, output=8)
    prices = Prices(input=2, output=4, sound=10, long=long, batch=0.5)
    assert prices.cost(Usage(input=50, sound=50, output=10)) == pytest.approx(640e-6)
    assert prices.cost(Usage(input=101, reasoning=10), batched=True) == pytest.approx(242e-6)


def test_the_report_gives_real_usage_cost_and_latency(run):
    report = run()
    columns = ("Calls", "Input", "Cache read", "Output", "Reasoning", "Cost ($)")
    found = [cell(report, "usage", column, "openai/m") for column in columns]
    assert found == [10, 6000, 4000, 300, 200, pytest.approx(10 * EACH)]
    latencies = sorted(row["latency_seconds"] for row in rows())
    assert latencies[4] <= cell(report, "usage", "Median (s)", "openai/m") <= latencies[5]


def test_an_unknown_price_or_usage_is_not_zero(run, server):
    server.models["m"] = reply()
    report = run(judges="openai/j")
    assert [cell(report, "usage", "Cost ($)", f"openai/{name}") for name in "mj"] == ["unknown"] * 2
    assert "openai/m reported no usage for 10 calls" in " ".join(report.tables["usage"].notes)


def test_a_price_that_is_given_later_holds_for_earlier_calls(run):
    Path("anchor.toml").unlink()
    assert cell(run(), "usage", "Cost ($)", "openai/m") == "unknown"
    Path("anchor.toml").write_text(PRICED)
    assert cell(run(), "usage", "Cost ($)", "openai/m") == pytest.approx(10 * EACH)


@pytest.mark.parametrize("concurrency", [1, 8])
def test_max_cost_is_never_passed_and_resuming_does_not_renew_it(run, server, concurrency):
    named = {"settings": Settings(max_tokens=50), "concurrency": concurrency}
    assert not run(max_cost=0.06, **named).complete
    assert 3 <= len(server.requests) <= 0.06 / EACH
    assert "--max-cost 0.06" in next(r["reason"] for r in rows() if r["status"] == "failed")
    run(max_cost=0.06, **named)
    assert len(server.requests) <= 0.06 / EACH
    assert run(max_cost=1, **named).complete
    assert len(server.requests) == 10


def test_calls_that_report_no_usage_still_count_towards_the_limit(run, server):
    server.models["m"] = reply()
    assert not run(max_cost=0.04, settings=Settings(max_tokens=50)).complete
    assert 0 < len(server.requests) < 10


def test_max_cost_refuses_a_model_without_a_price_before_any_call(run, server):
    with pytest.raises(SetupError, match=r"price of openai/j(.|\n)*prices = "):
        run(max_cost=5, judges="openai/j")
    assert not server.requests


@pytest.mark.parametrize(
    ("settings", "condition"),
    [
        (Settings(audio="none"), "full"),
        (Settings(audio="native", repeats=2), "cue-removal"),
        (Settings(audio="native", chunk_seconds=2, circular=True), "full"),
        (Settings(audio="transcript", transcriber="openai/w", max_side=64), "full"),
    ],
)
def test_a_dry_run_foretells_the_requests_without_a_call(run, server, settings, condition):
    write_clip("clip.mp4", sound=tone(4))
    write_items(item("a"), item("b", segment=[0, 3]))
    Path("anchor.toml").write_text(PRICED + 'inputs = ["text", "image", "audio"]')

    # A server that counts as the default rates say: 28-pixel tiles, and 25 tokens a second.
    def counting(request):
        tiles = sum(-(-p.shape[0] // 28) * -(-p.shape[1] // 28) for p in request.pictures)
        sound = 0 if request.sound is None else len(request.sound) / 640
        tokens = round(len(request.text) / 3.6 + tiles + sound)
        return completion("so " * 500, usage={"prompt_tokens": tokens, "completion_tokens": 500})

    server.models["m"] = counting
    dry = run(settings=settings, conditions=condition, dry_run=True)
    assert not server.requests
    assert not Path("run").exists()
    real = run(settings=settings, conditions=condition)
    assert cell(dry, "estimate", "Requests", "openai/m") == len(server.to("m"))
    estimated = cell(dry, "estimate", "Input tokens", "openai/m")
    assert estimated == pytest.approx(cell(real, "usage", "Input", "openai/m"), rel=0.1)
    output = cell(dry, "estimate", "Output tokens", "openai/m")
    dollars = (10 * estimated + 100 * output) / 1e6
    assert cell(dry, "estimate", "Cost ($)", "openai/m") == pytest.approx(dollars)
    if settings.audio == "transcript":
        assert cell(dry, "estimate", "Requests", "openai/w") == len(server.to("transcriber"))


def test_a_dry_run_counts_only_what_is_left_judges_included(run, server):
    run(limit=4)
    dry = run(judges="openai/j", dry_run=True)
    left = [cell(dry, "estimate", "Requests", name) for name in ("openai/m", "openai/j")]
    assert cell(dry, "estimate", "Cost ($)", "All") == "unknown"
    run(judges="openai/j")
    assert left == [len(server.to("m")) - 4, len(server.to("j"))]
    assert cell(run(judges="openai/j", dry_run=True), "estimate", "Requests", "All") == 0


@pytest.mark.parametrize("limit", ["context_tokens = 480", "max_request_bytes = 40000"])
def test_an_item_over_a_limit_is_foretold_and_fails_without_a_call(run, server, anchor, limit):
    def noise(seconds):
        return np.random.default_rng(0).integers(110, 140, (120, 160, 3), np.uint8)

    write_clip("long.mp4", seconds=16, draw=noise)
    write_items(item("short", segment=[0, 1]), item("long", media="long.mp4"))
    Path("anchor.toml").write_text(PRICED + limit)
    dry = anchor("run", "items.jsonl", "-m", "openai/m", "-o", "run", "--dry-run")
    assert dry.status == 1
    assert "long" in dry.out.partition("Over a limit")[2]
    run()
    assert [row["status"] for row in rows()] == ["answered", "failed"]
    assert limit.split()[0] in rows()[1]["reason"]
    assert len(server.requests) == 1


def test_a_transcript_is_bought_once_for_all_runs(run, server):
    write_clip("clip.mp4", sound=tone(4))
    lines = [{"start": 0, "end": 1, "text": "apricot"}]
    server.models["transcriber"] = Raw(200, {"text": "", "segments": lines})
    for out in ("first", "second"):
        settings = Settings(transcriber="openai/w")
        report = anchor_av.run("items.jsonl", "openai/m", out, settings=settings, limit=1)
    assert len(server.to("transcriber")) == 1
    assert "apricot" in server.to("m")[-1].text
    assert [row[0] for row in report.tables["usage"].rows] == ["openai/m"]


def test_a_name_that_is_pointed_at_a_cheaper_model_leaves_earlier_costs_as_they_were(run, server):
    server.models["n"] = server.models["m"]
    for model, price in (("m", 100), ("n", 1)):
        prices = f"prices = {{ input = {price}, output = {price} }}"
        Path("anchor.toml").write_text(f'[models.mine]\nmodel = "openai/{model}"\n{prices}')
        report = run("mine")
    assert cell(report, "usage", "Cost ($)", "mine") == pytest.approx(10 * 1050 * 101e-6)


def test_a_dry_run_counts_the_verdicts_of_a_judge_that_has_changed(run, server):
    run(judges="openai/j")
    Path("anchor.toml").write_text(PRICED + '[models."openai/j"]\ntemperature = 0.5')
    dry = run(judges="openai/j", dry_run=True)
    assert cell(dry, "estimate", "Requests", "openai/j") == len(server.to("j"))
