"""A model that has read a prompt, and can be asked what follows any continuation of it."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from transformers.modeling_outputs import CausalLMOutputWithPast

from anchor_av.models.base import CallError
from anchor_av.models.local.prefixes import PrefixStore, can_rewind, shared_length
from anchor_av.models.local.runtime import not_a_number
from anchor_av.models.local.steps import Stepper, snapshot


class Context:
    """Runs only the tokens that its attention cache does not already hold.

    `prefixes` is for prompts without media. `limit` is the model's context length.
    """

    def __init__(
        self,
        stepper: Stepper,
        inputs: Mapping[str, Any],
        prefixes: PrefixStore | None = None,
        limit: int | None = None,
    ) -> None:
        self._stepper = stepper
        self._model = model = stepper.model
        self._limit = limit
        self.prompt: list[int] = inputs["input_ids"][0].tolist()
        # `generate` is the one place that knows each model's positions (three axes of them, for
        # some). It is stopped once it has worked them out.
        self._arguments: dict[str, Any] = model.generate(
            **{key: _moved(value, model) for key, value in inputs.items()},
            max_new_tokens=1,
            use_cache=True,
            custom_generate=_prepared_arguments,
        )
        self._cache = self._arguments.pop("cache", None)
        self._rewinds = can_rewind(self._cache)
        self._prefixes = prefixes if self._rewinds else None
        self._held: list[int] = []
        self._started = False
        self._known: dict[tuple[int, ...], torch.Tensor] = {}
        self.reused = 0
        # A text prompt waits for the first forced tokens: they share its pass or its cache.
        if self._prefixes is None:
            self._known[()] = self._run(self.prompt)
        self._after_prompt = None if self._rewinds else copy.deepcopy(self._cache)

    def log_probabilities(self, continuation: Sequence[int]) -> torch.Tensor:
        """For each token of the vocabulary, its log probability after prompt and continuation."""
        key = tuple(continuation)
        if key not in self._known:
            tokens = [*self.prompt, *continuation]
            if self._limit is not None and len(tokens) >= self._limit:
                raise too_long(len(tokens), self._limit)
            prefixes = None if self._held else self._prefixes
            if prefixes is not None:
                self._recall(prefixes, tokens)
            self._rewind(shared_length([self._held, tokens[:-1]]))
            if not self._rewinds:
                # Not every recurrent layer carries its state into a step of several tokens.
                for length in range(len(self._held) + 1, len(tokens)):
                    self._run(tokens[:length])
            self._known = {past: value for past, value in self._known.items() if not past}
            self._known[key] = self._run(tokens)
            if prefixes is not None:
                # At once, so that the requests of the same batch find it.
                prefixes.keep(tokens, snapshot(self._cache))
        return self._known[key]

    def _recall(self, prefixes: PrefixStore, tokens: list[int]) -> None:
        known, cache = prefixes.find(tokens)
        if known:
            self._cache, self._held = cache, tokens[:known]
        self.reused = min(known, len(self.prompt))

    def _rewind(self, length: int) -> None:
        if length == len(self._held):
            return
        if self._rewinds:
            self._cache.crop(length - len(self._held))
            self._held = self._held[:length]
        else:
            self._cache, self._held = copy.deepcopy(self._after_prompt), self.prompt

    def _run(self, tokens: list[int]) -> torch.Tensor:
        arguments = {**self._arguments, "cache": self._cache}
        if added := len(tokens) - len(self.prompt):
            arguments = self._model._update_model_kwargs_for_generation(
                CausalLMOutputWithPast(cache=self._cache), arguments, num_new_tokens=added
            )
        inputs = self._model.prepare_inputs_for_generation(
            torch.tensor([tokens], device=self._model.device),
            next_sequence_length=len(tokens) - len(self._held),
            is_first_iteration=not self._held,
            **arguments,
        )
        result, self._cache = self._stepper.run(inputs, reads_prompt=not self._started)
        self._held, self._started = tokens, True
        if result.isnan().any():
            raise not_a_number()
        return result


def too_long(tokens: int, limit: int) -> CallError:
    return CallError(
        f"The request needs more than {tokens} tokens and the model's context holds {limit}. "
        "Lower the number of frames or their size, or show a shorter segment or less text."
    )


def _prepared_arguments(
    model: Any,
    input_ids: Any,
    logits_processor: Any,
    stopping_criteria: Any,
    generation_config: Any,
    **arguments: Any,
) -> dict[str, Any]:
    return arguments


def _moved(value: Any, model: Any) -> Any:
    if not isinstance(value, torch.Tensor):
        return value
    # A vector of floats holds times or sizes, which half precision would round.
    features = value.is_floating_point() and value.ndim > 1
    return value.to(model.device, model.dtype if features else value.dtype)
