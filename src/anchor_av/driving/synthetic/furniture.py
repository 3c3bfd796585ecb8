"""What stands on and beside the road. Lights and signs are several times life size."""

import math
from functools import cache

from anchor_av.driving.synthetic.figures import ORANGE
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
    panel,
    shade,
)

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
    """A pole, with an arm that reaches to the left."""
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
    """A row across the road. With `slant`, each stands that much beyond the one to its right."""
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
    """Twelve metres along the road and ten deep. Up to two storeys, it is a house."""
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
