"""Make a scene from a seed: the situation, then surroundings that do not bear on it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from random import Random

from anchor_av.core.digests import digest, seed_of
from anchor_av.driving.records import Intent
from anchor_av.driving.synthetic import meshes
from anchor_av.driving.synthetic.meshes import CLOTHES, PAINTS
from anchor_av.driving.synthetic.script import (
    BACKDROP,
    NOSE,
    Drive,
    RoadUser,
    Script,
    Sky,
    draw_sky,
)
from anchor_av.driving.synthetic.shapes import (
    LANE,
    PAVEMENT,
    SETBACK,
    Colour,
    Mesh,
    Road,
    disc,
    join,
)
from anchor_av.driving.synthetic.situations import junction, situations

# The ground's colour, and how many storeys buildings have.
_SCENARIOS: dict[str, tuple[Colour, tuple[int, ...]]] = {
    "Urban Residential": ((138, 136, 132), (3, 4, 5)),
    "Suburban Residential": ((104, 138, 82), (1, 1, 2)),
    "Rural Highway": ((146, 152, 88), ()),
}
_INTENTS: tuple[Intent, ...] = ("GO_STRAIGHT", "GO_STRAIGHT", "GO_LEFT", "GO_RIGHT")
_SKY_METRES = 300


@dataclass(frozen=True)
class RoadScene:
    id: str
    script: Script
    sky: Sky
    scenario: str
    # What lies behind and under every actor: the sun, clouds and the road.
    background: Mesh
    # Which of the fleet's cars sees it.
    car: int

    @property
    def ground(self) -> Colour:
        return _SCENARIOS[self.scenario][0]


def scene_id(seed: int, index: int) -> str:
    return digest("drive", seed, index)[:32]


def make_scene(seed: int, index: int) -> RoadScene:
    rng = Random(seed_of("drive", seed, index))
    script = _approach(rng)
    if script.road.line is None:
        weights = situations(script)
        rng.choices(list(weights), list(weights.values()))[0](script)
    else:
        junction(script)
    sky = draw_sky(rng)
    (scenario,) = rng.choices(list(_SCENARIOS), (4, 4, 2))
    script.actors += [*_roadside(script, scenario, sky), *_bystanders(script), *_traffic(script)]
    if script.road.parking and "Roadside parking" not in script.events:
        script.events.append("Roadside parking")
    background = join(*_sun_and_clouds(rng, sky), script.road.surface())
    return RoadScene(scene_id(seed, index), script, sky, scenario, background, rng.randrange(3))


def _approach(rng: Random) -> Script:
    """Draw the road and the ego's past, which every situation shares."""
    at_junction, moving = rng.random() < 0.42, rng.random() < 0.75
    intent = rng.choice(_INTENTS) if at_junction else "GO_STRAIGHT"
    if intent == "GO_STRAIGHT":
        speed, seconds = rng.uniform(5.5, 10), rng.uniform(2.7, 3.9)
    else:
        speed, seconds = rng.uniform(5.2, 7.2), rng.uniform(2.3, 3.1)
    speed *= moving
    stop_metres = NOSE + (speed * seconds / 2 if moving else rng.uniform(2.4, 4))
    lanes = rng.choice((1, 2))
    lane = {"GO_LEFT": lanes - 1, "GO_RIGHT": 0}.get(intent, rng.randrange(lanes))
    if at_junction:
        road = Road(lanes, lane, line=stop_metres)
    else:
        bend = rng.choice((-1, 1)) / rng.uniform(130, 300) if rng.random() < 0.3 else 0.0
        road = Road(lanes, lane, bend, parking=rng.random() < 0.3)
    drive = Drive(road, speed, rng.uniform(-0.45, 0.45), rng.uniform(1.3, 6), speed, seconds)
    return Script(rng, drive, intent, stop_metres)


def _in_junction(road: Road, along: float, margin: float) -> bool:
    return road.line is not None and abs(along - road.line - SETBACK - LANE) < LANE + margin


def _roadside(script: Script, scenario: str, sky: Sky) -> Iterator[RoadUser]:
    rng, road, storeys = script.rng, script.road, _SCENARIOS[scenario][1]
    urban = max(storeys, default=0) > 2
    for side, kerb in zip((-1, 1), road.kerbs, strict=True):
        edge, first = kerb + side * PAVEMENT, rng.uniform(6, 18)
        for along in (first + (13.5 if urban else 19) * i for i in range(7 if storeys else 0)):
            if not _in_junction(road, along, 9):
                mesh = meshes.building(rng.choice(storeys), rng.choice(meshes.WALLS), sky.night)
                yield RoadUser(mesh, along, edge + side * (7 if urban else 11), layer=BACKDROP)
        for _ in range(2 if urban else 5 if storeys else 16):
            along, back = (
                rng.uniform(12, 120),
                rng.uniform(0.8, 1.5 if urban else 4 if storeys else 26),
            )
            if not _in_junction(road, along, 4):
                mesh = meshes.tree(rng.randrange(3))
                yield RoadUser(mesh, along, edge + side * back, scale=rng.uniform(0.85, 1.3))
        for along in (first + 26 * i for i in range(3 if storeys else 0)):
            if not _in_junction(road, along, 3):
                yield RoadUser(meshes.street_lamp(sky.night), along, edge - side * 0.2)


def _bystanders(script: Script) -> Iterator[RoadUser]:
    """Yield things that would matter in the lane, placed where they do not."""
    rng, road = script.rng, script.road
    for _ in range(rng.choice((0, 1, 2, 3))):
        side, along = rng.randrange(2), rng.uniform(12, 40)
        person = meshes.pedestrian(rng.choice(CLOTHES), walking=False)
        others = (meshes.cones(1, 0), meshes.crate(), meshes.parking_sign())
        mesh = rng.choice((person, person, person, *others))
        hides_sign = road.line is not None and not side and along < road.line + 3
        if not (hides_sign or _in_junction(road, along, 2)):
            yield RoadUser(mesh, along, road.kerbs[side] + (2 * side - 1) * rng.uniform(1.5, 2.1))
    for place in range(rng.randint(2, 4) if road.parking else 0):
        along = (
            13 + 7 * place + rng.uniform(0, 1.5) + (script.stop_metres + 3) * script.needs_next_lane
        )
        yield RoadUser(meshes.vehicle("Car", rng.choice(PAINTS)), along, road.right_edge - 1.35)


def _traffic(script: Script) -> Iterator[RoadUser]:
    rng, road = script.rng, script.road
    if "Road closure" in script.events:
        return
    # Traffic that is nearer than the situation could hide it, or run into it.
    beyond = script.stop_metres + (30 if road.line is not None else 16)
    clear = (
        script.needs_next_lane or road.curvature or script.cluster in ("pedestrian", "spotlight")
    )
    nearest = beyond if clear or road.line is not None else 14
    for place in range(rng.choice((0, 1, 1, 2))):
        mesh = meshes.vehicle(rng.choice(("Car", "Car", "Car", "Truck", "Bus")), rng.choice(PAINTS))
        along = nearest + 26 * place + rng.uniform(4, 16) + 45 * (script.drive.turn > 0)
        yield RoadUser(mesh, along, road.middle + LANE / 2, (-6, 0), math.pi)
    if road.lanes > 1 and not script.needs_next_lane and rng.random() < 0.5:
        mesh = meshes.vehicle("Car", rng.choice(PAINTS))
        left = -LANE if road.lane else LANE
        yield RoadUser(mesh, nearest + rng.uniform(2, 16), left, (script.drive.speed or 3, 0))


def _sun_and_clouds(rng: Random, sky: Sky) -> Iterator[Mesh]:
    if sky.weather == "Sunny" or (sky.night and sky.weather == "Fair"):
        centre = rng.uniform(-150, 150), rng.uniform(85, 115)
        yield disc(centre, 7 if sky.night else 10, (255, 253, 240), _SKY_METRES, True, 16)
    for _ in range(sky.clouds):
        cloud = meshes.cloud(sky.cloud_colour).placed(0, 0, scale=rng.uniform(0.6, 1.3))
        offset = _SKY_METRES, rng.uniform(-280, 280), rng.uniform(45, 125)
        yield Mesh(cloud.corners + offset, cloud.paints)
