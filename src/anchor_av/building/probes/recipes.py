"""The few values from which a probe and its clip can always be made again."""

from dataclasses import dataclass, replace
from random import Random

from anchor_av.building.probes.mixing import Mixer
from anchor_av.building.probes.questions import Probe, as_item
from anchor_av.building.probes.stage import OPTIONS, Stage
from anchor_av.building.probes.tasks.registry import TASKS
from anchor_av.core.items import Item

_USUAL_SECONDS = (8, 12)


@dataclass(frozen=True)
class Recipe:
    """Item `index` of a task under a seed. Without `seconds`, its length is drawn too.

    With `misleading`, the file opens with a twin of the scene in which another option is right,
    and the item's segment leaves that out. It exposes a route that shows the whole file.
    """

    task: str
    seed: int
    index: int
    seconds: float | None = None
    name: str | None = None
    open_question: bool = False
    misleading: bool = False

    @property
    def group(self) -> str:
        """Shared by the lengths of one item, which have the same question and answer."""
        return f"{self.task}-{self.seed}-{self.index:04}"

    @property
    def id(self) -> str:
        return self.name or self.group + ("" if self.seconds is None else f"-{self.seconds:g}s")

    @property
    def file_seconds(self) -> float:
        return self._scene_seconds * (2 if self.misleading else 1)

    @property
    def _scene_seconds(self) -> float:
        return self.seconds or Random(f"{self.group} length").randint(*_USUAL_SECONDS)

    def plan(self) -> Probe:
        plan, stage = TASKS[self.task].plan, Stage(self.group, self._scene_seconds)
        probe = plan(stage)
        if self.misleading:
            twin = plan(Stage(self.group, self._scene_seconds, (stage.right + 1) % OPTIONS))
            probe = replace(probe, lead_in=twin.scene)
        return replace(probe, options=()) if self.open_question else probe

    def item(self, mixer: Mixer) -> Item:
        return as_item(self.plan(), mixer, id=self.id, task=self.task, group=self.group)
