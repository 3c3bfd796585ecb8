"""Choose the next token, greedily or by sampling, and stop replies that loop."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

_OUTSIDE_NUCLEUS = 1e6


@dataclass(frozen=True)
class Sampler:
    temperature: float = 0.0
    top_p: float = 1.0
    # 0 keeps every token.
    top_k: int = 0

    def scores(self, log_probabilities: torch.Tensor) -> torch.Tensor:
        """Return scores of which the highest is the choice, and the next highest its replacement.

        The largest logit after adding Gumbel noise is an exact sample, among any subset too. So a
        caller can pass over tokens that it may not use without drawing again.
        """
        if not self.temperature:
            return log_probabilities
        logits = log_probabilities.double() / self.temperature
        if 0 < self.top_k < len(logits):
            logits[logits < logits.topk(self.top_k).values[-1]] -= _OUTSIDE_NUCLEUS
        if self.top_p < 1:
            ranked, order = logits.softmax(-1).sort(descending=True)
            logits[order[ranked.cumsum(-1) - ranked >= self.top_p]] -= _OUTSIDE_NUCLEUS
        return logits - torch.empty_like(logits).exponential_().log()

    def choose(self, log_probabilities: torch.Tensor) -> int:
        return int(self.scores(log_probabilities).argmax())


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
        """Return the same, with no chance left to a token that may not come next."""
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


_LOOP_WORDS = 4
# A full stop after a digit may be a decimal point that was cut off.
_SENTENCE_END = re.compile(r"(?<!\d)[.!?](?=\s|$)|[.!?](?=\s)|[。！？]")


def before_loop(text: str) -> str | None:
    """Return the text up to where it starts to repeat a run of words, or None if it never does.

    >>> before_loop("A dog runs by. A dog runs by. A dog")
    'A dog runs by.'
    """
    words = list(re.finditer(r"\S+", text))
    seen = set()
    for index in range(len(words) - _LOOP_WORDS + 1):
        run = tuple(word[0].casefold() for word in words[index : index + _LOOP_WORDS])
        if run in seen:
            return text[: words[index].start()].rstrip()
        seen.add(run)
    return None


def tidy(text: str) -> str:
    """Return text that was cut off, ended at its last sentence, or else at its last whole word.

    >>> tidy("A dog runs by. It has a bro"), tidy("A dog, bro")
    ('A dog runs by.', 'A dog')
    """
    ends = [match.end() for match in _SENTENCE_END.finditer(text)]
    # A very early stop is more likely an abbreviation or a list number than a sentence.
    if ends and 4 * ends[-1] >= len(text) and has_words(text[: ends[-1]]):
        return text[: ends[-1]]
    shorter = re.sub(r"\S+$", "", text)
    return (shorter if has_words(shorter) else text).rstrip(" ,;:-(\ufffd")


def has_words(text: str) -> bool:
    return any(character.isalnum() for character in text)
