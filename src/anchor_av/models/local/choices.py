"""Choosing among token sequences, by walking the tree of their shared beginnings."""

from collections.abc import Callable, Sequence

import torch

from anchor_av.models.local.prefixes import shared_length
from anchor_av.models.local.sampling import Sampler

# Log probabilities of the token that follows the given ones.
Predict = Callable[[Sequence[int]], torch.Tensor]
Paths = Sequence[Sequence[int]]


def pick(predict: Predict, paths: Paths, sampler: Sampler) -> int:
    """The index of the path that the model takes. It is consulted only where paths part."""
    alive = list(range(len(paths)))
    while len({tuple(paths[index]) for index in alive}) > 1:
        depth = shared_length(paths[index] for index in alive)
        branches = _branches(paths, alive, depth)
        weights = _branch_weights(predict(paths[alive[0]][:depth]), list(branches))
        alive = list(branches.values())[sampler.choose(weights)]
    return alive[0]


def weigh(predict: Predict, paths: Paths, start: int) -> list[float]:
    """Each path's probability under the whole vocabulary, given their first `start` tokens.

    A path that begins another (1 and 10) does not count the other's share as its own.
    """
    probabilities = [0.0] * len(paths)

    def descend(alive: list[int], depth: int, reached: float) -> float:
        branches = _branches(paths, alive, depth)
        ending = branches.pop(None, [])
        below = 0.0
        if branches:
            after = predict(paths[next(iter(branches.values()))[0]][:depth])
            for token, group in branches.items():
                below += descend(group, depth + 1, reached * float(after[token].exp()))
        for index in ending:
            probabilities[index] = max(reached - below, 0.0)
        return reached if ending else below

    descend(list(range(len(paths))), start, 1.0)
    return probabilities


def _branches(paths: Paths, alive: Sequence[int], depth: int) -> dict[int | None, list[int]]:
    """Paths by their token at `depth`; None holds those that have ended."""
    branches: dict[int | None, list[int]] = {}
    for index in alive:
        token = paths[index][depth] if depth < len(paths[index]) else None
        branches.setdefault(token, []).append(index)
    return branches


def _branch_weights(after: torch.Tensor, tokens: Sequence[int | None]) -> torch.Tensor:
    """To end is to write anything that continues no path."""
    going_on = after[[token for token in tokens if token is not None]].exp().sum()
    ending = (1 - going_on).clamp(min=0).log()
    return torch.stack([ending if token is None else after[token] for token in tokens])
