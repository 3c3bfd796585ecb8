"""From the options to the tools, in the order in which they build on each other."""

from collections.abc import Iterable

from anchor_av.core.errors import SetupError
from anchor_av.driving.tools.context import Context
from anchor_av.driving.tools.crops import SignText, VehicleType
from anchor_av.driving.tools.outlines import Masks, Outliner
from anchor_av.driving.tools.reasoning import Implication, Rationale
from anchor_av.driving.tools.rules import Consistency, Lights, Location
from anchor_av.driving.tools.tasks import Tool
from anchor_av.models.base import Model
from anchor_av.models.segmenting.opening import open_segmenter
from anchor_av.running.config import Config
from anchor_av.workflows.casting import Cast, listed

_MODEL, _SEGMENTER = "--model", "--segmenter"
_NEEDS = {
    Masks.name: _SEGMENTER,
    Lights.name: None,
    Location.name: None,
    Context.name: _MODEL,
    VehicleType.name: _MODEL,
    SignText.name: _MODEL,
    Implication.name: _MODEL,
    Rationale.name: _MODEL,
    Consistency.name: None,
}


def chosen_names(asked: str | Iterable[str], model: str | None, segmenter: str | None) -> list[str]:
    """By default, every tool that has what it needs."""
    names = {part.strip().casefold() for name in listed(asked) for part in name.split(",")} - {""}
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
    cast: Cast,
    config: Config,
    *,
    model: str | None,
    complex_model: str | None,
    simple_elements: int,
    segmenter: str | None,
    repair_plans: bool,
) -> list[Tool]:
    """Only the models that the named tools call are opened."""
    tools: list[Tool] = [Lights(), Location(), Consistency(repairs=repair_plans)]
    if segmenter and Masks.name in names:
        outliner = Outliner(segmenter, open_segmenter(segmenter, config.models).tracker)
        cast.callback(outliner.close)
        cast.models.append(outliner)
        tools.append(Masks(outliner))
    if model and any(_NEEDS[name] == _MODEL for name in names):
        simple = other = _seeing(model, cast)
        if (
            complex_model
            and complex_model != model
            and {Implication.name, Rationale.name} & {*names}
        ):
            other = _seeing(complex_model, cast)
        tools += [Context(simple), VehicleType(simple), SignText(simple)]
        tools += [kind(simple, other, simple_elements) for kind in (Implication, Rationale)]
    by_name = {tool.name: tool for tool in tools}
    return [by_name[name] for name in names]


def _seeing(name: str, cast: Cast) -> Model:
    model = cast.candidates(name, {})[name]
    if "image" not in model.profile.inputs:
        raise SetupError(f"{name} does not take pictures. Choose a model that does.")
    return model
