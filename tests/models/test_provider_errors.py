"""Errors and keys, which OpenAI, Anthropic and xAI must treat alike."""

import threading
from functools import cache
from pathlib import Path

import pytest

from anchor_av.core.requests import Picture, Request, Sound, Video
from anchor_av.media.sound import encode_wav
from anchor_av.models.base import CallError
from anchor_av.models.registry import open_model
from support.anthropic_service import AnthropicService
from support.clips import tone
from support.openai_service import OpenAIService
from support.server import Raw

HELLO = Request(("Hello",))
openai_error, anthropic_error = OpenAIService.error, AnthropicService.error


@pytest.fixture(params=["openai", "anthropic", "xai"])
def provider(request):
    return request.param


@pytest.fixture
def service(provider, isolated, monkeypatch):
    with AnthropicService() if provider == "anthropic" else OpenAIService() as service:
        monkeypatch.setenv(f"{provider.upper()}_BASE_URL", service.url)
        monkeypatch.setenv(f"{provider.upper()}_API_KEY", service.key)
        yield service


@pytest.fixture
def ask(provider, service):
    opened = cache(lambda **config: open_model(f"{provider}/m", {}, **config))

    def ask(answer="B", request=HELLO, **config):
        service.answer = answer if callable(answer) else lambda request: answer
        return opened(**config).generate(request)

    return ask


def failure(ask, *arguments, **config):
    with pytest.raises(CallError) as raised:
        ask(*arguments, **config)
    return raised.value


def xai_error(status, words):
    return Raw(status, {"code": "Client specified an invalid argument", "error": words})


def test_each_status_has_its_kind_after_exactly_one_attempt(ask, service):
    kinds = {
        **dict.fromkeys((400, 413, 422), "request"),
        **dict.fromkeys((401, 402, 403, 404), "fatal"),
        **dict.fromkeys((408, 500, 504), "retry"),
        **dict.fromkeys((429, 503, 529), "busy"),
    }
    assert {status: failure(ask, service.error(status)).kind for status in kinds} == kinds
    assert len(service.requests) == len(kinds)


def test_a_busy_server_says_how_long_to_wait(ask, service):
    assert failure(ask, service.error(429, headers={"Retry-After": "7"})).retry_after_seconds == 7


@pytest.mark.parametrize(
    ("provider", "sent", "advice"),
    [
        ("openai", openai_error(429, code="insufficient_quota"), "Add credit"),
        ("openai", openai_error(429, code="project_spend_limit_exceeded"), "Add credit"),
        ("openai", openai_error(400, code="billing_hard_limit_reached"), "Add credit"),
        ("anthropic", anthropic_error(400, "Your credit balance is too low to..."), "Add credit"),
        ("anthropic", anthropic_error(400, "You reached your specified API usage limits"), "limit"),
        (
            "anthropic",
            anthropic_error(429, details={"error_code": "enforced_spend_limit_reached"}),
            "raise its limit",
        ),
        ("xai", xai_error(400, "Incorrect API key provided: sk***89."), "Check XAI_API_KEY"),
        ("xai", xai_error(403, "Your team doesn't have any credits yet."), "Add credit"),
        ("xai", xai_error(429, "Your team has either used all available credits or"), "Add credit"),
        ("xai", xai_error(400, "Model not found: m"), "Check the model's name"),
    ],
)
def test_a_hopeless_error_is_known_whatever_its_status(ask, sent, advice):
    error = failure(ask, sent)
    assert error.kind == "fatal"
    assert advice in str(error)
    assert "sk***" not in str(error)


@pytest.mark.parametrize(
    ("provider", "sent"),
    [
        ("openai", openai_error(400, "Flagged.", code="invalid_prompt")),
        ("anthropic", anthropic_error(400, "Output blocked by content filtering policy")),
        ("xai", xai_error(403, "Content violates usage guidelines. Failed check: SAFETY_CHECK")),
        ("openai", openai_error(403, 'm requires moderation. Your input was flagged for "x".')),
    ],
)
def test_a_content_filter_blocks_the_reply_and_does_not_stop_the_model(ask, sent):
    reply = ask(sent)
    assert (reply.status, reply.text) == ("blocked", "")
    said = sent.body["error"]
    assert reply.reason.endswith(
        f"{sent.status}: {said if isinstance(said, str) else said['message']}"
    )


@pytest.mark.parametrize(
    ("words", "kind"),
    [
        ("Unsupported value: 'temperature' does not support 0 with this model.", "fatal"),
        ("`top_p` is deprecated for this model.", "fatal"),
        ("Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.", "fatal"),
        ("max_tokens: 128000 > 64000, which is the maximum allowed for m", "fatal"),
        ("Unrecognized request argument supplied: prompt_cache_options", "fatal"),
        ("'max_tokens' is too large: 900. The maximum context length is 1000 tokens", "request"),
        ("input length and `max_tokens` exceed context limit: 199759 + 8192 > 200000", "request"),
        ("max_tokens must be at least 1, got -186.", "request"),
        ("Could not finish the message because max_tokens was reached.", "request"),
        ("You uploaded an unsupported image.", "request"),
    ],
)
@pytest.mark.parametrize("provider", ["openai"])
def test_a_refused_setting_is_told_from_a_refused_request(ask, service, words, kind):
    passed_on = {"message": "Provider returned error", "metadata": {"raw": words}}
    for sent in (service.error(400, words), Raw(400, {"error": passed_on})):
        assert failure(ask, sent).kind == kind


def test_a_daily_quota_stops_the_model_unless_it_says_when_it_frees_up(ask, service):
    daily = "Rate limit reached for m on requests per day (RPD): Limit 200, Used 200."
    sent = [
        service.error(429, daily),
        service.error(429, "Rate limit exceeded: free-models-per-day"),
        service.error(429, daily, headers={"Retry-After": "9"}),
        service.error(429, "Rate limit reached for m on tokens per min (TPM)."),
    ]
    assert [failure(ask, one).kind for one in sent] == ["fatal", "fatal", "busy", "busy"]


@pytest.mark.parametrize("provider", ["openai"])
def test_a_model_that_needs_sound_is_sent_one_request_without_it(ask, service):
    said = "This model requires that either input content or output modality contain audio."
    hears = {"inputs": ("text", "audio")}
    for _ in range(3):
        assert said in str(failure(ask, service.error(400, said), **hears))
    assert len(service.requests) == 1
    assert ask("B", Request((Sound(encode_wav(tone(0.1))), "What?")), **hears).text == "B"


@pytest.mark.parametrize("provider", ["openai"])
def test_a_request_that_exceeds_a_whole_minutes_allowance_is_not_retried(ask):
    sent = openai_error(429, "Request too large for m on tokens per min (TPM): Limit 30000")
    assert failure(ask, sent).kind == "request"


def test_rubbish_is_a_passing_fault(ask):
    bodies = ["", "<html>", "[" * 100_000, [], {}, {"choices": [None]}, "data: 3\n", "data: {}\n"]
    assert {failure(ask, Raw(200, body)).kind for body in bodies} == {"retry"}


def test_an_error_of_any_shape_is_read(ask):
    bodies = ["<html>", [1], {"error": None}, {"error": {"message": [1], "details": 3, "code": 5}}]
    assert {failure(ask, Raw(502, body)).kind for body in bodies} == {"retry"}


def test_a_server_that_drops_or_hangs_is_unreachable(ask):
    over = threading.Event()
    hung = failure(ask, lambda request: over.wait(20) and "late", timeout_seconds=0.1)
    over.set()
    assert (hung.kind, failure(ask, Raw(None)).kind) == ("unreachable", "unreachable")


def test_a_key_that_is_echoed_is_hidden(ask, service, provider, monkeypatch):
    assert ask(f"Key {service.key}").text == "Key [key]"
    assert str(failure(ask, service.error(400, f"Bad {service.key}"))).endswith("Bad [key]")
    monkeypatch.setenv(f"{provider.upper()}_API_KEY", "wrong-0123456789")
    refusal = failure(open_model(f"{provider}/m", {}).generate, HELLO)
    assert str(refusal).endswith(f"(HTTP 401). Check {provider.upper()}_API_KEY.")


def plant_secrets(monkeypatch, provider):
    monkeypatch.setenv(f"{provider}_API_KEY", "secret-key")
    monkeypatch.setenv(f"{provider}_CUSTOM_HEADERS", "X-Gate: secret\nauthorization: Bearer secret")
    for name in ("AUTH_TOKEN", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"{provider}_{name}", "secret")


def test_no_secret_goes_to_a_server_in_anchor_toml_unless_it_is_named(ask, service, monkeypatch):
    for provider in ("OPENAI", "ANTHROPIC", "XAI"):
        plant_secrets(monkeypatch, provider)
    monkeypatch.setenv("MINE", "my-own-key")
    service.admit = lambda headers: None
    ask(base_url=service.url)
    ask(base_url=service.url, api_key_env="MINE")
    seen = [request.headers for request in service.requests]
    assert [headers["authorization"] for headers in seen] == ["Bearer none", "Bearer my-own-key"]
    assert "secret" not in str(seen)


@pytest.mark.parametrize("provider", ["xai"])
def test_nothing_of_openais_goes_to_xai(ask, service, monkeypatch):
    plant_secrets(monkeypatch, "OPENAI")
    assert ask().text == "B"
    assert "secret" not in str(service.requests[0].headers)


@pytest.mark.parametrize(
    ("part", "kind"),
    [
        (Picture(b"", 0), "image"),
        (Sound(b""), "audio"),
        (Video("key", Path("clip.mp4"), 4, 4.0, (160, 120), has_sound=False), "video"),
    ],
)
def test_an_undeclared_part_is_refused_and_nothing_is_sent(ask, service, part, kind):
    error = failure(ask, "B", Request((part, "What?")), inputs=("text",))
    assert (error.kind, service.requests) == ("request", [])
    assert f"takes text, not {kind}" in str(error)
