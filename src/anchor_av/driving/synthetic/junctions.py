"""What the ego meets at a junction. The intent says which way it will go, but never when."""

import math
from dataclasses import replace

from anchor_av.driving.synthetic import figures, furniture
from anchor_av.driving.synthetic.roads import LANE, SETBACK
from anchor_av.driving.synthetic.script import MARKING, Actor, Script, label
from anchor_av.driving.synthetic.situations import add_crosswalk, add_walker

_CLUSTER = "intersection"
_TURNS = {"GO_LEFT": (1, "left"), "GO_RIGHT": (-1, "right")}
_TURNING_SPEED = 5.0
_MEANINGS = {
    "red": "The red light forbids entering the junction.",
    "yellow": "The yellow light is about to close the junction.",
    "green": "The green light opens the junction to the ego.",
}


def junction(script: Script) -> None:
    if script.road.lanes == 1 and script.rng.random() < 0.3:
        _stop_sign(script)
    else:
        _lights(script)


def _lights(script: Script) -> None:
    rng, line = script.rng, script.mark
    (colour,) = rng.choices(list(_MEANINGS), (4, script.moving, 6))
    walker = colour == "green" and rng.random() < 0.17
    if walker:
        add_walker(script, line + 2.4)
    along, pole = line + SETBACK + 2 * LANE + 0.6, script.road.kerbs[0] - 0.6
    left = rng.uniform(-1.6, 1.0)
    said = label("Traffic light", _MEANINGS[colour], content=colour)
    script.actors.append(Actor(furniture.mast(left - pole), along + 1.5, pole))
    script.actors.append(Actor(furniture.traffic_light(colour), along, left, label=said))
    add_crosswalk(script, line + 1, in_use=walker)
    script.actors.append(Actor(script.road.stop_line(line), layer=MARKING))
    if walker:
        script.stop("The light is green but a pedestrian is crossing", "pedestrian")
    elif colour == "green":
        _proceed(script, "The light is green")
    else:
        script.stop(f"The light is {colour}", _CLUSTER)


def _stop_sign(script: Script) -> None:
    rng, line = script.rng, script.mark
    waits = not script.moving and rng.random() < 0.5
    if waits:
        said = label(
            "Car",
            "The crossing car occupies the junction.",
            location="front on the cross street",
            intention="crossing",
            state="crossing",
        )
        mesh = figures.vehicle("Car", rng.choice(figures.PAINTS))
        along, left = line + SETBACK + LANE / 2, rng.uniform(-0.5, 0.5)
        script.actors.append(Actor(mesh, along, left, (0, -1.5), -math.pi / 2, label=said))
    effect = "requires a full stop" if script.moving else "lets the ego go once the way is clear"
    said = label("Sign", f"The stop sign {effect}.", content="stop")
    along, left = line + 2.2, script.road.kerbs[0] - 0.9
    script.actors.append(Actor(furniture.post(), along + 0.1, left))
    script.actors.append(Actor(furniture.stop_sign(), along, left, label=said))
    marks = label("Stop line", "The line marks where the ego must stop.") if script.moving else None
    script.actors.append(Actor(script.road.stop_line(line), layer=MARKING, label=marks))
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
