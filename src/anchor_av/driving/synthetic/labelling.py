"""What the generator knows of a moment, as the vehicle's log and as an annotation."""

from anchor_av.driving.motion import AT_REST, motion_of, speeds
from anchor_av.driving.records import Annotation, Frame
from anchor_av.driving.synthetic.rendering import Shot
from anchor_av.driving.synthetic.scenes import Scene

FRAME_SECONDS = 0.1
# The frame at which the ego decides. As in WOD-E2E, it is the scene's one rated frame.
DECIDING_FRAME = 150

_LATERAL_ACTIONS = {
    "LANE_KEEPING": "keep lane",
    "LEFT_TURN": "turn left",
    "RIGHT_TURN": "turn right",
    "LEFT_LANE_CHANGE": "lane change left",
    "RIGHT_LANE_CHANGE": "lane change right",
    "LEFT_NUDGE": "nudge left",
    "RIGHT_NUDGE": "nudge right",
}
_BEHAVIOURS = {
    "stop": "STOP",
    "accelerate": "ACCELERATE",
    "decelerate": "DECELERATE",
    "keep": "CRUISING",
}


def seconds_of(number: int) -> float:
    return (number - DECIDING_FRAME) * FRAME_SECONDS


def labelled(scene: Scene, number: int, shot: Shot) -> tuple[Frame, Annotation]:
    script, sky, now = scene.script, scene.sky, seconds_of(number)
    frame = Frame(
        scene_id=scene.id,
        frame_id=str(number),
        past=script.drive.past(now),
        future=script.drive.future(now),
        intent=script.intent,
        rated=script.drive.rated(now) if number == DECIDING_FRAME else (),
        lateral=script.lateral,
        calibrations=shot.calibrations,
        cluster=script.cluster,
    )
    motion = motion_of(frame)
    assert motion is not None
    speed: str = "cruise" if motion.lon == "keep" else motion.lon
    if motion.lon == "stop" and speeds(frame).v0 < AT_REST:
        speed = "remain stopped"
    action = _LATERAL_ACTIONS[script.lateral]
    # Early in a clip, a turn can lie beyond the five seconds of the future.
    later = script.drive.turn and motion.lat == "straight"
    annotation = Annotation(
        context={
            "weather": sky.weather,
            "daytime": sky.daytime,
            "visibility": sky.visibility,
            "scenario": scene.scenario,
            "road": "Mid-block" if script.road.line is None else "Intersection",
        },
        events=tuple(script.events),
        elements=shot.elements,
        reason=script.reason,
        plan=f"keep lane and {speed}, then {action}" if later else f"{action} and {speed}",
        labelled_by="generator",
    )
    return frame.model_copy(update={"longitudinal": _BEHAVIOURS[motion.lon]}), annotation
