"""Endings, token counts and echoed keys, which every hosted adapter must treat alike."""

import json
import os
from pathlib import Path
from urllib.parse import quote

import pytest

import anchor_av
from anchor_av.core.requests import Request, Usage
from anchor_av.models.base import CallError
from anchor_av.models.registry import open_model
from support.anthropic_service import AnthropicService, message
from support.bedrock_service import BedrockService, conversed
from support.gemini_service import GeminiService, generated
from support.openai_service import OpenAIService
from support.runs import item, reply, rows, write_items
from support.server import Raw, completion

KEY = "sk-Qm7/xT2+vB9/Lr4wZp8Kd3Hs6Yc1Nf5"
# For each provider: its service, its way to write a reply, the names of its counts, and its words
# for a reply that ended by itself, at the cap, and by a filter.
PROVIDERS = {
    "openai": (
        OpenAIService,
        completion,
        ("prompt_tokens", "completion_tokens"),
        ("stop", "length", "content_filter"),
    ),
    "anthropic": (
        AnthropicService,
        message,
        ("input_tokens", "output_tokens"),
        ("end_turn", "max_tokens", "refusal"),
    ),
    "gemini": (
        GeminiService,
        generated,
        ("promptTokenCount", "candidatesTokenCount"),
        ("STOP", "MAX_TOKENS", "SAFETY"),
    ),
    "bedrock": (
        BedrockService,
        conversed,
        ("inputTokens", "outputTokens"),
        ("end_turn", "max_tokens", "content_filtered"),
    ),
}
BILLED = Usage(input=100, output=10)
OPENAI = pytest.mark.parametrize("provider", ["openai"], indirect=True)


class Provider:
    def __init__(self, name, service):
        _, self.write, self.names, self.endings = PROVIDERS[name]
        self.service = service
        self.model = open_model(f"{name}/m", {}, base_url=service.url, api_key_env="LAB_KEY")

    def says(self, text, ending=None, counts=(100, 10), **more):
        usage = dict(zip(self.names, counts, strict=True))
        return self.write(text, self.endings[0] if ending is None else ending, usage, **more)

    def ask(self, sent):
        self.service.answer = lambda request: sent
        return self.model.generate(Request(("Hello",)))

    def failure(self, sent):
        with pytest.raises(CallError) as raised:
            self.ask(sent)
        return raised.value


@pytest.fixture(params=PROVIDERS)
def provider(request, isolated, monkeypatch):
    # Loading certificates, which plain HTTP does not need, would take most of the time.
    monkeypatch.setattr("ssl.SSLContext.load_verify_locations", lambda *_: None)
    monkeypatch.setattr("support.gemini_service.SECOND_KEY", KEY)
    monkeypatch.setattr("support.bedrock_service.BEARER_TOKEN", KEY)
    monkeypatch.setenv("LAB_KEY", KEY)
    with PROVIDERS[request.param][0]() as service:
        service.key = KEY
        yield Provider(request.param, service)


def test_only_a_known_ending_brings_a_reply_and_the_rest_is_billed_and_retried(provider):
    replies = [provider.ask(provider.says("", ending)) for ending in provider.endings]
    assert [one.status for one in replies] == ["empty", "truncated", "blocked"]
    assert tuple(one.reason for one in replies) == provider.endings
    for ending in ("network_error", "OTHER", "tool_use", "invented_later"):
        for text in ("It is B", ""):
            failed = provider.failure(provider.says(text, ending))
            assert (failed.kind, failed.usage) == ("retry", BILLED)
            assert ending in str(failed)
    assert provider.failure(provider.says("It is B", "")).kind == "retry"


def test_a_misshapen_reply_is_still_billed(provider):
    sent = provider.says("B", ending=7)
    assert provider.failure(sent).usage == BILLED


def test_no_form_of_the_counts_costs_an_answer(provider):
    for counts, usage in [
        (("100", "10"), BILLED),
        ((100.2, 9.7), BILLED),
        (("100.0", "10.0"), BILLED),
        *[((junk, 10), None) for junk in ("many", -1, [1], "nan", "inf")],
    ]:
        answered = provider.ask(provider.says("B", counts=counts))
        assert (answered.status, answered.text, answered.usage) == ("answered", "B", usage)


def test_a_key_is_hidden_in_part_and_however_it_is_escaped(provider):
    slashed = KEY.replace("/", "\\/")
    for echo in (
        KEY[:20],
        KEY[-12:],
        slashed,
        json.dumps(slashed)[1:-1],
        "".join(f"\\u{ord(character):04x}" for character in KEY),
        quote(KEY, safe=""),
        KEY.replace("/", "&#x2F;"),
    ):
        assert provider.ask(provider.says(f"Use {echo}.")).text == "Use [key]."
        assert "Bad [key]." in str(provider.failure(Raw(500, {"message": f"Bad {echo}."})))
    masked = Raw(500, {"message": f"Bad {KEY[:5]}****{KEY[-4:]}, wait... **now**"})
    assert "Bad [key], wait... **now**" in str(provider.failure(masked))


def test_a_key_that_is_escaped_on_the_wire_is_hidden(provider):
    sent = provider.says(f"Use {KEY}")
    if isinstance(provider.service, AnthropicService):
        # Its stream splits the key over two events instead.
        assert provider.ask(sent).text == "Use [key]"
    else:
        assert provider.ask(Raw(200, json.dumps(sent.body).replace("/", "\\/"))).text == "Use [key]"


def test_words_that_a_placeholder_key_holds_stay_in_a_reply(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-no-key-required-12345678")
    said = server.models["m"] = "No light is required, and key-required is 12345678 \\/ 2%20."
    assert open_model("openai/m", {}).generate(Request(("Hello",))).text == said


@OPENAI
@pytest.mark.parametrize(
    ("error", "kind"),
    [
        ({"message": "Upstream broke.", "code": 502}, "retry"),
        ({"message": "Upstream broke.", "code": "429"}, "busy"),
        ({"message": "Upstream broke.", "code": "oops"}, "retry"),
        ("Upstream broke.", "retry"),
    ],
)
def test_an_error_beside_or_inside_the_choice_is_no_answer(provider, error, kind):
    beside, inside = provider.says("It is"), provider.says("It is")
    beside.body["error"] = inside.body["choices"][0]["error"] = error
    for failed in map(provider.failure, (beside, inside)):
        assert (failed.kind, failed.usage) == (kind, BILLED)
        assert "Upstream broke." in str(failed)


@pytest.mark.parametrize("provider", ["gemini"], indirect=True)
def test_an_error_beside_geminis_candidate_is_no_answer(provider):
    failed = provider.failure(provider.says("It is", error={"message": "Upstream broke."}))
    assert (failed.kind, failed.usage, "Upstream broke." in str(failed)) == ("retry", BILLED, True)


@OPENAI
def test_a_choice_without_a_message_or_an_ending_is_no_answer(provider):
    def choosing(**choice):
        return Raw(200, {"choices": [choice], "error": None})

    for choice in (
        {"message": {}},
        {"message": {}, "finish_reason": "stop"},
        {"message": {"content": None}, "finish_reason": "stop"},
        {"message": {"content": "It"}, "finish_reason": None},
        {"message": {"content": "It"}, "finish_reason": "stop", "native_finish_reason": "error"},
    ):
        assert provider.failure(choosing(**choice)).kind == "retry"
    assert provider.ask(choosing(message={}, finish_reason="length")).status == "truncated"
    assert provider.ask(choosing(message={"content": "B"})).status == "answered"
    native = {"finish_reason": "stop", "native_finish_reason": "SAFETY"}
    assert provider.ask(choosing(message={}, **native)).status == "blocked"


@OPENAI
def test_a_models_own_refusal_is_its_answer_and_a_filters_is_not(provider):
    own = provider.ask(provider.says(None, refusal="I cannot."))
    assert (own.status, own.text) == ("answered", "I cannot.")
    barred = provider.ask(provider.says(None, "content_filter", refusal="Unsafe."))
    assert (barred.status, barred.text, barred.reason) == ("blocked", "", "content_filter: Unsafe.")


@pytest.mark.parametrize("provider", ["anthropic"], indirect=True)
def test_a_refusal_for_extracting_reasoning_is_named_with_the_way_round_it(provider):
    details = {"type": "refusal", "category": "reasoning_extraction", "explanation": None}
    barred = provider.ask(provider.says([], "refusal", stop_details=details))
    assert barred.status == "blocked"
    assert barred.reason.startswith("refusal: reasoning_extraction. ")
    assert all(words in barred.reason for words in ("step by step", "--prompts"))


def test_a_run_stores_neither_an_unfinished_reply_nor_part_of_a_key(server, clip):
    os.environ["OPENAI_API_KEY"] = KEY
    Path("anchor.toml").write_text('[models."openai/m"]\nattempts = 1')
    server.models["m"] = [completion("It is", f"network_error for {KEY[:20]}"), reply()]
    write_items(item())
    assert not anchor_av.run("items.jsonl", "openai/m", "run").complete
    assert [row["status"] for row in rows()] == ["failed"]
    assert not any(KEY[:10].encode() in file.read_bytes() for file in Path("run").iterdir())
    assert anchor_av.run("items.jsonl", "openai/m", "run").complete
