"""The situations that the ego meets, between junctions and at them.

Any of them can follow the same past. At a junction, the intent says which way the ego will go, but
never when.
"""

import math
from collections.abc import Callable
from dataclasses import replace

from anchor_av.driving.synthetic import meshes
from anchor_av.driving.synthetic.meshes import CLOTHES, PAINTS, VEHICLES
from anchor_av.driving.synthetic.script import MARKING, RoadUser, Script, label
from anchor_av.driving.synthetic.shapes import LANE, SETBACK

Situation = Callable[[Script], None]

_SAME_LANE = "front in the same lane"
_KINDS = ("Car", "Car", "Car", "Car", "Truck", "Truck", "Bus", "School bus", "Emergency vehicle")
_SIDES = {1: "left", -1: "right"}
_FOLLOWING_SPEED = 3.0
_NUDGE = 1.1

_CLUSTER = "intersection"
_TURNS = {"GO_LEFT": (1, "left"), "GO_RIGHT": (-1, "right")}
_TURNING_SPEED = 5.0
_MEANINGS = {
    "red": "The red light forbids entering the junction.",
    "yellow": "The yellow light is about to close the junction.",
    "green": "The green light opens the junction to the ego.",
}


def situations(script: Script) -> dict[Situation, float]:
    """Return the situations that the road and the ego's speed allow, with their weights."""
    if not script.moving:
        return {_clear: 2, _lead_moving: 2.5, _lead_stopped: 2.5, _crossing: 2}
    common: dict[Situation, float] = {
        _clear: 3,
        _lead_moving: 2,
        _lead_stopped: 2.5,
        _crossing: 2.5,
        _slow: 1.5,
    }
    if script.road.curvature:
        return common
    return common | {_narrowed: 3, _closed: 9 if script.road.lanes > 1 else 1}


def _add_pedestrian(script: Script, along: float) -> None:
    side = script.rng.choice((-1, 1))
    element = label(
        "Pedestrian",
        "The pedestrian is in the ego's path and has priority.",
        location=_SAME_LANE,
        intention="crossing",
        state="crossing",
    )
    mesh = meshes.pedestrian(script.rng.choice(CLOTHES), walking=True)
    left = script.rng.uniform(-1.0, 1.0)
    script.actors.append(RoadUser(mesh, along, left, (0, side * 0.7), scale=1.1, label=element))


def _add_crosswalk(script: Script, start: float, in_use: bool) -> None:
    element = label("Cross walk", "The crosswalk is in use and must be kept clear.")
    mesh = script.road.crosswalk(start)
    script.actors.append(RoadUser(mesh, layer=MARKING, label=element if in_use else None))


def junction(script: Script) -> None:
    if script.road.lanes == 1 and script.rng.random() < 0.3:
        _stop_sign(script)
    else:
        _lights(script)


def _clear(script: Script) -> None:
    if script.rng.random() < 0.3:
        _add_crosswalk(script, script.stop_metres + 1.2, in_use=False)
    script.go("The lane ahead is clear", "others")


def _lead(script: Script, kind: str, braking: bool, implication: str, state: str) -> None:
    element = label(kind, implication, location=_SAME_LANE, intention=state, state=state)
    if kind == "Motorcyclist":
        mesh, length = meshes.rider(kind, script.rng.choice(CLOTHES)), 0.0
    else:
        mesh, length = meshes.vehicle(kind, script.rng.choice(PAINTS), braking), VEHICLES[kind][0]
    speed, gap = (0.0, 2.0) if braking else (script.drive.speed or 2.5, 7.0)
    along, left = script.stop_metres + gap + length / 2, script.rng.uniform(-0.25, 0.25)
    script.actors.append(RoadUser(mesh, along, left, (speed, 0), label=element))


def _lead_moving(script: Script) -> None:
    kind = script.rng.choice((*_KINDS, "Motorcyclist"))
    state, doing = ("cruising", "keeps pace") if script.moving else ("accelerating", "pulls away")
    _lead(script, kind, False, f"The {kind.lower()} {doing} and leaves room to follow.", state)
    script.go(f"The {kind.lower()} ahead {doing}", _cluster_of(kind))


def _lead_stopped(script: Script) -> None:
    kind = script.rng.choice(_KINDS)
    _lead(script, kind, True, f"The stopped {kind.lower()} blocks the ego's lane.", "stopping")
    script.stop(f"The {kind.lower()} ahead has stopped", _cluster_of(kind))


def _cluster_of(kind: str) -> str:
    return "special vehicle" if kind in ("School bus", "Emergency vehicle") else "others"


def _crossing(script: Script) -> None:
    along = script.stop_metres + 2.6
    if script.rng.random() < 0.3:
        element = label("Animal", "The animal blocks the ego's lane.", location=_SAME_LANE)
        left = script.rng.uniform(-0.9, 0.6)
        script.actors.append(RoadUser(meshes.animal(), along, left, (0, 0.5), label=element))
        script.stop("An animal is in the lane", "spotlight")
        return
    _add_pedestrian(script, along)
    if script.rng.random() < 0.5:
        _add_crosswalk(script, script.stop_metres + 1.2, in_use=True)
    script.stop("A pedestrian is crossing the lane", "pedestrian")


def _slow(script: Script) -> None:
    if script.rng.random() < 0.6:
        element = label(
            "Cyclist",
            "The slow cyclist limits the ego's speed.",
            location=_SAME_LANE,
            intention="cruising",
            state="cruising",
        )
        mesh = meshes.rider("Cyclist", script.rng.choice(CLOTHES))
        script.actors.append(
            RoadUser(mesh, script.stop_metres + 2, 0, (_FOLLOWING_SPEED, 0), label=element)
        )
        cause, cluster = "A cyclist rides in the middle of the lane", "cyclist"
    else:
        element = label("Bump", "The bump limits the ego's speed.")
        script.actors.append(RoadUser(meshes.bump(LANE / 2), script.stop_metres + 1, label=element))
        cause, cluster = "A speed bump lies ahead", "others"
    reason = f"{cause}, so the ego must slow down."
    script.decide(reason, cluster, target_speed=_FOLLOWING_SPEED)


def _narrowed(script: Script) -> None:
    """Put something on one edge of the lane."""
    rng, road = script.rng, script.road
    away = -1 if road.lane or rng.random() < 0.3 else 1
    edge, along = _SIDES[-away], script.stop_metres + 4
    where, effect = f"front {edge} in the same lane", f"narrows the lane from the {edge}."
    kind = rng.choice(("Object", "Temporary control", *(("Cyclist", "Truck", "Car") * (away > 0))))
    name, left, speed, cluster = kind.lower(), -away * 1.6, 0.0, "single-lane manoeuvre"
    attributes = {"location": where}
    if kind == "Object":
        name, mesh, cluster = "crate", meshes.crate(), "foreign object debris"
    elif kind == "Temporary control":
        name, mesh, attributes = "row of cones", meshes.cones(3, 0.25, away * -2.0), {}
    elif kind == "Cyclist":
        mesh, speed, cluster = meshes.rider(kind, rng.choice(CLOTHES)), 2.0, "cyclist"
        attributes |= {"intention": "cruising", "state": "cruising"}
    else:
        mesh, left, along = meshes.vehicle(kind, rng.choice(PAINTS)), -2.1, along + 3
        attributes = {
            "location": "front right at the roadside",
            "intention": "parking",
            "state": "parking",
        }
        script.events.append("Roadside parking")
    if kind != "Cyclist":
        script.events.append("Partially occupied lane")
    element = label(kind, f"The {name} {effect}", **attributes)
    script.actors.append(RoadUser(mesh, along, left, (speed, 0), label=element))
    script.lateral, script.needs_next_lane = f"{_SIDES[away].upper()}_NUDGE", True
    reason = (
        f"A {name} takes up the lane's {edge} edge, so the ego must keep to the {_SIDES[away]}."
    )
    script.decide(reason, cluster, shift=away * _NUDGE, shift_metres=script.stop_metres - 1)


def _closed(script: Script) -> None:
    rng, road = script.rng, script.road
    script.events.append("Construction")
    script.needs_next_lane = True
    if road.lanes == 1:
        element = label("Temporary control", "The barrier closes the whole road.")
        script.actors.append(
            RoadUser(meshes.barrier(LANE), script.stop_metres + 2, LANE / 2, label=element)
        )
        script.events.append("Road closure")
        script.stop("A barrier closes the road", "construction")
        return
    away = -1 if road.lane else 1
    side, along = _SIDES[away], script.stop_metres + 5
    script.events.append("Lane closure")
    element = label("Temporary control", "The cones close the ego's lane.")
    script.actors.append(RoadUser(meshes.cones(4, 0.85, away * 0.9), along, label=element))
    if rng.random() < 0.3:
        element = label(
            "Car",
            f"The car leaves no gap in the {side} lane.",
            location=f"front {side} in the adjacent lane",
            intention="stopping",
            state="stopping",
        )
        mesh = meshes.vehicle("Car", rng.choice(PAINTS), braking=True)
        script.actors.append(RoadUser(mesh, along - 1, away * LANE, label=element))
        script.stop(f"Cones close the lane and a car blocks the {side} one", "construction")
    else:
        script.lateral = f"{side.upper()}_LANE_CHANGE"
        reason = f"Cones close the lane and the {side} one is free, so the ego must move over."
        script.decide(reason, "multi-lane manoeuvre", shift=away * LANE, shift_metres=along - 3)
    if rng.random() < 0.6:
        kind = "Construction vehicle"
        element = label(
            kind,
            "The works vehicle occupies the closed lane.",
            location=_SAME_LANE,
            intention="parking",
            state="parking",
        )
        script.actors.append(RoadUser(meshes.vehicle(kind, PAINTS[0]), along + 9, label=element))


def _lights(script: Script) -> None:
    rng, line = script.rng, script.stop_metres
    (colour,) = rng.choices(list(_MEANINGS), (4, script.moving, 6))
    has_pedestrian = colour == "green" and rng.random() < 0.17
    if has_pedestrian:
        _add_pedestrian(script, line + 2.4)
    along, pole = line + SETBACK + 2 * LANE + 0.6, script.road.kerbs[0] - 0.6
    left = rng.uniform(-1.6, 1.0)
    element = label("Traffic light", _MEANINGS[colour], content=colour)
    script.actors.append(RoadUser(meshes.mast(left - pole), along + 1.5, pole))
    script.actors.append(RoadUser(meshes.traffic_light(colour), along, left, label=element))
    _add_crosswalk(script, line + 1, in_use=has_pedestrian)
    script.actors.append(RoadUser(script.road.stop_line(line), layer=MARKING))
    if has_pedestrian:
        script.stop("The light is green but a pedestrian is crossing", "pedestrian")
    elif colour == "green":
        _proceed(script, "The light is green")
    else:
        script.stop(f"The light is {colour}", _CLUSTER)


def _stop_sign(script: Script) -> None:
    rng, line = script.rng, script.stop_metres
    waits = not script.moving and rng.random() < 0.5
    if waits:
        element = label(
            "Car",
            "The crossing car occupies the junction.",
            location="front on the cross street",
            intention="crossing",
            state="crossing",
        )
        mesh = meshes.vehicle("Car", rng.choice(meshes.PAINTS))
        along, left = line + SETBACK + LANE / 2, rng.uniform(-0.5, 0.5)
        script.actors.append(RoadUser(mesh, along, left, (0, -1.5), -math.pi / 2, label=element))
    effect = "requires a full stop" if script.moving else "lets the ego go once the way is clear"
    element = label("Sign", f"The stop sign {effect}.", content="stop")
    along, left = line + 2.2, script.road.kerbs[0] - 0.9
    script.actors.append(RoadUser(meshes.post(), along + 0.1, left))
    script.actors.append(RoadUser(meshes.stop_sign(), along, left, label=element))
    marks = label("Stop line", "The line marks where the ego must stop.") if script.moving else None
    script.actors.append(RoadUser(script.road.stop_line(line), layer=MARKING, label=marks))
    if script.moving:
        script.stop("A stop sign guards the junction", _CLUSTER)
    elif waits:
        script.stop("A car is crossing the junction", _CLUSTER)
    else:
        _proceed(script, "The ego has stopped at the sign and the junction is empty")


def _proceed(script: Script, cause: str) -> None:
    if script.intent not in _TURNS:
        script.go(cause, _CLUSTER)
        return
    turn, side = _TURNS[script.intent]
    script.lateral, script.needs_next_lane = f"{side.upper()}_TURN", True
    script.decide(f"{cause}, so the ego can turn {side}.", _CLUSTER, target_speed=_TURNING_SPEED)
    script.drive = replace(script.drive, turn=turn, seconds=3.0)
