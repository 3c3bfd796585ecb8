"""The table of how each model was asked."""

import json

from anchor_av.core.results import Arm, Setup
from anchor_av.protocols.registry import find_protocol
from anchor_av.reporting.results import Entrant, Results
from anchor_av.reporting.tables import Cell, Table


def setup_table(results: Results) -> Table:
    """One row for each way in which a model was asked, however many conditions share it."""
    ways = dict.fromkeys(
        (e.contender, _protocol(e), *_described(e.arm), e.arm.repeats) for e in results.entrants
    )
    rows: list[list[Cell]] = [list(way) for way in ways]
    notes = []
    for info in results.infos:
        if not info.imported:
            notes.append(f"{info.protocol}: {find_protocol(info.protocol).note}")
        notes.append(f"anchor-av {info.toolkit_version}; scoring tolerances: {info.rules}.")
        if replaced := info.replaced_prompts + info.replaced_rubrics:
            notes.append(f"Prompts replaced by the user: {', '.join(replaced)}.")
    columns = ["Model", "Protocol", "Frames", "Sound", "Settings", "Repeats"]
    return Table("setup", "How the models were asked", columns, rows, 5, list(dict.fromkeys(notes)))


def _protocol(entrant: Entrant) -> str:
    arm = entrant.arm
    shuffled = [f"options shuffled by seed {arm.seed}"] if arm.shuffled else []
    return ", ".join([entrant.info.protocol, *shuffled, *(["circular"] if arm.circular else [])])


def _described(arm: Arm) -> tuple[str, str, str]:
    if (setup := arm.setup) is None:
        return "unknown", "unknown", "replies made elsewhere"
    ignored = f"; the model ignores {' and '.join(arm.ignored)}" if arm.ignored else ""
    return _frames(setup), _sound(setup), _model(setup) + ignored


def _frames(setup: Setup) -> str:
    early = "" if setup.chunk_from is None else f", from {setup.chunk_from:g} s"
    form = ", as a video" if setup.as_video else ", key frames" if setup.key_frames else ""
    chunks = "whole" if setup.chunk_seconds is None else f"chunks of {setup.chunk_seconds:g} s"
    return (
        f"{setup.fps:g} a second, at most {setup.max_frames} a request, {setup.max_side} px{form}; "
        f"{chunks}{early}; {setup.clock} clock"
    )


def _sound(setup: Setup) -> str:
    return f"{setup.sound} by {setup.transcriber['model']}" if setup.transcriber else setup.sound


def _model(setup: Setup) -> str:
    facts = {"guided": setup.guided or None, "boxes": setup.boxes, **setup.identity}
    return ", ".join(
        f"{name} {value if isinstance(value, str) else json.dumps(value)}"
        for name, value in facts.items()
        if value not in (None, {})
    )
