"""Metrics: functions that give a number for a reply, written by a user or for a benchmark.

Their values are stored beside the scorecards, so that a run can be judged, merged and reported
later without their code.
"""

import math
import reprlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from anchor_av.core.errors import SetupError, UserCodeError
from anchor_av.core.items import Item
from anchor_av.core.protocol import Parser
from anchor_av.core.references import reference_of
from anchor_av.core.requests import Status
from anchor_av.core.results import Response, Scorecard, ScoreLabel, Shown, Unit
from anchor_av.core.settings import Rules
from anchor_av.models.fingerprint import code_key
from anchor_av.parsing.trace import Trace
from anchor_av.running.store import Store
from anchor_av.scoring.answers import as_offered, read_reply
from anchor_av.scoring.evidence import Citation, cited_in
from anchor_av.scoring.grounding import check_claims
from anchor_av.scoring.scores import BOUNDS, SCORES, why_lost
from anchor_av.user_code import blamed_on, load_code, names_code, own_function

# Stands for the value of a reply that has no score.
_LOST = "lost"
# Scores of ours, and columns of the tables and exports in which a metric appears.
_TAKEN = {
    *SCORES,
    *(label.title for label in SCORES.values()),
    *("weakest_iou", "random_grounded", "Model", "Sound", "Right and grounded"),
    *("item", "model", "condition", "repeat", "status", "reason", "protocol", "group", "text"),
    *("question", "choice", "final_answer", "finding", "citing", "unparsed", "has_cue", "unscored"),
}
_DOUBTS = {
    "phantom_sound": "It claims a sound where there was none to hear.",
    "outside_shown": "It cites a time outside what it was shown.",
}


@dataclass(frozen=True, repr=False)
class Answer:
    """A reply, with its citations on the file's clock and its boxes in 0..1.

    Attributes:
        status: `answered`, `truncated`, `blocked`, `empty` or `failed`.
        reason: Why the model stopped, or why the call failed.
        text: The whole reply.
        answer: Its final answer, or the text of the option that it chose; None if it gives none.
        citations: Each has a `cue`, the spans as `written`, `boxes`, `quotes` and a `description`.
        doubts: What the media itself contradicts.
        shown: What the model was sent, such as `frame_seconds` and the `prompt`.
        trace: The reply as `parse_trace` reads it, with times as the model wrote them.
        prediction: What a benchmark's own file of predictions gave, if it was imported from one.
    """

    status: Status
    reason: str
    text: str = ""
    answer: str | None = None
    citations: tuple[Citation, ...] = ()
    doubts: tuple[str, ...] = ()
    shown: Shown | None = None
    trace: Trace | None = None
    prediction: Mapping[str, Any] | None = None

    def __repr__(self) -> str:
        if self.answer is None:
            return f"<Answer: none, {self.status} ({self.reason})>"
        spans = (f"{c.cue} {a:.1f}-{b:.1f} s" for c in self.citations for a, b in c.written)
        cited = f"cites {', '.join(spans) or 'no time'}."
        return f"<Answer {self.answer!r}: {' '.join([cited, *self.doubts])}>"


def answer_of(item: Item, response: Response, rules: Rules, parser: Parser | None = None) -> Answer:
    reply, shown, offered = response.reply, response.shown, as_offered(item, response)
    if reply.status == "failed":
        return Answer("failed", reply.reason)
    reading = read_reply(offered, reply, parser)
    answer = reading.answer if reading.choice is None else offered.options[reading.choice]
    read = Answer(
        reply.status,
        reply.reason,
        reply.text,
        answer,
        shown=shown,
        trace=reading.trace,
        prediction=reply.prediction,
    )
    if shown is None:
        return read
    cited = cited_in(reading.trace, shown, rules, item)
    flags = check_claims(cited, reference_of(item, shown.window, rules), shown)
    doubts = tuple(doubt for name, doubt in _DOUBTS.items() if flags.get(name))
    return replace(read, citations=cited.citations, doubts=doubts)


@dataclass(frozen=True)
class Metric:
    """A function of `(item, reply)` that returns a number, or None where it does not apply.

    A bare function serves as well. This class adds what tables need to know about it.

    Attributes:
        name: Its key in `scores`; by default the function's name.
        title: Its heading in tables; by default its name.
        unit: `percent` or `ratio` for values from 0 to 1, `rating` for 1 to 5, `count` or `number`.
            By default it is `percent` if the function returns only True and False, else `number`.
        applies: Says which items it is for; by default all.
        needs_evidence: Whether it applies only under a protocol that asks for citations.
        listed: Whether it is in the leaderboard and the paired tests, or only in its own tables.
    """

    function: Callable[[Item, Answer], float | bool | None]
    _: KW_ONLY
    name: str = ""
    title: str = ""
    unit: Unit | None = None
    applies: Callable[[Item], bool] | None = None
    needs_evidence: bool = False
    listed: bool = True


def read_metrics(given: Iterable[object]) -> list[Metric]:
    """Return named metrics for functions, `Metric`s and `FILE.py:NAME`s, or raise `SetupError`."""
    found: dict[str, Metric] = {}
    for one in given:
        code = load_code(one) if isinstance(one, str) and names_code(one) else one
        metric = code if isinstance(code, Metric) else None
        name, function = own_function(metric.function if metric else code, "metric", "item, reply")
        metric = replace(metric or Metric(function), function=function)
        name = metric.name or name
        if name == "<lambda>":
            raise SetupError("A metric needs a name for the tables. Write it with `def`.")
        titles = {*_TAKEN, *(other.title for other in found.values())}
        if name in (*_TAKEN, *found) or name.startswith("baseline_") or metric.title in titles:
            raise SetupError(f"There is a score named {name} already. Rename your metric.")
        if metric.unit not in (None, *BOUNDS) or metric.unit == "points":
            raise SetupError(
                f"The unit of {name} is {metric.unit!r}. Choose percent, ratio, rating, count or "
                "number."
            )
        found[name] = replace(metric, name=name, title=metric.title or name)
    return list(found.values())


def measure_replies(
    metrics: Sequence[Metric], replies: Iterable[tuple[str, Item, Answer | None]], store: Store
) -> dict[str, ScoreLabel]:
    """Store each metric's values, and return their labels.

    Each reply comes with its `reply_key`, and has None for an answer if it has no score.
    """
    values: dict[str, dict[str, float | str | None]] = {metric.name: {} for metric in metrics}
    for key, item, answer in replies if metrics else ():
        for metric in metrics:
            values[metric.name][key] = _value(metric, item, answer)
    labels = {}
    for metric in metrics:
        numbers = [v for v in values[metric.name].values() if v not in (None, _LOST)]
        unit = metric.unit or ("percent" if all(type(v) is bool for v in numbers) else "number")
        inner = getattr(metric.function, "func", metric.function)
        ours = str(getattr(inner, "__module__", "")).startswith("anchor_av.")
        code = "" if ours else code_key(metric.name, metric.function)
        labels[metric.name] = ScoreLabel(
            title=metric.title, unit=unit, listed=metric.listed, code=code
        )
        store.set_values(f"metric {metric.name}", values[metric.name])
    return labels


def reply_key(item_key: str, response_key: str) -> str:
    """Return the key of a reply's values. They no longer hold once the item is edited."""
    return item_key + response_key


def stored_values(store: Store, names: Iterable[str]) -> dict[str, dict[str, Any]]:
    return {name: values for name in names if (values := store.values(f"metric {name}"))}


def add_values(card: Scorecard, key: str, stored: Mapping[str, Mapping[str, Any]]) -> None:
    """Put a reply's stored values among its scores."""
    for name, values in stored.items():
        if (value := values.get(key, _LOST)) is None:
            continue
        if card.lost or value == _LOST:
            card.unscored[name] = why_lost(card.status) if card.lost else "not measured"
        else:
            card.scores[name] = float(value)


def _value(metric: Metric, item: Item, answer: Answer | None) -> float | str | None:
    what = f"The metric {metric.name}, on item {item.id},"
    with blamed_on(what):
        if metric.applies and not metric.applies(item):
            return None
        if answer is None:
            return _LOST
        value: object = metric.function(item, answer)
    if getattr(value, "shape", None) == ():
        value = np.asarray(value).item()
    if value is None:
        return None
    low, high = BOUNDS[metric.unit or "number"] or (-math.inf, math.inf)
    if not (isinstance(value, Real) and math.isfinite(value)):
        wanted = "a finite number, or None where it does not apply"
    elif not low <= float(value) <= high:
        wanted = f"a number from {low} to {high}, since its unit is {metric.unit}"
    else:
        return value if isinstance(value, bool) else float(value)
    raise UserCodeError(f"{what} returned {reprlib.repr(value)}. Return {wanted}.")
