"""A scene: who is where, what the ego does, and why."""

from dataclasses import dataclass, field, replace
from random import Random

from anchor_av.driving.records import Element, Intent
from anchor_av.driving.synthetic.ego import Drive
from anchor_av.driving.synthetic.roads import Road
from anchor_av.driving.synthetic.shapes import Mesh

# Markings are painted first, then buildings, then all else from far to near.
MARKING, BACKDROP, STANDING = 0, 1, 2
# From the rear axle to the front bumper, and a margin.
NOSE = 4.8
_CATEGORIES = {
    "vulnerable user": ("Pedestrian", "Cyclist", "Motorcyclist"),
    "traffic control": (
        "Traffic light",
        "Sign",
        "Stop line",
        "Cross walk",
        "Bump",
        "Temporary control",
    ),
    "obstacle": ("Object", "Animal"),
}
_START_SPEED, _START_SECONDS = 8.0, 5.0


@dataclass(frozen=True)
class Actor:
    mesh: Mesh
    along: float = 0.0
    left: float = 0.0
    # Along the road and to the left, in metres a second.
    velocity: tuple[float, float] = (0.0, 0.0)
    heading: float = 0.0
    scale: float = 1.0
    layer: int = STANDING
    # What is said of it, if the decision rests on it. Its box and mask come from the picture.
    label: Element | None = None


@dataclass
class Script:
    """The road, the ego's past and the distance to `mark` are drawn before the situation is."""

    rng: Random
    drive: Drive
    intent: Intent
    # Where the ego's nose would come to rest, were it to stop.
    mark: float
    actors: list[Actor] = field(default_factory=list)
    events: list[str] = field(default_factory=list)
    lateral: str = "LANE_KEEPING"
    reason: str = ""
    cluster: str = "others"
    # Whether other traffic would change the right action if it came into the next lane.
    needs_next_lane: bool = False

    @property
    def road(self) -> Road:
        return self.drive.road

    @property
    def moving(self) -> bool:
        return self.drive.speed > 0

    def stop(self, cause: str, cluster: str) -> None:
        effect = "must stop short of it" if self.moving else "must keep waiting"
        self.decide(f"{cause}, so the ego {effect}.", cluster, target_speed=0.0)

    def go(self, cause: str, cluster: str) -> None:
        if self.moving:
            self.decide(f"{cause}, so the ego can hold its speed.", cluster)
        else:
            start = {"target_speed": _START_SPEED, "seconds": _START_SECONDS}
            self.decide(f"{cause}, so the ego can move off.", cluster, **start)

    def decide(self, reason: str, cluster: str, **changes: float) -> None:
        self.reason, self.cluster = reason, cluster
        self.drive = replace(self.drive, **changes)  # type: ignore[arg-type]


def label(kind: str, implication: str, **attributes: str) -> Element:
    """An element. Ranks follow the order in which they join the script."""
    category = next((name for name, kinds in _CATEGORIES.items() if kind in kinds), "vehicle")
    fields = {"category": category, "type": kind, "box": (0, 0, 0, 0), "implication": implication}
    return Element.model_validate(fields | attributes)
