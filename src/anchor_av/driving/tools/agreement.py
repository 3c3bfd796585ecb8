"""How often each tool agrees with the labels that frames already have. Nothing is written."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from anchor_av.building.pipeline import Pipeline
from anchor_av.core.errors import Problem
from anchor_av.driving import vocabulary
from anchor_av.driving.chain.target import reference_chain
from anchor_av.driving.data.masks import to_pixels
from anchor_av.driving.evaluation.judging import RUBRICS, Passage, judged, passages
from anchor_av.driving.motion import speeds
from anchor_av.driving.plans import consistency, parse_plan
from anchor_av.driving.records import Annotation, Chain, Sample, Sighting, Style
from anchor_av.driving.tools.base import OpenFrame, Tool, ToolResult, ToolTask, is_click, value_of
from anchor_av.driving.tools.rules import split_location
from anchor_av.models.base import Model
from anchor_av.reporting.tables import Cell, EstimateCell, Table
from anchor_av.scoring.intervals import Observation, estimate
from anchor_av.scoring.judges.panel import decide_cases

_COLOURS = ("red", "green", "yellow")
_READINGS = (*_COLOURS, "unclear", "failed")
_TO_A_PERSON: Literal["person"] = "person"
# A share from 0 to 1; None for a failure.
Mark = float | Literal["person"] | None


def trials(tool: Tool, sheets: Sequence[OpenFrame], *, judged: bool) -> list[ToolTask]:
    """What the tool can be tried on. Only a judge can compare two implications."""
    if tool.name == "implications" and not judged:
        return []
    tasks = [
        task
        for sheet in sheets
        for task in tool.tasks(sheet, lambda _sheet, _place, _name, labelled: labelled)
        if tool.ready(task) and (tool.name != "lights" or _colour(task))
    ]
    return tasks + [_clicked(task) for task in tasks] if tool.name == "masks" else tasks


class Agreement:
    """Each tool gets the other labels of a frame as they are, so that no error carries over."""

    def __init__(self, tools: Sequence[Tool], workshop: Pipeline, judges: Sequence[Model]) -> None:
        self._tools, self._workshop, self._judges = tools, workshop, judges
        self._marks: dict[str, dict[str, list[tuple[str, Mark]]]] = {t.name: {} for t in tools}
        self._colours: Counter[tuple[str | None, str]] = Counter()

    def add(self, sheets: Sequence[OpenFrame], _problems: list[Problem]) -> None:
        for tool in self._tools:
            tasks = trials(tool, sheets, judged=bool(self._judges))
            # A context label that was left in place would vote.
            asked = list(dict.fromkeys(task.sheet for task in tasks))
            blank = {sheet: _without_context(sheet) for sheet in asked if tool.name == "context"}
            given = {t: replace(t, sheet=blank.get(t.sheet, t.sheet)) for t in tasks}
            found = dict(tool.run(list(given.values()), list(blank.values()), self._workshop))
            findings = {task: found.get(own) for task, own in given.items()}
            for task, finding in findings.items():
                for measure, mark in _compared(tool.name, task, finding):
                    self._note(tool.name, measure, task, mark)
                if tool.name == "lights":
                    self._colours[_colour(task), _reading(finding)] += 1
            if self._judges and tool.name in ("implications", "rationale"):
                self._judge(tool.name, findings)

    @property
    def complete(self) -> bool:
        every = (marks for measures in self._marks.values() for marks in measures.values())
        return all(mark is not None for marks in every for _, mark in marks)

    def tables(self) -> Iterator[Table]:
        rows: list[list[Cell]] = []
        for tool, measures in self._marks.items():
            for measure, marks in (measures or {"nothing to compare": []}).items():
                found = estimate(
                    (
                        Observation(scene, number, mark)
                        for number, (scene, mark) in enumerate(marks)
                        if not isinstance(mark, str)
                    ),
                    (0, 1),
                )
                left = len(marks) - found.attempted
                rows.append(
                    [tool, measure, EstimateCell(found, "percent"), len(marks), left, found.failed]
                )
        notes = [
            "Agreement is over what a tool decided: what it leaves to a person, and what failed, "
            "are counted apart. Under it are the 95% interval, given ten scenes; how many were "
            "compared, of those tried; and in how many scenes."
        ]
        if "implications" in self._marks and not self._judges:
            notes.append("Implications and rationales are compared only with --judge.")
        columns = ["Tool", "Measure", "Agreement", "Labels", "To a person", "Failed"]
        yield Table("agreement", "Agreement with the labels", columns, rows, 2, notes, True)
        if self._colours:
            rows = [[own, *(self._colours[own, read] for read in _READINGS)] for own in _COLOURS]
            notes = ["Yellow and unclear lights go to a person."]
            columns = ["Label", *(f"Read {name}" for name in _COLOURS), "Unclear", "Failed"]
            yield Table("light-colours", "Light colours", columns, rows, 1, notes, True)

    def _note(self, tool: str, measure: str, task: ToolTask, mark: Mark) -> None:
        self._marks[tool].setdefault(measure, []).append((task.sheet.frame.scene_id, mark))

    def _judge(self, tool: str, findings: dict[ToolTask, ToolResult | None]) -> None:
        asked = {t: f for t, f in findings.items() if t.fields != ("plan",)}
        texts = {task: _passage(task, finding) for task, finding in asked.items() if finding}
        cases = (case for text in texts.values() for case in text.cases())
        prompts, caller = self._workshop.prompts, self._workshop.caller
        decide_cases(self._judges, cases, prompts, caller, RUBRICS)
        names = [judge.name for judge in self._judges]
        for task in asked:
            mark = judged(texts[task], names, caller.store).both if task in texts else None
            self._note(tool, "cause and effect, judged", task, mark)


def _compared(tool: str, task: ToolTask, finding: ToolResult | None) -> Iterator[tuple[str, Mark]]:
    annotation, frame = task.sheet.annotation, task.sheet.frame
    if tool == "consistency" and (found := consistency(annotation.plan, frame)):
        yield "labelled plan with the trajectory", float(found.agrees)
    if "plan" in task.fields:
        v0 = speeds(frame).v0
        label = parse_plan(annotation.plan, v0)
        said = parse_plan(finding.values["plan"], v0) if finding else None
        if label.speed:
            yield "plan, longitudinal", float(label.speed == said.speed) if said else None
        if label.lateral:
            yield "plan, lateral", float(label.lateral == said.lateral) if said else None
    for name in task.fields:
        if name in ("implication", "reason", "plan"):
            continue
        measure = {"location": "direction", "mask": "IoU, from its box"}.get(name, name)
        if name == "mask" and is_click(task.element):
            measure = "IoU, from a click"
        if finding is None:
            yield measure, None
        elif name not in finding.values:
            yield measure, _TO_A_PERSON
        else:
            yield measure, float(_likeness(tool, task, name, finding))


def _likeness(tool: str, task: ToolTask, name: str, finding: ToolResult) -> float:
    label, said = value_of(task.sheet.annotation, task.place, name), finding.values[name]
    if tool == "masks":
        first, second = to_pixels(label), to_pixels(said)
        return float(np.count_nonzero(first & second) / np.count_nonzero(first | second))
    if tool == "lights":
        return bool(_colour(task) == said)
    if tool == "location":
        return len({vocabulary.direction_of(split_location(one)[0]) for one in (label, said)}) == 1
    if tool == "signs" and (kind := vocabulary.content_label(label)) != "other":
        return kind == vocabulary.content_label(said)
    return vocabulary.same_label(label, said)


def _colour(task: ToolTask) -> str | None:
    """The one colour that a light's label names."""
    said = vocabulary.words(task.element.content or "").replace("amber", "yellow").split()
    named = [colour for colour in _COLOURS if colour in said]
    return named[0] if len(named) == 1 else None


def _reading(finding: ToolResult | None) -> str:
    return finding.values.get("content", finding.guess or "unclear") if finding else "failed"


def _clicked(task: ToolTask) -> ToolTask:
    """The element as a click on the pixel of its mask that is nearest the middle."""
    sheet = task.sheet
    alone = Annotation(elements=(task.element,))
    (seen,) = reference_chain(Sample(sheet.frame, alone, sheet.picture, sheet.size)).sightings
    assert seen.point is not None
    elements = tuple(
        element.model_copy(update={"box": (*seen.point, 0, 0)}) if place == task.place else element
        for place, element in enumerate(sheet.annotation.elements)
    )
    annotation = sheet.annotation.model_copy(update={"elements": elements})
    return replace(task, sheet=replace(sheet, annotation=annotation))


def _without_context(sheet: OpenFrame) -> OpenFrame:
    return replace(sheet, annotation=sheet.annotation.model_copy(update={"context": {}}))


def _passage(task: ToolTask, finding: ToolResult) -> Passage:
    """As the judges of `predict` see it."""
    if task.place is None:
        chain, pairs = Chain(reason=finding.values["reason"]), {}
    else:
        sighting = Sighting(type=task.element.type, implication=finding.values["implication"])
        chain, pairs = Chain(sightings=(sighting,)), {task.place: 0}
    return next(passages(task.sheet.annotation, chain, pairs, Style()))
