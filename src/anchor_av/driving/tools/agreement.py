"""Measure how often each tool agrees with the labels that frames have. Nothing is written."""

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
from anchor_av.reporting.cells import Cell, EstimateCell
from anchor_av.reporting.tables import Table
from anchor_av.scoring.intervals import Observation, estimate
from anchor_av.scoring.judges.panel import decide_cases

_COLOURS = ("red", "green", "yellow")
_READINGS = (*_COLOURS, "unclear", "failed")
_TO_A_PERSON: Literal["person"] = "person"
# Agreement from 0 to 1, "person" if the tool left it to one, or None for a failure.
Score = float | Literal["person"] | None


def trials(tool: Tool, samples: Sequence[OpenFrame], *, judged: bool) -> list[ToolTask]:
    """Return the labelled tasks to try a tool on. Only a judge can compare two implications."""
    if tool.name == "implications" and not judged:
        return []
    tasks = [
        task
        for sample in samples
        for task in tool.tasks(sample, lambda _sheet, _place, _name, labelled: labelled)
        if tool.ready(task) and (tool.name != "lights" or _colour(task))
    ]
    return tasks + [_clicked(task) for task in tasks] if tool.name == "masks" else tasks


class Agreement:
    """Scores each tool on frames with their other labels intact, so no error carries over."""

    def __init__(self, tools: Sequence[Tool], pipeline: Pipeline, judges: Sequence[Model]) -> None:
        self._tools, self._pipeline, self._judges = tools, pipeline, judges
        self._scores: dict[str, dict[str, list[tuple[str, Score]]]] = {t.name: {} for t in tools}
        self._colours: Counter[tuple[str | None, str]] = Counter()

    def add(self, samples: Sequence[OpenFrame], _problems: list[Problem]) -> None:
        for tool in self._tools:
            tasks = trials(tool, samples, judged=bool(self._judges))
            # Context labels are removed, or they would take part in the vote.
            asked = list(dict.fromkeys(task.sheet for task in tasks))
            blank = {sample: _without_context(sample) for sample in asked if tool.name == "context"}
            given = {t: replace(t, sheet=blank.get(t.sheet, t.sheet)) for t in tasks}
            found = dict(tool.run(list(given.values()), list(blank.values()), self._pipeline))
            results = {task: found.get(sent) for task, sent in given.items()}
            for task, result in results.items():
                for measure, score in _compare(tool.name, task, result):
                    self._add_score(tool.name, measure, task, score)
                if tool.name == "lights":
                    self._colours[_colour(task), _reading(result)] += 1
            if self._judges and tool.name in ("implications", "rationale"):
                self._judge(tool.name, results)

    @property
    def complete(self) -> bool:
        every = (scores for measures in self._scores.values() for scores in measures.values())
        return all(score is not None for scores in every for _, score in scores)

    def tables(self) -> Iterator[Table]:
        rows: list[list[Cell]] = []
        for tool, measures in self._scores.items():
            for measure, scores in (measures or {"nothing to compare": []}).items():
                result = estimate(
                    (
                        Observation(scene, number, score)
                        for number, (scene, score) in enumerate(scores)
                        if not isinstance(score, str)
                    ),
                    (0, 1),
                )
                left = len(scores) - result.attempted
                rows.append(
                    [
                        tool,
                        measure,
                        EstimateCell(result, "percent"),
                        len(scores),
                        left,
                        result.failed,
                    ]
                )
        notes = [
            "Agreement is over what a tool decided: what it leaves to a person, and what failed, "
            "are counted apart. Under it are the 95% interval, given ten scenes; how many were "
            "compared, of those tried; and in how many scenes."
        ]
        if "implications" in self._scores and not self._judges:
            notes.append("Implications and rationales are compared only with --judge.")
        columns = ["Tool", "Measure", "Agreement", "Labels", "To a person", "Failed"]
        yield Table("agreement", "Agreement with the labels", columns, rows, 2, notes, True)
        if self._colours:
            rows = [[c, *(self._colours[c, read] for read in _READINGS)] for c in _COLOURS]
            notes = ["Yellow and unclear lights go to a person."]
            columns = ["Label", *(f"Read {name}" for name in _COLOURS), "Unclear", "Failed"]
            yield Table("light-colours", "Light colours", columns, rows, 1, notes, True)

    def _add_score(self, tool: str, measure: str, task: ToolTask, score: Score) -> None:
        self._scores[tool].setdefault(measure, []).append((task.sheet.frame.scene_id, score))

    def _judge(self, tool: str, results: dict[ToolTask, ToolResult | None]) -> None:
        asked = {t: f for t, f in results.items() if t.fields != ("plan",)}
        texts = {task: _passage(task, result) for task, result in asked.items() if result}
        cases = (case for text in texts.values() for case in text.cases())
        prompts, caller = self._pipeline.prompts, self._pipeline.caller
        decide_cases(self._judges, cases, prompts, caller, RUBRICS)
        names = [judge.name for judge in self._judges]
        for task in asked:
            score = judged(texts[task], names, caller.store).both if task in texts else None
            self._add_score(tool, "cause and effect, judged", task, score)


def _compare(tool: str, task: ToolTask, result: ToolResult | None) -> Iterator[tuple[str, Score]]:
    annotation, frame = task.sheet.annotation, task.sheet.frame
    if tool == "consistency" and (found := consistency(annotation.plan, frame)):
        yield "labelled plan with the trajectory", float(found.agrees)
    if "plan" in task.fields:
        v0 = speeds(frame).v0
        label = parse_plan(annotation.plan, v0)
        answer = parse_plan(result.values["plan"], v0) if result else None
        if label.speed:
            yield "plan, longitudinal", float(label.speed == answer.speed) if answer else None
        if label.lateral:
            yield "plan, lateral", float(label.lateral == answer.lateral) if answer else None
    for name in task.fields:
        if name in ("implication", "reason", "plan"):
            continue
        measure = {"location": "direction", "mask": "IoU, from its box"}.get(name, name)
        if name == "mask" and is_click(task.element):
            measure = "IoU, from a click"
        if result is None:
            yield measure, None
        elif name not in result.values:
            yield measure, _TO_A_PERSON
        else:
            yield measure, float(_similarity(tool, task, name, result))


def _similarity(tool: str, task: ToolTask, name: str, result: ToolResult) -> float:
    label, answer = value_of(task.sheet.annotation, task.index, name), result.values[name]
    if tool == "masks":
        first, second = to_pixels(label), to_pixels(answer)
        return float(np.count_nonzero(first & second) / np.count_nonzero(first | second))
    if tool == "lights":
        return bool(_colour(task) == answer)
    if tool == "location":
        return (
            len({vocabulary.direction_of(split_location(one)[0]) for one in (label, answer)}) == 1
        )
    if tool == "signs" and (kind := vocabulary.content_label(label)) != "other":
        return kind == vocabulary.content_label(answer)
    return vocabulary.same_label(label, answer)


def _colour(task: ToolTask) -> str | None:
    """Return the colour that a light's label names, if it names exactly one."""
    answer = vocabulary.words(task.element.content or "").replace("amber", "yellow").split()
    named = [colour for colour in _COLOURS if colour in answer]
    return named[0] if len(named) == 1 else None


def _reading(result: ToolResult | None) -> str:
    return result.values.get("content", result.guess or "unclear") if result else "failed"


def _clicked(task: ToolTask) -> ToolTask:
    """Return the task with its box replaced by a click on the most central pixel of the mask."""
    sample = task.sheet
    alone = Annotation(elements=(task.element,))
    (seen,) = reference_chain(Sample(sample.frame, alone, sample.picture, sample.size)).sightings
    assert seen.point is not None
    elements = tuple(
        element.model_copy(update={"box": (*seen.point, 0, 0)}) if index == task.index else element
        for index, element in enumerate(sample.annotation.elements)
    )
    annotation = sample.annotation.model_copy(update={"elements": elements})
    return replace(task, sheet=replace(sample, annotation=annotation))


def _without_context(sample: OpenFrame) -> OpenFrame:
    return replace(sample, annotation=sample.annotation.model_copy(update={"context": {}}))


def _passage(task: ToolTask, result: ToolResult) -> Passage:
    """Return the text as the judges of `predict` would see it."""
    if task.index is None:
        chain, pairs = Chain(reason=result.values["reason"]), {}
    else:
        sighting = Sighting(type=task.element.type, implication=result.values["implication"])
        chain, pairs = Chain(sightings=(sighting,)), {task.index: 0}
    return next(passages(task.sheet.annotation, chain, pairs, Style()))
