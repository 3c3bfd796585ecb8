"""Run detectors (SAM3, OWLv2, Grounding DINO, DETR) and trackers (SAM 2, SAM3)."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import transformers
from PIL import Image

from anchor_av.core.errors import SetupError
from anchor_av.core.geometry import Point, area, box_iou
from anchor_av.core.items import Xyxy
from anchor_av.models.base import ModelConfig
from anchor_av.models.local.hub import Checkpoint
from anchor_av.models.local.loading import LocalNetwork, find_settings, load_settings
from anchor_av.models.segmenting.base import Detector, Found, Mask, Picture, match_label

# Boxes that overlap more than this are one object, found twice.
_SAME_OBJECT = 0.5


def open_detector(config: ModelConfig) -> Detector:
    checkpoint, settings = find_settings(config)
    worded: Any = transformers.MODEL_FOR_ZERO_SHOT_OBJECT_DETECTION_MAPPING
    classed: Any = transformers.MODEL_FOR_OBJECT_DETECTION_MAPPING
    if settings.model_type in ("sam3", "sam3_video"):
        settings = getattr(settings, "detector_config", settings)
        return _Sam3(config, checkpoint, transformers.Sam3Model, settings)
    if type(settings) in worded:
        kind = _Owl if settings.model_type.startswith("owl") else _Worded
        return kind(config, checkpoint, worded[type(settings)], settings)
    if type(settings) in classed:
        return _Classed(config, checkpoint, classed[type(settings)], settings)
    raise SetupError(
        f"{config.model} ({settings.model_type}) is not an object detector. "
        "Try hf/facebook/detr-resnet-50 or hf/google/owlv2-base-patch16-ensemble."
    )


class _LocalDetector(LocalNetwork, ABC):
    # Each family scores on its own scale.
    threshold: float
    processor_class: Any = transformers.AutoProcessor

    def __init__(
        self, config: ModelConfig, checkpoint: Checkpoint, model_class: Any, settings: Any
    ) -> None:
        super().__init__(config, checkpoint, model_class, settings)
        self.identity = {**self.identity, "threshold": self.threshold}
        self._processor = load_settings(self.processor_class, checkpoint)

    def knows(self, name: str) -> bool:
        return bool(name.strip())

    def detect(self, picture: Picture, name: str) -> list[Found]:
        if not self.knows(name):
            return []
        height, width = picture.shape[:2]
        with self.running() as model:
            result = self._search(model, Image.fromarray(picture), name, [(height, width)])
            boxes = result["boxes"].float().cpu()
            boxes = (boxes / boxes.new_tensor([width, height] * 2)).clamp(0, 1)
            scored = zip(boxes.tolist(), result["scores"].tolist(), strict=True)
        kept: list[Found] = []
        for (x1, y1, x2, y2), score in sorted(scored, key=lambda pair: -pair[1]):
            box = (x1, y1, x2, y2)
            if area(box) and all(box_iou(box, other.xyxy) <= _SAME_OBJECT for other in kept):
                kept.append(Found(box, score))
        return kept

    @abstractmethod
    def _search(self, model: Any, image: Image.Image, name: str, sizes: Any) -> Any:
        """Return `boxes` in pixels and their `scores`."""


class _Sam3(_LocalDetector):
    threshold = 0.5
    processor_class = transformers.Sam3Processor

    def _search(self, model: Any, image: Image.Image, name: str, sizes: Any) -> Any:
        pixels = self._processor(images=image, return_tensors="pt")["pixel_values"]
        # The processor pads a short prompt, but lets a long one overrun the text model.
        longest = self.settings.text_config.max_position_embeddings
        words = self._processor.tokenizer(
            name, padding="max_length", truncation=True, max_length=longest, return_tensors="pt"
        )
        outputs = model(**self.placed({"pixel_values": pixels, **words}))
        return self._processor.post_process_object_detection(outputs, self.threshold, sizes)[0]


class _Worded(_LocalDetector):
    threshold = 0.35

    def _search(self, model: Any, image: Image.Image, name: str, sizes: Any) -> Any:
        outputs = model(**self.placed(self._inputs(image, name)))
        return self._processor.post_process_grounded_object_detection(
            outputs, threshold=self.threshold, target_sizes=sizes
        )[0]

    def _inputs(self, image: Image.Image, name: str) -> Any:
        # Grounding DINO was trained on lower-case phrases that end in a full stop.
        return self._processor(images=image, text=f"{name.lower()}.", return_tensors="pt")


class _Owl(_Worded):
    threshold = 0.2

    def _inputs(self, image: Image.Image, name: str) -> Any:
        longest = self.settings.text_config.max_position_embeddings
        return self._processor(
            images=image, text=[[name]], truncation=True, max_length=longest, return_tensors="pt"
        )


class _Classed(_LocalDetector):
    threshold = 0.7
    processor_class = transformers.AutoImageProcessor

    def knows(self, name: str) -> bool:
        return self._label(name) is not None

    def _label(self, name: str) -> str | None:
        return match_label(name, self.settings.id2label.values())

    def _search(self, model: Any, image: Image.Image, name: str, sizes: Any) -> Any:
        outputs = model(**self.placed(self._processor(images=image, return_tensors="pt")))
        (result,) = self._processor.post_process_object_detection(
            outputs, threshold=self.threshold, target_sizes=sizes
        )
        wanted, labels = self._label(name), result["labels"].tolist()
        own = [i for i, label in enumerate(labels) if self.settings.id2label[label] == wanted]
        return {"boxes": result["boxes"][own], "scores": result["scores"][own]}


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
