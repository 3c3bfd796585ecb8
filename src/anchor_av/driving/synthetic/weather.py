"""Weather and time of day: how a scene is lit, and what its context is called."""

from dataclasses import dataclass
from random import Random

import numpy as np

from anchor_av.driving.data.panorama import Floats
from anchor_av.driving.synthetic.shapes import Colour

_HEADLIGHT_METRES = 42


@dataclass(frozen=True)
class Sky:
    weather: str
    daytime: str
    visibility: str
    zenith: Colour
    horizon: Colour
    brightness: float
    # At this distance, haze has taken 63% of a thing's colour.
    sight_metres: float
    clouds: int = 0
    cloud_colour: Colour = (250, 250, 252)

    @property
    def night(self) -> bool:
        return self.daytime == "Night"

    def seen(self, paints: Floats, metres: Floats) -> Floats:
        """The colours of paints at these distances. Lamps shine through darkness and haze."""
        lit = paints[:, 3]
        light = self.brightness + self.night * 0.62 * np.exp(-((metres / _HEADLIGHT_METRES) ** 2))
        colours = paints[:, :3] * np.where(lit, 1, light)[:, None]
        clear = np.exp(-((metres / self.sight_metres) ** 1.5) * np.where(lit, 0.12, 1))[:, None]
        return np.asarray(np.clip(colours * clear + (1 - clear) * self.horizon, 0, 255))


_SKIES = {
    Sky("Sunny", "Day", "Clear", (52, 122, 220), (184, 214, 240), 1.08, 330): 28,
    Sky("Fair", "Day", "Clear", (126, 168, 216), (226, 226, 224), 1.0, 280, 6): 12,
    Sky(
        "Cloudy", "Day", "Clear", (146, 154, 168), (204, 208, 214), 0.9, 240, 12, (180, 185, 194)
    ): 18,
    Sky(
        "Rainy", "Day", "Reduced", (92, 102, 118), (150, 158, 168), 0.76, 120, 9, (108, 116, 130)
    ): 11,
    Sky("Fog", "Day", "Limited", (190, 194, 198), (204, 206, 208), 0.92, 62): 8,
    Sky("Fair", "Night", "Reduced", (6, 9, 26), (26, 32, 58), 0.28, 220): 14,
    Sky("Rainy", "Night", "Limited", (12, 14, 22), (34, 38, 50), 0.25, 120): 6,
    Sky("Fog", "Night", "Poor", (46, 48, 56), (66, 68, 74), 0.28, 62): 3,
}


def draw_sky(rng: Random) -> Sky:
    return rng.choices(list(_SKIES), list(_SKIES.values()))[0]
