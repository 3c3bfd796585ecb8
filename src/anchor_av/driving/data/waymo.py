"""Read and write WOD-E2E's TFRecord shards. A record holds a frame and its cameras' pictures."""

import io
import os
import re
import struct
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any, get_args

import google_crc32c
import numpy as np
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError
from PIL import Image

from anchor_av.core.errors import Problem
from anchor_av.driving.data.documents import FieldError, Fields
from anchor_av.driving.data.frames import frame_document, frame_from
from anchor_av.driving.data.panorama import CAMERAS, Picture, stitch
from anchor_av.driving.records import DrivingFrame, Intent, States
from anchor_av.formats.files.text import unreadable
from anchor_av.formats.values import shown
from anchor_av.media.pictures import encode_jpeg

_PACKAGE = "waymo.open_dataset"
_SERIES = ("pos_x", "pos_y", "pos_z", "vel_x", "vel_y", "accel_x", "accel_y")
# Number, name and type; `*` is repeated. An enum is an int32 on the wire.
_MESSAGES: dict[str, list[tuple[int, str, str]]] = {
    "Transform": [(1, "transform", "double*")],
    "CameraCalibration": [
        (1, "name", "int32"),
        (2, "intrinsic", "double*"),
        (3, "extrinsic", "Transform"),
        (4, "width", "int32"),
        (5, "height", "int32"),
    ],
    "CameraImage": [(1, "name", "int32"), (2, "image", "bytes")],
    "Context": [(1, "name", "string"), (2, "camera_calibrations", "CameraCalibration*")],
    "Frame": [(1, "context", "Context"), (4, "images", "CameraImage*")],
    "EgoTrajectoryStates": [
        *((number, name, "float*") for number, name in enumerate(_SERIES, 1)),
        (8, "preference_score", "float"),
    ],
    "E2EDFrame": [
        (1, "frame", "Frame"),
        (5, "future_states", "EgoTrajectoryStates"),
        (6, "past_states", "EgoTrajectoryStates"),
        (7, "intent", "int32"),
        (8, "preference_trajectories", "EgoTrajectoryStates*"),
    ],
    "TrajectoryPrediction": [(1, "pos_x", "float*"), (2, "pos_y", "float*")],
    "FrameTrajectoryPredictions": [
        (1, "frame_name", "string"),
        (2, "trajectory", "TrajectoryPrediction"),
    ],
    "E2EDChallengeSubmission": [
        (1, "predictions", "FrameTrajectoryPredictions*"),
        (2, "submission_type", "int32"),
        (3, "account_name", "string"),
        (4, "unique_method_name", "string"),
        (5, "authors", "string*"),
        (6, "affiliation", "string"),
        (7, "description", "string"),
        (8, "method_link", "string"),
        (11, "uses_public_model_pretraining", "bool"),
        (12, "num_model_parameters", "string"),
        (13, "public_model_names", "string*"),
    ],
}

_NUMBERS = {"FRONT": 1, "FRONT_LEFT": 2, "FRONT_RIGHT": 3}
_NAMES = {number: name for name, number in _NUMBERS.items()}
# In the order of Waymo's enum.
_INTENTS = get_args(Intent)
# The name becomes a folder's.
_NAME = re.compile(r"([A-Za-z0-9_][\w.-]{0,150})-(\d{1,18})", re.ASCII)
_LARGEST_SIDE = 4096

MAX_RECORD_BYTES = 256_000_000
_HEADER = struct.Struct("<8sI")
_CHECK = struct.Struct("<I")
_ARCHIVE_SIGNATURES = (b"\x1f\x8b", b"PK\x03\x04")
_DOWNLOAD_AGAIN = "Download the shard again."


def message_class(name: str) -> Any:
    """Return one of Waymo's protobuf message classes, with only the fields that we use."""
    return message_factory.GetMessageClass(_pool().FindMessageTypeByName(f"{_PACKAGE}.{name}"))


def decode_record(payload: bytes) -> tuple[DrivingFrame, dict[str, bytes]]:
    """Return the frame, and the JPEG of each front camera. Raises `FieldError`."""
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


def panorama_of(frame: DrivingFrame, images: Mapping[str, bytes]) -> Picture:
    """Decode the front cameras' pictures and stitch them. Raises `FieldError`."""
    for camera in CAMERAS:
        if camera not in images or camera not in frame.calibrations:
            raise FieldError(f"frame {frame.name} lacks the picture or calibration of {camera}.")
        if min(frame.calibrations[camera].intrinsic[:2]) <= 0:
            raise FieldError(f"in frame {frame.name}, {camera} has no focal length.")
    return stitch(
        {name: _decode_picture(images[name], name) for name in CAMERAS}, frame.calibrations
    )


def encode_record(frame: DrivingFrame, pictures: Mapping[str, Picture]) -> bytes:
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


def checksum(data: bytes) -> int:
    """Return the masked CRC-32C that TFRecord files use."""
    crc = int(google_crc32c.value(data))
    return (((crc >> 15) | (crc << 17)) + 0xA282EAD8) & 0xFFFFFFFF


def wrap_record(payload: bytes) -> bytes:
    """Wrap a payload in a TFRecord's length and checksums."""
    length = len(payload).to_bytes(8, "little")
    return _HEADER.pack(length, checksum(length)) + payload + _CHECK.pack(checksum(payload))


def read_records(path: Path, problems: list[Problem]) -> Iterator[tuple[int, bytes]]:
    """Yield each sound record's offset and payload, one at a time. Faults are added to `problems`.

    A damaged payload costs only its record. After a damaged length nothing more can be found.
    """

    def report(offset: int, message: str) -> None:
        problems.append(problem_at_byte(path, offset, message))

    try:
        with path.open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            if not size:
                report(0, f"the file is empty. {_DOWNLOAD_AGAIN}")
            while (offset := file.tell()) < size:
                header = file.read(_HEADER.size)
                if fault := _header_fault(header, offset, size):
                    report(offset, fault)
                    return
                payload = file.read(int.from_bytes(header[:8], "little"))
                if file.read(_CHECK.size) == _CHECK.pack(checksum(payload)):
                    yield offset, payload
                else:
                    report(
                        offset, f"the record fails its checksum, and is left out. {_DOWNLOAD_AGAIN}"
                    )
    except OSError as error:
        problems += unreadable(path, error).problems


def problem_at_byte(path: Path, offset: int, message: str) -> Problem:
    return Problem(str(path), None, f"at byte {offset}, {message}")


@cache
def _pool() -> descriptor_pool.DescriptorPool:
    """Build a descriptor pool of our own, so that Waymo's package can be loaded beside it."""
    file = descriptor_pb2.FileDescriptorProto(name="e2ed.proto", package=_PACKAGE, syntax="proto2")
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name)
        for number, field_name, written in fields:
            kind, field = written.rstrip("*"), message.field.add(name=field_name, number=number)
            field.label = field.LABEL_OPTIONAL if kind == written else field.LABEL_REPEATED
            if kind in _MESSAGES:
                field.type, field.type_name = field.TYPE_MESSAGE, f".{_PACKAGE}.{kind}"
            else:
                field.type = getattr(field, f"TYPE_{kind.upper()}")
            if written == "float*":
                field.options.packed = True
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return pool


def _series(states: Any) -> Fields:
    return {name: list(getattr(states, name)) for name in States.model_fields}


def _decode_picture(jpeg: bytes, camera: str) -> Picture:
    """Decode a picture as stored, since the calibration knows nothing of EXIF orientation."""
    try:
        with Image.open(io.BytesIO(jpeg), formats=["JPEG", "PNG"]) as picture:
            if max(picture.size) <= _LARGEST_SIDE:
                return np.asarray(picture.convert("RGB"))
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise FieldError(f"the picture of {camera} cannot be decoded.") from error
    raise FieldError(f"the picture of {camera} is over the limit of {_LARGEST_SIDE} pixels a side.")


def _header_fault(header: bytes, offset: int, size: int) -> str | None:
    if len(header) < _HEADER.size:
        return f"the file ends within a record's header. {_DOWNLOAD_AGAIN}"
    raw, check = _HEADER.unpack(header)
    if check != checksum(raw):
        if offset:
            fault = "a record's length fails its checksum, so the rest cannot be read."
            return f"{fault} {_DOWNLOAD_AGAIN}"
        if header.startswith(_ARCHIVE_SIGNATURES):
            return "the file is compressed. Unpack it first."
        return "this is not a TFRecord file, or its start is damaged. Name a shard of WOD-E2E."
    length = int.from_bytes(raw, "little")
    if length > MAX_RECORD_BYTES:
        return f"a record has {length:,} bytes, over the limit of {MAX_RECORD_BYTES:,}."
    if (lacking := offset + _HEADER.size + length + _CHECK.size - size) > 0:
        return f"the file ends {lacking:,} bytes short of the end of a record. {_DOWNLOAD_AGAIN}"
    return None
