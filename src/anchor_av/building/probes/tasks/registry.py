"""The tasks by name."""

from collections.abc import Callable
from dataclasses import dataclass

from anchor_av.building.probes.questions import Probe
from anchor_av.building.probes.stage import Stage
from anchor_av.building.probes.tasks import audio, joint, visual


@dataclass(frozen=True)
class Task:
    plan: Callable[[Stage], Probe]
    spoken: bool = False


# The modalities take turns, so that even three items have one of each.
TASKS = {
    "colour": Task(visual.colour),
    "speech": Task(audio.speech, spoken=True),
    "timing": Task(joint.timing, spoken=True),
    "motion": Task(visual.motion),
    "correction": Task(audio.correction, spoken=True),
    "link": Task(joint.link, spoken=True),
    "counting": Task(visual.counting),
    "sound": Task(audio.sound),
    "source": Task(joint.source),
    "order": Task(visual.order),
}
