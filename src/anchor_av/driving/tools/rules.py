"""The tools that need no model."""

from collections.abc import Iterator

from anchor_av.building.workshop import Workshop
from anchor_av.driving.motion import motion_of
from anchor_av.driving.plans import consistency, repaired_plan
from anchor_av.driving.records import Annotation, Element
from anchor_av.driving.tools.frames import Sheet
from anchor_av.driving.tools.lights import light_colour
from anchor_av.driving.tools.location import direction, split_location
from anchor_av.driving.tools.notes import is_open, is_settled
from anchor_av.driving.tools.pictures import pixels_of
from anchor_av.driving.tools.tasks import Finding, Task, Tool, Wish, value_of
from anchor_av.driving.vocabulary import attributes_of, fine_type

_SPEEDS = {
    "stop": "stops or stays",
    "accelerate": "speeds up",
    "decelerate": "slows down",
    "keep": "holds its speed",
}
_PATHS = {"left_turn": "turns left", "right_turn": "turns right", "straight": "does not turn"}


class Lights(Tool):
    name, fields = "lights", ("content",)

    def takes(self, element: Element) -> bool:
        return fine_type(element.type) == "Traffic light"

    def find(self, task: Task, workshop: Workshop) -> Finding:
        colour = light_colour(pixels_of(task.sheet), task.element)
        if colour is None:
            return Finding(flag="No one colour is lit in this light. Give its state.")
        if colour == "yellow":
            return Finding(flag="This light looks yellow. Give its state.", guess=colour)
        return Finding({"content": colour})


class Location(Tool):
    name, fields = "location", ("location",)

    def takes(self, element: Element) -> bool:
        return "location" in attributes_of(element.type)

    def labelled(self, annotation: Annotation, place: int | None, name: str) -> bool:
        return bool(split_location(value_of(annotation, place, name))[0])

    def find(self, task: Task, workshop: Workshop) -> Finding:
        _, lane = split_location(task.element.location)
        return Finding(
            {"location": f"{direction(task.element.box, task.sheet.size)} {lane}".strip()}
        )


class Consistency(Tool):
    """It alone reads the logged future, and it writes no label."""

    name, fields, of_elements = "consistency", (), False

    def __init__(self, *, repairs: bool) -> None:
        self._repairs = repairs

    def tasks(self, sheet: Sheet, wish: Wish) -> Iterator[Task]:
        judged = consistency(sheet.repair or sheet.annotation.plan, sheet.frame)
        if judged or is_open(sheet.annotation, self.name, None):
            yield Task(sheet, None, ())

    def find(self, task: Task, workshop: Workshop) -> Finding:
        sheet = task.sheet
        plan = sheet.repair or sheet.annotation.plan
        conflict = _conflict(plan, sheet)
        may_repair = self._repairs and not is_settled(sheet.annotation, self.name, None, conflict)
        if may_repair and (repair := repaired_plan(plan, sheet.frame)):
            return Finding(flag=_conflict(repair, sheet), repair=repair)
        return Finding(flag=conflict)


def _conflict(plan: str | None, sheet: Sheet) -> str | None:
    """It quotes the plan, so that settling one plan's conflict does not settle another's."""
    found, motion = consistency(plan, sheet.frame), motion_of(sheet.frame)
    if found is None or motion is None or found.agrees:
        return None
    axes = ((_SPEEDS[motion.lon], found.longitudinal), (_PATHS[motion.lat], found.lateral))
    driven = " and ".join(wording for wording, agrees in axes if not agrees)
    return f'The plan is "{plan}", but in the log the ego {driven}.'
