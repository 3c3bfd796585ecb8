"""Waymo's protobuf messages, built as they are needed, with only the fields that we use."""

from functools import cache
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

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


def message_class(name: str) -> Any:
    return message_factory.GetMessageClass(_pool().FindMessageTypeByName(f"{_PACKAGE}.{name}"))


@cache
def _pool() -> descriptor_pool.DescriptorPool:
    """Our own pool, so that Waymo's package can be loaded beside it."""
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
