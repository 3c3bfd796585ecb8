"""Read anyone's own table of questions. It is tried when no other format fits."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice, pairwise
from typing import Any
from unicodedata import normalize

from anchor_av.core.errors import DataError, Problem
from anchor_av.formats import native
from anchor_av.formats.embedded import embedded_bytes, keep_audio
from anchor_av.formats.files.rows import SourceRecord
from anchor_av.formats.keys import probably_meant
from anchor_av.formats.locate import file_name
from anchor_av.formats.reader import Entry, Reader
from anchor_av.formats.table import times
from anchor_av.formats.table.cells import (
    Embedded,
    TableError,
    as_json,
    flag,
    is_empty,
    name_of,
    structure_of,
    text_of,
)
from anchor_av.formats.table.layout import (
    EVIDENCE_IN_BENCHMARKS,
    InputTable,
    TableRow,
    bare,
    cells_of,
    crops_unasked,
    evidence_flags,
    kept_as,
    lay_out,
    meaning_of,
    option_place,
)
from anchor_av.formats.table.options import fill_answers, fill_options
from anchor_av.formats.table.times import fill_evidence, fill_segments
from anchor_av.formats.values import finite, listing, shown

_CLASS_NAME = re.compile(
    r"(?:category|categories|type|task|domain|difficulty|level|topic|subject|split|skill|genre"
    r"|modality|language|source|class|tags?)$"
)
_MAX_CLASSES = 30
_MAX_TAG_CHARACTERS = 60
_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,14})(?:\.\d{1,15})?")
_TRUTH = {"true": True, "false": False}


def fill_others(table: InputTable) -> Iterator[str]:
    """Keep the other columns. Gives a warning for each tag that spells one class in two ways."""
    keys = {column: "_".join(column.casefold().split()) for column in table.layout.others}
    uses = Counter(keys.values())
    for column, key in keys.items():
        cells = list(cells_of(table.rows, column))
        place, name = kept_as(column) or (
            "tags" if _is_tag(column, cells) else "extra",
            key if uses[key] == 1 else column,
        )
        table.layout.kept[column] = f"{place}.{name}"
        for row, value in table.each(column, typed):
            if not is_empty(value) and isinstance(kept := row.fields.setdefault(place, {}), dict):
                kept[name] = value
        if place == "tags" and (alike := _spelled_twice(cells)):
            yield (
                f"the column {shown(table.layout.written(column))} has {shown(alike[0])} and "
                f"{shown(alike[1])}, which count as two classes. If they are one, write them alike."
            )


def _spelled_twice(cells: Iterable[Any]) -> tuple[str, ...]:
    spellings: dict[str, str] = {}
    for value in map(typed, dict.fromkeys(cell for cell in cells if isinstance(cell, str))):
        if isinstance(value, str):
            first = spellings.setdefault(normalize("NFKC", value).casefold().rstrip("."), value)
            if first != value:
                return first, value
    return ()


def typed(cell: Any) -> Any:
    """Return the cell as JSON, the same whether or not its file has types: "3" and 3.0
    are both 3.
    """
    if isinstance(cell, str):
        cell = normalize("NFC", cell).strip()
        if not _NUMBER.fullmatch(cell):
            return _TRUTH.get(cell.lower(), cell) if len(cell) <= len("false") else cell
        cell = float(cell)
    value = as_json(cell)
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _is_tag(column: str, cells: Sequence[Any]) -> bool:
    # By its name, or because a few short values keep coming back.
    classes: set[Any] = set()
    named, count = bool(_CLASS_NAME.search(bare(column))), 0
    if not named and meaning_of(column):
        return False
    for cell in cells:
        if is_empty(cell):
            continue
        count += 1
        for value in cell if isinstance(cell, list) else [cell]:
            if not isinstance(value, str | int | float) or len(str(value)) > _MAX_TAG_CHARACTERS:
                return False
            classes.add(value)
        if not named and len(classes) > _MAX_CLASSES:
            return False
    return named or 2 * len(classes) <= count


_CELLS_SAMPLED = 200
_SLIPS_MATTER = ("question", "options", "choices", "answer", "segment", "start", "evidence")
_LIKE_A_TIME = re.compile(r"start|^begin|^end|^stop|^(?:time|span|range|window|from$|to$)")
# These say so only if the cells are numbers or times too.
_TIME_WORD = re.compile(
    r"\b(?:from|to|until|end|begin|stop|onset|offset|ts|moments?|intervals?|windows?|spans?"
    r"|times?|timestamps?|seconds|secs?|clues?|evidence)\b"
)
_OPENS, _CLOSES = re.compile("start|begin|from|onset"), re.compile("end|stop|until|to$|offset")
_OTHER_NUMBERS = re.compile(
    r"duration|length|width|height|size|shape|resolution|count|score|rating|level|year|date|fps"
    r"|rate|number|index|idx|ids?$|answer|option|choice|candidate|category|type"
)
_LIKE_BOXES = re.compile(r"box(?:es)?$|^bbox|xyxy|xywh|^[xy](?:min|max)$")
_LIKE_OPTIONS = re.compile(r"option|choice|candidate|distractor|^wrong|^incorrect")


def doubts(table: InputTable, names: Sequence[str]) -> Iterator[str]:
    # Columns that look as if they change what is asked or scored in another way than they do.
    layout = table.layout
    unused = [name for name in layout.others if not kept_as(name) and layout.written(name) == name]
    has_options = bool(layout.option_columns or "options" in layout.columns)
    quiet = []
    for name in unused:
        if advice := _advice(name, _sample(table, name), names, has_options):
            yield f"the column {shown(name)} is not used. {advice}"
        elif not _OTHER_NUMBERS.search(bare(name)):
            quiet.append(name)
    if "answer" not in layout.columns and (unused or has_options):
        fix = f"If it is one of {listing(unused)}, give {flag('answer', 'COLUMN')}."
        fix = fix if unused else "Add one."
        yield f"no column gives the answer, so correctness is not scored. {fix}"
    for first, second in pairwise(names):
        if first in quiet and second in quiet and _rise(table, first, second):
            yield (
                f"the columns {listing([first, second])} are not used. If they hold times, give "
                f"{flag('start', first)} {flag('end', second)} for the part to show, or "
                f"{evidence_flags(first, second)} for where the answer is."
            )
    if crops_unasked(layout):
        start, end = layout.source_of("start"), layout.source_of("end")
        yield (
            f"a model is shown only the part from {shown(start)} to {shown(end)}. If that is where "
            f"the answer is, give {evidence_flags(start, end)}. If it is the part to show, name "
            "the columns clip_start and clip_end."
        )


def _sample(table: InputTable, column: str) -> list[Any]:
    filled = (cell for cell in cells_of(table.rows, column) if not is_empty(cell))
    return list(islice(filled, _CELLS_SAMPLED))


def _advice(name: str, cells: list[Any], names: Sequence[str], has_options: bool) -> str | None:
    plain = bare(name)
    if (meant := probably_meant(name, _SLIPS_MATTER)) and not meaning_of(name):
        return f"If it is a slip for `{meant}`, give {flag(meant, name)}."
    by_values = not _OTHER_NUMBERS.search(plain)
    if _LIKE_BOXES.search(plain) or (by_values and all(map(_is_box, cells))):
        return (
            'If it holds boxes, write each cell as [{"seconds": 2, "xyxy": [x1, y1, x2, y2]}] and '
            f"give {flag('boxes', name)}, or {flag('pixel_boxes', name)} for pixels."
        )
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", name).lower()
    if (
        _LIKE_A_TIME.search(plain)
        or (by_values and _TIME_WORD.search(words) and times.holds_times(cells))
        or (by_values and times.plainly_times(cells))
    ):
        ends = "start" if _OPENS.search(plain) else "end" if _CLOSES.search(plain) else None
        shown_part, evidence = (ends, f"evidence_{ends}") if ends else ("segment", "evidence")
        return (
            f"If it holds times, give {flag(shown_part, name)} for the part to show, "
            f"or {flag(evidence, name)} for where the answer is."
        )
    if not has_options and (_LIKE_OPTIONS.search(plain) or _has_sibling(plain, names)):
        return (
            f"If it holds the options, give {flag('options', name)}; if it holds one "
            f"of them, give {flag('option_a', name)}, and so on for the others."
        )
    return None


def _is_box(cell: Any) -> bool:
    """Return whether the cell is two corners, or a list of such boxes."""
    value = structure_of(cell)
    if not isinstance(value, list) or not value:
        return False
    if isinstance(value[0], list):
        value = value[0]
    corners = [number for number in map(finite, value) if number is not None]
    return len(corners) == len(value) == 4 and corners[0] < corners[2] and corners[1] < corners[3]


def _rise(table: InputTable, first: str, second: str) -> bool:
    """Return whether two columns hold numbers, of which the second is the greater in every row."""
    cells = zip(cells_of(table.rows, first), cells_of(table.rows, second), strict=True)
    pairs = (
        [finite(cell.replace(",", ".") if isinstance(cell, str) else cell) for cell in pair]
        for pair in cells
        if not all(map(is_empty, pair))
    )
    return all(low is not None and high is not None and 0 <= low < high for low, high in pairs)


def _has_sibling(plain: str, names: Sequence[str]) -> bool:
    """Return whether the name starts a series, such as `Antwort 1` and `Antwort 2`."""
    second = {"1": "2", "a": "b"}.get(plain[-1:])
    return bool(second) and f"{plain[:-1]}{second}" in map(bare, names)


# The rows of a table as native records. How a column is written is decided over all of it.

# Fields that need no other cell to be read.
_READINGS: Mapping[str, Callable[[Any], Any]] = {
    **dict.fromkeys(("id", "media", "group"), name_of),
    **dict.fromkeys(("question", "trace", "clock", "labelled_by", "question_in_media"), text_of),
    **dict.fromkeys(("reference", "boxes", "pixel_boxes", "subtitles"), structure_of),
    **dict.fromkeys(("tags", "extra"), structure_of),
    "version": typed,
}


def as_native(
    sources: list[SourceRecord],
    mapped: Mapping[str, str],
    problems: list[Problem],
    read: dict[str, str],
) -> Iterator[SourceRecord]:
    """Yield one native record for each row. A row that is refused carries its reasons.

    How each column was read is put in `read`.
    """
    rows = [TableRow(source) for source in sources]
    if usable := [row for row in rows if not row.source.refused]:
        file = sources[0].file
        try:
            warnings = _fill(usable, mapped, read)
        except TableError as error:
            raise DataError([Problem(file, None, str(error))]) from None
        problems += [Problem(file, None, warning, "warning") for warning in warnings]
    # Popped, so that each row's cells are freed as its item is made.
    sources.clear()
    usable.clear()
    rows.reverse()
    while rows:
        row = rows.pop()
        yield SourceRecord(row.fields, row.source.file, row.source.line, row.source.problems)


def _fill(rows: list[TableRow], mapped: Mapping[str, str], read: dict[str, str]) -> list[str]:
    """Fill in the fields of every row. Gives the warnings about the table as a whole."""
    orders = dict.fromkeys(tuple(row.source.fields) for row in rows)
    every = dict.fromkeys(name for order in orders for name in order)
    names = [name for name in every if not all(map(is_empty, cells_of(rows, name)))]
    table = InputTable(rows, lay_out(names, mapped, partial(_suits, rows, names)))
    for name, reading in _READINGS.items():
        table.fill(name, reading)
    for fill in (fill_options, fill_answers, fill_segments, fill_evidence):
        fill(table)
    warnings = [*fill_others(table), *doubts(table, names)]
    read.update(table.layout.readings(list(every)))
    return warnings


def _suits(rows: list[TableRow], names: list[str], name: str, column: str) -> bool:
    """Return whether a column with a field's name holds that field. Many are everyday words."""
    cells = (cell for cell in cells_of(rows, column) if not is_empty(cell))
    if bare(column) in EVIDENCE_IN_BENCHMARKS:
        return times.holds_stretches(cells)
    if name in ("segment", "evidence"):
        return times.holds_times(cells)
    if name == "id" and bare(column) != "id":
        ids = list(map(str, cells))
        return len(set(ids)) == len(ids)
    if name == "version":
        return all(typed(cell) == 1 for cell in cells)
    if _READINGS.get(name) is structure_of:
        opening = r"\s*\{" if name in ("tags", "extra") else r"\s*\[\s*\{"
        return any(re.match(opening, str(cell)) for cell in cells)
    return name != "cue" or any(
        (meaning := meaning_of(other.partition(":")[0])) and meaning.field.startswith("evidence")
        for other in names
    )


# A note or a class that is added to a row does not make it another question.
_NOT_IN_ID = frozenset({"tags", "extra"})


def _fields_of(record: dict[str, Any]) -> set[str]:
    return {meaning.field for name in record if (meaning := meaning_of(name))}


def has_options(record: dict[str, Any]) -> bool:
    """Return whether the record has options under any of the names that tables use."""
    places = {place.number for name in record if (place := option_place(name))}
    return "options" in _fields_of(record) or places >= {1, 2}


def _prepare(
    sources: Iterator[SourceRecord],
    columns: Mapping[str, str],
    problems: list[Problem],
    read: dict[str, str],
) -> Iterator[SourceRecord]:
    return as_native([_unpacked(source) for source in sources], columns, problems, read)


def _unpacked(source: SourceRecord) -> SourceRecord:
    """Return the row without binary data, since all rows are held at once.

    Its media becomes a file.
    """
    for name, cell in source.fields.items():
        if type(cell) is bytes or (type(cell) is dict and cell.keys() == {"bytes", "path"}):
            content, meaning = embedded_bytes(cell), meaning_of(name)
            if content and meaning and meaning.field == "media":
                source.fields[name] = Embedded(keep_audio(content))
            else:
                source.fields[name] = cell["path"] if type(cell) is dict else None
    return source


def _read(source: SourceRecord) -> Iterator[Entry]:
    if source.refused:
        return
    media = source.fields.get("media")
    if not isinstance(media, Embedded):
        yield from native.read_item(source, _NOT_IN_ID)
        return
    # Its name is a digest of its content, but its folder differs between machines.
    source.fields["media"] = file_name(media)
    for entry in native.read_item(source, _NOT_IN_ID):
        yield replace(entry, item=entry.item.model_copy(update={"media": str(media)}))


READER = Reader(
    protocol="grounded",
    recognises=lambda record: _fields_of(record) >= {"media", "question"},
    read=_read,
    stated_id=lambda source: source.fields.get("id"),
    prepare=_prepare,
)
