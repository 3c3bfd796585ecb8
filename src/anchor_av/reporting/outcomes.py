"""Build the tables on how the models were asked, how calls came out, and why any failed."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import get_args

from anchor_av.core.requests import Status
from anchor_av.core.results import Arm, Setup
from anchor_av.reporting.cells import Cell
from anchor_av.reporting.results import ModelResults, Results, Row
from anchor_av.reporting.tables import Table
from anchor_av.scoring.audit.verdicts import needed_trials

OUTCOMES = ("Asked", *map(str.capitalize, get_args(Status)))
_MOST_REASONS = 20
_RETRIED = (
    "The same command again retries these, and nothing else. Those that a token cap stopped also "
    "need a higher --max-tokens."
)


def outcome_table(results: Results) -> Table:
    conditioned = any(system.arm.condition != "full" for system in results.systems)
    rows: list[list[Cell]] = [
        [
            system.label,
            *outcome_counts(row.card.status for row in system.all_rows),
            sum(row.card.unparsed for row in system.all_rows),
            *([len(system.apart)] if conditioned else []),
        ]
        for system in results.systems
    ]
    columns = ["Model", *OUTCOMES, "Unparsed", *(["Lack the cue"] if conditioned else [])]
    note = (
        "A failed call has no score, nor has a reply that was truncated or blocked before its "
        "answer. A finished reply with no answer is unparsed, and wrong."
    )
    return Table("outcomes", "Outcomes", columns, rows, notes=[note])


def outcome_counts(statuses: Iterable[Status]) -> list[int]:
    """Return a model's cells under the headings in `OUTCOMES`."""
    counts = Counter(statuses)
    return [counts.total(), *(counts[status] for status in get_args(Status))]


def failure_tables(results: Results) -> Iterator[Table]:
    failures = (
        (*failure, row.item.id)
        for system in results.systems
        for row in system.all_rows
        for failure in _failures(system, row)
    )
    return reason_tables(failures, retried=not any(info.imported for info in results.infos))


def reason_tables(
    failures: Iterable[tuple[str, str, str]], noun: str = "item", *, retried: bool = True
) -> Iterator[Table]:
    # Each failure is whose it was, its reason, and the name of what was asked about.
    reasons: Counter[tuple[str, str]] = Counter()
    examples: dict[tuple[str, str], str] = {}
    for whose, reason, name in failures:
        reasons[whose, reason] += 1
        examples.setdefault((whose, reason), name)
    if reasons:
        rows: list[list[Cell]] = [
            [*failure, examples[failure], count]
            for failure, count in reasons.most_common(_MOST_REASONS)
        ]
        notes = [_RETRIED] if retried else []
        if len(reasons) > _MOST_REASONS:
            notes.append(f"`anchor export` has the other {len(reasons) - _MOST_REASONS} reasons.")
        columns = ["Of", "Reason", f"First {noun}", "Count"]
        yield Table("failures", "Failures", columns, rows, 3, notes)


def _failures(system: ModelResults, row: Row) -> list[tuple[str, str]]:
    """Return whose each failure of a row is, and its reason."""
    found = [(f"judge {v.judge}", v.reason) for v in row.card.verdicts if v.failed]
    if row.card.lost:
        found.append((system.label, row.card.failure))
    if (testimony := row.card.testimony) and testimony.verdict is None:
        found.append((f"witness for {system.label}", testimony.reason))
    if row.audit:
        reasons = [
            trial.answer for trial in needed_trials(row.audit.trials) if trial.outcome == "failed"
        ]
        if row.audit.verdict is None and not reasons:
            reasons = [row.audit.reason]
        found += [(f"audit of {system.label}", reason) for reason in reasons]
    return found


def is_complete(results: Results) -> bool:
    """Return whether every record was read, every call delivered and every verdict given."""
    failed = any(_failures(e, row) for e in results.systems for row in e.all_rows)
    return not failed and not any(info.set_aside for info in results.infos)


def setup_table(results: Results) -> Table:
    """Return one row for each way in which a model was asked, however many conditions share it."""
    ways = dict.fromkeys(
        (e.model_label, _protocol(e), *_described(e.arm), e.arm.repeats) for e in results.systems
    )
    rows: list[list[Cell]] = [list(way) for way in ways]
    notes = []
    for system in results.systems:
        info = system.info
        if not info.imported and system.protocol.note:
            notes.append(f"{info.protocol}: {system.protocol.note}")
        if info.parser:
            notes.append(f"Answers were read by the user's function {info.parser}.")
        notes.append(f"anchor-av {info.toolkit_version}; scoring tolerances: {info.rules}.")
        if replaced := info.replaced_prompts + info.replaced_rubrics:
            notes.append(f"Prompts replaced by the user: {', '.join(replaced)}.")
    columns = ["Model", "Protocol", "Frames", "Sound", "Settings", "Repeats"]
    return Table("setup", "How the models were asked", columns, rows, 5, list(dict.fromkeys(notes)))


def _protocol(system: ModelResults) -> str:
    arm = system.arm
    shuffled = [f"options shuffled by seed {arm.seed}"] if arm.shuffled else []
    return ", ".join([system.info.protocol, *shuffled, *(["circular"] if arm.circular else [])])


def _described(arm: Arm) -> tuple[str, str, str]:
    if (setup := arm.setup) is None:
        return "unknown", "unknown", "replies made elsewhere"
    ignored = f"; the model ignores {' and '.join(arm.ignored)}" if arm.ignored else ""
    return _frames(setup), _sound(setup), _model(setup) + ignored


def _frames(setup: Setup) -> str:
    early = "" if setup.chunk_from is None else f", from {setup.chunk_from:g} s"
    form = ", as a video" if setup.as_video else ", key frames" if setup.key_frames else ""
    chunks = "whole" if setup.chunk_seconds is None else f"chunks of {setup.chunk_seconds:g} s"
    count = f"{setup.fps:g} a second, at most {setup.max_frames} a request"
    count = f"exactly {setup.max_frames}" if setup.exact_frames else count
    return f"{count}, {setup.max_side} px{form}; {chunks}{early}; {setup.clock} clock"


def _sound(setup: Setup) -> str:
    return f"{setup.sound} by {setup.transcriber['model']}" if setup.transcriber else setup.sound


def _model(setup: Setup) -> str:
    facts = {"guided": setup.guided or None, "boxes": setup.boxes, **setup.identity}
    return ", ".join(
        f"{name} {value if isinstance(value, str) else json.dumps(value)}"
        for name, value in facts.items()
        if value not in (None, {})
    )
