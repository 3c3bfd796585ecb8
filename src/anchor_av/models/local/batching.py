"""Batch the forward passes of the threads that call one model."""

import copy
import inspect
import threading
import traceback
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from transformers.cache_utils import DynamicCache, DynamicLayer, DynamicSlidingWindowLayer

from anchor_av.models.base import CallError
from anchor_av.models.local.loading import is_out_of_memory

Result = TypeVar("Result")
# Does several jobs in one pass and gives their results in order. It changes none of the jobs.
Together = Callable[[list[Any]], Sequence[Any]]


@dataclass(eq=False)
class _Order:
    job: Any
    kind: Hashable
    settled: bool = False
    result: Any = None


class Batcher:
    """Up to `size` requests are in progress, each on its caller's thread, and they take turns.

    A request runs until it needs a pass that others could share. Once all are waiting for one, the
    last to arrive runs them together. So no request waits for one that has not been made, a new one
    joins at the next token, and tokenizer, caches and model are used by one thread at a time.
    """

    def __init__(self, name: str, size: int) -> None:
        self._name = name
        self._full_size = self.size = size
        self._turn = threading.Condition()
        # The calls in progress or in line. A call adds itself without the lock, to be waited for.
        self._calls: set[object] = set()
        self._seated = 0
        self._waiting: list[list[_Order]] = []
        self._closing = False

    def serve(self, request: Callable[[], Result]) -> Result:
        """Run a request. If memory runs out while others hold some, start it again among fewer."""
        size_before = None
        while True:
            with self._seat():
                try:
                    return request()
                except Exception as error:
                    if not is_out_of_memory(error):
                        raise
                    if self._seated == 1:
                        # It does not fit even alone, which says nothing about the batch size.
                        self.size = max(self.size, size_before or 1)
                        raise
                    size_before = size_before or self.size
                    self._halve(self._seated)
                    traceback.clear_frames(error.__traceback__)

    def share(self, jobs: Sequence[Any], kind: Hashable, together: Together) -> list[Any]:
        # From within `serve`: each job's result, from passes shared among jobs of the same `kind`.
        # None is a job that the caller must do itself: nothing went with it, or the shared pass
        # failed, and an error belongs to the request that raises it alone.
        orders = [_Order(job, kind) for job in jobs]
        self._waiting.append(orders)
        try:
            while not all(order.settled for order in orders):
                self.stop_if_closing()
                if self._all_are_waiting():
                    self._settle(together)
                else:
                    self._turn.wait()
        finally:
            self._waiting.remove(orders)
        return [order.result for order in orders]

    def stop_if_closing(self) -> None:
        if self._closing:
            raise CallError(f"{self._name} was closed before it had answered.", kind="fatal")

    @contextmanager
    def emptied(self) -> Iterator[None]:
        """Fail every call at its next pass, and let none in until the block ends."""
        try:
            self._closing = True
            with self._turn:
                self._turn.notify_all()
                self._turn.wait_for(lambda: not self._calls)
                self.size = self._full_size
                yield
        finally:
            self._closing = False

    @contextmanager
    def _seat(self) -> Iterator[None]:
        call = object()
        try:
            self._calls.add(call)
            with self._turn:
                self._turn.wait_for(lambda: self._closing or self._seated < self.size)
                self.stop_if_closing()
                self._seated += 1
                try:
                    yield
                finally:
                    self._seated -= 1
        finally:
            with self._turn:
                self._calls.discard(call)
                self._turn.notify_all()

    def _all_are_waiting(self) -> bool:
        waiting = sum(not all(order.settled for order in orders) for orders in self._waiting)
        return waiting == self._seated >= min(len(self._calls), self.size)

    def _settle(self, together: Together) -> None:
        """Run every order that is waiting. After Ctrl-C, another thread takes up what is left."""
        left = [order for orders in self._waiting for order in orders if not order.settled]
        while left and not self._closing:
            batch = [order for order in left if order.kind == left[0].kind][: self.size]
            try:
                results = together([order.job for order in batch]) if batch[1:] else [None]
            except Exception as error:
                if is_out_of_memory(error):
                    self._halve(len(batch))
                    continue
                results = [None] * len(batch)
            for order, result in zip(batch, results, strict=True):
                order.result, order.settled = result, True
            left = [order for order in left if not order.settled]
        self._turn.notify_all()

    def _halve(self, too_many: int) -> None:
        self.size = min(self.size, too_many // 2)


# One forward pass for several prompts that the model has each read on its own. Reading a prompt
# fills a device by itself, and differs from model to model. What follows it is plain text on top of
# an attention cache, and is bound by fetching the weights, which a batch does once.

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
    # Not so where attention comes in fixed chunks, or rotations follow the longest prompt.
    settings = model.config.get_text_config()
    rotations = [getattr(module, "rope_type", "") for module in model.modules()]
    return (
        {"position_ids", "attention_mask"} <= set(inspect.signature(model.forward).parameters)
        and not getattr(settings, "attention_chunk_size", None)
        and not getattr(settings, "attn_temperature_tuning", False)
        and not any(name in str(rotations) for name in ("dynamic", "longrope"))
    )


def _kind(inputs: Inputs) -> Hashable | None:
    """Return what the rows of a batch must have in common, or None for a step that must
    go alone.
    """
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
    # Shorter caches are padded on the left and masked. Each row keeps its own positions.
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
    """Return a cache that shares its tensors with this one.

    Dynamic layers never write into theirs.
    """
    twin = copy.copy(cache)
    twin.layers = [copy.copy(layer) for layer in cache.layers]
    return twin
