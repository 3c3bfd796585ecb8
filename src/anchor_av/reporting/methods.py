"""Write a paper's methods paragraph from what a run recorded."""

from collections.abc import Iterable, Iterator, Sequence

from anchor_av.core.results import Setup
from anchor_av.reporting.cells import plural
from anchor_av.reporting.results import ModelResults, Results
from anchor_av.reporting.tables import Table
from anchor_av.scoring.intervals import FEWEST_GROUPS

_SAMPLING = ("temperature", "top_p", "max_tokens", "max_completion_tokens")
_SOUND = {"native": "the sound", "subtitles": "the subtitles and no sound", "none": "no sound"}


def methods_table(results: Results) -> Table:
    """Return a table with no rows, whose notes are a paragraph for each run."""
    runs: dict[object, list[ModelResults]] = {}
    for system in results.systems:
        runs.setdefault(system.store, []).append(system)
    notes = [" ".join(_sentences(systems)) for systems in runs.values()]
    return Table("methods", "Methods", [], [], notes=notes)


def _sentences(systems: Sequence[ModelResults]) -> Iterator[str]:
    info, rows = systems[0].info, [row for system in systems for row in system.all_rows]
    items, groups = len({row.subject for row in rows}), len({row.group for row in rows})
    data = info.data.replace("\\", "/").rstrip("/").rpartition("/")[2]
    yield (
        f"We evaluated {_listed(system.arm.model for system in systems)} on "
        f"{plural(items, 'item')} "
        f"of {data}, in {plural(groups, 'independent group')}, with anchor-av "
        f"{info.toolkit_version}."
    )
    if info.imported:
        yield "The replies were made elsewhere, and only scored with it."
    else:
        own = info.replaced_prompts or info.own_protocol
        days = systems[0].store.ledger.days()
        when = f" Calls were made on {' to '.join(days)} (UTC)." if days else ""
        yield f"The protocol was {info.protocol}, with {'our own' if own else 'its'} prompts.{when}"
    yield from dict.fromkeys(
        _asking(system, system.arm.setup) for system in systems if system.arm.setup
    )
    if (conditions := [system.arm.condition for system in systems]) != ["full"] * len(systems):
        yield f"The conditions were {_listed(conditions)}."
    if any(row.card.verdicts for row in rows):
        yield f"Open answers and reasoning were judged by {_listed(info.judges)}."
    if any("evidence_share" in row.card.scores for row in rows):
        yield (
            "A reply is grounded if it touches every step of the reference evidence and more than "
            "half of what it cites lies in that evidence, at the resolution of what was sent. The "
            "faithfulness gap is the share of replies that are right and not grounded."
        )
    if info.witness:
        yield f"Other citations counted if {info.witness.model}, shown only those, gave the answer."
    if unsent := sum(row.card.finding == "not shown" for row in rows):
        yield f"The gap leaves out {plural(unsent, 'reply')} for which the evidence was never sent."
    if audited := sum(row.audit is not None for row in rows):
        yield (
            f"We audited {plural(audited, 'reply')} by asking again with the cited evidence hidden "
            "and kept alone, each beside a control of the same size."
        )
    lost, unread = (sum(getattr(row.card, name) for row in rows) for name in ("lost", "unparsed"))
    yield (
        f"Of {plural(len(rows), 'reply')}, {lost} failed or were cut off and have no score, and "
        f"{unread} gave no readable answer and count as wrong."
    )
    if groups >= FEWEST_GROUPS:
        yield "Intervals are 95%, from resampling whole groups."


def _asking(system: ModelResults, setup: Setup) -> str:
    arm, facts = system.arm, setup.identity | (setup.identity.get("parameters") or {})
    frames = f"{setup.fps:g} frames a second, at most {setup.max_frames} in a request"
    frames = plural(setup.max_frames, "evenly spaced frame") if setup.exact_frames else frames
    heard = f"a transcript by {arm.transcriber}" if arm.transcriber else "no transcript"
    sampling = [f"{name} {facts[name]}" for name in _SAMPLING if facts.get(name) is not None]
    more = [
        *(["filled in the reply field by field"] if setup.guided else []),
        *([f"saw the options shuffled by seed {arm.seed}"] if arm.shuffled else []),
        *(["was asked in every rotation of the options"] if arm.circular else []),
        *([f"was asked {arm.repeats} times"] if arm.repeats > 1 else []),
        f"was sampled with {_listed(sampling) or 'its default settings'}",
    ]
    return (
        f"{arm.model} was sent {frames}, of up to {setup.max_side} pixels a side, with "
        f"{_SOUND.get(setup.sound, heard)}. It {_listed(more)}."
    )


def _listed(names: Iterable[str]) -> str:
    *others, last = [*dict.fromkeys(names)] or [""]
    return f"{', '.join(others)} and {last}" if others else last
