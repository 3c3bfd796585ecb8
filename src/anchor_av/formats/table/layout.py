"""Working out which column of a table holds which field, and the table whose rows are filled in."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from string import ascii_lowercase
from typing import Any, NamedTuple

from anchor_av.formats.files.rows import SourceRecord
from anchor_av.formats.table.cells import CellError, TableError, either, flag, is_empty
from anchor_av.formats.values import listing, plain_name, shown
from anchor_av.parsing.choices import option_letter

_KINDS = ("video", "audio", "image")
# What copies of NExT-GQA, TVQA, CG-Bench and QVHighlights call the spans that hold the answer.
EVIDENCE_IN_BENCHMARKS = ("glue", "ts", "clueintervals", "relevantwindows")
TIMES = ("segment", "start", "end", "evidence", "evidence_start", "evidence_end")
_DECORATION = re.compile(r"[()\[\].:*?#/]")
_UNIT = re.compile(
    r"(.+?)(?:in)?(?:(ms|millis|milliseconds)|(mins?|minutes)|s|secs?|seconds|h*mmss)"
)
_OPTION = re.compile(r"(options?|opt|op|choices?|candidate|answer|ans|a(?=\d)|)([a-z]|\d\d?)")


_MAPPED = -1
_UNITS = ("seconds", "milliseconds", "minutes", "mm:ss", "hh:mm:ss")
_READ_AS = {
    "answer": ("text", "letter", "index0", "index1"),
    "options": ("bar", "lines", "semicolon", "comma", "slash"),
    **dict.fromkeys(TIMES, _UNITS),
}
_BOUNDS = ("start", "end")
_EXPLANATIONS = {
    **dict.fromkeys(("segment", *_BOUNDS), " (the only part that is shown)"),
    **dict.fromkeys(("evidence", "evidence_start", "evidence_end"), " (where the answer is)"),
}
_KEPT = re.compile(r"(tags|extra)\.(.+)")


def _with_endings(words: str, *endings: str) -> str:
    return " ".join(f"{word}{ending}" for word in words.split() for ending in endings)


def _time_names(words: str) -> str:
    return _with_endings(words, "", "time", "timestamp")


# The usual column names of each field, from the surest to the least sure. If two columns tie, the
# user must choose.
RANKS = {
    "media": (
        "media",
        _with_endings("media video audio image clip", "path", "file", "filename", "filepath"),
        "video audio image clip",
        "file filename filepath path",
        _with_endings("video audio image clip", "name"),
        _with_endings("video audio image clip", "id"),
        "url videourl audiourl imageurl",
    ),
    "question": ("question", "questiontext questions", "query prompt instruction q"),
    "options": (
        "options choices candidates",
        "option choice answerchoices answeroptions multichoice multiplechoice alternatives",
    ),
    "answer": (
        "answer correctanswer rightanswer groundtruth gt gtanswer gold goldanswer expectedanswer",
        "answertext correctoption correctchoice answerkey referenceanswer",
        "answerletter correctletter answerlabel",
        _with_endings("answer correct correctanswer gold", "index", "idx"),
        "correct solution target label answers ans a",
    ),
    "id": ("id", "questionid qid", "uid uuid itemid sampleid"),
    "segment": ("segment", "cliprange segmentrange"),
    "start": (
        _time_names("segmentstart clipstart") + " segmentfrom clipfrom",
        _time_names("start begin") + " timestart tstart",
    ),
    "end": (
        _time_names("segmentend clipend") + " segmentto clipto",
        _time_names("end stop") + " timeend tend",
    ),
    "evidence": (
        "evidence",
        _with_endings(
            "evidencespan evidencetime evidencetimestamp evidenceinterval evidencewindow", "", "s"
        )
        + " evidencerange timereference spans",
        " ".join(EVIDENCE_IN_BENCHMARKS),
    ),
    "evidence_start": (_time_names("evidencestart evidencebegin evidencefrom"),),
    "evidence_end": (_time_names("evidenceend evidencestop evidenceto evidenceuntil"),),
    **{
        field: (plain_name(field),)
        for field in (
            *("cue", "group", "trace", "clock", "labelled_by", "question_in_media", "version"),
            *("reference", "boxes", "pixel_boxes", "subtitles", "tags", "extra"),
        )
    },
}

_FIELD_OF = {
    name: (field, rank)
    for field, ranks in RANKS.items()
    for rank, names in enumerate(ranks)
    for name in names.split()
}
# Names that tell a header from the rows above and below it.
EXPECTED = tuple(name for name, (field, _) in _FIELD_OF.items() if field != "cue" and name[2:])


class Meaning(NamedTuple):
    field: str
    rank: int
    # How the cells are to be read, if the name says so: `answer:letter`, `Start (ms)`.
    how: str = ""


class OptionPlace(NamedTuple):
    """The place of an option's column: `Option B` is number 2 of the lettered family "option"."""

    family: str
    lettered: bool
    number: int


def bare(name: str) -> str:
    return plain_name(_DECORATION.sub("", name))


@lru_cache(maxsize=4096)
def meaning_of(name: str) -> Meaning | None:
    """Return the field that a column of this name usually holds."""
    plain = bare(name)
    if plain in _FIELD_OF:
        return Meaning(*_FIELD_OF[plain])
    if (unit := _UNIT.fullmatch(plain)) and _FIELD_OF.get(unit[1], ("",))[0] in TIMES:
        how = "milliseconds" if unit[2] else "minutes" if unit[3] else ""
        return Meaning(*_FIELD_OF[unit[1]], how)
    return None


@lru_cache(maxsize=4096)
def option_place(name: str) -> OptionPlace | None:
    if not (found := _OPTION.fullmatch(bare(name))):
        return None
    if found[2].isdigit():
        return OptionPlace(found[1], False, int(found[2]))
    return OptionPlace(found[1], True, ascii_lowercase.index(found[2]) + 1)


@dataclass
class ColumnLayout:
    """The field of each column, by its name after `--map`. `written` gives the file's name."""

    mapped: Mapping[str, str]
    columns: dict[str, str] = field(default_factory=dict)
    how: dict[str, str] = field(default_factory=dict)
    option_columns: list[str] = field(default_factory=list)
    others: list[str] = field(default_factory=list)
    # Where each of the others is kept, such as `tags.task`.
    kept: dict[str, str] = field(default_factory=dict)

    def written(self, column: str) -> str:
        return self.mapped.get(column, column).removesuffix(" (unmapped)")

    def source_of(self, field: str) -> str:
        return self.written(self.columns[field])

    def readings(self, names: Sequence[str]) -> dict[str, str]:
        """Describe how each column was read, under the name that the file has for it."""
        uses = {name: f"option {option_letter(n)}" for n, name in enumerate(self.option_columns)}
        for claimed, name in self.columns.items():
            how = self.how[claimed]
            uses[name] = claimed + (f":{how}" if how else "") + _EXPLANATIONS.get(claimed, "")
        found = defaultdict(list)
        for name in names:
            found[self.written(name)].append(uses.get(name) or self.kept.get(name, "empty"))
        return {name: ", ".join(each) for name, each in found.items()}


def kept_as(column: str) -> tuple[str, str] | None:
    """Return `tags` or `extra`, and the key, for a column such as `tags.task`."""
    kept = _KEPT.fullmatch(column)
    return (kept[1], kept[2]) if kept else None


def lay_out(
    names: Sequence[str], mapped: Mapping[str, str], suits: Callable[[str, str], bool]
) -> ColumnLayout:
    """Give each field its column.

    Args:
        names: The columns that are not empty throughout.
        mapped: The user's `--map`.
        suits: Whether a field could be what a column's cells hold.
    """
    layout = ColumnLayout(mapped)
    layout.option_columns = _option_columns(names, mapped)
    claims: dict[str, list[tuple[Meaning, str]]] = defaultdict(list)
    for name in names:
        if name in layout.option_columns or kept_as(name):
            continue
        meaning = _mapped_meaning(name) if name in mapped else meaning_of(name)
        if meaning and (name in mapped or suits(meaning.field, name)):
            claims[meaning.field].append((meaning, name))
    for claimed, candidates in claims.items():
        meaning, layout.columns[claimed] = _best(claimed, candidates, layout)
        layout.how[claimed] = meaning.how
    _choose_option_source(layout)
    used = {*layout.columns.values(), *layout.option_columns}
    layout.others = [name for name in names if name not in used]
    _check_layout(layout, names)
    return layout


def crops_unasked(layout: ColumnLayout) -> bool:
    """Return whether start and end columns cut the media, though they might be evidence."""
    columns = [layout.columns[name] for name in _BOUNDS if name in layout.columns]
    return (
        bool(columns)
        and not any(name in layout.mapped or _names_a_clip(name) for name in columns)
        and not layout.columns.keys() & {"evidence", "evidence_start", "reference"}
    )


def evidence_flags(start: str, end: str) -> str:
    return f"{flag('evidence_start', start)} {flag('evidence_end', end)}"


@dataclass(slots=True, eq=False)
class TableRow:
    source: SourceRecord
    # The native record, so far.
    fields: dict[str, Any] = field(default_factory=dict)


def cells_of(rows: Iterable[TableRow], column: str) -> Iterator[Any]:
    return (row.source.fields.get(column) for row in rows)


@dataclass(frozen=True)
class InputTable:
    rows: list[TableRow]
    layout: ColumnLayout

    def each(self, column: str, reading: Callable[[Any], Any]) -> Iterator[tuple[TableRow, Any]]:
        """Yield each row with its converted cell. A cell that cannot be read refuses its row."""
        for row in self.rows:
            try:
                yield row, reading(row.source.fields.get(column))
            except CellError as error:
                self.refuse(row, column, str(error))

    def refuse(self, row: TableRow, column: str, cause: str) -> None:
        row.source.refuse(f"{shown(self.layout.written(column))} {cause}")

    def fill(self, name: str, reading: Callable[[Any], Any]) -> None:
        if column := self.layout.columns.get(name):
            for row, value in self.each(column, reading):
                if not is_empty(value):
                    row.fields[name] = value


def _is_field_name(name: str) -> bool:
    """Return whether a name is a field's own, such as `start` or `End (s)`, and no synonym."""
    plain = bare(name)
    return plain in RANKS or bool((unit := _UNIT.fullmatch(plain)) and unit[1] in RANKS)


def _names_a_clip(name: str) -> bool:
    return bare(name).startswith(("clip", "segment"))


def _media_kind(name: str) -> str | None:
    """Return "video", "audio" or "image" if the name starts with it."""
    return next((kind for kind in _KINDS if bare(name).startswith(kind)), None)


def _mapped_meaning(name: str) -> Meaning:
    stem, _, how = name.partition(":")
    if not (meaning := meaning_of(stem)):
        raise TableError(
            f"--map names {shown(name)}, which is no field. Choose from: {', '.join(RANKS)}, "
            "option_a and option_b onwards, tags.NAME, extra.NAME."
        )
    ways = _READ_AS.get(meaning.field, ())
    if how and how not in ways:
        known = either(f"{stem}:{way}" for way in ways) or stem
        raise TableError(f"--map names {shown(name)}, which is not known. Write {known}.")
    return Meaning(meaning.field, _MAPPED, how or meaning.how)


def _best(
    claimed: str, candidates: list[tuple[Meaning, str]], layout: ColumnLayout
) -> tuple[Meaning, str]:
    best = min(candidates)
    tied = [name for meaning, name in candidates if meaning.rank == best[0].rank]
    if claimed == "media" and best[0].rank > 0:
        # `audio_path` is the surer name, but does not outrank `video`.
        kinds = {
            _media_kind(name): name
            for meaning, name in sorted(candidates)[::-1]
            if meaning.rank < 3
        }
        kinds.pop(None, None)
        tied = sorted(kinds.values()) if len(kinds) > 1 else tied
    if len(tied) > 1:
        written = [layout.written(name) for name in tied]
        raise TableError(
            f"the columns {listing(written)} could each be `{claimed}`. "
            f"Give {either(flag(claimed, name) for name in written)}."
        )
    return best


def _option_columns(names: Sequence[str], mapped: Mapping[str, str]) -> list[str]:
    """Return the columns that each hold one option, in order."""
    families: dict[tuple[str, bool], dict[int, str]] = defaultdict(dict)
    for name in names:
        if (place := option_place(name)) and (not meaning_of(name) or bare(name) == "a"):
            families[place.family, place.lettered][place.number] = name
    has_answer = any(_field_of(name) == "answer" for name in names)
    runs = [
        run
        for (family, _), members in families.items()
        # Without a column that picks one, `answer_1` and `answer_2` are more likely two answers.
        if (has_answer or not family.startswith("ans")) and (run := _consecutive(family, members))
    ]
    runs = [run for run in runs if any(name in mapped for name in run)] or runs
    if len(runs) > 1:
        raise TableError(
            f"the options could be in {listing(runs[0])} or in {listing(runs[1])}. "
            f"Name the first of the right ones, as in {flag(runs[0][0], runs[0][0])}."
        )
    return runs[0] if runs else []


def _field_of(name: str) -> str | None:
    meaning = meaning_of(name.partition(":")[0])
    return meaning.field if meaning else None


def _consecutive(family: str, members: dict[int, str]) -> list[str]:
    first = last = 0 if 0 in members else 1
    while last in members:
        last += 1
    run = [members[number] for number in range(first, last)]
    # Bare letters far on in the alphabet, such as Q, are other columns.
    later = [name for n, name in members.items() if n > last and (family or n == last + 1)]
    if later and len(run) + len(later) > 1:
        raise TableError(
            f"the option column before {shown(later[0])} is missing or empty. "
            "Restore it, or rename the columns so that they follow one another."
        )
    return run if len(run) > 1 else []


def _choose_option_source(layout: ColumnLayout) -> None:
    if not (layout.option_columns and (cell := layout.columns.get("options"))):
        return
    if cell in layout.mapped:
        layout.option_columns = []
    elif any(name in layout.mapped for name in layout.option_columns):
        del layout.columns["options"]
    else:
        first = layout.option_columns[0]
        raise TableError(
            f"the options could be in {shown(cell)} or in {listing(layout.option_columns)}. "
            f"Give {flag('options', cell)} or {flag(first, first)}."
        )


def _check_layout(layout: ColumnLayout, names: Sequence[str]) -> None:
    if missing := [needed for needed in ("media", "question") if needed not in layout.columns]:
        raise TableError(
            f"the table is of no known format, and has no column for `{'` or `'.join(missing)}`, "
            f"or only an empty one. It has {listing(map(layout.written, names))}. "
            f"Give {' '.join(flag(needed, 'COLUMN') for needed in missing)}."
        )
    for start, end, whole in (
        ("start", "end", "segment"),
        ("evidence_start", "evidence_end", "evidence"),
    ):
        present = [one for one in (start, end) if one in layout.columns]
        if not present:
            continue
        column = layout.source_of(present[0])
        unused = flag(f"extra.{column}", column)
        if whole in layout.columns:
            raise TableError(
                f"both {shown(layout.source_of(whole))} and {shown(column)} give the {whole}. "
                f"Set one aside, as in {flag(f'extra.{whole}', layout.source_of(whole))}."
            )
        if len(present) == 1:
            absent = end if start in present else start
            raise TableError(
                f"the column {shown(column)} has no `{absent}` to go with it. "
                f"Give {flag(absent, 'COLUMN')}, or {unused} to leave it unused."
            )
    if crops_unasked(layout) and not all(_is_field_name(layout.columns[n]) for n in _BOUNDS):
        start, end = map(layout.source_of, _BOUNDS)
        raise TableError(
            f"the columns {listing([start, end])} could be where the answer is, or the only part "
            f"that a model is shown. Give {evidence_flags(start, end)} for the first, or "
            f"{flag('start', start)} {flag('end', end)} for the second."
        )
