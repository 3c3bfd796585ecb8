"""`anchor drive annotate`."""

import io
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path

from anchor_av.building.workshop import Workshop
from anchor_av.core.errors import DataError, Problem, SetupError
from anchor_av.driving.data.layout import find_frames
from anchor_av.driving.tools.agreement import Agreement, trials
from anchor_av.driving.tools.choosing import calls_models, chosen_names, open_tools
from anchor_av.driving.tools.estimating import Estimating
from anchor_av.driving.tools.filling import Filling, to_fill
from anchor_av.driving.tools.frames import Sheet, in_scenes, read_sheets
from anchor_av.driving.tools.notes import require_notes
from anchor_av.driving.tools.tasks import Task, Tool
from anchor_av.formats.files.atomic import replacing
from anchor_av.reporting.funnel import funnel_tables
from anchor_av.reporting.money import bill_tables
from anchor_av.reporting.report import Report
from anchor_av.reporting.views.html import render_tables
from anchor_av.running.calls import Caller, Pace
from anchor_av.running.config import read_config
from anchor_av.running.database import FILE_NAME
from anchor_av.running.prompts import Prompts
from anchor_av.running.store import open_store
from anchor_av.workflows.casting import Cast, listed
from anchor_av.workflows.estimating import Quotes
from anchor_av.workflows.evaluation import require_positive
from anchor_av.workflows.reports import write_output

_REPORT, _DROPPED = "report.html", "dropped.jsonl"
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
    names, judges = chosen_names(tools, model, segmenter), listed(judges)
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
    pace, wish = Pace(concurrency, batch, max_cost), to_fill(redo=redo)
    configured, templates = read_config(config), Prompts(prompts)
    frames = _Frames(Path(data), limit, references=agreement)
    with Cast(configured, dry_run=dry_run) as cast:
        opened = open_tools(
            names,
            cast,
            configured,
            model=model,
            complex_model=complex_model,
            simple_elements=simple_elements,
            segmenter=segmenter,
            repair_plans=repair_plans,
        )
        panel = cast.judges(judges)

        def to_do(tool: Tool, sheets: Sequence[Sheet]) -> list[Task]:
            if agreement:
                return trials(tool, sheets, judged=bool(panel))
            return [task for sheet in sheets for task in tool.tasks(sheet, wish)]

        if dry_run:
            report = frames.through(Estimating(opened, to_do, templates, Quotes(batch)))
            notices = ("Dry run: nothing was called or written.", *report.notices)
            return replace(report, notices=notices)
        folder = Path(out) if out else None
        with _workshop(folder, cast, templates, pace) as workshop:
            job = (
                Agreement(opened, workshop, panel) if agreement else Filling(opened, workshop, wish)
            )
            return _finished(frames.through(job), workshop, folder)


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

    def _sheets(self, folders: Sequence[Path]) -> Iterator[Sheet]:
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


@contextmanager
def _workshop(out: Path | None, cast: Cast, prompts: Prompts, pace: Pace) -> Iterator[Workshop]:
    if out:
        _require_own_folder(out)
    with open_store(out, "create", build="drive annotate") as store:
        caller = Caller(store, cast.models, pace)
        with replacing(out / _DROPPED) if out else nullcontext(io.BytesIO()) as dropped:
            yield Workshop(caller, cast.footage, prompts, dropped)
        if cast.models:
            caller.log_tally()


def _require_own_folder(out: Path) -> None:
    """The store refuses the folders of other builds, but would take over that of a run."""
    if (out / FILE_NAME).is_file():
        with open_store(out) as store:
            if not store.find_build():
                raise SetupError(f"{out} holds a run. Give -o a folder of its own.")
    elif taken := [name for name in (_REPORT, _DROPPED) if os.path.lexists(out / name)]:
        raise SetupError(f"{out} holds another {taken[0]}. Give -o a folder of its own.")


def _finished(report: Report, workshop: Workshop, out: Path | None) -> Report:
    """With the failures and the cost, and written if there is a folder."""
    failures = [t for t in funnel_tables(workshop.funnel, workshop.reasons) if t.name == "dropped"]
    more = [
        *(replace(t, title="Failures", notes=t.notes if out else ()) for t in failures),
        *bill_tables([(bill.model, bill) for bill in workshop.caller.store.ledger.bills()]),
    ]
    report = replace(
        report,
        tables=report.tables | {table.name: table for table in more},
        complete=report.complete and not failures,
        path=out / _REPORT if out else None,
    )
    if out:
        write_output(out / _REPORT, [render_tables(report, out.resolve().name)])
    return report
