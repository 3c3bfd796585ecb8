"""Read and write `frame.json`, which holds what the vehicle logged."""

from typing import Any, cast, get_args

from anchor_av.driving.data.documents import (
    TOOLKIT_KEY,
    FieldError,
    Fields,
    as_list,
    number,
    numbers,
    text_value,
    toolkit_fields,
    with_known_keys,
    with_toolkit_fields,
)
from anchor_av.driving.records import (
    BEST_SCORE,
    FUTURE_STEPS,
    PAST_STEPS,
    Calibration,
    DrivingFrame,
    Intent,
    Rated,
    States,
)
from anchor_av.formats.values import plain_name, shown

_KEYS = (
    *("scene_id", "frame_id", "past_states", "future_states", "intent", "intent_corrected"),
    *("preference_trajectories", "ego_behavior", "camera_calibrations", TOOLKIT_KEY),
)
_SERIES = tuple(States.model_fields)
_AXES = ("longitudinal", "lateral")
_INTENTS = {plain_name(name): name for name in get_args(Intent)}


def frame_from(document: Fields) -> DrivingFrame:
    """Convert the file's object to a frame. Raises `FieldError`."""
    fields = with_known_keys(document, "the file", _KEYS)
    behaviour = with_known_keys(fields.get("ego_behavior"), "ego_behavior", _AXES)
    past = _states(fields.get("past_states"), "past_states", PAST_STEPS)
    if not past.pos_x:
        raise FieldError(f"`past_states` has no positions. Give {PAST_STEPS} in pos_x and pos_y.")
    extra = {key: value for key, value in fields.items() if key not in _KEYS}
    if others := {key: value for key, value in behaviour.items() if key not in _AXES}:
        extra["ego_behavior"] = others
    cameras = with_known_keys(fields.get("camera_calibrations"), "camera_calibrations", ())
    return DrivingFrame(
        scene_id=_id(fields, "scene_id"),
        frame_id=_id(fields, "frame_id"),
        past=past,
        future=_states(fields.get("future_states"), "future_states", FUTURE_STEPS),
        intent=_intent(fields, "intent") or "GO_STRAIGHT",
        intent_corrected=_intent(fields, "intent_corrected"),
        rated=_rated(fields.get("preference_trajectories")),
        lateral=_label(behaviour, "lateral"),
        longitudinal=_label(behaviour, "longitudinal"),
        calibrations={name: _calibration(camera, name) for name, camera in cameras.items()},
        cluster=text_value(
            toolkit_fields(fields, ["cluster"]).get("cluster"), f"{TOOLKIT_KEY}.cluster"
        ),
        extra=extra,
    )


def frame_document(frame: DrivingFrame) -> Fields:
    labels = {"longitudinal": frame.longitudinal or "none", "lateral": frame.lateral or "none"}
    document: Fields = {
        "scene_id": frame.scene_id,
        "frame_id": frame.frame_id,
        "past_states": frame.past.model_dump(exclude_defaults=True),
        "future_states": frame.future.model_dump(exclude_defaults=True),
        "intent": frame.intent,
        "preference_trajectories": [
            {
                "pos_x": [x for x, _ in rated.points],
                "pos_y": [y for _, y in rated.points],
                "preference_score": rated.score,
            }
            for rated in frame.rated
        ],
        "ego_behavior": labels | frame.extra.get("ego_behavior", {}),
    }
    if frame.intent_corrected:
        document["intent_corrected"] = frame.intent_corrected
    if frame.calibrations:
        document["camera_calibrations"] = {
            name: {"intrinsic": camera.intrinsic, "extrinsic": {"transform": camera.extrinsic}}
            for name, camera in frame.calibrations.items()
        }
    others = {key: value for key, value in frame.extra.items() if key not in _KEYS}
    return with_toolkit_fields(document | others, {"cluster": frame.cluster})


def _id(fields: Fields, key: str) -> str:
    if (found := text_value(fields.get(key), key)) is None:
        raise FieldError(f"`{key}` is missing. Add it, as in the folder's name.")
    return found


def _states(value: Any, where: str, steps: int) -> States:
    given = with_known_keys(value, where, _SERIES)
    series = {
        name: numbers(given[name], f"{where}.{name}", steps)
        for name in _SERIES
        if as_list(given.get(name))
    }
    for kind in ("pos", "vel", "accel"):
        if (f"{kind}_x" in series) != (f"{kind}_y" in series):
            raise FieldError(f"`{where}` has only one of {kind}_x and {kind}_y. Give both.")
    return States(**series)


def _intent(fields: Fields, key: str) -> Intent | None:
    name = text_value(fields.get(key), key)
    if name is not None and plain_name(name) not in _INTENTS:
        raise FieldError(f"`{key}` is {shown(name)}. Choose from: {', '.join(get_args(Intent))}.")
    return cast(Intent, _INTENTS[plain_name(name)]) if name else None


def _label(behaviour: Fields, axis: str) -> str | None:
    """Return the behaviour label of one axis. The decoder's placeholder, `none`, is no label."""
    label = text_value(behaviour.get(axis), f"ego_behavior.{axis}")
    return None if label is None or label.casefold() == "none" else label


def _rated(value: Any) -> tuple[Rated, ...]:
    rated = []
    for index, member in enumerate(as_list(value)):
        where = f"preference_trajectories[{index}]"
        given = with_known_keys(member, where, ("pos_x", "pos_y", "preference_score"))
        xs = numbers(given.get("pos_x"), f"{where}.pos_x")
        ys = numbers(given.get("pos_y"), f"{where}.pos_y", len(xs))
        # A placeholder has no points, or a score of -1.
        if (
            xs
            and (score := number(given.get("preference_score"), f"{where}.preference_score")) >= 0
        ):
            if score > BEST_SCORE:
                raise FieldError(f"`{where}` is scored {score:g}. Scores run from 0 to 10.")
            rated.append(Rated(points=tuple(zip(xs, ys, strict=True)), score=score))
    return tuple(rated)


def _calibration(value: Any, name: str) -> Calibration:
    where = f"camera_calibrations.{name}"
    given = with_known_keys(value, where, ("intrinsic", "extrinsic"))
    extrinsic = with_known_keys(given.get("extrinsic"), f"{where}.extrinsic", ["transform"])
    return Calibration(
        intrinsic=numbers(given.get("intrinsic"), f"{where}.intrinsic", 9),
        extrinsic=numbers(extrinsic.get("transform"), f"{where}.extrinsic.transform", 16),
    )
