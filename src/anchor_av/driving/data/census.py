"""The statistics of a data set, counted a frame at a time."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from anchor_av.driving import vocabulary
from anchor_av.driving.motion import motion_class, speeds
from anchor_av.driving.plans import consistency, parse_plan
from anchor_av.driving.records import Annotation, Element, Frame, Sample
from anchor_av.reporting.metrics import written
from anchor_av.reporting.tables import Cell, Table
from anchor_av.scoring.conciseness import count_tokens

_ABSENT = "(none)"
_MOST_VALUES = 25
# Each line of the overview, and the line that it is a share of.
_OVERVIEW = {
    "Frames": None,
    "With a future": "Frames",
    "With rated trajectories": "Frames",
    "Annotated": "Frames",
    "With elements": "Annotated",
    "With a rationale": "Annotated",
    "With a repaired plan": "Annotated",
    "With a flag": "Annotated",
    "With a plan that can be checked": "Annotated",
    "Plans at odds with the motion": "With a plan that can be checked",
    "Elements": None,
    "With a mask": "Elements",
    "With an implication": "Elements",
}
# By table: its title, its fields, and the line of the overview that they are shares of.
_BREAKDOWNS = {
    "driving": ("Driving", ("intent", "motion", "cluster", "panorama"), "Frames"),
    "context": ("Context and events", (*vocabulary.CONTEXT, "event"), "Annotated"),
    "decisions": ("Decisions", ("elements", "plan speed", "plan path", "labelled by"), "Annotated"),
    "elements": (
        "Elements",
        ("category", "type", "rank", "direction", "state", "content"),
        "Elements",
    ),
}


@dataclass
class Census:
    scenes: set[str] = field(default_factory=set)
    totals: Counter[str] = field(default_factory=Counter)
    tokens: Counter[str] = field(default_factory=Counter)
    values: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))

    def count(self, sample: Sample) -> None:
        frame = sample.frame
        self.scenes.add(frame.scene_id)
        self._tally(
            {
                "Frames": True,
                "With a future": frame.future.pos_x,
                "With rated trajectories": frame.rated,
            }
        )
        size = "{} x {}".format(*sample.size)
        self._note(
            {
                "intent": frame.intent,
                "motion": motion_class(frame),
                "cluster": frame.cluster,
                "panorama": size,
            }
        )
        if sample.annotation:
            self._count_annotation(sample.annotation, frame)

    def add(self, other: "Census") -> None:
        self.scenes |= other.scenes
        self.totals += other.totals
        self.tokens += other.tokens
        for name, counts in other.values.items():
            self.values[name] += counts

    def tables(self) -> Iterator[Table]:
        totals = self.totals
        rows: list[list[Cell]] = [["Scenes", len(self.scenes), "", "", ""]]
        for name, whole in _OVERVIEW.items():
            share = _share(totals[name], totals[whole]) if whole else ""
            mean = f"{self.tokens[name] / totals[name]:.1f}" if self.tokens[name] else ""
            rows.append([name, totals[name], share, totals[whole] if whole else "", mean])
        columns = ["What", "Count", "Share", "Out of", "Mean tokens"]
        yield Table("overview", "Data set", columns, rows, 1, ["Tokens are those of cl100k_base."])
        for name, (title, fields, whole) in _BREAKDOWNS.items():
            if totals[whole]:
                rows = [row for one in fields for row in self._rows(one, totals[whole])]
                yield Table(name, title, ["Field", "Value", "Count", "Share"], rows, 2)

    def _rows(self, name: str, whole: int) -> Iterator[list[Cell]]:
        ranked = sorted(self.values[name].items(), key=lambda pair: (-pair[1], pair[0]))
        if rest := ranked[_MOST_VALUES:]:
            ranked[_MOST_VALUES:] = [(f"({len(rest)} more)", sum(count for _, count in rest))]
        return ([name, value, count, _share(count, whole)] for value, count in ranked)

    def _count_annotation(self, annotation: Annotation, frame: Frame) -> None:
        checked, plan = (
            consistency(annotation.plan, frame),
            parse_plan(annotation.plan, speeds(frame).v0),
        )
        self._tally(
            {
                "Annotated": True,
                "With elements": annotation.elements,
                "With a rationale": annotation.reason,
                "With a repaired plan": annotation.plan_repaired,
                "With a flag": annotation.flags,
                "With a plan that can be checked": checked,
                "Plans at odds with the motion": checked and not checked.agrees,
            }
        )
        self.tokens["With a rationale"] += count_tokens(annotation.reason or "")
        self._note(
            {dimension: annotation.context.get(dimension) for dimension in vocabulary.CONTEXT}
        )
        self._note({"plan speed": plan.speed, "plan path": plan.lateral})
        self._note({"elements": len(annotation.elements), "labelled by": annotation.labelled_by})
        self.values["event"].update(annotation.events or [_ABSENT])
        for element in annotation.elements:
            self._count_element(element)

    def _count_element(self, element: Element) -> None:
        self._tally(
            {
                "Elements": True,
                "With a mask": element.mask,
                "With an implication": element.implication,
            }
        )
        self.tokens["With an implication"] += count_tokens(element.implication or "")
        self._note(
            {
                "category": element.category,
                "type": vocabulary.fine_type(element.type),
                "rank": element.rank,
                "direction": vocabulary.direction_of(element.location),
                "state": element.state and vocabulary.behaviour_label(element.state),
                "content": element.content and vocabulary.content_label(element.content),
            }
        )

    def _tally(self, facts: dict[str, object]) -> None:
        self.totals.update(name for name, holds in facts.items() if holds)

    def _note(self, values: dict[str, object]) -> None:
        for name, value in values.items():
            self.values[name][_ABSENT if value is None else str(value)] += 1


def _share(count: int, whole: int) -> Cell:
    return written(count / whole, "percent") if whole else None
