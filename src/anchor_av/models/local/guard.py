"""Keeping a free reply out of loops, with the limits of AnchorReasoning's decoding."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

_GRAM = 12
_MOST_OF_A_GRAM = 6
_LONGEST_BLOCK = 256
_PERIODS = np.arange(1, _LONGEST_BLOCK + 1)
# A block may be written twice running; one of two tokens three times, and a single token four.
_MOST_REPEATED = _PERIODS * np.array([3, 2, *[1] * (_LONGEST_BLOCK - 2)])


class Bans:
    """The tokens, and the runs of tokens, that a checkpoint's generation config forbids."""

    def __init__(self, generation_config: Any) -> None:
        runs = [list(run) for run in generation_config.bad_words_ids or () if run]
        single = [*(generation_config.suppress_tokens or ()), *(r[0] for r in runs if not r[1:])]
        self.always = torch.tensor(single, dtype=torch.long)
        self._runs = [run for run in runs if run[1:]]

    def after(self, tokens: list[int]) -> list[int]:
        return [run[-1] for run in self._runs if tokens[1 - len(run) :] == run[:-1]]


class Guard:
    """Watches one reply. Repeats are limited until it holds the text `until`; bans always hold.

    A stock rule against repeats would forbid what may rightly follow, such as a trajectory that
    stands still. Only written tokens count, so the reply is free to quote its prompt.
    """

    def __init__(self, until: str, bans: Bans, read: Callable[[Sequence[int]], str]) -> None:
        self._until = until
        self._bans = bans
        self._read = read
        self._limiting = True
        self._tokens: list[int] = []
        self._followers: defaultdict[tuple[int, ...], Counter[int]] = defaultdict(Counter)
        # For each period: the token that far back, and how many tokens running were such echoes.
        self._behind = np.full(_LONGEST_BLOCK, -1)
        self._repeated = np.zeros(_LONGEST_BLOCK, int)

    def allowed(self, log_probabilities: torch.Tensor) -> torch.Tensor:
        """The same, with no chance left to a token that may not come next."""
        barred = self._bans.after(self._tokens)
        if self._limiting:
            barred += self._behind[self._repeated >= _MOST_REPEATED].tolist()
            followers = self._followers[tuple(self._tokens[1 - _GRAM :])]
            barred += [token for token, count in followers.items() if count >= _MOST_OF_A_GRAM]
        if not (barred or len(self._bans.always)):
            return log_probabilities
        places = torch.cat([self._bans.always, torch.tensor(barred, dtype=torch.long)])
        return log_probabilities.index_fill(0, places[places < len(log_probabilities)], -torch.inf)

    def add(self, token: int) -> None:
        if self._limiting:
            self._followers[tuple(self._tokens[1 - _GRAM :])][token] += 1
            self._repeated = (self._repeated + 1) * (self._behind == token)
            self._behind = np.concatenate([[token], self._behind[:-1]])
        self._tokens.append(token)
        if self._limiting and self._until:
            # No token is shorter than a byte.
            last = self._tokens[-len(self._until.encode()) :]
            self._limiting = self._until not in self._read(last)
