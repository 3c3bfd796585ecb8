import json
import shutil
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from anchor_av.core.errors import SetupError
from anchor_av.core.requests import Fixed, Pick, Prose, Request
from anchor_av.models.base import CallError
from anchor_av.models.local import loading
from anchor_av.models.local.context import PromptState
from support.tiny_models import chat_template

HELLO = Request(("Hello",))


@pytest.fixture
def folder(saved, tmp_path):
    return shutil.copytree(saved(), tmp_path / "model")


@pytest.fixture
def says(monkeypatch):
    def script(model, text):
        tokenizer = model._template.tokenizer
        rows = torch.eye(len(tokenizer))[tokenizer.encode(text)].log()
        monkeypatch.setattr(PromptState, "log_probabilities", lambda _, tokens: rows[len(tokens)])

    return script


def edit_config(folder, **changes):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_a_small_model_is_guided_unless_told_otherwise(saved, local):
    profile = local(saved()).profile
    assert (profile.local, profile.fills_forms, profile.guided) == (True, True, True)
    assert profile.default_frames == 8
    assert not local(saved(), guided=False).profile.guided


def test_a_large_model_is_recognised_without_its_weights(folder, local):
    (folder / "model.safetensors").unlink()
    edit_config(folder, hidden_size=8192, intermediate_size=65536)
    profile = local(folder).profile
    assert (profile.guided, profile.default_frames) == (False, None)
    assert profile.identity["max_tokens"] == 4096


def test_identity_follows_all_that_changes_a_reply(folder, local):
    changes = [{}, {"dtype": "bfloat16"}, {"temperature": 1}, {"top_p": 0.5}, {"max_tokens": 3}]
    identities = [local(folder, **change).profile.identity for change in changes]
    assert local(folder, device="cpu:0").profile.identity == identities[0]
    weights = load_file(folder / "model.safetensors")
    save_file({key: value + 1 for key, value in weights.items()}, folder / "model.safetensors")
    identities.append(local(folder).profile.identity)
    assert len({json.dumps(identity) for identity in identities}) == len(identities)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model_type": "vit", "architectures": ["ViTModel"]}, "not a generative chat model"),
        ({"architectures": ["LlamaForSequenceClassification"]}, "not a generative chat model"),
        ({"model_type": "homemade", "auto_map": {"AutoConfig": "own.Config"}}, "never run"),
        ({"model_type": "homemade"}, "cannot be opened"),
    ],
)
def test_a_checkpoint_that_cannot_chat_is_refused(changes, message, folder, local):
    edit_config(folder, **changes)
    with pytest.raises(SetupError, match=message):
        local(folder)


def test_a_missing_or_broken_chat_template_is_refused(folder, local):
    (folder / "chat_template.jinja").write_text("{% if %}")
    with pytest.raises(SetupError, match=r"chat template .* does not work"):
        local(folder)
    (folder / "chat_template.jinja").unlink()
    with pytest.raises(SetupError, match="no chat template"):
        local(folder)


@pytest.mark.parametrize("device", ["gpu", "cuda:99", "meta"])
def test_a_bad_device_is_refused(device, saved, local):
    with pytest.raises(SetupError, match="cannot be used on this machine"):
        local(saved(), device=device)


@pytest.mark.parametrize(
    ("cuda", "mps", "device", "dtype"),
    [
        (True, True, "cuda", "bfloat16"),
        (False, True, "mps", "bfloat16"),
        (False, False, "cpu", "float32"),
    ],
)
def test_the_best_device_is_taken(cuda, mps, device, dtype, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: cuda)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
    chosen = loading.choose_device(None)
    assert (chosen.type, loading.choose_dtype(None, chosen, torch.bfloat16)) == (device, dtype)


@pytest.mark.parametrize("damage", ["absent", "torn", "incomplete"])
def test_bad_weights_stop_the_model(damage, folder, local):
    path = folder / "model.safetensors"
    weights = {key: value.clone() for key, value in load_file(path).items()}
    path.unlink()
    if damage == "torn":
        path.write_bytes(b"half")
    elif damage == "incomplete":
        del weights["lm_head.weight"]
        save_file(weights, path)
    model = local(folder)
    with pytest.raises(CallError, match="weights") as caught:
        model.generate(HELLO)
    assert caught.value.kind == "fatal"


def test_output_that_is_not_a_number_is_not_an_answer(folder, local):
    weights = load_file(folder / "model.safetensors")
    save_file({key: value / 0 for key, value in weights.items()}, folder / "model.safetensors")
    with pytest.raises(CallError, match="not a number"):
        local(folder).generate(Request(("Hello",), (Pick(("yes", "no")),)))


def test_a_free_reply_is_what_transformers_generates(saved, local, picture):
    folder = saved("qwen2_5_vl")
    model = local(folder, max_tokens=12)
    parts = (picture(1), "What is this?")
    reply = model.generate(Request(parts))

    inputs = model._prompter.encode(parts)
    reference = transformers.AutoModelForImageTextToText.from_pretrained(folder)
    tokens = reference.generate(**inputs, max_new_tokens=12)[0, inputs["input_ids"].shape[1] :]
    assert reply.text == model._template.tokenizer.decode(tokens).strip()
    assert (reply.usage.input, reply.usage.output) == (inputs["input_ids"].shape[1], 12)


@pytest.mark.parametrize(
    ("opening", "written", "status", "text", "thinking"),
    [
        ("", "A dog<|im_end|>", "answered", "A dog", ""),
        ("", " \n<|im_end|>", "empty", "", ""),
        ("", "1234567890", "truncated", "12345678", ""),
        ("", "<think>12</think>3<|im_end|>", "answered", "3", "12"),
        ("", "<think>12</think><|im_end|>", "empty", "", "12"),
        ("<think>", "12</think>3<|im_end|>", "answered", "3", "12"),
        ("<think>", "1234567890", "truncated", "", "12345678"),
    ],
)
def test_status_and_thinking(opening, written, status, text, thinking, saved, local, says):
    model = local(saved(template=chat_template(opening=opening)), max_tokens=8)
    says(model, written)
    reply = model.generate(HELLO)
    assert (reply.status, reply.text, reply.thinking) == (status, text, thinking)
    assert reply.usage.reasoning == len(thinking)


def test_a_form_is_not_filled_inside_a_thought(saved, local):
    template = local(saved(template=chat_template(opening="<think>")))._template
    assert template.lead.startswith("</think>")


# As Qwen3's: the model opens its own thought, unless the template writes an empty one.
SWITCHED = chat_template() + "{% if enable_thinking is false %}<think></think>{% endif %}"


@pytest.mark.parametrize("template", [chat_template(opening="<think>"), SWITCHED])
def test_a_thinking_model_samples_and_has_room_to_think(template, saved, local):
    folder = saved(template=template)
    profile = local(folder).profile
    assert (profile.identity["temperature"], profile.max_tokens) == (0.6, 32_768)
    assert not profile.deterministic
    model = local(folder, max_tokens=8)
    torch.manual_seed(0)
    assert model.generate(HELLO) != model.generate(HELLO)
    form = Request(("Hello",), (Prose(8),))
    assert model.generate(form).text == local(folder, temperature=0).generate(form).text
    for greedy in ({"temperature": 0}, {"guard_until": ""}):
        assert local(folder, **greedy).profile.deterministic


def test_a_thinking_model_samples_as_its_checkpoint_advises(saved, local, tmp_path):
    folder = shutil.copytree(saved(template=SWITCHED), tmp_path / "model")
    advice = {"do_sample": True, "temperature": 1.5, "top_p": 0.9, "top_k": 1}
    (folder / "generation_config.json").write_text(json.dumps(advice))
    model = local(folder, max_tokens=8)
    assert [model.profile.identity[key] for key in list(advice)[1:]] == [1.5, 0.9, 1]
    assert model.generate(HELLO) == local(folder, max_tokens=8, temperature=0).generate(HELLO)


def test_options_reach_the_chat_template_and_an_unknown_one_is_refused(saved, local, predictions):
    folder, off = saved(template=SWITCHED), {"enable_thinking": False}
    model = local(folder, chat_template_kwargs=off, max_tokens=1)
    model.generate(HELLO)
    ((prompt, _),) = predictions
    assert model._template.tokenizer.decode(prompt).endswith("<think></think>")
    identity = model.profile.identity
    assert (identity["chat_template_kwargs"], identity["temperature"]) == (off, 0)
    with pytest.raises(SetupError, match="has no option thinking"):
        local(folder, chat_template_kwargs={"thinking": False})


def test_options_reach_the_template_of_a_processor_too(saved, local, tmp_path):
    folder = shutil.copytree(saved("qwen2_5_vl"), tmp_path / "model")
    (folder / "chat_template.jinja").write_text(SWITCHED)
    assert not local(folder).profile.deterministic
    assert local(folder, chat_template_kwargs={"enable_thinking": False}).profile.deterministic


def test_boxes_follow_the_architecture_whatever_the_folder_is_called(saved, local):
    assert local(saved("qwen2_5_vl")).config.boxes == "xyxy-pixels"
    assert local(saved("qwen2_5_vl"), boxes="xyxy-1000").config.boxes == "xyxy-1000"
    assert local(saved()).config.boxes == "xyxy-1000"


def test_a_temperature_varies_the_reply(saved, local):
    greedy, warm = local(saved(), max_tokens=6), local(saved(), max_tokens=6, temperature=1)
    torch.manual_seed(0)
    assert greedy.generate(HELLO).text == greedy.generate(HELLO).text
    assert warm.generate(HELLO).text != warm.generate(HELLO).text


def test_the_context_length_is_respected(saved, local, says):
    model = local(saved(max_position_embeddings=40))
    for request in (Request(("1" * 40,)), Request(("Hi",), (Fixed("1" * 40), Prose(4)))):
        with pytest.raises(CallError, match=r"context holds 40\. Lower the number of frames"):
            model.generate(request)
    says(model, "1" * 40)
    reply = model.generate(HELLO)
    assert reply.status == "truncated"
    assert reply.usage.input + reply.usage.cache_read + reply.usage.output == 40


@pytest.mark.parametrize(
    "error", [torch.OutOfMemoryError(), RuntimeError("DefaultCPUAllocator: can't allocate memory")]
)
def test_running_out_of_memory_fails_only_that_request(error, saved, local):
    model = local(saved(), max_tokens=2)
    expected = model.generate(HELLO).text

    def fail(*_):
        raise error

    hook = model._model.model.layers[1].register_forward_pre_hook(fail)
    with pytest.raises(CallError, match="ran out of memory") as caught:
        model.generate(HELLO)
    hook.remove()
    assert caught.value.kind == "request"
    assert model.generate(HELLO).text == expected


def test_threads_get_their_own_replies(saved, local, picture):
    model = local(saved("qwen2_5_vl"), max_tokens=4)
    requests = [Request((*[picture(index)] * index, "Well?")) for index in range(4)]
    with ThreadPoolExecutor(4) as pool:
        together = [reply.text for reply in pool.map(model.generate, requests)]
    assert together == [model.generate(request).text for request in requests]


def test_closing_frees_the_weights_until_the_next_call(saved, local):
    model = local(saved(), max_tokens=4)
    before = model.generate(HELLO)
    weights = weakref.ref(model._model.lm_head.weight)
    model.close()
    assert weights() is None
    assert model.generate(HELLO) == before


def test_a_kept_error_does_not_keep_the_weights(saved, local):
    model = local(saved(max_position_embeddings=40))
    with pytest.raises(CallError) as caught:
        model.generate(Request(("Hi",), (Fixed("1" * 40), Prose(4))))
    weights = weakref.ref(model._model.lm_head.weight)
    model.close()
    assert (weights(), caught.value.kind) == (None, "request")


def test_nothing_is_printed_and_no_thread_is_lost(saved):
    script = f"""
import torch
torch.set_num_threads(2)
import anchor_av.models.local.whisper
from anchor_av.core.requests import Request
from anchor_av.models.base import ModelConfig
from anchor_av.models.local.chat import LocalModel
config = ModelConfig(model={f"hf/{saved('qwen2_5_omni')}"!r}, max_tokens=2)
LocalModel("tiny", config).generate(Request(("Hello",)))
print(torch.get_num_threads())
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("2\n", "")
