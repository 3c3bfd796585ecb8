"""Fill in annotations with tools: `anchor drive annotate`."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from anchor_av.building.folder import open_pipeline
from anchor_av.building.pipeline import Pipeline
from anchor_av.core.errors import DataError, MediaError, Problem, SetupError
from anchor_av.core.settings import as_list, require_positive
from anchor_av.driving.data.layout import find_frames
from anchor_av.driving.tools.agreement import Agreement, trials
from anchor_av.driving.tools.base import OpenFrame, Question, Tool, ToolTask, in_scenes, read_sheets
from anchor_av.driving.tools.filling import Filling, require_notes, to_fill
from anchor_av.driving.tools.outlines import Masks, Outliner
from anchor_av.driving.tools.rules import ConsistencyTool, Lights, LocationTool
from anchor_av.driving.tools.vision import (
    ContextTool,
    Implication,
    Rationale,
    SignText,
    VehicleType,
)
from anchor_av.models.base import Model
from anchor_av.models.segmenting.registry import open_segmenter
from anchor_av.reporting.cells import Cell
from anchor_av.reporting.funnel import funnel_tables
from anchor_av.reporting.money import DRY_RUN, estimate_table, usage_tables
from anchor_av.reporting.outputs import write_output
from anchor_av.reporting.report import Report
from anchor_av.reporting.tables import Table
from anchor_av.reporting.views.html import render_tables
from anchor_av.running.config import Config
from anchor_av.running.estimates import CostEstimator
from anchor_av.running.limits import RequestSize, request_size
from anchor_av.running.models import ModelPool
from anchor_av.running.prompts import Prompts
from anchor_av.running.runner import Runner

_MODEL, _SEGMENTER = "--model", "--segmenter"
_NEEDS = {
    Masks.name: _SEGMENTER,
    Lights.name: None,
    LocationTool.name: None,
    ContextTool.name: _MODEL,
    VehicleType.name: _MODEL,
    SignText.name: _MODEL,
    Implication.name: _MODEL,
    Rationale.name: _MODEL,
    ConsistencyTool.name: None,
}


def chosen_names(asked: str | Iterable[str], model: str | None, segmenter: str | None) -> list[str]:
    """Return, by default, every tool that has what it needs."""
    names = {part.strip().casefold() for name in as_list(asked) for part in name.split(",")} - {""}
    if unknown := names - _NEEDS.keys():
        raise SetupError(f"There is no tool {min(unknown)!r}. Choose from {', '.join(_NEEDS)}.")
    lacking = {need for need, given in ((_MODEL, model), (_SEGMENTER, segmenter)) if not given}
    if unable := sorted(name for name in names if _NEEDS[name] in lacking):
        raise SetupError(f"The tool {unable[0]} needs {_NEEDS[unable[0]]}. Give one.")
    return [n for n, need in _NEEDS.items() if (n in names if names else need not in lacking)]


def calls_models(names: Iterable[str]) -> bool:
    return any(_NEEDS[name] for name in names)


def open_tools(
    names: list[str],
    pool: ModelPool,
    config: Config,
    *,
    model: str | None,
    complex_model: str | None,
    simple_elements: int,
    segmenter: str | None,
    repair_plans: bool,
) -> list[Tool]:
    # Only the models that the named tools call are opened.
    tools: list[Tool] = [Lights(), LocationTool(), ConsistencyTool(repairs=repair_plans)]
    if segmenter and Masks.name in names:
        outliner = Outliner(segmenter, open_segmenter(segmenter, config.models).tracker)
        pool.add(outliner)
        tools.append(Masks(outliner))
    if model and any(_NEEDS[name] == _MODEL for name in names):
        simple = other = _seeing(model, pool)
        if (
            complex_model
            and complex_model != model
            and {Implication.name, Rationale.name} & {*names}
        ):
            other = _seeing(complex_model, pool)
        tools += [ContextTool(simple), VehicleType(simple), SignText(simple)]
        tools += [kind(simple, other, simple_elements) for kind in (Implication, Rationale)]
    by_name = {tool.name: tool for tool in tools}
    return [by_name[name] for name in names]


def _seeing(name: str, pool: ModelPool) -> Model:
    model = pool.chat(name)
    if "image" not in model.profile.inputs:
        raise SetupError(f"{name} does not take pictures. Choose a model that does.")
    return model


_REPLY_TOKENS = 50


class Estimating:
    def __init__(
        self,
        tools: Sequence[Tool],
        tasks: Callable[[Tool, Sequence[OpenFrame]], list[ToolTask]],
        prompts: Prompts,
        quotes: CostEstimator,
    ) -> None:
        self._tools, self._tasks, self._prompts, self._quotes = tools, tasks, prompts, quotes
        self._counts: Counter[str] = Counter()
        # One request of each kind stands for the others, whose pictures then need no decoding.
        self._sizes: dict[object, RequestSize] = {}

    def add(self, sheets: Sequence[OpenFrame], problems: list[Problem]) -> None:
        for tool in self._tools:
            for task in self._tasks(tool, sheets):
                self._counts[tool.name] += 1
                try:
                    if isinstance(tool, Question):
                        self._quote(tool, task)
                except MediaError as error:
                    problems.append(Problem(str(task.sheet.folder), None, str(error)))

    def tables(self) -> Iterator[Table]:
        rows: list[list[Cell]] = [[tool.name, self._counts[tool.name]] for tool in self._tools]
        notes = ["With what would wait or is stored already. Verdicts are not counted."]
        yield Table("tools", "Tools", ["Tool", "To do"], rows, 1, notes, headline=True)
        if self._quotes.estimates:
            yield estimate_table(self._quotes.estimates, _REPLY_TOKENS)

    def _quote(self, tool: Question, task: ToolTask) -> None:
        model, sheet = tool.model_for(task), task.sheet
        if (
            kind := (tool.name, model, sheet.size, len(sheet.annotation.elements))
        ) not in self._sizes:
            self._sizes[kind] = request_size(tool.request(task, self._prompts))
        self._quotes.add(model, tool.name, self._sizes[kind], _REPLY_TOKENS)


_PROBLEMS_SHOWN = 5


def annotate(
    data: str | Path,
    out: str | Path | None = None,
    *,
    tools: str | Iterable[str] = (),
    model: str | None = None,
    complex_model: str | None = None,
    simple_elements: int = 2,
    segmenter: str | None = None,
    redo: bool = False,
    repair_plans: bool = False,
    agreement: bool = False,
    judges: str | Iterable[str] = (),
    limit: int | None = None,
    concurrency: int = 8,
    batch: bool = False,
    max_cost: float | None = None,
    dry_run: bool = False,
    prompts: str | Path | None = None,
    config: str | Path | None = None,
) -> Report:
    """Fill in what the annotations under `data` lack, in place, and flag what needs a person.

    The same call again resumes, and buys nothing twice. A failed call raises nothing and writes no
    label; it is counted in the report, whose `complete` is then false.

    Args:
        data: A folder with frame folders anywhere under it.
        out: A folder for the stored calls and the report. It is needed if a model is called.
        tools: Of masks, lights, location, context, types, signs, implications, rationale and
            consistency. By default, all that have the model or the segmenter that they need.
        model: A vision model.
        complex_model: Writes the texts of frames with more than `simple_elements` elements.
        segmenter: SAM3 or a SAM 2, as `hf/NAME`.
        redo: Also replace what tools wrote, unless somebody has changed or reviewed it.
        repair_plans: Put the driven speed into `plan_repair.json` where a plan conflicts with it.
        agreement: Change nothing, and compare each tool with the labels that are there.
        judges: With `agreement`, they compare implications and rationales.
        limit: Take only the first so many frames.
        max_cost: The most dollars that `out` may have spent, earlier commands included.
        dry_run: Call and write nothing, and give an estimate as the report.

    Raises:
        AnchorError: It could not start.
    """
    require_positive(limit=limit)
    names, judges = chosen_names(tools, model, segmenter), as_list(judges)
    refusals = {
        f"--simple-elements is {simple_elements}. Give 0 or more.": simple_elements < 0,
        "--complex-model takes some frames from --model. Give both.": complex_model and not model,
        "--agreement changes nothing. Leave out --redo and --repair-plans.": agreement
        and (redo or repair_plans),
        "--repair-plans needs the tool consistency. Add it.": repair_plans
        and "consistency" not in names,
        "Judges only measure agreement. Add --agreement.": judges and not agreement,
        "Give -o a folder for the stored calls, so that none is bought twice.": calls_models(names)
        and not (out or dry_run),
    }
    if refusal := next((message for message, applies in refusals.items() if applies), None):
        raise SetupError(refusal)
    wish = to_fill(redo=redo)
    frames = _Frames(Path(data), limit, references=agreement)
    with Runner(
        concurrency=concurrency,
        batch=batch,
        max_cost=max_cost,
        dry_run=dry_run,
        prompts=prompts,
        config=config,
    ) as runner:
        opened = open_tools(
            names,
            runner.models,
            runner.config,
            model=model,
            complex_model=complex_model,
            simple_elements=simple_elements,
            segmenter=segmenter,
            repair_plans=repair_plans,
        )
        panel = runner.models.judges(judges)

        def to_do(tool: Tool, sheets: Sequence[OpenFrame]) -> list[ToolTask]:
            if agreement:
                return trials(tool, sheets, judged=bool(panel))
            return [task for sheet in sheets for task in tool.tasks(sheet, wish)]

        folder = Path(out) if out else None
        with open_pipeline(runner, "drive annotate", folder) as pipeline:
            if dry_run:
                report = frames.through(Estimating(opened, to_do, runner.prompts, runner.estimator))
                return replace(report, notices=(DRY_RUN, *report.notices))
            job = (
                Agreement(opened, pipeline, panel) if agreement else Filling(opened, pipeline, wish)
            )
            return _finished(frames.through(job), pipeline, folder)


class _Frames:
    """With `references`, only the frames whose labels a tool may be measured against."""

    def __init__(self, root: Path, limit: int | None, *, references: bool) -> None:
        self._problems: list[Problem] = []
        self._folders = find_frames(root, self._problems)[:limit]
        self._references = references
        self._passed_over: Counter[str] = Counter()

    def through(self, job: Filling | Agreement | Estimating) -> Report:
        for folders in in_scenes(self._folders):
            job.add(list(self._sheets(folders)), self._problems)
        faults = [problem for problem in self._problems if problem.severity != "warning"]
        notices = [f"{why}, and left out: {count}." for why, count in self._passed_over.items()]
        if faults:
            notices.append(f"Frames that cannot be read or written: {len(faults)}.")
            notices += map(str, faults[:_PROBLEMS_SHOWN])
        complete = not faults and (job.complete if isinstance(job, Agreement) else True)
        return Report({table.name: table for table in job.tables()}, tuple(notices), complete)

    def _sheets(self, folders: Sequence[Path]) -> Iterator[OpenFrame]:
        for sheet in read_sheets(folders, self._problems):
            if sheet is None:
                # Writing a context into one would also say that nothing in it matters.
                self._passed_over["Frames whose elements nobody has picked yet"] += 1
            elif self._references and sheet.annotation.labelled_by == "model":
                self._passed_over["Frames with a model's labels that nobody has reviewed"] += 1
            else:
                try:
                    require_notes(sheet)
                except DataError as error:
                    self._problems += error.problems
                else:
                    yield sheet


def _finished(report: Report, pipeline: Pipeline, out: Path | None) -> Report:
    # With the failures and the cost, and written if there is a folder.
    failures = [t for t in funnel_tables(pipeline.funnel, pipeline.reasons) if t.name == "dropped"]
    more = [
        *(replace(t, title="Failures", notes=t.notes if out else ()) for t in failures),
        *usage_tables([pipeline.caller.store]),
    ]
    report = replace(
        report,
        tables=report.tables | {table.name: table for table in more},
        complete=report.complete and not failures,
        path=out / "report.html" if out else None,
    )
    if out:
        write_output(out / "report.html", [render_tables(report, out.resolve().name)])
    return report
