"""Turn a request into a model's input tensors, through its processor and chat template."""

import inspect
import re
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

Block = dict[str, str]

_MARK = "Xyzzy"
_OPEN_THOUGHT = re.compile(r"<think>\s*$")
_ZERO_WIDTH_SPACE = "\u200b"


def text_block(text: str) -> Block:
    return {"type": "text", "text": text}


def media_block(kind: str) -> Block:
    # Some templates look at the type, and others for a key of that name.
    return {"type": kind, kind: kind}


class ChatTemplate:
    """Templates are arbitrary programs, so all that is known here is found by running them."""

    def __init__(self, processor: Any, options: Mapping[str, Any]) -> None:
        self._processor = processor
        self._options = options
        self.tokenizer: Any = getattr(processor, "tokenizer", processor)
        self._controls = self._control_pattern()
        question = [text_block("Hello")]
        prompt = self._apply(question)
        before, _, after = self._apply(question, _MARK).partition(_MARK)

        # Some templates open the model's thinking for it, so that the reply has no opening tag.
        self.opens_thought = bool(_OPEN_THOUGHT.search(prompt))
        # Others leave the tag to the model, and have a switch that makes it answer at once.
        self.thinks = self.opens_thought or prompt != self._apply(question, enable_thinking=False)
        # What stands between the prompt and a direct answer: a space, say, or an empty thought.
        self.lead = before[len(prompt) :] if before.startswith(prompt) else ""
        if self.opens_thought and "</think>" not in self.lead:
            self.lead = "</think>\n\n"

        added = self.tokenizer.added_tokens_decoder
        self.control_ids = frozenset(
            index for index, token in added.items() if _is_control(token.content, token.special)
        )
        closing = self.tokenizer.encode(after, add_special_tokens=False)
        turn_end = next((index for index in closing if index in self.control_ids), None)
        ends = (turn_end, self.tokenizer.eos_token_id)
        # What a model in training is taught to end its reply with.
        self.turn_end: int | None = next((index for index in ends if index is not None), None)
        self.end_ids = frozenset(int(index) for index in ends if index is not None)

    def defuse(self, text: str) -> str:
        """Break up whatever spells a control token, invisibly, so that it is read as text.

        The tokenizer's own switch for this does not reach every processor, and some of them search
        the raw string for their placeholders.
        """
        return self._controls.sub(rf"\g<0>{_ZERO_WIDTH_SPACE}", text)

    def keeps(self, kind: str) -> bool:
        """Return whether an `image`, `video` or `audio` block leaves a mark in the prompt."""
        try:
            self.render([media_block(kind), text_block("Hello")])
        except Exception:
            # Templates refuse a block by raising whatever they like.
            return False
        return True

    def render(self, blocks: Sequence[Block]) -> str:
        """Return the prompt for one user message. Raises `CallError` if any block was left out."""
        prompt = self._apply(blocks)
        for index, block in enumerate(blocks):
            if block["type"] == "text":
                kept = block["text"].strip() in prompt
            else:
                others = [*blocks[:index], *blocks[index + 1 :]] or [text_block("")]
                kept = self._apply(others) != prompt
            if not kept:
                raise CallError(
                    f"The model's chat template leaves out part {index + 1} of the message "
                    f"({block['type']}), so the model would answer without it. Send less, or fix "
                    "the template."
                )
        return prompt

    def next_turn(self, question: str) -> str:
        """Return what stands between the end of one answer and the start of the one to
        `question`.
        """
        dialogue = self._apply([text_block("Hello")], _MARK, self.defuse(question))
        return dialogue.partition(_MARK)[2] + self.lead

    def _apply(self, blocks: Sequence[Block], *later: str, **options: object) -> str:
        """Return a user's message, then `later` turns by the assistant and the user in
        alternation.
        """
        turns = [("user", blocks)]
        for index, text in enumerate(later):
            turns.append(("user" if index % 2 else "assistant", [text_block(text)]))
        # A text model's template would print a list of blocks as Python does.
        plain = self._processor is self.tokenizer
        messages = [
            {
                "role": role,
                "content": "".join(block["text"] for block in content) if plain else list(content),
            }
            for role, content in turns
        ]
        prompt: str = self._processor.apply_chat_template(
            messages,
            tokenize=False,
            add_generation_prompt=turns[-1][0] == "user",
            **{**self._options, **options},
        )
        return prompt

    def _control_pattern(self) -> re.Pattern[str]:
        """Match the first character of each control token, overlapping ones included."""
        added = self.tokenizer.added_tokens_decoder.values()
        tokens = {token.content for token in added if _is_control(token.content, token.special)}
        for kind in ("image", "video", "audio"):
            if placeholder := getattr(self._processor, f"{kind}_token", None):
                tokens.add(str(placeholder))
        return re.compile(f"(?={'|'.join(map(re.escape, sorted(tokens))) or '(?!)'}).", re.DOTALL)


def _is_control(token: str, special: bool) -> bool:
    # Tags such as <think> are often added without being marked special.
    return special or re.fullmatch(r"<.+>|\[.+\]", token) is not None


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
        """Return the model's keyword arguments for a batch of one."""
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
    # Processors time a frame by its number, so describe a video with a frame each millisecond.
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
