"""Read a prompt once, and then score or extend any continuation of it."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import torch
from transformers.cache_utils import DynamicCache, DynamicLayer
from transformers.modeling_outputs import CausalLMOutputWithPast

from anchor_av.models.base import CallError
from anchor_av.models.local.batching import Stepper, snapshot
from anchor_av.models.local.loading import not_a_number

_MAX_PROMPTS = 4
_MAX_BYTES = 2**30


def shared_length(sequences: Iterable[Sequence[int]]) -> int:
    """Return how many tokens all the sequences start with.

    >>> shared_length([[1, 2, 3], [1, 2], [1, 2, 4]])
    2
    """
    length = 0
    for column in zip(*sequences, strict=False):
        if len(set(column)) > 1:
            break
        length += 1
    return length


def can_rewind(cache: Any) -> bool:
    """Return whether a cache holds every past token.

    Sliding windows and recurrent states do not.
    """
    return type(cache) is DynamicCache and all(
        type(layer) is DynamicLayer for layer in cache.layers
    )


class PrefixStore:
    """For text alone: the placeholder tokens of two different pictures are the same."""

    def __init__(self) -> None:
        self._entries: list[tuple[list[int], Any]] = []

    def find(self, prompt: Sequence[int]) -> tuple[int, Any]:
        """Return the longest known opening of `prompt`, and a cache for it that is the caller's
        own.
        """
        # The last token is always run again, for its logits.
        lengths = [shared_length([tokens, prompt[:-1]]) for tokens, _ in self._entries]
        length = max(lengths, default=0)
        if not length:
            return 0, None
        _, cache = self._entries[lengths.index(length)]
        return length, DynamicCache(
            [(layer.keys[..., :length, :], layer.values[..., :length, :]) for layer in cache.layers]
        )

    def keep(self, prompt: list[int], cache: Any) -> None:
        """Remember a cache that starts with `prompt`, making room for it."""
        self._entries.append((prompt, cache))
        while len(self._entries) > _MAX_PROMPTS or self._bytes() > _MAX_BYTES:
            del self._entries[self._most_redundant()]

    def _bytes(self) -> int:
        layers = [layer for _, cache in self._entries for layer in cache.layers]
        return sum(layer.keys.nbytes + layer.values.nbytes for layer in layers)

    def _most_redundant(self) -> int:
        """Return the oldest prompt of which a later one holds at least half, else simply the
        oldest.

        Otherwise a run of verdicts under one rubric would push out every other rubric.
        """
        prompts = [tokens for tokens, _ in self._entries]
        for index, older in enumerate(prompts):
            if any(2 * shared_length([older, new]) >= len(older) for new in prompts[index + 1 :]):
                return index
        return 0


class PromptState:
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
        """Return, for each token of the vocabulary, its log probability after prompt and
        continuation.
        """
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
