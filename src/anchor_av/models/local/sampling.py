"""Greedy choice and sampling, as one operation."""

from dataclasses import dataclass

import torch

_OUTSIDE_NUCLEUS = 1e6


@dataclass(frozen=True)
class Sampler:
    temperature: float = 0.0
    top_p: float = 1.0
    # 0 keeps every token.
    top_k: int = 0

    def scores(self, log_probabilities: torch.Tensor) -> torch.Tensor:
        """Scores of which the highest is the choice, and the next highest its replacement.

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
