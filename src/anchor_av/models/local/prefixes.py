"""Attention states of recent prompts, so that a shared opening such as a rubric is read once."""

from collections.abc import Iterable, Sequence
from typing import Any

from transformers.cache_utils import DynamicCache, DynamicLayer

_MAX_PROMPTS = 4
_MAX_BYTES = 2**30


def shared_length(sequences: Iterable[Sequence[int]]) -> int:
    """How many tokens all the sequences start with.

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
    """Whether a cache holds every past token. Sliding windows and recurrent states do not."""
    return type(cache) is DynamicCache and all(
        type(layer) is DynamicLayer for layer in cache.layers
    )


class PrefixStore:
    """For text alone: the placeholder tokens of two different pictures are the same."""

    def __init__(self) -> None:
        self._entries: list[tuple[list[int], Any]] = []

    def find(self, prompt: Sequence[int]) -> tuple[int, Any]:
        """The longest known opening of `prompt`, and a cache for it that is the caller's own."""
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
        """The oldest prompt of which a later one holds at least half, else simply the oldest.

        Otherwise a run of verdicts under one rubric would push out every other rubric.
        """
        prompts = [tokens for tokens, _ in self._entries]
        for index, older in enumerate(prompts):
            if any(2 * shared_length([older, new]) >= len(older) for new in prompts[index + 1 :]):
                return index
        return 0
