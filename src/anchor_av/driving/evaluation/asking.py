"""Planning a driving run's rows, and asking those that have no reply."""

from collections.abc import Sequence
from functools import partial

from anchor_av.core.errors import DataError, MediaError
from anchor_av.core.results import Response, Shown
from anchor_av.driving.chain.points import sent_size
from anchor_av.driving.chain.prompt import build_request
from anchor_av.driving.evaluation.cards import Arm, DrivingInfo
from anchor_av.driving.evaluation.resizing import require_known_pixels
from anchor_av.driving.evaluation.runs import Row, Run
from anchor_av.driving.evaluation.selecting import Selection
from anchor_av.models.base import Model
from anchor_av.running.calls import Caller
from anchor_av.running.caps import Identity
from anchor_av.running.exchange import readable
from anchor_av.running.progress import log
from anchor_av.running.prompts import Prompts
from anchor_av.running.reuse import Reuse


def plan(run: Run, selection: Selection, info: DrivingInfo, models: Sequence[Model]) -> list[Row]:
    """Make the run consist of the selected frames, and give the rows that are still to ask.

    Other models stay, on the frames that they have answered.
    """
    before, named = run.find_info(), {arm.model for arm in info.arms}
    arms = {arm.model: arm for arm in (*(before.arms if before else ()), *info.arms)}
    for recipe, earlier in earlier_recipes(run, info.arms).items():
        run.store.add_responses({recipe: run.store.response(earlier)})
    delivered = delivered_recipes(run)
    leaving = {row.recipe for row in run.rows()} & delivered
    kept = set(run.names())
    wanted: list[Row] = []
    present: set[str] = set()
    with run.replanning() as planned:
        for entry in selection.entries(partial(require_known_pixels, info.arms, models), kept):
            name = entry.sample.frame.name
            rows = [Row(name, model, arm.recipe(entry.key)) for model, arm in arms.items()]
            new = [
                r for r in rows if entry.asked and r.model in named and r.recipe not in delivered
            ]
            rows = [row for row in rows if row.recipe in delivered or row in new]
            if rows:
                planned.add(entry, rows)
            wanted += new
            present.update(row.model for row in rows)
            leaving.difference_update(row.recipe for row in rows)
        changes = {
            "arms": tuple(arm for model, arm in arms.items() if model in present),
            "set_aside": tuple(map(str, selection.problems)),
            **(before.model_dump(include={"judges", "replaced_rubrics"}) if before else {}),
        }
        planned.set_info(info.model_copy(update=changes))
    if leaving:
        log.warning(
            "%d earlier replies do not match this command's frames or settings, and leave the "
            "tables. They stay stored: the earlier command brings them back for free.",
            len(leaving),
        )
    # Frames that keep failing would stop the model before the others are tried.
    return sorted(wanted, key=lambda row: run.response(row).shown is not None)


def earlier_recipes(run: Run, arms: Sequence[Arm]) -> dict[str, str]:
    """Return, by a missing reply's recipe, that of one under a lower cap which can stand for it."""

    def recipe(arm: Arm, frame_key: str, identity: Identity) -> str:
        return arm.model_copy(update={"identity": identity}).recipe(frame_key)

    reuse = Reuse(run.store)
    return {
        arm.recipe(key): earlier
        for key in map(run.key, run.names())
        for arm in arms
        if (earlier := reuse.find_response(arm.identity, partial(recipe, arm, key)))
    }


def delivered_recipes(run: Run) -> set[str]:
    return {recipe for recipe, status in run.store.statuses().items() if status != "failed"}


def ask(
    run: Run, rows: Sequence[Row], models: Sequence[Model], prompts: Prompts, caller: Caller
) -> None:
    """Each job reads its own frame, so only those in flight are in memory."""
    arms = {arm.model: arm for arm in run.info().arms}
    by_name = {model.name: model for model in models}

    def work(row: Row) -> None:
        model = by_name[row.model]
        if reason := caller.given_up(model):
            return run.fail(row, reason)
        try:
            _ask_one(run, row, arms[row.model], model, prompts, caller)
        except (DataError, MediaError) as error:
            run.fail(row, str(error))

    distinct = {row.recipe: row for row in rows}.values()
    caller.run("Asking", [(by_name[row.model], row) for row in distinct], work)


def _ask_one(run: Run, row: Row, arm: Arm, model: Model, prompts: Prompts, caller: Caller) -> None:
    sample = run.sample(row.frame)
    style = arm.style_for(sample.size)
    request = build_request(sample, style, prompts)
    size = sent_size(style, sample.size)
    shown = Shown(window=(0, 0), frame_seconds=(0,), frame_size=size, prompt=readable(request))
    run.store.add_responses({row.recipe: Response(reply=caller.call(model, request), shown=shown)})
