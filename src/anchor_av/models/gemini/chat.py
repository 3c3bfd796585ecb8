"""generateContent, with pictures, sound and video."""

import json
import logging
import math
import re
from contextlib import ExitStack

from google import genai
from google.genai import types

from anchor_av.core.errors import SetupError
from anchor_av.core.requests import Picture, Reply, Request, Sound, Video
from anchor_av.models.base import CallError, Model, ModelConfig
from anchor_av.models.gemini.endpoint import Endpoint
from anchor_av.models.gemini.refusals import FileGoneError
from anchor_av.models.gemini.replies import read_reply
from anchor_av.models.gemini.uploads import Media, Upload, Uploads
from anchor_av.models.hosted import MISSHAPEN, check_parts, hosted_profile

log = logging.getLogger(__name__)

# Google's pages give 20 MB and 100 MB for a request.
_REQUEST_BYTES = 19_000_000
# Larger media is uploaded even if it fits, since other questions will be asked about it.
_INLINE_BYTES = 4_000_000
# The JSON around a part, or a reference to an upload.
_WRAPPING_BYTES = 200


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
        self.profile = hosted_profile(
            config, self._endpoint.address, parameters, uploads_video=True
        )

    def generate(self, request: Request) -> Reply:
        check_parts(self.name, self.profile.inputs, request)
        try:
            try:
                text = self._ask(request)
            except FileGoneError:
                text = self._ask(request)
        except OSError as error:
            raise CallError(f"The video for this request cannot be read: {error}") from None
        try:
            body = json.loads(text)
            return self._note_stand_in(read_reply(body), body.get("modelVersion") or "")
        except MISSHAPEN:
            raise self._endpoint.malformed(text) from None

    def close(self) -> None:
        self._endpoint.close()

    def _ask(self, request: Request) -> str:
        with ExitStack() as held:
            parts, uploads = self._parts(request, held)
            try:
                text = self._endpoint.send(lambda sdk: self._generate(sdk, parts, request))
            except FileGoneError as error:
                named = [one for one in uploads if one.name.removeprefix("files/") in str(error)]
                for upload in named or uploads:
                    self._uploads.drop(upload)
                raise
        return self._endpoint.secrets.hide_in_reply(text)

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
            parts.append(sent)
        return parts, uploads

    def _generate(self, sdk: genai.Client, parts: list[types.Part], request: Request) -> str:
        config = types.GenerateContentConfig.model_validate(self._parameters)
        extra = self.config.extra_body
        if request.max_tokens:
            # The SDK lays `extra_body` over the settings, so a cap in there would win.
            cap = {"maxOutputTokens": request.max_tokens}
            extra = extra | {"generationConfig": extra.get("generationConfig", {}) | cap}
        config.http_options = types.HttpOptions(extra_body=extra)
        config.automatic_function_calling = types.AutomaticFunctionCallingConfig(disable=True)
        # Given the raw body, the SDK neither warns of new reasons nor buys a continuation.
        config.should_return_http_response = True
        response = sdk.models.generate_content(
            model=self.config.model_id,
            contents=types.Content(role="user", parts=parts),
            config=config,
        )
        return (response.sdk_http_response and response.sdk_http_response.body) or ""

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
