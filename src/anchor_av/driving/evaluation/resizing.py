"""Points in pixels mean nothing if the picture is resized on its way to the model."""

from collections.abc import Sequence

import numpy as np

from anchor_av.core.errors import SetupError
from anchor_av.core.geometry import Size
from anchor_av.driving.chain.points import sent_size
from anchor_av.driving.evaluation.cards import Arm
from anchor_av.models.base import Model


def require_known_pixels(arms: Sequence[Arm], models: Sequence[Model], size: Size) -> None:
    """Raises `SetupError` if a model that points in pixels may not see a panorama as it is sent."""
    for arm, model in zip(arms, models, strict=True):
        style, config = arm.style_for(size), model.config
        # A checkpoint learnt its points through its own processor, whatever that does.
        as_trained = arm.trained and not config.processor
        if style.points != "pixels" or style.chain != "grounded" or as_trained:
            continue
        sent = sent_size(style, size)
        if config.provider != "hf":
            if config.max_image_side is None:
                raise SetupError(
                    f"{model.name} points in pixels, which would all be off if its server shrank "
                    f"the picture of {sent[0]} x {sent[1]}. In anchor.toml, set its "
                    "`max_image_side` to the widest panorama that the server leaves as it is."
                )
        elif (seen := _processed_size(model, sent)) != sent:
            raise SetupError(
                f"{model.name} points in pixels, but its processor makes a picture of {sent[0]} x "
                f"{sent[1]} into one of {seen[0]} x {seen[1]}, so its points would be off. Give a "
                "--max-side that it keeps, or in anchor.toml change its `processor` or `boxes`."
            )


def _processed_size(model: Model, size: Size) -> Size:
    from transformers import AutoProcessor

    from anchor_av.models.local.hub import locate
    from anchor_av.models.local.loading import load_settings

    processor = load_settings(AutoProcessor, locate(model.config.model_id, model.config.revision))
    if (reader := getattr(processor, "image_processor", None)) is None:
        raise SetupError(
            f"{model.name} takes a picture as a video, at a size that we cannot tell, so it cannot "
            "point in pixels. Change its `boxes` in anchor.toml."
        )
    options = model.profile.identity["processor"]
    made = reader([[np.zeros((size[1], size[0], 3), np.uint8)]], return_tensors="pt", **options)
    if "image_grid_thw" in made:
        height, width = made["image_grid_thw"][0, 1:] * reader.patch_size
    else:
        height, width = made["pixel_values"].shape[-2:]
    return int(width), int(height)
