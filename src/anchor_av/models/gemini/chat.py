"""generateContent, with pictures, sound and video."""

import json
import logging
import math
import re
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from google import genai
from google.genai import types

from anchor_av.core.errors import SetupError
from anchor_av.core.requests import Picture, Reply, Request, Sound, Video
from anchor_av.models.base import CallError, Model, ModelConfig
from anchor_av.models.gemini.endpoint import Endpoint
from anchor_av.models.gemini.refusals import FileGoneError
from anchor_av.models.gemini.replies import Body, continuation_token, read_reply, total_usage
from anchor_av.models.gemini.uploads import Media, Upload, Uploads
from anchor_av.models.hosted import MISSHAPEN, check_parts, hosted_profile

log = logging.getLogger(__name__)

# Google's pages give 20 MB and 100 MB for a request.
_REQUEST_BYTES = 19_000_000
# Larger media is uploaded even if it fits, since other questions will be asked about it.
_INLINE_BYTES = 4_000_000
# The JSON around a part, or a reference to an upload.
_WRAPPING_BYTES = 200
# Gemini 4 writes this much in one request, and is then asked to continue, up to the cap.
_TOKENS_PER_REQUEST = 32_768
# The cap if none is set. A model that loops would otherwise be paid to go on for ever.
_MAX_TOKENS = 4 * _TOKENS_PER_REQUEST


class GeminiModel(Model):
    def __init__(self, name: str, config: ModelConfig) -> None:
        super().__init__(name, config)
        if not re.fullmatch(r"(\w+/)?[\w-]+(\.[\w-]+)*", config.model_id, re.ASCII):
            raise SetupError(f"{config.model_id!r} is not the name of a Gemini model.")
        if "contents" in config.extra_body:
            raise SetupError(f"`extra_body` of {name} would replace the question. Remove contents.")
        self._endpoint = Endpoint(name, config)
        self.missing_key = self._endpoint.missing_key
        self._uploads = Uploads(self._endpoint)
        self._warned = False
        chosen = {
            "temperature": config.temperature,
            "top_p": config.top_p,
            "max_output_tokens": config.max_tokens,
        }
        self._parameters = {k: v for k, v in chosen.items() if v is not None}
        parameters = self._parameters | config.extra_body
        profile = hosted_profile(config, self._endpoint.address, parameters, uploads_video=True)
        self.profile = replace(profile, tokens_per_request=_TOKENS_PER_REQUEST)

    def generate(self, request: Request) -> Reply:
        check_parts(self.name, self.profile.inputs, request)
        bodies: list[Body] = []
        try:
            try:
                self._ask(request, bodies)
            except FileGoneError:
                self._ask(request, bodies)
            reply = read_reply(bodies, self._endpoint.secrets)
            return self._note_stand_in(reply, bodies[-1].get("modelVersion") or "")
        except OSError as error:
            raise CallError(f"The video for this request cannot be read: {error}") from None
        except MISSHAPEN:
            raise self._endpoint.malformed(bodies[-1:], total_usage(bodies)) from None
        except CallError as error:
            error.usage = total_usage(bodies)
            raise

    def close(self) -> None:
        self._endpoint.close()

    def _ask(self, request: Request, bodies: list[Body]) -> None:
        """Add responses to `bodies` until the reply has ended or reached its cap."""
        with ExitStack() as held:
            try:
                parts, uploads = self._parts(request, held)
            except CallError as error:
                raise error.unsent() from None
            try:
                while (fields := self._next_fields(request, bodies)) is not None:
                    bodies.append(self._endpoint.send(partial(self._generate, parts, fields)))
            except FileGoneError as error:
                named = [one for one in uploads if one.name.removeprefix("files/") in str(error)]
                for upload in named or uploads:
                    self._uploads.drop(upload)
                raise

    def _next_fields(self, request: Request, bodies: list[Body]) -> Body | None:
        """Return what to lay over the next request's body, or None if there is to be none."""
        fields = self.config.extra_body
        if request.max_tokens:
            # The SDK lays `extra_body` over the settings, so a cap in there would win.
            cap = {"maxOutputTokens": request.max_tokens}
            fields = fields | {"generationConfig": fields.get("generationConfig", {}) | cap}
        if not bodies:
            return fields
        most = request.max_tokens or self.config.max_tokens or _MAX_TOKENS
        token = continuation_token(bodies[-1])
        if token and len(bodies) * _TOKENS_PER_REQUEST < most:
            return fields | {"continuationToken": token}
        return None

    def _parts(self, request: Request, held: ExitStack) -> tuple[list[types.Part], list[Upload]]:
        """Each part inline while there is room, and as an upload otherwise."""
        texts = [part for part in request.parts if isinstance(part, str)]
        room = self.config.max_request_bytes or _REQUEST_BYTES
        room -= len(json.dumps([texts, self.config.extra_body]))
        room -= _WRAPPING_BYTES * (len(request.parts) + 1)
        parts, uploads = [], []
        for part in request.parts:
            if isinstance(part, str):
                # The service refuses a part with nothing in it.
                parts += [types.Part(text=part)] if part else []
                continue
            media = _media(part)
            encoded_bytes = 4 * math.ceil(media.size_bytes / 3)
            if media.size_bytes <= _INLINE_BYTES and encoded_bytes <= room:
                room -= encoded_bytes
                sent = types.Part.from_bytes(data=media.read(), mime_type=media.mime_type)
            else:
                uploads.append(held.enter_context(self._uploads.hold(media)))
                sent = types.Part.from_uri(file_uri=uploads[-1].uri, mime_type=media.mime_type)
            if isinstance(part, Video):
                # Without its rate, one frame a second would be taken, whatever the file holds.
                sent.video_metadata = types.VideoMetadata(fps=round(part.fps, 9))
                # Left to choose, a newer model may skim the video and look at only some frames.
                sent.media_processing = types.MediaProcessing.STATIC
            parts.append(sent)
        return parts, uploads

    def _generate(self, parts: list[types.Part], fields: Body, sdk: genai.Client) -> Body:
        config = types.GenerateContentConfig.model_validate(self._parameters)
        config.http_options = types.HttpOptions(extra_body=fields)
        config.automatic_function_calling = types.AutomaticFunctionCallingConfig(disable=True)
        # Given the raw body, the SDK neither warns of new reasons nor continues without end.
        config.should_return_http_response = True
        response = sdk.models.generate_content(
            model=self.config.model_id,
            contents=types.Content(role="user", parts=parts),
            config=config,
        )
        text = (response.sdk_http_response and response.sdk_http_response.body) or ""
        try:
            return dict(json.loads(text))
        except MISSHAPEN:
            raise self._endpoint.malformed(text) from None

    def _note_stand_in(self, reply: Reply, version: str) -> Reply:
        """Google points aliases, and the names of retired models, at other models."""
        asked, served = (name.rpartition("/")[2] for name in (self.config.model_id, version))
        if not served or re.fullmatch(rf"{re.escape(asked)}(-\d[\d-]*)?", served):
            return reply
        served = self._endpoint.secrets.excerpt(served)
        if not self._warned:
            self._warned = True
            log.warning("%s was answered by %s. Report it under that name.", self.name, served)
        return reply.model_copy(update={"reason": f"{reply.reason} (from {served})"})


def _media(part: Picture | Sound | Video) -> Media:
    if isinstance(part, Picture):
        return Media("image/jpeg", part.jpeg)
    if isinstance(part, Sound):
        return Media("audio/wav", part.wav)
    return Media("video/mp4", part.path, part.key)
