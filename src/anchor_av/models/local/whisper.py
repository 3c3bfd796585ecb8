"""A timed transcript from Whisper, which hears only what a voice detector lets through."""

from collections.abc import Sequence
from importlib.metadata import version
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from transformers import (
    AutoConfig,
    AutoProcessor,
    GenerationConfig,
    WhisperConfig,
    WhisperForConditionalGeneration,
)
from transformers.models.whisper.tokenization_whisper import TO_LANGUAGE_CODE

from anchor_av.core.errors import SetupError
from anchor_av.core.items import Line
from anchor_av.core.requests import Reply, Request, Sound, Usage
from anchor_av.media.sound import SAMPLE_RATE, decode_wav
from anchor_av.models.base import CallError, Model, ModelConfig, Profile
from anchor_av.models.local import loading
from anchor_av.models.local.batching import Batcher
from anchor_av.models.local.hub import locate
from anchor_av.models.local.sampling import before_loop, has_words
from anchor_av.models.local.speech import (
    Window,
    cut_windows,
    find_speech,
    tighten,
)

Samples = NDArray[np.float32]

_SECONDS_PER_TICK = 0.02
_BATCH_SIZE = 8
# Scripts that Whisper spells byte by byte need this many; English needs about five.
_TOKENS_PER_SECOND = 30
_SPARE_TOKENS = 16
_MIN_PROGRESS_SECONDS = 1.0
# A yawn or a groan can pass the detector. Whisper then both suspects that nobody speaks and is
# unsure of its words; the two limits are the ones that Whisper is usually run with.
_MAX_NO_SPEECH_PROBABILITY = 0.6
_MIN_MEAN_LOG_PROBABILITY = -1.0


class SpokenSegment(NamedTuple):
    """Words between two of Whisper's time marks. `end` is None if it never wrote the second."""

    start: float
    end: float | None
    tokens: list[int]


class LocalTranscriber(Model):
    """Takes a request that holds one `Sound`, and replies with its `lines`."""

    def __init__(self, name: str, config: ModelConfig) -> None:
        super().__init__(name, config)
        loading.hush()
        self._device = loading.choose_device(config.device)
        self._checkpoint = locate(config.model_id, config.revision)
        self._settings = loading.load_settings(AutoConfig, self._checkpoint)
        if not isinstance(self._settings, WhisperConfig):
            raise SetupError(
                f"{config.model} is not a Whisper model, so it cannot transcribe. "
                "Try hf/openai/whisper-base."
            )
        if set(config.inputs or ()) - {"audio"}:
            raise SetupError(f"{config.model} takes only audio. Remove its `inputs`.")
        self._processor = loading.load_settings(AutoProcessor, self._checkpoint)
        generation = loading.load_settings(GenerationConfig, self._checkpoint)
        if getattr(generation, "no_timestamps_token_id", None) is None:
            raise SetupError(f"{config.model} was saved without time marks. Use another Whisper.")
        # Every Whisper vocabulary runs: words, controls, no-speech, no-timestamps, time marks.
        self._text_limit: int = self._processor.tokenizer.eos_token_id
        self._no_speech: int = generation.no_timestamps_token_id - 1
        self._first_tick: int = generation.no_timestamps_token_id + 1
        self._task = _task(generation, config)
        self._dtype = loading.choose_dtype(config.dtype, self._device, self._settings.dtype)
        self.profile = Profile(
            inputs=frozenset({"audio"}),
            identity={
                "model": config.model,
                "version": self._checkpoint.version,
                "dtype": self._dtype,
                "language": self._task.get("language"),
                "detector": f"silero-vad {version('silero-vad')}",
            },
            local=True,
            batch_size=config.batch_size or _BATCH_SIZE,
            max_sound_seconds=config.max_sound_seconds,
        )
        self._batcher = Batcher(name, self.profile.batch_size)
        self._model: Any = None

    def generate(self, request: Request) -> Reply:
        if len(request.parts) != 1 or not isinstance(sound := request.parts[0], Sound):
            raise CallError(f"{self.name} transcribes one sound and takes nothing else.")
        with loading.inference(self.name, self._device):
            return self._batcher.serve(lambda: self._answer(decode_wav(sound.wav)))

    def close(self) -> None:
        with self._batcher.emptied():
            if self._model is not None:
                self._model = None
                loading.release_memory(self._device)

    def _answer(self, samples: Samples) -> Reply:
        seconds, longest = len(samples) / SAMPLE_RATE, self.profile.max_sound_seconds
        if longest is not None and seconds > longest:
            raise CallError(
                f"{self.name} is set to hear at most {longest:g} s at once, and this sound lasts "
                f"{seconds:g} s. Raise its `max_sound_seconds`."
            )
        windows = cut_windows(find_speech(samples))
        lines: list[Line] = []
        while windows:
            batch, windows = windows[: self._batcher.size], windows[self._batcher.size :]
            heard = self._hear(
                [samples[round(w.start * SAMPLE_RATE) : round(w.end * SAMPLE_RATE)] for w in batch]
            )
            for window, tokens in zip(batch, heard, strict=True):
                found, rest = self._read(window, tokens)
                lines += found
                windows += [rest] if rest else []
        lines.sort(key=lambda line: line.start)
        return Reply(
            status="answered",
            text=" ".join(line.text for line in lines),
            lines=tuple(lines),
            usage=Usage(seconds=seconds),
        )

    def _read(self, window: Window, tokens: list[int]) -> tuple[list[Line], Window | None]:
        """Return the lines that Whisper wrote, and the part of the window that it did not reach."""
        start, end, speech = window
        segments = read_segments(tokens, self._first_tick, self._text_limit)
        # Whisper may stop after a sentence and expect to be called again from there.
        heard = max((segment.end for segment in segments if segment.end is not None), default=0.0)
        left = tighten(start + heard, end, speech)
        resume = left is not None and min(heard, left[1] - left[0]) >= _MIN_PROGRESS_SECONDS
        lines = []
        for segment in segments:
            text = self._processor.tokenizer.decode(segment.tokens).strip()
            if segment.end is None:
                if resume:
                    continue
                text = before_loop(text) or text
            # Whisper rounds its last mark, often to a whole second; the detector knows better.
            last = segment is segments[-1] and not resume
            until = end if segment.end is None or last else start + segment.end
            span = tighten(start + segment.start, until, speech)
            if span is not None and has_words(text):
                lines.append(Line(start=round(span[0], 2), end=round(span[1], 2), text=text))
        return lines, Window(start + heard, end, speech) if resume else None

    def _hear(self, sounds: list[Samples]) -> list[list[int]]:
        if self._model is None:
            self._model = loading.load_weights(
                self._checkpoint,
                WhisperForConditionalGeneration,
                self._settings,
                self._dtype,
                self._device,
            )
        shared = self._batcher.share(sounds, "window", self._listen)
        return [
            self._listen([sound])[0] if tokens is None else tokens
            for sound, tokens in zip(sounds, shared, strict=True)
        ]

    def _listen(self, sounds: list[Samples]) -> list[list[int]]:
        features = self._processor.feature_extractor(
            sounds, sampling_rate=SAMPLE_RATE, return_tensors="pt"
        )["input_features"]
        budgets = [self._budget(sound) for sound in sounds]
        encoded = self._model.get_encoder()(features.to(self._device, self._model.dtype))
        output = self._model.generate(
            encoder_outputs=encoded,
            return_timestamps=True,
            # Its own loop over the sound has no bound on the number of passes.
            force_unique_generate_call=True,
            max_new_tokens=max(budgets),
            num_beams=1,
            **self._task,
        )
        heard = []
        for tokens, states, budget in zip(output, encoded.last_hidden_state, budgets, strict=True):
            # A window gets no more tokens for sharing a batch with a longer one. What Whisper
            # writes always begins with a time mark.
            own = tokens[: int((tokens >= self._first_tick).int().argmax()) + budget]
            heard.append([] if self._is_invented(states, own) else own.tolist())
        return heard

    def _budget(self, sound: Samples) -> int:
        wanted = _SPARE_TOKENS + round(_TOKENS_PER_SECOND * len(sound) / SAMPLE_RATE)
        return int(min(wanted, self._settings.max_target_positions - _SPARE_TOKENS))

    def _is_invented(self, states: Any, tokens: Any) -> bool:
        output = self._model(encoder_outputs=(states[None],), decoder_input_ids=tokens[None, :-1])
        predicted = output.logits[0].float().log_softmax(-1)
        if predicted.isnan().any():
            raise loading.not_a_number()
        words = predicted.gather(1, tokens[1:, None])[tokens[1:] < self._text_limit]
        return bool(
            predicted[0, self._no_speech].exp() > _MAX_NO_SPEECH_PROBABILITY
            and words.mean() < _MIN_MEAN_LOG_PROBABILITY
        )


def read_segments(tokens: Sequence[int], first_tick: int, text_limit: int) -> list[SpokenSegment]:
    """Split Whisper's output at its time marks. Tokens below `text_limit` are words."""
    segments = []
    start = 0.0
    words: list[int] = []
    for token in tokens:
        if token >= first_tick:
            seconds = (token - first_tick) * _SECONDS_PER_TICK
            if words:
                segments.append(SpokenSegment(start, seconds, words))
            start, words = seconds, []
        elif token < text_limit:
            words.append(token)
    return [*segments, SpokenSegment(start, None, words)] if words else segments


def _task(generation: Any, config: ModelConfig) -> dict[str, str]:
    """Return what to tell Whisper. An English-only checkpoint refuses to be told anything."""
    multilingual = getattr(generation, "is_multilingual", False)
    task = {"task": "transcribe"} if multilingual else {}
    if config.language is None:
        return task
    code = TO_LANGUAGE_CODE.get(config.language.lower(), config.language.lower())
    known = sorted(tag.strip("<|>") for tag in generation.lang_to_id) if multilingual else ["en"]
    if code not in known:
        raise SetupError(
            f"{config.model} does not know the language {config.language!r}. "
            f"Leave `language` out, or use one of: {', '.join(known)}."
        )
    return task | {"language": code} if multilingual else task
