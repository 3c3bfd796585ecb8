"""`hf/` models: chat models run by transformers."""

import json
import re
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from transformers import AutoConfig, AutoProcessor, GenerationConfig

from anchor_av.core.errors import SetupError
from anchor_av.core.requests import Form, Reply, Request, Status, Usage
from anchor_av.models.base import Model, ModelConfig, Profile
from anchor_av.models.catalogue import settings_everywhere
from anchor_av.models.local import loading
from anchor_av.models.local.batching import Batcher, Stepper
from anchor_av.models.local.context import PrefixStore, PromptState, too_long
from anchor_av.models.local.features import remember_features
from anchor_av.models.local.forms import Filler, Speller
from anchor_av.models.local.hub import find_file, locate
from anchor_av.models.local.prompts import ChatTemplate, Prompter
from anchor_av.models.local.sampling import Bans, Guard, Sampler
from anchor_av.parsing.markup import split_thinking

_SMALL_PARAMETERS = 3_000_000_000
_SMALL_FRAMES = 8
_SMALL_MAX_TOKENS = 1024
_LARGE_MAX_TOKENS = 4096
_THINKING_MAX_TOKENS = 32_768
# What the makers of Qwen3 and DeepSeek-R1 advise, for a checkpoint that gives no advice itself.
_THINKING_SAMPLER = Sampler(temperature=0.6, top_p=0.95)
_BATCH_SIZE = 8


class LocalModel(Model):
    """A text, vision or audio chat model, from the Hugging Face Hub or a folder."""

    def __init__(self, name: str, config: ModelConfig) -> None:
        super().__init__(name, config)
        loading.hush()
        self._device = loading.choose_device(config.device)
        self._checkpoint = locate(config.model_id, config.revision)
        saved = loading.load_settings(AutoConfig, self._checkpoint)
        if "boxes" not in config.model_fields_set:
            # A fine-tuned model can have any name, and writes boxes as its architecture does.
            self.config = config.model_copy(update=settings_everywhere(saved.model_type))
        self._class, self._settings = loading.find_chat_class(self._checkpoint, saved)
        processor = loading.load_settings(AutoProcessor, self._checkpoint)
        self._template = open_template(processor, config.model, config.chat_template_kwargs)
        self._prompter = Prompter(processor, self._template, config)

        size = loading.count_parameters(self._checkpoint, self._class, self._settings)
        small = size < _SMALL_PARAMETERS
        text_settings = self._settings.get_text_config()
        self._limit: int | None = getattr(text_settings, "max_position_embeddings", None)
        self._dtype = loading.choose_dtype(
            config.dtype, self._device, saved.dtype or self._settings.dtype or text_settings.dtype
        )
        self._sampler = Sampler(config.temperature or 0.0, config.top_p or 1.0)
        # Thinking loops when it is decoded greedily, unless a guard bars that. Forms hold none.
        thinks, self._writer = self._template.thinks, self._sampler
        if thinks and config.temperature is None and config.guard_until is None:
            self._writer = _advised_sampler(config)
        usual = _SMALL_MAX_TOKENS if small else _LARGE_MAX_TOKENS
        self._max_tokens = config.max_tokens or (_THINKING_MAX_TOKENS if thinks else usual)
        rarely_set = {
            "guard_until": config.guard_until,
            "chat_template_kwargs": config.chat_template_kwargs or None,
            "top_k": self._writer.top_k or None,
            "forms": None if self._writer is self._sampler else "greedy",
        }
        self.profile = Profile(
            inputs=self._prompter.inputs,
            identity={
                "model": config.model,
                "version": self._checkpoint.version,
                "dtype": self._dtype,
                "processor": self._prompter.options,
                "temperature": self._writer.temperature,
                "top_p": self._writer.top_p,
                "max_tokens": self._max_tokens,
                **{key: value for key, value in rarely_set.items() if value is not None},
            },
            local=True,
            batch_size=config.batch_size or _BATCH_SIZE,
            max_tokens=self._max_tokens,
            fills_forms=True,
            deterministic=not self._writer.temperature,
            guided=small if config.guided is None else config.guided,
            default_frames=_SMALL_FRAMES if small else None,
            max_sound_seconds=self._prompter.max_sound_seconds,
        )
        self._batcher = Batcher(name, self.profile.batch_size)
        self._model: Any = None
        self._end_ids = self._template.end_ids
        self._bans = Bans(GenerationConfig())
        self._prefixes = PrefixStore()

    def generate(self, request: Request) -> Reply:
        with loading.inference(self.name, self._device):
            return self._batcher.serve(lambda: self._answer(request))

    def close(self) -> None:
        with self._batcher.emptied():
            if self._model is not None:
                self._model = None
                self._prefixes = PrefixStore()
                loading.release_memory(self._device)

    def _answer(self, request: Request) -> Reply:
        inputs = self._prompter.encode(request.parts)
        length = inputs["input_ids"].shape[1]
        if self._limit is not None and length >= self._limit:
            raise too_long(length, self._limit)
        if self._model is None:
            self._load()
        text_only = all(isinstance(part, str) for part in request.parts)
        stepper = Stepper(self._model, self._batcher)
        context = PromptState(stepper, inputs, self._prefixes if text_only else None, self._limit)
        if request.form:
            return self._fill(context, request.form)
        return self._write(context, request.max_tokens or self._max_tokens)

    def _load(self) -> None:
        model = loading.load_weights(
            self._checkpoint, self._class, self._settings, self._dtype, self._device
        )
        ends = model.generation_config.eos_token_id
        self._end_ids |= set(ends if isinstance(ends, list) else [ends]) - {None}
        self._bans = Bans(model.generation_config)
        # A checkpoint's own sampling and cache defaults would be settings that no run records.
        model.generation_config = GenerationConfig()
        # Not every model takes `logits_to_keep`, and a long prompt's logits fill gigabytes.
        if (head := model.get_output_embeddings()) is not None:
            head.register_forward_pre_hook(lambda _, inputs: (inputs[0][..., -1:, :], *inputs[1:]))
        if self._prompter.picture_kind is not None:
            remember_features(model, self._prompter.picture_kind)
        self._model = model

    def _fill(self, context: PromptState, form: Form) -> Reply:
        speller = Speller(self._template, context.prompt)
        filler = Filler(context.log_probabilities, speller, self._sampler, self._end_ids)
        filler.fill(form)
        return Reply(
            status="answered",
            text=filler.text,
            reason="stop",
            probabilities=filler.probabilities,
            usage=_usage(context, output=len(speller.spell([filler.text])[0])),
        )

    def _write(self, context: PromptState, budget: int) -> Reply:
        if self._limit is not None:
            budget = min(budget, self._limit - len(context.prompt))
        speller = Speller(self._template, context.prompt)
        until = self.config.guard_until
        guard = None if until is None else Guard(until, self._bans, speller.read)
        tokens: list[int] = []
        while len(tokens) < budget:
            predicted = context.log_probabilities(tokens)
            token = self._writer.choose(guard.allowed(predicted) if guard else predicted)
            if token in self._end_ids:
                break
            tokens.append(token)
            if guard:
                guard.add(token)
        written = speller.read(tokens)
        text, thinking = split_thinking("<think>" * self._template.opens_thought + written)
        thought = self._template.tokenizer.encode(thinking, add_special_tokens=False)
        reasoning = min(len(thought), len(tokens))
        cut = len(tokens) == budget
        status: Status = "truncated" if cut else "answered" if text else "empty"
        return Reply(
            status=status,
            text=text,
            thinking=thinking,
            reason="length" if cut else "stop",
            usage=_usage(context, output=len(tokens) - reasoning, reasoning=reasoning),
        )


def _advised_sampler(config: ModelConfig) -> Sampler:
    """Return the sampling that a thinking model's checkpoint advises, with the user's `top_p`."""
    path = find_file(config.model_id, config.revision, "generation_config.json")
    try:
        advice = json.loads(path.read_bytes()) if path else {}
    except ValueError as error:
        raise SetupError(f"{path} is not valid JSON: {error}.") from None
    if not (advice.get("do_sample") and advice.get("temperature")):
        advice = asdict(_THINKING_SAMPLER)
    top_p = config.top_p or advice.get("top_p") or 1.0
    return Sampler(advice["temperature"], top_p, advice.get("top_k") or 0)


def open_template(
    processor: Any, model: str, options: Mapping[str, Any] | None = None
) -> ChatTemplate:
    if not getattr(processor, "chat_template", None):
        raise SetupError(
            f"{model} has no chat template, so it cannot be asked questions. "
            "Choose its instruction-tuned version."
        )
    # A template passes over an option that it does not know, which the run would still record.
    if unknown := set(options or ()) - set(re.findall(r"\w+", str(processor.chat_template))):
        raise SetupError(
            f"The chat template of {model} has no option {', '.join(sorted(unknown))}. "
            "Correct its `chat_template_kwargs`."
        )
    try:
        return ChatTemplate(processor, options or {})
    except Exception as error:
        raise SetupError(
            f"The chat template of {model} does not work. {loading.summarise(error)}"
        ) from error


def _usage(context: PromptState, output: int, reasoning: int = 0) -> Usage:
    return Usage(
        input=len(context.prompt) - context.reused,
        cache_read=context.reused,
        output=output,
        reasoning=reasoning,
    )
