"""Reading steps from records: the objects of a JSON reply and the rows of a Markdown table.

Each record is rewritten as a block of the outline, so that one reader of fields serves both.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from anchor_av.parsing.labels import clean_answer
from anchor_av.parsing.layout import Block, read_layout
from anchor_av.parsing.prose import named_cues
from anchor_av.parsing.times import is_not_applicable, only_ranges, read_timeframe

_MAX_DEPTH = 12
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

_EVIDENCE = frozenset({"start", "end", "time", "uncounted", "box", "point", "quote"})
# Numbers stay as they were written, so that one reader of times and boxes serves every shape.
_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str, strict=False)
_JSON_START = re.compile(r"(?:\[\s{0,40})?(?<!\\)\{\s{0,40}(?:[\"'“]|\w{1,30}: ?[\[{\"'\d])")
_FIELD_LINE = re.compile(
    r"(?:box|boxes|timeframe|description|analysis|quote)\W{0,2}:", re.IGNORECASE
)
_BROKEN_KEY = re.compile(r"(?:[\"'“]|[{,]\s{0,40})(\w{1,30})[\"'”]?\s{0,4}:")
_AFTER_BROKEN = re.compile(r"^[ #*-]*+(?:final )?answer\**:|<answer>|\Z", re.I | re.MULTILINE)
_METADATA = re.compile(r"^\w{0,30}(?:id|path|url|name|file|duration|length) |\.(?:mp4|wav|jpg)$")
_MODALITY_PREFIX = re.compile(r"(visual|audio)[_ ]?(.+)", re.IGNORECASE)
_BROKEN_ANSWER = re.compile(
    r"[\"'{\s](final[_ ]?)?answer[\"']?\s{0,4}:\s{0,4}"
    r"(?:\"((?:[^\"\\\n]|\\.){0,2000}+)\"|'([^'\n]{0,2000}+)'(?!\w))",
    re.IGNORECASE,
)
_TABLE = re.compile(r"^ *+(\|.*+)\n *+\|[-:| ]++\r?\n((?: *+\|.*+\n?)++)", re.MULTILINE)


@dataclass
class Records:
    """The steps and answer in a text's JSON and tables. `rest` is the text without them."""

    rest: str
    parts: list[Block | list[str]] = field(default_factory=list)
    answer: str | None = None
    found: bool = False
    # Set by JSON that does not parse and has the keys of evidence.
    broken: bool = False


def read_records(text: str) -> Records:
    """Take the JSON and the tables of evidence out of a text, and read them."""
    records = Records(text)
    if "{" in text:
        _read_json(text, records)
    if "|" in records.rest:
        records.rest = _TABLE.sub(lambda table: _read_table(table, records), records.rest)
    return records


def _key_kind(key: str) -> str:
    """Return the field that a key stands for, such as "start" for `begin_time`, or else ""."""
    match = _KEY.fullmatch(re.sub(r"[\W_]", "", key.lower()))
    return (match.lastgroup or "") if match else ""


def _as_block(values: dict[str, Any], heading: str) -> Block:
    """Rewrite a record's values, keyed by field, as a block of the outline."""
    fields = {
        name: [values[name]]
        for name in ("description", "analysis")
        if isinstance(values.get(name), str)
    }
    if times := _times(values):
        fields["time"] = times
    if "quote" in values:
        quotes = values["quote"] if isinstance(values["quote"], list) else [values["quote"]]
        fields["quote"] = [_as_text(quote) for quote in quotes]
    if boxes := list(_box_lines(values, "", "", 0)):
        fields["box"] = boxes
    return Block("" if heading == "logic" and "cue" not in values else heading, fields=fields)


def _times(values: dict[str, Any]) -> list[str]:
    times = []
    if "start" in values or "end" in values:
        start, end = _as_text(values.get("start")), _as_text(values.get("end"))
        times.append(f"{start} - {end}" if start and end else start or (end and f"until {end}"))
    elif "time" in values:
        time = values["time"]
        several = isinstance(time, list) and not _is_pair(time)
        times += [_time_text(each) for each in (time if several else [time])] or [""]
    elif values.get("uncounted"):
        written = _as_text(values["uncounted"])
        times.append(written if re.search(r"\d(?::| ?s\b)", written) else f"frame {written}")
    return times


def _is_numbers(values: list[Any]) -> bool:
    return bool(values) and all(
        isinstance(each, str) and re.fullmatch(r"[\d.:]+", each) for each in values
    )


def _is_pair(values: list[Any]) -> bool:
    """Return whether a list is `[start, end]`, and not two ranges."""
    return len(values) == 2 and all(
        isinstance(each, str) and re.fullmatch(r"-?[\d.:]+ ?[a-z]*", each) for each in values
    )


def _time_text(value: Any) -> str:
    if value is True:
        return "?"
    if isinstance(value, dict):
        values = {_key_kind(key): _as_text(each) for key, each in value.items()}
        return ", ".join(_times(values)) or f"<{_as_text(value)}>"
    return " - ".join(value) if isinstance(value, list) and _is_pair(value) else _as_text(value)


def _moment(values: dict[str, Any]) -> str:
    """Return the time of a record's box: its own, or the record's if that is a single moment."""
    if "boxtime" in values:
        return _as_text(values["boxtime"])
    spans = read_timeframe(_time_text(values.get("time"))).spans
    return f"{spans[0][0]:.6f}" if len(spans) == 1 and spans[0][0] == spans[0][1] else ""


def _box_lines(values: dict[str, Any], moment: str, label: str, depth: int) -> Iterator[str]:
    """Yield a record's boxes and points, as they would be written in a Box field."""
    for kind in ("box", "point"):
        if not (value := values.get(kind)):
            continue
        moment, label = _moment(values) or moment, _as_text(values.get("label")) or label
        for each in value if _holds_several(value, kind) else [value]:
            inner = (
                {_key_kind(key): part for key, part in each.items()}
                if isinstance(each, dict)
                else {}
            )
            if inner.keys() & {"box", "point"} and depth < _MAX_DEPTH:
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
        return "[" + ", ".join(f"{key}={_as_text(each)}" for key, each in value.items()) + "]"
    return f"[{_as_text(value)}]" if isinstance(value, list) else _as_text(value)


def _as_text(value: Any, depth: int = 0) -> str:
    """Return a value as text, without the punctuation of JSON."""
    if isinstance(value, dict | list):
        if depth > _MAX_DEPTH:
            return "..."
        members = value.values() if isinstance(value, dict) else value
        return ", ".join(_as_text(each, depth + 1) for each in members)
    return "" if value is None else str(value)


def _read_json(text: str, records: Records) -> None:
    rest: list[str] = []
    kept = position = 0
    while start := _JSON_START.search(text, position):
        position = start.end()
        if _FIELD_LINE.search(
            text[max(0, start.start() - 200) : start.start()].rpartition("\n")[2]
        ):
            continue
        records.found = True
        try:
            value, position = _DECODER.raw_decode(text, start.start())
        except (ValueError, RecursionError):
            _read_broken(text[start.start() :], records)
            # Where broken JSON ends is unknown, but a labelled answer may still follow it.
            if records.broken and (after := _AFTER_BROKEN.search(text, position)):
                rest.append(text[kept : start.start()])
                kept = after.start()
            break
        rest.append(text[kept : start.start()])
        kept = position
        _read_value(value, "", records, 0)
    records.rest = "\n".join([*rest, text[kept:]])


def _read_broken(text: str, records: Records) -> None:
    records.broken |= any(
        _key_kind(key) in _EVIDENCE
        or re.search("step|evidence|cue|visual|audio", key, re.IGNORECASE)
        for key in _BROKEN_KEY.findall(text)
    )
    answers = _BROKEN_ANSWER.findall(text)
    for _, double, single in [answer for answer in answers if answer[0]] or answers:
        records.answer = clean_answer(double or single) or records.answer


def _read_table(table: re.Match[str], records: Records) -> str:
    """Take the rows of a table of evidence. Any other table is left to be read as prose."""
    header, *rows = (
        [cell.strip(" *`") for cell in line.strip().strip("|").split("|")]
        for line in [table[1], *table[2].splitlines()]
    )
    kinds = {_key_kind(name) for name in header}
    if not kinds & _EVIDENCE or (not kinds & {"cue"} and not any(map(named_cues, header))):
        return table[0]
    records.found = True
    for row in rows:
        cells = dict(zip(header, row, strict=False))
        by_modality = {
            name: cell for name, cell in cells.items() if not _key_kind(name) and named_cues(name)
        }
        if "cue" in kinds:
            _read_value(cells, "", records, 0)
            continue
        shared = {name: cell for name, cell in cells.items() if name not in by_modality}
        for name, cell in by_modality.items():
            if not is_not_applicable(cell):
                _read_value({**shared, "cue": name, "description": cell}, "", records, 0)
    return "\n"


def _heading(name: str) -> str:
    cues = named_cues(name)
    return "both" if len(cues) == 2 else "".join(cues)


def _read_value(value: Any, heading: str, records: Records, depth: int) -> None:
    """Add the steps and answer in a JSON value to `records`.

    `heading` is the modality that an enclosing key gives, as `visual_evidence` does.
    """
    if depth > _MAX_DEPTH:
        records.broken = True
    elif isinstance(value, dict):
        _read_object(_group_by_modality(value), heading, records, depth)
    elif isinstance(value, list) and heading in ("visual", "audio") and _is_numbers(value):
        name, text = ("box", _as_text(value)) if len(value) == 4 else ("time", _time_text(value))
        records.parts.append(Block(heading, fields={name: [text]}))
    elif isinstance(value, list):
        for each in value:
            _read_value(each, heading, records, depth + 1)
    elif isinstance(value, str) and heading in ("visual", "audio"):
        records.parts.append(Block(heading, fields={"description": [value]}))
    elif isinstance(value, str):
        layout = read_layout(value)
        records.parts += layout.parts
        records.answer = records.answer or layout.answer


def _group_by_modality(record: dict[str, Any]) -> dict[str, Any]:
    """Gather flat keys such as `visual_start` and `visual_end` into one object for each sense."""
    gathered: dict[str, Any] = {}
    for key, value in record.items():
        prefixed = _MODALITY_PREFIX.fullmatch(key)
        if (
            prefixed
            and _key_kind(prefixed[2]) in _EVIDENCE | {"description"}
            and "evid" not in key.lower()
        ):
            # The brackets keep this key apart from any that the record has.
            gathered.setdefault(f"<{prefixed[1].lower()}>", {})[prefixed[2]] = value
        else:
            gathered[key.strip("<")] = value
    return gathered


def _read_object(record: dict[str, Any], heading: str, records: Records, depth: int) -> None:
    kinds = {key: _key_kind(key) for key in record}
    values = {kind: record[key] for key, kind in kinds.items()}
    named = _heading(_as_text(values.get("cue")))
    heading = named or heading
    # At the top, a key such as `frames_seen` is about the reply and cites nothing.
    evidence = values.keys() & (_EVIDENCE if depth else _EVIDENCE - {"uncounted"})
    is_step = bool(named or evidence or (heading and "description" in values))
    if is_step:
        records.parts.append(_as_block(values, heading))
    for key, kind in kinds.items():
        value = record[key]
        if not kind and isinstance(value, str) and only_ranges(key):
            records.parts.append(Block(heading, fields={"time": [key], "description": [value]}))
            continue
        nested = isinstance(value, dict | list) and kind not in _EVIDENCE
        if kind in ("echo", "final", "answer") or (is_step and not nested and (kind or depth)):
            continue
        if kind == "uncounted" or (not nested and _METADATA.search(f"{key} {value}")):
            continue
        inner = _heading(key)
        _read_value(value, inner if inner not in ("", "logic") else heading, records, depth + 1)
    answer = values.get("final", values.get("answer"))
    if answer is not None and not (is_step and depth > 1 and records.answer):
        records.answer = clean_answer(_as_text(answer).replace("**", "")) or records.answer
