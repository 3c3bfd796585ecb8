"""Whatever the cache has been through, the numbers are those of one plain pass."""

import pytest
import torch

from anchor_av.core.requests import Fixed, Pick, Prose, Request, Weigh
from anchor_av.models.local.batching import Stepper
from anchor_av.models.local.context import PrefixStore, PromptState

VERDICT = (Fixed("Rating: "), Weigh(("1", "2", "3")))
FORM = (
    Fixed("Seen:"),
    Prose(5),
    Fixed("\nBox: ["),
    Pick(("0", "50", "500", "550")),
    Fixed("]\nCorrect:"),
    Weigh((" yes", " maybe so", " maybe not")),
)
LINEAR = {
    "full_attention_interval": 2,
    "linear_key_head_dim": 8,
    "linear_value_head_dim": 8,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 2,
}


def plain_pass(model, inputs, continuation):
    added = torch.tensor([continuation], dtype=torch.long)
    inputs = dict(inputs)
    for key, tail in (
        ("input_ids", added),
        ("attention_mask", torch.ones_like(added)),
        ("mm_token_type_ids", torch.zeros_like(added)),
    ):
        if key in inputs:
            inputs[key] = torch.cat([inputs[key], tail], dim=1)
    with torch.inference_mode():
        return model(**inputs, use_cache=False).logits[0, -1].log_softmax(-1)


@pytest.mark.parametrize(
    ("family", "settings", "media"),
    [
        ("text", {}, ""),
        ("text", {"kind": "mistral", "sliding_window": 8}, ""),
        ("text", {"kind": "qwen3_5_text", **LINEAR}, ""),
        ("qwen2_5_vl", {}, "pictures"),
        ("qwen2_5_vl", {"kinds": ("video",)}, "pictures"),
        ("qwen3_vl", {}, "pictures"),
        ("qwen3_vl", {"kinds": ("video",)}, "pictures"),
        ("qwen2_audio", {}, "sound"),
        ("qwen2_5_omni", {}, "pictures and sound"),
    ],
)
def test_cached_filling_equals_a_plain_pass(
    family, settings, media, saved, local, picture, tone, monkeypatch
):
    model = local(saved(family, **settings))
    parts = ["What happens?"]
    if "pictures" in media:
        parts = ["At 0s:", picture(1, 0.0), "At 2s:", picture(2, 2.0), *parts]
    if "sound" in media:
        parts = [tone(440), *parts]
    seen = []
    predict = PromptState.log_probabilities

    def watched(context, continuation):
        seen.append((list(continuation), predict(context, continuation)))
        return seen[-1][1]

    monkeypatch.setattr(PromptState, "log_probabilities", watched)
    model.generate(Request(tuple(parts), FORM))

    assert len(seen) > 5
    inputs = model._prompter.encode(parts)
    for continuation, cached in seen:
        expected = plain_pass(model._model, inputs, continuation)
        torch.testing.assert_close(cached, expected, atol=2e-4, rtol=0)


@pytest.mark.parametrize("settings", [{}, {"kind": "mistral", "sliding_window": 8}])
def test_tokens_can_be_taken_back(settings, saved, local):
    model = local(saved(**settings))
    model.generate(Request(("Hello",), VERDICT))
    inputs = model._prompter.encode(["A dog runs by."])

    def request():
        context = PromptState(Stepper(model._model, model._batcher), inputs, PrefixStore())
        for continuation in ([20, 21, 22], [20, 30], [], [20], [40, 41, 42, 43]):
            torch.testing.assert_close(
                context.log_probabilities(continuation),
                plain_pass(model._model, inputs, continuation),
                atol=2e-4,
                rtol=0,
            )

    with torch.inference_mode():
        model._batcher.serve(request)


def test_text_after_pictures_does_not_inherit_their_positions(saved, local, picture):
    used, fresh = local(saved("qwen2_5_vl")), local(saved("qwen2_5_vl"))
    request = Request(("A dog runs by. Is that so?",), VERDICT)
    used.generate(Request(("A dog runs by. Well?",), VERDICT))
    used.generate(Request((picture(1), "Well?"), VERDICT))
    reply = used.generate(request)
    assert reply.usage.cache_read > 0
    assert reply.probabilities == pytest.approx(fresh.generate(request).probabilities, rel=1e-3)


def test_a_shared_rubric_is_read_once_and_a_verdict_takes_one_pass(saved, local):
    model, fresh = local(saved()), local(saved())
    rubric = "Judge the answer. " * 10
    model.generate(Request((rubric + "A dog.",), VERDICT))
    passes = []
    model._model.register_forward_hook(lambda _, __, output: passes.append(output.logits.shape[1]))

    request = Request((rubric + "The horse.",), VERDICT)
    reply, expected = model.generate(request), fresh.generate(request)

    assert passes == [1]
    assert reply.usage.cache_read > reply.usage.input
    assert reply.usage.cache_read + reply.usage.input == expected.usage.input
    assert reply.probabilities == pytest.approx(expected.probabilities, rel=1e-3)


def test_many_verdicts_under_one_rubric_do_not_push_out_another(saved, local):
    model = local(saved())
    first, second = "Judge the answer. " * 10, "Count the faults. " * 10
    model.generate(Request((first + "a",), VERDICT))
    for index in range(8):
        model.generate(Request((f"{second}{index}",), VERDICT))
    usage = model.generate(Request((first + "b",), VERDICT)).usage
    assert usage.cache_read > usage.input


def test_old_prompts_are_forgotten(saved, local):
    model = local(saved())
    for letter in "abcdef":
        model.generate(Request((letter * 100,), VERDICT))
    usage = model.generate(Request(("a" * 100,), VERDICT)).usage
    assert usage.input > 100


def test_a_prompt_too_large_to_keep_is_not_kept(saved, local, monkeypatch):
    monkeypatch.setattr("anchor_av.models.local.context._MAX_BYTES", 100)
    model = local(saved())
    model.generate(Request(("Hello",), VERDICT))
    assert model.generate(Request(("Hello",), VERDICT)).usage.cache_read == 0
