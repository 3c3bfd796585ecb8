"""Turn sampled frames into batches of tensors, and compute their losses.

Prompts are encoded by the same code that serves `hf/` models.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.nn.functional import cross_entropy, pad
from torch.nn.utils.rnn import pad_sequence

from anchor_av.core.errors import AnchorError, SetupError
from anchor_av.core.requests import Request
from anchor_av.driving.chain.prompt import attribute_request, build_request
from anchor_av.driving.chain.target import TargetPart, reference_chain, segments
from anchor_av.driving.data.folders import read_sample
from anchor_av.driving.records import Sample
from anchor_av.driving.training.index import index_frame
from anchor_av.driving.training.plan import Phase, Rarities, StagePlan, TrainingPlan, token_weight
from anchor_av.driving.training.recipe import Recipe
from anchor_av.driving.vocabulary import is_rare
from anchor_av.formats.files.text import unusable
from anchor_av.models.base import CallError, ModelConfig
from anchor_av.models.local.chat import open_template
from anchor_av.models.local.prompts import Prompter

PER_TOKEN = ("input_ids", "token_type_ids", "mm_token_type_ids")

_RARE_ODDS = 3
_END_OF_TURN = TargetPart("", "struct")


@dataclass(frozen=True)
class TrainingBatch:
    """A batch of prompts with their targets. Per-token tensors are (frames, tokens)."""

    inputs: dict[str, torch.Tensor]
    weights: torch.Tensor
    in_trajectory: torch.Tensor

    def to(self, device: torch.device) -> "TrainingBatch":
        inputs = {name: tensor.to(device) for name, tensor in self.inputs.items()}
        return TrainingBatch(inputs, self.weights.to(device), self.in_trajectory.to(device))


def collate(frames: Sequence[TrainingBatch], pad_id: int) -> TrainingBatch:
    """Join batches of one frame each into a single batch.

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
    return TrainingBatch(
        inputs,
        padded([frame.weights for frame in frames]),
        padded([frame.in_trajectory for frame in frames]),
    )


def frame_losses(model: Any, batch: TrainingBatch) -> torch.Tensor:
    """Return each frame's text loss and trajectory loss, as (frames, 2).

    Each is normalised within its own frame, and is 0 where the frame has no such token.
    """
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


@dataclass(frozen=True)
class WeightedText:
    """A run of the target whose tokens weigh the same."""

    text: str
    weight: float
    in_trajectory: bool


@dataclass(frozen=True)
class Example:
    """A question and its answer. The last piece stands for the end of the turn."""

    request: Request
    pieces: list[WeightedText]


def make_example(
    sample: Sample, phase: Phase, recipe: Recipe, rarities: Rarities, rng: np.random.Generator
) -> Example:
    style, chain = recipe.style, reference_chain(sample, rng)
    chance = rng.random()
    if phase == "II":
        request, target = build_request(sample, style), segments(chain, style, sample.size, "drive")
    elif phase == "Ib" and chain.sightings and chance < recipe.stage1.attribute_share:
        odds = np.array(
            [_RARE_ODDS if is_rare(s.state) or is_rare(s.intention) else 1 for s in chain.sightings]
        )
        asked = chain.sightings[rng.choice(len(odds), p=odds / odds.sum())]
        request = attribute_request(sample, style, asked)
        alone = chain.model_copy(update={"sightings": (asked,)})
        target = segments(alone, style, sample.size, "attribute")
    else:
        request = build_request(sample, style, ask="perceive")
        target = segments(chain, style, sample.size, "perceive")
    trajectory_only = phase == "II" and chance < recipe.stage2.trajectory_only_share
    pieces = []
    for segment in [*target, _END_OF_TURN]:
        in_trajectory = phase == "II" if segment is _END_OF_TURN else segment.in_trajectory
        weight = token_weight(segment, phase, sample, chain.waypoints or (), rarities)
        counts = in_trajectory or not trajectory_only
        pieces.append(WeightedText(segment.text, weight if counts else 0.0, in_trajectory))
    return Example(request, pieces)


class Encoder:
    def __init__(self, processor: Any, name: str) -> None:
        self._name = name
        self._template = open_template(processor, name)
        self._prompter = Prompter(processor, self._template, ModelConfig(model=name))
        if self._template.turn_end is None:
            raise SetupError(f"{name} has no token that ends a reply. Choose a chat model.")
        self.end_id = self._template.turn_end

    def encode(self, example: Example) -> TrainingBatch:
        try:
            inputs = self._prompter.encode(example.request.parts)
        except CallError as error:
            raise SetupError(f"{self._name} cannot be trained. {error}") from error
        # Each piece is tokenised alone, so that no token has two weights.
        texts = [self._template.defuse(piece.text) for piece in example.pieces]
        texts[0] = self._template.lead + texts[0]
        tokens = self._template.tokenizer(texts, add_special_tokens=False)["input_ids"]
        tokens[-1].append(self.end_id)
        target = torch.tensor([[token for piece in tokens for token in piece]])
        lengths = torch.tensor([inputs["input_ids"].shape[1], *map(len, tokens)])
        for name in inputs.keys() & PER_TOKEN:
            added = target if name == "input_ids" else torch.zeros_like(target)
            inputs[name] = torch.cat([inputs[name], added], dim=1)
        inputs["attention_mask"] = pad(inputs["attention_mask"], (0, target.shape[1]), value=1)
        weights = torch.tensor([0.0, *(piece.weight for piece in example.pieces)])
        in_trajectory = torch.tensor([False, *(piece.in_trajectory for piece in example.pieces)])
        return TrainingBatch(
            inputs,
            weights.repeat_interleave(lengths)[None],
            in_trajectory.repeat_interleave(lengths)[None],
        )


class ExampleDataset(torch.utils.data.Dataset[TrainingBatch | AnchorError]):
    """A stage's micro-batches, by (step, places in that step's batch).

    A draw depends on the seed, the step and its place alone. So it is the same after a resume, and
    however the batch is shared among processes.
    """

    def __init__(self, plan: TrainingPlan, stage_plan: StagePlan, encoder: Encoder) -> None:
        self._recipe = plan.recipe
        self._rarities = plan.rarities
        self._stage_plan = stage_plan
        self._encoder = encoder
        self._draws = stage_plan.draws(plan.recipe.training.batch, plan.recipe.training.seed)

    def __getitem__(self, key: tuple[int, range]) -> TrainingBatch | AnchorError:
        step, places = key
        try:
            return collate([self._encode(step, place) for place in places], self._encoder.end_id)
        except AnchorError as error:
            # Raised in a worker, it would come back as text with a traceback in it.
            return error

    def _encode(self, step: int, place: int) -> TrainingBatch:
        row = self._stage_plan.rows[self._draws[step, place]]
        sample = read_sample(row.folder)
        if index_frame(sample) != row:
            message = "changed during training. Put it back as it was, then run the command again."
            raise unusable(row.folder, message)
        rng = np.random.default_rng(
            [self._recipe.training.seed, self._stage_plan.number, step, place]
        )
        phase = self._stage_plan.phase_at(step)
        return self._encoder.encode(make_example(sample, phase, self._recipe, self._rarities, rng))
