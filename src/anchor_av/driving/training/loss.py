"""The two losses, each normalised within its own frame."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.nn.functional import cross_entropy
from torch.nn.utils.rnn import pad_sequence

PER_TOKEN = ("input_ids", "token_type_ids", "mm_token_type_ids")


@dataclass(frozen=True)
class Batch:
    """Prompts with their targets. Per-token tensors are (frames, tokens)."""

    inputs: dict[str, torch.Tensor]
    weights: torch.Tensor
    in_trajectory: torch.Tensor

    def to(self, device: torch.device) -> "Batch":
        inputs = {name: tensor.to(device) for name, tensor in self.inputs.items()}
        return Batch(inputs, self.weights.to(device), self.in_trajectory.to(device))


def join(frames: Sequence[Batch], pad_id: int) -> Batch:
    """Batches of one frame as a single batch.

    Padding goes on the right, where no real token attends to it. Leaving it unmasked lets the
    attention kernels take their causal shortcut.
    """

    def padded(rows: Sequence[torch.Tensor], value: int = 0) -> torch.Tensor:
        return pad_sequence([row[0] for row in rows], batch_first=True, padding_value=value)

    inputs = {}
    for name in frames[0].inputs:
        parts = [frame.inputs[name] for frame in frames]
        fill = {"input_ids": pad_id, "attention_mask": 1}.get(name, 0)
        per_token = name in (*PER_TOKEN, "attention_mask")
        inputs[name] = padded(parts, fill) if per_token else torch.cat(parts)
    return Batch(
        inputs,
        padded([frame.weights for frame in frames]),
        padded([frame.in_trajectory for frame in frames]),
    )


def frame_losses(model: Any, batch: Batch) -> torch.Tensor:
    """(frames, 2): each frame's text loss and trajectory loss, 0 where it has no such token."""
    counted = batch.weights > 0
    # A position predicts the next token. Logits anywhere else would fill gigabytes for nothing.
    logits = model(**batch.inputs, logits_to_keep=counted.roll(-1, 1), use_cache=False).logits
    entropies = torch.zeros_like(batch.weights).masked_scatter(
        counted, cross_entropy(logits.float(), batch.inputs["input_ids"][counted], reduction="none")
    )
    parts = torch.stack([~batch.in_trajectory, batch.in_trajectory], dim=1)
    weights = batch.weights[:, None] * parts
    totals = weights.sum(-1)
    return (weights * entropies[:, None]).sum(-1) / totals.where(totals > 0, 1)
