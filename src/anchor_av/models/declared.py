"""A model that is sent what it cannot take may answer as if it had seen it."""

from anchor_av.core.requests import Picture, Request, Sound, Video
from anchor_av.models.base import CallError, Input, Model

_INPUTS: dict[type, Input] = {str: "text", Picture: "image", Sound: "audio", Video: "video"}


def refuse_undeclared(model: Model, request: Request) -> None:
    for part in request.parts:
        if (kind := _INPUTS[type(part)]) not in model.profile.inputs:
            raise CallError(
                f"{model.name} is not known to take {kind}. "
                f'If it does, add "{kind}" to its `inputs` in anchor.toml.'
            )
        if isinstance(part, Video) and part.has_sound and not model.config.video_sound:
            raise CallError(
                f"{model.name} is not known to hear a video's sound. "
                "If it does, set `video_sound = true` in anchor.toml."
            )
