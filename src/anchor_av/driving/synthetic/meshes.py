"""Meshes of road users, and of what stands on and beside the road.

Road users are stockier than life, and lights and signs are several times life size, so that they
can be told apart in a small picture.
"""

import math
from functools import cache

from anchor_av.driving.synthetic.shapes import (
    BLACK,
    GREY,
    WHITE,
    Colour,
    Mesh,
    box,
    card,
    disc,
    flanks,
    join,
    limb,
    panel,
    patch,
    shade,
)

PAINTS: tuple[Colour, ...] = (
    *((226, 228, 230), (52, 92, 170), (150, 156, 164), (58, 120, 132)),
    *((96, 78, 140), (196, 180, 146), (70, 76, 88), (112, 160, 206)),
)
CLOTHES: tuple[Colour, ...] = (
    *((214, 70, 150), (60, 130, 235), (245, 245, 240), (150, 90, 220), (40, 200, 215)),
)
# Length, half of the width, height.
VEHICLES = {
    "Car": (4.4, 0.98, 1.6),
    "Truck": (7.0, 1.25, 3.4),
    "Bus": (9.5, 1.3, 3.1),
    "School bus": (9.0, 1.25, 2.9),
    "Emergency vehicle": (5.6, 1.15, 2.5),
    "Construction vehicle": (6.0, 1.25, 2.6),
}
ORANGE: Colour = (250, 116, 22)

_LIVERIES: dict[str, Colour] = {
    "Bus": (36, 128, 190),
    "School bus": (250, 194, 24),
    "Emergency vehicle": (246, 246, 246),
    "Construction vehicle": ORANGE,
}
_GLASS: Colour = (40, 56, 74)
_SKIN: Colour = (214, 164, 128)
_TROUSERS: Colour = (34, 44, 84)

WALLS: tuple[Colour, ...] = (
    *((190, 176, 156), (156, 122, 104), (170, 178, 188)),
    *((212, 202, 180), (128, 140, 156), (186, 160, 140)),
)
_LAMPS: dict[str, Colour] = {
    "red": (255, 32, 28),
    "yellow": (255, 204, 20),
    "green": (20, 245, 110),
}
_LETTERS = (
    "### ### ### ###",
    "#    #  # # # #",
    "###  #  # # ###",
    "  #  #  # # #  ",
    "###  #  ### #  ",
)
_STOREY = 3.2


@cache
def vehicle(kind: str, paint: Colour, braking: bool = False) -> Mesh:
    """Return a vehicle that points along x, with its middle at the origin."""
    length, half, height = VEHICLES[kind]
    end, paint = length / 2, _LIVERIES.get(kind, paint)
    wheels = join(*(disc((x, 0.38), 0.38, BLACK, sides=8) for x in (0.9 - end, end - 1.0)))
    body = _car(paint) if kind == "Car" else _van(kind, paint)
    front = [panel((-half + 0.6, half - 0.6), (0.5, 0.8), BLACK, -end)]
    if kind != "Car":
        front.append(
            panel((-half + 0.15, half - 0.15), (1.4, min(2.5, height - 0.3)), _GLASS, -end)
        )
    rear = [panel((-half, half), (0.3, 0.48), shade(paint, 0.45), -end)]
    rear.append(panel((-0.24, 0.24), (0.52, 0.7), WHITE, -end))
    for side in (-1, 1):
        lamp = (side * (half - 0.5), side * (half - 0.06))
        front.append(panel(lamp, (0.62, 0.88), (255, 248, 214), -end, lit=True))
        if braking:
            rear.append(disc((side * (half - 0.36), 0.84), (0.44, 0.3), (255, 34, 26), -end, True))
        else:
            rear.append(panel(lamp, (0.74, 0.9), (104, 26, 30), -end))
    if braking:
        high = (height - 0.24, height - 0.06)
        rear.append(panel((-0.4, 0.4), high, (255, 34, 26), -end + 0.6 * (kind == "Car"), True))
    return join(
        patch((-end - 0.2, end + 0.1), (-half - 0.1, half + 0.1), (36, 37, 42)),
        *(panel((s * (half - 0.36), s * half), (0, 0.4), BLACK, 0.5 - end) for s in (-1, 1)),
        body,
        flanks(wheels, half),
        *rear,
        join(*front).placed(0, 0, math.pi),
    )


@cache
def pedestrian(shirt: Colour, walking: bool) -> Mesh:
    stride = 0.38 if walking else 0.13
    return join(
        disc((0, 0.02), (0.55, 0.05), (44, 45, 50), sides=6),
        *(limb((side * 0.1, 1.0), (side * stride, 0), 0.24, _TROUSERS) for side in (-1, 1)),
        *(
            limb((s * 0.26, 1.6), (s * (stride + 0.2), 0.95), 0.15, shade(shirt, 0.8))
            for s in (-1, 1)
        ),
        card([(-0.26, 0.92), (0.26, 0.92), (0.32, 1.64), (-0.32, 1.64)], shirt),
        disc((0, 1.86), 0.21, (62, 42, 32), sides=8),
        disc((0, 1.8), 0.18, _SKIN, sides=8),
    )


@cache
def rider(kind: str, shirt: Colour) -> Mesh:
    """Return aCyclist or a Motorcyclist, from behind."""
    motor = kind == "Motorcyclist"
    coat, helmet = (shade(shirt, 0.45), WHITE) if motor else ((206, 240, 50), shirt)
    parts = [
        disc((0, 0.02), (0.5, 0.05), (44, 45, 50), sides=6),
        disc((0, 0.42), (0.2 if motor else 0.1, 0.42), BLACK, sides=8),
        panel((-0.55, 0.55), (1.22, 1.3), GREY),
        *(limb((s * 0.14, 1.1), (s * 0.3, 0.42 + 0.1 * s), 0.2, _TROUSERS) for s in (-1, 1)),
        *(limb((s * 0.3, 1.7), (s * 0.5, 1.26), 0.16, shade(coat, 0.8)) for s in (-1, 1)),
        card([(-0.27, 1.05), (0.27, 1.05), (0.36, 1.74), (-0.36, 1.74)], coat),
        disc((0, 1.92), 0.22, helmet, sides=8),
    ]
    if motor:
        parts.append(panel((-0.52, 0.52), (0.6, 1.04), (176, 180, 188)))
    return join(*parts)


@cache
def animal() -> Mesh:
    """Return adeer, from the side."""
    coat: Colour = (176, 116, 62)
    legs = ((-0.6, -0.74), (-0.42, -0.34), (0.4, 0.3), (0.58, 0.72))
    return join(
        *(limb((hip, 0.9), (hoof, 0), 0.13, shade(coat, 0.72)) for hip, hoof in legs),
        disc((0, 1.0), (0.82, 0.33), coat),
        limb((0.58, 1.05), (0.86, 1.6), 0.3, coat),
        disc((1.0, 1.62), (0.28, 0.15), coat, sides=8),
        *(limb((0.86, 1.7), (tip, 2.05), 0.06, (226, 206, 170)) for tip in (0.66, 0.98)),
        disc((-0.8, 1.14), 0.12, WHITE, sides=6),
    )


@cache
def traffic_light(shown: str) -> Mesh:
    parts = [
        panel((-0.86, 0.86), (3.7, 7.7), (206, 208, 204)),
        panel((-0.76, 0.76), (3.8, 7.6), BLACK),
    ]
    for height, (name, colour) in zip((6.9, 5.7, 4.5), _LAMPS.items(), strict=True):
        on = name == shown
        parts.append(
            disc((0, height), 0.7 if on else 0.45, colour if on else (46, 48, 50), lit=on, sides=12)
        )
    return join(*parts)


def mast(reach: float) -> Mesh:
    """Return apole, with an arm that reaches to the left."""
    return join(panel((-0.14, 0.14), (0, 7.2), GREY), panel((0, reach), (6.8, 7.0), GREY))


@cache
def stop_sign() -> Mesh:
    dot = 0.1
    dots = [
        panel(
            (0.75 - dot * (column + 1), 0.75 - dot * column),
            (3.65 - 0.14 * (row + 1), 3.65 - 0.14 * row),
            WHITE,
            lit=True,
        )
        for row, line in enumerate(_LETTERS)
        for column, mark in enumerate(line)
        if mark == "#"
    ]
    plate = (
        disc((0, 3.3), 1.2, WHITE, sides=8),
        disc((0, 3.3), 1.1, (206, 28, 36), lit=True, sides=8),
    )
    return join(*plate, *dots)


@cache
def post() -> Mesh:
    return panel((-0.07, 0.07), (0, 2.6), GREY)


@cache
def parking_sign() -> Mesh:
    blue: Colour = (36, 84, 176)
    return join(
        post(),
        panel((-0.5, 0.5), (2.4, 3.6), blue),
        disc((-0.02, 3.17), 0.27, WHITE, sides=8),
        disc((-0.02, 3.17), 0.12, blue, sides=6),
        panel((0.1, 0.26), (2.55, 3.42), WHITE),
    )


@cache
def cones(count: int, spacing: float, slant: float = 0.0) -> Mesh:
    """Return a row of cones across the road.

    With `slant`, each stands that much beyond the one to its right.
    """
    cone = join(
        panel((-0.4, 0.4), (0, 0.1), BLACK),
        card([(-0.32, 0.1), (0.32, 0.1), (0.06, 1.15), (-0.06, 1.15)], ORANGE),
        card([(-0.21, 0.55), (0.21, 0.55), (0.16, 0.76), (-0.16, 0.76)], WHITE),
    )
    places = [index - (count - 1) / 2 for index in range(count)]
    places.sort(key=lambda place: -place * slant)
    return join(*(cone.placed(place * slant, place * spacing) for place in places))


@cache
def barrier(half_width: float) -> Mesh:
    stripes = round(half_width / 0.35)
    step = 2 * half_width / stripes
    return join(
        *(
            panel((y - 0.07, y + 0.07), (0, 1.7), GREY)
            for y in (0.3 - half_width, half_width - 0.3)
        ),
        *(
            panel(
                (i * step - half_width, (i + 1) * step - half_width),
                z,
                (ORANGE, WHITE)[(i + row) % 2],
            )
            for row, z in enumerate(((0.45, 0.9), (1.15, 1.6)))
            for i in range(stripes)
        ),
    )


@cache
def crate() -> Mesh:
    wood: Colour = (204, 160, 100)
    straps = (
        panel((y - 0.05, y + 0.05), (0, 1.05), shade(wood, 0.55), -0.6) for y in (-0.35, 0.35)
    )
    return join(box((-0.6, 0.6), 0.65, (0, 1.05), wood), *straps)


@cache
def bump(half_width: float) -> Mesh:
    step = half_width / 4
    colours: tuple[Colour, Colour] = ((250, 208, 30), BLACK)
    blocks = (box((-0.8, 0.8), step / 2, (0, 0.26), colours[i % 2], (0.5, 0)) for i in range(8))
    return join(*(block.placed(0, (i - 3.5) * step) for i, block in enumerate(blocks)))


@cache
def tree(kind: int) -> Mesh:
    leaves: Colour = ((62, 108, 58), (84, 122, 60), (48, 92, 64))[kind]
    trunk = panel((-0.18, 0.18), (0, 3), (88, 66, 50))
    if kind == 2:
        tiers = ((1.7, 1.5, 0.85), (1.3, 3.0, 1.0), (0.9, 4.4, 1.15))
        return join(
            trunk,
            *(
                card([(-w, z), (w, z), (0.03, z + 2.5), (-0.03, z + 2.5)], shade(leaves, f))
                for w, z, f in tiers
            ),
        )
    return join(
        trunk,
        disc((0, 4.0), (1.8, 1.7), leaves),
        disc((0.4, 4.5), 1.15, shade(leaves, 1.18), sides=8),
    )


@cache
def street_lamp(night: bool) -> Mesh:
    head = disc((0, 6.1), (0.36, 0.2), (255, 244, 214) if night else WHITE, lit=night, sides=6)
    return join(panel((-0.07, 0.07), (0, 6), shade(GREY, 0.8)), head)


@cache
def building(storeys: int, wall: Colour, night: bool) -> Mesh:
    """Return a building 12 m along the road and 10 m deep. Up to two storeys, it is a house."""
    height = storeys * _STOREY
    parts = [box((-6, 6), 5, (0, height), wall)]
    for storey in range(storeys):
        z = (storey * _STOREY + 1.1, storey * _STOREY + 2.5)
        for index, middle in enumerate((-3.2, 0, 3.2)):
            lit = night and (storey * 2 + index + wall[0]) % 3 == 0
            glass: Colour = (200, 184, 140) if lit else (74, 92, 112)
            pane = panel((middle - 0.9, middle + 0.9), z, glass, lit=lit)
            parts += [flanks(pane, 5), pane.placed(-6, 0)]
    if storeys <= 2:
        roof = box((-5.4, 5.4), 6.4, (height, height + 2.4), (104, 84, 80), (5.3, 1.5))
        parts.append(roof.placed(0, 0, math.pi / 2))
    return join(*parts)


@cache
def cloud(colour: Colour) -> Mesh:
    puffs = (((0, 0), (44, 8)), ((12, 7), (22, 9)), ((-14, 5), (18, 7)))
    return join(*(disc(centre, radii, colour, lit=True, sides=12) for centre, radii in puffs))


def _car(paint: Colour) -> Mesh:
    return join(
        box((-2.2, 2.2), 0.98, (0.3, 1.0), paint),
        box((-1.8, 1.1), 0.92, (1.0, 1.52), _GLASS, (0.45, 0.14)),
        box((-1.36, 0.66), 0.79, (1.52, 1.6), paint, (0.1, 0.04)),
    )


def _van(kind: str, paint: Colour) -> Mesh:
    length, half, height = VEHICLES[kind]
    end = length / 2
    parts = [box((-end, end), half, (0.35, height), paint)]
    panes = [end - 1.4 - 1.3 * i for i in range(6 if kind in ("Bus", "School bus") else 1)]
    parts += [flanks(panel((x, x + 1.05), (1.5, 2.3), _GLASS), half) for x in panes]
    if kind == "Truck":
        parts.append(panel((-half + 0.12, half - 0.12), (1.1, height - 0.12), WHITE, -end))
        parts.append(panel((-0.04, 0.04), (1.1, height - 0.12), GREY, -end))
    elif kind == "Construction vehicle":
        for y in (-1.05, -0.3, 0.45):
            slant = [(y, 1.25), (y + 0.32, 1.25), (y + 0.62, 2.3), (y + 0.3, 2.3)]
            parts.append(card(slant, BLACK, -end))
    else:
        parts.append(panel((-half + 0.25, half - 0.25), (1.6, height - 0.45), _GLASS, -end))
    if kind in ("School bus", "Emergency vehicle"):
        stripe = BLACK if kind == "School bus" else (214, 40, 44)
        parts.append(panel((-half, half), (1.2, 1.42), stripe, -end))
        parts.append(flanks(panel((-end, end), (1.2, 1.42), stripe), half))
    if kind == "Emergency vehicle":
        parts.append(panel((-0.9, 0.9), (height, height + 0.36), (40, 110, 255), -end, lit=True))
    return join(*parts)
