"""One record of WOD-E2E: a frame, and the pictures of its front cameras."""

import io
import re
from collections.abc import Mapping
from typing import Any, get_args

import numpy as np
from google.protobuf.message import DecodeError
from PIL import Image

from anchor_av.driving.data.documents import FieldError, Fields
from anchor_av.driving.data.frame_files import frame_document, frame_from
from anchor_av.driving.data.messages import message_class
from anchor_av.driving.data.panorama import CAMERAS, Picture, stitch
from anchor_av.driving.records import Frame, Intent, States
from anchor_av.formats.values import shown
from anchor_av.media.pictures import encode_jpeg

_NUMBERS = {"FRONT": 1, "FRONT_LEFT": 2, "FRONT_RIGHT": 3}
_NAMES = {number: name for name, number in _NUMBERS.items()}
# In the order of Waymo's enum.
_INTENTS = get_args(Intent)
# The name becomes a folder's.
_NAME = re.compile(r"([A-Za-z0-9_][\w.-]{0,150})-(\d{1,18})", re.ASCII)
_LARGEST_SIDE = 4096


def decode_record(payload: bytes) -> tuple[Frame, dict[str, bytes]]:
    """The frame, and the JPEG of each front camera. Raises `FieldError`."""
    try:
        record = message_class("E2EDFrame").FromString(payload)
    except DecodeError as error:
        raise FieldError("the record is not an E2EDFrame. Name a shard of WOD-E2E.") from error
    context = record.frame.context
    # Protobuf gives bytes for a name that is not UTF-8.
    if not (name := _NAME.fullmatch(str(context.name))):
        raise FieldError(
            f"the record's name is {shown(context.name)}, not a scene, a hyphen and a frame "
            "number. Name a shard of WOD-E2E."
        )
    intent = _INTENTS[record.intent] if 0 <= record.intent < len(_INTENTS) else record.intent
    document = {
        "scene_id": name[1],
        "frame_id": name[2],
        "past_states": _series(record.past_states),
        "future_states": _series(record.future_states),
        "intent": intent,
        "preference_trajectories": [
            _series(rated) | {"preference_score": rated.preference_score}
            for rated in record.preference_trajectories
        ],
        "camera_calibrations": {
            _NAMES[camera.name]: {
                "intrinsic": list(camera.intrinsic),
                "extrinsic": {"transform": list(camera.extrinsic.transform)},
            }
            for camera in context.camera_calibrations
            if camera.name in _NAMES
        },
    }
    images = {_NAMES[one.name]: one.image for one in record.frame.images if one.name in _NAMES}
    return frame_from(document), images


def panorama_of(frame: Frame, images: Mapping[str, bytes]) -> Picture:
    """Raises `FieldError`."""
    for camera in CAMERAS:
        if camera not in images or camera not in frame.calibrations:
            raise FieldError(f"frame {frame.name} lacks the picture or calibration of {camera}.")
        if min(frame.calibrations[camera].intrinsic[:2]) <= 0:
            raise FieldError(f"in frame {frame.name}, {camera} has no focal length.")
    return stitch({name: _decoded(images[name], name) for name in CAMERAS}, frame.calibrations)


def encode_record(frame: Frame, pictures: Mapping[str, Picture]) -> bytes:
    document = frame_document(frame)
    cameras = [
        document["camera_calibrations"][name]
        | {"name": _NUMBERS[name], "height": picture.shape[0], "width": picture.shape[1]}
        for name, picture in pictures.items()
    ]
    images = [{"name": _NUMBERS[name], "image": encode_jpeg(one)} for name, one in pictures.items()]
    record = message_class("E2EDFrame")(
        frame={"context": {"name": frame.name, "camera_calibrations": cameras}, "images": images},
        intent=_INTENTS.index(frame.intent),
        past_states=document["past_states"],
        future_states=document["future_states"],
        preference_trajectories=document["preference_trajectories"] or [{"preference_score": -1}],
    )
    return bytes(record.SerializeToString(deterministic=True))


def _series(states: Any) -> Fields:
    return {name: list(getattr(states, name)) for name in States.model_fields}


def _decoded(jpeg: bytes, camera: str) -> Picture:
    """As stored: the calibration knows nothing of a picture's EXIF orientation."""
    try:
        with Image.open(io.BytesIO(jpeg), formats=["JPEG", "PNG"]) as picture:
            if max(picture.size) <= _LARGEST_SIDE:
                return np.asarray(picture.convert("RGB"))
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise FieldError(f"the picture of {camera} cannot be decoded.") from error
    raise FieldError(f"the picture of {camera} is over the limit of {_LARGEST_SIDE} pixels a side.")
