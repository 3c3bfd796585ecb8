"""Build ART's tables: rates, tests against chance, agreement and irrelevant replies."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations
from statistics import fmean, stdev
from typing import get_args

import numpy as np

from anchor_av.core.results import Irrelevance, Verdict
from anchor_av.parsing.yes_no import lenient_answer
from anchor_av.reporting.cells import Cell, EstimateCell, PValue, plural, written
from anchor_av.reporting.judges.bias import bias_table
from anchor_av.reporting.judges.verdicts import Votes
from anchor_av.reporting.results import ModelResults, Row, mean_figure, score_figures
from anchor_av.reporting.subsets import UNTAGGED, accuracy, by_tag
from anchor_av.reporting.tables import Table
from anchor_av.scoring.intervals import FEWEST_GROUPS, estimate_numbered, holm, paired_difference
from anchor_av.scoring.scores import SCORES

from .plots import plot_shares, plot_tasks
from .scorer import LENIENT, RULE
from .tasks import TASKS, UNWRITTEN

_LABELS = SCORES | LENIENT
ALL = "All"
GROUPS_NOTE = (
    "Repeats are averaged first. Items of one template are alike, so 95% intervals resample whole "
    f"templates where items name one, and fewer than {FEWEST_GROUPS} give no interval."
)


def is_guided(system: ModelResults) -> bool:
    return system.arm.setup is not None and system.arm.setup.guided


def label_of(system: ModelResults) -> str:
    return f"{system.label} (guided)" if is_guided(system) else system.label


def written_notes(systems: Sequence[ModelResults]) -> list[str]:
    written = {r.subject for e in systems for r in e.rows if not r.item.question_in_media}
    note = (
        f"Unlike in ART, the question of {plural(len(written), 'item')} was sent as text. If it is "
        "spoken in the media, run again with --format art."
    )
    return [note] if written else []


def tasks_of(systems: Sequence[ModelResults]) -> list[str]:
    """Return ART's tasks in the paper's order, then any others. None, if no item names one."""
    found = {task for system in systems for task in by_tag(system.rows, "task")}
    if found <= {UNTAGGED}:
        return []
    return [*(code for code in TASKS if code in found), *sorted(found - TASKS.keys())]


def legend(tasks: Sequence[str]) -> list[str]:
    named = "; ".join(f"{code}: {TASKS[code]}" for code in tasks if code in TASKS)
    return [f"{named}."] if named else []


_COLUMNS = ["Model", "Sound", "Relevant", "Absolute accuracy", "Relative accuracy"]
_STRICT = (
    "A reply is relevant if it is Yes or No alone, in any letter case: “Yes.” is not. Absolute "
    "accuracy is right replies of all, and relative accuracy is right replies of the relevant, "
    "n/a if none is. Chance is 50%."
)
_LENIENT = (
    "Our own rule, not the paper's. It also takes a Yes or No with punctuation or emphasis, after "
    "“Answer:”, or before an explanation that does not take it back."
)
_GUIDED = (
    "A guided model filled in a form, so its wording is not its own and it has no relevant rate. "
    "Its accuracy is not by the published rule: use --no-guided for that."
)


def strict_table(systems: Sequence[ModelResults]) -> Table:
    notes = [*written_notes(systems), _STRICT, GROUPS_NOTE]
    if any(map(is_guided, systems)):
        notes.append(_GUIDED)
    unfit = {row.subject for e in systems for row in e.rows if not row.applies("correct")}
    if unfit:
        notes.append(f"Left out, for want of a Yes or No answer: {plural(len(unfit), 'item')}.")
    rows = [_rates(system, "") for system in systems]
    return Table("art", "ART: Yes/No", _COLUMNS, rows, 2, notes, headline=True, plot=plot_shares)


def lenient_tables(systems: Sequence[ModelResults]) -> Iterator[Table]:
    if rows := [_rates(system, "lenient_") for system in systems if not is_guided(system)]:
        title = "ART: Yes/No by a lenient rule"
        yield Table("art-lenient", title, _COLUMNS, rows, 2, [_LENIENT], headline=True)


def task_tables(systems: Sequence[ModelResults], name: str, title: str) -> Iterator[Table]:
    if not (tasks := tasks_of(systems)):
        return
    rows: list[list[Cell]] = []
    for system in systems:
        subsets = by_tag(system.rows, "task")
        parts = [*(subsets.get(task, []) for task in tasks), system.rows]
        rows.append([label_of(system), *map(accuracy, parts)])
    notes = [f"{ALL} is over items, not tasks. {GROUPS_NOTE}", *legend(tasks)]
    yield Table(
        name, title, ["Model", *tasks, ALL], rows, notes=notes, headline=True, plot=plot_tasks
    )


def relative_accuracy(
    rows: Sequence[Row], prefix: str = "", *, by_item: bool = False
) -> EstimateCell:
    """Return absolute accuracy over the relevant rate.

    `by_item` resamples items in place of groups.
    """
    names = [f"{prefix}relevant", f"{prefix}correct"]
    relevant = [row for row in rows if row.card.scores.get(names[0])]
    # Each reply is its own item here: averaging repeats first would weigh an item with one
    # relevant reply like one with five.
    found = estimate_numbered(
        np.array([row.card.scores[names[1]] for row in relevant], float),
        np.arange(len(relevant)),
        np.array([row.subject if by_item else row.group for row in relevant], int),
        (0, 1),
    )
    rate, absolute = (figure.estimate.mean for figure in score_figures(rows, names, _LABELS))
    if rate and absolute is not None:
        # The same number, unless failed calls left the items with unequal repeats.
        mean, ends = absolute / rate, found.interval
        found = replace(
            found, mean=mean, interval=ends and (min(ends[0], mean), max(ends[1], mean))
        )
    return EstimateCell(found, "percent")


def _rates(system: ModelResults, prefix: str) -> list[Cell]:
    rates = score_figures(system.rows, [f"{prefix}relevant", f"{prefix}correct"], _LABELS)
    return [label_of(system), system.sound, *rates, relative_accuracy(system.rows, prefix)]


_SPREAD = (
    "Absolute accuracy of each repeat, over the items that every repeat scored. This is the noise "
    "of sampling replies only: it is no interval for the accuracy."
)
_UNCHANGED = "no answer changed: trivially zero if the model is deterministic"
_CHANCE = (
    "Are relevant replies right more often than wrong, or less? An item counts once, however often "
    "it was asked. “These templates” takes items as independent, and so speaks only of the "
    "templates at hand; the interval here does the same. “New templates” resamples whole "
    f"templates. Each needs {FEWEST_GROUPS}, items or templates, with a relevant reply. P-values "
    "are two-sided, and Holm-adjusted down each column."
)
_BALANCE = (
    "Chance is 50% only where Yes is right half the time. Elsewhere a model beats it by always "
    "giving the commoner answer."
)


def spread_tables(systems: Sequence[ModelResults]) -> Iterator[Table]:
    rows = [
        [label_of(system), system.arm.repeats, *_spread(system)]
        for system in systems
        if system.arm.repeats > 1
    ]
    if rows:
        columns = ["Model", "Repeats", "Items", "Lowest", "Highest", "Standard deviation, points"]
        columns += ["Items whose answer changed", "Remark"]
        yield Table("art-repeats", "ART: spread over repeats", columns, rows, notes=[_SPREAD])


def chance_table(systems: Sequence[ModelResults]) -> Table:
    tasks = tasks_of(systems)
    rows: list[list[Cell]] = []
    tests = []
    for system in systems:
        scored = [row for row in system.rows if "correct" in row.card.scores]
        subsets = by_tag(scored, "task")
        for task, own in [(ALL, scored), *((t, subsets[t]) for t in tasks if t in subsets)]:
            relative = EstimateCell(relative_accuracy(own, by_item=True).estimate, "percent", False)
            items = len({row.subject for row in own})
            rows.append([label_of(system), task, items, *_yes_shares(own), relative])
            tests.append(_against_chance(own))
    for column in zip(*tests, strict=True):
        for row, p in zip(rows, holm(column), strict=True):
            row.append(None if p is None else PValue(p))
    columns = ["Model", "Task", "Items", "Yes is right", "Says Yes", "Relative accuracy"]
    columns += ["p, these templates", "p, new templates"]
    return Table("art-chance", "ART: against chance", columns, rows, 2, [_CHANCE, _BALANCE])


def _by_item(rows: Sequence[Row]) -> list[list[Row]]:
    repeats: dict[int, list[Row]] = {}
    for row in rows:
        if "correct" in row.card.scores:
            repeats.setdefault(row.subject, []).append(row)
    return list(repeats.values())


def _spread(system: ModelResults) -> list[Cell]:
    whole = [
        sorted(own, key=lambda row: row.key.repeat)
        for own in _by_item(system.rows)
        if len(own) == system.arm.repeats
    ]
    if not whole:
        return [0, None, None, None, None, "no item was scored in every repeat"]
    means = [fmean(row.card.scores["correct"] for row in one) for one in zip(*whole, strict=True)]
    changed = sum(len({row.card.final_answer for row in own}) > 1 for own in whole)
    ends = (written(end(means), "percent") for end in (min, max))
    return [len(whole), *ends, 100 * stdev(means), changed, "" if changed else _UNCHANGED]


def _yes_shares(rows: Sequence[Row]) -> list[Cell]:
    truths = [lenient_answer(own[0].item.answer or "") for own in _by_item(rows)]
    said = [row.card.final_answer for row in rows if row.card.final_answer]
    return [
        written(answers.count("Yes") / len(answers), "percent") if answers else None
        for answers in (truths, said)
    ]


def _against_chance(rows: Sequence[Row]) -> list[float | None]:
    """Return each item's share of right replies against its share of wrong ones: by item, then
    group.
    """
    items = [own for own in _by_item(rows) if any(row.card.final_answer for row in own)]
    right = np.array([fmean(row.card.scores["correct"] for row in own) for own in items])
    answered = np.array([fmean(bool(row.card.final_answer) for row in own) for own in items])
    by_item, by_group = (
        paired_difference(right, answered - right, groups, (0, 1)).p
        for groups in (np.arange(len(items)), np.array([own[0].group for own in items], int))
    )
    # An item that names no template is a group of its own.
    return [by_item, by_group if all(own[0].item.group for own in items) else None]


Measure = Callable[[Verdict], float | None]

_PANEL = "majority"
_RATES = (
    "A judge reads the question, the right answer and the reply. Absolute accuracy is right "
    "replies of all. An empty reply is irrelevant and wrong, and no judge reads it. With several "
    f"judges, the “{_PANEL}” needs more than half of those who voted, so both of two; it "
    "is what the leaderboard and the table by task use."
)
_UNJUDGED = "Replies that no judge has read have no score: anchor score RUN --judge MODEL"
_AGREEMENT = (
    "Agreement is the share of replies given the same verdict of three: right, wrong or "
    "irrelevant. It is high by chance alone where nearly all are irrelevant. Cohen's kappa takes "
    "that out; it is unweighted, and undefined if only one verdict was ever given. The general "
    "tables of agreement count two verdicts only: right or not."
)
_BIAS = (
    "Leniency is a judge's rate less that of other families' judges, on other families' replies. "
    "Bias is how much larger that gap is on its own family's replies. Both are in points. Set a "
    "model's `family` in anchor.toml where its name misleads."
)


def _relevant(verdict: Verdict) -> float | None:
    return None if verdict.value is None else float(verdict.irrelevance is None)


_MEASURES: dict[str, Measure] = {"relevant": _relevant, "correct": lambda verdict: verdict.value}
_TITLES = {"relevant": "Relevant", "correct": "Absolute accuracy"}


def rates_table(systems: Sequence[ModelResults]) -> Table:
    rows: list[list[Cell]] = []
    for system in systems:
        judges, labels = system.info.judges, [label_of(system), system.sound]
        rows += [[*labels, judge, *_judged_rates(system, judge)] for judge in judges]
        if len(judges) != 1:
            rows.append([*labels, _PANEL if judges else "none", *_judged_rates(system, None)])
    notes = [*written_notes(systems), _RATES, GROUPS_NOTE]
    if not all(system.info.judges for system in systems):
        notes.append(_UNJUDGED)
    if blind := {r.subject for e in systems for r in e.rows if r.item.question == UNWRITTEN}:
        notes.append(
            f"The judges could not be told the question of {plural(len(blind), 'item')}, because "
            "the data has no text for it. If it has, name its column with --map question=COLUMN."
        )
    columns = ["Model", "Sound", "Judge", *_TITLES.values()]
    return Table(
        "art-descriptive",
        "ART: descriptive",
        columns,
        rows,
        3,
        notes,
        headline=True,
        plot=plot_shares,
    )


def agreement_tables(systems: Sequence[ModelResults]) -> Iterator[Table]:
    rows = [
        [label_of(system), " and ".join(pair), *_agreement(system, pair)]
        for system in systems
        for pair in combinations(system.info.judges, 2)
    ]
    if rows:
        columns = ["Model", "Judges", "Agreement", "Kappa"]
        title = "ART: agreement between judges"
        yield Table("art-agreement", title, columns, rows, 2, [_AGREEMENT], headline=True)


def bias_tables(systems: Sequence[ModelResults]) -> Iterator[Table]:
    if not (judged := [system for system in systems if len(system.info.judges) > 1]):
        return
    # Both measures are yes or no, as `correct` is.
    tables = {
        _TITLES[name]: bias_table({"correct": [_votes(system, measure) for system in judged]})
        for name, measure in _MEASURES.items()
    }
    rows = [
        [*row[:2], title, *row[3:]]
        for own in zip(*(table.rows for table in tables.values()), strict=True)
        for title, row in zip(tables, own, strict=True)
    ]
    title, layout = "ART: same-family bias", tables["Relevant"]
    yield replace(layout, name="art-bias", title=title, rows=rows, notes=[_BIAS])


def _verdict(row: Row, judge: str) -> Verdict | None:
    return next((v for v in row.card.verdicts if v.judge == judge and v.facet == "correct"), None)


def _value(row: Row, name: str, judge: str | None) -> float | None:
    # By one judge, or by the panel. No judge reads a failed call or an empty reply.
    verdict = _verdict(row, judge) if judge else None
    return _MEASURES[name](verdict) if verdict else row.card.scores.get(name)


def _judged_rates(system: ModelResults, judge: str | None) -> list[Cell]:
    rows = [row for row in system.rows if row.applies("relevant")]
    given = [
        verdict.value
        for row in rows
        for verdict in row.card.verdicts
        if verdict.facet == "correct" and judge in (None, verdict.judge)
    ]
    if given and all(value is None for value in given):
        # The empty replies would alone make a rate of 0.
        return [mean_figure(rows, lambda _: None, "percent") for _ in _MEASURES]
    return [mean_figure(rows, partial(_value, name=n, judge=judge), "percent") for n in _MEASURES]


def _outcome(row: Row, judge: str) -> int | None:
    """Return 0 for irrelevant, 1 for wrong and 2 for right."""
    verdict = _verdict(row, judge)
    if verdict is None or verdict.value is None:
        return None
    return 0 if verdict.irrelevance else 1 + int(verdict.value)


def _agreement(system: ModelResults, judges: tuple[str, str]) -> list[Cell]:
    def outcomes(row: Row) -> tuple[int, int] | None:
        first, second = (_outcome(row, judge) for judge in judges)
        return None if first is None or second is None else (first, second)

    def same(row: Row) -> float | None:
        pair = outcomes(row)
        return None if pair is None else float(pair[0] == pair[1])

    rows = [row for row in system.rows if _verdict(row, judges[0])]
    pairs = [pair for row in rows if (pair := outcomes(row))]
    return [mean_figure(rows, same, "percent"), _kappa(pairs)]


def _kappa(pairs: Sequence[tuple[int, int]]) -> float | None:
    """Return Cohen's, unweighted: the three verdicts have no order, so `weighted_kappa` does not
    fit.
    """
    if len(pairs) < 2:
        return None
    first, second = (np.bincount(side, minlength=3) / len(pairs) for side in np.array(pairs).T)
    observed, chance = sum(a == b for a, b in pairs) / len(pairs), float(first @ second)
    return (observed - chance) / (1 - chance) if chance < 1 else None


def _votes(system: ModelResults, measure: Measure) -> Votes:
    judges = system.info.judges
    places = [place for place, row in enumerate(system.rows) if _verdict(row, judges[0])]
    values = [[measure(verdict) for verdict in system.rows[p].card.verdicts] for p in places]
    table = np.array(values, float).reshape(-1, len(judges))
    return Votes(system, np.array(places, np.intp), table)


_NO_VERDICT = "no verdict"
_MEANINGS = {
    "no audio": "notices no speech or sound",
    "transcription": "repeats what is said",
    "speaker": "identifies or describes the speaker",
    "no question": "does not recognise the question",
    "random": "about something else",
    "speculation": "guesses, and settles on nothing",
    "language": "in another language",
    "wording": "a Yes or No, but not that word alone",
    "unsorted": "fits no other kind, or no rule",
}
_NOTE = (
    "Counts of replies. The paper's kinds were assigned by people; these are by a judge model or, "
    "where no judge was asked, by rules that look for set phrases. Each judge labels the same "
    "replies, so judges' rows do not add up."
)


def irrelevance_tables(systems: Sequence[ModelResults], name: str, title: str) -> Iterator[Table]:
    counts: dict[tuple[str, str], Counter[str]] = {}
    for system in systems:
        verdicts = (verdict for row in system.rows for verdict in row.card.verdicts)
        for verdict in sorted(verdicts, key=lambda verdict: verdict.judge):
            if verdict.irrelevance or verdict.facet == "kind":
                labeller = RULE if verdict.judge == RULE else f"model: {verdict.judge}"
                own = counts.setdefault((label_of(system), labeller), Counter())
                own[verdict.irrelevance or _NO_VERDICT] += 1
    if not counts:
        return
    kinds = [k for k in (*get_args(Irrelevance), _NO_VERDICT) if any(c[k] for c in counts.values())]
    rows: list[list[Cell]] = [
        [*labels, own.total(), *(own[kind] for kind in kinds)] for labels, own in counts.items()
    ]
    meanings = " ".join(f"{k.capitalize()}: {_MEANINGS[k]}." for k in kinds if k in _MEANINGS)
    columns = ["Model", "Labelled by", "Irrelevant", *(kind.capitalize() for kind in kinds)]
    yield Table(name, title, columns, rows, 2, [_NOTE, *filter(None, [meanings])])


def yes_no_tables(systems: Sequence[ModelResults]) -> Iterator[Table]:
    yield strict_table(systems)
    yield from task_tables(systems, "art-tasks", "ART: Yes/No absolute accuracy by task")
    yield from lenient_tables(systems)
    yield chance_table(systems)
    yield from spread_tables(systems)
    yield from irrelevance_tables(systems, "art-irrelevant", "ART: irrelevant Yes/No replies")


def descriptive_tables(systems: Sequence[ModelResults]) -> Iterator[Table]:
    yield rates_table(systems)
    judged = [system for system in systems if system.info.judges]
    yield from task_tables(judged, "art-descriptive-tasks", "ART: descriptive accuracy by task")
    yield from agreement_tables(judged)
    yield from bias_tables(judged)
    title = "ART: irrelevant descriptive replies"
    yield from irrelevance_tables(judged, "art-descriptive-irrelevant", title)
