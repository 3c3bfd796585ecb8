"""Hosted transcription."""

import io
import wave
from typing import Any

from anchor_av.core.items import Line
from anchor_av.core.requests import Reply, Request, Sound, Usage
from anchor_av.models.base import CallError, Model, ModelConfig, Profile
from anchor_av.models.hosted import check_parts
from anchor_av.models.openai.endpoint import Endpoint

# Ten minutes of 16 kHz WAV are 19 MB, and uploads may have 25.
_MAX_SECONDS = 600
# Whisper's own test for words that it made up in a stretch without speech.
_NO_SPEECH, _LOW_LOGPROB = 0.6, -1.0


class OpenAITranscriber(Model):
    def __init__(self, name: str, config: ModelConfig) -> None:
        super().__init__(name, config)
        self._endpoint = Endpoint(name, config)
        self.missing_key = self._endpoint.missing_key
        self.profile = Profile(
            inputs=frozenset({"audio"}),
            identity={
                "model": config.model,
                "endpoint": self._endpoint.address,
                "language": config.language,
                "parameters": config.extra_body,
            },
            max_sound_seconds=config.max_sound_seconds or _MAX_SECONDS,
            times_words=config.transcript_format == "verbose_json",
        )

    def generate(self, request: Request) -> Reply:
        check_parts(self.name, self.profile.inputs, request)
        (sound,) = (part for part in request.parts if isinstance(part, Sound))
        config, timed = self.config, self.profile.times_words
        fields: dict[str, Any] = {"response_format": config.transcript_format}
        if timed:
            fields["timestamp_granularities"] = ["segment"]
        if config.language:
            several = config.language_field == "languages"
            fields[config.language_field] = [config.language] if several else config.language
        body = self._endpoint.send(
            lambda client: (
                client.audio.transcriptions.with_raw_response.create(
                    model=config.model_id,
                    file=("sound.wav", sound.wav, "audio/wav"),
                    extra_body=config.extra_body,
                    **fields,
                ).http_response
            )
        )
        usage = Usage(seconds=_seconds(sound))
        if body.get("error"):
            raise self._endpoint.inner_error(body["error"])
        hide = self._endpoint.secrets.hide_in_reply
        with self._endpoint.reading(body, usage):
            whole = {"start": 0, "end": usage.seconds, "text": body["text"]}
            segments = body.get("segments") or () if timed else [whole]
            if body["text"] and not segments:
                fix = 'Set `transcript_format = "json"` in anchor.toml.'
                raise CallError(f"{self.name} gives no times. {fix}", "fatal", usage=usage)
            lines = tuple(
                Line(start=segment["start"], end=segment["end"], text=hide(segment["text"].strip()))
                for segment in segments
                if _is_speech(segment)
            )
        return Reply(status="answered", lines=lines, usage=usage)

    def close(self) -> None:
        self._endpoint.close()


def _seconds(sound: Sound) -> float:
    with wave.open(io.BytesIO(sound.wav)) as file:
        return float(file.getnframes() / file.getframerate())


def _is_speech(segment: dict[str, Any]) -> bool:
    doubtful = (segment.get("no_speech_prob") or 0) > _NO_SPEECH
    unlikely = (segment.get("avg_logprob") or 0) < _LOW_LOGPROB
    return bool(segment["text"].strip()) and not (doubtful and unlikely)
