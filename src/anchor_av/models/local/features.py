"""What the vision tower made of recent frames, so that each is encoded once."""

import functools
import hashlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from cachetools import LRUCache
from torch.utils._pytree import tree_leaves, tree_map_only
from transformers.utils.generic import ModelOutput

from anchor_av.models.local.loading import is_out_of_memory

Arguments = dict[str, Any]

_MAX_BYTES = 2**31
# An image's states inside the tower: many times the size of its features, and not read again.
_WORKINGS = ("last_hidden_state", "hidden_states", "attentions")


def remember_features(model: Any, kind: str) -> None:
    """Put a cache in front of the method through which `generate` encodes an `image` or `video`."""
    name = f"get_{kind}_features"
    encode = getattr(model.base_model, name, None)
    if encode is not None and model._supports_mm_encoder_outputs():
        # `generate` reads the signature to choose the arguments.
        cached = functools.update_wrapper(_CachedEncoder(encode, model.device), encode, (), ())
        setattr(model.base_model, name, cached)


class _CachedEncoder:
    """Keyed on the very tensors that the tower is given, so a hit is never another picture's.

    A frame that can be is always encoded alone. Its features are then the same to the bit,
    whatever was asked before and whether or not they were found here.
    """

    def __init__(self, encode: Callable[..., Any], device: torch.device) -> None:
        self._encode = encode
        self._device = device
        self._known: LRUCache[bytes, Any] = LRUCache(_MAX_BYTES, getsizeof=_size)
        self._independent: bool | None = None

    def __call__(self, *positional: Any, **arguments: Any) -> Any:
        if positional:
            # Not from `generate`: one of the model's methods is calling another.
            return self._encode(*positional, **arguments)
        frames = _split(arguments)
        if len(frames) > 1 and self._independent is None:
            self._independent = self._keeps_frames_apart(frames[0])
        if len(frames) > 1 and self._independent:
            features = _join([self._recall(frame) for frame in frames])
        else:
            features = self._recall(arguments)
        return _copied(features, self._device)

    def _recall(self, arguments: Arguments) -> Any:
        key = _digest(arguments)
        if key in self._known:
            return self._known[key]
        features = self._compute(arguments)
        if _size(features) <= self._known.maxsize:
            self._known[key] = features
        return features

    def _compute(self, arguments: Arguments) -> Any:
        output = self._encode(**arguments)
        if "pixel_values" in arguments and getattr(output, "pooler_output", None) is not None:
            output = type(output)(**{k: v for k, v in output.items() if k not in _WORKINGS})
        # In main memory, so that the device's is left for the batch.
        return _copied(output, torch.device("cpu"))

    def _keeps_frames_apart(self, frame: Arguments) -> bool:
        """Return whether two frames give the same features together as they do one by one.

        The second is noise: two frames of a still scene would hide a tower that mixes them.
        """
        pixels = frame["pixel_values"]
        noise = torch.randn(pixels.shape, generator=torch.Generator().manual_seed(0))
        other = frame | {"pixel_values": noise.to(pixels)}
        pair = {
            name: torch.cat([value, other[name]], _frame_axis(frame))
            if isinstance(value, torch.Tensor)
            else value
            for name, value in frame.items()
        }
        try:
            return _agree(self._compute(pair), _join([self._recall(frame), self._compute(other)]))
        except Exception as error:
            if is_out_of_memory(error):
                raise
            return False


def _split(arguments: Arguments) -> list[Arguments]:
    """Return the arguments for each frame or tile, or all as one if their layout is not known."""
    given = {name for name, value in arguments.items() if isinstance(value, torch.Tensor | list)}
    tensors = {name: arguments[name] for name in given if torch.is_tensor(arguments[name])}
    if "pixel_values" not in tensors or given != set(tensors):
        return [arguments]
    pixels, axis = tensors["pixel_values"], _frame_axis(arguments)
    if given == {"pixel_values", "image_grid_thw"} and pixels.ndim == 2:
        # All the frames' patches in one list.
        grids = tensors["image_grid_thw"]
        counts = grids.prod(-1).tolist()
        if sum(counts) != len(pixels):
            return [arguments]
        pieces = {"pixel_values": pixels.split(counts), "image_grid_thw": grids.split(1)}
    elif (
        given <= {"pixel_values", "pixel_attention_mask", "image_sizes"}
        and pixels.ndim > 3
        and all(value.shape[: axis + 1] == pixels.shape[: axis + 1] for value in tensors.values())
    ):
        pieces = {name: value.split(1, axis) for name, value in tensors.items()}
    else:
        return [arguments]
    return [
        arguments | dict(zip(pieces, values, strict=True))
        for values in zip(*pieces.values(), strict=True)
    ]


def _frame_axis(arguments: Arguments) -> int:
    # Idefics and SmolVLM have an axis of prompts before that of frames.
    return int(arguments["pixel_values"].ndim == 5 and "image_sizes" not in arguments)


def _join(parts: Sequence[Any]) -> Any:
    """Return the features of several frames, as the tower would have returned them together."""
    first = parts[0]
    if isinstance(first, torch.Tensor):
        return torch.cat(list(parts))
    if isinstance(first, ModelOutput):
        return type(first)(**{name: _join([part[name] for part in parts]) for name in first})
    if isinstance(first[0], torch.Tensor):
        return [tensor for part in parts for tensor in part]
    # A list of layers, as in Qwen3-VL's deepstack features.
    return [_join(layer) for layer in zip(*parts, strict=True)]


def _agree(expected: Any, found: Any) -> bool:
    if isinstance(expected, torch.Tensor):
        rounding = max(4 * torch.finfo(expected.dtype).eps, 1e-3)
        return expected.shape == found.shape and bool(
            torch.dist(expected.float(), found.float()) <= rounding * expected.float().norm()
        )
    if isinstance(expected, Mapping):
        return set(expected) == set(found) and all(_agree(expected[k], found[k]) for k in expected)
    if isinstance(expected[0], torch.Tensor):
        # Some towers give a tensor for each prompt, not each frame. The model lays them end to end.
        return _agree(torch.cat(list(expected)), torch.cat(list(found)))
    return all(_agree(*layers) for layers in zip(expected, found, strict=True))


def _digest(arguments: Arguments) -> bytes:
    digest = hashlib.sha256()

    def absorb(tensor: torch.Tensor) -> str:
        digest.update(tensor.cpu().contiguous().view(-1).view(torch.uint8).numpy().data)
        return f"{tensor.dtype}{list(tensor.shape)}"

    digest.update(repr(tree_map_only(torch.Tensor, absorb, sorted(arguments.items()))).encode())
    return digest.digest()


def _copied(features: Any, device: torch.device) -> Any:
    return tree_map_only(torch.Tensor, lambda tensor: tensor.to(device, copy=True), features)


def _size(features: Any) -> int:
    return sum(leaf.nbytes for leaf in tree_leaves(features) if isinstance(leaf, torch.Tensor))
