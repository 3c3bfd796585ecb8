"""Trackers: SAM 2, and the part of SAM3 that works like it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import transformers
from PIL import Image

from anchor_av.core.errors import SetupError
from anchor_av.core.geometry import Point
from anchor_av.core.items import Xyxy
from anchor_av.models.base import ModelConfig
from anchor_av.models.local.loading import load_settings
from anchor_av.models.local.network import LocalNetwork, find_settings
from anchor_av.models.segmenting.base import Mask, Picture

# By a checkpoint's type: the stem of the names of its model and its processor in transformers.
_FAMILIES = {
    "sam2_video": "Sam2Video",
    "sam3_video": "Sam3TrackerVideo",
    "sam3_tracker_video": "Sam3TrackerVideo",
}


class LocalTracker(LocalNetwork):
    def __init__(self, config: ModelConfig) -> None:
        checkpoint, settings = find_settings(config)
        if (family := _FAMILIES.get(settings.model_type)) is None:
            raise SetupError(
                f"{config.model} ({settings.model_type}) cannot track. Name SAM3 or a SAM 2 last, "
                "as in DETECTOR+hf/facebook/sam2.1-hiera-tiny."
            )
        self.has_detector = hasattr(settings, "detector_config")
        settings = getattr(settings, "tracker_config", settings)
        super().__init__(config, checkpoint, getattr(transformers, f"{family}Model"), settings)
        self._processor = load_settings(getattr(transformers, f"{family}Processor"), checkpoint)

    def follow(self, pictures: Sequence[Picture], start: int, prompt: Xyxy | Point) -> list[Mask]:
        size = pictures[start].shape[:2]
        with self.running() as model:
            session = self._processor.init_video_session(
                video=[Image.fromarray(picture) for picture in pictures],
                inference_device=self.device,
                # All frames at the model's own size would crowd a small GPU.
                processing_device="cpu",
                video_storage_device="cpu",
                dtype=getattr(torch, self.dtype),
            )
            self._processor.add_inputs_to_inference_session(
                session, frame_idx=start, obj_ids=1, **_marks(prompt, size)
            )
            masks = {
                place: self._mask(model(session, frame_idx=place, reverse=place < start), size)
                for place in (*range(start, len(pictures)), *reversed(range(start)))
            }
        return [masks[place] for place in range(len(pictures))]

    def _mask(self, output: Any, size: Sequence[int]) -> Mask:
        if output.object_score_logits.item() <= 0:
            return np.zeros(size, bool)
        (masks,) = self._processor.post_process_masks([output.pred_masks.float().cpu()], [size])
        return np.asarray(masks[0, 0].numpy(), bool)


def _marks(prompt: Xyxy | Point, size: Sequence[int]) -> dict[str, Any]:
    height, width = size
    pixels = [share * (height if axis % 2 else width) for axis, share in enumerate(prompt)]
    if len(pixels) == 2:
        return {"input_points": [[[pixels]]], "input_labels": [[[1]]]}
    return {"input_boxes": [[pixels]]}
