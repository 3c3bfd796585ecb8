"""From the parts of a request to a model's input tensors, through its own processor."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy.signal import resample_poly
from transformers.video_utils import VideoMetadata

from anchor_av.core.errors import SetupError
from anchor_av.core.requests import Part, Picture, Sound, Video
from anchor_av.media.pictures import decode_picture
from anchor_av.media.sound import SAMPLE_RATE, decode_wav
from anchor_av.models.base import CallError, Input, ModelConfig
from anchor_av.models.local.template import Block, ChatTemplate, media_block, text_block

# Tiling multiplies the cost of a frame, to show detail that a shrunken frame does not have.
_TILING_SWITCHES = ("crop_to_patches", "do_image_splitting", "do_pan_and_scan", "do_split_image")
# Audio encoders pool tens of milliseconds into a token, and give none for less.
_SHORTEST_SOUND_SECONDS = 0.1
_TICKS_PER_SECOND = 1000


class Prompter:
    """Knows what a processor can take, and refuses the rest."""

    def __init__(self, processor: Any, template: ChatTemplate, config: ModelConfig) -> None:
        self._processor = processor
        self._template = template
        self._name = config.model
        # Frames go as separate images where they can, so that each stays beside its time label.
        self.picture_kind = next((kind for kind in ("image", "video") if self._takes(kind)), None)
        self._extractor: Any = getattr(processor, "audio_processor", None) or getattr(
            processor, "feature_extractor", None
        )
        able: set[Input] = {"text"}
        if self.picture_kind is not None:
            able.add("image")
        if self._extractor is not None and template.keeps("audio"):
            able.add("audio")
        if "video" in (config.inputs or ()):
            raise SetupError(
                f"{self._name} is a local model, so it is shown a video as separate frames. "
                'In its `inputs`, replace "video" with "image".'
            )
        if beyond := set(config.inputs or ()) - able:
            raise SetupError(
                f"{self._name} takes {_listed(able)}, not {_listed(beyond)}. Correct its `inputs`."
            )
        self.inputs = frozenset(able if config.inputs is None else config.inputs)
        self.options = self._picture_options(config.processor)
        limits = (self._longest_sound(), config.max_sound_seconds) if "audio" in self.inputs else ()
        self.max_sound_seconds = min(filter(None, limits), default=None)

    def encode(self, parts: Sequence[Part]) -> dict[str, Any]:
        """The model's keyword arguments for a batch of one."""
        shown = [part for part in parts if not isinstance(part, Video)]
        if len(shown) < len(parts):
            raise CallError(f"{self._name} takes a video as separate frames, not as a file.")
        pictures = [part for part in parts if isinstance(part, Picture)]
        sounds = [part for part in parts if isinstance(part, Sound)]
        for kind, present in (("image", pictures), ("audio", sounds)):
            if present and kind not in self.inputs:
                raise CallError(f"{self._name} takes {_listed(self.inputs)}, not {kind}.")
        prompt = self._template.render(self._blocks(shown, len(pictures)))
        tokenizer = self._template.tokenizer
        if self._processor is tokenizer:
            encoded = tokenizer(prompt, add_special_tokens=False, return_tensors="pt")
            return {key: encoded[key] for key in ("input_ids", "attention_mask") if key in encoded}
        arguments = self._picture_arguments(pictures) | self._sound_arguments(sounds)
        if tokenizer.bos_token and prompt.startswith(tokenizer.bos_token):
            arguments["add_special_tokens"] = False
        return dict(self._processor(text=[prompt], return_tensors="pt", **arguments))

    def _takes(self, kind: str) -> bool:
        reader = getattr(self._processor, f"{kind}_processor", None)
        return reader is not None and self._template.keeps(kind)

    def _picture_options(self, given: Mapping[str, Any]) -> dict[str, Any]:
        reader = getattr(self._processor, f"{self.picture_kind}_processor", None)
        known = set(getattr(getattr(reader, "valid_kwargs", None), "__annotations__", ()))
        # transformers would only log an unknown option and carry on without it.
        if unknown := set(given) - known:
            raise SetupError(
                f"{self._name} has no `processor` option {_listed(unknown)}. "
                f"Its options for pictures are: {', '.join(sorted(known)) or 'none'}."
            )
        return {switch: False for switch in _TILING_SWITCHES if switch in known} | dict(given)

    def _longest_sound(self) -> float | None:
        # Qwen3-Omni has Whisper's extractor, and tells it not to stop at its 30 s.
        if getattr(self._processor, "audio_kwargs", {}).get("truncation") is False:
            return None
        limit = inspect.signature(self._extractor.__call__).parameters.get("max_length")
        samples = getattr(self._extractor, "n_samples", None) or (limit and limit.default)
        return samples / self._extractor.sampling_rate if isinstance(samples, int) else None

    def _blocks(self, parts: Sequence[str | Picture | Sound], pictures_left: int) -> list[Block]:
        blocks: list[Block] = []
        for part in parts:
            if isinstance(part, Sound):
                blocks.append(media_block("audio"))
            elif isinstance(part, Picture):
                pictures_left -= 1
                # A video stands where its last frame did, after all the time labels.
                if self.picture_kind == "image" or not pictures_left:
                    blocks.append(media_block(str(self.picture_kind)))
            elif blocks and blocks[-1]["type"] == "text":
                blocks[-1]["text"] += "\n" + self._template.defuse(part)
            else:
                blocks.append(text_block(self._template.defuse(part)))
        return blocks

    def _picture_arguments(self, pictures: Sequence[Picture]) -> dict[str, Any]:
        if not pictures:
            return {}
        frames = [decode_picture(picture.jpeg) for picture in pictures]
        # Left to guess, a processor takes a picture three pixels high for channels-first.
        options = {"input_data_format": "channels_last", **self.options}
        if self.picture_kind == "image":
            return {"images": [frames], "images_kwargs": options}
        metadata = _video_metadata([picture.seconds for picture in pictures])
        options |= {"video_metadata": [metadata], "do_sample_frames": False}
        return {"videos": [np.stack(frames)], "videos_kwargs": options}

    def _sound_arguments(self, sounds: Sequence[Sound]) -> dict[str, Any]:
        if not sounds:
            return {}
        rate = self._extractor.sampling_rate
        waves = []
        for sound in sounds:
            samples = decode_wav(sound.wav)
            self._check_length(len(samples) / SAMPLE_RATE)
            waves.append(resample_poly(samples, rate, SAMPLE_RATE).astype(np.float32))
        return {"audio": waves, "audio_kwargs": {"sampling_rate": rate}}

    def _check_length(self, seconds: float) -> None:
        if self.max_sound_seconds is not None and seconds > self.max_sound_seconds:
            raise CallError(
                f"{self._name} hears at most {self.max_sound_seconds:g} s at once, and this sound "
                f"lasts {seconds:g} s. Show a shorter segment, or send a transcript."
            )
        if seconds < _SHORTEST_SOUND_SECONDS:
            raise CallError(
                f"A sound of {seconds:g} s is too short for {self._name} to hear. "
                f"Show at least {_SHORTEST_SOUND_SECONDS:g} s."
            )


def _video_metadata(seconds: Sequence[float]) -> VideoMetadata:
    """Processors time a frame by its number, so describe a video with a frame each millisecond."""
    ticks = [round(second * _TICKS_PER_SECOND) for second in seconds]
    step = (ticks[-1] - ticks[0]) / (len(ticks) - 1) if len(ticks) > 1 else _TICKS_PER_SECOND
    # Those that assume even spacing divide the number of frames by this length to get their rate.
    length = max(round(step * len(ticks)), 1)
    return VideoMetadata(
        total_num_frames=length,
        fps=_TICKS_PER_SECOND,
        duration=length / _TICKS_PER_SECOND,
        frames_indices=ticks,
    )


def _listed(names: frozenset[Input] | set[Input] | set[str]) -> str:
    return " and ".join(sorted(names))
