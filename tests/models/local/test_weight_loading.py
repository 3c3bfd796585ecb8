import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import transformers

from anchor_av.core.requests import Request
from anchor_av.models.base import CallError
from anchor_av.models.local.hub import locate
from anchor_av.models.local.loading import load_settings, load_weights
from support.tiny_models import save_text, save_whisper


def load(folder, model_class):
    checkpoint = locate(str(folder), None)
    config = load_settings(transformers.AutoConfig, checkpoint)
    return load_weights(checkpoint, model_class, config, "float32", torch.device("cpu"))


def test_weights_that_were_saved_after_the_model_was_opened_are_not_used(tmp_path, local):
    model = local(save_text(tmp_path / "chat"), max_tokens=1)
    save_text(tmp_path / "chat")
    with pytest.raises(CallError, match="changed after this command began") as caught:
        model.generate(Request(("Hello",)))
    assert caught.value.kind == "fatal"


def test_whisper_keeps_its_tied_weights_while_a_chat_model_loads(tmp_path, monkeypatch):
    chat, ears = save_text(tmp_path / "chat"), save_whisper(tmp_path / "ears")
    begun, done = threading.Event(), threading.Event()
    post_init = transformers.LlamaForCausalLM.post_init

    def linger(model):
        """Here transformers has switched tying off. Whisper gets its chance to load meanwhile."""
        begun.set()
        done.wait(1)
        post_init(model)

    monkeypatch.setattr(transformers.LlamaForCausalLM, "post_init", linger)
    with ThreadPoolExecutor() as pool:
        other = pool.submit(load, chat, transformers.LlamaForCausalLM)
        assert begun.wait(60)
        whisper = load(ears, transformers.WhisperForConditionalGeneration)
        done.set()
        other.result()

    assert whisper.proj_out.weight is whisper.model.decoder.embed_tokens.weight
