"""The keys and values of one record, rewritten as the fields of an outline's block."""

import re
from collections.abc import Iterator
from typing import Any

from anchor_av.core.traces.layout import Block
from anchor_av.core.traces.times import read_timeframe

MAX_DEPTH = 12
_UNIT = r"(?:s|sec|secs|seconds)?"
_KEY = re.compile(
    r"(?P<cue>type|modality|cue|cuetype|kind|source|sense)"
    rf"|(?P<start>(?:start|begin|from)(?:time|timestamp)?{_UNIT}|tstart|t0|onset)"
    rf"|(?P<end>(?:end|stop|to)(?:time|timestamp)?{_UNIT}|tend|t1|offset)"
    rf"|(?P<time>(?:time(?:frame|stamp|range|span)?|span|interval|range|when|second|t|at){_UNIT}"
    r"|(?:pred)?relevantwindows?|clueintervals?|glue)"
    r"|(?P<box>(?:b|bounding)?box(?:es)?(?:2d)?|xyxy|coordinates)|(?P<point>points?(?:2d)?)"
    r"|(?P<boxtime>b?box(?:time|timestamp|seconds|at))"
    r"|(?P<label>label|object|name)"
    r"|(?P<quote>quotes?|words|transcript)"
    r"|(?P<description>description|observation|text|content|details?|event|evidence|what\w*)"
    r"|(?P<analysis>analysis|reason|reasoning|explanation|interpretation|rationale)"
    r"|(?P<final>finalanswer)|(?P<answer>(?:correct|selected|best)?(?:answer|choice|option))"
    r"|(?P<echo>question|options|choices)"
    # A time under any other name may be in frames or milliseconds, so is never taken as seconds.
    r"|(?P<uncounted>(?:start|time|frame)\w*|end(?:ms|frame)|\w+(?:times?|timestamps?))"
)


def key_kind(key: str) -> str:
    match = _KEY.fullmatch(re.sub(r"[\W_]", "", key.lower()))
    return (match.lastgroup or "") if match else ""


def as_block(values: dict[str, Any], heading: str) -> Block:
    fields = {
        name: [values[name]]
        for name in ("description", "analysis")
        if isinstance(values.get(name), str)
    }
    if times := _times(values):
        fields["time"] = times
    if "quote" in values:
        quotes = values["quote"] if isinstance(values["quote"], list) else [values["quote"]]
        fields["quote"] = [as_text(quote) for quote in quotes]
    if boxes := list(_box_lines(values, "", "", 0)):
        fields["box"] = boxes
    return Block("" if heading == "logic" and "cue" not in values else heading, fields=fields)


def _times(values: dict[str, Any]) -> list[str]:
    times = []
    if "start" in values or "end" in values:
        start, end = as_text(values.get("start")), as_text(values.get("end"))
        times.append(f"{start} - {end}" if start and end else start or (end and f"until {end}"))
    elif "time" in values:
        time = values["time"]
        several = isinstance(time, list) and not _is_pair(time)
        times += [time_text(each) for each in (time if several else [time])] or [""]
    elif values.get("uncounted"):
        written = as_text(values["uncounted"])
        times.append(written if re.search(r"\d(?::| ?s\b)", written) else f"frame {written}")
    return times


def is_numbers(values: list[Any]) -> bool:
    return bool(values) and all(
        isinstance(each, str) and re.fullmatch(r"[\d.:]+", each) for each in values
    )


def _is_pair(values: list[Any]) -> bool:
    """Whether a list is `[start, end]`, and not two ranges."""
    return len(values) == 2 and all(
        isinstance(each, str) and re.fullmatch(r"-?[\d.:]+ ?[a-z]*", each) for each in values
    )


def time_text(value: Any) -> str:
    if value is True:
        return "?"
    if isinstance(value, dict):
        values = {key_kind(key): as_text(each) for key, each in value.items()}
        return ", ".join(_times(values)) or f"<{as_text(value)}>"
    return " - ".join(value) if isinstance(value, list) and _is_pair(value) else as_text(value)


def _moment(values: dict[str, Any]) -> str:
    """The time of a record's box: its own, or the record's if that is a single moment."""
    if "boxtime" in values:
        return as_text(values["boxtime"])
    spans = read_timeframe(time_text(values.get("time"))).spans
    return f"{spans[0][0]:.6f}" if len(spans) == 1 and spans[0][0] == spans[0][1] else ""


def _box_lines(values: dict[str, Any], moment: str, label: str, depth: int) -> Iterator[str]:
    """A record's boxes and points, as they would be written in a Box field."""
    for kind in ("box", "point"):
        if not (value := values.get(kind)):
            continue
        moment, label = _moment(values) or moment, as_text(values.get("label")) or label
        for each in value if _holds_several(value, kind) else [value]:
            inner = (
                {key_kind(key): part for key, part in each.items()}
                if isinstance(each, dict)
                else {}
            )
            if inner.keys() & {"box", "point"} and depth < MAX_DEPTH:
                yield from _box_lines(inner, moment, label, depth + 1)
            else:
                yield " ".join([_box_text(each), f"at {moment}," if moment else "", label])


def _holds_several(value: Any, kind: str) -> bool:
    if not isinstance(value, list) or not isinstance(value[0], dict | list):
        return False
    # Two pairs are the corners of one box, unless they are given as points.
    return kind == "point" or [isinstance(each, list) and len(each) for each in value] != [2, 2]


def _box_text(value: Any) -> str:
    if isinstance(value, dict):
        return "[" + ", ".join(f"{key}={as_text(each)}" for key, each in value.items()) + "]"
    return f"[{as_text(value)}]" if isinstance(value, list) else as_text(value)


def as_text(value: Any, depth: int = 0) -> str:
    """A value as text, without the punctuation of JSON."""
    if isinstance(value, dict | list):
        if depth > MAX_DEPTH:
            return "..."
        members = value.values() if isinstance(value, dict) else value
        return ", ".join(as_text(each, depth + 1) for each in members)
    return "" if value is None else str(value)
