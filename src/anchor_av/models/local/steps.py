"""One forward pass for several prompts that the model has each read on its own.

Reading a prompt fills a device by itself, and differs from model to model. What follows it is plain
text on top of an attention cache, and is bound by fetching the weights, which a batch does once.
"""

import copy
import inspect
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import torch
from transformers.cache_utils import DynamicCache, DynamicLayer, DynamicSlidingWindowLayer

from anchor_av.models.local.batching import Batcher

Inputs = Mapping[str, Any]
# The log probabilities of the next token, and the cache with the new tokens in it.
Outcome = tuple[torch.Tensor, Any]

_PER_TOKEN = ("input_ids", "token_type_ids", "mm_token_type_ids")
_STACKED = (*_PER_TOKEN, "position_ids", "attention_mask", "cache")
# They describe the prompt's media, and `generate` goes on passing them after it has been read.
_SPENT = (
    "feature_attention_mask",
    "image_grid_thw",
    "second_per_grid_ts",
    "video_grid_thw",
    "video_second_per_grid",
)


class Stepper:
    """Runs a model's passes, in company where that cannot change them."""

    def __init__(self, model: Any, batcher: Batcher) -> None:
        self.model = model
        self._batcher = batcher
        self._pads = _ignores_padding(model)

    def run(self, inputs: Inputs, reads_prompt: bool) -> Outcome:
        self._batcher.stop_if_closing()
        outcome: Outcome | None = None
        if self._pads and not reads_prompt and (kind := _kind(inputs)) is not None:
            [outcome] = self._batcher.share([inputs], kind, self._run_together)
        if outcome is not None:
            return outcome
        outputs = self.model(**inputs, return_dict=True)
        return _log_probabilities(outputs)[0], outputs.cache

    def _run_together(self, rows: list[Inputs]) -> list[Outcome]:
        outputs = self.model(**_stack(rows), return_dict=True)
        added = rows[0]["input_ids"].shape[1]
        return [
            (predicted, _row_of(outputs.cache, index, row["cache"].get_seq_length() + added))
            for index, (row, predicted) in enumerate(
                zip(rows, _log_probabilities(outputs), strict=True)
            )
        ]


def _log_probabilities(outputs: Any) -> torch.Tensor:
    predicted: torch.Tensor = outputs.logits[:, -1].float().log_softmax(-1).cpu()
    return predicted


def _ignores_padding(model: Any) -> bool:
    """Not so where attention comes in fixed chunks, or rotations follow the longest prompt."""
    settings = model.config.get_text_config()
    rotations = [getattr(module, "rope_type", "") for module in model.modules()]
    return (
        {"position_ids", "attention_mask"} <= set(inspect.signature(model.forward).parameters)
        and not getattr(settings, "attention_chunk_size", None)
        and not getattr(settings, "attn_temperature_tuning", False)
        and not any(name in str(rotations) for name in ("dynamic", "longrope"))
    )


def _kind(inputs: Inputs) -> Hashable | None:
    """What the rows of a batch must have in common, or None for a step that must go alone."""
    cache, mask = inputs.get("cache"), inputs.get("attention_mask")
    given = {k: v for k, v in inputs.items() if v is not None and k not in _SPENT}
    switches = {name: value for name, value in given.items() if name not in _STACKED}
    if (
        type(cache) is not DynamicCache
        or not all(map(_holds_plain_states, cache.layers))
        or "position_ids" not in given
        or mask is not None
        or not all(isinstance(value, int) for value in switches.values())
    ):
        return None
    return frozenset(given), frozenset(switches.items()), inputs["position_ids"].shape


def _holds_plain_states(layer: Any) -> bool:
    return type(layer) in (DynamicLayer, DynamicSlidingWindowLayer) and bool(layer.is_initialized)


def _stack(rows: Sequence[Inputs]) -> dict[str, Any]:
    """Shorter caches are padded on the left and masked. Each row keeps its own positions."""
    batch = {k: v for k, v in rows[0].items() if v is not None and k not in _SPENT}
    for name in batch.keys() & _PER_TOKEN:
        batch[name] = torch.cat([row[name] for row in rows])
    # Some models have an axis for time, height and width before that of the batch.
    batch["position_ids"] = torch.cat([row["position_ids"] for row in rows], dim=-2)
    caches = [row["cache"] for row in rows]
    lengths = [cache.get_seq_length() for cache in caches]
    places = torch.arange(max(lengths) + batch["input_ids"].shape[1])
    mask = places >= max(lengths) - torch.tensor(lengths)[:, None]
    batch["attention_mask"] = mask.long().to(batch["input_ids"].device)
    batch["cache"] = snapshot(caches[lengths.index(max(lengths))])
    for index, layer in enumerate(batch["cache"].layers):
        layer.keys = _padded([cache.layers[index].keys for cache in caches])
        layer.values = _padded([cache.layers[index].values for cache in caches])
    return batch


def _padded(states: Sequence[torch.Tensor]) -> torch.Tensor:
    _, heads, longest, width = max(states, key=lambda state: state.shape[2]).shape
    padded = states[0].new_zeros(len(states), heads, longest, width)
    for row, state in enumerate(states):
        padded[row, :, longest - state.shape[2] :] = state[0]
    return padded


def _row_of(batch: Any, row: int, length: int) -> Any:
    cache = snapshot(batch)
    for layer in cache.layers:
        layer.keys = layer.keys[row : row + 1, :, -length:]
        layer.values = layer.values[row : row + 1, :, -length:]
        if layer.is_sliding:
            layer.cumulative_length = length
    return cache


def snapshot(cache: Any) -> Any:
    """A cache that shares its tensors with this one. Dynamic layers never write into theirs."""
    twin = copy.copy(cache)
    twin.layers = [copy.copy(layer) for layer in cache.layers]
    return twin
